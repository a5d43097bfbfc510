"""Records to Arrow and back, through pyarrow."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._aliases import Array, DType
from .._dtypes import check_string_dtype, sequence_base, string_dtype, vlen_dtype
from .._extras import require
from .._values import from_columns

_ARROW_UNITS = ("s", "ms", "us", "ns")


def _pyarrow() -> Any:
    return require("pyarrow", "tables", "Arrow data")


def reader(dtype: DType, batches: Iterable[Array]) -> Any:
    """A `pyarrow.RecordBatchReader` that converts each batch when it is asked for."""
    pa = _pyarrow()

    def convert(records: Array) -> Any:
        return pa.RecordBatch.from_struct_array(_to_arrow(records))

    return pa.RecordBatchReader.from_batches(convert(np.empty(0, dtype)).schema, map(convert, batches))


def _to_arrow(values: Array) -> Any:
    pa, dtype = _pyarrow(), values.dtype
    if values.ndim > 1:
        items = values.reshape(len(values) * values.shape[1], *values.shape[2:])
        return pa.FixedSizeListArray.from_arrays(_to_arrow(items), values.shape[1])
    if dtype.names is not None:
        return pa.StructArray.from_arrays([_to_arrow(values[name]) for name in dtype.names], dtype.names)
    if dtype.kind == "c":
        return pa.StructArray.from_arrays([_to_arrow(values.real), _to_arrow(values.imag)], ["r", "i"])
    if text := check_string_dtype(dtype):
        # From an array of fixed strings, pyarrow would cut each at its first NUL.
        return pa.array(values.astype(object), pa.string() if text.encoding == "utf-8" else pa.binary())
    if (base := sequence_base(dtype)) is not None:
        items = np.concatenate([np.empty(0, base), *values]).astype(base.base)
        return pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, values)]), _to_arrow(items))
    if dtype.kind == "V":
        return pa.array(values.tolist(), pa.binary(dtype.itemsize))
    if dtype.kind == "O" or dtype.itemsize > 8:
        raise TypeError(f"Arrow has no type for a column of {dtype}; leave it out with columns=")
    if dtype.kind in "Mm" and np.datetime_data(dtype)[0] not in _ARROW_UNITS and dtype != "M8[D]":
        dtype = np.dtype(f"{dtype.kind}8[s]")
    return pa.array(np.ascontiguousarray(values, dtype.newbyteorder("=")))


def read_stream(source: Any) -> Iterator[dict[str, Any]]:
    """The columns of each batch; those of an empty one if the stream has none."""
    pa = _pyarrow()
    with pa.RecordBatchReader.from_stream(source) as stream:
        if len(set(stream.schema.names)) < len(stream.schema):
            raise ValueError("Two columns have the same name")
        is_empty = True
        for batch in stream:
            is_empty = False
            yield {name: _from_arrow(name, batch[name]) for name in batch.schema.names}
        if is_empty:
            yield {field.name: _from_arrow(field.name, pa.array([], field.type)) for field in stream.schema}


def _from_arrow(name: str, values: Any) -> Any:
    pa, kind = _pyarrow(), values.type
    if pa.types.is_dictionary(kind):
        is_view = pa.types.is_string_view(kind.value_type)
        words = values.dictionary.cast(pa.large_string()) if is_view else values.dictionary
        return _from_arrow(name, words.take(values.indices))
    is_time = pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind)
    if values.null_count and not (is_time or pa.types.is_floating(kind)):
        raise ValueError(f"The column {name!r} has missing values, which only floats and times can hold")
    if pa.types.is_struct(kind):
        parts = {field.name: _from_arrow(name, values.field(field.name)) for field in kind}
        return from_columns(parts, (len(values),))
    if pa.types.is_fixed_size_list(kind):
        items = _from_arrow(name, values.flatten())
        return items.reshape(len(values), kind.list_size, *items.shape[1:])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        items, offsets = _from_arrow(name, values.flatten()), values.offsets.to_numpy()
        rows = np.split(items, offsets[1:-1] - offsets[0])
        return np.fromiter(rows, object, len(values)).view(vlen_dtype(items.dtype))
    array = values.to_numpy(zero_copy_only=False)
    if pa.types.is_fixed_size_binary(kind):
        return array.astype(f"V{kind.byte_width}")
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return array.view(string_dtype())
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return array.view(string_dtype("ascii"))
    if array.dtype.hasobject:
        raise TypeError(f"The column {name!r} has the type {kind}, which a table cannot hold")
    return array
