"""Seeded data, and simple readers and writers, that several workloads use."""

from concurrent.futures import ThreadPoolExecutor

import h5py
import hyperslab as hs
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import CORES

EIGER_4M = (2167, 2070)
LIBRARIES = {"hyperslab": hs, "h5py": h5py}
GZIP = {"compression": "gzip", "shuffle": True}


def detector_frames(count):
    """Poisson counts around 100 / (1 + q^2), plus i % 500 in frame i."""
    rows, columns = np.indices(EIGER_4M)
    radius = np.hypot(rows - EIGER_4M[0] / 2, columns - EIGER_4M[1] / 2)
    q = 15 * radius / radius.max()
    frame = np.random.default_rng(0).poisson(100 / (1 + q**2)).astype("u4")
    return (frame + number % 500 for number in range(count))


def signal(shape, dtype="f4"):
    """A slow wave with noise, to two decimals, as an instrument might record it."""
    size = np.prod(shape)
    wave = np.sin(np.linspace(0, size / 5000, size, dtype="f4"))
    wave *= 100
    wave += np.random.default_rng(0).standard_normal(size, "f4")
    return wave.round(2).astype(dtype, copy=False).reshape(shape)


def thread_pool():
    """One thread a core, each without OpenMP threads of its own."""
    return ThreadPoolExecutor(CORES, initializer=lambda: threadpool_limits(1, "openmp"))


def open_unsynced(library, path, mode):
    """The peers do not wait for the disk, so here we do not either."""
    return library.File(path, mode, **({"sync": False} if library is hs else {}))


def write_array(library, path, array, **options):
    with open_unsynced(library, path, "w") as file:
        file.create_dataset("x", data=array, **options)


def holds(path, array):
    with h5py.File(path, "r") as file:
        return np.array_equal(file["x"][:], array)


def read_indexes(library, path, indexes, **options):
    with library.File(path, "r", **options) as file:
        dataset = file["x"]
        for index in indexes:
            yield dataset[index]


def index_readers(path, indexes):
    """hyperslab as it comes, and h5py with its default cache and with one that holds everything."""
    return {
        "hyperslab": lambda: read_indexes(hs, path, indexes),
        "h5py": lambda: read_indexes(h5py, path, indexes),
        "h5py: 1 GiB cache": lambda: read_indexes(
            h5py, path, indexes, rdcc_nbytes=1 << 30, rdcc_nslots=10_007
        ),
    }


def write_crowd(path, count):
    """A root group of small datasets, as libhdf5 lays it out."""
    with h5py.File(path, "w") as file:
        space, values = h5py.h5s.create_simple((4,)), np.arange(4, dtype="i4")
        for number in range(count):
            dataset = h5py.h5d.create(file.id, b"leaf%d" % number, h5py.h5t.STD_I32LE, space)
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, values)


def words(count):
    return np.array([f"word {number} " * (number % 4) for number in range(count)], h5py.string_dtype())


def wide_records(count):
    dtype = np.dtype([(f"c{number}", "f4") for number in range(300)])
    return signal((count, 300)).view(dtype).ravel()
