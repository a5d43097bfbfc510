"""One index on each axis of a 4-D float64 Blosc2 array."""

from functools import partial

import b2h5py
import h5py
import hdf5plugin

from benchmarks.data import index_readers, signal, write_array


def build(shape, chunks, path):
    write_array(h5py, path, signal(shape, "f8"), chunks=chunks, **hdf5plugin.Blosc2("lz4", 5))


def read_with_b2h5py(path, index):
    with h5py.File(path, "r") as file:
        yield b2h5py.B2Dataset(file["x"])[index]


def run(bench):
    shape = bench.size((20, 50, 300, 200), (10, 25, 150, 100))
    for chunks, h5py_target in (((10, 25, 50, 50), None), ((10, 25, 150, 100), 8)):
        name = "x".join(map(str, chunks))
        path = bench.data(f"slices-{name}", partial(build, shape, chunks))
        for axis, length in enumerate(shape):
            index = (*[slice(None)] * axis, length // 3)
            readers = index_readers(path, [index]) | {"b2h5py": partial(read_with_b2h5py, path, index)}
            label = f"Blosc2 chunks of {name}, one index on axis {axis}"
            yield from bench.reads(label, readers, {"h5py": h5py_target, "b2h5py": 1.5})
