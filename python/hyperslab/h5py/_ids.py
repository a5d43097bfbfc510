"""The part of h5py's low-level identifiers that everyday code reaches through `.id`."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeVar, cast

from .._args.types import Buffer, DType, Shape
from .._native import Node
from ._properties import CreationProperties, TypeID
from ._spaces import Dataspace

_T = TypeVar("_T")


class StoreInfo(NamedTuple):
    """Where a chunk is stored. Both offsets are None for one that was never written."""

    chunk_offset: Shape | None
    filter_mask: int
    byte_offset: int | None
    size: int


class _AttributeInfo(NamedTuple):
    name: bytes
    shape: Shape | None
    dtype: DType


class AttrID(_AttributeInfo):
    """What an attribute holds, known without reading it."""

    _type_facts: dict[str, object]
    _element_bytes: int

    @classmethod
    def _of(cls, node: Node, name: bytes) -> Self:
        identifier = cls(name, *node.attribute_info(name))
        identifier._type_facts, identifier._element_bytes = node.type_facts(name)
        return identifier

    def get_space(self) -> Dataspace:
        """Its shape, in libhdf5's terms."""
        return Dataspace(self.shape, self.shape)

    def get_type(self) -> TypeID:
        """Its stored type."""
        return TypeID(self._type_facts)

    def get_storage_size(self) -> int:
        """The bytes that the values take in the file, not counting those of variable length."""
        return self.get_space().get_simple_extent_npoints() * self._element_bytes


class ObjectID:
    """Identifies an object. Its class takes it: `Group(group.id)`."""

    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self._node = node

    @property
    def valid(self) -> bool:
        """Whether the file is still open."""
        return self._node.handle.is_open

    def __bool__(self) -> bool:
        return self.valid

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectID) and self._node.identity == other._node.identity

    def __hash__(self) -> int:
        return hash(self._node.identity)


class FileID(ObjectID):
    """Identifies a file."""

    __slots__ = ("_source",)

    def __init__(self, node: Node, source: object) -> None:
        super().__init__(node)
        self._source = source

    @property
    def name(self) -> bytes:
        """The name by which the file was opened."""
        return os.fsencode(self._node.handle.filename)

    def get_filesize(self) -> int:
        """The bytes of the file on disk, or else of its HDF5 data. Flush first if it has changed."""
        handle = self._node.handle
        size = handle.size()
        return os.path.getsize(handle.path) if handle.path and os.path.exists(handle.path) else size

    def get_file_image(self) -> bytes:
        """Flushes a file that lives in memory, and gives its bytes."""
        if not hasattr(self._source, "getvalue"):
            raise ValueError("Only a file in memory has an image; flush this one and read it from disk")
        self._node.handle.flush()
        return bytes(self._source.getvalue())


class DatasetID(ObjectID):
    """Identifies a dataset."""

    __slots__ = ()

    @property
    def shape(self) -> Shape | None:
        """The dataset's shape."""
        return self._node.shape

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self._node.shape or ())

    @property
    def dtype(self) -> DType:
        """The dataset's dtype."""
        return self._node.dtype

    def get_space(self) -> Dataspace:
        """Its shape, in libhdf5's terms."""
        return Dataspace(self._node.shape, self._node.maxshape)

    def get_type(self) -> TypeID:
        """Its stored type."""
        return TypeID(self._node.type_facts()[0])

    def get_create_plist(self) -> CreationProperties:
        """Its layout and filters."""
        return CreationProperties(self._node)

    def get_storage_size(self) -> int:
        """The bytes that the values take in the file."""
        return self._node.storage_size()

    def get_offset(self) -> int | None:
        """Where contiguous values start in the file, or None."""
        return self._node.data_offset()

    def refresh(self) -> None:
        """As `Dataset.refresh`."""
        self._node.handle.refresh()

    def flush(self) -> None:
        """As `Dataset.flush`."""
        self._node.handle.flush()

    def _chunked(self) -> Node:
        if self._node.chunks is None:
            raise RuntimeError("Not a chunked dataset")
        return self._node

    def get_num_chunks(self) -> int:
        """The number of stored chunks."""
        return self._chunked().chunk_count()

    def get_chunk_info(self, index: int) -> StoreInfo:
        """The stored chunk with this number."""
        try:
            return StoreInfo(*self._chunked().chunk_by_number(index))
        except IndexError:
            raise ValueError(f"Chunk index {index} is out of range") from None

    def get_chunk_info_by_coord(self, chunk_offset: Sequence[int]) -> StoreInfo:
        """The chunk that holds this element."""
        chunk = self._chunked().chunk_containing(chunk_offset)
        return StoreInfo(None, 0, None, 0) if chunk is None else StoreInfo(*chunk)

    def chunk_iter(self, func: Callable[[StoreInfo], _T | None]) -> _T | None:
        """Calls `func` for each stored chunk until it returns something other than None."""
        for row in self._chunked().chunk_table():
            *start, filter_mask, offset, size = row.tolist()
            result = func(StoreInfo(tuple(start), filter_mask, offset, size))
            if result is not None:
                return result
        return None

    def read_direct_chunk(
        self, offsets: Sequence[int], *, out: Buffer | None = None
    ) -> tuple[int, bytes | memoryview]:
        """The filter mask and the stored bytes, which are a view of the buffer `out` if that is given."""
        filter_mask, data = self._node.read_chunk(offsets)
        if out is None:
            return filter_mask, data
        view = memoryview(cast("bytearray", out))
        if view.readonly:
            raise BufferError("The buffer is read-only")
        if not view.c_contiguous:
            raise ValueError("The buffer is not C-contiguous")
        view = view.cast("B")[: len(data)]
        if len(view) < len(data):
            raise ValueError(f"The buffer has {len(view)} bytes, but the chunk has {len(data)}")
        view[:] = data
        return filter_mask, view

    def write_direct_chunk(self, offsets: Sequence[int], data: Buffer, filter_mask: int = 0) -> None:
        """Stores bytes that are already encoded."""
        self._node.write_chunk(offsets, data, filter_mask)
