"""Cuts datasets and tables into Dask's blocks and partitions."""

import copy
import math
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..._args.types import Array, Shape
from ..._core.dataset import Dataset
from ..._core.extras import require
from ..._tables import ColumnTable, Table
from ..._tables.columns import chosen, quoted
from ..._tables.dataframes import to_pandas
from .identity import Pinned, token

if TYPE_CHECKING:
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd


def to_array(dataset: Dataset, chunks: object) -> "da.Array":
    array = require("dask.array", "dask", "A Dask array")
    if dataset.shape is None:
        raise TypeError(f"{dataset.name} is empty: it has no shape")
    if chunks is None:
        chunks = _aligned_block(dataset)
    # NumPy turns the axes of an array type into axes of the result, which Dask would not expect.
    if dataset.dtype.subdtype:
        raise TypeError(f"Dask has no equivalent of the array type {dataset.dtype}")
    name = "hyperslab-" + require("dask.base", "dask", "A Dask array").tokenize(dataset, chunks)
    meta = np.empty((0,) * dataset.ndim, dataset.dtype)
    # Without fancy=False Dask would push lists down into `[]`, and expect NumPy's order of axes.
    result: da.Array = array.from_array(
        Pinned(dataset), chunks, name=name, lock=False, fancy=False, meta=meta
    )
    return result


def _block_bytes() -> int:
    dask = require("dask", "dask", "A Dask collection")
    return int(dask.utils.parse_bytes(dask.config.get("array.chunk-size", "128MiB")))


def _aligned_block(dataset: Dataset) -> Shape:
    """Whole chunks, joined along the last axes first, up to Dask's `array.chunk-size`."""
    limit = _block_bytes() // dataset.dtype.itemsize
    shape = [max(size, 1) for size in dataset.shape]
    block = list(map(min, dataset.chunks or (1,) * len(shape), shape))
    for axis in reversed(range(len(shape))):
        block[axis] = min(shape[axis], block[axis] * max(1, limit // math.prod(block)))
    return tuple(block)


def to_dataframe(
    table: Table | ColumnTable,
    condition: str | None,
    condvars: Mapping[str, object] | None,
    columns: Sequence[str] | None,
    partition_rows: int | None,
) -> "dd.DataFrame":
    dataframe = require("dask.dataframe", "dask", "A Dask DataFrame")
    size = _partition_rows(table) if partition_rows is None else operator.index(partition_rows)
    if size < 1:
        raise ValueError(f"partition_rows must be positive, not {size}")
    if condition is not None:
        table.count_where(condition, condvars, stop=0)  # A bad condition fails here, not on a worker.
    length = len(table)
    starts = range(0, max(length, 1), size)
    read = _Partitions(table, condition, copy.deepcopy(dict(condvars or {})), _empty_frame(table, columns))
    # Dask would otherwise turn bytes and arrays in object columns into their printed form.
    with require("dask", "dask", "A Dask DataFrame").config.set({"dataframe.convert-string": False}):
        result: dd.DataFrame = dataframe.from_map(
            read,
            [range(start, min(start + size, length)) for start in starts],
            meta=read.empty,
            divisions=(*starts, max(length - 1, 0)),
            label="hyperslab",
            enforce_metadata=False,
        )
    return result


def _partition_rows(table: Table | ColumnTable) -> int:
    return _aligned_block(table)[0] if isinstance(table, Table) else table._batch_rows(None, _block_bytes())


def _empty_frame(table: Table | ColumnTable, columns: Sequence[str] | None) -> "pd.DataFrame":
    if isinstance(table, Table):
        frame = table.to_pandas(0, 0, columns=columns)
    else:
        frame = table._plain_frame(range(0), chosen(None, columns))
        # Every partition must have the type that a missing value in any of them asks for.
        whole = (
            name
            for name, dtype in frame.dtypes.items()
            if isinstance(dtype, np.dtype) and dtype.kind in "biu"
        )
        gaps = [name for name in whole if table.count_where(f"{quoted(name)} is null", limit=1)]
        frame = frame.astype({name: frame[name].convert_dtypes().dtype for name in gaps})
    frame = frame.set_axis(np.empty(0, np.int64))
    # A partition can hold values that were added later. Dask can only order categories that it knows.
    unordered = [name for name, column in frame.select_dtypes("category").items() if not column.cat.ordered]
    return require("dask.dataframe.utils", "dask", "A Dask DataFrame").clear_known_categories(
        frame, unordered
    )


class _Partitions:
    """Reads the matches in a range of rows. Dask passes `columns` when it needs only some."""

    def __init__(
        self,
        table: Table | ColumnTable,
        condition: str | None,
        condvars: dict[str, object],
        empty: "pd.DataFrame",
    ) -> None:
        self._table = Pinned(table)
        self._condition = condition
        self._condvars = condvars
        self.empty = empty
        self._token = token(table), condition, condvars, list(empty.columns)

    def __dask_tokenize__(self) -> object:
        return require("dask.base", "dask", "A Dask DataFrame").tokenize(self._token)

    def __call__(self, rows: range, columns: Sequence[str] | None = None) -> "pd.DataFrame":
        table = self._table.get()
        empty = self.empty if columns is None else self.empty[list(columns)]
        key: slice | Array = slice(rows.start, rows.stop)
        if self._condition is None:
            numbers = np.arange(rows.start, rows.stop)
        else:
            key = numbers = table.get_where_list(
                self._condition, self._condvars, start=rows.start, stop=rows.stop
            )
        if empty.columns.empty:
            return empty.reindex(numbers)
        if isinstance(table, ColumnTable):
            frame = table._plain_frame(rows if self._condition is None else numbers, list(empty.columns))
            widened = {
                name: dtype
                for name, dtype in empty.dtypes.items()
                if dtype.kind in "biu" and dtype != frame[name].dtype
            }
            return frame.astype(widened).set_axis(numbers)
        records = table.read_coordinates(key, columns=list(empty.columns))
        return to_pandas(records, table._meanings()).set_axis(numbers)
