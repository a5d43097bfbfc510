"""Making and keeping a table's indexes."""

from typing import Literal

from .._core.dataset import Dataset


class Indexes(Dataset):
    """The methods of `Table` that manage its indexes."""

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
