"""Turns what users hold their rows in into arrays of records."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._aliases import Array, DType
from .._native import pack_records
from .._values import for_dtype, for_new_object, from_columns
from . import arrow

# Records, rows as sequences, or a mapping from names to columns.
Batch = Any


def batches(data: Any) -> Iterator[Batch]:
    """At least one batch. Only a stream has more."""
    if isinstance(data, np.ndarray):
        yield data
    elif hasattr(data, "iloc") and hasattr(data, "columns"):
        yield _frame_columns(data)
    elif hasattr(data, "_batches"):
        yield from data._batches()
    elif hasattr(data, "__arrow_c_stream__"):
        yield from arrow.read_stream(data)
    else:
        yield list(data) if isinstance(data, Iterator) else data


def _frame_columns(frame: Any) -> dict[str, Array]:
    """An index becomes columns if it has a name."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    columns = {}
    for name, series in frame.items():
        if getattr(series.dtype, "tz", None) is not None:
            series = series.dt.tz_convert(None)
        if series.dtype.kind not in "fcMm" and series.hasnans:
            raise ValueError(f"The column {name!r} has missing values, which only floats and times can hold")
        values = series.to_numpy()
        columns[str(name)] = values.astype(str) if values.dtype == object and not len(values) else values
    if len(columns) < len(frame.columns):
        raise ValueError("Two columns have the same name")
    return columns


def _has_fields(value: Any) -> bool:
    return getattr(getattr(value, "dtype", None), "names", None) is not None


def natural_dtype(batch: Batch) -> DType:
    if isinstance(batch, Mapping):
        fields = []
        for name, column in batch.items():
            if isinstance(column, Mapping) or _has_fields(column):
                fields.append((name, np.dtype((natural_dtype(column), getattr(column, "shape", ())[1:]))))
            else:
                _, dtype, shape = for_new_object(column, None)
                fields.append((name, np.dtype((dtype, shape[1:]))))
        return np.dtype(fields)
    if not _has_fields(batch):
        raise TypeError("Give a dtype, or data with named columns: records, a dict, a DataFrame or Arrow")
    result: DType = batch.dtype
    if result.hasobject:
        # Plain objects, as from `DataFrame.to_records`, have no type until their values are seen.
        return natural_dtype({name: batch.reshape(-1)[name] for name in result.names or ()})
    return result


def packed(rows: list[Any], dtype: DType) -> "Array | None":
    """Tuples as records, if each value is a plain number or string that fits its column."""
    memory = pack_records(rows, dtype)
    return None if memory is None else np.frombuffer(memory, dtype)


def as_stored(batch: Batch, dtype: DType, stored: DType) -> Array:
    """Like `as_records`. Booleans get the table's own type where they can, as its conversion is ready."""
    is_ready = type(batch) is np.ndarray and batch.ndim == 1 and batch.dtype == dtype
    records = np.ascontiguousarray(batch) if is_ready else as_records(batch, dtype)
    return records.view(stored) if not dtype.hasobject and (is_ready or records.dtype == dtype) else records


def as_records(batch: Batch, dtype: DType) -> Array:
    """A 1-D array with exactly the columns of `dtype`, which the engine can convert to it."""
    for part in batch.values() if isinstance(batch, Mapping) else [batch]:
        mask = getattr(part, "mask", None) if isinstance(part, np.ndarray) else None
        if mask is not None and any(mask.tobytes()):
            raise ValueError("Masked values cannot be stored; fill them first")
    if isinstance(batch, Mapping):
        return _join(batch, dtype)
    if isinstance(batch, list) and batch and isinstance(batch[0], list):
        batch = list(map(tuple, batch))
    if isinstance(batch, list) and (records := packed(batch, dtype)) is not None:
        return records
    records = for_dtype(batch, dtype)
    if records.ndim > 1:
        raise ValueError(f"Rows must be tuples or 1-D records, not an array of shape {records.shape}")
    _check_fields(records.dtype, dtype)
    return records.reshape(-1)


def _check_fields(given: DType, dtype: DType) -> None:
    if given != dtype:
        _check_names(given.names or (), dtype)
        for name in dtype.names or ():
            if dtype[name].base.names:
                _check_fields(given[name].base, dtype[name].base)


def _check_names(given: Any, dtype: DType) -> None:
    if set(given) != set(dtype.names or ()):
        raise ValueError(f"The rows have the columns {tuple(given)}, and the table has {dtype.names}")


def _join(columns: Mapping[str, Any], dtype: DType) -> Array:
    _check_names(columns, dtype)
    arrays = {
        name: as_records(column, dtype[name]) if dtype[name].names else for_dtype(column, dtype[name])
        for name, column in columns.items()
    }
    length = next(iter(arrays.values())).shape[:1]
    for name, array in arrays.items():
        if not length or array.shape != length + dtype[name].shape:
            wanted = (length or ("rows",)) + dtype[name].shape
            raise ValueError(f"The column {name!r} has the shape {array.shape}, not {wanted}")
    return from_columns({name: arrays[name] for name in dtype.names or ()}, length)
