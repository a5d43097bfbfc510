"""Two Python threads against one, with a pool of one thread, and virtual sources on the whole pool."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np

from benchmarks.data import GZIP, index_readers, signal, write_array
from benchmarks.report import Row

TARGET = 1.7
FRAME = (256, 512)
NAMES = ("a", "b")


@contextmanager
def pool_of(threads):
    previous = hs.configure(threads=threads)
    try:
        yield
    finally:
        hs.configure(**previous)


def both_jobs(job, threads):
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(job, range(2)))


def two_against_one(bench, label, action, before=lambda threads: None):
    with pool_of(1):
        times = bench.best_times({threads: partial(action, threads) for threads in (1, 2)}, before)
    return Row(f"Two threads {label}", times[2], "one thread", times[1], TARGET)


def cached_reads(bench):
    frames, rounds = signal((8, *FRAME)), bench.size(1000, 50)
    path = bench.data("threads", lambda path: write_array(h5py, path, frames, chunks=(1, 128, 256), **GZIP))

    def read(half):
        for _ in range(rounds):
            for number in range(half, len(frames), 2):
                frame = dataset[number]
        np.testing.assert_array_equal(frame, frames[number])

    with hs.File(path) as file:
        dataset = file["x"]
        both_jobs(read, 1)
        decoded = file.io_stats()["chunks_decoded"]
        row = two_against_one(bench, "read 512 KiB frames from cached chunks", partial(both_jobs, read))
        if file.io_stats()["chunks_decoded"] != decoded:
            raise AssertionError("the chunks were not cached")
    return row


def compressed_writes(bench):
    frames = signal((bench.size(64, 8), *FRAME))

    def write(file, number):
        dataset = file.create_dataset(NAMES[number], frames.shape, "f4", chunks=(1, *FRAME), **GZIP)
        for place, frame in enumerate(frames):
            dataset[place] = frame

    def write_both(threads):
        with hs.File(paths[threads], "w", sync=False) as file:
            both_jobs(partial(write, file), threads)

    with bench.scratch() as folder:
        paths = {threads: Path(folder, f"{threads}.h5") for threads in (1, 2)}
        label = "each write a gzip dataset of one file"
        row = two_against_one(
            bench, label, write_both, lambda threads: paths[threads].unlink(missing_ok=True)
        )
        with h5py.File(paths[2], "r") as file:
            for name in NAMES:
                np.testing.assert_array_equal(file[name][:], frames)
    return row


def build_virtual(count, path):
    layout = h5py.VirtualLayout((count, *FRAME), "f4")
    for number, frame in enumerate(signal((count, *FRAME))):
        source = path.with_name(f"threads-source-{number}.h5")
        write_array(h5py, source, frame, chunks=FRAME, **GZIP)
        layout[number] = h5py.VirtualSource(source.name, "x", FRAME)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("x", layout)


def virtual_reads(bench):
    count = bench.size(200, 16)
    readers = index_readers(bench.data("threads-virtual", partial(build_virtual, count)), [np.s_[:]])

    def on_one_thread():
        with pool_of(1):
            yield from readers["hyperslab"]()

    label, alone = f"A virtual dataset of {count} files, a gzip chunk each", "itself on one thread"
    yield from bench.reads(label, readers | {alone: on_one_thread}, {"h5py": 3, alone: TARGET})


def run(bench):
    yield cached_reads(bench)
    yield compressed_writes(bench)
    yield from virtual_reads(bench)
