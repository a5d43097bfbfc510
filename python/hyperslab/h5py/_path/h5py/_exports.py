"""The names at the top of the package."""

# ruff: noqa: F401

from hyperslab._args.dtypes import (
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
from hyperslab._args.types import UNLIMITED, MultiBlockSlice
from hyperslab._core.links import ExternalLink, HardLink, SoftLink
from hyperslab._native import Reference, RegionReference

from . import (
    _errors,
    _selector,
    h5,
    h5a,
    h5d,
    h5ds,
    h5f,
    h5g,
    h5i,
    h5o,
    h5p,
    h5pl,
    h5py_warnings,
    h5r,
    h5s,
    h5t,
    h5z,
)
from ._hl import compat as _compat
from ._hl import filters
from ._hl.attrs import AttributeManager
from ._hl.base import HLObject, is_hdf5
from ._hl.dataset import Dataset
from ._hl.datatype import Datatype
from ._hl.files import File, registered_drivers
from ._hl.group import Group
from ._hl.vds import VirtualLayout, VirtualSource
from .h5 import get_config
