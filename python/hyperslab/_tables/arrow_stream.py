"""Records as an Arrow stream, which other libraries read without pyarrow."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from .._args.dtypes import check_string_dtype, sequence_base
from .._args.times import in_common_unit
from .._args.types import Array, DType
from .._native import ArrowColumn
from .column_metadata import PLAIN, Meanings, naming


class Source(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


def capsule(dtype: DType, batches: Iterable[Array], meanings: Meanings) -> object:
    """What `__arrow_c_stream__` returns. Each batch is converted when it is asked for."""
    model, rest = columns(dtype, batches, meanings)
    return model.stream(rest)


def columns(
    dtype: DType, batches: Iterable[Array], meanings: Meanings
) -> tuple[ArrowColumn, Iterator[ArrowColumn]]:
    """A batch without rows, and those of the records."""
    return _column("", np.empty(0, dtype), meanings), (_column("", records, meanings) for records in batches)


class Batch:
    """A stream of one batch. It is converted at once, so a refusal reaches the caller as it was raised."""

    def __init__(self, records: Array, meanings: Meanings) -> None:
        self._column = _column("", records, meanings)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._column.stream(iter([self._column]))


def _column(path: str, values: Array, meanings: Meanings) -> ArrowColumn:
    dtype, count = values.dtype, len(values)
    if values.ndim > 1:
        items = values.reshape(count * values.shape[1], *values.shape[2:])
        return _column(path, items, meanings).fixed_lists(count, values.shape[1])
    if dtype.names is not None:
        paths = {name: f"{path}/{name}" if path else name for name in dtype.names}
        return ArrowColumn.records(
            count, [(name, _column(paths[name], values[name], meanings)) for name in paths]
        )
    if (base := sequence_base(dtype)) is not None:
        items = np.concatenate([np.empty(0, base), *values]).astype(base.base)
        return _column(path, items, meanings).lists(np.cumsum([0, *map(len, values)], dtype=np.int64))
    meaning = meanings.get(path, PLAIN)
    with naming(path):
        column = _plain(values, dtype, meaning.zone)
        if not meaning.ordered:
            return column
        known = meaning.category_values().astype(object if dtype.kind == "S" else dtype)
        ordered, lacking = column.ordered(_plain(known, dtype, meaning.zone))
        if lacking:
            # Values that are not among the categories come after them.
            known = np.concatenate([known, np.sort(values[lacking])])
            ordered, _ = column.ordered(_plain(known, dtype, meaning.zone))
        return ordered


def _plain(values: Array, dtype: DType, zone: str | None) -> ArrowColumn:
    """`dtype` is the column's, which says whether strings are text."""
    if dtype.kind == "c":
        parts = [("r", values.real), ("i", values.imag)]
        return ArrowColumn.records(
            len(values), [(name, _plain(part, part.dtype, None)) for name, part in parts]
        )
    if text := check_string_dtype(dtype):
        if values.dtype.kind == "O":
            return ArrowColumn.strings(text.encoding == "utf-8", values.tolist())
        kind = "Utf8" if text.encoding == "utf-8" else "Binary"
    elif dtype.kind == "V":
        kind = f"FixedSizeBinary({dtype.itemsize})"
    elif dtype.kind == "O" or dtype.itemsize > 8:
        raise TypeError(f"Arrow has no type for {dtype}; leave it out with columns=")
    elif dtype.name == "datetime64[D]" and not zone:
        kind = "Date32"
    elif dtype.kind in "Mm":
        values = in_common_unit(values.astype(dtype.newbyteorder("="), copy=False))
        unit = np.datetime_data(values.dtype)[0] + (f', "{zone}"' if zone else "")
        kind = f"Timestamp({unit})" if dtype.kind == "M" else f"Duration({unit})"
    else:
        kind = "Boolean" if dtype.kind == "b" else dtype.name.title().replace("Uint", "UInt")
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    return ArrowColumn.values(kind, values.view(np.uint8), values.itemsize)
