"""Reading an Eiger 4M stack with one bitshuffle-LZ4 chunk a frame."""

from functools import partial

import bitshuffle
import h5py
import hdf5plugin
import numpy as np

from benchmarks import limits
from benchmarks.data import EIGER_4M, detector_frames, index_readers, thread_pool
from benchmarks.harness import CORES

THREADS = "threads over direct chunks"


def build(count, path):
    with h5py.File(path, "w") as file:
        options = {"chunks": (1, *EIGER_4M), **hdf5plugin.Bitshuffle()}
        dataset = file.create_dataset("x", (count, *EIGER_4M), "u4", **options)
        for number, frame in enumerate(detector_frames(count)):
            dataset[number] = frame


def decode(dataset, number):
    _, chunk = dataset.id.read_direct_chunk((number, 0, 0))
    block_elements = int.from_bytes(chunk[8:12], "big") // 4
    return bitshuffle.decompress_lz4(
        np.frombuffer(chunk, "u1", offset=12), EIGER_4M, np.dtype("u4"), block_elements
    )


def frames_by_threads(path):
    with h5py.File(path, "r") as file, thread_pool() as pool:
        dataset = file["x"]
        yield from pool.map(partial(decode, dataset), range(len(dataset)))


def stack_by_threads(path):
    def place(number):
        stack[number] = decode(dataset, number)

    with h5py.File(path, "r") as file, thread_pool() as pool:
        dataset = file["x"]
        stack = np.empty(dataset.shape, dataset.dtype)
        list(pool.map(place, range(len(dataset))))
    yield stack


def run(bench):
    count = bench.size(max(40, 2 * CORES), 4)
    path = bench.data(f"eiger-{count}", partial(build, count))
    targets = {"h5py": 3.5, THREADS: 1.3}
    limit = limits.read(path) + limits.decode(path) + limits.new_pages(count * 4 * np.prod(EIGER_4M))
    readers = index_readers(path, range(count)) | {THREADS: partial(frames_by_threads, path)}
    yield from bench.reads("Eiger 4M, `ds[i]`, a frame", readers, targets, per=count, limit=limit)
    readers = index_readers(path, [np.s_[:]]) | {THREADS: partial(stack_by_threads, path)}
    yield from bench.reads("Eiger 4M, `ds[:]`, a frame", readers, targets, per=count, limit=limit)
