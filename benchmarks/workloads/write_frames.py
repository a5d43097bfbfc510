"""Writing an Eiger 4M stack frame by frame with bitshuffle-LZ4."""

from functools import partial

import bitshuffle
import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np

from benchmarks import limits
from benchmarks.data import EIGER_4M, detector_frames, open_unsynced, thread_pool

THREADS = "threads over direct chunks"
BLOCK_BYTES = 8192


def create(file, frames):
    options = {"chunks": (1, *EIGER_4M), **hdf5plugin.Bitshuffle()}
    return file.create_dataset("x", (len(frames), *EIGER_4M), "u4", **options)


def assign(library, frames, path):
    with open_unsynced(library, path, "w") as file:
        dataset = create(file, frames)
        for number, frame in enumerate(frames):
            dataset[number] = frame


def encode(frame):
    header = frame.nbytes.to_bytes(8, "big") + BLOCK_BYTES.to_bytes(4, "big")
    return header + bitshuffle.compress_lz4(frame, BLOCK_BYTES // frame.itemsize).data


def write_by_threads(frames, path):
    with h5py.File(path, "w") as file, thread_pool() as pool:
        dataset = create(file, frames)
        for number, chunk in enumerate(pool.map(encode, frames)):
            dataset.id.write_direct_chunk((number, 0, 0), chunk)


def run(bench):
    def check(path):
        with h5py.File(path, "r") as file:
            return all(np.array_equal(*pair) for pair in zip(file["x"], frames, strict=True))

    frames = list(detector_frames(bench.size(40, 4)))
    writers = {
        "hyperslab": partial(assign, hs, frames),
        "h5py": partial(assign, h5py, frames),
        THREADS: partial(write_by_threads, frames),
    }
    targets = {"h5py": 5, THREADS: 1.5}
    yield from bench.writes(
        "Eiger 4M, `ds[i] = frame`", writers, targets, check, per=len(frames), limit=limits.encode_and_write
    )
