"""`hyperslab stats`."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import click

from .. import Dataset, File, configure
from .output import FILE_ERRORS, byte_count, explain, json_option, progress, say, say_json, say_table
from .tree import Entry, entries

Record = dict[str, Any]

# The engine spreads a dataset of this size over the cores by itself, and can be interrupted while it does.
_LARGE_BYTES = 4 << 20
# Opening and reading any dataset costs about as much as decoding this many bytes.
_OVERHEAD_BYTES = 32 << 10
_LONG_WORK_BYTES = 256 << 20


@click.command()
@click.argument("file", type=click.Path())
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@json_option
def stats(file: str, paths: tuple[str, ...], as_json: bool) -> None:
    """Decode every dataset in FILE, or under each PATH, and print its count, minimum, maximum and mean.

    The last three leave out NaN and the declared fill values, which are counted under "fill": those in the
    attributes _FillValue and missing_value, and the dataset's own unless it is zero. What was never written
    is left out of the bytes decoded.
    Soft and external links are followed only as part of a PATH.

    \b
    Example:
      hyperslab stats scan.h5 /entry/data
    """
    with File(file) as opened:
        started = time.perf_counter()
        records = _measure_all(_datasets(opened, paths or ("/",)))
        seconds = time.perf_counter() - started
    decoded = sum(record.get("bytes", 0) for record in records)
    rate = decoded / seconds / 1e9
    failures = [record for record in records if "error" in record]
    if as_json:
        say_json(
            {"file": file, "datasets": records, "bytes": decoded, "seconds": seconds, "gb_per_second": rate}
        )
    else:
        columns = ("count", "fill", "min", "max", "mean")
        rows = [
            [r["path"], *(_number(r.get(key, 0)) for key in columns)] for r in records if "error" not in r
        ]
        say_table([["dataset", *columns], *rows])
        for record in failures:
            say(f"{record['path']}  ERROR: {record['error']}")
        say(f"Decoded {byte_count(decoded)} in {seconds:.3f} s: {rate:.2f} GB/s")
    if failures:
        raise click.ClickException(f"{len(failures)} of {len(records)} could not be read")


def _datasets(file: File, paths: tuple[str, ...]) -> list[Entry]:
    found = {}
    for path in paths:
        try:
            for entry in entries(file, path):
                if entry.error is not None or isinstance(entry.item, Dataset):
                    found[entry.path] = entry
        except FILE_ERRORS as error:
            found[path] = Entry(path, 0, error=explain(error))
    return list(found.values())


def _cost(entry: Entry) -> int:
    try:
        return _OVERHEAD_BYTES + (0 if entry.item is None else int(entry.item.nbytes))
    except FILE_ERRORS:
        return _OVERHEAD_BYTES  # Measuring it will report the error.


def _measure_all(datasets: list[Entry]) -> list[Record]:
    costs = {entry.path: _cost(entry) for entry in datasets}
    total = sum(costs.values())
    small = [entry for entry in datasets if costs[entry.path] < _LARGE_BYTES]
    large = [entry for entry in datasets if costs[entry.path] >= _LARGE_BYTES]
    records: dict[str, Record] = {}
    with progress(total, "Decoding", is_long=total > _LONG_WORK_BYTES) as advance:
        pool = ThreadPoolExecutor(configure()["threads"])
        try:
            for results in (
                pool.map(_measure_batch, _batches(small, costs)),
                map(_measure_batch, zip(large)),
            ):
                for batch in results:
                    records.update((record["path"], record) for record in batch)
                    advance(sum(costs[record["path"]] for record in batch))
        finally:
            pool.shutdown(cancel_futures=True)
    return [records[entry.path] for entry in datasets]


def _batches(datasets: list[Entry], costs: dict[str, int]) -> Iterator[tuple[Entry, ...]]:
    start, cost = 0, 0
    for stop, entry in enumerate(datasets, 1):
        cost += costs[entry.path]
        if cost >= _LARGE_BYTES // 2 or stop == len(datasets):
            yield tuple(datasets[start:stop])
            start, cost = stop, 0


def _measure_batch(batch: tuple[Entry, ...]) -> list[Record]:
    return [{"path": entry.path} | _measure(entry) for entry in batch]


def _measure(entry: Entry) -> Record:
    if entry.error is not None:
        return {"error": entry.error}
    try:
        keys = ("count", "fill", "bytes", "min", "max", "mean")
        record = dict(zip(keys, entry.item._node.statistics(), strict=True))
    except FILE_ERRORS as error:
        return {"error": explain(error)}
    return {key: value for key, value in record.items() if key != "fill" or value}


def _number(value: int | float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
