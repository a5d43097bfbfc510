"""Reading a long list of rows."""

import h5py
import numpy as np

from benchmarks import limits
from benchmarks.data import index_readers, signal, write_array


def run(bench):
    length = bench.size(200_000, 20_000)
    path = bench.data("listed", lambda path: write_array(h5py, path, signal((length, 4), "f8")))
    rows = np.sort(np.random.default_rng(0).choice(length, length // 4, replace=False))
    label = f"{len(rows):,} listed rows of {length:,}x4"
    limit = limits.read(path) + limits.copy(len(rows) * 4 * 8)
    yield from bench.reads(label, index_readers(path, [rows]), {"h5py": 30}, limit=limit)
