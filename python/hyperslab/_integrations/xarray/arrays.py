"""Variables whose values are read on demand, from any thread or process."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np
from xarray.backends import BackendArray, CachingFileManager
from xarray.core import indexing

from ..._args.index import plan_outer_index
from ..._args.names import as_text
from ..._args.types import Array, Shape
from ..._core import transfer
from ..._core.file import File
from ..._core.object import DATASET
from ..._native import DamagedFileError, FileChangedError, MissingFilterError, Node
from .types import ElementType

# What xarray selects along one axis.
_Part: TypeAlias = int | slice | Array
_DECODING_ATTRIBUTES = frozenset(
    {
        "scale_factor",
        "add_offset",
        "_FillValue",
        "missing_value",
        "_Unsigned",
        "_Encoding",
        "units",
        "calendar",
    }
)


class Lease:
    """An open file in xarray's cache, which bounds their number and reopens them as needed.

    Closing only lets go. The file closes with its last reader, so reads need no lock against eviction.
    """

    def __init__(self, opener: Callable[[], File], mode: str) -> None:
        self.file: File | None = opener()
        # The variables that are known to mean what they meant at first. None stands for all.
        self.checked: set[bytes] | None = set()

    def close(self) -> None:
        self.file = None


def acquire(manager: CachingFileManager[Lease]) -> tuple[Lease, File]:
    while True:
        lease: Lease = manager.acquire()
        if (file := lease.file) is not None:
            return lease, file


class Meaning(NamedTuple):
    """What xarray has read of a dataset and will apply to values that it reads later."""

    path: bytes
    # Of a coordinate, whose first and last value count too; otherwise 0.
    length: int
    facts: str

    @classmethod
    def of(cls, node: Node, path: bytes, length: int = 0) -> "Meaning":
        facts: list[object] = []
        with suppress(TypeError, ValueError, IndexError, DamagedFileError, MissingFilterError):
            names = sorted(_DECODING_ATTRIBUTES.intersection(node.attribute_names()))
            facts += [(name, np.asarray(node.attribute(name)).tolist()) for name in names]
            facts += [np.asarray(transfer.read(node, end)).tolist() for end in (0, length - 1) if length]
        return cls(path, length, repr(facts))

    def holds_in(self, root: Node) -> bool:
        return root.contains(self.path) and self.of(root.get(self.path), self.path, self.length) == self


class LazyArray(BackendArray):
    """`shape` is that of the dimensions, which may exceed what is stored along an unlimited one.

    The axes of an array type come last.
    """

    __slots__ = (
        "_elements",
        "_manager",
        "_meanings",
        "_path",
        "_stored_shape",
        "_stored_type",
        "dtype",
        "shape",
    )

    def __init__(
        self,
        manager: CachingFileManager[Lease],
        node: Node,
        shape: Shape,
        elements: ElementType,
        meanings: list[Meaning],
    ) -> None:
        """`meanings` are the variable's own, and then those of its coordinates."""
        self._manager, self._path, self._elements, self._meanings = (
            manager,
            meanings[0].path,
            elements,
            meanings,
        )
        self._stored_shape, self._stored_type = node.shape or (), node.type_facts()[0]
        self.shape, self.dtype = shape, elements.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> object:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[_Part, ...]) -> Array:
        node, rank = self._open(), len(self._stored_shape)
        is_short = any(map(operator.lt, node.shape or (), self.shape))
        # The file may have grown since, which must not move what a negative or an open end means.
        parts = tuple(map(_within, key, self.shape))
        values = self._padded(node, parts[:rank]) if is_short else self._stored(node, parts[:rank])
        for from_end, part in enumerate(reversed(parts[rank:])):
            kept = sum(not np.isscalar(later) for later in parts[len(parts) - from_end :])
            values = values[(..., part, *[slice(None)] * kept)]
        return self._elements.present(values)

    def _open(self) -> Node:
        """The file may have been written between closing and reopening. Growth does no harm."""
        lease, file = acquire(self._manager)
        root = file._node
        node = root.get(self._path) if root.contains(self._path) else None
        shape = node.shape if node is not None and node.kind == DATASET else None
        if node is None or shape is None:
            change = "has gone"
        elif (len(shape), node.type_facts()[0]) != (len(self._stored_shape), self._stored_type):
            change = "has changed its type"
        elif any(map(operator.lt, shape, self._stored_shape)):
            change = "has changed and is smaller"
        elif lease.checked is None or self._path in lease.checked:
            return node
        elif all(meaning.holds_in(root) for meaning in self._meanings):
            lease.checked.add(self._path)
            return node
        else:
            change = "has changed its coordinates, units or packing"
        raise FileChangedError(f"{file.filename}: {as_text(self._path)} {change}; open the file again")

    def _stored(self, node: Node, key: tuple[_Part, ...]) -> Array:
        dtype = self._elements.read_as
        values = transfer.read(node, key, None if "dtype" in self._stored_type else dtype, plan_outer_index)
        if dtype == np.dtype(object) and all(map(np.isscalar, key)):
            element = np.empty((), object)
            element[()] = values
            return element
        return np.asarray(values, dtype.base)

    def _padded(self, node: Node, key: tuple[_Part, ...]) -> Array:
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


def _within(part: _Part, size: int) -> _Part:
    if isinstance(part, slice):
        return slice(*part.indices(size))  # xarray only passes steps that are positive.
    return part + size * (part < 0)
