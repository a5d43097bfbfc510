"""Reading rows by their numbers, as tables of both layouts do."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .._args.types import Array, DType, Index
from .._core.object import HLObject
from .column_metadata import Meanings
from .columns import Columns

BATCH_BYTES = 8 << 20


class Reading(HLObject):
    """The methods that read rows, on which the others build."""

    __slots__ = ()

    @property
    def nrows(self) -> int:
        """The number of rows."""
        return len(self)

    def read(
        self,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        field: str | None = None,
        *,
        columns: Columns = None,
    ) -> Array:
        """A slice of the rows."""
        return self._read(slice(start, stop, step), field, columns)

    def read_coordinates(self, coords: Index, field: str | None = None, *, columns: Columns = None) -> Array:
        """The rows with these numbers, in this order."""
        is_numbers = isinstance(coords, list) and set(map(type, coords)) == {int}
        return self._read(np.array(coords) if is_numbers else coords, field, columns)

    def col(self, name: str) -> Array:
        """One whole column."""
        return self.read(field=name)

    if TYPE_CHECKING:
        # What each layout has its own of.
        @property
        def colnames(self) -> list[str]: ...
        def __len__(self) -> int: ...
        def _meanings(self) -> Meanings: ...
        def _row_dtype(self, paths: list[str] | None = None) -> DType: ...
        def _read(self, key: Index, field: str | None, columns: Columns) -> Array: ...


def as_slice(rows: range) -> slice:
    return slice(rows.start, None if rows.stop < 0 else rows.stop, rows.step) if rows else slice(0)


def as_triple(rows: range) -> tuple[int, int, int]:
    """An ascending range, with numbers that the engine's integers hold."""
    return (rows.start, rows[-1] + 1, rows.step if len(rows) > 1 else 1) if rows else (0, 0, 1)


def row_numbers(key: object, length: int) -> "range | Array":
    """The rows that a slice, a mask or numbers pick. A range ascends."""
    if key is Ellipsis:
        return range(length)
    if isinstance(key, slice | range):
        rows = range(length)[key] if isinstance(key, slice) else key
        if isinstance(key, slice) and rows.step > 0:
            return rows
        key = np.arange(rows.start, rows.stop, rows.step)
    numbers = np.atleast_1d(key)  # type: ignore[call-overload]
    if numbers.ndim > 1 or (numbers.size and numbers.dtype.kind not in "biu"):
        raise TypeError("Rows are picked by a number, a slice, a list of numbers or one boolean for each row")
    if numbers.dtype == bool:
        if len(numbers) != length:
            raise IndexError(f"The mask has {len(numbers)} booleans for {length} rows")
        return np.flatnonzero(numbers)
    for extreme in (int(numbers.min()), int(numbers.max())) if numbers.size else ():
        if not -length <= extreme < length:
            raise IndexError(f"Index ({extreme}) out of range for a table of {length} rows")
    numbers = numbers.astype(np.int64)
    return np.asarray(np.where(numbers < 0, numbers + length, numbers))


def as_argument(rows: "range | Array") -> "tuple[int, int, int] | Array":
    return as_triple(rows) if isinstance(rows, range) else rows


def in_parts(rows: "range | Array", size: int) -> "Iterator[range | Array]":
    """At least one."""
    return (rows[start : start + size] for start in range(0, max(1, len(rows)), size))
