"""Reading a table in the order of a column."""

from collections.abc import Iterator

import numpy as np

from .. import _native
from .._args.types import Array
from .._core.atomic import in_one_commit
from .columns import Columns, chosen
from .reading import BATCH_BYTES, Reading
from .rows import Rows

# Batches start small, so that the first rows come quickly. Each may take a pass over the table.
_FIRST_BATCH_ROWS = 1024
_GATHER_BYTES = 64 << 20
# What a row's number and its place take while the row is read.
_NUMBER_BYTES = 32


class Sorting(Reading):
    """The methods that give rows in order."""

    __slots__ = ()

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
        """A slice of the rows in the order of a column: NaN and nulls last, and equal values by row.

        A sorted index saves the sort. The order is always complete, whatever `checkCSI` is.
        """
        rows = slice(start, stop, step)
        return in_one_commit(
            self._node, lambda: self._read(self._order(sortby, rows).take(len(self)), field, columns)
        )

    def itersorted(
        self,
        sortby: str,
        checkCSI: bool = False,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        columns: Columns = None,
    ) -> Iterator[np.void]:
        """Like `read_sorted`, a row at a time and in bounded memory. The order is fixed by this call."""
        most = self._rows_to_gather(columns)
        return self._gather(self._order(sortby, slice(start, stop, step)), columns, most)

    def _order(self, column: str, rows: slice) -> _native.Order:
        return _native.Order(self._node, column, *_positions(len(self), rows))

    def _rows_to_gather(self, columns: Columns) -> int:
        return max(1, _GATHER_BYTES // (self._row_dtype(chosen(None, columns)).itemsize + _NUMBER_BYTES))

    def _gather(self, order: _native.Order, columns: Columns, most: int) -> Iterator[np.void]:
        size = min(_FIRST_BATCH_ROWS, most)
        while len(rows := order.take(size)):
            yield from self._read(rows, None, columns)
            size = min(8 * size, most)


class RecordSorting(Rows, Sorting):
    __slots__ = ()

    def _sorted_batches(self, column: str, rows: slice) -> Iterator[Array]:
        """A small part is fetched row by row. Anything larger is cut out of a sort of all the records."""
        skip, step, count, from_end = _positions(len(self), rows)
        if count < min(len(self), self._rows_to_gather(None)):
            yield self._read(self._order(column, rows).take(count), None, None)
            return
        for batch in batches(_native.SortedRecords(self._node, column, from_end), self._row_dtype().itemsize):
            wanted = batch[skip::step][:count]
            skip, count = skip + len(wanted) * step - len(batch), count - len(wanted)
            yield wanted
            if not count:
                return


def _positions(length: int, rows: slice) -> tuple[int, int, int, bool]:
    """How many places a slice skips, its step, its length, and whether it counts from the end."""
    places = range(length)[rows]
    from_end = places.step < 0
    skip = 0 if not places else length - 1 - places.start if from_end else places.start
    return skip, abs(places.step) if len(places) > 1 else 1, len(places), from_end


def batches(records: _native.SortedRecords, row_size: int) -> Iterator[Array]:
    while len(batch := records.take(max(1, BATCH_BYTES // row_size))):
        yield batch
