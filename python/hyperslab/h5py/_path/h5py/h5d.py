"""Datasets."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from hyperslab._args.compression import as_options
from hyperslab._args.keywords import resolve_chunks, resolve_fill_value
from hyperslab._args.types import Array
from hyperslab._core import filters, transfer
from hyperslab._core.object import DATASET as _DATASET
from hyperslab._native import Node
from hyperslab.h5py import _ids
from hyperslab.h5py._ids import StoreInfo

from . import h5p, h5s, h5t
from ._buffers import as_elements
from ._objects import ObjectID, require_kind

__all__ = ["StoreInfo"]

COMPACT, CONTIGUOUS, CHUNKED, VIRTUAL = range(4)
FILL_TIME_ALLOC, FILL_TIME_NEVER, FILL_TIME_IFSET = range(3)
FILL_VALUE_UNDEFINED, FILL_VALUE_DEFAULT, FILL_VALUE_USER_DEFINED = range(3)


class DatasetID(_ids.DatasetID, ObjectID):
    def __new__(cls, node: Node) -> Self:
        # As in h5py, a subclass need not call `__init__`.
        identifier = super().__new__(cls)
        identifier._node = node
        return identifier

    @property
    def id(self) -> Node:
        """What this class takes. It is no number, because libhdf5 does not know the file."""
        return self._node

    def get_space(self) -> h5s.SpaceID:
        return h5s.SpaceID(self._node.shape, self._node.maxshape)

    def get_type(self) -> h5t.TypeID:
        return h5t.from_facts(self._node.type_facts()[0])

    def get_create_plist(self) -> h5p.PropDCID:
        return h5p.PropDCID()._describing(self._node)

    def get_access_plist(self) -> h5p.PropDAID:
        return h5p.PropDAID()

    def set_extent(self, shape: Sequence[int]) -> None:
        self._node.resize(tuple(map(int, shape)))

    def extend(self, shape: Sequence[int]) -> None:
        """Grows the axes that are shorter than this."""
        with self._node.exclusive():
            self.set_extent([max(pair) for pair in zip(self.shape or (), shape, strict=True)])

    def _spaces(self, mspace: h5s.SpaceID, fspace: h5s.SpaceID) -> tuple[h5s.SpaceID, h5s.SpaceID]:
        stored = self.get_space()
        if fspace is not h5s.ALL:
            stored.select_copy(fspace)
        memory = stored if mspace is h5s.ALL else mspace
        if memory.get_select_npoints() != stored.get_select_npoints():
            raise ValueError("The selections in memory and in the file have different numbers of elements")
        return memory, stored

    def read(
        self,
        mspace: h5s.SpaceID,
        fspace: h5s.SpaceID,
        arr_obj: Array,
        mtype: h5t.TypeID | None = None,
        dxpl: None = None,
    ) -> None:
        memory, stored = self._spaces(mspace, fspace)
        if stored.get_select_npoints():
            out = as_elements(arr_obj, mtype, memory._whole())
            element = out.shape[len(memory._whole()) :]
            values = transfer.read_plan(self._node, stored._plan(), np.dtype((out.dtype, element)))
            index = transfer.numpy_index(memory._plan())
            out[index] = values.reshape(out[index].shape)

    def write(
        self,
        mspace: h5s.SpaceID,
        fspace: h5s.SpaceID,
        arr_obj: Array,
        mtype: h5t.TypeID | None = None,
        dxpl: None = None,
    ) -> None:
        memory, stored = self._spaces(mspace, fspace)
        if stored.get_select_npoints():
            node, plan = self._node, stored._plan()
            values = as_elements(arr_obj, mtype, memory._whole())[transfer.numpy_index(memory._plan())]
            data = transfer.for_writing(node, values.reshape(plan.shape + node.dtype.shape), node.dtype)
            transfer.write_plan(node, plan, data)


def create(
    loc: _ids.ObjectID,
    name: bytes | None,
    tid: h5t.TypeID,
    space: h5s.SpaceID,
    dcpl: h5p.PropDCID | None = None,
    lcpl: h5p.PropLCID | None = None,
    dapl: h5p.PropDAID | None = None,
) -> DatasetID:
    dcpl = dcpl or h5p.PropDCID()
    storage, dtype, shape, maxshape = dcpl._storage, tid.dtype, space.shape, space._maxshape
    chunks = resolve_chunks(storage.chunks or (), maxshape or ()) if storage.layout == "chunked" else None
    if storage.layout == "compact":
        raise ValueError("hyperslab does not create compact datasets; use the contiguous layout")
    if not chunks and (
        storage.pipeline or (storage.layout == "contiguous" and maxshape != shape and not storage.external)
    ):
        raise ValueError("Filters and a larger maximum shape need the chunked layout")
    pipeline = [
        filters.for_new_dataset(as_options(entry), dtype, chunks or (), False) for entry in storage.pipeline
    ]
    node = loc._node.create_dataset(
        name,
        tid._for_storing,
        shape,
        None,
        maxshape=maxshape or None,
        chunks=chunks,
        filters=pipeline,
        fill_value=resolve_fill_value(storage.fill_value, dtype),
        fill_time=storage.fill_time,
        track_order=dcpl._tracks_order,
        external=storage.external,
        mappings=storage.mappings if storage.layout == "virtual" else None,
    )
    return DatasetID(node)


def open(loc: _ids.ObjectID, name: bytes, dapl: h5p.PropDAID | None = None) -> DatasetID:
    return DatasetID(require_kind(loc._node.get(name), _DATASET, "a dataset"))
