"""Whatever users hold rows or values in, as Arrow's tables and arrays."""

import json
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa

from .._args.dtypes import check_string_dtype
from .._args.times import in_common_unit
from .._args.types import Array, DType
from .._core.extras import require
from .arrow_stream import Records
from .arrow_types import Values, whole
from .column_metadata import FROM_NUMPY, PANDAS_NOTES, PLAIN, Meaning, naming

# A stream's batches are written together until they have this size.
_GROUP_BYTES = 64 << 20
# Batches of fewer rows are joined.
_SHORT_BATCH = 8192


def _frames() -> ModuleType:
    require("pandas", "tables", "A DataFrame")
    from . import arrow_frames

    return arrow_frames


def tables(data: object, schema: pa.Schema | None) -> Iterator[pa.Table]:
    """At least one. `schema` is that of the table that they are for, if it exists."""
    if data is None:
        raise TypeError("The new rows are missing")
    if hasattr(data, "iloc"):
        yield _frames().from_frame(data)
    elif hasattr(data, "_batches") and hasattr(data, "_meanings"):
        yield from _from_table(Records(data._batches(), data._meanings()))
    elif isinstance(data, pa.Table):
        yield data
    elif hasattr(data, "__arrow_c_stream__"):
        yield from _groups(data)
    else:
        kinds = {field.name: field.type for field in schema or ()}
        columns = [
            column(str(name), values, kinds.get(name)) for name, values in _by_name(data, list(kinds)).items()
        ]
        if schema is not None and _are_records(data):
            # They are in the form that the table gives, in which a period is a number.
            notes = {field.name: field.metadata for field in schema}
            columns = [
                (it.with_metadata(it.metadata or notes.get(it.name) or {}), array) for it, array in columns
            ]
        if len({len(array) for _, array in columns}) > 1:
            raise ValueError(
                f"The columns differ in length: { {field.name: len(array) for field, array in columns} }"
            )
        yield pa.Table.from_arrays(
            [array for _, array in columns], schema=pa.schema(field for field, _ in columns)
        )


def _are_records(data: object) -> bool:
    first = data[0] if isinstance(data, list) and data else data
    return bool(getattr(getattr(first, "dtype", None), "names", None))


def _from_table(records: Records) -> Iterator[pa.Table]:
    """The rows of a `Table`, with what that remembers of their types."""
    known = records._meanings()
    # Only ordered categories reach Arrow as such.
    ranked = {path: it._replace(ordered=it.categories is not None) for path, it in known.items()}
    for table in _groups(Records(records._batches(), ranked)):
        for place, name in enumerate(table.schema.names):
            meaning, values = known.get(name, PLAIN), table[name]
            if pa.types.is_dictionary(values.type) and not meaning.ordered:
                parts = [pa.DictionaryArray.from_arrays(it.indices, it.dictionary) for it in values.chunks]
                values = pa.chunked_array(
                    parts, pa.dictionary(values.type.index_type, values.type.value_type)
                )
            notes = _notes(records.dtype[name], meaning)
            table = table.set_column(place, pa.field(name, values.type, metadata=notes), values)
        yield table


def _notes(dtype: DType, meaning: Meaning) -> dict[str, str] | None:
    """The metadata of a column that was in NumPy."""
    named = "complex" if dtype.kind == "c" else meaning.pandas_type
    pandas: dict[str, object] = {"index": 0, "label": None} if meaning.is_index else {}
    if named == "string":
        pandas |= {"type": named, "storage": "pyarrow"}
    elif named:
        pandas["type"] = "arrow" if named.endswith("[pyarrow]") else named
    metadata = {PANDAS_NOTES: json.dumps(pandas)} if pandas else {}
    if dtype.kind in "fMm" and not named and meaning.categories is None:
        metadata[FROM_NUMPY] = ""
    return metadata or None


def _groups(source: object) -> Iterator[pa.Table]:
    with pa.RecordBatchReader.from_stream(source) as stream:
        group, size, is_first = [], 0, True
        for batch in stream:
            group.append(batch)
            # `nbytes` refuses string views in all but the latest pyarrow.
            if (size := size + batch.get_total_buffer_size()) >= _GROUP_BYTES:
                yield pa.Table.from_batches(group, stream.schema)
                group, size, is_first = [], 0, False
        if group or is_first:
            yield pa.Table.from_batches(group, stream.schema)


def as_stream(table: pa.Table, *, is_one_batch: bool = False) -> pa.RecordBatchReader:
    """It has a batch even without rows, as that may have categories."""
    batches = table.to_batches()
    if is_one_batch or len(table) <= _SHORT_BATCH * len(batches):
        batches = [pa.RecordBatch.from_arrays(list(map(whole, table.columns)), schema=table.schema)]
    return pa.RecordBatchReader.from_batches(table.schema, batches)


def _by_name(rows: Any, names: Sequence[str]) -> Mapping[Any, Any]:
    if isinstance(rows, Mapping):
        return rows
    if getattr(getattr(rows, "dtype", None), "names", None):
        records = (np.ma.atleast_1d if np.ma.isMaskedArray(rows) else np.atleast_1d)(rows)
        if records.ndim > 1:
            raise ValueError(f"Rows must be tuples or 1-D records, not an array of shape {records.shape}")
        return {name: records[name] for name in rows.dtype.names}
    if not names:
        raise TypeError("Give a dtype, or data with named columns: records, a dict, a DataFrame or Arrow")
    rows = [rows] if isinstance(rows, tuple) else list(rows) if np.iterable(rows) else [rows]
    if rows and all(isinstance(row, np.void | np.ma.mvoid) for row in rows):
        parts = list(map(np.ma.atleast_1d, rows))
        return _by_name(np.ma.concatenate(parts), names)  # type: ignore[no-untyped-call]
    if not all(isinstance(row, tuple | list) and len(row) == len(names) for row in rows):
        raise ValueError(f"Each row must be a tuple or a record with the columns {tuple(names)}")
    return dict(zip(names, list(zip(*rows, strict=True)) or [()] * len(names), strict=True))


def column(name: str, values: Any, kind: pa.DataType | None) -> tuple[pa.Field, Values]:
    """`kind` is the type that the values are for, which settles what theirs leaves open."""
    if hasattr(values, "factorize") or _are_spans(values):
        field, array = _frames().from_column(name, values, {})
        return field, array
    if hasattr(values, "__arrow_c_stream__") and not hasattr(values, "columns"):
        array = pa.chunked_array(values)
    elif hasattr(values, "__arrow_c_array__"):
        array = pa.array(values)
    else:
        with naming(name):
            array = _from_python(values, kind.value_type if kind and pa.types.is_dictionary(kind) else kind)
        if isinstance(getattr(values, "dtype", None), np.dtype) and values.ndim == 1:
            return pa.field(name, array.type, metadata=_notes(values.dtype, PLAIN)), array
    return pa.field(name, array.type), array


def _are_spans(values: object) -> bool:
    """Whether they are pandas' periods or intervals, for which Arrow has no type."""
    classes = set(map(type, values)) if isinstance(values, list | tuple) else set()
    return any(it.__name__ in ("Period", "Interval") and it.__module__.startswith("pandas") for it in classes)


def _from_python(values: Any, kind: pa.DataType | None) -> Values:
    """NaN and NaT are nulls."""
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise TypeError("A column needs a value for each row")
    if hasattr(values, "__array__"):
        values = np.asanyarray(values)
    elif not isinstance(values, Mapping):
        values = list(values)
        classes = set(map(type, values))
        if classes and all(
            issubclass(it, np.datetime64 | np.timedelta64 | complex | np.complexfloating) for it in classes
        ):
            values = np.array(values)
    is_array = isinstance(values, np.ndarray)
    if is_array and values.ndim > 1:
        items = _from_python(values.reshape(-1, *values.shape[2:]), getattr(kind, "value_type", None))
        return pa.FixedSizeListArray.from_arrays(whole(items), values.shape[1])
    is_struct = kind is not None and pa.types.is_struct(kind)
    are_tuples = is_struct and not is_array and all(isinstance(it, tuple | np.void) for it in values)
    if isinstance(values, Mapping) or (is_array and values.dtype.names) or are_tuples:
        kinds = {field.name: field.type for field in kind} if is_struct and kind else {}
        parts = [column(name, part, kinds.get(name)) for name, part in _by_name(values, list(kinds)).items()]
        return pa.StructArray.from_arrays(
            [whole(array) for _, array in parts], fields=[field for field, _ in parts]
        )
    if is_array and not values.dtype.hasobject:
        return _from_numbers(
            np.ma.getdata(values), np.ma.getmaskarray(values) if np.ma.is_masked(values) else None, kind
        )
    text = check_string_dtype(values.dtype) if is_array else None
    if kind is None and text:
        kind = pa.large_string() if text.encoding == "utf-8" else pa.large_binary()
        return pa.array(values.tolist(), kind, from_pandas=True)
    return _from_objects(values.tolist() if is_array else values, kind)


def _from_numbers(values: Array, mask: "Array | None", kind: pa.DataType | None) -> Values:
    dtype = values.dtype
    values = np.ascontiguousarray(values, dtype.newbyteorder("=")) if not dtype.isnative else values
    if dtype.kind == "c":
        return pa.StructArray.from_arrays(
            [values.real, values.imag], ["r", "i"], mask=None if mask is None else pa.array(mask)
        )
    if dtype.kind in "SVU":
        text = check_string_dtype(dtype)
        is_text = dtype.kind == "U" or (text and text.encoding == "utf-8")
        named = (
            pa.binary(dtype.itemsize)
            if dtype.kind == "V"
            else pa.large_string()
            if is_text
            else pa.large_binary()
        )
        # Arrow would end each at its first NUL.
        return pa.array(values.astype(object), named, mask=mask)
    if dtype.kind in "Mm" and dtype.name != "datetime64[D]":
        values = in_common_unit(values)
    array = pa.array(
        values,
        mask=(np.isnan(values) | mask) if mask is not None and dtype.kind in "fMm" else mask,
        from_pandas=True,
    )
    if pa.types.is_timestamp(array.type) and getattr(kind, "tz", None):
        # NumPy's times are in UTC, as they are when they are read.
        return array.view(pa.timestamp(array.type.unit, "UTC"))
    return array


def _from_objects(items: list[Any], kind: pa.DataType | None) -> Values:
    items = [None if item is np.ma.masked else item for item in items]
    if kind is not None and pa.types.is_map(kind):
        return pa.array(items, kind)
    if any(hasattr(item, "asm8") for item in items) or (kind is not None and pa.types.is_temporal(kind)):
        # Arrow would cut pandas' times to microseconds, and take a time for the date before it.
        array = _frames().from_objects(items)
    else:
        try:
            array = pa.array(
                [item.tolist() if np.ma.isMaskedArray(item) else item for item in items], from_pandas=True
            )
        except (OverflowError, pa.ArrowInvalid):
            # Without a type, Arrow takes every integer for a signed one of 64 bits.
            if kind is None or not all(isinstance(item, int | np.integer | None) for item in items):
                raise
            array = pa.array(items, kind)
    if kind is None or not pa.types.is_temporal(kind) or array.null_count == len(array):
        return array
    if pa.types.is_large_string(array.type) and not pa.types.is_duration(kind):
        array = _parsed_times(array, kind)
    if getattr(kind, "tz", None) and pa.types.is_timestamp(array.type) and not array.type.tz:
        return require("pyarrow.compute", "tables", "A time").assume_timezone(array, kind.tz)
    return array


def _parsed_times(texts: Values, kind: pa.DataType) -> Values:
    try:
        return texts.cast(pa.timestamp(getattr(kind, "unit", "s")))
    except pa.ArrowInvalid:
        return texts.cast(kind)
