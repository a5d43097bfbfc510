"""Changes to the history itself."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from .._args.types import ShapeLike
from .._args.values import storage_dtype
from .._core.dataset import Dataset
from .._core.file import File
from .._native import version_chunks
from .file import VersionedHDF5File
from .stores import FILTER_KEYWORDS, find_stores, storage_keywords


def _versioned(f: VersionedHDF5File | File) -> VersionedHDF5File:
    return f if isinstance(f, VersionedHDF5File) else VersionedHDF5File(f)


def delete_versions(f: VersionedHDF5File | File, versions_to_delete: str | Iterable[str]) -> None:
    """Deletes versions, in one commit, and frees the chunks that no other version uses."""
    names = [versions_to_delete] if isinstance(versions_to_delete, str) else list(versions_to_delete)
    with _versioned(f)._changing() as history:
        history.delete(names)


def delete_version(f: VersionedHDF5File | File, versions_to_delete: str | Iterable[str]) -> None:
    """versioned-hdf5's older name for `delete_versions`."""
    delete_versions(f, versions_to_delete)


def modify_metadata(
    f: VersionedHDF5File | File,
    dataset_name: str,
    *,
    chunks: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    fillvalue: object = None,
    **filters: object,
) -> None:
    """Stores every version of a dataset again, in one commit. What is not given stays as it is.

    `filters` are `compression`, `compression_opts`, `shuffle`, `fletcher32` and `scaleoffset`. Elements that
    have the old fill value get the new one.
    """
    if unknown := filters.keys() - FILTER_KEYWORDS:
        raise TypeError(f"modify_metadata() got an unexpected keyword argument {min(unknown)!r}")
    versioned = _versioned(f)
    path = "/".join(part for part in dataset_name.split("/") if part not in ("", "."))
    stores = find_stores(versioned.f, path)
    if not stores:
        raise KeyError(f"No version has a dataset {dataset_name!r}")
    with versioned._changing() as history:
        models = {
            number: _model(store, chunks, dtype, fillvalue, filters) for number, store in stores.items()
        }
        for number in stores:
            # A model that is still held would be kept by the commit.
            history.rewrite(path, number, models.pop(number)._node)


def _model(
    store: Dataset,
    chunks: ShapeLike | None,
    dtype: DTypeLike | None,
    fillvalue: object,
    filters: dict[str, object],
) -> Dataset:
    """An anonymous dataset that is stored as `store` is to be."""
    keywords = storage_keywords(store)
    if filters.get("compression", keywords["compression"]) != keywords["compression"]:
        del keywords["compression_opts"]
    # The store itself stands for its stored type, which tells a table's booleans from bytes.
    new_type = store if dtype is None else storage_dtype(dtype)
    if chunks is not None:
        keywords["chunks"] = version_chunks(store.shape, np.dtype(new_type)) if chunks is True else chunks
    if fillvalue is not None:
        keywords["fillvalue"] = fillvalue
    elif not any(np.asarray(keywords["fillvalue"] if not store.dtype.hasobject else 0).tobytes()):
        keywords["fillvalue"] = None
    keywords |= filters
    return store.file.create_dataset(None, (0,) * store.ndim, new_type, maxshape=True, **keywords)
