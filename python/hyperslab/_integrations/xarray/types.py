"""Stored types and attributes as xarray's netcdf4 engine presents them."""

import warnings
from dataclasses import dataclass

import numpy as np

from ..._args.dtypes import check_enum_dtype, check_ref_dtype, check_string_dtype, check_vlen_dtype
from ..._args.names import as_text, encode_name
from ..._args.types import Array, DType, Name
from ..._native import Node

# libhdf5's numbers, as in `Node.type_facts`.
_INTEGER, _FLOAT, _STRING, _OPAQUE, _COMPOUND, _ENUM, _SEQUENCE = 0, 1, 3, 5, 6, 8, 9
_SPACE_PADDED = 2

RESERVED = frozenset(
    {
        *("CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_ARRAY_DIMENSIONS", "_Codecs", "_Format"),
        *("_IsNetcdf4", "_NCProperties", "_Netcdf4Coordinates", "_Netcdf4Dimid", "_SuperblockVersion"),
        *("_nc3_strict", "_nczarr_array", "_nczarr_attr", "_nczarr_group", "_nczarr_superblock"),
    }
)
DEFAULT_FILL = {
    **{"i1": -127, "i2": -32767, "i4": -2147483647, "i8": -9223372036854775806},
    **{"u1": 255, "u2": 65535, "u4": 4294967295, "u8": 18446744073709551614},
    **{"f4": 9.969209968386869e36, "f8": 9.969209968386869e36},
}
TEXT = np.dtype(object, metadata={"element_type": str})


def netcdf_reads(node: Node) -> bool:
    """Whether netCDF makes a variable of the dataset. It passes over references and arrays, for example."""
    facts = node.type_facts()[0]
    if facts["class"] == _COMPOUND:
        parts = [field.get("base", field) if "shape" in field else field for _, field in facts["fields"]]
    else:
        parts = [facts["base"] if facts["class"] == _SEQUENCE else facts]
    return all(
        part["class"] in (_INTEGER, _FLOAT, _STRING, _OPAQUE, _COMPOUND, _ENUM, _SEQUENCE) for part in parts
    )


def enum_members(dtype: DType) -> dict[str, int] | None:
    return {"FALSE": 0, "TRUE": 1} if dtype.kind == "b" else check_enum_dtype(dtype)


def _plain(dtype: DType) -> DType:
    """Without h5py's metadata, which xarray would write out or choke on."""
    return np.dtype("i1" if dtype.kind == "b" else dtype.str)


def _record(dtype: DType, *, joins_characters: bool = False) -> DType:
    """The C struct that netCDF reads a record into. One that it cannot read keeps its layout."""

    def field(part: DType) -> DType:
        if part.names:
            return _record(part, joins_characters=joins_characters)
        if joins_characters and part.base == "S1" and len(part.shape) == 1:
            return np.dtype(f"S{part.shape[0]}")
        return np.dtype((_plain(part.base).newbyteorder("="), part.shape))

    def is_plain(part: DType) -> bool:
        if part.names:
            return all(is_plain(part[name]) for name in part.names)
        return part.base == "S1" or (part.base.kind in "iuf" and not part.base.metadata)

    return (
        np.dtype([(name, field(dtype[name])) for name in dtype.names or ()], align=True)
        if is_plain(dtype)
        else dtype.newbyteorder("=")
    )


@dataclass(frozen=True)
class ElementType:
    """How a dataset's elements are read, and what becomes of them."""

    read_as: DType
    dtype: DType
    # For text:
    encoding: str | None = None
    padded_to: int = 0

    @classmethod
    def of(cls, node: Node, *, encoding: object = None, auto_complex: bool = False) -> "ElementType":
        """Raises `TypeError` or `ValueError` if NumPy has nothing like it."""
        facts, size = node.type_facts()
        if "dtype" not in facts and facts["class"] == _INTEGER and size < 8:
            widened = np.dtype(f"{'ui'[facts['sign']]}{4 if size < 4 else 8}")
            return cls(widened, widened)
        stored = node.dtype
        base, text = stored.base, check_string_dtype(stored.base)
        if check_ref_dtype(base) and node.shape is not None and all(node.shape):
            node.read((0,) * len(node.shape))  # So will xarray, and not every kind of reference can be read.
        if text and text.length != 1:
            spaces = text.length if text.length and facts.get("padding") == _SPACE_PADDED else 0
            return cls(stored, TEXT, encoding if isinstance(encoding, str) else "utf-8", spaces)
        if base.kind == "c" and facts["class"] == _COMPOUND and not auto_complex:
            part = f"f{base.itemsize // 2}"
            return cls(stored, np.dtype([(as_text(name), part) for name, _ in facts["fields"]], align=True))
        return cls(stored, _record(base) if base.names else _plain(base) if base.kind in "biuS" else base)

    def present(self, values: Array) -> Array:
        if self.encoding:
            texts = (self._text(each) for each in values.flat)
            return np.fromiter(texts, object, values.size).reshape(values.shape)
        if values.dtype.kind == "c" and self.dtype.names:
            return np.asarray(values, values.dtype.newbyteorder("="), order="C").view(self.dtype)
        values = values.astype(self.dtype, copy=False)
        return values if self.dtype.hasobject else values.view(self.dtype)

    def _text(self, stored: bytes) -> str:
        text, end, _ = stored.partition(b"\0")
        # xarray reads all text when it opens a group, so a stray byte must not be an error.
        return (text if end or not text else text.ljust(self.padded_to)).decode(
            self.encoding or "", "surrogateescape"
        )

    def padding(self, node: Node) -> object:
        """What a variable holds between its own end and that of an unlimited dimension, ready to present."""
        if (item := check_vlen_dtype(self.read_as)) is not None and not self.encoding:
            return np.empty(0, item)
        if node.has_fill_value and "dtype" in node.type_facts()[0]:
            return node.fill_value()
        default = DEFAULT_FILL.get(self.read_as.base.str[1:])
        return b"" if self.encoding else np.zeros((), self.read_as.base)[()] if default is None else default


def attributes(node: Node) -> dict[str, object]:
    """The user's attributes."""
    result = {}
    for name in node.attribute_names():
        if name not in RESERVED:
            try:
                result[as_text(name)] = _attribute(node, name)
            except (TypeError, ValueError) as error:
                warnings.warn(f"An attribute is left out: {error}", stacklevel=1)
    return result


def _decoded(stored: bytes) -> str:
    """Writers in C and Fortran call any text ASCII."""
    return stored.decode(errors="replace").replace("\0", "")


def _attribute(node: Node, name: Name) -> object:
    shape, dtype = node.attribute_info(name)
    text = check_string_dtype(dtype)
    if text and text.length and not shape:
        stored = node.attribute_bytes(name)
        return stored if name == "_FillValue" else _decoded(stored)
    values: list[str] | Array
    if text and text.length:
        stored = node.attribute_bytes(name)
        items = (stored[start : start + text.length] for start in range(0, len(stored), text.length))
        values = [_decoded(item.partition(b"\0")[0]) for item in items]
    elif text:
        texts = () if shape is None else np.ravel(np.asarray(node.attribute(name), object))
        values = [_decoded(encode_name(item)) for item in texts]
    elif dtype.hasobject and shape == ():
        return node.attribute(name)
    else:
        values = np.empty(0, dtype) if shape is None else np.atleast_1d(node.attribute(name))
        if dtype.names:
            values = values.astype(_record(dtype))
            values = values if dtype.hasobject else values.view(_record(dtype, joins_characters=True))
        elif values.dtype.kind == "c":
            part = f"f{values.itemsize // 2}"
            values = values.astype(dtype.newbyteorder("=")).view(
                np.dtype([("r", part), ("i", part)], align=True)
            )
        elif values.dtype.kind in "biuf":
            values = values.astype(_plain(values.dtype).newbyteorder("="))
    return values[0] if len(values) == 1 else values
