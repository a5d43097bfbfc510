"""The rows that a query finds, as they are found."""

import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from .._args.types import Array, DType
from .._core.progress import Progress
from .._native import FreshRows, Search
from . import arrow_stream, dataframes
from .column_metadata import Meanings

if TYPE_CHECKING:
    import pandas as pd


class Searching(Protocol):
    """A query, at some point in a table of either layout."""

    @property
    def dtype(self) -> DType: ...
    @property
    def rows_left(self) -> int: ...
    def plan(self) -> tuple[int, int, list[tuple[str, str, int]] | None]: ...
    def usable_indexes(self) -> list[str]: ...
    def count(self) -> int: ...
    def numbers(self) -> Array: ...
    def records(self) -> Array: ...
    def step(self) -> tuple[Array, Self]: ...


class Found:
    """What `where` gives in either layout."""

    __slots__ = ("_rows", "_search")
    _rows: Iterator[np.void]
    _search: Searching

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

    if TYPE_CHECKING:
        # What each layout has its own of.
        def to_pandas(self) -> "pd.DataFrame": ...
        def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
        def _streams(
            self, keeps_codes: bool, progress: Progress | None = None
        ) -> Iterator[arrow_stream.Stream]: ...


class Matches(Found):
    """An iterator over matching rows, in bounded memory. `Table.where` makes one.

    Its other methods each run the query from the start.
    """

    __slots__ = ("_meanings",)
    _search: Search

    def __init__(self, search: Search, meanings: Callable[[], Meanings]) -> None:
        self._meanings = meanings
        self._search = search
        self._rows = itertools.chain.from_iterable(_fresh_rows(search))

    def to_pandas(self) -> "pd.DataFrame":
        """The rows as a DataFrame. A nested column becomes one column for each of its fields."""
        return dataframes.to_pandas(self._search.records(), self._meanings())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Streams the rows to DuckDB, Polars, pyarrow and others."""
        return arrow_stream.Records(self._batches(), self._meanings()).__arrow_c_stream__()

    def _streams(self, keeps_codes: bool, progress: Progress | None = None) -> Iterator[arrow_stream.Stream]:
        """An Arrow stream for each batch, of which there is at least one."""
        meanings = self._meanings()
        return (arrow_stream.one_batch(records, meanings) for records in self._batches(progress))

    def _batches(self, progress: Progress | None = None) -> Iterator[Array]:
        """What another table copies from: the stored types, which Arrow would change."""
        return itertools.chain([np.empty(0, self.dtype)], batches_of(self._search, progress))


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


def batches_of(search: Searching, progress: Progress | None = None) -> Iterator[Array]:
    total = search.rows_left
    while True:
        records, search = search.step()
        if progress is not None:
            progress(total - search.rows_left, total)
        if not len(records):
            return
        yield records
