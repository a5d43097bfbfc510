"""Turns what a caller wants to store into arrays that the engine takes, in one pass: `for_dtype`.

NumPy would wrap an integer or cut a string on the way to a narrow dtype. So values stay in a type wide enough
for them, and the engine, which knows whether the file is strict, does the narrowing.
"""

import operator
from typing import TypeGuard

import numpy as np

from .._native import Reference, RegionReference, copy_transposed
from .dtypes import (
    check_complex_dtype,
    check_opaque_dtype,
    check_string_dtype,
    ref_dtype,
    regionref_dtype,
    sequence_base,
    string_dtype,
)
from .times import Time, as_times, in_unit, is_missing
from .types import Array, DType, DTypeLike, Shape, ShapeLike

NUMBER_KINDS = "biufc"
_EXACT_IN_FLOAT = 2.0**53
_PARALLEL_COPY_BYTES = 1 << 20
_WIDER: dict[str, DType] = {"e": np.dtype("f8"), "f": np.dtype("f8"), "F": np.dtype("c16")}
_TEXT = string_dtype()
_DTYPE_OF_ITEMS: dict[type, DType] = {
    str: _TEXT,
    np.str_: _TEXT,
    bytes: string_dtype("ascii"),
    Reference: ref_dtype,
    RegionReference: regionref_dtype,
}


def as_shape(shape: ShapeLike) -> Shape:
    """Takes one number or several."""
    lengths = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    if any(length < 0 for length in lengths):
        raise OverflowError(f"A shape cannot have a negative length: {lengths}")
    return lengths


def storage_dtype(dtype: DTypeLike | None) -> DType:
    """NumPy's text types are stored as variable-length UTF-8."""
    result: DType = np.dtype(dtype)
    return _TEXT if result.kind in "UT" else result


def for_new_object(value: object, dtype: DType | None) -> tuple[Array, DType, Shape]:
    """The array, the dtype and the shape of a dataset or an attribute made from `value`."""
    if dtype is None:
        array = _with_natural_dtype(value)
        dtype = storage_dtype(array.dtype)
        array = for_dtype(array, dtype)
    elif dtype.kind == "S" and dtype.itemsize == 0:
        array = _fixed_strings(value, dtype)
        dtype = array.dtype
    else:
        array = for_dtype(value, dtype)
    if not ends_with(array.shape, dtype.shape):
        raise ValueError(f"Array dtype shape {dtype.shape} is incompatible with data shape {array.shape}")
    return array, dtype, array.shape[: array.ndim - dtype.ndim]


def ends_with(shape: Shape, tail: Shape) -> bool:
    return not tail or shape[-len(tail) :] == tail


def guess_dtype(data: object) -> DType | None:
    """The type for strings or references, if the data is nothing else."""
    return _DTYPE_OF_ITEMS.get(_item_type(data) or object)


def _with_natural_dtype(value: object) -> Array:
    item_dtype = guess_dtype(value)
    if item_dtype is not None:
        return np.asarray(value, object).view(item_dtype)
    array = np.asarray(value)
    if array.dtype.kind == "O" and not array.dtype.metadata:
        raise TypeError("Object dtype dtype('O') has no native HDF5 equivalent")
    if array.dtype.kind in "Mm" and isinstance(value, list | tuple):
        return as_times(value, array.dtype)
    if array.dtype.kind == "U" and not _is_array(value):
        items = np.asarray(value, object).flat
        if not all(isinstance(item, str) for item in items):
            raise TypeError("Cannot store a mixture of strings and other values")
    return array


def _item_type(value: object) -> type | None:
    """The one type of all the items in nested lists or in a plain array of objects."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind != "O" or value.dtype.metadata:
            return None
        types: set[type | None] = set(map(type, value.flat))
    elif isinstance(value, list | tuple):
        if value and isinstance(value[0], int | float):
            return None
        types = set(map(_item_type, value))
    else:
        return type(value)
    return types.pop() if len(types) == 1 else None


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__")


def for_dtype(value: object, dtype: DType) -> Array:
    """A C-contiguous array that the engine can convert to `dtype`. A sub-array's axes come last."""
    if type(value) is np.ndarray and value.dtype.kind in NUMBER_KINDS and dtype.kind in NUMBER_KINDS:
        is_slow_copy = value.nbytes >= _PARALLEL_COPY_BYTES and not value.flags.c_contiguous
        copy = copy_transposed(value) if is_slow_copy else None
        return np.asarray(value, order="C") if copy is None else copy
    return np.asarray(_convert(np.asarray(value) if _is_array(value) else value, dtype.base), order="C")


def is_broadcast(value: object) -> TypeGuard[Array]:
    """Whether it is a large view that repeats its numbers, so that a copy would waste memory."""
    return (
        type(value) is np.ndarray
        and value.nbytes >= _PARALLEL_COPY_BYTES
        and value.dtype.kind in NUMBER_KINDS
        and any(stride == 0 and length > 1 for stride, length in zip(value.strides, value.shape, strict=True))
    )


def without_repeats(view: Array) -> Array:
    """The smallest array that broadcasts to `view`."""
    return view[tuple(slice(None) if stride else slice(1) for stride in view.strides)]


def _convert(value: object, dtype: DType) -> Array:
    kind = dtype.kind
    if kind == "O":
        base = sequence_base(dtype)
        return _objects(value, dtype) if base is None else _sequences(value, dtype, base)
    if dtype.names is not None:
        return _records(value, dtype)
    if kind in "Mm":
        return as_times(value, dtype)
    if kind in "UT" and not check_opaque_dtype(dtype):
        return _objects(value, _TEXT)
    if isinstance(value, np.ndarray) and value.dtype.kind not in "OUT":
        return value
    if kind == "S":
        return _fixed_strings(value, dtype)
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        raise TypeError(f"Cannot store text as {dtype}")
    return _numbers(value, dtype) if kind in NUMBER_KINDS else _opaque(value, dtype)


def _opaque(value: object, dtype: DType) -> Array:
    if any(isinstance(item, bytes) and len(item) > dtype.itemsize for item in np.asarray(value, object).flat):
        raise ValueError(f"Cannot store more than {dtype.itemsize} bytes as {dtype}")
    return np.asarray(value, dtype)


def _numbers(value: object, dtype: DType) -> Array:
    kind = dtype.kind
    array = np.asarray(value.tolist() if isinstance(value, np.ndarray) and value.size else value)
    given = array.dtype.kind
    if given == "c" and kind != "c":
        raise TypeError(f"Cannot store complex numbers as {dtype}")
    if given in "Mm" or (given == "O" and any(isinstance(x, Time) for x in array.flat)):
        raise TypeError(f"Cannot store times as {dtype}")
    if kind in "biu":
        return _integers(value, array)
    wide = _WIDER.get(dtype.char, dtype)
    return array.astype(wide, copy=False) if given in NUMBER_KINDS else np.asarray(value, wide)


def _objects(value: object, dtype: DType) -> Array:
    return np.asarray(value, object).view(dtype)


def _integers(value: object, array: Array) -> Array:
    """`array` is what NumPy makes of `value`. Fractions stay, for the engine to refuse or drop."""
    kind = array.dtype.kind
    if kind in "biu" or (kind == "f" and not (np.abs(array) >= _EXACT_IN_FLOAT).any()):
        return array
    # NumPy makes floats of a mixture of large and small integers, which rounds the large ones.
    items = np.asarray(value, object).ravel().tolist()
    exact = [int(item) for item in items]
    if any(
        item != whole for item, whole in zip(items, exact, strict=True) if not isinstance(item, str | bytes)
    ):
        if any(float(whole) != whole for whole in exact):
            raise ValueError("No one type holds both these fractions and these large integers")
        return np.array(items, np.float64).reshape(array.shape)
    low, high = min(exact, default=0), max(exact, default=0)
    for wide in (np.int64, np.uint64):
        if np.iinfo(wide).min <= low and high <= np.iinfo(wide).max:
            return np.array(exact, wide).reshape(array.shape)
    raise OverflowError(f"No integer type holds values from {low} to {high}")


def _fixed_strings(value: object, dtype: DType) -> Array:
    info = check_string_dtype(dtype)
    encoding = info.encoding if info else "ascii"
    items = np.asarray(value, object)
    if any(is_missing(item) for item in items.flat if not isinstance(item, str | bytes)):
        raise TypeError("Cannot store None or another missing value as a string")
    encoded = [item.encode(encoding) if isinstance(item, str) else item for item in items.flat]
    array = np.array(encoded, "S").reshape(items.shape)
    return array.view(string_dtype(encoding, array.itemsize))


def _sequences(value: object, dtype: DType, base: DType) -> Array:
    """Ragged rows are sequences; so is the last axis of a regular array."""
    is_labelled = isinstance(value, np.ndarray) and sequence_base(value.dtype) is not None
    # As in h5py, an array of strings is one sequence, whatever its dtype says.
    if is_labelled and not isinstance(next((rows := np.asarray(value)).flat, None), str | bytes):
        return _ragged(rows, dtype, base)
    try:
        regular = np.atleast_1d(for_dtype(value, base))
    except ValueError:
        if isinstance(value, np.ndarray) and value.dtype.kind == "O":
            return _ragged(value, dtype, base)
        if not np.iterable(value):
            raise
        return _ragged(np.fromiter(value, object), dtype, base)
    if regular.dtype.kind == "O" and any(isinstance(item, list | np.ndarray) for item in regular.flat):
        return _ragged(regular, dtype, base)
    rows = np.empty(regular.shape[: regular.ndim - 1 - base.ndim], dtype)
    for position in np.ndindex(rows.shape):
        rows[position] = _sequence(regular[position], base)
    return rows


def _ragged(rows: Array, dtype: DType, base: DType) -> Array:
    """Each object of `rows` is one sequence."""
    if base.kind in NUMBER_KINDS and all(map(_is_vector, rows.flat)):
        return rows
    result = np.empty(rows.size, dtype)
    for number, row in enumerate(rows.flat):
        # Where the items are sequences too, an empty row would become one empty item.
        is_empty = (
            row is None or (isinstance(row, list | tuple) and not row) or getattr(row, "shape", None) == (0,)
        )
        result[number] = np.empty(0, base) if is_empty else _sequence(for_dtype(row, base), base)
    return result.reshape(rows.shape)


def _is_vector(row: object) -> bool:
    return (
        type(row) is np.ndarray
        and row.ndim == 1
        and row.dtype.kind in NUMBER_KINDS
        and row.flags.c_contiguous
    )


def _sequence(items: Array, base: DType) -> Array:
    if items.ndim > 1 + base.ndim:
        raise ValueError(f"A variable-length sequence has one axis, not the shape {items.shape}")
    return np.atleast_1d(items) if items.size else np.empty(0, base)


def _are_records(value: object) -> bool:
    """Whether it is a list of NumPy's records of one type, which would be matched by position."""
    return (
        isinstance(value, list)
        and bool(value)
        and all(type(row) in (np.void, np.record) and row.dtype == value[0].dtype for row in value)
    )


def _records(value: object, dtype: DType) -> Array:
    given = np.array(value) if _are_records(value) else value
    if isinstance(given, np.ndarray) and given.dtype.kind == "V":
        return _fitted(given, dtype)
    if isinstance(given, np.ndarray) and given.dtype.kind == "c":
        return _complex_parts(given, dtype)
    return _from_tuples(given, dtype)


def _fitted(values: Array, dtype: DType) -> Array:
    """Converts the fields that the engine cannot: NumPy's text, times in another unit, and sequences."""
    given = values.dtype
    if given.names is not None:
        changed = {}
        for name in given.names:
            if given[name].base.kind in "VUMmO":
                column = values[name]
                fitted = _fitted(column, dtype[name].base if name in (dtype.names or ()) else column.dtype)
                if fitted is not column:
                    changed[name] = fitted
        if changed:
            return from_columns({name: changed.get(name, values[name]) for name in given.names}, values.shape)
    if given.kind == "U" and not check_opaque_dtype(dtype):
        return _objects(values, _TEXT)
    if given.kind in "Mm" and given.kind == dtype.kind and given != dtype:
        return in_unit(values, dtype)
    if given.kind == "O" and (base := sequence_base(dtype)) is not None:
        return _ragged(values, dtype, base)
    return values


def _from_tuples(value: object, dtype: DType) -> Array:
    loose = np.array(value, _loosened(dtype))
    columns = {}
    for name in dtype.names or ():
        column, field = loose[name], dtype[name].base
        if field.names is not None:
            columns[name] = _from_tuples(column, field)
        elif field.kind in "Mm" and dtype[name].shape:
            cells = [np.broadcast_to(as_times(cell, field), dtype[name].shape) for cell in column.flat]
            columns[name] = np.array(cells, field).reshape(column.shape + dtype[name].shape)
        else:
            columns[name] = for_dtype(column, field)
    return from_columns(columns, loose.shape)


def _complex_parts(value: Array, dtype: DType) -> Array:
    """NumPy would put the real part in every field."""
    if check_complex_dtype(dtype, None) is None:
        raise TypeError(f"Cannot store complex numbers as records of {dtype}")
    return from_columns(dict(zip(dtype.names or (), (value.real, value.imag), strict=True)), value.shape)


def _loosened(dtype: DType) -> DType:
    """The same structure, with Python objects wherever NumPy might lose something."""
    if dtype.names is not None:
        return np.dtype([(name, _loosened(dtype[name])) for name in dtype.names])
    if dtype.base.kind in "Mm":
        # Even for an array, whose nanoseconds would become integers on their way into objects.
        return np.dtype(object)
    if dtype.subdtype is not None:
        return np.dtype((_loosened(dtype.base), dtype.shape))
    return dtype if dtype.kind == "O" else np.dtype(object)


def from_columns(columns: dict[str, Array], shape: Shape) -> Array:
    """Records of `shape`. A column's further axes make its field a sub-array."""
    fields = [(name, column.dtype, column.shape[len(shape) :]) for name, column in columns.items()]
    records = np.empty(shape, fields)
    for name, column in columns.items():
        records[name] = column
    return records
