"""A query of a column table, and the rows that it finds."""

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from .._args.types import Array, DType
from .._core.atomic import in_one_state
from .._core.progress import Progress
from .._native import ArrowColumn, Search
from . import arrow_records
from .arrow_stream import Stream
from .column_rows import ColumnRows
from .matches import Found
from .queries import Variables

if TYPE_CHECKING:
    import pandas as pd

# What a batch of a stream takes.
STREAM_BYTES = 16 << 20


class ColumnQueries(ColumnRows):
    """How `ColumnTable` finds rows."""

    __slots__ = ()

    def _search(
        self, condition: str, variables: Variables, rows: slice, paths: list[str] | None, limit: int | None
    ) -> "ColumnSearch":
        search = self._find(condition, variables, rows, None, limit)
        if paths is not None:
            self._node.column_row_bytes(paths)  # A wrong name fails here, and not at the first match.
        return ColumnSearch(
            self, search, paths, range(len(self))[rows][:limit] if condition == "True" else None
        )

    def _matches(self, search: "ColumnSearch") -> "ColumnMatches":  # type: ignore[override]
        return ColumnMatches(search)


class ColumnSearch:
    """What the engine's `Search` is for rows. It finds the matches' numbers, and then reads their columns."""

    def __init__(
        self, table: ColumnRows, search: Search, paths: list[str] | None, rows: range | None
    ) -> None:
        """`rows` are the matches, if they are known without a search."""
        self.table, self.paths, self._search = table, paths, search
        self._waiting: range | Array = range(0) if rows is None else rows
        self._is_known = rows is not None
        # How many of the matches that the last step found have been read.
        self._taken = 0
        self.count, self.numbers, self.plan = search.count, search.numbers, search.plan
        self.usable_indexes = search.usable_indexes

    @property
    def dtype(self) -> DType:
        return self.table._row_dtype(self.paths)

    @property
    def rows_left(self) -> int:
        return len(self._waiting) + (0 if self._is_known else self._search.rows_left)

    def all_rows(self) -> "range | Array":
        return self._still_there() if self._is_known else self.numbers()

    def _still_there(self) -> "range | Array":
        rows = self._waiting
        return (
            range(rows.start, min(rows.stop, len(self.table)), rows.step) if isinstance(rows, range) else rows
        )

    def records(self) -> Array:
        batch = in_one_state(self.table._node, lambda: self.table._batch(self.all_rows(), self.paths, True))
        return arrow_records.to_records(batch)

    def step(self) -> tuple[Array, Self]:
        batch, later = self.next_batch(True)
        return arrow_records.to_records(batch), later

    def next_batch(self, keeps_codes: bool, most: int | None = None) -> tuple[ArrowColumn, Self]:
        """Some of the next matches, and the search for the rest. There are none only at the end."""

        def read() -> tuple[ArrowColumn, Self]:
            later = copy.copy(self).refreshed()
            if not len(later._waiting) and not self._is_known:
                (later._waiting, later._search), later._taken = later._search.step_numbers(), 0
            rows, size = later._still_there(), most or self.table._batch_rows(self.paths, STREAM_BYTES)
            later._waiting, later._taken = rows[size:], later._taken + len(rows[:size])
            return self.table._batch(rows[:size], self.paths, keeps_codes), later

        return in_one_state(self.table._node, read)

    def refreshed(self, unused: int = 0) -> Self:
        """After a change to the table, goes back to the last match but `unused` that was read."""
        if not self._is_known and self._taken and self._search.is_stale:
            self._search, self._waiting, self._taken = self._search.resume(self._taken - unused), range(0), 0
        return self

    def rows(self) -> Iterator[np.void]:
        """Each match as it is when its turn comes."""
        search, size = ColumnSearch(self.table, self._search, self.paths, None), 16
        while True:
            batch, search = search.next_batch(True, size)
            records, size = (
                arrow_records.to_records(batch),
                min(4 * size, self.table._batch_rows(self.paths, STREAM_BYTES)),
            )
            if not len(records):
                return
            for taken, row in enumerate(records, 1):
                yield row
                if search._search.is_stale:
                    search, size = search.refreshed(len(records) - taken), 16
                    break


class ColumnMatches(Found):
    """An iterator over the matching rows of a column table, in bounded memory. `ColumnTable.where` makes one.

    Its other methods each run the query from the start.
    """

    __slots__ = ()
    _search: ColumnSearch

    def __init__(self, search: ColumnSearch) -> None:
        self._search, self._rows = search, search.rows()

    def to_pandas(self) -> "pd.DataFrame":
        """The rows as a DataFrame, as `ColumnTable.to_pandas` gives them."""
        table = self._search.table
        return in_one_state(table._node, lambda: table._frame(self._search.all_rows(), self._search.paths))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Streams the rows to DuckDB, Polars, pyarrow and others."""
        return self._stream(False).__arrow_c_stream__()

    def _stream(self, keeps_codes: bool) -> Stream:
        return Stream(
            self._search.table._batch(range(0), self._search.paths, keeps_codes),
            self._arrow_batches(keeps_codes),
        )

    def _arrow_batches(self, keeps_codes: bool, progress: Progress | None = None) -> Iterator[ArrowColumn]:
        """At least one, which has the categories."""
        total = self._search.rows_left
        batch, search = self._search.next_batch(keeps_codes)
        while True:
            if progress is not None:
                progress(total - search.rows_left, total)
            yield batch
            if not search.rows_left or not len((step := search.next_batch(keeps_codes))[0]):
                return
            batch, search = step

    def _streams(self, keeps_codes: bool, progress: Progress | None = None) -> Iterator[Stream]:
        return (Stream(batch, iter([batch])) for batch in self._arrow_batches(keeps_codes, progress))
