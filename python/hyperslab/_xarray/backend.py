"""xarray's entry point, and the store that presents one group to its decoders."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import AbstractDataStore, BackendEntrypoint, CachingFileManager, StoreBackendEntrypoint
from xarray.core import indexing

from .._dataset import Dataset
from .._dtypes import check_enum_dtype
from .._file import File, is_hdf5
from .arrays import LazyArray, Lease, acquire, is_text
from .netcdf import Scope, attributes

_DECODING = (
    *("mask_and_scale", "decode_times", "decode_timedelta", "use_cftime"),
    *("concat_characters", "decode_coords", "drop_variables"),
)
_OPENING = ("group", "phony_dims", "file_options", "storage_options")
_GZIP, _SZIP, _BZIP2, _BLOSC, _ZSTD = 1, 4, 307, 32001, 32015


class HyperslabBackend(BackendEntrypoint):
    """Opens netCDF-4 and other HDF5 files, lazily and without a lock.

    Beyond xarray's decoding keywords: `group`; `phony_dims`, "access" or "sort", which numbers unnamed
    dimensions as h5netcdf does; `storage_options` for a URL; and `file_options` for `hyperslab.File`.
    """

    description = "Open netCDF-4 and HDF5 files on every core with hyperslab"
    open_dataset_parameters = ("filename_or_obj", *_DECODING, *_OPENING)
    supports_groups = True

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        return isinstance(filename_or_obj, str | os.PathLike) and is_hdf5(filename_or_obj)

    def open_dataset(self, filename_or_obj: Any, **options: Any) -> xr.Dataset:
        decoding = _take_decoding(options)
        with _opened(filename_or_obj, **options) as (manager, scope, path):
            return _Store(manager, scope, path).decode(decoding)

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> dict[str, xr.Dataset]:
        decoding = _take_decoding(options)
        groups = {}
        with _opened(filename_or_obj, **options) as (manager, top, path):
            for below, scope in top.subtree():
                name = (below or ".") if options.get("group") else f"/{below}"
                groups[name] = _Store(manager, scope, f"{path}/{below}").decode(decoding)
        return groups

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xr.DataTree:
        groups = self.open_groups_as_dict(filename_or_obj, **options)
        try:
            tree = xr.DataTree.from_dict(groups)
        except BaseException:
            next(iter(groups.values())).close()
            raise
        for name, dataset in groups.items():
            tree[name].set_close(dataset.close)
        return tree


def _take_decoding(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name) for name in _DECODING if name in options}


@contextmanager
def _opened(
    source: Any,
    group: str | None = None,
    phony_dims: str = "access",
    file_options: Mapping[str, Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Iterator[tuple[CachingFileManager[Any], Scope, str]]:
    """The file stays open afterwards, unless the block fails."""
    if phony_dims not in ("access", "sort"):
        raise ValueError(f"phony_dims must be 'access' or 'sort', not {phony_dims!r}")
    if isinstance(source, bytes | memoryview):
        source = io.BytesIO(source)
    elif isinstance(source, str | os.PathLike) and "://" not in os.fspath(source):
        source = os.path.abspath(os.path.expanduser(source))
    keywords = {**(file_options or {}), **({"storage_options": storage_options} if storage_options else {})}
    manager = CachingFileManager(Lease, partial(File, source, "r", **keywords), mode="r")
    file = acquire(manager)
    try:
        root = Scope(file, sort=phony_dims == "sort")
        if phony_dims == "sort":
            list(root.subtree())
        names = [name for name in (group or "").split("/") if name]
        yield manager, reduce(Scope.child, names, root), "/".join(names)
        root.forget_children()
    except BaseException:
        manager.close()
        file.close()  # The traceback still refers to it.
        raise


class _Store(AbstractDataStore):
    def __init__(self, manager: CachingFileManager[Any], scope: Scope, path: str) -> None:
        self._manager = manager
        self._scope = scope
        self._path = path

    def decode(self, decoding: dict[str, Any]) -> xr.Dataset:
        dataset = StoreBackendEntrypoint().open_dataset(self, **decoding)
        # The store holds open objects, which the dataset must not keep alive.
        dataset.set_close(self._manager.close)
        return dataset

    def get_attrs(self) -> dict[str, Any]:
        return attributes(self._scope.group)

    def get_encoding(self) -> dict[str, Any]:
        return {"unlimited_dims": {name for name, item in self._scope.dimensions.items() if item.unlimited}}

    def get_variables(self) -> dict[str, xr.Variable]:
        return {
            name: self._variable(link, dataset) for name, (link, dataset) in self._scope.variables.items()
        }

    def _variable(self, link: str, dataset: Dataset) -> xr.Variable:
        axes = self._scope.axes(link, dataset)
        names = tuple(axis.name for axis in axes)
        shape = tuple(
            axis.size if axis.unlimited else size for axis, size in zip(axes, dataset.shape, strict=True)
        )
        encoding = {
            "dtype": self._stored_type(dataset),
            "contiguous": dataset.chunks is None,
            "chunksizes": dataset.chunks,
            "source": dataset.file.filename,
            "original_shape": shape,
            **_filter_encoding(dataset),
        }
        if dataset.chunks:
            encoding["preferred_chunks"] = dict(zip(names, dataset.chunks, strict=True))
        array = LazyArray(self._manager, f"/{self._path}/{link}", shape, dataset)
        return xr.Variable(names, indexing.LazilyIndexedArray(array), attributes(dataset), encoding)

    def _stored_type(self, dataset: Dataset) -> Any:
        if name := self._scope.enum_name(dataset):
            return np.dtype(
                dataset.dtype, metadata={"enum": check_enum_dtype(dataset.dtype), "enum_name": name}
            )
        return str if is_text(dataset.dtype) else dataset.dtype


def _filter_encoding(dataset: Dataset) -> dict[str, Any]:
    filters = {number: params for number, _, params, _ in dataset._node.filters()}
    named = {"zlib": _GZIP, "szip": _SZIP, "bzip2": _BZIP2, "blosc": _BLOSC, "zstd": _ZSTD}
    encoding: dict[str, Any] = {name: number in filters for name, number in named.items()}
    encoding |= {"shuffle": dataset.shuffle, "fletcher32": dataset.fletcher32}
    for number in (_GZIP, _BZIP2, _ZSTD):
        if filters.get(number):
            encoding["complevel"] = filters[number][0]
    if dataset.compression in ("lzf", "szip"):
        encoding |= {"compression": dataset.compression, "compression_opts": dataset.compression_opts}
    return encoding
