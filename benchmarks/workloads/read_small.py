"""Many small reads from one cached chunk."""

import h5py
import numpy as np

from benchmarks.data import index_readers, signal, write_array


def run(bench):
    path = bench.data(
        "small",
        lambda path: write_array(h5py, path, signal((256, 256)), chunks=(256, 256), compression="gzip"),
    )
    corners = np.random.default_rng(0).integers(0, 240, (bench.size(50_000, 5000), 2)).tolist()
    indexes = [np.s_[row, column : column + 10] for row, column in corners]
    readers = index_readers(path, indexes)
    yield from bench.reads("Ten values from a cached chunk", readers, {"h5py": 5}, per=len(indexes))
