"""Files."""

from typing import Any, Self

from hyperslab._core import file as core

from .. import h5f, h5p
from .base import CLASSES, FILE
from .group import Group

mpi = ros3 = direct_vfd = False


class File(Group, core.File):
    def __init__(self, name: Any, mode: str = "r", *args: Any, **kwds: Any) -> None:
        core.File.__init__(self, name, mode, *args, **kwds)
        if isinstance(name, h5f.FileID):
            self._source, self._own_details = name._source, name._file._details
        self._access = h5p.PropFAID()
        _, *usual = self._access.get_cache()
        asked = map(kwds.get, ("rdcc_nslots", "rdcc_nbytes", "rdcc_w0"))
        self._access.set_cache(
            0, *(old if new is None else new for old, new in zip(usual, asked, strict=True))
        )

    @property
    def id(self) -> h5f.FileID:
        return h5f.FileID(self)

    @property
    def file(self) -> Self:
        return self


CLASSES[FILE] = File
