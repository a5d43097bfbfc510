"""The table and the condition that the table workloads share."""

from functools import partial

import hyperslab as hs
import numpy as np
import tables

from benchmarks.harness import CORES

ROW = np.dtype([("col1", "i4"), ("col2", "i4"), ("col3", "f8"), ("col4", "f8")])
CONDITION = (
    "(((col4 >= lim1) & (col4 < lim2)) | ((col2 > lim3) & (col2 < lim4)))"
    " & ((col1 + 3.1*col2 + col3*col4) > lim5)"
)
# hyperslab's keywords, and PyTables' filters for the same compression.
CODECS = {
    "uncompressed": ({}, None),
    "Blosc2 LZ4": ({"compression": "blosc2:lz4"}, tables.Filters(5, "blosc2:lz4")),
    "Blosc2 zstd": ({"compression": "blosc2:zstd", "compression_opts": 1}, tables.Filters(1, "blosc2:zstd")),
    "zlib": ({"compression": "gzip", "compression_opts": 1}, tables.Filters(1, "zlib")),
}


def batches(count, size=1_000_000):
    """col1 and col3 count the rows; col2 and col4 have the same range, in random order."""
    random = np.random.default_rng(0)
    for start in range(0, count, size):
        rows = np.empty(min(size, count - start), ROW)
        rows["col1"] = rows["col3"] = np.arange(start, start + len(rows))
        rows["col4"] = random.uniform(0, count, len(rows))
        rows["col2"] = random.integers(0, count, len(rows))
        yield rows


def bounds(count, hits):
    """The condition's variables, for about that many matches."""
    low, other = count // 3, count // 2
    return {"lim1": low, "lim2": low + hits // 2, "lim3": other, "lim4": other + hits // 2 + 1, "lim5": count}


def open_with_pytables(path, mode="r"):
    return tables.open_file(path, mode, max_blosc_threads=CORES, max_numexpr_threads=CORES)


def write_with_pytables(path, pieces, count, filters):
    with open_with_pytables(path, "w") as file:
        table = file.create_table("/", "t", ROW, filters=filters, expectedrows=count)
        for rows in pieces:
            table.append(rows)


def large_table(bench, count):
    """For measuring memory."""
    return bench.data(f"table-{count}", partial(_write_large, count))


def _write_large(count, path):
    with hs.File(path, "w", sync=False) as file:
        table = file.create_table("t", ROW, expectedrows=count, **CODECS["Blosc2 LZ4"][0])
        for rows in batches(count):
            table.append(rows)
