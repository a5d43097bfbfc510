"""Reading all of a float32 array with gzip and shuffle in 1 MiB chunks."""

import h5py
import numpy as np

from benchmarks import limits
from benchmarks.data import GZIP, index_readers, signal, write_array


def run(bench):
    size = bench.size(256, 16)
    path = bench.data(
        "gzip", lambda path: write_array(h5py, path, signal(size << 18), chunks=(1 << 18,), **GZIP)
    )
    limit = limits.read(path) + limits.decode(path) + limits.new_pages(size << 20)
    readers = index_readers(path, [np.s_[:]])
    yield from bench.reads(f"Read {size} MiB, gzip and shuffle", readers, {"h5py": 4}, limit=limit)
