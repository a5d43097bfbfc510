"""Records to Arrow and back, through pyarrow."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._args.dtypes import check_string_dtype, sequence_base, string_dtype, vlen_dtype
from .._args.times import in_common_unit
from .._args.types import Array, DType
from .._args.values import from_columns
from .._core.extras import require
from .._tables.column_metadata import PLAIN, ZONE_NAME, Described, Meaning, Meanings, naming

_MOST_DAYS = 2**31 - 1


def _pyarrow() -> Any:
    return require("pyarrow", "tables", "Arrow data")


def reader(dtype: DType, batches: Iterable[Array], meanings: Meanings) -> Any:
    """A `pyarrow.RecordBatchReader` that converts each batch when it is asked for."""
    pa = _pyarrow()

    def convert(records: Array) -> Any:
        return pa.RecordBatch.from_struct_array(_to_arrow("", records, meanings))

    return pa.RecordBatchReader.from_batches(convert(np.empty(0, dtype)).schema, map(convert, batches))


def _to_arrow(path: str, values: Array, meanings: Meanings) -> Any:
    pa, dtype = _pyarrow(), values.dtype
    if values.ndim > 1:
        items = values.reshape(len(values) * values.shape[1], *values.shape[2:])
        return pa.FixedSizeListArray.from_arrays(_to_arrow(path, items, meanings), values.shape[1])
    if dtype.names is not None:
        parts = [
            _to_arrow(f"{path}/{name}" if path else name, values[name], meanings) for name in dtype.names
        ]
        return pa.StructArray.from_arrays(parts, dtype.names)
    if (base := sequence_base(dtype)) is not None:
        items = np.concatenate([np.empty(0, base), *values]).astype(base.base)
        return pa.LargeListArray.from_arrays(
            np.cumsum([0, *map(len, values)]), _to_arrow(path, items, meanings)
        )
    meaning = meanings.get(path, PLAIN)
    with naming(path):
        column = _plain(values, meaning.zone)
        return (
            _ordered(column, _plain(meaning.category_values(), meaning.zone)) if meaning.ordered else column
        )


def _plain(values: Array, zone: str | None) -> Any:
    pa, dtype = _pyarrow(), values.dtype
    if dtype.kind == "c":
        return pa.StructArray.from_arrays([_plain(values.real, None), _plain(values.imag, None)], ["r", "i"])
    if text := check_string_dtype(dtype):
        # From an array of fixed strings, pyarrow would cut each at its first NUL.
        return pa.array(values.astype(object), pa.string() if text.encoding == "utf-8" else pa.binary())
    if dtype.kind == "V":
        return pa.array(values.tolist(), pa.binary(dtype.itemsize))
    if dtype.kind == "O" or dtype.itemsize > 8:
        raise TypeError(f"Arrow has no type for {dtype}; leave it out with columns=")
    values = np.ascontiguousarray(values, dtype.newbyteorder("="))
    if values.dtype == "M8[D]" and not zone:
        if (np.abs(values.view(np.int64)) > _MOST_DAYS).any():
            raise ValueError("A date is out of Arrow's range")
    elif dtype.kind in "Mm":
        values = in_common_unit(values)
    kind = pa.timestamp(np.datetime_data(values.dtype)[0], zone) if zone else None
    # NaN and NaT become nulls.
    return pa.array(values, kind, from_pandas=True)


def _ordered(column: Any, known: Any) -> Any:
    """Values that are not among the categories come after them."""
    pa, compute = _pyarrow(), require("pyarrow.compute", "tables", "Arrow data")
    known = known.cast(column.type)
    added = column.filter(compute.invert(compute.is_in(column, known))).drop_null().unique().sort()
    categories = pa.concat_arrays([known, added])
    return pa.DictionaryArray.from_arrays(compute.index_in(column, categories), categories, ordered=True)


def read_stream(source: Any) -> Iterator[Described]:
    """The columns of each batch; those of an empty one if the stream has none."""
    pa = _pyarrow()
    with pa.RecordBatchReader.from_stream(source) as stream:
        if len(set(stream.schema.names)) < len(stream.schema):
            raise ValueError("Two columns have the same name")
        is_empty = True
        for batch in stream:
            # One without rows may lack the categories.
            if len(batch):
                is_empty = False
                yield _columns(batch)
        if is_empty:
            yield _columns(pa.RecordBatch.from_pylist([], stream.schema))


def _columns(batch: Any) -> Described:
    columns = Described()
    for name in batch.schema.names:
        with naming(name):
            columns[name] = _from_arrow(name, batch[name], columns.meanings)
    return columns


def read_column(path: str, column: Any, meanings: dict[str, Meaning]) -> Any:
    """The values of an Arrow array or a Polars Series. Their meanings are added to `meanings`."""
    pa = _pyarrow()
    is_chunked = hasattr(column, "__arrow_c_stream__")
    with naming(path):
        return _from_arrow(
            path, pa.chunked_array(column).combine_chunks() if is_chunked else pa.array(column), meanings
        )


def _from_arrow(path: str, values: Any, meanings: dict[str, Meaning]) -> Any:
    pa, kind = _pyarrow(), values.type
    if pa.types.is_dictionary(kind):
        is_view = pa.types.is_string_view(kind.value_type)
        words = values.dictionary.cast(pa.large_string()) if is_view else values.dictionary
        column = _from_arrow(path, words.take(values.indices), meanings)
        if kind.ordered and len(words):
            categories = _from_arrow(path, words.drop_null().unique(), {})
            meanings[path] = meanings.get(path, PLAIN).with_categories(categories, True)
        return column
    if getattr(kind, "extension_name", "").startswith("pandas."):
        raise TypeError(f"A table cannot hold the type {kind}")
    is_time = pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind)
    if values.null_count and not (is_time or pa.types.is_floating(kind)):
        raise ValueError("Some values are missing, which only floats and times can hold")
    if pa.types.is_timestamp(kind):
        if kind.tz and not ZONE_NAME.fullmatch(kind.tz):
            raise ValueError(f"{kind.tz!r} is not the name of a time zone")
        meanings[path] = Meaning(zone=kind.tz or "")
    if pa.types.is_struct(kind):
        parts = {
            part.name: _from_arrow(f"{path}/{part.name}", values.field(part.name), meanings) for part in kind
        }
        return from_columns(parts, (len(values),))
    if pa.types.is_fixed_size_list(kind):
        items = _from_arrow(path, values.flatten(), meanings)
        return items.reshape(len(values), kind.list_size, *items.shape[1:])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        items, offsets = _from_arrow(path, values.flatten(), meanings), values.offsets.to_numpy()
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
        raise TypeError(f"A table cannot hold the type {kind}")
    return array
