"""Datasets. One of records is a plain dataset here, and not a table."""

from collections.abc import Iterator
from typing import Any

from hyperslab._args.types import Array, DTypeLike, Index
from hyperslab._core import dataset as core
from hyperslab._core.object import DATASET
from hyperslab._core.scales import DimensionManager

from .. import h5d
from .base import CLASSES, HLObject, wrap
from .filters import get_filters


class _Reader:
    def __init__(self, dataset: core.Dataset) -> None:
        self._dataset = dataset

    def read(self, args: Index) -> Any:
        return self._dataset[args]


class Dataset(HLObject, core.Dataset):
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        # As in h5py, these are the stored values, whatever a subclass does in `__getitem__`.
        return core.Dataset._of(self._node).__array__(dtype, copy)

    def __iter__(self) -> Iterator[Any]:
        rows = super().__iter__()
        # A subclass may decode or scale in `__getitem__`, and h5py reads each row through that.
        is_plain = type(self).__getitem__ is Dataset.__getitem__
        return rows if is_plain else map(self.__getitem__, range(self.shape[0]))

    @property
    def id(self) -> h5d.DatasetID:
        return h5d.DatasetID(self._node)

    @property
    def dims(self) -> DimensionManager:
        return DimensionManager(self._node, wrap)

    @property
    def _dcpl(self) -> object:
        return self.id.get_create_plist()

    @property
    def _filters(self) -> dict[str, object]:
        return get_filters(self.id.get_create_plist())

    @property
    def _is_empty(self) -> bool:
        return self.shape is None

    @property
    def _fast_reader(self) -> _Reader:
        return _Reader(self)


CLASSES[DATASET] = Dataset
