"""Other ways to index a dataset: as another type, as text, by field, and axis by axis."""

import pickle
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._args.dtypes import Empty, check_string_dtype
from .._args.index import plan_outer_index
from .._args.types import Array, DType, DTypeLike, Index
from .._native import Node
from . import hooks, transfer
from .shaped import Shaped


def read_as(node: Node, key: Index, dtype: DType) -> Any:
    """Converts as libhdf5 does, and to the types that only NumPy has."""
    stored = node.dtype
    if dtype == stored:
        return transfer.read(node, key)
    text = check_string_dtype(stored)
    if text is not None and dtype.kind in "TU":
        value = AsStrView(node, "utf-8", "strict")[key]
    elif dtype.kind in "OU" and not dtype.metadata:
        value = transfer.read(node, key)
    elif transfer.is_enum_as_bool(stored, dtype):
        value = transfer.read(node, key)
        return value if isinstance(value, Empty) else value.astype(bool)
    else:
        return transfer.read(node, key, np.dtype((dtype, stored.shape)) if not dtype.shape else dtype)
    return value.astype(dtype) if isinstance(value, np.ndarray) else value


class View(Shaped):
    """Index it like the dataset to read as `dtype`."""

    __slots__ = ("_node", "dtype")

    def __init__(self, node: Node, dtype: DType) -> None:
        self._node = node
        self.dtype = dtype

    def __getitem__(self, key: Index) -> Any:
        return read_as(self._node, key, self.dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        self._require_array(copy)
        return np.asarray(self[...], dtype)

    def __dask_tokenize__(self) -> Hashable:
        names = (name for cls in type(self).__mro__ for name in getattr(cls, "__slots__", ()))
        return hooks.dask.token(self), pickle.dumps(
            [getattr(self, name) for name in names if name != "_node"]
        )


class AsStrView(View):
    """Index it like the dataset to read `str`."""

    __slots__ = ("encoding", "errors")

    def __init__(self, node: Node, encoding: str, errors: str) -> None:
        super().__init__(node, np.dtype(object))
        self.encoding, self.errors = encoding, errors

    def __getitem__(self, key: Index) -> Any:
        value = transfer.read(self._node, key)
        if isinstance(value, Empty):
            return value
        if isinstance(value, bytes):
            return value.decode(self.encoding, self.errors)
        strings = [item.decode(self.encoding, self.errors) for item in value.ravel().tolist()]
        return np.array(strings, object).reshape(value.shape)


class FieldsView(View):
    """Index it like the dataset to read some fields."""

    __slots__ = ("_only", "_records")

    def __init__(self, node: Node, names: str | Sequence[str]) -> None:
        self._only = names if isinstance(names, str) else None
        self._records = transfer.fields_dtype(node.dtype, [names] if isinstance(names, str) else names)
        super().__init__(node, self._records if self._only is None else self._records[self._only])

    def __getitem__(self, key: Index) -> Any:
        records = transfer.read(self._node, key, self._records)
        return records if self._only is None or isinstance(records, Empty) else records[self._only]


class OuterView(View):
    """Index it to read and to write, with each list picking along its own axis."""

    __slots__ = ()

    def __getitem__(self, key: Index) -> Any:
        return transfer.read(self._node, key, None, plan_outer_index)

    def __setitem__(self, key: Index, value: object) -> None:
        transfer.write(self._node, key, value, plan_outer_index)
