"""Records and batches as Arrow streams, which other libraries read without pyarrow."""

import itertools
from collections.abc import Iterator

import numpy as np

from .._args.dtypes import check_string_dtype, sequence_base
from .._args.times import in_common_unit
from .._args.types import Array, DType
from .._native import ArrowColumn
from .column_metadata import PLAIN, Meanings, naming


class Stream:
    """Batches as an Arrow stream. `model` has their types."""

    def __init__(self, model: ArrowColumn, batches: Iterator[ArrowColumn]) -> None:
        self._model, self._rest = model, batches

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._model.stream(self._rest)


class Records:
    """Arrays of records, of which there is at least one, as a stream that can be read once.

    Like a `Table`, it also gives them as they are.
    """

    def __init__(self, batches: Iterator[Array], meanings: Meanings) -> None:
        first = next(batches)
        self.dtype, self._rest, self._known = first.dtype, itertools.chain([first], batches), meanings

    def _batches(self) -> Iterator[Array]:
        return self._rest

    def _meanings(self) -> Meanings:
        return self._known

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        model = _column("", np.empty(0, self.dtype), self._known)
        return model.stream(self._converted(model))

    def _converted(self, model: ArrowColumn) -> Iterator[ArrowColumn]:
        """A batch is empty only if it is the only one, which brings the categories."""
        batches = (_column("", records, self._known) for records in self._rest if len(records))
        yield next(batches, model)
        yield from batches


def one_batch(records: Array, meanings: Meanings) -> Stream:
    """It is converted at once, so a refusal reaches the caller as it was raised."""
    batch = _column("", records, meanings)
    return Stream(batch, iter([batch]))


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
