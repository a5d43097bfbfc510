"""Adding and replacing rows."""

from collections.abc import Iterable
from typing import TypeVar, cast

import numpy as np

from .._args.types import Array, DType, Index
from .._args.values import from_columns
from .._core import hooks, transfer
from .._core.atomic import computed
from . import conversion
from .column_metadata import Described, check_agreement, has_times, with_zones
from .columns import steps
from .conversion import Numbers
from .reading import as_slice
from .rows import Rows

_CHUNKS_TO_UNDO = 6
_B = TypeVar("_B")


class Changes(Rows):
    """The methods of `Table` that change rows."""

    __slots__ = ()

    def __setitem__(self, key: Index, value: object) -> None:
        is_row = type(key) is int and type(value) is tuple
        packed = conversion.packed([value], self.dtype) if is_row else None
        value = value if packed is None else packed.reshape(())
        # Records that are not labelled as a table are assigned to as in h5py.
        is_table, dtype = self._node.has_pytables_labels, self._for(value, self.dtype)
        transfer.write(self._node, key, value, refuse_fractions=is_table, dtype=dtype)

    def append(self, rows: object, axis: int = 0) -> None:
        """Adds records, tuples, a dict of columns, a DataFrame or an Arrow stream: all of it, or nothing."""
        if axis not in (0, -1):
            raise ValueError(f"Cannot append along axis {axis} of a table")
        if hasattr(rows, "_batches"):
            self._append_whole(rows)
        elif hasattr(rows, "__arrow_c_stream__") and not hasattr(rows, "iloc"):
            with hooks.arrow.drained(rows) as stream:
                self._append_whole(stream)
        else:
            self._node.append(self._records(rows, self._next_numbers), 0)

    def modify_rows(
        self, start: int | None = None, stop: int | None = None, step: int | None = None, rows: object = None
    ) -> int:
        """Replaces rows, and returns their number. Without `stop`, it is that of `rows`."""
        records = self._records(rows, lambda count: np.array(range(len(self))[start:stop:step][:count]))
        with self._node.exclusive():
            return self._write(self._span(start, stop, step, len(records)), records)

    def modify_coordinates(self, coords: Index, rows: object) -> int:
        """Replaces the rows with these numbers, and returns how many they are."""
        coords = cast(Index, computed(coords))
        records = self._records(rows, lambda _: np.asarray(coords))
        with self._node.exclusive():
            return self._write(coords, records)

    def modify_column(
        self,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        column: object = None,
        colname: str | None = None,
    ) -> int:
        """Like `modify_rows`, for the values of one column."""
        if column is None or colname is None:
            raise TypeError("modify_column needs column and colname")
        dtype = self._row_dtype([colname])[colname]
        column = self._fitted(conversion.described({colname: column}), self._next_numbers)[colname]
        values = conversion.as_column(colname, column, self._for(column, dtype, colname))
        values = values[np.newaxis] if values.ndim == dtype.ndim else values
        for name in reversed(steps(self._row_dtype(), colname) or ()):
            values = from_columns({name: values}, values.shape[:1])
        with self._node.exclusive():
            return self._write(self._span(start, stop, step, len(values)), values)

    def _append(self, batches: Iterable[object]) -> None:
        for records in self._as_stored(batches, self._next_numbers):
            self._node.append(records, 0)

    def _append_whole(self, source: object) -> None:
        """Under the lock, the rows past the old length can only be this call's."""
        if self._node.handle.is_swmr:
            # Rows cannot be taken back in that mode, so all are converted first.
            self._node.append(self._records(source, self._next_numbers), 0)
            return
        with self._node.exclusive():
            length = len(self)
            # If memory runs out, undoing must still be able to rewrite the last chunk. This is never touched.
            spare = np.empty(_CHUNKS_TO_UNDO * (self.chunks or (0,))[0] * self.dtype.itemsize, np.uint8)
            try:
                self._append(self._batches_of(source))
            except BaseException:
                del spare
                if len(self) > length:
                    self.resize((length,))
                raise

    def _records(self, rows: object, numbers: Numbers) -> Array:
        if rows is None:
            raise TypeError("The new rows are missing")
        parts = list(self._as_stored(self._batches_of(rows), numbers))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _as_stored(self, batches: Iterable[object], numbers: Numbers) -> Iterable[Array]:
        dtype, stored = self._row_dtype(), self.dtype
        return (
            conversion.as_stored(self._fitted(it, numbers), self._for(it, dtype), stored) for it in batches
        )

    def _for(self, values: object, dtype: DType, path: str = "") -> DType:
        """`dtype` with the columns' zones, if these values may need them. Those take a while to load."""
        is_plain = not has_times(dtype) or (isinstance(values, np.ndarray) and values.dtype == dtype)
        return dtype if is_plain else with_zones(dtype, self._meanings(), path)

    def _batches_of(self, rows: object) -> Iterable[object]:
        if hasattr(rows, "_meanings"):
            check_agreement(rows._meanings(), self._meanings())
        return conversion.batches(rows)

    def _fitted(self, batch: _B, numbers: Numbers) -> _B:
        if isinstance(batch, Described):
            conversion.for_table(batch, self.colnames, self._meanings(), numbers)
        return batch

    def _next_numbers(self, count: int) -> Array:
        return len(self) + np.arange(count)

    def _span(self, start: int | None, stop: int | None, step: int | None, count: int) -> slice:
        return as_slice(range(len(self))[start::step][:count]) if stop is None else slice(start, stop, step)

    def _write(self, key: Index, records: Array) -> int:
        count = (
            len(range(len(self))[key])
            if isinstance(key, slice)
            else transfer.plan_key(self._node, (key,)).size
        )
        if count != len(records):
            raise ValueError(f"{len(records)} new values were given for {count} rows of the table")
        transfer.write(self._node, key if isinstance(key, slice) else (key,), records, refuse_fractions=True)
        return count
