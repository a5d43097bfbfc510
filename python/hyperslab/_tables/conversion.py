"""Turns what users hold their rows in into arrays of records."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import cast

import numpy as np

from .._args.types import Array, DType
from .._args.values import for_dtype, for_new_object, from_columns
from .._core import hooks
from .._core.strict import is_masked
from .._native import pack_records
from . import dataframes
from .column_metadata import PLAIN, Described, Meaning, Meanings, check_agreement, naming

# Gives the numbers that so many new rows will have in the table.
Numbers = Callable[[int], Array]


def batches(data: object) -> Iterator[object]:
    """Records, rows as sequences, or mappings from names to columns. Only a stream has more than one."""
    if isinstance(data, np.ndarray):
        yield data
    elif hasattr(data, "iloc") and hasattr(data, "columns"):
        yield dataframes.from_frame(data)
    elif hasattr(data, "_batches"):
        yield from data._batches()
    elif hasattr(data, "__arrow_c_stream__"):
        yield from hooks.arrow.read_stream(data)
    elif isinstance(data, Mapping):
        yield described(data)
    else:
        yield list(data) if isinstance(data, Iterator) else data


def described(columns: Mapping[str, object]) -> Mapping[str, object]:
    """With the columns of pandas and Arrow converted by us, as NumPy would round and drop what they hold."""
    result = Described(columns.items(), _column)
    return result if result.meanings else dict(result)


def _column(path: str, column: object, meanings: dict[str, Meaning]) -> object:
    if isinstance(column, np.ndarray | list):
        return column
    if isinstance(column, Mapping):
        return {name: _column(f"{path}/{name}", part, meanings) for name, part in column.items()}
    if hasattr(column, "factorize"):
        return dataframes.read_column(path, column, meanings)
    is_arrow = hasattr(column, "__arrow_c_array__") or hasattr(column, "__arrow_c_stream__")
    is_table = hasattr(column, "columns") or hasattr(column, "_batches")
    return hooks.arrow.read_column(path, column, meanings) if is_arrow and not is_table else column


def meanings_of(data: object, batch: object) -> Meanings:
    """Of the columns of `data`, whose first batch this is."""
    if isinstance(batch, Described):
        return batch.meanings
    return data._meanings() if hasattr(data, "_meanings") else {}


def for_table(batch: Described, names: Collection[str] | None, stored: Meanings, numbers: Numbers) -> None:
    """Leaves out a DataFrame's index if that only numbers its rows: from 0, or as the table will.

    `names` are the table's columns, unless it is to have those of `batch`.
    """
    check_agreement(batch.meanings, stored)
    label = next((name for name, meaning in batch.meanings.items() if meaning.is_index), None)
    if label is None or stored.get(label, PLAIN).is_index:
        return
    index, is_wanted = np.asarray(batch[label]), names is None or label in names
    if index.dtype.kind in "iu":
        says_nothing = any(np.array_equal(index, numbering(len(index))) for numbering in (np.arange, numbers))
    else:
        says_nothing = not len(index) and (index.dtype.kind == "U" or not is_wanted)
    if says_nothing:
        del batch[label], batch.meanings[label]
    elif not is_wanted:
        raise ValueError(
            "The table has no column for the DataFrame's index; to leave it out, use reset_index(drop=True)"
        )


def _has_fields(value: object) -> bool:
    return getattr(getattr(value, "dtype", None), "names", None) is not None


def natural_dtype(batch: object) -> DType:
    if isinstance(batch, Mapping):
        fields = []
        for name, column in batch.items():
            if isinstance(column, Mapping) or _has_fields(column):
                fields.append((name, np.dtype((natural_dtype(column), getattr(column, "shape", ())[1:]))))
            else:
                with naming(name):
                    _, dtype, shape = for_new_object(column, None)
                fields.append((name, np.dtype((dtype, shape[1:]))))
        return np.dtype(fields)
    if not _has_fields(batch):
        raise TypeError("Give a dtype, or data with named columns: records, a dict, a DataFrame or Arrow")
    records = cast(Array, batch)
    if records.dtype.hasobject:
        # Plain objects, as from `DataFrame.to_records`, have no type until their values are seen.
        return natural_dtype({name: records.reshape(-1)[name] for name in records.dtype.names or ()})
    return records.dtype


def packed(rows: list[object], dtype: DType) -> "Array | None":
    """Tuples as records, if each value is a plain number or string that fits its column."""
    memory = pack_records(rows, dtype)
    return None if memory is None else np.frombuffer(memory, dtype)


def as_stored(batch: object, dtype: DType, stored: DType) -> Array:
    """Like `as_records`. Booleans get the table's own type where they can, as its conversion is ready."""
    is_ready = type(batch) is np.ndarray and batch.ndim == 1 and batch.dtype == dtype
    if dtype.hasobject:
        return for_dtype(batch, dtype) if is_ready else as_records(batch, dtype)
    records = np.ascontiguousarray(batch) if is_ready else as_records(batch, dtype)
    return records.view(stored) if is_ready or records.dtype == dtype else records


def as_records(batch: object, dtype: DType) -> Array:
    """A 1-D array with exactly the columns of `dtype`, which the engine can convert to it."""
    if isinstance(batch, Mapping):
        return _join(batch, dtype)
    _check_mask(batch)
    if isinstance(batch, list) and batch and isinstance(batch[0], list):
        batch = list(map(tuple, batch))
    if isinstance(batch, list) and (records := packed(batch, dtype)) is not None:
        return records
    if len(dtype.names or ()) > 1 and not _are_rows(batch):
        # NumPy would put a single value in every column.
        raise ValueError(f"Each row must be a tuple or a record with the columns {dtype.names}")
    records = for_dtype(batch, dtype)
    if records.ndim > 1:
        raise ValueError(f"Rows must be tuples or 1-D records, not an array of shape {records.shape}")
    _check_fields(records, dtype)
    return records.reshape(-1)


def _are_rows(batch: object) -> bool:
    if isinstance(batch, tuple) or _has_fields(batch):
        return True
    return np.iterable(batch) and all(isinstance(row, tuple | list) or _has_fields(row) for row in batch)


def as_column(name: str, values: object, dtype: DType) -> Array:
    with naming(name):
        if dtype.names:
            return as_records(values, dtype)
        _check_mask(values)
        column = for_dtype(values, dtype)
        _check_booleans(column, dtype)
        return column


def _check_mask(values: object) -> None:
    if is_masked(values):
        raise ValueError("Masked values cannot be stored; fill them first")


def _check_booleans(values: Array, dtype: DType) -> None:
    """To the engine, PyTables' boolean is a byte."""
    if dtype.base.kind == "b" and values.dtype.kind in "iuf" and ((values != 0) & (values != 1)).any():
        raise ValueError("Only 0 and 1 can be stored as booleans")


def _check_fields(records: Array, dtype: DType) -> None:
    if records.dtype != dtype:
        _check_names(records.dtype.names or (), dtype)
        for name in dtype.names or ():
            if dtype[name].base.names:
                _check_fields(records[name], dtype[name].base)
            elif dtype[name].base.kind == "b":
                with naming(name):
                    _check_booleans(records[name], dtype[name])


def _check_names(given: Collection[str], dtype: DType) -> None:
    if set(given) != set(dtype.names or ()):
        raise ValueError(f"The rows have the columns {tuple(given)}, and the table has {dtype.names}")


def _join(columns: Mapping[str, object], dtype: DType) -> Array:
    _check_names(columns, dtype)
    arrays = {name: as_column(name, column, dtype[name]) for name, column in columns.items()}
    length = next(iter(arrays.values())).shape[:1]
    for name, array in arrays.items():
        if not length or array.shape != length + dtype[name].shape:
            wanted = (length or ("rows",)) + dtype[name].shape
            raise ValueError(f"The column {name!r} has the shape {array.shape}, not {wanted}")
    return from_columns({name: arrays[name] for name in dtype.names or ()}, length)
