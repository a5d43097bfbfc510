"""Reading and copying a table in the order of a column."""

from collections.abc import Callable, Iterator
from typing import Any

from .. import _native
from .._aliases import Array
from .._compression import compression_keywords
from .._dataset import Dataset

# Batches start small, so that the first rows come quickly. Each may take a pass over the table.
_FIRST_BATCH_ROWS = 1024
_GATHER_BYTES = 64 << 20
_COPY_BYTES = 8 << 20
# What a row's number and its place take while the row is read.
_NUMBER_BYTES = 32


def order(table: Dataset, column: str, rows: slice) -> _native.Order:
    length = len(table)
    places = range(length)[rows]
    from_end = places.step < 0
    skip = 0 if not places else length - 1 - places.start if from_end else places.start
    step = abs(places.step) if len(places) > 1 else 1
    return _native.Order(table._node, column, skip, step, len(places), from_end)


def iterate(order: _native.Order, read: Callable[[Array], Array], row_size: int) -> Iterator[Any]:
    largest = max(1, _GATHER_BYTES // (row_size + _NUMBER_BYTES))
    size = min(_FIRST_BATCH_ROWS, largest)
    while len(rows := order.take(size)):
        yield from read(rows)
        size = min(8 * size, largest)


def batches(records: _native.SortedRecords, row_size: int) -> Iterator[Array]:
    while len(batch := records.take(max(1, _COPY_BYTES // row_size))):
        yield batch


def storage_keywords(table: Dataset, given: dict[str, Any]) -> dict[str, Any]:
    """Those that store a copy as `table` is stored, except as given."""
    keywords: dict[str, Any] = {"fletcher32": table.fletcher32}
    if "compression" not in given:
        keywords |= compression_keywords(table._node.filters())
    if "expectedrows" not in given:
        keywords |= {"expectedrows": max(1, len(table)), "chunks": table.chunks}
    return keywords | given


def copy_attributes(table: Dataset, copy: Dataset, *, keep_title: bool) -> None:
    """All but those that a new table has of its own."""
    for name in table.attrs:
        if name not in copy.attrs or (name == "TITLE" and keep_title):
            copy.attrs.create(name, table.attrs[name], dtype=table.attrs.get_id(name).dtype)
