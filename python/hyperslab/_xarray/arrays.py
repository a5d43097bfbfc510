"""Variables whose values are read on demand, from any thread or process."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from xarray.backends import BackendArray, CachingFileManager
from xarray.core import indexing

from .._aliases import Array, DType, Shape
from .._dataset import Dataset
from .._dtypes import check_string_dtype
from .._file import File
from .._native import FileChangedError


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
    """`shape` is that of the dimensions, which may exceed what is stored along an unlimited one."""

    __slots__ = ("_manager", "_path", "_stored_dtype", "_stored_shape", "dtype", "shape")

    def __init__(self, manager: CachingFileManager[Any], path: str, shape: Shape, dataset: Dataset) -> None:
        self._manager = manager
        self._path = path
        self._stored_shape, self._stored_dtype = dataset.shape, dataset.dtype
        self.shape, dtype = shape, dataset.dtype
        self.dtype = np.dtype(object, metadata={"element_type": str}) if is_text(dtype) else dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        dataset = acquire(self._manager)[self._path]
        self._check(dataset)
        values = _outer(dataset, key) if dataset.shape == self.shape else self._padded(dataset, key)
        if is_text(dataset.dtype):
            texts = (each.decode() if isinstance(each, bytes) else each for each in values.flat)
            return np.fromiter(texts, object, values.size).reshape(values.shape)
        return values

    def _check(self, dataset: Dataset) -> None:
        """The file may have been written between closing and reopening. Growth does no harm."""
        is_alike = dataset.dtype == self._stored_dtype and dataset.ndim == len(self._stored_shape)
        if not is_alike or any(map(operator.lt, dataset.shape, self._stored_shape)):
            raise FileChangedError(
                f"{dataset.file.filename}: {dataset.name} has changed its type or shrunk; open the file again"
            )

    def _padded(self, dataset: Dataset, key: tuple[Any, ...]) -> Array:
        wanted = [
            np.arange(*part.indices(size)) if isinstance(part, slice) else np.atleast_1d(part)
            for part, size in zip(key, self.shape, strict=True)
        ]
        stored = [numbers < size for numbers, size in zip(wanted, dataset.shape, strict=True)]
        values = np.empty(tuple(map(len, wanted)), dataset.dtype)
        values.fill(dataset.fillvalue)
        if all(mask.any() for mask in stored):
            inside = tuple(numbers[mask] for numbers, mask in zip(wanted, stored, strict=True))
            values[np.ix_(*stored)] = dataset.oindex[inside]
        return values.squeeze(tuple(axis for axis, part in enumerate(key) if np.isscalar(part)))


def is_text(dtype: DType) -> bool:
    text = check_string_dtype(dtype)
    return text is not None and text.length is None


def _outer(dataset: Dataset, key: tuple[Any, ...]) -> Array:
    values = dataset.oindex[key] if any(isinstance(part, np.ndarray) for part in key) else dataset[key]
    if dataset.dtype == object and all(map(np.isscalar, key)):
        element = np.empty((), object)
        element[()] = values
        return element
    return np.asarray(values)
