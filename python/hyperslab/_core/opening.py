"""Opening a file: h5py's drivers, modes and keywords, and remote sources."""

import errno
import io
import operator
import os
from typing import Any
from weakref import WeakValueDictionary

from .._args.keywords import refuse_unsupported
from .._args.types import Locking
from .._args.urls import is_remote
from .._native import Handle, RangeSource
from .waiting import when_unlocked

# It holds the metadata of a thousand chunked datasets, and takes about as long to fetch as to ask for.
DEFAULT_PAGE_SIZE = 4 << 20
MODES = {"r": "r", "r+": "r+", "w": "w", "w-": "x", "x": "x", "a": "a"}

# These tune libhdf5, and change nothing that a reader of the file sees.
_IGNORED = frozenset(
    {
        *("fs_persist", "fs_threshold"),
        *("page_buf_size", "min_meta_keep", "min_raw_keep", "meta_block_size"),
        *("alignment_threshold", "alignment_interval"),
    }
)
_DRIVER_KEYWORDS = {
    None: (),
    "sec2": (),
    "stdio": (),
    "windows": (),
    "fileobj": ("fileobj",),
    "direct": ("alignment", "block_size", "cbuf_size"),
    "core": ("backing_store", "block_size", "write_tracking", "page_size"),
}
_LOCKING = {None: True, True: True, "true": True, "best-effort": True, False: False, "false": False}
_LOCKING_IN_ENVIRONMENT = {"TRUE": True, "1": True, "BEST_EFFORT": True, "FALSE": False, "0": False}

_remote_sources: WeakValueDictionary[int, object] = WeakValueDictionary()


def is_file_object(name: object) -> bool:
    """Some paths have `read` and `write` too, and some file objects have a path."""
    if hasattr(name, "read") and hasattr(name, "seek"):
        return True
    return hasattr(name, "write") and not isinstance(name, os.PathLike)


def allows_swmr(libver: str | tuple[str, str]) -> bool:
    """Whether the file may need HDF5 1.10 to be read."""
    return (libver if isinstance(libver, str) else libver[0]) not in ("earliest", "v108")


def resolve_locking(locking: Locking | None) -> bool:
    """As in libhdf5, the environment overrides the keyword."""
    if locking not in _LOCKING:
        raise ValueError(f"Unsupported locking value: {locking}")
    return _LOCKING_IN_ENVIRONMENT.get(os.environ.get("HDF5_USE_FILE_LOCKING", ""), _LOCKING[locking])


def check_link_options(parent: Handle, mode: str | None, locking: Locking | None, swmr: bool | None) -> None:
    """Accepts what is done anyway."""
    options = parent.options
    if (
        mode not in (None, "r+" if parent.writable else "r")
        or (locking is not None and resolve_locking(locking) != options["locking"])
        or swmr not in (None, options["live"])
    ):
        raise ValueError("hyperslab opens an external link's file like its parent; open it yourself instead")


def resolve_userblock(size: int, mode: str) -> int:
    if mode in ("r", "r+"):
        raise ValueError("User block may only be specified when creating a file")
    try:
        length = int(size)
    except (TypeError, ValueError):
        raise ValueError("User block size must be an integer") from None
    if length and (length < 512 or length & (length - 1)):
        raise ValueError(f"User block size must be 0 or a power of two from 512 up, not {length}")
    return length


def resolve_page_size(strategy: str | None, size: int | None, mode: str) -> int | None:
    """The other strategies change nothing that a reader sees."""
    if strategy not in (None, "fsm", "page", "aggregate", "none"):
        raise ValueError(f"Invalid file space strategy {strategy!r}")
    if strategy != "page":
        return None
    if mode in ("r", "r+"):
        raise ValueError("Unable to set file space strategy of an existing file")
    return DEFAULT_PAGE_SIZE if size is None else operator.index(size)


def apply_driver(
    source: object, mode: str, driver: str | None, keywords: dict[str, object]
) -> tuple[object, str]:
    """The source and the mode that have the driver's effect."""
    if driver not in _DRIVER_KEYWORDS:
        raise ValueError(f"hyperslab does not support the driver {driver!r}; pass a path or a file object")
    for keyword, value in keywords.items():
        if keyword == "track_times":
            refuse_unsupported(keyword, value)
        elif keyword not in _IGNORED and keyword not in _DRIVER_KEYWORDS[driver]:
            raise TypeError(f"{keyword!r} is an invalid keyword argument for this function")
    if not isinstance(source, str):
        if driver not in (None, "fileobj"):
            raise ValueError("Driver must be 'fileobj' for file-like object if specified.")
    elif driver == "fileobj":
        if "fileobj" not in keywords:
            raise ValueError("The driver 'fileobj' needs a file object")
        return keywords["fileobj"], mode
    elif driver == "core" and mode != "r" and not (keywords.get("backing_store", True) or is_remote(source)):
        return _copy_in_memory(source, mode)
    return source, mode


def _copy_in_memory(path: str, mode: str) -> tuple[io.BytesIO, str]:
    if mode == "r+" or (mode == "a" and os.path.exists(path)):
        with open(path, "rb") as file:
            return io.BytesIO(file.read()), mode
    if mode == "x" and os.path.exists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
    return io.BytesIO(), "w"


def open_local(source: object, mode: str, timeout: float | None, options: dict[str, Any]) -> Handle:
    def attempt() -> Handle:
        try:
            return Handle(source, mode, **options)
        except FileExistsError:
            if mode != "a":
                raise
            # Another process has just created it.
            return Handle(source, mode, **options)

    return when_unlocked(attempt, source, timeout)


def open_remote(source: object, mode: str, **options: Any) -> Handle:
    """A file from elsewhere must not choose which files of this machine are read."""
    if isinstance(source, RangeSource):
        return Handle(source, mode, **options)  # It looks for other files beside itself.
    handle = Handle(source, mode, **options | {"follow_external": False})
    _remote_sources[handle.root().identity[0]] = source
    return handle


def source_of(handle: Handle) -> Any:
    """What opens the same remote file again, in any process; None for other files."""
    return handle.remote or _remote_sources.get(handle.root().identity[0])
