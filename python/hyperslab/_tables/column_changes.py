"""Adding and replacing the rows and columns of a column table."""

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, cast

import numpy as np

from .._args.types import Array, Index
from .._core import hooks
from .._core.atomic import computed
from .column_rows import pyarrow
from .column_search import ColumnQueries
from .columns import steps
from .reading import row_numbers
from .removal import Removal

if TYPE_CHECKING:
    import pyarrow as pa


def arrow_modules() -> tuple[ModuleType, ModuleType]:
    """They need pyarrow, which reading does not."""
    pyarrow()
    from . import arrow_fitting, arrow_input

    return arrow_input, arrow_fitting


def split_key(key: Index) -> tuple[Index, list[str]]:
    """The rows and the columns that a subscript names."""
    given = key if isinstance(key, tuple) else (key,)
    parts = [name for part in given for name in _unpacked(part)]
    rows = [part for part in parts if not isinstance(part, str) and part is not Ellipsis]
    if len(rows) > 1:
        raise IndexError(f"{len(rows)} indexing arguments for 1 dimensions")
    return rows[0] if rows else slice(None), [part for part in parts if isinstance(part, str)]


def _unpacked(part: Index) -> list[Index]:
    """A list of names counts as those names."""
    return part if isinstance(part, list) and part and all(isinstance(it, str) for it in part) else [part]


class ColumnChanges(ColumnQueries, Removal):
    """The methods of `ColumnTable` that change it."""

    __slots__ = ()

    def __setitem__(self, key: Index, value: object) -> None:
        rows, names = split_key(key)
        value = value if hasattr(value, "iloc") or hasattr(value, "__arrow_c_stream__") else _ready(value)
        fields = getattr(getattr(value, "dtype", None), "names", None) or ()
        if len(names) == 1 and names[0] not in fields and not hasattr(value, "columns"):
            is_one = (
                isinstance(rows, int | np.integer)
                or isinstance(value, str | bytes | dict | np.void)
                or not np.iterable(value)
            )
            value = {
                names[0]: (np.asanyarray(value)[np.newaxis] if isinstance(value, np.ndarray) else [value])
                if is_one
                else value
            }
        self._modify(lambda _: rows, value, names or list(fields) or None, repeats=True)

    def append(self, rows: object) -> None:
        """Adds a DataFrame, an Arrow stream, a dict of columns, records or tuples: all of it, or no row."""
        if hasattr(rows, "__arrow_c_stream__") and not hasattr(rows, "iloc"):
            with hooks.arrow.drained(rows) as stream:
                self._append_whole(arrow_modules()[0].tables(stream, None))
        else:
            self._append_whole(iter(list(arrow_modules()[0].tables(rows, self._model().schema))))

    def modify_rows(
        self, start: int | None = None, stop: int | None = None, step: int | None = None, rows: object = None
    ) -> int:
        """Replaces rows, and returns their number. Without `stop`, it is that of `rows`."""
        return self._modify(lambda count: self._span(start, stop, step, count), rows, None)

    def modify_coordinates(self, coords: Index, rows: object) -> int:
        """Replaces the rows with these numbers, and returns how many they are."""
        ready = cast(Index, computed(coords))
        return self._modify(lambda _: ready, rows, None)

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
        values = [column] if isinstance(column, str | bytes) or not np.iterable(column) else column
        return self._modify(lambda count: self._span(start, stop, step, count), {colname: values}, [colname])

    def add_column(self, name: str, values: object) -> None:
        """Adds a last column with a value for each row, in their order. No other column is touched."""
        inputs, fitting = arrow_modules()
        self._node.add_columns(inputs.as_stream(fitting.storable(next(inputs.tables({name: values}, None)))))

    def remove_column(self, name: str) -> None:
        """Removes a column and its index. No other column is touched."""
        self._node.remove_column(name)

    def _span(self, start: int | None, stop: int | None, step: int | None, count: int) -> range:
        return range(len(self))[start:stop:step][: count if stop is None else None]

    def _append(self, tables: "Iterator[pa.Table]") -> None:
        inputs, fitting = arrow_modules()
        for table in tables:
            model = self._model()
            table = fitting.without_numbering(table, model.schema, lambda count: len(self) + np.arange(count))
            self._node.append_columns(inputs.as_stream(fitting.fitted(table, model)))

    def _append_whole(self, tables: "Iterator[pa.Table]") -> None:
        """Under the lock, the rows past the old length can only be this call's."""
        with self._node.exclusive():
            length = len(self)
            try:
                self._append(tables)
            except BaseException:
                self.remove_rows(length)
                raise

    def _modify(
        self, key_for: Callable[[int], Index], rows: object, names: list[str] | None, repeats: bool = False
    ) -> int:
        """`key_for` picks the rows, given how many are new. With `repeats`, one new row replaces them all."""
        inputs, fitting = arrow_modules()
        table = pyarrow().concat_tables(inputs.tables(rows, self._model(names).schema))
        with self._node.exclusive():
            model, picked = self._model(names), row_numbers(key_for(len(table)), len(self))
            numbers = (
                np.arange(picked.start, picked.stop, picked.step) if isinstance(picked, range) else picked
            )
            table = fitting.fitted(fitting.without_numbering(table, model.schema, lambda _: numbers), model)
            if repeats and len(table) == 1 and len(numbers) != 1:
                table = fitting.repeated(table, len(numbers))
            if len(table) != len(numbers):
                raise ValueError(f"{len(table)} new values were given for {len(numbers)} rows of the table")
            if inner := [path for path in table.schema.names if path not in self.colnames]:
                table = self._with_structs(table, inner, numbers)
            self._node.modify_columns(numbers, inputs.as_stream(table, is_one_batch=True))
        return len(numbers)

    def _with_structs(self, table: "pa.Table", paths: list[str], rows: Array) -> "pa.Table":
        """Puts the columns that are fields into the structs that these rows have."""
        from .arrow_types import whole, with_field

        dtype = self._row_dtype()
        columns = {name: whole(table[name]) for name in table.schema.names}
        for path in paths:
            name, *inner = steps(dtype, path) or [path]
            old = columns[name] if name in columns else whole(self._arrow(rows, [name])[0])
            columns[name] = with_field(old, inner, columns.pop(path))
        return pyarrow().table(columns)


def _ready(value: object) -> object:
    return value if np.ma.isMaskedArray(value) or hasattr(value, "factorize") else computed(value)
