"""Files."""

import io
import os
import warnings
import weakref
from contextlib import AbstractContextManager
from typing import IO, Any, Literal, NamedTuple, Self, cast

from .. import _native
from .._args.types import FileLike, Locking, PathLike
from .._args.urls import is_remote, shown_name
from .._native import Handle, Node
from . import hooks, opening, transactions, write_only
from .group import Group
from .natural_naming import NaturalGroup
from .settings import tracks_order


class _Details(NamedTuple):
    """What a file reports that the engine does not know."""

    driver: str | None = None
    filename: str | None = None
    meta_block_size: int | None = None
    allows_swmr: bool = False


_USUAL = _Details()
# The files that have other details, by identity, so that `dataset.file` reports them too.
_unusual: "weakref.WeakValueDictionary[tuple[int, int], File]" = weakref.WeakValueDictionary()
# These outlast their `File`, because a dataset keeps the file open.
_uploads: "dict[tuple[int, int], hooks.remote.Upload]" = {}


class File(Group):
    """An HDF5 file, and its root group.

    `name` is a path, a URL or a binary file object. `mode` is "r" (read), "r+" (edit), "w" (create or
    replace), "x" or "w-" (create) or "a" (edit or create). Beyond h5py's keywords:

    - `strict=False` clips, cuts and fills in silence where h5py does.
    - `sync=False` does not wait for the disk. Commits survive a kill, but a power loss can ruin the file.
    - `timeout` is how many seconds to wait for a file that another process has open.
    - `swmr=True` reads, without a lock, a file that another process is writing; see `refresh`.
    - `follow_external=False` never opens the other files that this one names. Raw external storage is
      followed only below this file's directory, unless `follow_external="anywhere"`.
    - `storage_options` go to the fsspec file system of a URL. A new file is uploaded when it is closed.
    - `fs_strategy="page"` keeps a new file's metadata together, in pages of 4 MiB, for reading from afar.
    - `node_cache_slots` and `metadata_cache_bytes` bound what is remembered of the tree.

    `libver="latest"` allows `swmr_mode`. The keywords that tune libhdf5, such as `rdcc_nbytes`, are accepted
    and have no effect.

    These are refused: more than 32 axes or 32 filters, types nested over 64 deep, a chunk of over 16 GiB, a
    path across more than 64 links, virtual datasets nested over 16 deep or with over 16,777,216 rows in
    irregular mappings, files in several parts (libhdf5's family and multi drivers), and lengths of over 8
    bytes. Of the references of HDF5 1.12, only those to objects of the same file are read.

    A file object that can only be written gets each commit if it can seek and truncate. Otherwise it gets the
    whole file at `close`, so close the `File` first.
    """

    __slots__ = ("_handle", "_own_details", "_source")

    def __init__(
        self,
        name: "FileLike | hooks.ids.ObjectID",
        mode: str = "r",
        driver: str | None = None,
        libver: str | tuple[str, str] | None = None,
        userblock_size: int | None = None,
        swmr: bool = False,
        rdcc_nslots: int | None = None,
        rdcc_nbytes: int | None = None,
        rdcc_w0: float | None = None,
        track_order: bool | None = None,
        *,
        locking: Locking | None = None,
        strict: bool = True,
        sync: bool = True,
        timeout: float | None = None,
        follow_external: bool | Literal["anywhere"] = True,
        node_cache_slots: int | None = None,
        metadata_cache_bytes: int | None = None,
        storage_options: dict[str, object] | None = None,
        fs_strategy: str | None = None,
        fs_page_size: int | None = None,
        **kwds: object,
    ) -> None:
        if type(name) is not str:
            if isinstance(name, hooks.ids.ObjectID):
                self._bind(name._node.handle)
                return
            if not opening.is_file_object(name):
                name = os.fsdecode(cast("PathLike", name))
        if mode not in opening.MODES:
            raise ValueError("Invalid mode; must be one of r, r+, w, w-, x, a")
        source: object = name
        mode = opening.MODES[mode]
        if driver is not None or kwds:
            source, mode = opening.apply_driver(source, mode, driver, kwds)
        if swmr and mode != "r":
            warnings.warn("swmr=True only affects read ('r') mode; any writer can be followed", stacklevel=2)
        is_url = False
        if type(source) is not str and write_only.is_write_only(source):
            source = write_only.copy_for(cast("IO[bytes]", source), mode)
        page_size = (
            None if fs_strategy is None else opening.resolve_page_size(fs_strategy, fs_page_size, mode)
        )
        upload = None
        if isinstance(source, str) and mode in ("w", "x") and is_remote(source):
            upload = hooks.remote.start_upload(source, mode == "w", storage_options)
            name, source, sync = shown_name(source), upload.draft, False
        elif is_remote(source):
            name = source = cast("FileLike", hooks.remote.connect(source, mode, swmr, storage_options))
            is_url = True
        elif storage_options:
            raise ValueError("storage_options are only for URLs")
        options: dict[str, Any] = {
            "node_cache_slots": node_cache_slots,
            "metadata_cache_bytes": metadata_cache_bytes,
            "strict": bool(strict),
            "sync": bool(sync),
            "live": bool(swmr) and mode == "r",
            "locking": opening.resolve_locking(locking),
            "follow_external": follow_external if isinstance(follow_external, str) else bool(follow_external),
            "userblock_size": 0
            if userblock_size is None
            else opening.resolve_userblock(userblock_size, mode),
            "track_order": tracks_order(track_order),
            "page_size": page_size,
        }
        if is_url:
            handle = opening.open_remote(source, mode, **options)
        else:
            handle = opening.open_local(source, mode, timeout, options)
        self._bind(handle, source)
        if upload:
            upload.finish_at_exit(handle)
            _uploads[self._node.identity] = upload
        if driver is not None or kwds or upload or isinstance(source, write_only.Copy):
            filename = name if isinstance(name, str) and source is not name else None
            self._note(driver=driver, filename=filename, meta_block_size=kwds.get("meta_block_size"))
        if libver is not None and opening.allows_swmr(libver):
            self._note(allows_swmr=True)
        if userblock_size is not None and (existing := handle.userblock_size) != int(userblock_size):
            self.close()
            raise ValueError(f"Requested user block size ({userblock_size}) is not the file's ({existing})")

    def _bind(self, handle: Handle, source: Any = None) -> None:
        self._handle = handle
        self._node = handle.root()
        self._source = source
        self._own_details = _USUAL

    @property
    def _opener(self) -> "File":
        """The object that knows the details."""
        known = _unusual.get(self._node.identity) if self._source is None else None
        return known or self

    @property
    def _details(self) -> _Details:
        return self._opener._own_details

    def _note(self, **details: Any) -> None:
        opener = _unusual[self._node.identity] = self._opener
        opener._own_details = opener._own_details._replace(**details)

    @classmethod
    def _of(cls, node: Node) -> Self:
        file = object.__new__(cls)
        file._bind(node.handle)
        return file

    @classmethod
    def in_memory(cls, file_image: bytes | bytearray | memoryview | None = None, **kwargs: Any) -> Self:
        """A writable file in memory: empty, or a copy of these bytes. `id.get_file_image()` gives bytes."""
        kwargs.pop("block_size", None)
        buffer = io.BytesIO(b"" if file_image is None else file_image)
        file = cls(buffer, "r+" if buffer.getvalue() else "w", driver=None, locking=None, **kwargs)
        file._note(driver="core")
        return file

    @property
    def id(self) -> "hooks.ids.FileID":
        """The low-level identifier."""
        return hooks.ids.FileID(self._node, self._opener._source)

    @property
    def file(self) -> Self:
        """The file itself."""
        return self

    @property
    def root(self) -> NaturalGroup:
        """Natural naming: `file.root.run1.image` is `file["run1/image"]`."""
        return NaturalGroup(Group._of(self._node))

    @property
    def filename(self) -> str:
        """The name by which it was opened."""
        return self._details.filename or self._handle.filename

    @property
    def mode(self) -> str:
        """Either "r" or "r+"."""
        return "r+" if self._handle.writable else "r"

    @property
    def driver(self) -> str:
        """The driver that was asked for; otherwise "sec2" for a path and "fileobj" for the rest."""
        return self._details.driver or ("fileobj" if self._handle.path is None else "sec2")

    @property
    def libver(self) -> tuple[str, str]:
        """The oldest format that the file's superblock allows, and "latest"."""
        return {2: "v108", 3: "v110"}.get(self._handle.superblock_version, "earliest"), "latest"

    @property
    def userblock_size(self) -> int:
        """The bytes before the HDF5 data, which are yours to fill."""
        return self._handle.userblock_size

    @property
    def meta_block_size(self) -> int:
        """That keyword, or libhdf5's default. It has no effect."""
        size = self._details.meta_block_size
        return 2048 if size is None else size

    @property
    def swmr_mode(self) -> bool:
        """Set it to let libhdf5's readers follow. Then datasets can only be written and grown."""
        return self._handle.is_swmr or bool(self._handle.options.get("live"))

    @swmr_mode.setter
    def swmr_mode(self, value: bool) -> None:
        if not value:
            raise ValueError("It is not possible to forcibly switch SWMR mode off.")
        if not self._handle.writable:
            raise RuntimeError("The file is read-only; open it with swmr=True to follow a writer")
        if not (self._details.allows_swmr or self._handle.superblock_version >= 3):
            raise RuntimeError(
                f'{self.filename}: SWMR mode needs a file that was opened with libver="latest"'
            )
        self._handle.start_swmr()

    def io_stats(self) -> dict[str, int]:
        """Counts of the work done so far: reads, bytes, chunks decoded and encoded, cache hits."""
        return self._handle.io_stats()

    def flush(self) -> None:
        """Commits every change so far. Inside a transaction, that waits for the transaction's end."""
        self._handle.flush()

    def rollback(self) -> None:
        """Undoes every change since the last commit."""
        self._handle.rollback()

    def transaction(self) -> AbstractContextManager[None]:
        """A `with` block whose changes are committed together, or undone if it raises.

        Earlier changes are committed first. A nested block is part of the outer one, and fails with it.

        - `flush` and `close` inside it take effect at its end. In another thread, they and `rollback` raise
          `RuntimeError`.
        - It includes what other threads write. Their own transactions wait for it to end, so a worker that
          you wait for must not begin one.
        - It covers one file. Writes through an external link or to a virtual dataset's sources are committed
          with those files, and writes to raw external storage take effect at once.
        - One that is still open when the interpreter exits is undone.
        """
        return transactions.Transaction(self._handle)

    def snapshot(self) -> AbstractContextManager[None]:
        """A `with` block in which every read sees the same commit, or raises `FileChangedError`.

        It covers the reads of other threads too, and each file that this one links to or maps.
        """
        return self._handle.snapshot()

    def refresh(self) -> None:
        """Catches up with the latest commit of the process that writes the file."""
        self._handle.refresh()

    def close(self) -> None:
        """Commits and closes. Inside a transaction, that waits for the transaction's end."""
        self._close(has_failed=False)

    def _close(self, has_failed: bool) -> None:
        source = self._opener._source
        try:
            transactions.close(self._handle)
        except BaseException:
            # A file that is still open can be closed again.
            has_failed = has_failed or not self._handle.is_open
            raise
        finally:
            if has_failed and (upload := _uploads.pop(self._node.identity, None)):
                upload.discard()
        # A transaction puts the closing off.
        if not self._handle.is_open:
            if _uploads and (upload := _uploads.pop(self._node.identity, None)):
                upload.finish()
            if isinstance(source, write_only.Copy):
                source.finish()
        # A temporary file lasts for as long as its object is held.
        self._source = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, exception: BaseException | None, traceback: object) -> None:
        try:
            # A file that an error has cut short must not replace a remote one.
            self._close(True) if exception and self._node.identity in _uploads else self.close()
        except OSError as error:
            # A full disk fails a write and then the commit. Callers look at the first error's `errno`.
            if not isinstance(exception, OSError):
                raise
            exception.add_note(f"Closing the file failed too: {error}")

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 file>"
        return f'<HDF5 file "{os.path.basename(self.filename)}" (mode {self.mode})>'


def is_hdf5(fname: PathLike) -> bool:
    """Whether the path names a file with HDF5's signature."""
    path = os.fsdecode(fname)
    return os.path.isfile(path) and _native.is_hdf5(path)


def recover(path: PathLike) -> str:
    """Makes a file whose writer was killed fit for other libraries again.

    Returns "finished" if it completed an interrupted commit, "trimmed" if it cut off uncommitted data, and
    "clean" if there was nothing to do.
    """
    if is_remote(path):
        raise ValueError(
            f"{shown_name(os.fsdecode(path))}: a remote file can only be read; recover a local copy"
        )
    return _native.recover(os.fsdecode(path))
