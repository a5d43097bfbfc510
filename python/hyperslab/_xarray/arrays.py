"""Variables whose values are read on demand, from any thread or process."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from xarray.backends import BackendArray, CachingFileManager
from xarray.core import indexing

from .. import _names, _transfer
from .._aliases import Array, Name, Shape
from .._file import File
from .._index import plan_outer_index
from .._native import FileChangedError, Node
from .._object import DATASET
from .types import ElementType


class Lease:
    """An open file in xarray's cache, which bounds their number and reopens them as needed.

    Closing only lets go. The file closes with its last reader, so reads need no lock against eviction.
    """

    def __init__(self, opener: Callable[[], File], mode: str) -> None:
        self.file: File | None = opener()

    def close(self) -> None:
        self.file = None


def acquire(manager: CachingFileManager[Any]) -> File:
    file: File | None = None
    while file is None:
        file = manager.acquire().file
    return file


class LazyArray(BackendArray):
    """`shape` is that of the dimensions, which may exceed what is stored along an unlimited one.

    The axes of an array type come last.
    """

    __slots__ = ("_elements", "_manager", "_path", "_stored_shape", "_stored_type", "dtype", "shape")

    def __init__(
        self, manager: CachingFileManager[Any], path: Name, shape: Shape, node: Node, elements: ElementType
    ) -> None:
        self._manager, self._path, self._elements = manager, path, elements
        self._stored_shape, self._stored_type = node.shape or (), node.type_facts()[0]
        self.shape, self.dtype = shape, elements.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        file = acquire(self._manager)
        node, rank = file._node.get(self._path), len(self._stored_shape)
        self._check(node)
        is_short = any(map(operator.lt, node.shape or (), self.shape))
        # The file may have grown since, which must not move what a negative or an open end means.
        parts = tuple(map(_within, key, self.shape))
        values = self._padded(node, parts[:rank]) if is_short else self._stored(node, parts[:rank])
        for from_end, part in enumerate(reversed(parts[rank:])):
            kept = sum(not np.isscalar(later) for later in parts[len(parts) - from_end :])
            values = values[(..., part, *[slice(None)] * kept)]
        return self._elements.present(values)

    def _check(self, node: Node) -> None:
        """The file may have been written between closing and reopening. Growth does no harm."""
        shape = node.shape if node.kind == DATASET else None
        if (
            shape is None
            or (len(shape), node.type_facts()[0]) != (len(self._stored_shape), self._stored_type)
            or any(map(operator.lt, shape, self._stored_shape))
        ):
            name = f"{node.handle.filename}: {_names.as_text(self._path)}"
            raise FileChangedError(f"{name} has changed its type or shrunk; open the file again")

    def _stored(self, node: Node, key: tuple[Any, ...]) -> Array:
        dtype = self._elements.read_as
        values = _transfer.read(node, key, None if "dtype" in self._stored_type else dtype, plan_outer_index)
        if dtype == np.dtype(object) and all(map(np.isscalar, key)):
            element = np.empty((), object)
            element[()] = values
            return element
        return np.asarray(values, dtype.base)

    def _padded(self, node: Node, key: tuple[Any, ...]) -> Array:
        wanted = [
            np.arange(*part.indices(size)) if isinstance(part, slice) else np.atleast_1d(part)
            for part, size in zip(key, self.shape, strict=False)
        ]
        stored = [numbers < size for numbers, size in zip(wanted, node.shape or (), strict=True)]
        values = np.empty(tuple(map(len, wanted)), self._elements.read_as)
        if self._elements.read_as.shape:
            values[...] = self._elements.padding(node)
        else:
            values.fill(self._elements.padding(node))
        if all(mask.any() for mask in stored):
            inside = tuple(numbers[mask] for numbers, mask in zip(wanted, stored, strict=True))
            values[np.ix_(*stored)] = self._stored(node, inside)
        return values.squeeze(tuple(axis for axis, part in enumerate(key) if np.isscalar(part)))


def _within(part: Any, size: int) -> Any:
    if isinstance(part, slice):
        return slice(*part.indices(size))  # xarray only passes steps that are positive.
    return part + size * (part < 0)
