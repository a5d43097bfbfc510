"""Types. Each is a NumPy dtype, whose metadata says what NumPy cannot, or else a type in a file."""

import io
import sys
from typing import Any, Self

import numpy as np
from hyperslab._args.dtypes import (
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
    string_info,
    vlen_dtype,
)
from hyperslab._args.names import decode_name
from hyperslab._args.types import DType, DTypeLike, Shape
from hyperslab._core.object import NAMED_TYPE
from hyperslab._native import Handle, Node
from hyperslab.h5py import _ids, _properties

from ._objects import Closable, require_kind

__all__ = [
    "check_complex_dtype",
    "check_dtype",
    "check_enum_dtype",
    "check_opaque_dtype",
    "check_ref_dtype",
    "check_string_dtype",
    "check_vlen_dtype",
    "complex_compat_dtype",
    "enum_dtype",
    "opaque_dtype",
    "ref_dtype",
    "regionref_dtype",
    "special_dtype",
    "string_dtype",
    "string_info",
    "vlen_dtype",
]

INTEGER, FLOAT, TIME, STRING, BITFIELD, OPAQUE, COMPOUND, REFERENCE, ENUM, VLEN, ARRAY, COMPLEX = range(12)
ORDER_LE, ORDER_BE = range(2)
ORDER_NATIVE = ORDER_LE if sys.byteorder == "little" else ORDER_BE
SGN_NONE, SGN_2 = range(2)
STR_NULLTERM, STR_NULLPAD, STR_SPACEPAD = range(3)
CSET_ASCII, CSET_UTF8 = range(2)
VARIABLE = 2**64 - 1


def _noted(dtype: DTypeLike, **notes: object) -> DType:
    plain: DType = np.dtype(dtype)
    return np.dtype(plain.str, metadata=_notes(plain) | notes)


def _notes(dtype: DType) -> dict[str, Any]:
    return dict(dtype.metadata) if dtype.metadata else {}


def _exact_dtype(facts: dict[str, Any]) -> DType:
    """The dtype from which the engine makes this type again."""
    if "dtype" not in facts:
        raise TypeError(f"No NumPy equivalent exists for this type, of class {facts['class']}")
    dtype: DType = facts["dtype"]
    if dtype.names:
        members = {name.decode(): _exact_dtype(member) for name, member in facts["fields"]}
        return _record({name: (members[name], dtype.fields[name][1]) for name in dtype.names}, dtype.itemsize)  # type: ignore[index]
    notes: dict[int, dict[str, object]] = {
        STRING: {"strpad": facts.get("padding")},
        BITFIELD: {"bitfield": True},
        ENUM: {"in_order": True},
        COMPLEX: {"native_complex": True},
    }
    return _noted(dtype, **notes[facts["class"]]) if facts["class"] in notes else dtype


def _record(members: dict[str, tuple[DType, int]], size: int) -> DType:
    formats, offsets = ([member[part] for member in members.values()] for part in range(2))
    return np.dtype({"names": list(members), "formats": formats, "offsets": offsets, "itemsize": size})  # type: ignore[call-overload,no-any-return]


def in_memory(dtype: DType) -> Node:
    """The type as the engine stores it, in a file of its own."""
    return Handle(io.BytesIO(), "w", sync=False).root().create_type("type", dtype)


def _facts_of(dtype: DType) -> dict[str, Any]:
    return in_memory(dtype).type_facts()[0]


class TypeID(_properties.TypeID, Closable):
    # The named type that this is.
    _named: Node | None = None
    _is_locked = False

    def __init__(self, source: DType | dict[str, Any]) -> None:
        self._source = source
        self._known = source if isinstance(source, dict) else None

    @property
    def _facts(self) -> dict[str, Any]:  # type: ignore[override]
        if self._known is None:
            self._known = _facts_of(self._exact)
        return self._known

    @property
    def _exact(self) -> DType:
        return _exact_dtype(self._source) if isinstance(self._source, dict) else self._source

    @property
    def _for_storing(self) -> DType | Node:
        return self._named or self._exact

    @property
    def _node(self) -> Node:
        """Lets a named type stand where the identifier of an object does."""
        if self._named is None:
            raise AttributeError("_node")
        return self._named

    def _become(self, dtype: DType) -> None:
        if self._is_locked or self._named:
            raise ValueError("This type is read-only; change a copy")
        self._source, self._known = dtype, None

    def copy(self) -> Self:
        return type(self)(self._source)

    def lock(self) -> None:
        self._is_locked = True

    def commit(self, group: _ids.ObjectID, name: bytes, lcpl: object = None) -> None:
        with group._node.exclusive():
            if group._node.contains(name):
                raise TypeError(f"Unable to commit the type {name!r}: the name already exists")
            self._named = group._node.create_type(name, self._exact)

    def committed(self) -> bool:
        return self._named is not None

    def equal(self, typeid: "TypeID") -> bool:
        return self == typeid

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TypeID) or self._facts != other._facts:
            return False
        # Two dtypes are equal whatever their enums' members.
        return self.get_class() != ENUM or check_enum_dtype(self.dtype) == check_enum_dtype(other.dtype)

    def __hash__(self) -> int:
        return hash((self.get_class(), self.get_size()))

    def get_super(self) -> "TypeID":
        return from_facts(self._fact("base"))


class TypeAtomicID(TypeID):
    def set_order(self, order: int) -> None:
        self._become(self._exact.newbyteorder("<" if order == ORDER_LE else ">"))


class TypeIntegerID(TypeAtomicID):
    pass


class TypeFloatID(TypeAtomicID):
    pass


class TypeBitfieldID(TypeAtomicID):
    pass


class TypeComplexID(TypeID):
    def get_order(self) -> int:
        return self.get_super().get_order()


class TypeTimeID(TypeID):
    pass


class TypeOpaqueID(TypeID):
    pass


class TypeReferenceID(TypeID):
    pass


class TypeVlenID(TypeID):
    pass


class TypeArrayID(TypeID):
    def get_array_ndims(self) -> int:
        return len(self.get_array_dims())


class TypeStringID(TypeID):
    def _set(self, size: int | None = None, cset: int | None = None, padding: int | None = None) -> None:
        old = self._exact
        info = check_string_dtype(old)
        assert info
        encoding = info.encoding if cset is None else ("ascii", "utf-8")[cset]
        length = info.length if size is None else None if size == VARIABLE else size
        if length is not None and length < 1:
            raise ValueError("The size of a string must be positive")
        kept = _notes(old).get("strpad")
        self._become(_noted(string_dtype(encoding, length), strpad=kept if padding is None else padding))

    def set_size(self, size: int) -> None:
        self._set(size=size)

    def set_cset(self, cset: int) -> None:
        self._set(cset=cset)

    def set_strpad(self, pad: int) -> None:
        self._set(padding=pad)


class TypeCompoundID(TypeID):
    def insert(self, name: bytes, offset: int, field: TypeID) -> None:
        old = self._exact
        members = {key: (value[0], value[1]) for key, value in (old.fields or {}).items()}
        if name.decode() in members:
            raise ValueError(f"There is already a member {name!r}")
        self._become(_record(members | {name.decode(): (field._exact, offset)}, old.itemsize))

    def get_member_type(self, member: int) -> TypeID:
        return from_facts(self._fact("fields")[member][1])

    def get_member_class(self, member: int) -> int:
        return self.get_member_type(member).get_class()

    def get_member_index(self, name: bytes) -> int:
        return [known for known, _ in self._fact("fields")].index(name)

    def get_member_offset(self, member: int) -> int:
        if self.dtype.fields is None:
            return member * self.dtype.itemsize // 2  # A complex number.
        return self.dtype.fields[self.get_member_name(member).decode()][1]


class TypeEnumID(TypeID):
    @property
    def _members(self) -> dict[Any, int]:
        dtype = self._exact
        return {"FALSE": 0, "TRUE": 1} if dtype.kind == "b" else check_enum_dtype(dtype) or {}

    def enum_insert(self, name: bytes, value: int) -> None:
        if decode_name(name) in self._members or value in self._members.values():
            raise ValueError(f"The enum already has the name {name!r} or the value {value}")
        self._become(_noted(self._exact, enum=self._members | {decode_name(name): value}))

    def get_nmembers(self) -> int:
        return len(self._members)

    def get_member_name(self, member: int) -> bytes:
        name = list(self._members)[member]
        return name if isinstance(name, bytes) else str(name).encode()

    def get_member_value(self, idx: int) -> int:
        return list(self._members.values())[idx]


_CLASSES = (
    *(TypeIntegerID, TypeFloatID, TypeTimeID, TypeStringID, TypeBitfieldID, TypeOpaqueID, TypeCompoundID),
    *(TypeReferenceID, TypeEnumID, TypeVlenID, TypeArrayID, TypeComplexID),
)


def from_facts(facts: dict[str, Any], named: Node | None = None) -> TypeID:
    typeid: TypeID = _CLASSES[facts["class"]](facts)
    typeid._named = named
    return typeid


def as_dtype(dtype: Any) -> Any:
    """Lets a type stand where a dtype does."""
    return dtype._exact if isinstance(dtype, TypeID) and not dtype.committed() else dtype


def open(group: _ids.ObjectID, name: bytes, tapl: object = None) -> TypeID:
    node = require_kind(group._node.get(name), NAMED_TYPE, "a named type")
    return from_facts(node.type_facts()[0], node)


def py_create(dtype_in: DTypeLike, logical: bool = False, aligned: bool = False) -> TypeID:
    """Unless `logical`, an enum is its integers."""
    dtype: DType = np.dtype(dtype_in)
    if dtype.kind == "U":
        raise TypeError(f"No conversion path for dtype: {dtype!r}")
    return from_facts(_facts_of(np.dtype(dtype.str) if dtype.kind in "iu" and not logical else dtype))


def create(classtype: int, size: int) -> TypeID:
    if classtype not in (COMPOUND, OPAQUE):
        raise ValueError("Class must be COMPOUND or OPAQUE")
    return _CLASSES[classtype](np.dtype(f"V{size}"))


def enum_create(base: TypeID) -> TypeEnumID:
    return TypeEnumID(_noted(base.dtype, enum={}, in_order=True))


def array_create(base: TypeID, dims_tpl: Shape) -> TypeArrayID:
    return TypeArrayID(np.dtype((base._exact, dims_tpl)))


def vlen_create(base: TypeID) -> TypeVlenID:
    return TypeVlenID(vlen_dtype(base._exact))


def _predefined() -> dict[str, TypeID]:
    types: dict[str, TypeID] = {
        "C_S1": TypeStringID(_noted("S1", strpad=STR_NULLTERM)),
        "FORTRAN_S1": TypeStringID(_noted("S1", strpad=STR_SPACEPAD)),
        "STD_REF_OBJ": TypeReferenceID(ref_dtype),
        "STD_REF_DSETREG": TypeReferenceID(regionref_dtype),
    }
    for name, code in {"FLOAT16": "e", "FLOAT": "f", "DOUBLE": "d", "LDOUBLE": "g"}.items():
        types[f"NATIVE_{name}"] = TypeFloatID(np.dtype(code))
    for name, code in {"FLOAT": "F", "DOUBLE": "D", "LDOUBLE": "G"}.items():
        types[f"NATIVE_{name}_COMPLEX"] = TypeComplexID(_noted(code, native_complex=True))
    for size in (1, 2, 4, 8):
        bits = 8 * size
        types[f"NATIVE_INT{bits}"] = TypeIntegerID(np.dtype(f"i{size}"))
        types[f"NATIVE_UINT{bits}"] = TypeIntegerID(np.dtype(f"u{size}"))
        types[f"NATIVE_B{bits}"] = TypeBitfieldID(_noted(f"u{size}", bitfield=True))
        for end, order in (("LE", "<"), ("BE", ">")):
            types[f"STD_I{bits}{end}"] = TypeIntegerID(np.dtype(f"{order}i{size}"))
            types[f"STD_U{bits}{end}"] = TypeIntegerID(np.dtype(f"{order}u{size}"))
            types[f"STD_B{bits}{end}"] = TypeBitfieldID(_noted(f"{order}u{size}", bitfield=True))
            if size > 1:
                types[f"IEEE_F{bits}{end}"] = TypeFloatID(np.dtype(f"{order}f{size}"))
            if size > 2:
                pair = _noted(f"{order}c{2 * size}", native_complex=True)
                types[f"COMPLEX_IEEE_F{bits}{end}"] = TypeComplexID(pair)
    for typeid in types.values():
        typeid.lock()
    return types


globals().update(_predefined())
