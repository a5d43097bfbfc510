"""Arrow data as a table's columns, through pyarrow."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from .._args.dtypes import string_dtype, vlen_dtype
from .._args.values import from_columns
from .._args.zones import ZONE_NAME
from .._core.extras import require
from .._tables.column_metadata import PANDAS_TYPE, PLAIN, Described, Meaning, naming, notes_of

_MEMORY_BYTES = 64 << 20


def _pyarrow() -> Any:
    return require("pyarrow", "tables", "Arrow data")


@contextmanager
def drained(source: object) -> Iterator[object]:
    """A stream of the same batches, so that whatever produces them is done before a file is locked.

    The first wait in memory, and the rest in a temporary file.
    """
    pa = _pyarrow()
    if isinstance(source, pa.Table | pa.RecordBatch):
        yield source
        return
    with ExitStack() as stack:
        stream = stack.enter_context(pa.RecordBatchReader.from_stream(source))
        first, rest, size = [], (), 0
        for batch in stream:
            first.append(batch)
            size += batch.get_total_buffer_size()
            if size > _MEMORY_BYTES:
                spool = stack.enter_context(tempfile.TemporaryFile())
                with pa.ipc.new_stream(spool, stream.schema) as writer:
                    for later in stream:
                        writer.write_batch(later)
                spool.seek(0)
                rest = pa.ipc.open_stream(spool)
                break
        yield pa.RecordBatchReader.from_batches(stream.schema, itertools.chain(first, rest))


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
    """With what a column table has noted of pandas' types."""
    described = Described(zip(batch.schema.names, batch.columns, strict=True), read_column)
    for field in batch.schema:
        name, notes = field.name, notes_of(field)
        named = notes.get("categories", notes).get("type", "")
        if named.startswith(("period[", "interval")):
            raise TypeError(f"In the column {name!r}: A table of rows cannot hold the type {named}")
        if named == "complex":
            pairs = np.asarray(described[name])
            described[name] = pairs.view(f"c{pairs.itemsize}")
        elif PANDAS_TYPE.fullmatch(named) and "categories" not in notes:
            described.meanings[name] = described.meanings.get(name, PLAIN)._replace(pandas_type=named)
    return described


def read_column(path: str, column: Any, meanings: dict[str, Meaning]) -> Any:
    """The values of an Arrow array or a Polars Series. Their meanings are added to `meanings`."""
    pa = _pyarrow()
    with naming(path):
        if hasattr(column, "__arrow_c_stream__"):
            column = pa.chunked_array(column).combine_chunks()
        return _from_arrow(path, column if isinstance(column, pa.Array) else pa.array(column), meanings)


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
