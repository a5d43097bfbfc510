"""Reading a dataset of records."""

from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from .. import _native
from .._args.types import Array, DType, Index
from .._args.values import from_columns
from .._core import transfer
from .._core.dataset import Dataset
from . import column_metadata, dataframes
from .column_metadata import Meanings
from .columns import Columns, chosen, steps
from .reading import BATCH_BYTES, Reading, as_slice

if TYPE_CHECKING:
    import pandas as pd


class Rows(Dataset, Reading):
    """The methods of `Table` that read rows, on which the others build."""

    __slots__ = ()

    @property
    def colnames(self) -> list[str]:
        """The names of the columns, without those inside nested ones."""
        return list(self._row_dtype().names or ())

    def to_pandas(
        self,
        start: int | None = None,
        stop: int | None = None,
        step: int | None = None,
        *,
        columns: Columns = None,
    ) -> "pd.DataFrame":
        """The rows as a DataFrame. For those that match a condition, use `where(...).to_pandas()`."""
        return dataframes.to_pandas(self.read(start, stop, step, columns=columns), self._meanings())

    def _meanings(self) -> Meanings:
        return column_metadata.load(self)

    def _row_dtype(self, paths: list[str] | None = None) -> DType:
        return _native.row_dtype(self._node, paths)

    def _read(self, key: Index, field: str | None, columns: Columns) -> Array:
        paths = chosen(field, columns)
        if paths is None:
            found = _native.read_rows(self._node, key)
            if found is None:
                return np.asarray(transfer.read(self._node, (key,), self._row_dtype()))
            return found
        dtype, wanted = self._row_dtype(), self._row_dtype(paths)
        routes = [steps(dtype, path) or [] for path in paths]
        roots = transfer.fields_dtype(dtype, list(dict.fromkeys(route[0] for route in routes)))
        records = np.asarray(transfer.read(self._node, (key,), roots))
        if roots.names != wanted.names:
            parts = (reduce(lambda part, name: part[name], route, records) for route in routes)
            records = from_columns(dict(zip(paths, parts, strict=True)), records.shape)
        return records if field is None else records[field]

    def _batches(self, rows: slice = slice(None)) -> Iterator[Array]:
        """What another table copies from: at least one batch, in the stored types."""
        numbers = range(len(self))[rows]
        size = max(1, BATCH_BYTES // self._row_dtype().itemsize)
        for start in range(0, max(1, len(numbers)), size):
            yield self._read(as_slice(numbers[start : start + size]), None, None)
