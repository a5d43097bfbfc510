"""Building and using indexes, against PyTables and against our own scan."""

import itertools
import multiprocessing
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np

from benchmarks import limits
from benchmarks.harness import CAN_MEASURE_MEMORY, CORES, peak_memory
from benchmarks.report import Row, against_peers, mebibytes
from benchmarks.tables_data import (
    CODECS,
    CONDITION,
    ROW,
    batches,
    bounds,
    large_table,
    open_with_pytables,
    write_with_pytables,
)

MEMORY_BOUND = 1_000_000_000
# An index may lose to the scan by this much.
SWEEP_TARGET = 1 / 1.2
# How many queries are timed together, by their hits.
QUERIES = {10: 20, 1000: 5}
COLUMNS = ("col2", "col4")


def index_with_hyperslab(path, columns=("col4",)):
    with hs.File(path, "r+", sync=False) as file:
        for column in columns:
            file["t"].create_index(column)


def index_with_pytables(path, columns=("col4",), kind="medium"):
    with open_with_pytables(path, "a") as file:
        for column in columns:
            file.root.t.colinstances[column].create_index(kind=kind)


def indexed_copy(source, index, path):
    shutil.copy(source, path)
    index(path)


def with_indexes_of(indexed, plain, path):
    """PyTables' indexes do not depend on how their table is stored, and each takes it half a minute."""
    shutil.copy(plain, path)
    with h5py.File(indexed) as source, h5py.File(path, "r+") as target:
        source.copy("_i_t", target)


def building(bench, count, plain):
    """PyTables is timed once. After the rows, this returns its file with indexes of both `COLUMNS`."""
    with bench.scratch() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        ours, theirs = Path(folder, "ours.h5"), shutil.copy(plain, Path(folder, "theirs.h5"))
        actions = {"hyperslab": partial(index_with_hyperslab, ours)}
        times = bench.best_times(actions, before=lambda _: shutil.copy(plain, ours))
        start = time.perf_counter()
        index_with_pytables(theirs)
        times["PyTables"] = time.perf_counter() - start
        size = ours.stat().st_size - plain.stat().st_size
        keys = np.concatenate([rows["col4"] for rows in batches(count)])
        sorting = 1 / CORES * limits.measure("NumPy's sort of the keys", lambda: np.sort(keys))
        limit = limits.read(plain) + sorting + limits.write(folder, size)

        build_full = partial(indexed_copy, plain, partial(index_with_pytables, kind="full"))
        full = pool.submit(bench.data, "index-full", build_full)
        both = bench.data(
            "index-both", partial(indexed_copy, theirs, partial(index_with_pytables, columns=["col2"]))
        )
        full_size = full.result().stat().st_size - plain.stat().st_size
    yield from against_peers(f"Index {count:,} rows", times, {"PyTables": 12}, limit=limit)
    yield Row(f"Index {count:,} rows: size", size, "PyTables: full", full_size, 1, mebibytes)
    return both


def query(table, count, hits, numbers):
    """Each query asks for other rows, as PyTables remembers its last answers."""
    for number in itertools.islice(numbers, QUERIES[hits]):
        variables = {name: bound + 1009 * number for name, bound in bounds(count, hits).items()}
        yield table.read_where(CONDITION, variables)


def fetch_limit(path, hits):
    """A read for each row, on all cores."""
    sample = min(hits, 1000)
    return hits / sample / CORES * limits.system_calls(path, sample)


def cached_limit(count, hits):
    """After its first queries, a compressed table of this size is in the chunk cache."""
    places = np.random.default_rng(0).integers(0, count, (QUERIES[hits], hits))
    return limits.numpy_copies(np.ones(count, ROW).view(f"V{ROW.itemsize}"), places)


def querying(bench, count, plain, codec, indexed_by_pytables):
    index = partial(index_with_hyperslab, columns=COLUMNS)
    our_path = bench.data(f"index-ours-{codec}", partial(indexed_copy, plain, index))
    their_path = bench.data(f"index-theirs-{codec}", partial(with_indexes_of, indexed_by_pytables, plain))
    with hs.File(our_path) as ours, open_with_pytables(their_path) as theirs:
        if len(theirs.root.t.will_query_use_indexing(CONDITION, bounds(count, 10))) != len(COLUMNS):
            raise AssertionError("PyTables does not use its indexes")
        for hits, queries in QUERIES.items():
            tables = {"hyperslab": ours["t"], "PyTables": theirs.root.t}
            readers = {
                name: partial(query, table, count, hits, itertools.count()) for name, table in tables.items()
            }
            workload = f"Indexed query, about {hits:,} of {count:,} rows, {codec}"
            is_plain = CODECS[codec][1] is None
            limit = queries * fetch_limit(plain, hits) if is_plain else cached_limit(count, hits)
            yield from bench.reads(workload, readers, {"PyTables": 20}, per=queries, limit=limit)
    with bench.scratch() as folder:
        # How a file came into the page cache changes its speed, so both come the same way.
        yield from sweep(bench, count, shutil.copy(our_path, folder), shutil.copy(plain, folder), codec)


def between(path, low, high):
    with hs.File(path) as file:
        yield file["t"].read_where("low <= col4 < high", {"low": low, "high": high})


def sweep(bench, count, indexed, plain, codec):
    for share in (1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.3):
        ends = (count / 3, count / 3 + share * count)
        readers = {"hyperslab": partial(between, indexed, *ends), "a scan": partial(between, plain, *ends)}
        label = f"Open and query {share:.3%} of the rows, {codec}"
        yield from bench.reads(label, readers, {"a scan": SWEEP_TARGET})


def copying(bench, count, plain):
    def copy(path, sortby):
        with hs.File(plain) as source, hs.File(path, "w", sync=False) as file:
            source["t"].copy(file, "t", sortby=sortby, compression="blosc2:lz4").create_index(
                "col4", "minmax"
            )

    with bench.scratch() as folder:
        paths = {"hyperslab": Path(folder, "sorted.h5"), "an unsorted copy": Path(folder, "unsorted.h5")}
        copies = {
            name: partial(copy, path, "col4" if name == "hyperslab" else None) for name, path in paths.items()
        }
        times, copied = bench.best_times(copies), paths["hyperslab"]
        limit = limits.read(plain) + limits.encode_and_write(copied, "t")
        yield from against_peers(
            f"Sorted copy of {count:,} rows", times, {"an unsorted copy": None}, limit=limit
        )
        readers = {
            name: partial(between, path, count / 3, count / 3 + count / 100) for name, path in paths.items()
        }
        yield from bench.reads(
            "Query 1% of a sorted copy, minmax index",
            readers,
            {"an unsorted copy": None},
            summarise=lambda results: np.sort(next(results)["col1"]).tobytes(),
            limit=0.01 * limits.read(copied),
        )


def run(bench):
    count = bench.size(10_000_000, 1_000_000)
    for codec in ("uncompressed", "Blosc2 LZ4"):
        write = partial(write_with_pytables, pieces=batches(count), count=count, filters=CODECS[codec][1])
        plain = bench.data(f"index-none-{codec}", write)
        if codec == "uncompressed":
            indexed_by_pytables = yield from building(bench, count, plain)
            yield from copying(bench, count, plain)
        yield from querying(bench, count, plain, codec, indexed_by_pytables)
    if CAN_MEASURE_MEMORY:
        with bench.scratch() as folder:
            count *= 20
            used = peak_memory(index_with_hyperslab, shutil.copy(large_table(bench, count), folder))
        yield Row(f"Index {count:,} rows: added memory", used, "the bound", MEMORY_BOUND, 1, mebibytes)
