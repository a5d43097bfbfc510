"""Reading a column table's rows."""

from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from .._args.types import Array, DType, Index
from .._core.atomic import in_one_state
from .._core.extras import require
from .._native import ArrowColumn
from . import arrow_records
from .arrow_stream import Stream
from .column_metadata import Meanings, index_names
from .columns import Columns, chosen
from .queries import Queries
from .reading import as_argument, in_parts, row_numbers

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# What a batch of a whole read takes, which must keep its offsets below 2 GiB.
WHOLE_BYTES = 512 << 20


def pyarrow() -> ModuleType:
    return require("pyarrow", "tables", "This use of a column table")


def _frames() -> ModuleType:
    pyarrow(), require("pandas", "tables", "A DataFrame")
    from . import arrow_frames

    return arrow_frames


class ColumnRows(Queries):
    """The methods of `ColumnTable` that read rows."""

    __slots__ = ()

    def __len__(self) -> int:
        return self._node.table_rows

    @property
    def colnames(self) -> list[str]:
        """The names of the columns, without those inside nested ones."""
        return self._node.column_names

    def to_pandas(
        self,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        columns: Columns = None,
    ) -> "pd.DataFrame":
        """The rows as a DataFrame with the stored index. A level that `columns` names stays a column."""
        rows = slice(start, stop, step)
        return in_one_state(
            self._node, lambda: self._frame(row_numbers(rows, len(self)), chosen(None, columns))
        )

    def _batch(
        self, rows: "range | Array", paths: list[str] | None, keeps_codes: bool = False
    ) -> ArrowColumn:
        return self._node.read_columns(
            self.colnames if paths is None else paths, as_argument(rows), keeps_codes
        )

    def _batch_rows(self, paths: list[str] | None, size: int) -> int:
        """A power of two, so that batches end where chunks do."""
        return 1 << (
            max(1, size // max(1, self._node.column_row_bytes(paths or self.colnames))).bit_length() - 1
        )

    def _arrow(self, rows: "range | Array", paths: list[str] | None) -> "pa.Table":
        batches = [self._batch(part, paths) for part in in_parts(rows, self._batch_rows(paths, WHOLE_BYTES))]
        return pyarrow().RecordBatchReader.from_stream(Stream(batches[0], iter(batches))).read_all()

    def _model(self, paths: list[str] | None = None) -> "pa.RecordBatch":
        """No rows, with the columns' types and categories."""
        batch = self._batch(range(0), paths)
        return pyarrow().RecordBatchReader.from_stream(Stream(batch, iter([batch]))).read_next_batch()

    def _frame(self, rows: "range | Array", paths: list[str] | None) -> "pd.DataFrame":
        frames = _frames()
        index = [] if paths is None else [name for name in self._index_names() if name not in paths]
        table = self._arrow(rows, paths and index + paths)
        return frames.to_frame(table, index_names(table.schema) if paths is None else index)

    def _plain_frame(self, rows: "range | Array", paths: list[str] | None) -> "pd.DataFrame":
        """Every column is one, and has its name for a label."""
        return _frames().to_frame(self._arrow(rows, paths), (), with_labels=False)

    def _index_names(self) -> list[str]:
        return index_names(self._model().schema)

    def _meanings(self) -> Meanings:
        return arrow_records.meanings_of(self._batch(range(0), None))

    def _row_dtype(self, paths: list[str] | None = None) -> DType:
        return arrow_records.to_records(self._batch(range(0), paths)).dtype

    def _read(self, key: Index, field: str | None, columns: Columns) -> Array:
        paths = chosen(field, columns)
        batch = in_one_state(self._node, lambda: self._batch(row_numbers(key, len(self)), paths, True))
        records = arrow_records.to_records(batch)
        if isinstance(key, int | np.integer):
            records = records.reshape(())
        return records if field is None else _unmasked_if_whole(records[field or "f0"])


def _unmasked_if_whole(values: Array) -> Array:
    return values if values.dtype.names or np.ma.is_masked(values) else np.ma.getdata(values)
