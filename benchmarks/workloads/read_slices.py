"""One index on each axis of a 4-D float64 Blosc2 array."""

from functools import partial
from math import prod

import b2h5py
import blosc2
import h5py
import hdf5plugin

from benchmarks import limits
from benchmarks.data import index_readers, signal, write_array


def build(shape, chunks, path):
    write_array(h5py, path, signal(shape, "f8"), chunks=chunks, **hdf5plugin.Blosc2("lz4", 5))


def read_with_b2h5py(path, index):
    with h5py.File(path, "r") as file:
        yield b2h5py.B2Dataset(file["x"])[index]


def share_of_blocks(path, index):
    """Which part of the file's blocks hold the slab."""
    with h5py.File(path, "r") as file:
        shape, (_, frame) = file["x"].shape, file["x"].id.read_direct_chunk((0, 0, 0, 0))
    axis = len(index) - 1
    return blosc2.ndarray_from_cframe(frame).blocks[axis] / shape[axis]


def run(bench):
    shape = bench.size((20, 50, 300, 200), (10, 25, 150, 100))
    for chunks, h5py_target in (((10, 25, 50, 50), None), ((10, 25, 150, 100), 8)):
        name = "x".join(map(str, chunks))
        path = bench.data(f"slices-{name}", partial(build, shape, chunks))
        whole = limits.read(path) + limits.decode(path)
        for axis, length in enumerate(shape):
            index = (*[slice(None)] * axis, length // 3)
            readers = index_readers(path, [index]) | {"b2h5py": partial(read_with_b2h5py, path, index)}
            label = f"Blosc2 chunks of {name}, one index on axis {axis}"
            limit = share_of_blocks(path, index) * whole + limits.new_pages(8 * prod(shape) // length)
            yield from bench.reads(label, readers, {"h5py": h5py_target, "b2h5py": 1.5}, limit=limit)
