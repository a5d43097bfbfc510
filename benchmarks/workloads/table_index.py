"""Building and using indexes, against PyTables and against our own scan."""

import itertools
import shutil
from functools import partial
from pathlib import Path

import hyperslab as hs
import numpy as np

from benchmarks.harness import CAN_MEASURE_MEMORY, peak_memory
from benchmarks.report import Row, against_peers, mebibytes
from benchmarks.tables_data import (
    CODECS,
    CONDITION,
    ROW,
    batches,
    limits,
    open_with_pytables,
    write_with_pytables,
)

MEMORY_BOUND = 1_000_000_000
# An index may lose to the scan by this much.
SWEEP_TARGET = 1 / 1.2
QUERIES = 20


def index_with_hyperslab(path, columns=("col4",)):
    with hs.File(path, "r+") as file:
        for column in columns:
            file["t"].create_index(column)


def index_with_pytables(path, columns=("col4",), kind="medium"):
    with open_with_pytables(path, "a") as file:
        for column in columns:
            file.root.t.colinstances[column].create_index(kind=kind)


def indexed_copy(source, index, path):
    shutil.copy(source, path)
    index(path)


def write_with_hyperslab(path, count, keywords):
    with hs.File(path, "w") as file:
        table = file.create_table("t", ROW, expectedrows=count, **keywords)
        for rows in batches(count):
            table.append(rows)


def building(bench, count, plain):
    full = bench.data("index-full", partial(indexed_copy, plain, partial(index_with_pytables, kind="full")))
    with bench.scratch() as folder:
        paths = {name: Path(folder, f"{name}.h5") for name in ("hyperslab", "PyTables")}
        actions = {
            "hyperslab": partial(index_with_hyperslab, paths["hyperslab"]),
            "PyTables": partial(index_with_pytables, paths["PyTables"]),
        }
        times = bench.best_times(actions, before=lambda name: shutil.copy(plain, paths[name]))
        ours, theirs = (path.stat().st_size - plain.stat().st_size for path in (paths["hyperslab"], full))
    yield from against_peers(f"Index {count:,} rows", times, {"PyTables": 12})
    yield Row(f"Index {count:,} rows: size", ours, "PyTables: full", theirs, 1, mebibytes)


def query(table, count, hits, numbers):
    """Each query asks for other rows, as PyTables remembers its last answers."""
    for number in itertools.islice(numbers, QUERIES):
        variables = {name: limit + 1009 * number for name, limit in limits(count, hits).items()}
        yield table.read_where(CONDITION, variables)


def querying(bench, count, plain, codec):
    columns = ("col2", "col4")
    paths = [
        bench.data(
            f"index-{index.__name__}-{codec}", partial(indexed_copy, plain, partial(index, columns=columns))
        )
        for index in (index_with_hyperslab, index_with_pytables)
    ]
    with hs.File(paths[0]) as ours, open_with_pytables(paths[1]) as theirs:
        for hits in (10, 1000):
            tables = {"hyperslab": ours["t"], "PyTables": theirs.root.t}
            readers = {
                name: partial(query, table, count, hits, itertools.count()) for name, table in tables.items()
            }
            workload = f"Indexed query, about {hits:,} of {count:,} rows, {codec}"
            yield from bench.reads(workload, readers, {"PyTables": 20}, per=QUERIES)
    with bench.scratch() as folder:
        # How a file came into the page cache changes its speed, so both come the same way.
        yield from sweep(bench, count, shutil.copy(paths[0], folder), shutil.copy(plain, folder), codec)


def between(path, low, high):
    with hs.File(path) as file:
        yield file["t"].read_where("low <= col4 < high", {"low": low, "high": high})


def sweep(bench, count, indexed, plain, codec):
    for share in (1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.3):
        bounds = (count / 3, count / 3 + share * count)
        readers = {
            "hyperslab": partial(between, indexed, *bounds),
            "a scan": partial(between, plain, *bounds),
        }
        yield from bench.reads(
            f"Open and query {share:.3%} of the rows, {codec}", readers, {"a scan": SWEEP_TARGET}
        )


def copying(bench, count, plain):
    def copy(path, sortby):
        with hs.File(plain) as source, hs.File(path, "w") as file:
            source["t"].copy(file, "t", sortby=sortby, compression="blosc2:lz4").create_index(
                "col4", "minmax"
            )

    with bench.scratch() as folder:
        paths = {"hyperslab": Path(folder, "sorted.h5"), "an unsorted copy": Path(folder, "unsorted.h5")}
        copies = {
            name: partial(copy, path, "col4" if name == "hyperslab" else None) for name, path in paths.items()
        }
        yield from against_peers(
            f"Sorted copy of {count:,} rows", bench.best_times(copies), {"an unsorted copy": None}
        )
        readers = {
            name: partial(between, path, count / 3, count / 3 + count / 100) for name, path in paths.items()
        }
        yield from bench.reads(
            "Query 1% of a sorted copy, minmax index",
            readers,
            {"an unsorted copy": None},
            summarise=lambda results: np.sort(next(results)["col1"]).tobytes(),
        )


def run(bench):
    count = bench.size(10_000_000, 1_000_000)
    for codec in ("uncompressed", "Blosc2 LZ4"):
        write = partial(write_with_pytables, pieces=batches(count), count=count, filters=CODECS[codec][1])
        plain = bench.data(f"index-none-{codec}", write)
        if codec == "uncompressed":
            yield from building(bench, count, plain)
            yield from copying(bench, count, plain)
        yield from querying(bench, count, plain, codec)
    if CAN_MEASURE_MEMORY:
        with bench.scratch() as folder:
            path, count = Path(folder, "large.h5"), 20 * count
            write_with_hyperslab(path, count, CODECS["Blosc2 LZ4"][0])
            used = peak_memory(index_with_hyperslab, path)
        yield Row(f"Index {count:,} rows: added memory", used, "the bound", MEMORY_BOUND, 1, mebibytes)
