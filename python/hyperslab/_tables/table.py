"""The Table class, with its indexes and what is made of a whole table."""

from typing import TYPE_CHECKING, Any, Literal

from .._args.compression import compression_keywords
from .._args.types import Name
from .._core import hooks
from .._core.atomic import create_whole
from .._core.object import copy_attributes
from .._native import Node
from .changes import Changes
from .columns import Columns
from .queries import Queries, Variables
from .sorting import Sorting

if TYPE_CHECKING:
    import dask.dataframe as dd

    from .._core.group import Group


class Table(Queries, Changes, Sorting):
    """A one-dimensional dataset of records, with PyTables' queries.

    `[]` and `dtype` are h5py's, with PyTables' booleans as `uint8`; the methods below give `bool`.
    `start`, `stop` and `step` are those of a slice. `field` picks one column as a plain array, and
    `columns` picks several as records; "a/b" is the field `b` of the nested column `a`.
    """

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
    ) -> "Table":
        """Copies rows and attributes to a group of any file. With `sortby`, the slice is of the sorted rows.

        The table may be larger than memory. `propindexes` gives the copy the same indexes. Other keywords
        are those of `create_table`, and default to this table's chunks and filters.
        """
        from .._core.group import Group

        rows = slice(start, stop, step)
        keywords = _storage_keywords(self, len(range(len(self))[rows]), kwds)

        def build(group: Node) -> Node:
            copy = Group._of(group).create_table(None, self._row_dtype(), **keywords)
            # A new table has labels of its own.
            copy_attributes(self, copy, [name for name in copy.attrs if name != "TITLE" or "title" in kwds])
            copy._append(self._batches(rows) if sortby is None else self._sorted_batches(sortby, rows))
            for column, kind in self._node.indexes() if propindexes else ():
                copy._node.create_index(column, kind or "sorted")
            return copy._node

        return Table._of(create_whole(newparent._node, newname, build))

    def to_dask_dataframe(
        self,
        condition: str | None = None,
        condvars: Variables = None,
        *,
        columns: Columns = None,
        partition_rows: int | None = None,
    ) -> "dd.DataFrame":
        """The rows that satisfy `condition`, indexed by row number. Each task searches `partition_rows`."""
        return hooks.dask.to_dataframe(self, condition, condvars, columns, partition_rows)


def _storage_keywords(table: Table, count: int, given: dict[str, object]) -> dict[str, Any]:
    """Those that store a copy as `table` is stored, except as given."""
    keywords: dict[str, object] = {"fletcher32": table.fletcher32}
    if "compression" not in given:
        keywords |= compression_keywords(table._node.filters())
    if "expectedrows" not in given:
        keywords |= {"expectedrows": max(1, count), "chunks": table.chunks}
    return keywords | given
