"""Ordinary HDF5 files on every core, with h5py's API: `import hyperslab as hs`."""

import importlib as _importlib
import typing as _typing

from ._args.dtypes import (
    Empty,
    check_complex_dtype,
    check_dtype,
    check_enum_dtype,
    check_opaque_dtype,
    check_ref_dtype,
    check_string_dtype,
    check_vlen_dtype,
    complex_compat_dtype,
    enum_dtype,
    opaque_dtype,
    ref_dtype,
    regionref_dtype,
    special_dtype,
    string_dtype,
    vlen_dtype,
)
from ._args.types import UNLIMITED, MultiBlockSlice
from ._core import hooks as _hooks
from ._core.attributes import AttributeManager
from ._core.dataset import Dataset
from ._core.file import File, is_hdf5, recover
from ._core.filters import register_filter
from ._core.group import Group
from ._core.links import ExternalLink, HardLink, SoftLink
from ._core.object import Datatype, HLObject
from ._core.settings import configure, get_config
from ._core.virtual import VirtualLayout, VirtualSource
from ._integrations.pandas import read_hdf, to_hdf
from ._native import (
    DamagedFileError,
    FileChangedError,
    MissingFilterError,
    PerformanceWarning,
    Reference,
    RegionReference,
    __version__,
)
from ._tables import ColumnTable, Table

if _typing.TYPE_CHECKING:
    from . import frames
    from ._integrations.dask import store
    from ._integrations.netcdf import to_netcdf
    from ._tools.diff import diff
    from ._tools.inspect import inspect
    from ._tools.repack import repack
    from ._tools.tune import tune
    from ._tools.verify import verify
    from ._versions import VersionedHDF5File, delete_version, delete_versions, modify_metadata

__all__ = [
    "UNLIMITED",
    "AttributeManager",
    "ColumnTable",
    "DamagedFileError",
    "Dataset",
    "Datatype",
    "Empty",
    "ExternalLink",
    "File",
    "FileChangedError",
    "Group",
    "HLObject",
    "HardLink",
    "MissingFilterError",
    "MultiBlockSlice",
    "PerformanceWarning",
    "Reference",
    "RegionReference",
    "SoftLink",
    "Table",
    "VersionedHDF5File",
    "VirtualLayout",
    "VirtualSource",
    "__version__",
    "check_complex_dtype",
    "check_dtype",
    "check_enum_dtype",
    "check_opaque_dtype",
    "check_ref_dtype",
    "check_string_dtype",
    "check_vlen_dtype",
    "complex_compat_dtype",
    "configure",
    "delete_version",
    "delete_versions",
    "diff",
    "enum_dtype",
    "frames",
    "get_config",
    "inspect",
    "is_hdf5",
    "modify_metadata",
    "opaque_dtype",
    "read_hdf",
    "recover",
    "ref_dtype",
    "regionref_dtype",
    "register_filter",
    "repack",
    "special_dtype",
    "store",
    "string_dtype",
    "to_hdf",
    "to_netcdf",
    "tune",
    "verify",
    "vlen_dtype",
]

_hooks.providers.update(
    file="._core.file",
    group="._core.group",
    ids=".h5py._ids",
    spaces=".h5py._spaces",
    engines="._integrations.engines",
    tables="._tables",
    arrow="._integrations.arrow",
    dask="._integrations.dask",
    notebooks="._integrations.notebooks",
    plugins="._integrations.plugins",
    remote="._integrations.remote",
)

# Each of these is imported from its module on first use.
_LAZY = {name: f"._tools.{name}" for name in ("diff", "inspect", "repack", "tune", "verify")}
_LAZY |= dict.fromkeys(
    ("VersionedHDF5File", "delete_version", "delete_versions", "modify_metadata"), "._versions"
)
_LAZY |= {"store": "._integrations.dask", "to_netcdf": "._integrations.netcdf"}

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        if name == "frames":
            return _importlib.import_module(".frames", __name__)
        if name in _LAZY:
            value = globals()[name] = getattr(_importlib.import_module(_LAZY[name], __name__), name)
            return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
