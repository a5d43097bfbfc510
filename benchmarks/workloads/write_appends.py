"""Many small appends to a gzip dataset."""

from functools import partial

import h5py
import hyperslab as hs

from benchmarks import limits
from benchmarks.data import holds, signal


def create(file):
    return file.create_dataset("x", (0,), "f8", maxshape=(None,), chunks=(4096,), compression="gzip")


def append(pieces, path):
    with hs.File(path, "w", sync=False) as file:
        dataset = create(file)
        for piece in pieces:
            dataset.append(piece)


def resize_and_assign(pieces, path):
    with h5py.File(path, "w") as file:
        dataset, length = create(file), 0
        for piece in pieces:
            dataset.resize((length + len(piece),))
            dataset[length:] = piece
            length += len(piece)


def run(bench):
    pieces = signal((bench.size(5000, 500), 10), "f8")
    writers = {"hyperslab": partial(append, pieces), "h5py": partial(resize_and_assign, pieces)}
    label = f"{len(pieces):,} appends of 10 values, gzip"
    yield from bench.writes(
        label, writers, {"h5py": 10}, partial(holds, array=pieces.ravel()), limit=limits.encode_and_write
    )
