"""Settings of the whole library."""

from hyperslab._core import settings

from ._absent import Partial
from .version import hdf5_version_tuple

INDEX_NAME, INDEX_CRT_ORDER = range(2)
ITER_INC, ITER_DEC, ITER_NATIVE = range(3)


class H5PYConfig(Partial):
    """Only `track_order` can be set."""

    mpi = ros3 = direct_vfd = False
    has_native_complex = True
    swmr_min_hdf5_version, vds_min_hdf5_version = (1, 9, 178), (1, 9, 233)
    bool_names, complex_names = settings.Config.bool_names, settings.Config.complex_names
    _r_name, _i_name = (name.encode() for name in complex_names)

    @property
    def track_order(self) -> bool:
        return settings.config.track_order

    def __setattr__(self, name: str, value: object) -> None:
        if name == "track_order":
            settings.config.track_order = bool(value)
        elif value != getattr(self, name):
            raise TypeError(f"hyperslab stands in for h5py here, and cannot change {name}")


_config = H5PYConfig()


def get_config() -> H5PYConfig:
    return _config


def get_libversion() -> tuple[int, int, int]:
    return hdf5_version_tuple
