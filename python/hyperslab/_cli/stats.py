"""`hyperslab stats`."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import NamedTuple, TypeAlias, TypedDict

import click
import numpy as np

from .. import ColumnTable, Dataset, File, configure
from .._args.types import Name
from .._core.object import DATASET, GROUP
from .._core.progress import counter, progress_bar
from .._core.walk import absolute, joined, walk
from .._native import Node
from .._tables.arrow_records import to_records
from .._tables.reading import in_parts
from .._tools.reports import byte_count
from .items import find_item, version_option
from .output import FILE_ERRORS, explain, json_option, say, say_json, say_table

# The engine spreads a dataset of this size over the cores by itself, and can be interrupted while it does.
_LARGE_BYTES = 4 << 20
# Opening and reading any dataset costs about as much as decoding this many bytes.
_OVERHEAD_BYTES = 32 << 10
_COLUMNS = ("count", "fill", "min", "max", "mean")


class Record(TypedDict, total=False):
    """A dataset, as --json shows it."""

    path: str
    error: str
    count: int
    fill: int
    bytes: int
    min: float | None
    max: float | None
    mean: float | None


class _Column(NamedTuple):
    """Of a column table, whose datasets hold codes, ticks and digits in place of the values."""

    table: ColumnTable
    name: str

    @property
    def nbytes(self) -> int:
        return len(self.table) * self.table._node.column_row_bytes([self.name])

    def statistics(self) -> tuple[int, int, int, float | None, float | None, float | None]:
        table, size = self.table, self.table._batch_rows([self.name], _LARGE_BYTES)
        is_number = table._row_dtype([self.name])[0].kind in "biuf"
        missing, count, total, ends = 0, 0, 0.0, []
        for part in in_parts(range(len(table)), size):
            batch = table._batch(part, [self.name], True)
            [(_, _, column)] = batch.contents()[1]
            nulls = column.nulls()
            missing += 0 if nulls is None else int(nulls.sum())
            if is_number:
                values = np.ma.compressed(to_records(column))
                if len(values := values[values == values]):
                    with np.errstate(all="ignore"):
                        count, total = count + len(values), total + float(values.sum(dtype=np.float64))
                    ends += [values.min().item() * 1, values.max().item() * 1]
        mean = total / count if count else None
        return len(table), missing, self.nbytes, min(ends, default=None), max(ends, default=None), mean


_Item: TypeAlias = Node | _Column | Exception


@click.command()
@click.argument("file", type=click.Path())
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@version_option
@json_option
def stats(file: str, paths: tuple[str, ...], version: str | None, as_json: bool) -> None:
    """Decode every dataset in FILE, or under each PATH, and print its count, minimum, maximum and mean.

    The last three leave out NaN and the declared fill values, which are counted under "fill": those in the
    attributes _FillValue and missing_value, and the dataset's own unless it is zero. What was never written
    is left out of the bytes decoded. In a column table, "fill" counts the missing values.
    Soft and external links are followed only as part of a PATH.

    \b
    Example:
      hyperslab stats scan.h5 /entry/data
    """
    with File(file) as opened:
        started = time.perf_counter()
        found: dict[str, _Item] = {}
        for path in paths or ("/",):
            _find_datasets(opened, path, version, found)
        records = _measure_all(found)
        seconds = time.perf_counter() - started
    decoded = sum(record.get("bytes", 0) for record in records)
    rate = decoded / seconds / 1e9
    failures = [record for record in records if "error" in record]
    if as_json:
        speed = {"bytes": decoded, "seconds": seconds, "gb_per_second": rate}
        say_json({"file": file, "datasets": records} | speed)
    else:
        say_table([["dataset", *_COLUMNS], *(_row(record) for record in records if "error" not in record)])
        say(*(f"{record['path']}  ERROR: {record['error']}" for record in failures))
        say(f"Decoded {byte_count(decoded)} in {seconds:.3f} s: {rate:.2f} GB/s")
    if failures:
        raise click.ClickException(f"{len(failures)} of {len(records)} could not be read")


def _find_datasets(file: File, path: str, version: str | None, found: dict[str, _Item]) -> None:
    """Adds them by their paths, with the errors of what cannot be read."""

    def add(below: Name, item: Node | Exception | None) -> None:
        if isinstance(item, Exception) or (item is not None and item.kind == DATASET):
            found[joined(top, below)] = item
        elif item is not None and (columns := _columns(item)):
            tables.add(item.address)
            found.update((joined(joined(top, below), it.name), it) for it in columns)

    top, tables = absolute(path), set[int]()
    try:
        add("", start := (file[path] if version is None else find_item(file, path, version))._node)
        if start.address not in tables:
            for below, node in walk(
                start, by_name=False, enters=lambda it: it.address not in tables, on_error=add
            ):
                add(below, node)
    except FILE_ERRORS as error:
        found[path] = error


def _columns(node: Node) -> list[_Column]:
    with suppress(*FILE_ERRORS):  # The datasets of a damaged table are measured one by one.
        if node.kind == GROUP and node.is_column_table:
            table = ColumnTable._of(node)
            return [_Column(table, name) for name in table.colnames]
    return []


def _cost(item: _Item) -> int:
    if isinstance(item, Exception):
        return _OVERHEAD_BYTES
    try:
        return _OVERHEAD_BYTES + (Dataset._of(item) if isinstance(item, Node) else item).nbytes
    except FILE_ERRORS:
        return _OVERHEAD_BYTES  # Measuring it will report the error.


def _measure_all(datasets: dict[str, _Item]) -> list[Record]:
    def measure(paths: Sequence[str]) -> list[Record]:
        return [_measure(path, datasets[path]) for path in paths]

    costs = {path: _cost(item) for path, item in datasets.items()}
    small = [path for path, cost in costs.items() if cost < _LARGE_BYTES]
    large = [[path] for path, cost in costs.items() if cost >= _LARGE_BYTES]
    records: dict[str, Record] = {}
    with progress_bar("Decoding") as progress:
        advance, pool = counter(progress, sum(costs.values())), ThreadPoolExecutor(configure()["threads"])
        try:
            for batch in chain(pool.map(measure, _batches(small, costs)), map(measure, large)):
                records.update((record["path"], record) for record in batch)
                advance(sum(costs[record["path"]] for record in batch))
        finally:
            pool.shutdown(cancel_futures=True)
    return [records[path] for path in datasets]


def _batches(paths: list[str], costs: dict[str, int]) -> Iterator[list[str]]:
    start, cost = 0, 0
    for stop, path in enumerate(paths, 1):
        cost += costs[path]
        if cost >= _LARGE_BYTES // 2 or stop == len(paths):
            yield paths[start:stop]
            start, cost = stop, 0


def _measure(path: str, item: _Item) -> Record:
    if isinstance(item, Exception):
        return {"path": path, "error": explain(item)}
    try:
        count, fill, size, least, most, mean = item.statistics()
    except FILE_ERRORS as error:
        return {"path": path, "error": explain(error)}
    record = Record(path=path, count=count, fill=fill, bytes=size, min=least, max=most, mean=mean)
    if not fill:
        del record["fill"]
    return record


def _row(record: Record) -> list[str]:
    values = [record["path"], *(record.get(column, 0) for column in _COLUMNS)]
    return ["-" if it is None else f"{it:.6g}" if isinstance(it, float) else str(it) for it in values]
