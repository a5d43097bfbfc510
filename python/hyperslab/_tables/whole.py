"""What concerns the whole of a table of either layout: its indexes, its copies and other engines."""

from typing import TYPE_CHECKING, Any, Literal, cast

from .._args.types import Name
from .._core import hooks
from .columns import Columns
from .queries import Queries, Variables

if TYPE_CHECKING:
    import dask.dataframe as dd
    import duckdb
    import polars as pl

    from .._core.group import Group


class Whole(Queries):
    __slots__ = ()

    @property
    def indexes(self) -> dict[str, str | None]:
        """The kind of index of each column that has one. It is None for an index that cannot be read."""
        return dict(self._node.indexes())

    def create_index(self, column: str, kind: Literal["sorted", "minmax"] = "sorted") -> None:
        """Indexes a column of numbers, booleans, times or strings. Later changes keep the index right.

        A "sorted" index finds few rows quickly, wherever they are. A "minmax" one is tiny, and helps if
        similar values lie together.
        """
        self._node.create_index(column, kind)

    def remove_index(self, column: str) -> None:
        """Removes the index of a column."""
        self._node.remove_index(column)

    def reindex(self) -> None:
        """Builds the table's indexes anew. Only a damaged one needs that."""
        self._node.reindex()

    def reindex_dirty(self) -> None:
        """Takes all changed rows into the indexes. Call it after another library has written."""
        self._node.update_indexes()

    def copy(
        self,
        newparent: "Group",
        newname: Name,
        *,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        sortby: str | None = None,
        propindexes: bool = False,
        **kwds: Any,
    ) -> Any:
        """Copies rows and attributes to a group of any file. With `sortby`, the slice is of the sorted rows.

        The table may be larger than memory. `propindexes` gives the copy the same indexes. Other keywords
        are those of `create_table`, and default to this table's layout, chunks and filters.
        """
        rows = slice(start, stop, step)
        return hooks.tables.copy_table(
            self._table(), newparent._node, newname, rows, sortby, propindexes, kwds
        )

    def to_dask_dataframe(
        self,
        condition: str | None = None,
        condvars: Variables = None,
        *,
        columns: Columns = None,
        partition_rows: int | None = None,
    ) -> "dd.DataFrame":
        """The rows that satisfy `condition`, indexed by row number. Each task searches `partition_rows`."""
        return hooks.dask.to_dataframe(self._table(), condition, condvars, columns, partition_rows)

    def to_duckdb(self, connection: "duckdb.DuckDBPyConnection | None" = None) -> "duckdb.DuckDBPyRelation":
        """A relation of DuckDB's. A query of it reads only the columns and the rows that it needs."""
        return hooks.engines.to_duckdb(self, connection)

    def to_polars(self) -> "pl.LazyFrame":
        """A lazy frame of Polars'. A query of it reads only the columns and the rows that it needs."""
        return hooks.engines.to_polars(self)

    def _table(self) -> "hooks.tables.Table | hooks.tables.ColumnTable":
        return cast("hooks.tables.Table | hooks.tables.ColumnTable", self)
