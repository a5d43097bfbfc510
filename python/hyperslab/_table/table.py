"""The Table class."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _changes, _native, _transfer
from .._aliases import Array, DType, Name
from .._values import for_dtype, from_columns
from . import dataframes, sorting, sources
from .columns import chosen, steps
from .indexes import Indexes, explain
from .matches import Matches

if TYPE_CHECKING:
    from .._group import Group

Variables = Mapping[str, Any] | None
Columns = Sequence[str] | None


class Table(Indexes):
    """A one-dimensional dataset of records, with PyTables' queries.

    `[]` and `dtype` are h5py's, with PyTables' booleans as `uint8`; the methods below give them as `bool`.
    `start`, `stop` and `step` are those of a slice. `field` picks one column as a plain array, and
    `columns` picks several as records; "a/b" is the field `b` of the nested column `a`.
    """

    __slots__ = ()

    @property
    def nrows(self) -> int:
        return len(self)

    @property
    def colnames(self) -> list[str]:
        return list(self._row_dtype().names or ())

    def read(
        self,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        field: str | None = None,
        *,
        columns: Columns = None,
    ) -> Array:
        return self._read(slice(start, stop, step), field, columns)

    def read_coordinates(self, coords: Any, field: str | None = None, *, columns: Columns = None) -> Array:
        """The rows with these numbers, in this order."""
        return self._read(coords, field, columns)

    def col(self, name: str) -> Array:
        """One whole column."""
        return self.read(field=name)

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
        rows = slice(start, stop, step)
        records = self._search(condition, condvars, rows, chosen(field, columns), limit).records()
        return records if field is None else records[field]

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
        return self._search(condition, condvars, slice(start, stop, step), None, limit).numbers()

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
        return self._search(condition, condvars, slice(start, stop, step), None, limit).count()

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
    ) -> Matches:
        """An iterator over the matching rows, which also gives batches, a DataFrame or an Arrow stream."""
        rows = slice(start, stop, step)
        return Matches(self._search(condition, condvars, rows, chosen(None, columns), limit))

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
        return explain(self._search(condition, condvars, slice(start, stop, step), None, limit))

    def read_sorted(
        self,
        sortby: str,
        checkCSI: bool = False,
        field: str | None = None,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        columns: Columns = None,
    ) -> Array:
        """A slice of the rows in the order of a column: NaN last, and equal values by row.

        A sorted index saves the sort. The order is always complete, whatever `checkCSI` is.
        """
        rows = sorting.order(self, sortby, slice(start, stop, step)).take(len(self))
        return self._read(rows, field, columns)

    def itersorted(
        self,
        sortby: str,
        checkCSI: bool = False,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        columns: Columns = None,
    ) -> Iterator[Any]:
        """Like `read_sorted`, a row at a time and in bounded memory. The order is fixed by this call."""
        size = self._row_dtype(chosen(None, columns)).itemsize
        order = sorting.order(self, sortby, slice(start, stop, step))
        return sorting.iterate(order, lambda rows: self._read(rows, None, columns), size)

    def copy(
        self,
        newparent: "Group",
        newname: Name,
        *,
        sortby: str | None = None,
        propindexes: bool = False,
        **kwds: Any,
    ) -> "Table":
        """Copies the rows and attributes to a group of any file, in the order of `sortby` if it is given.

        The table may be larger than memory. `propindexes` gives the copy the same indexes. Other keywords
        are those of `create_table`, and default to this table's chunks and filters.
        """
        dtype = self._row_dtype()
        copy = newparent.create_table(newname, dtype, **sorting.storage_keywords(self, kwds))
        try:
            sorting.copy_attributes(self, copy, keep_title="title" not in kwds)
            if sortby is None:
                copy._append(self._batches())
            else:
                copy._append(sorting.batches(_native.SortedRecords(self._node, sortby), dtype.itemsize))
            for column, kind in self._node.indexes() if propindexes else ():
                copy._node.create_index(column, kind or "sorted")
        except BaseException:
            del newparent[newname]
            raise
        return copy

    def to_pandas(
        self,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        columns: Columns = None,
    ) -> Any:
        """The rows as a DataFrame. For those that match a condition, use `where(...).to_pandas()`."""
        return dataframes.to_pandas(self.read(start, stop, step, columns=columns))

    def to_dask_dataframe(
        self,
        condition: str | None = None,
        condvars: Variables = None,
        *,
        columns: Columns = None,
        partition_rows: int | None = None,
    ) -> Any:
        """The rows that satisfy `condition`, indexed by row number. Each task searches `partition_rows`."""
        from .. import _dask

        return _dask.to_dataframe(self, condition, condvars, columns, partition_rows)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Streams all rows to DuckDB, Polars, pyarrow and others. Needs pyarrow."""
        return self.where("True").__arrow_c_stream__(requested_schema)

    def append(self, rows: Any, axis: int = 0) -> None:
        """Adds records, tuples, a dict of columns, a DataFrame or an Arrow stream: all of it, or nothing."""
        if axis not in (0, -1):
            raise ValueError(f"Cannot append along axis {axis} of a table")
        self._append(sources.batches(rows))

    def modify_rows(
        self, start: int | None = None, stop: int | None = None, step: int | None = None, rows: Any = None
    ) -> int:
        """Replaces rows, and returns their number. Without `stop`, it is that of `rows`."""
        records = self._records(rows)
        return self._write(self._span(start, stop, step, len(records)), records)

    def modify_coordinates(self, coords: Any, rows: Any) -> int:
        """Replaces the rows with these numbers, and returns how many they are."""
        return self._write(coords, self._records(rows))

    def modify_column(
        self,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        column: Any = None,
        colname: str | None = None,
    ) -> int:
        """Like `modify_rows`, for the values of one column."""
        if column is None or colname is None:
            raise TypeError("modify_column needs column and colname")
        dtype = self._row_dtype([colname])[colname]
        values = sources.as_records(column, dtype) if dtype.names else for_dtype(column, dtype)
        values = values[np.newaxis] if values.ndim == dtype.ndim else values
        for name in reversed(steps(self._row_dtype(), colname) or ()):
            values = from_columns({name: values}, values.shape[:1])
        return self._write(self._span(start, stop, step, len(values)), values)

    def remove_rows(self, start: int | None = None, stop: int | None = None, step: int | None = None) -> int:
        """Removes rows, moves the later ones up, and returns how many went."""
        rows = range(len(self))[start:stop:step]
        if rows:
            rows = rows if rows.step > 0 else rows[::-1]
            _native.remove_rows(self._node, _triple(rows))
            _changes.note()
        return len(rows)

    def remove_row(self, n: int) -> None:
        row = range(len(self))[n]
        self.remove_rows(row, row + 1)

    def _row_dtype(self, paths: list[str] | None = None) -> DType:
        return _native.row_dtype(self._node, paths)

    def _search(
        self, condition: str, variables: Variables, rows: slice, paths: list[str] | None, limit: int | None
    ) -> _native.Search:
        if limit is not None and operator.index(limit) < 0:
            raise ValueError(f"limit cannot be negative: {limit}")
        span = range(len(self))[rows]
        if span.step < 0:
            raise ValueError("A query's step must be positive")
        limit = None if limit is None else min(limit, len(span))
        return _native.Search(self._node, condition, variables, _triple(span), paths, limit)

    def _read(self, key: Any, field: str | None, columns: Columns) -> Array:
        dtype, paths = self._row_dtype(), chosen(field, columns)
        if paths is None:
            return np.asarray(_transfer.read(self._node, (key,), dtype))
        wanted = self._row_dtype(paths)
        routes = [steps(dtype, path) or [] for path in paths]
        roots = _transfer.fields_dtype(dtype, list(dict.fromkeys(route[0] for route in routes)))
        records = np.asarray(_transfer.read(self._node, (key,), roots))
        if roots.names != wanted.names:
            parts = (reduce(lambda part, name: part[name], route, records) for route in routes)
            records = from_columns(dict(zip(paths, parts, strict=True)), records.shape)
        return records if field is None else records[field]

    def _batches(self) -> Iterator[Array]:
        return self.where("True")._batches()

    def _append(self, batches: Iterable[sources.Batch]) -> None:
        dtype, length, has_grown = self._row_dtype(), len(self), False
        try:
            for batch in batches:
                self._node.append(sources.as_records(batch, dtype), 0)
                has_grown = True
        except BaseException:
            if has_grown:
                self.resize((length,))
            raise

    def _records(self, rows: Any) -> Array:
        if rows is None:
            raise TypeError("The new rows are missing")
        dtype = self._row_dtype()
        parts = [sources.as_records(batch, dtype) for batch in sources.batches(rows)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _span(self, start: int | None, stop: int | None, step: int | None, count: int) -> slice:
        if stop is not None:
            return slice(start, stop, step)
        rows = range(len(self))[start::step][:count]
        return slice(rows.start, None if rows.stop < 0 else rows.stop, rows.step) if rows else slice(0)

    def _write(self, key: Any, records: Array) -> int:
        count = _transfer.plan_key(self._node, (key,)).size
        if count != len(records):
            raise ValueError(f"{len(records)} new values were given for {count} rows of the table")
        _transfer.write(self._node, (key,), records)
        return count


def _triple(rows: range) -> tuple[int, int, int]:
    """An ascending range, with numbers that the engine's integers hold."""
    return (rows.start, rows[-1] + 1, rows.step if len(rows) > 1 else 1) if rows else (0, 0, 1)
