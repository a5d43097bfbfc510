"""Creating many small datasets."""

from functools import partial
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np

from benchmarks import limits
from benchmarks.data import open_unsynced
from benchmarks.report import Row

VALUES = np.arange(10)
SAME_TIME = 0.8


def create(library, count, path):
    with open_unsynced(library, path, "w") as file:
        for number in range(count):
            file.create_dataset(f"leaf{number}", data=VALUES)


def is_complete(count, path):
    with h5py.File(path, "r") as file:
        sample = (file[f"leaf{number}"][:] for number in range(0, count, count // 100))
        return len(file) == count and all(np.array_equal(values, VALUES) for values in sample)


def run(bench):
    few, many = bench.size((3000, 300_000), (300, 10_000))
    writers = {"hyperslab": partial(create, hs, few), "h5py": partial(create, h5py, few)}
    label = f"Create {few:,} small datasets"
    yield from bench.writes(
        label,
        writers,
        {"h5py": 15},
        partial(is_complete, few),
        limit=lambda path: limits.write(path.parent, path.stat().st_size),
    )

    with bench.scratch() as folder:
        paths = {count: Path(folder, f"{count}.h5") for count in (few, many)}
        actions = {count: partial(create, hs, count, path) for count, path in paths.items()}
        times = bench.best_times(actions, before=lambda count: paths[count].unlink(missing_ok=True))
        if not is_complete(many, paths[many]):
            raise AssertionError("hyperslab lost a dataset")
    label = f"Create {many:,} small datasets, each"
    yield Row(label, times[many] / many, f"itself with {few:,}", times[few] / few, SAME_TIME)
