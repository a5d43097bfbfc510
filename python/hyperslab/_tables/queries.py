"""Finding the rows that satisfy a condition."""

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING

from .._args.types import Array
from .._args.zones import utc_offset
from .._core.atomic import in_one_commit
from .._native import Search
from .columns import Columns, chosen
from .matches import Found, Searching
from .reading import Reading, as_triple

Variables = Mapping[str, object] | None


class Queries(Reading):
    """The methods that take a condition."""

    __slots__ = ()

    def read_where(
        self,
        condition: str,
        condvars: Variables = None,
        field: str | None = None,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        columns: Columns = None,
        limit: int | None = None,
    ) -> Array:
        """The first `limit` rows that satisfy `condition`, whose variables are in `condvars`."""
        rows, paths = slice(start, stop, step), chosen(field, columns)
        records = in_one_commit(
            self._node, lambda: self._search(condition, condvars, rows, paths, limit).records()
        )
        return records if field is None else records[field or "f0"]

    def get_where_list(
        self,
        condition: str,
        condvars: Variables = None,
        sort: bool = False,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        limit: int | None = None,
    ) -> Array:
        """The numbers of the matching rows. They ascend, whatever `sort` is."""
        rows = slice(start, stop, step)
        return in_one_commit(
            self._node, lambda: self._search(condition, condvars, rows, None, limit).numbers()
        )

    def count_where(
        self,
        condition: str,
        condvars: Variables = None,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        limit: int | None = None,
    ) -> int:
        """How many rows match. A sorted index counts a test of its one column without reading them."""
        rows = slice(start, stop, step)
        return in_one_commit(self._node, lambda: self._search(condition, condvars, rows, None, limit).count())

    def where(
        self,
        condition: str,
        condvars: Variables = None,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        columns: Columns = None,
        limit: int | None = None,
    ) -> Found:
        """An iterator over the matching rows, which also gives batches, a DataFrame or an Arrow stream."""
        rows = slice(start, stop, step)
        return self._matches(self._search(condition, condvars, rows, chosen(None, columns), limit))

    def will_query_use_indexing(self, condition: str, condvars: Variables = None) -> frozenset[str]:
        """The columns whose indexes can narrow the query. `explain` tells whether a scan is quicker."""
        return frozenset(self._search(condition, condvars, slice(None), None, None).usable_indexes())

    def explain(
        self,
        condition: str,
        condvars: Variables = None,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        limit: int | None = None,
    ) -> str:
        """How the query would run, in words that are for people and may change."""
        return _explain(self._search(condition, condvars, slice(start, stop, step), None, limit))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Streams all rows to DuckDB, Polars, pyarrow and others."""
        return self.where("True").__arrow_c_stream__(requested_schema)

    def _find(
        self, condition: str, variables: Variables, rows: slice, paths: list[str] | None, limit: int | None
    ) -> Search:
        if limit is not None and operator.index(limit) < 0:
            raise ValueError(f"limit cannot be negative: {limit}")
        span = range(len(self))[rows]
        if span.step < 0:
            raise ValueError("A query's step must be positive")
        limit = None if limit is None else min(limit, len(span))
        return Search(
            self._node, condition, variables, as_triple(span), paths, limit, self._zones, utc_offset
        )

    def _zones(self) -> list[tuple[str, str]]:
        """The paths and zones of the columns whose stored types do not tell them."""
        return []

    if TYPE_CHECKING:
        # What each layout has its own of.
        def _search(
            self,
            condition: str,
            variables: Variables,
            rows: slice,
            paths: list[str] | None,
            limit: int | None,
        ) -> Searching: ...
        def _matches(self, search: Searching) -> Found: ...


def _explain(search: Searching) -> str:
    tested, changed, uses = search.plan()
    if uses is None:
        usable = ", ".join(search.usable_indexes())
        reason = f"that is quicker than an index ({usable})" if usable else "no index applies"
        return f"Scan {search.rows_left:,} rows: {reason}"
    lines = [f"Test {tested:,} of {search.rows_left:,} rows"]
    lines += [f"  {column}: {rows:,} rows by {kind} lookup" for column, kind, rows in uses]
    if changed:
        lines.append(f"  {changed:,} rows that are not indexed yet")
    return "\n".join(lines)
