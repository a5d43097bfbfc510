"""The ColumnTable class, and making one."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .._args.types import Array, DType, Index, Name
from .._core import hooks
from .._core.atomic import create_whole
from .._core.object import GROUP
from .._native import Node
from .arrow_stream import Stream
from .column_changes import ColumnChanges, arrow_modules, split_key
from .column_rows import WHOLE_BYTES, pyarrow
from .column_storage import Storage
from .reading import in_parts, row_numbers
from .sorting import Sorting
from .whole import Whole

if TYPE_CHECKING:
    import pyarrow as pa


class ColumnTable(ColumnChanges, Sorting, Whole):
    """A table with a dataset for each column, which holds a DataFrame or an Arrow table exactly.

    It has the methods of `Table`. In NumPy's results a missing value is NaN, NaT or None; if an integer or
    a boolean is missing, the result is a masked array.
    """

    __slots__ = ()
    _KIND = GROUP

    @property
    def dtype(self) -> DType:
        """The type of the records that NumPy's results have."""
        return self._row_dtype()

    @property
    def shape(self) -> tuple[int]:
        """The number of rows, in a tuple."""
        return (len(self),)

    @property
    def ndim(self) -> int:
        """Always 1."""
        return 1

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self)

    @property
    def group(self) -> "hooks.group.Group":
        """The same object as a group, whose members are the columns as they are stored."""
        return hooks.group.Group._of(self._node)

    def __getitem__(self, key: Index) -> Any:
        rows, names = split_key(key)
        records = self._read(rows, names[0] if len(names) == 1 else None, names if len(names) > 1 else None)
        return records[()] if records.ndim == 0 else records

    def __iter__(self) -> Iterator[np.void]:
        return iter(self.where("True"))

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("A table cannot be read without a copy")
        records = self.read()
        if np.ma.isMaskedArray(records):
            raise ValueError(
                "Some integers or booleans are missing, which a plain array cannot show; use read()"
            )
        return records if dtype is None else records.astype(dtype)

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 column table>"
        label = "(anonymous)" if self.name is None else f'"{self._base_name()}"'
        return f"<HDF5 column table {label}: {len(self)} rows, {len(self.colnames)} columns>"

    def _in_order(self, rows: slice, sortby: str | None) -> Stream:
        """All of the rows in large batches, as each batch of sorted rows may take a pass over the table."""
        if sortby is None:
            parts = in_parts(row_numbers(rows, len(self)), self._batch_rows(None, WHOLE_BYTES // 16))
        else:
            order, size = self._order(sortby, rows), self._batch_rows(None, WHOLE_BYTES // 4)
            parts = itertools.chain(
                [range(0)], itertools.takewhile(len, map(order.take, itertools.repeat(size)))
            )
        return Stream(self._batch(range(0), None), (self._batch(part, None) for part in parts))

    def _layout_attributes(self) -> set[str]:
        own = {name for name in self.attrs if str(name).startswith("hyperslab_")}
        return own | {"CLASS", "VERSION", "NROWS", "column-order", "GENERATION", "INDEX_COLUMNS", "_index"}


def create_column_table(
    parent: Node, name: Name | None, data: object, dtype: DType | None, title: str, storage: Storage
) -> ColumnTable:
    inputs, fitting = arrow_modules()
    model = None if dtype is None else next(inputs.tables(np.empty(0, dtype), None))
    tables: Iterator[pa.Table] = (
        iter(()) if data is None else inputs.tables(data, None if model is None else model.schema)
    )
    first = fitting.storable(
        fitting.without_numbering(next(tables), None, np.arange) if model is None else model
    )

    def build(group: Node) -> Node:
        table = ColumnTable._of(
            group.create_columns(pyarrow().RecordBatchReader.from_batches(first.schema, []), title, *storage)
        )
        table._node.append_columns(inputs.as_stream(first))
        table._append(tables)
        return table._node

    return ColumnTable._of(create_whole(parent, name, build))
