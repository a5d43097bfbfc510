"""Attributes."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from hyperslab._args.names import encode_name
from hyperslab._args.types import Array, DType, Shape
from hyperslab._args.values import for_dtype
from hyperslab._native import Node
from hyperslab.h5py._ids import ObjectID

from . import h5s, h5t
from ._buffers import as_elements
from ._objects import Closable, node_at

_T = TypeVar("_T")


class AttrID(Closable):
    def __init__(self, holder: Node, name: bytes) -> None:
        self._holder, self.name = holder, name
        if not holder.has_attribute(name):
            holder.attribute(name)  # Raises the KeyError that names the file and the object.

    @property
    def shape(self) -> Shape | None:
        return self._holder.attribute_info(self.name)[0]

    @property
    def dtype(self) -> DType:
        return self.get_type().dtype

    def get_name(self) -> bytes:
        return self.name

    def get_space(self) -> h5s.SpaceID:
        return h5s.SpaceID(self.shape, self.shape)

    def get_type(self) -> h5t.TypeID:
        return h5t.from_facts(self._holder.type_facts(self.name)[0])

    def get_storage_size(self) -> int:
        return self.get_space().get_simple_extent_npoints() * self._holder.type_facts(self.name)[1]

    def read(self, arr: Array, mtype: h5t.TypeID | None = None) -> None:
        if (shape := self.shape) is None:
            return
        out, value = as_elements(arr, mtype, shape), self._holder.attribute(self.name)
        if h5t.check_vlen_dtype(self.dtype) in (str, bytes):
            # At this level, text is bytes.
            value = np.frompyfunc(encode_name, 1, 1)(np.asarray(value, object))
        if out.dtype.base == self.dtype.base:
            out[...] = value
        else:
            raise TypeError(
                f"hyperslab reads this attribute only as {self.dtype}; convert the array afterwards"
            )

    def write(self, arr: Array, mtype: h5t.TypeID | None = None) -> None:
        if (shape := self.shape) is not None:
            data = for_dtype(as_elements(arr, mtype, shape), self.dtype)
            self._holder.set_attribute(self.name, None, shape, data)


def create(
    loc: ObjectID,
    name: bytes,
    tid: h5t.TypeID,
    space: h5s.SpaceID,
    *,
    obj_name: bytes = b".",
    lapl: object = None,
) -> AttrID:
    holder, shape = node_at(loc, obj_name), space.shape
    with holder.exclusive():
        if holder.has_attribute(name):
            raise OSError(f"The attribute {name!r} of {holder.path!r} already exists")
        holder.set_attribute(name, tid._for_storing, shape, None)
    return AttrID(holder, name)


def open(
    loc: ObjectID, name: bytes | None = None, index: int = -1, *, obj_name: bytes = b".", lapl: object = None
) -> AttrID:
    holder = node_at(loc, obj_name)
    if (name is None) == (index < 0):
        raise TypeError("Exactly one of name or idx must be specified")
    return AttrID(holder, _names(holder)[index] if name is None else name)


def _names(holder: Node) -> list[bytes]:
    return sorted(map(encode_name, holder.attribute_names()))


def exists(loc: ObjectID, name: bytes, *, obj_name: bytes = b".", lapl: object = None) -> bool:
    return node_at(loc, obj_name).has_attribute(name)


def delete(loc: ObjectID, name: bytes, *, obj_name: bytes = b".", lapl: object = None) -> None:
    node_at(loc, obj_name).delete_attribute(name)


def get_num_attrs(loc: ObjectID) -> int:
    return loc._node.attribute_count()


def iterate(loc: ObjectID, func: Callable[[bytes], _T | None], index: int = 0) -> _T | None:
    return next((result for result in map(func, _names(loc._node)[index:]) if result is not None), None)
