"""The HDF5 types that NumPy lacks, as dtypes with the same metadata as h5py's."""

import codecs
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._native import Reference, RegionReference
from .types import DType, DTypeLike

_T = TypeVar("_T")

ref_dtype: DType = np.dtype("O", metadata={"ref": Reference})
"""The type of references to objects."""

regionref_dtype: DType = np.dtype("O", metadata={"ref": RegionReference})
"""The type of references to regions of datasets."""


class Empty:
    """The value of a dataset or an attribute that has a type but no shape and no elements."""

    __slots__ = ("dtype",)
    shape = None
    size = None

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype: DType = np.dtype(dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Empty) and self.dtype == other.dtype

    def __repr__(self) -> str:
        return f"Empty(dtype={self.dtype!r})"


class string_info(NamedTuple):
    """A string type's encoding, and its length in bytes if that is fixed."""

    encoding: str
    length: int | None


def string_dtype(encoding: str = "utf-8", length: int | None = None) -> DType:
    """A type for strings in "utf-8" or "ascii", of `length` bytes or of any length."""
    try:
        known = codecs.lookup(encoding).name
    except LookupError:
        known = encoding
    if known not in ("utf-8", "ascii"):
        raise ValueError(f"Invalid encoding ({encoding!r}); 'utf-8' or 'ascii' allowed")
    if length is None:
        return np.dtype("O", metadata={"vlen": str if known == "utf-8" else bytes})
    return np.dtype(f"S{operator.index(length)}", metadata={"h5py_encoding": known})


def vlen_dtype(basetype: DTypeLike) -> DType:
    """A type whose elements are 1-D arrays of `basetype`, each of its own length."""
    is_text = basetype is str or basetype is bytes
    return np.dtype("O", metadata={"vlen": basetype if is_text else np.dtype(basetype)})


def enum_dtype(values_dict: Mapping[str, int], basetype: DTypeLike = np.uint8) -> DType:
    """An integer type with names for its values."""
    base: DType = np.dtype(basetype)
    if base.kind not in "iu":
        raise TypeError("Only integer types can be used as enums")
    return np.dtype(base, metadata={"enum": values_dict})


def opaque_dtype(np_dtype: DTypeLike) -> DType:
    """Marks a dtype to be stored as plain bytes, tagged so that it comes back as itself."""
    dtype: DType = np.dtype(np_dtype)
    if dtype.names is not None or dtype.subdtype is not None or dtype.hasobject:
        raise TypeError(f"Cannot store records, sub-arrays or objects as opaque data: {dtype}")
    if dtype.itemsize == 0:
        raise TypeError("A dtype for opaque data must have an explicit size")
    return np.dtype(dtype, metadata={"h5py_opaque": True})


def complex_compat_dtype(complex_dtype: DTypeLike, names: Sequence[str] = ("r", "i")) -> DType:
    """The record of two floats as which a complex dtype is stored."""
    dtype: DType = np.dtype(complex_dtype)
    if dtype.kind != "c":
        raise TypeError(f"{dtype} is not a complex dtype")
    real, imaginary = names
    part = np.empty(0, dtype).real.dtype
    return np.dtype([(real, part), (imaginary, part)])


def _note(dtype: object, key: str) -> Any:
    metadata = getattr(dtype, "metadata", None)
    return metadata.get(key) if metadata else None


def check_vlen_dtype(dt: DType) -> Any:
    """The base of a variable-length type (a dtype, `str` or `bytes`), or None."""
    return _note(dt, "vlen")


def check_string_dtype(dt: DType) -> string_info | None:
    """The encoding and length of a string type, or None."""
    base = _note(dt, "vlen")
    if base is str or dt.kind == "T":
        return string_info("utf-8", None)
    if base is bytes:
        return string_info("ascii", None)
    if dt.kind == "S":
        return string_info(_note(dt, "h5py_encoding") or "ascii", dt.itemsize)
    return None


def check_enum_dtype(dt: DType) -> dict[str, int] | None:
    """The names and values of an enumeration, or None."""
    members: dict[str, int] | None = _note(dt, "enum")
    return members


def check_opaque_dtype(dt: DType) -> bool:
    """Whether the dtype is stored as tagged bytes."""
    return bool(_note(dt, "h5py_opaque"))


def check_complex_dtype(dt: DType, names: Sequence[str] | None = ("r", "i")) -> DType | None:
    """The complex dtype that this is or stands for, or None. With `names=None`, any two fields count."""
    if dt.kind == "c":
        return dt
    if len(dt.names or ()) != 2 or (names is not None and dt.names != tuple(names)):
        return None
    part = dt[0]
    if part.kind != "f" or part.itemsize < 4 or dt[1] != part or dt.itemsize != 2 * part.itemsize:
        return None
    return np.dtype(f"{part.byteorder}c{dt.itemsize}")


def check_ref_dtype(dt: DType) -> type[Reference] | None:
    """`Reference` or `RegionReference` for a reference type, or None."""
    return _reference_class(_note(dt, "ref"))


def holds_references(dtype: DType) -> bool:
    """At any depth of records, arrays and sequences."""
    dtype = dtype.base
    if dtype.names:
        return any(holds_references(dtype[name]) for name in dtype.names)
    item = sequence_base(dtype)
    return check_ref_dtype(dtype) is not None if item is None else holds_references(item)


def _reference_class(candidate: object) -> type[Reference] | None:
    # By name, so that h5py's classes count too.
    classes = {"Reference": Reference, "RegionReference": RegionReference}
    return classes.get(getattr(candidate, "__name__", ""))


def sequence_base(dtype: DType) -> DType | None:
    """The type of a variable-length sequence's items. Strings are not sequences."""
    base = _note(dtype, "vlen")
    return None if base is None or base is str or base is bytes else np.dtype(base)


def special_dtype(**kwds: Any) -> DType:
    """h5py's older spelling: `vlen=base`, `enum=(base, values)` or `ref=Reference`."""
    kind, value = _only_keyword(kwds)
    if kind == "vlen":
        return vlen_dtype(value)
    if kind == "enum":
        base, values = value
        return enum_dtype(values, base)
    reference = _reference_class(value)
    if reference is None:
        raise ValueError("Ref class must be Reference or RegionReference")
    return ref_dtype if reference is Reference else regionref_dtype


_CHECKS: dict[str, Callable[[DType], object]] = {
    "vlen": check_vlen_dtype,
    "enum": check_enum_dtype,
    "ref": check_ref_dtype,
}


def check_dtype(**kwds: DType) -> Any:
    """h5py's older spelling: `vlen=dtype`, `enum=dtype` or `ref=dtype`."""
    kind, dtype = _only_keyword(kwds)
    return _CHECKS[kind](dtype)


def _only_keyword(keywords: dict[str, _T]) -> tuple[str, _T]:
    if len(keywords) != 1:
        raise TypeError("Exactly one keyword may be provided")
    kind, value = keywords.popitem()
    if kind not in _CHECKS:
        raise TypeError(f'Unknown special type "{kind}"')
    return kind, value
