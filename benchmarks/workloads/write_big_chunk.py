"""Writing one very large Blosc2 chunk."""

from functools import partial

import blosc2
import h5py
import hdf5plugin
import hyperslab as hs

from benchmarks import limits
from benchmarks.data import holds, signal
from benchmarks.harness import CORES

PEER = "python-blosc2 and a direct chunk write"


def create(file, array):
    return file.create_dataset(
        "x", array.shape, array.dtype, chunks=array.shape, **hdf5plugin.Blosc2("lz4", 5)
    )


def assign(array, path):
    with hs.File(path, "w", sync=False) as file:
        create(file, array)[...] = array


def write_directly(array, path):
    settings = blosc2.CParams(codec=blosc2.Codec.LZ4, clevel=5, nthreads=CORES)
    with h5py.File(path, "w") as file:
        frame = blosc2.asarray(array, chunks=array.shape, cparams=settings).to_cframe()
        create(file, array).id.write_direct_chunk((0,) * array.ndim, frame)


def run(bench):
    array = signal((bench.size(250, 8), 1000, 1000))
    writers = {"hyperslab": partial(assign, array), PEER: partial(write_directly, array)}
    label = f"Write one Blosc2 chunk of {array.nbytes / 1e6:,.0f} MB"
    yield from bench.writes(
        label, writers, {PEER: 1}, partial(holds, array=array), limit=limits.encode_and_write
    )
