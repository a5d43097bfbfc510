"""Datasets."""

import operator
import os
from collections.abc import Iterator, Sequence
from typing import Any, Self, cast

import numpy as np

from .._args.compression import FLETCHER32, SCALE_OFFSET, SHUFFLE, compression_of, find, name_of
from .._args.dtypes import check_string_dtype
from .._args.keywords import exceeds
from .._args.names import as_text, encode_name
from .._args.types import (
    Array,
    Buffer,
    DType,
    DTypeLike,
    Index,
    MaxShape,
    Name,
    Shape,
    ShapeLike,
)
from .._args.values import as_shape
from .._native import Node
from . import hooks, iteration, scales, transfer, views
from .object import DATASET, HLObject
from .shaped import Shaped
from .virtual import VDSmap, sources_of

_new = object.__new__


class Dataset(HLObject, Shaped):
    """An array in a file. Index it like a NumPy array to read and to write."""

    __slots__ = ()
    _KIND = DATASET

    def __init__(self, bind: "hooks.ids.ObjectID", *, readonly: bool = False) -> None:
        # In h5py, `readonly` only allows caching.
        super().__init__(bind)

    def __getitem__(self, key: Index) -> Any:
        result = self._node.read(key)
        return transfer.read(self._node, key) if result is NotImplemented else result

    def __setitem__(self, key: Index, value: object) -> None:
        transfer.write(self._node, key, value)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        self._require_array(copy)
        return np.asarray(self[...] if dtype is None else views.read_as(self._node, ..., np.dtype(dtype)))

    def __iter__(self) -> Iterator[Any]:
        shape = self._node.shape
        if not shape:
            raise TypeError("Can't iterate over a scalar dataset")
        return iteration.rows(self._node, shape)

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 dataset>"
        name = self._base_name()
        label = "(anonymous)" if name is None else f'"{name}"'
        return f'<HDF5 dataset {label}: shape {self.shape}, type "{self.dtype.str}">'

    def len(self) -> int:
        """The length of the first axis."""
        return self.__len__()  # The built-in fails past 2**63.

    @property
    def id(self) -> "hooks.ids.DatasetID":
        """The low-level identifier, for direct access to chunks."""
        return hooks.ids.DatasetID(self._node)

    @property
    def dtype(self) -> DType:
        """The type of the elements, as h5py gives it."""
        return self._node.dtype

    @property
    def shape(self) -> Any:
        """A tuple, or None for an empty dataset. Assigning to it resizes."""
        return self._node.shape

    @shape.setter
    def shape(self, shape: Sequence[int]) -> None:
        self.resize(shape)

    @property
    def maxshape(self) -> MaxShape | None:
        """How far each axis can grow; None is without limit."""
        return self._node.maxshape

    @property
    def nbytes(self) -> int:
        """The size of the values in memory."""
        return (self.size or 0) * self._node.dtype.itemsize

    @property
    def chunks(self) -> Shape | None:
        """The shape of a chunk, or None."""
        return self._node.chunks

    @property
    def fillvalue(self) -> Any:
        """The value of elements that were never written."""
        return self._node.fill_value()

    @property
    def compression(self) -> str | int | None:
        """What `create_dataset` takes: a name such as "gzip" or "zstd", else the filter's number, or None."""
        return compression_of(self._node.filters())[0]

    @property
    def compression_opts(self) -> Any:
        """What `create_dataset` takes with that `compression`: a level, a tuple of options, or None."""
        return compression_of(self._node.filters())[1]

    @property
    def filter_ids(self) -> tuple[int, ...]:
        """The identifier of each filter, in the order of writing."""
        return tuple(entry[0] for entry in self._node.filters())

    @property
    def filter_names(self) -> tuple[str, ...]:
        """The name of each filter."""
        return tuple(as_text(name_of(entry)) for entry in self._node.filters())

    @property
    def shuffle(self) -> bool:
        """Whether HDF5's byte shuffle is among the filters."""
        return SHUFFLE in self.filter_ids

    @property
    def fletcher32(self) -> bool:
        """Whether chunks have a checksum."""
        return FLETCHER32 in self.filter_ids

    @property
    def scaleoffset(self) -> int | None:
        """The bits or digits that the scale-offset filter keeps, or None."""
        params = find(self._node.filters(), SCALE_OFFSET) or ()
        return params[1] if len(params) > 1 else None

    @property
    def external(self) -> list[tuple[str, int, int]] | None:
        """The name, offset and size of each raw file that holds the values, if any do."""
        return [
            (os.fsdecode(name), offset, size) for name, offset, size in self._node.external_files()
        ] or None

    @property
    def is_virtual(self) -> bool:
        """Whether its elements are those of other datasets."""
        return self._node.layout == "virtual"

    def virtual_sources(self) -> list[VDSmap]:
        """The mappings of a virtual dataset."""
        if not self.is_virtual:
            raise RuntimeError("Not a virtual dataset")
        return sources_of(self._node)

    @property
    def dims(self) -> scales.DimensionManager:
        """The label and the dimension scales of each axis."""
        return scales.DimensionManager(self._node, wrap_dataset)

    @property
    def is_scale(self) -> bool:
        """Whether it is a dimension scale."""
        return self._node.is_scale

    def make_scale(self, name: Name = "") -> None:
        """Makes this dataset a dimension scale."""
        self._node.make_scale(encode_name(name))

    @property
    def oindex(self) -> views.OuterView:
        """Outer indexing, to read and to write: `ds.oindex[[0, 2], [5, 1, 3]]` has the shape (2, 3)."""
        return views.OuterView(self._node, self.dtype)

    def astype(self, dtype: DTypeLike) -> Self | views.View:
        """A view that converts as it reads."""
        wanted = np.dtype(dtype)
        if wanted == self.dtype:
            return self
        if wanted.kind == "T" and check_string_dtype(self.dtype) is None:
            raise TypeError(
                f"dset.astype({wanted}) can only be used on datasets with an HDF5 string datatype"
            )
        return views.View(self._node, wanted)

    def asstr(self, encoding: str | None = None, errors: str = "strict") -> views.AsStrView:
        """A view that reads strings as `str` instead of `bytes`."""
        info = check_string_dtype(self.dtype)
        if info is None:
            raise TypeError("dset.asstr() can only be used on datasets with an HDF5 string datatype")
        return views.AsStrView(self._node, encoding or info.encoding, errors)

    def fields(self, names: str | Sequence[str]) -> views.FieldsView:
        """A view of one field, or of a list of fields."""
        return views.FieldsView(self._node, names)

    def read_direct(self, dest: Array, source_sel: Index = None, dest_sel: Index = None) -> None:
        """Reads into an existing C-contiguous array."""
        transfer.read_direct(self._node, dest, source_sel, dest_sel)

    def write_direct(self, source: Array, source_sel: Index = None, dest_sel: Index = None) -> None:
        """Writes part of an array to part of the dataset."""
        transfer.write_direct(self._node, source, source_sel, dest_sel)

    def resize(self, size: ShapeLike, axis: int | None = None) -> None:
        """Sets the shape, or the length of one axis. Elements keep their positions."""
        if self.chunks is None:
            raise TypeError("Only chunked datasets can be resized")
        with self._node.exclusive():
            old = self.shape
            if axis is not None:
                if not 0 <= axis < len(old):
                    raise ValueError(f"Invalid axis (0 to {len(old) - 1} allowed)")
                size = (*old[:axis], int(cast("int", size)), *old[axis + 1 :])
            shape = as_shape(size)
            if len(shape) != len(old):
                raise TypeError(f"New shape length ({len(shape)}) must match dataset rank ({len(old)})")
            if exceeds(shape, self.maxshape or old):
                raise RuntimeError(f"The shape {shape} would exceed the maximum, {self.maxshape}")
            self._node.resize(shape)

    def append(self, rows: object, axis: int = 0) -> None:
        """Grows an axis and writes there. `rows` has the dataset's rank, or lacks that axis for one row."""
        node = self._node
        dtype, rank = node.dtype, len(node.shape or ())
        if not -rank <= axis < rank:
            raise ValueError(f"Cannot append along axis {axis} of a dataset of shape {node.shape}")
        axis %= rank
        data = transfer.for_writing(node, rows, dtype)
        if data.ndim - dtype.ndim == rank - 1:
            data = data.reshape(*data.shape[:axis], 1, *data.shape[axis:])
        node.append(data, axis)

    def flush(self) -> None:
        """Commits the whole file."""
        self._node.handle.flush()

    def refresh(self) -> None:
        """Catches up with a live writer, for the whole file."""
        self._node.handle.refresh()

    def iter_chunks(
        self, sel: slice | int | Sequence[slice | int] | None = None
    ) -> Iterator[tuple[slice, ...]]:
        """The slices of each chunk, or of its part inside the box `sel`."""
        return iteration.chunk_slices(self.shape, self._required_chunks(), sel)

    def chunk_table(self) -> Array:
        """A record for each stored chunk: `start` (its first element), `filter_mask`, `offset` and `size`."""
        start = ("start", np.uint64, (len(self._required_chunks()),))
        record = np.dtype([start, *((name, np.uint64) for name in ("filter_mask", "offset", "size"))])
        return self._node.chunk_table().reshape(-1).view(record)

    def chunk_info(self, coords: Sequence[int]) -> "hooks.ids.StoreInfo":
        """Where the chunk that holds this element is stored."""
        self._required_chunks()
        return self.id.get_chunk_info_by_coord(tuple(map(operator.index, coords)))

    def read_chunk(self, start: Sequence[int]) -> bytes:
        """The stored, still encoded bytes of the chunk whose first element is `start`."""
        return self._node.read_chunk(tuple(map(operator.index, start)))[1]

    def write_chunk(self, start: Sequence[int], data: Buffer, filter_mask: int = 0) -> None:
        """Stores an encoded chunk. Each bit of `filter_mask` marks a filter that was not applied."""
        self._node.write_chunk(tuple(map(operator.index, start)), data, filter_mask)

    def to_dask(self, chunks: object = None) -> Any:
        """A Dask array. By default each block is whole chunks, up to Dask's `array.chunk-size`."""
        return hooks.dask.to_array(self, chunks)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self.dtype.names or ())

    def _required_chunks(self) -> Shape:
        chunks = self._node.chunks
        if chunks is None:
            raise TypeError("Chunked dataset required")
        return chunks


def wrap_dataset(node: Node) -> Dataset:
    """Every dataset that is opened or created gets its class here."""
    if node.is_table:
        return hooks.tables.Table._of(node)
    dataset: Dataset = _new(Dataset)
    dataset._node = node
    return dataset
