"""Many small reads from one cached chunk."""

import h5py
import numpy as np

from benchmarks import limits
from benchmarks.data import index_readers, signal, write_array


def run(bench):
    path = bench.data(
        "small",
        lambda path: write_array(h5py, path, signal((256, 256)), chunks=(256, 256), compression="gzip"),
    )
    corners = np.random.default_rng(0).integers(0, 240, (bench.size(50_000, 5000), 2)).tolist()
    indexes = [np.s_[row, column : column + 10] for row, column in corners]
    readers = index_readers(path, indexes)
    limit = limits.numpy_copies(signal((256, 256)), indexes)
    label = "Ten values from a cached chunk"
    yield from bench.reads(label, readers, {"h5py": 5}, per=len(indexes), limit=limit)
