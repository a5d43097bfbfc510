"""Files."""

from typing import Any, Self

from hyperslab._core import file as core
from hyperslab._core.opening import _DRIVER_KEYWORDS

from .. import h5f, h5p
from .base import CLASSES, FILE
from .group import Group

mpi = ros3 = direct_vfd = False
_drivers = frozenset(name for name in _DRIVER_KEYWORDS if name)
_LIBVERS = ("earliest", "v108", "v110", "v112", "v114", "v200")


def registered_drivers() -> frozenset[str]:
    return _drivers


def _bounds(libver: str | tuple[str, str]) -> list[int]:
    names = (libver, "latest") if isinstance(libver, str) else libver
    return [h5f.LIBVER_LATEST if name == "latest" else _LIBVERS.index(name) for name in names]


class File(Group, core.File):
    def __init__(
        self,
        name: Any,
        mode: str = "r",
        driver: str | None = None,
        libver: Any = None,
        *args: Any,
        **kwds: Any,
    ) -> None:
        access = h5p.PropFAID()
        access.set_libver_bounds(*_bounds(libver or "earliest"))
        core.File.__init__(self, name, mode, driver, libver, *args, **kwds)
        if isinstance(name, h5f.FileID):
            self._source, self._own_details = name._source, name._file._details
        self._access = access
        _, *usual = self._access.get_cache()
        asked = map(kwds.get, ("rdcc_nslots", "rdcc_nbytes", "rdcc_w0"))
        self._access.set_cache(
            0, *(old if new is None else new for old, new in zip(usual, asked, strict=True))
        )

    @property
    def id(self) -> h5f.FileID:
        return h5f.FileID(self)

    @property
    def libver(self) -> tuple[str, str]:
        """As in h5py, the bounds that were asked for."""
        low, high = self.id.get_access_plist().get_libver_bounds()
        return _LIBVERS[low], _LIBVERS[high]

    @property
    def file(self) -> Self:
        return self


CLASSES[FILE] = File
