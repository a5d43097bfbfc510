"""Datasets. One of records is a plain dataset here, and not a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from hyperslab._args.types import Array, DTypeLike, Index
from hyperslab._core import dataset as core
from hyperslab._core.object import DATASET
from hyperslab._core.scales import DimensionManager
from hyperslab._core.views import AsStrView

from .. import h5d
from .base import CLASSES, HLObject, wrap
from .filters import Unknown, get_filters


class _Reader:
    def __init__(self, dataset: core.Dataset) -> None:
        self._dataset = dataset

    def read(self, args: Index) -> Any:
        return self._dataset[args]


class _SubclassAsStr(AsStrView):
    """Decodes what the subclass gives, which may not be in the file yet."""

    def __init__(self, dataset: core.Dataset, encoding: str, errors: str) -> None:
        super().__init__(dataset._node, encoding, errors)
        self._dataset = dataset

    def __getitem__(self, key: Index) -> Any:
        return np.frompyfunc(lambda text: text.decode(self.encoding, self.errors), 1, 1)(self._dataset[key])


class Dataset(HLObject, core.Dataset):
    # Whether compiled code may pass it to libhdf5.
    _fast_read_ok = False
    # The identifier that it was made from, which may be of a subclass.
    _bound: h5d.DatasetID | None = None

    def __init__(self, bind: h5d.DatasetID, *, readonly: bool = False) -> None:
        super().__init__(bind, readonly=readonly)
        self._bound = bind if isinstance(bind, h5d.DatasetID) else None

    def __len__(self) -> int:
        return self.shape[0] if self.shape else super().__len__()

    def asstr(self, encoding: str | None = None, errors: str = "strict") -> AsStrView:
        view = super().asstr(encoding, errors)
        return view if type(self) is Dataset else _SubclassAsStr(self, view.encoding, errors)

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
        return h5d.DatasetID(self._node) if self._bound is None else self._bound

    @property
    def compression(self) -> str | None:
        found = super().compression
        if not isinstance(found, int):
            return found
        name = Unknown("unknown")
        name.filter_id, name.filter_options = found, super().compression_opts
        return name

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
