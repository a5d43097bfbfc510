"""Reading a 4-D big-endian array row by row, when each gzip chunk holds many rows."""

from functools import partial

import h5py
import hyperslab as hs
import numpy as np

from benchmarks import limits
from benchmarks.data import index_readers, signal, write_array
from benchmarks.report import Row


def build(shape, depth, path):
    write_array(h5py, path, signal(shape, ">f4"), chunks=(depth, *shape[1:]), compression="gzip")


def chunks_decoded(path, rows):
    with hs.File(path, "r") as file:
        dataset = file["x"]
        for row in rows:
            dataset[row]
        return file.io_stats()["chunks_decoded"], dataset.id.get_num_chunks()


def run(bench):
    shape = (bench.size(60, 8), 30, 9, 717)
    rows = list(np.ndindex(shape[:3]))
    for depth, target in ((4, 3), (min(40, shape[0]), None)):
        path = bench.data(f"rows-{depth}", partial(build, shape, depth))
        label = f"{len(rows):,} rows from {depth * np.prod(shape[1:]) * 4 / 1e6:.0f} MB gzip chunks"
        readers = index_readers(path, rows)
        del readers["h5py"]  # It takes minutes when a chunk does not fit its cache.
        limit = limits.read(path) + limits.decode(path) + limits.numpy_copies(np.ones(shape, ">f4"), rows)
        yield from bench.reads(label, readers, {"h5py": target}, limit=limit)
        decoded, stored = chunks_decoded(path, rows)
        yield Row(f"{label}: chunks decoded", decoded, "chunks stored", stored, 1, str)
