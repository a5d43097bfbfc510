"""Files."""

import io
from typing import Any

from hyperslab._args.types import UNLIMITED, Buffer
from hyperslab._core import file as core
from hyperslab._core.file import is_hdf5
from hyperslab.h5py import _ids

from . import h5p
from .h5g import GroupID

__all__ = ["UNLIMITED", "is_hdf5"]

ACC_RDONLY, ACC_RDWR, ACC_TRUNC, ACC_EXCL, ACC_SWMR_READ = 0, 1, 2, 4, 64
CLOSE_DEFAULT, CLOSE_WEAK, CLOSE_SEMI, CLOSE_STRONG = range(4)
LIBVER_EARLIEST, LIBVER_V18, LIBVER_V110, LIBVER_V112, LIBVER_V114, LIBVER_V200 = range(6)
LIBVER_LATEST = LIBVER_V200
SCOPE_LOCAL, SCOPE_GLOBAL = range(2)
FILE_IMAGE_OPEN_RW = 1


class FileID(_ids.FileID, GroupID):
    def __init__(self, file: core.File) -> None:
        super().__init__(file._node, file._opener._source)
        # It knows the driver and the name of a file in memory.
        self._file = file

    def close(self) -> None:
        """Commits. The file closes once nothing else uses it, as in libhdf5."""
        if self.valid:
            flush(self)
        for name in ("_node", "_source", "_file") if "_file" in vars(self) else ():
            delattr(self, name)

    @property
    def valid(self) -> bool:
        return "_file" in vars(self) and super().valid

    def get_intent(self) -> int:
        return ACC_RDWR if self._node.handle.writable else ACC_RDONLY

    def get_create_plist(self) -> h5p.PropFCID:
        plist = h5p.PropFCID()._describing(self._node)
        plist.set_userblock(self._node.handle.userblock_size)
        return plist

    def get_access_plist(self) -> h5p.PropFAID:
        """How it locks, and the tuning that was asked for."""
        asked: h5p.PropFAID | None = getattr(self._file, "_access", None)
        plist = asked.copy() if asked else h5p.PropFAID()
        plist.set_file_locking(self._node.handle.options["locking"], False)
        return plist


def _open(name: bytes, mode: str, fapl: h5p.PropFAID | None, **keywords: Any) -> FileID:
    fapl = fapl or h5p.PropFAID()
    if fapl.get_libver_bounds()[0] >= LIBVER_V110:
        keywords["libver"] = "latest"
    if fapl._image is None:
        return FileID(core.File(name, mode, locking=fapl._locking[0], **fapl._keywords, **keywords))
    if mode != "r" and fapl._keywords.get("backing_store", True):
        raise ValueError("hyperslab does not write a file image back to disk; use backing_store=False")
    return FileID(core.File(io.BytesIO(fapl._image), mode, **keywords))


def open(name: bytes, flags: int = ACC_RDWR, fapl: h5p.PropFAID | None = None) -> FileID:
    if flags not in (ACC_RDONLY, ACC_RDWR, ACC_SWMR_READ):
        raise ValueError(f"hyperslab cannot open a file with the flags {flags}")
    return _open(name, "r+" if flags == ACC_RDWR else "r", fapl, swmr=flags == ACC_SWMR_READ)


def create(
    name: bytes, flags: int = ACC_TRUNC, fcpl: h5p.PropFCID | None = None, fapl: h5p.PropFAID | None = None
) -> FileID:
    if flags not in (ACC_TRUNC, ACC_EXCL):
        raise ValueError(f"hyperslab cannot create a file with the flags {flags}")
    fcpl, mode = fcpl or h5p.PropFCID(), "w" if flags == ACC_TRUNC else "x"
    return _open(name, mode, fapl, userblock_size=fcpl._userblock, track_order=fcpl._tracks_order)


def open_file_image(image: Buffer, flags: int = 0) -> FileID:
    return FileID(core.File(io.BytesIO(bytes(image)), "r+" if flags & FILE_IMAGE_OPEN_RW else "r"))


def flush(obj: _ids.ObjectID, scope: int = SCOPE_LOCAL) -> None:
    obj._node.handle.flush()


def get_name(obj: _ids.ObjectID) -> bytes:
    return FileID(core.File._of(obj._node)).name
