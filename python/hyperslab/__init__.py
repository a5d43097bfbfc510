"""Ordinary HDF5 files on every core, with h5py's API: `import hyperslab as hs`."""

import importlib as _importlib
import typing as _typing

from ._attributes import AttributeManager
from ._dataset import Dataset
from ._dtypes import (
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
from ._file import File, is_hdf5, recover
from ._filters import register_filter
from ._group import Group
from ._index import MultiBlockSlice
from ._links import ExternalLink, HardLink, SoftLink
from ._native import (
    DamagedFileError,
    FileChangedError,
    MissingFilterError,
    PerformanceWarning,
    Reference,
    RegionReference,
    __version__,
)
from ._object import Datatype, HLObject
from ._pandas import read_hdf
from ._settings import configure, get_config
from ._spaces import UNLIMITED
from ._table import Table
from ._versions import VersionedHDF5File, delete_version, delete_versions, modify_metadata
from ._virtual import VirtualLayout, VirtualSource

if _typing.TYPE_CHECKING:
    from . import frames
    from ._tuning.diff import diff
    from ._tuning.inspect import inspect
    from ._tuning.repack import repack
    from ._tuning.tune import tune
    from ._tuning.verify import verify

__all__ = [
    "UNLIMITED",
    "AttributeManager",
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
    "string_dtype",
    "tune",
    "verify",
    "vlen_dtype",
]

# Each of these is imported from its module on first use.
_LAZY = {name: f"._tuning.{name}" for name in ("diff", "inspect", "repack", "tune", "verify")}

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        if name == "frames":
            return _importlib.import_module(".frames", __name__)
        if name in _LAZY:
            return getattr(_importlib.import_module(_LAZY[name], __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
