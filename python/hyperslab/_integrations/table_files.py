"""Parquet and CSV files as Arrow streams."""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

from .._core.extras import require
from .._core.progress import Progress, counter
from .csv_files import CsvFormat, read_csv

_BATCH_VALUES = 1 << 20
_B = TypeVar("_B", bound=Sized)


@contextmanager
def read_table_file(path: str, csv: CsvFormat, progress: Progress | None) -> Iterator[tuple[object, int]]:
    """The stream, and the number of its rows."""
    pa = require("pyarrow", "csv", "Importing a table")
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
        yield file.schema_arrow, file.iter_batches(rows), file.metadata.num_rows
