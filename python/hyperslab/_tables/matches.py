"""The rows that a query finds, as they are found."""

import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from .._args.types import Array, DType
from .._core.progress import Progress
from .._native import FreshRows, Search
from . import arrow_stream, dataframes
from .column_metadata import Meanings

if TYPE_CHECKING:
    import pandas as pd


class Matches:
    """An iterator over matching rows, in bounded memory. `Table.where` makes one.

    Its other methods each run the query from the start.
    """

    __slots__ = ("_meanings", "_rows", "_search")

    def __init__(self, search: Search, meanings: Callable[[], Meanings]) -> None:
        self._meanings = meanings
        self._search = search
        self._rows: Iterator[np.void] = itertools.chain.from_iterable(_fresh_rows(search))

    def __iter__(self) -> Iterator[np.void]:
        return self._rows

    def __next__(self) -> np.void:
        return next(self._rows)

    @property
    def dtype(self) -> DType:
        """The type of the records."""
        return self._search.dtype

    def batches(self) -> Iterator[Array]:
        """The rows in arrays of records, none of them empty."""
        return batches_of(self._search)

    def to_pandas(self) -> "pd.DataFrame":
        """The rows as a DataFrame. A nested column becomes one column for each of its fields."""
        return dataframes.to_pandas(self._search.records(), self._meanings())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Streams the rows to DuckDB, Polars, pyarrow and others."""
        return arrow_stream.capsule(self.dtype, self.batches(), self._meanings())

    def _batches(self) -> Iterator[Array]:
        """What another table copies from: the stored types, which Arrow would change."""
        return itertools.chain([np.empty(0, self.dtype)], self.batches())


def _fresh_rows(search: Search) -> Iterator[FreshRows]:
    """After a change to the table, the search goes on from the last row that was taken."""

    def step() -> Array:
        nonlocal search
        records, search = search.step(resumable=True)
        return records

    while True:
        rows = FreshRows(search.table, step)
        yield rows
        if not rows.taken:
            return
        if rows.is_stale:
            search = search.resume(rows.taken)


def batches_of(search: Search, progress: Progress | None = None) -> Iterator[Array]:
    total = search.rows_left
    while True:
        records, search = search.step()
        if progress is not None:
            progress(total - search.rows_left, total)
        if not len(records):
            return
        yield records
