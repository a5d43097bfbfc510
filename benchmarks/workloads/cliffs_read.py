"""Reads of every awkward shape. None may be slower than h5py."""

import io
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import h5py
import hyperslab as hs
import numpy as np

from benchmarks import limits
from benchmarks.data import GZIP, LIBRARIES, signal, wide_records, words, write_array
from benchmarks.harness import digest

TARGET = {"h5py": 1}


def arrays(scale):
    """For each dataset, a function that makes its data, and its options."""
    square, cube = (2000 // scale, 4000), (400 // scale, 128, 128)
    return {
        "tiny chunks": (partial(signal, 400_000 // scale), {"chunks": (16,)}),
        "tiny gzip chunks": (partial(signal, 400_000 // scale), {"chunks": (16,), **GZIP}),
        "a million chunks": (partial(signal, (1000 // scale, 4000)), {"chunks": (1, 4)}),
        "one huge gzip chunk": (partial(signal, square), {"chunks": square, **GZIP}),
        "contiguous": (partial(signal, square), {}),
        "big-endian": (partial(signal, square, ">f4"), {}),
        "raw tiles": (partial(signal, square), {"chunks": (100, 100)}),
        "LZF tiles": (partial(signal, square), {"chunks": (100, 100), "compression": "lzf"}),
        "raw frames": (partial(signal, cube), {"chunks": (1, 128, 128)}),
        "gzip frames": (partial(signal, cube), {"chunks": (1, 128, 128), **GZIP}),
        "gzip time series": (partial(signal, cube), {"chunks": (cube[0], 4, 4), **GZIP}),
        "strings": (partial(words, 200_000 // scale), {}),
        "sequences": (partial(sequences, 50_000 // scale), {}),
        "300 columns": (partial(wide_records, 20_000 // scale), {"chunks": True}),
    }


def sequences(count):
    array = np.empty(count, h5py.vlen_dtype("f4"))
    array[:] = [np.full(number % 20, number, "f4") for number in range(count)]
    return array


def indexing(*indexes):
    return lambda dataset: (dataset[index] for index in indexes)


def at_random(count, pick):
    def read(dataset):
        places = np.random.default_rng(0).integers(0, dataset.shape, (count, dataset.ndim)).tolist()
        return (dataset[pick(*place)] for place in places)

    return read


def masked(dataset):
    mask = np.zeros(dataset.shape, bool)
    mask.flat[::37] = True
    yield dataset[mask]


def into_buffer(dataset):
    buffer = np.empty(dataset.shape[1:], dataset.dtype)
    for number in range(len(dataset)):
        dataset.read_direct(buffer, np.s_[number])
        yield buffer


def in_threads(read):
    def run(dataset):
        with ThreadPoolExecutor(16) as pool:
            for results in pool.map(lambda _: list(read(dataset)), range(16)):
                yield from results

    return run


WHOLE = indexing(np.s_[:])
CASES = [
    ("tiny chunks", "all", WHOLE),
    ("tiny gzip chunks", "all", WHOLE),
    ("a million chunks", "all", WHOLE),
    ("a million chunks", "2,000 elements", at_random(2000, lambda *place: place)),
    ("one huge gzip chunk", "all", WHOLE),
    ("one huge gzip chunk", "a row", indexing(7)),
    ("contiguous", "all", WHOLE),
    ("contiguous", "`[::2, ::2]`", indexing(np.s_[::2, ::2])),
    ("contiguous", "20 columns", at_random(20, lambda _, column: np.s_[:, column])),
    ("contiguous", "5,000 elements", at_random(5000, lambda *place: place)),
    ("contiguous", "each element of a row", indexing(*((0, column) for column in range(4000)))),
    ("contiguous", "500 tiles of 32x32", at_random(500, lambda y, x: np.s_[y : y + 32, x : x + 32])),
    ("contiguous", "a mask", masked),
    ("contiguous", "row by row", iter),
    ("contiguous", "rows by `read_direct`", into_buffer),
    ("contiguous", "as float64", lambda dataset: [dataset.astype("f8")[:]]),
    ("contiguous", "16 threads of elements", in_threads(at_random(500, lambda *place: place))),
    ("big-endian", "as native", lambda dataset: [dataset.astype("<f4")[:]]),
    ("raw tiles", "all", WHOLE),
    ("raw tiles", "each row", lambda dataset: map(dataset.__getitem__, range(len(dataset)))),
    ("raw tiles", "200 columns", indexing(*(np.s_[:, column] for column in range(200)))),
    ("LZF tiles", "all", WHOLE),
    ("raw frames", "50 time series", at_random(50, lambda _, y, x: np.s_[:, y, x])),
    ("gzip frames", "5 time series", at_random(5, lambda _, y, x: np.s_[:, y, x])),
    ("gzip frames", "16 threads of frames", in_threads(at_random(20, lambda number, *_: number))),
    ("gzip time series", "5 frames", at_random(5, lambda number, *_: number)),
    ("strings", "all", WHOLE),
    ("strings", "as `str`", lambda dataset: [dataset.asstr()[:]]),
    ("strings", "2,000 elements", at_random(2000, lambda number: number)),
    ("sequences", "all", WHOLE),
    ("300 columns", "all", WHOLE),
    ("300 columns", "one field", indexing("c7")),
    ("300 columns", "20 records", at_random(20, lambda number: number)),
]


def summarise(results):
    """Arrays of objects are compared by their contents."""
    return digest(
        np.array(repr(result.tolist())) if result.dtype.hasobject else result
        for result in map(np.asarray, results)
    )


def from_path(read, library, path):
    with library.File(path, "r") as file:
        yield from read(file["x"])


def from_memory(read, library, path):
    return from_path(read, library, io.BytesIO(path.read_bytes()))


def forget(path):
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def from_disk(read, library, path):
    forget(path)
    return from_path(read, library, path)


def on_one_thread(read, library, path):
    hs.configure(threads=1)
    yield from from_path(read, library, path)
    hs.configure(threads=limits.CORES)


WAYS = {"from a file object": from_memory, "on one thread": on_one_thread}
if hasattr(os, "posix_fadvise"):
    WAYS["with a cold page cache"] = from_disk


def whole_limit(path):
    """For arrays of numbers, read whole."""
    with h5py.File(path, "r") as file:
        dataset = file["x"]
        if dataset.dtype.hasobject:
            return None
        limit = limits.read(path) + limits.new_pages(dataset.nbytes)
        return limit + limits.decode(path) if dataset.compression else limit


def run(bench):
    datasets = arrays(bench.size(1, 10))

    def path_of(name):
        make, options = datasets[name]
        return bench.data(f"cliff-{name}", lambda path: write_array(h5py, path, make(), **options))

    def compare(label, way, read, path, limit=None):
        readers = {name: partial(way, read, library, path) for name, library in LIBRARIES.items()}
        return bench.reads(label, readers, TARGET, summarise=summarise, limit=limit)

    for name, what, read in CASES:
        if bench.wants(label := f"Read {name}: {what}"):
            path = path_of(name)
            yield from compare(label, from_path, read, path, whole_limit(path) if read is WHOLE else None)
    for how, way in WAYS.items():
        for name in ("contiguous", "raw tiles", "gzip frames", "tiny chunks"):
            if bench.wants(label := f"Read {name}: all, {how}"):
                yield from compare(label, way, WHOLE, path_of(name))
