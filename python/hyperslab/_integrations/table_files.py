"""Parquet and CSV files as Arrow streams."""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from .._core.extras import require
from .._core.progress import Progress, counter
from .csv_files import CsvFormat, read_csv

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_VALUES = 1 << 20
_B = TypeVar("_B", bound=Sized)


def _pyarrow() -> ModuleType:
    return require("pyarrow", "csv", "Importing a table")


@contextmanager
def read_table_file(path: str, csv: CsvFormat, progress: Progress | None) -> Iterator[tuple[object, int]]:
    """The stream, and the number of its rows."""
    pa = _pyarrow()
    with open(path, "rb") as file:
        is_parquet = file.read(4) == b"PAR1" or path.lower().endswith(".parquet")
    try:
        with _parquet(path) if is_parquet else read_csv(path, csv, _BATCH_VALUES) as (schema, batches, count):
            yield pa.RecordBatchReader.from_batches(schema, _counted(batches, count, progress)), count
    except pa.ArrowException as error:
        raise ValueError(f"{path}: {str(error).partition(chr(10))[0]}") from None


def _counted(batches: Iterable[_B], total: int, progress: Progress | None) -> Iterator[_B]:
    advance = counter(progress, total)
    for batch in batches:
        yield batch
        advance(len(batch))


@contextmanager
def _parquet(path: str) -> Iterator[tuple[object, Iterable[Sized], int]]:
    parquet = require("pyarrow.parquet", "csv", "Parquet")
    with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        rows = max(1, _BATCH_VALUES // max(1, file.metadata.num_columns))
        schema, batches, count = file.schema_arrow, file.iter_batches(rows), file.metadata.num_rows
        match (schema.pandas_metadata or {}).get("index_columns"):
            # Of an index with even steps, such as keys from 1 on, pandas stores only the ends.
            case [{"name": str(name), "start": int(start), "stop": int(stop), "step": int(step)}] if (
                step and len(range(start, stop, step)) == count and name not in schema.names
            ):
                schema = schema.remove_metadata().insert(0, _pyarrow().field(name, "int64"))
                batches = _with_keys(batches, schema, start, step)
        yield schema, batches, count


def _with_keys(
    batches: "Iterable[pa.RecordBatch]", schema: "pa.Schema", start: int, step: int
) -> "Iterator[pa.RecordBatch]":
    for batch in batches:
        yield batch.from_arrays([start + step * np.arange(len(batch)), *batch.columns], schema=schema)
        start += step * len(batch)
