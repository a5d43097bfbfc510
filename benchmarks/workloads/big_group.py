"""The cost of one leaf, read or added, hardly grows with its group."""

import shutil
from functools import partial
from itertools import count
from pathlib import Path

import h5py
import hyperslab as hs

from benchmarks.data import write_crowd
from benchmarks.report import Row

OPENINGS = 50


def crowd(bench, size):
    return bench.data(f"crowd-{size}", partial(write_crowd, count=size))


def read_one(path, size):
    for number in range(OPENINGS):
        with hs.File(path, "r") as file:
            if file[f"leaf{number * size // OPENINGS}"][3] != 3:
                raise AssertionError("hyperslab read a wrong value")


def add_one(path, numbers):
    for _ in range(OPENINGS):
        with hs.File(path, "r+", sync=False) as file:
            file[f"added{next(numbers)}"] = [1, 2, 3]


def compare(workload, times):
    small, large = sorted(times)
    ours, theirs = times[large] / OPENINGS, times[small] / OPENINGS
    return Row(f"{workload} {large:,}", ours, f"itself with {small:,}", theirs, 0.5)


def run(bench):
    sizes = (3000, bench.size(300_000, 10_000))
    times = bench.best_times({size: partial(read_one, crowd(bench, size), size) for size in sizes})
    yield compare("Open, and read one leaf of", times)

    with bench.scratch() as folder:
        sizes = (100, bench.size(100_000, 10_000))
        copies = {size: shutil.copyfile(crowd(bench, size), Path(folder, f"{size}.h5")) for size in sizes}
        numbers = {size: count() for size in sizes}
        times = bench.best_times({size: partial(add_one, copies[size], numbers[size]) for size in sizes})
        for size, path in copies.items():
            with h5py.File(path, "r") as file:
                if len(file) != size + next(numbers[size]):
                    raise AssertionError("hyperslab lost a dataset")
    yield compare("Open, add a dataset and commit, in a group of", times)
