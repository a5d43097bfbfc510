"""Removing rows from a table of either layout."""

from typing import cast

from .. import _native
from .._args.types import Index
from .._core.atomic import computed
from .queries import Queries, Variables
from .reading import as_argument, row_numbers


class Removal(Queries):
    """The methods that remove rows. Later rows move up, and so are written again."""

    __slots__ = ()

    def remove_rows(self, start: int | None = None, stop: int | None = None, step: int | None = None) -> int:
        """Removes a slice of the rows, and returns how many went."""
        with self._node.exclusive():
            rows = range(len(self))[start:stop:step]
            return (
                _native.remove_rows(self._node, as_argument(rows[:: 1 if rows.step > 0 else -1]))
                if rows
                else 0
            )

    def remove_row(self, n: int) -> None:
        """Removes one row."""
        with self._node.exclusive():
            row = range(len(self))[n]
            self.remove_rows(row, row + 1)

    def remove_coordinates(self, coords: Index) -> int:
        """Removes the rows with these numbers, or those where a mask is true, and returns how many went."""
        coords = cast(Index, computed(coords))
        with self._node.exclusive():
            rows = row_numbers(coords, len(self))
            return _native.remove_rows(self._node, as_argument(rows)) if len(rows) else 0

    def remove_where(self, condition: str, condvars: Variables = None) -> int:
        """Removes the rows that satisfy `condition`, and returns how many went."""
        variables = None if condvars is None else dict(condvars)
        with self._node.exclusive():
            return self.remove_coordinates(self.get_where_list(condition, variables))
