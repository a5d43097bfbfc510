"""Making and keeping a table's indexes."""

from typing import Literal

from .. import _names
from .._dataset import Dataset
from .._native import Search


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
        if _names.as_text(self._node.path or "").startswith("/_version_data/"):
            raise ValueError("A table in a version cannot be indexed; queries scan it")
        self._node.create_index(column, kind)

    def remove_index(self, column: str) -> None:
        self._node.remove_index(column)

    def reindex(self) -> None:
        """Builds the table's indexes anew. Only a damaged one needs that."""
        self._node.reindex()

    def reindex_dirty(self) -> None:
        """Takes all changed rows into the indexes. Call it after another library has written."""
        self._node.update_indexes()


def explain(search: Search) -> str:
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
