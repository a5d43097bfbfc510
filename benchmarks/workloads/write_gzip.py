"""Writing a float32 array with gzip and shuffle in 1 MiB chunks."""

from functools import partial

import h5py
import hyperslab as hs

from benchmarks import limits
from benchmarks.data import GZIP, holds, signal, write_array


def run(bench):
    size = bench.size(64, 8)
    array = signal(size << 18)
    writers = {
        library.__name__: partial(write_array, library, array=array, chunks=(1 << 18,), **GZIP)
        for library in (hs, h5py)
    }
    yield from bench.writes(
        f"Write {size} MiB, gzip and shuffle",
        writers,
        {"h5py": 3},
        partial(holds, array=array),
        limit=limits.encode_and_write,
    )
