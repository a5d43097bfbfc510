"""How netCDF-C keeps names, attributes, types and dimensions in HDF5."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..._args.dtypes import Empty, string_dtype
from ..._args.types import Array, DType
from ..._core.dataset import Dataset
from ..._core.group import Group
from ..._core.object import Datatype, HLObject
from ..xarray.netcdf import PLACEHOLDER
from ..xarray.types import DEFAULT_FILL, RESERVED, enum_members

_NAME = re.compile(r"[\w\x80-\U0010ffff][^\0-\x1f\x7f/]*(?<! )")
_LONGEST_NAME = 256
# The types of a file in the classic model.
_CLASSIC = frozenset({"S1", "i1", "i2", "i4", "f4", "f8"})


def check_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A name in netCDF is a string, not {name!r}")
    if not _NAME.fullmatch(name) or len(name.encode()) > _LONGEST_NAME:
        raise ValueError(
            f"{name!r} is no name for netCDF, which starts with a letter, a digit or '_', has no '/' or "
            f"control character, does not end in a space and has at most {_LONGEST_NAME} bytes"
        )
    if not unicodedata.is_normalized("NFC", name):
        raise ValueError(f"netCDF would not find {name!r}; rename it by unicodedata.normalize('NFC', name)")
    return name


def is_classic(item: HLObject) -> bool:
    return item._node.handle.root().has_attribute("_nc3_strict")


def set_attributes(item: HLObject, attrs: Mapping[str, object]) -> None:
    classic = is_classic(item)
    for name, value in attrs.items():
        if check_name(name) in RESERVED:
            raise ValueError(f"netCDF keeps the attribute {name!r} for itself")
        values = _attribute(name, value, classic)
        item.attrs[name] = values if values.size else Empty(values.dtype)


def _attribute(name: str, value: object, classic: bool) -> Array:
    """ASCII text is characters, as from the netCDF4 package, and any other text or a list of it strings."""
    values = np.asarray(value)
    if values.dtype.kind in "OT" and values.size and all(isinstance(item, str) for item in values.flat):
        values = np.array(values.tolist())
    if values.ndim > 1:
        raise ValueError(f"The attribute {name!r} has {values.ndim} axes, and netCDF allows one")
    if values.dtype.kind in "SU" and values.size:
        texts = values.ravel().tolist()
        if len(texts) == 1 and (classic or isinstance(texts[0], bytes) or texts[0].isascii()):
            return np.array(texts[0].encode() if isinstance(texts[0], str) else texts[0])
        values = np.array(texts, string_dtype())
    elif values.dtype.str[1:] in DEFAULT_FILL:
        values = np.array(values, values.dtype.str[1:], ndmin=1)
    else:
        raise TypeError(f"The attribute {name!r} must be text or numbers for netCDF, not {value!r}")
    if classic and values.dtype.str[1:] not in _CLASSIC:
        if values.dtype.hasobject or (values != values.astype("i4")).any():
            raise TypeError(f"The attribute {name!r} does not fit a file in netCDF's classic model")
        return values.astype("i4")
    return values


def stored_type(group: Group, dtype: DType) -> DType | Datatype:
    """An enumeration is a named type, which is made if no group that this one sees has it."""
    if is_classic(group) and (dtype.str[1:] not in _CLASSIC or enum_members(dtype)):
        raise TypeError(f"a file in netCDF's classic model cannot hold {dtype}; set its encoding's dtype")
    if not (members := enum_members(dtype)):
        return dtype
    name = check_name(dtype.metadata.get("enum_name") if dtype.metadata else None)
    holder = group
    while name not in holder and holder.name != "/":
        holder = holder.parent
    known = holder.get(name)
    if isinstance(known, Datatype) and (known.dtype, enum_members(known.dtype)) == (dtype, members):
        return known
    if name in group:
        raise ValueError(f"the name of its enumeration, {name!r}, stands for something else in this group")
    group[name] = dtype
    return Datatype._of(group._node.get(name))


def create_placeholder(group: Group, name: str, size: int, unlimited: bool, number: int) -> Dataset:
    """The scale of a dimension that has no coordinate variable."""
    scale = group.create_dataset(
        name,
        (size,),
        ">f4",
        maxshape=(None,) if unlimited else None,
        chunks=(1,) if unlimited else None,
        track_order=True,
    )
    scale.make_scale(PLACEHOLDER + b"%10d" % size)
    set_number(scale, number)
    return scale


def set_number(scale: Dataset, number: int) -> None:
    scale.attrs["_Netcdf4Dimid"] = np.int32(number)


def set_axes(variable: Dataset, numbers: Sequence[int], scales: Iterable[Dataset]) -> None:
    """A scale cannot have scales, so its numbers alone tell its other dimensions."""
    if numbers:
        variable.attrs["_Netcdf4Coordinates"] = np.array(numbers, "i4")
    if not variable.is_scale:
        for axis, scale in zip(variable.dims, scales, strict=True):
            axis.attach_scale(scale)
