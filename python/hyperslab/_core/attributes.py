"""The attributes of one object."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, Protocol

from .._args.dtypes import Empty
from .._args.keywords import resolve_contents
from .._args.names import encode_name
from .._args.types import DTypeLike, Name, ShapeLike
from .._args.values import for_dtype
from .._native import Node
from . import hooks
from .atomic import computed, in_one_state
from .mapping import NameMapping
from .strict import refuse_extra_fields, refuse_masked


class _Holder(Protocol):
    _node: Node


class AttributeManager(NameMapping[Any, Any]):
    """Small named values on a group, a dataset or a named type: its `attrs`."""

    __slots__ = ("_node",)

    def __init__(self, parent: _Holder) -> None:
        self._node: Node = parent._node

    def __getitem__(self, name: Name) -> Any:
        value = self._node.attribute(name)
        if value is not None:
            return value
        return in_one_state(self._node, lambda: self._value_or_empty(name))

    def _value_or_empty(self, name: Name) -> object:
        value = self._node.attribute(name)
        return Empty(self._node.attribute_info(name)[1]) if value is None else value

    def __setitem__(self, name: Name, value: object) -> None:
        self.create(name, value)

    def __delitem__(self, name: Name) -> None:
        self._node.delete_attribute(name)

    def __contains__(self, name: Name) -> bool:  # type: ignore[override]
        return self._node.has_attribute(name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._node.attribute_names())

    def __len__(self) -> int:
        return self._node.attribute_count()

    def get_id(self, name: Name) -> "hooks.ids.AttrID":
        """The attribute's name, shape and type."""
        return hooks.ids.AttrID._of(self._node, encode_name(name))

    def create(
        self, name: Name, data: object, shape: ShapeLike | None = None, dtype: DTypeLike | None = None
    ) -> None:
        """Creates or replaces an attribute, optionally with another shape or type than the data's."""
        if data is None:
            raise TypeError("None has no HDF5 equivalent; use Empty for an attribute without a value")
        refuse_masked(self._node, data)
        contents = resolve_contents(shape, dtype, data)
        self._node.set_attribute(name, contents.stored_type, contents.shape, contents.data)

    def modify(self, name: Name, value: object) -> None:
        """Changes an attribute's value but keeps its type and shape. Creates it if it is missing."""
        refuse_masked(self._node, value)
        value = computed(value)
        with self._node.exclusive():
            if name not in self:
                self.create(name, value)
                return
            shape, dtype = self._node.attribute_info(name)
            if shape is None:
                raise OSError("Empty attributes can't be modified")
            data, wanted = for_dtype(value, dtype), shape + dtype.shape
            refuse_extra_fields(self._node, data.dtype, dtype.base)
            if data.shape != wanted and not data.size == math.prod(wanted) == 1:
                raise TypeError("Shape of data is incompatible with existing attribute")
            self._node.set_attribute(name, None, shape, data.reshape(wanted))

    def __dask_tokenize__(self) -> Hashable:
        return hooks.dask.token(self)

    def __repr__(self) -> str:
        if not self._node.handle.is_open:
            return "<Attributes of closed HDF5 object>"
        return f"<Attributes of HDF5 object at {id(self._node)}>"
