"""A table's conditions on a pandas store, in either format and on any column."""

import io
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..._args.types import Array
from ..._core.extras import require
from ..._core.file import File
from ..._core.group import Group
from ..._core.progress import Progress
from ..._tables import Table, dataframes
from ..._tables.column_metadata import PLAIN, Meaning
from . import store
from .selection import Request

_BATCH_BYTES = 16 << 20


class StoreSearch:
    """The index is a column too. In a condition, missing text is empty."""

    def __init__(self, group: Group, condition: str, columns: list[str] | None) -> None:
        self._group, self._condition = group, condition
        table = group.get("table")
        # The fixed format can hold its text in one pickle, so it is read at once.
        self._table = table if isinstance(table, Table) else None
        self._whole = self._read(slice(None)) if self._table is None else None
        empty = self._read(slice(0, 0)) if self._whole is None else self._whole.iloc[:0]
        names = list(empty.columns)
        if unknown := [name for name in columns or () if name not in names]:
            raise NameError(f"There is no column {unknown[0]!r}; the columns are {', '.join(names)}")
        self._chosen, self._tested = columns or names, [name for name in names if name in condition]
        self._empty = empty[self._chosen]
        try:
            self._matching(empty)
        except NameError:
            self._tested = names  # Then the message can name the nearest.
            self._matching(empty)

    def _read(self, rows: slice, numbers: "Array | None" = None) -> pd.DataFrame:
        found = store.read(self._group, ".", Request(where=numbers, rows=rows))
        frame = found.to_frame(found.name or "values") if isinstance(found, pd.Series) else found
        frame = frame.reset_index(allow_duplicates=True)
        names = ["/".join(filter(None, map(str, it))) if isinstance(it, tuple) else str(it) for it in frame]
        if len(set(names)) < len(names):
            raise ValueError(f"{self._group.name}: two columns have the same name")
        return frame.set_axis(names, axis=1)

    def _matching(self, frame: pd.DataFrame) -> pd.DataFrame:
        tested = {name: _storable(frame[name]) for name in self._tested} or {" ": np.zeros(len(frame), bool)}
        with File(io.BytesIO(), "w") as scratch:
            return frame.iloc[scratch.create_table("rows", tested).get_where_list(self._condition)]

    def _batches(self, progress: Progress | None) -> Iterator[pd.DataFrame]:
        if self._table is None:
            yield self._whole
            return
        step, total = max(1, _BATCH_BYTES // self._table.dtype.itemsize), len(self._table)
        for start in range(0, total, step):
            yield self._read(slice(start, start + step))
            if progress is not None:
                progress(min(start + step, total), total)

    def _frames(self, limit: int | None, progress: Progress | None) -> Iterator[pd.DataFrame]:
        yield self._empty
        for frame in self._batches(progress):
            yield (found := self._matching(frame).iloc[:limit][self._chosen])
            if limit is not None and (limit := limit - len(found)) == 0:
                return

    def stored_rows(self) -> int:
        return sum(map(len, self._batches(None))) if self._table is None else len(self._table)

    def columns_at(self, numbers: Array) -> list[tuple[str, Array, Meaning]]:
        """Those rows, whether or not they match."""
        frame = self._read(slice(None), numbers) if self._whole is None else self._whole.iloc[numbers]
        return [(name, *_shown(name, frame[name])) for name in self._chosen]

    def count(self, limit: int | None) -> int:
        return sum(map(len, self._frames(limit, None)))

    def columns(
        self, limit: int | None, progress: Progress | None
    ) -> Iterator[list[tuple[str, Array, Meaning]]]:
        for frame in self._frames(limit, progress):
            yield [(name, *_shown(name, frame[name])) for name in frame]

    def arrow(self, limit: int | None, progress: Progress | None) -> Iterator[object]:
        pa = require("pyarrow", "tables", "Parquet")
        for frame in self._frames(limit, progress):
            # Without rows, a column of objects would have no type.
            texts = {
                name: "string" for name in frame if _is_text(frame[name]) and frame[name].dtype == object
            }
            yield pa.Table.from_pandas(frame.astype(texts), preserve_index=False)


def _is_text(column: pd.Series) -> bool:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return values.dtype.kind == "O" and pd.api.types.infer_dtype(values) in ("string", "empty")


def _storable(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    if _is_text(column):
        return column.astype(object).where(column.notna(), "")
    is_whole = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind in "iub"
    return column.astype(float) if is_whole and column.hasnans else column


def _shown(name: str, column: pd.Series) -> tuple[Array, Meaning]:
    """Numbers and times as an array of those, and all else as objects, with None for a missing one."""
    kind = getattr(column.dtype, "categories", column).dtype.kind
    if kind in "fcMm" or (kind in "biu" and not column.hasnans):
        meanings: dict[str, Meaning] = {}
        return dataframes.read_column(name, column, meanings), meanings[name]
    return np.where(column.isna(), np.array(None), column.astype(object).to_numpy()), PLAIN
