"""Writes of every awkward shape. None may be slower than h5py."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np

from benchmarks import limits
from benchmarks.data import GZIP, LIBRARIES, open_unsynced, signal, wide_records, words
from benchmarks.report import against_peers


def whole(array, **options):
    return lambda file: file.create_dataset("x", data=array, **options)


def empty_like(array, **options):
    return lambda file: file.create_dataset("x", array.shape, array.dtype, **options)


def assign(array, indexes):
    def write(file):
        dataset = file["x"]
        for index in indexes:
            dataset[index] = array[index]

    return write


def steps(*actions):
    return lambda file: [action(file) for action in actions]


def rows_with_flushes(array, file):
    dataset = file.create_dataset("x", (0, array.shape[1]), array.dtype, maxshape=(None, array.shape[1]))
    for number, row in enumerate(array):
        dataset.resize(number + 1, axis=0)
        dataset[number] = row
        file.flush()


def frames_in_threads(array, file):
    dataset = file["x"]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(dataset.__setitem__, range(len(array)), array))


def attributes(count, file):
    for number in range(count):
        file.attrs[f"a{number}"] = number


def groups(count, file):
    for number in range(count):
        group = file.create_group(f"run{number // 50}/event{number}")
        group.attrs["name"] = f"event {number}"
        group["energy"] = float(number)


def delete_groups(file):
    for run in file.values():
        for name in list(run)[::2]:
            del run[name]


def cases(scale):
    """For each: what is done to the file beforehand, if anything, and the job."""
    square, cube = signal((2000 // scale, 4000)), signal((400 // scale, 128, 128))
    line, text, records = signal(400_000 // scale), words(200_000 // scale), wide_records(20_000 // scale)
    mask = np.zeros(square.shape, bool)
    mask.flat[::37] = True
    rows, columns = range(len(square)), [np.s_[:, column] for column in range(0, 4000, 200)]
    elements = list(map(tuple, np.random.default_rng(0).integers(0, square.shape, (1000, 2)).tolist()))
    series = [np.s_[:, y, y] for y in range(5)]
    frames = {"chunks": (1, 128, 128), **GZIP}
    return {
        "tiny chunks": (None, whole(line, chunks=(16,))),
        "tiny gzip chunks": (None, whole(line, chunks=(16,), **GZIP)),
        "a million chunks": (None, whole(square[: 1000 // scale], chunks=(1, 4))),
        "one huge gzip chunk": (None, whole(square[: 500 // scale], chunks=(500 // scale, 4000), **GZIP)),
        "contiguous": (None, whole(square)),
        "contiguous, transposed": (None, whole(square.T)),
        "contiguous, converted": (None, whole(square, dtype="f8")),
        "contiguous, row by row": (None, steps(empty_like(square), assign(square, rows))),
        "contiguous, 20 columns": (None, steps(empty_like(square), assign(square, columns))),
        "contiguous, 1,000 elements": (None, steps(empty_like(square), assign(square, elements))),
        "raw tiles": (None, whole(square, chunks=(100, 100))),
        "raw tiles, row by row": (None, steps(empty_like(square, chunks=(100, 100)), assign(square, rows))),
        "LZF tiles": (None, whole(square, chunks=(100, 100), compression="lzf")),
        "gzip frames, 16 threads": (
            None,
            steps(empty_like(cube, **frames), partial(frames_in_threads, cube)),
        ),
        "strings": (None, whole(text)),
        "strings, one by one": (None, steps(empty_like(text), assign(text, range(2000)))),
        "300 columns": (None, whole(records, chunks=True)),
        "500 rows, each flushed": (None, partial(rows_with_flushes, square[: 500 // scale, :100])),
        "2,000 attributes": (None, partial(attributes, 2000 // scale)),
        "2,000 small groups": (None, partial(groups, 2000 // scale)),
        "over contiguous": (whole(-square), assign(square, [...])),
        "over contiguous, row by row": (whole(-square), assign(square, rows)),
        "over contiguous, 20 columns": (whole(-square), assign(square, columns)),
        "over contiguous, 1,000 elements": (whole(-square), assign(square, elements)),
        "over contiguous, a mask": (whole(-square), assign(square, [mask])),
        "over raw tiles": (whole(-square, chunks=(100, 100)), assign(square, [...])),
        "over raw tiles, 1,000 elements": (whole(-square, chunks=(100, 100)), assign(square, elements)),
        "over gzip frames, 5 time series": (whole(-cube[:100], **frames), assign(cube[:100], series)),
        "over 300 columns, one field": (empty_like(records, chunks=True), assign(records, ["c7"])),
        "a copy of 2,000 groups": (partial(groups, 2000 // scale), lambda file: file.copy("/", "copy")),
        "a copy of raw tiles": (whole(square, chunks=(100, 100)), lambda file: file.copy("x", "copy")),
        "deleting 1,000 groups": (partial(groups, 2000 // scale), delete_groups),
    }


def contents(path):
    def note(name, node):
        values = np.asarray(node[()] if isinstance(node, h5py.Dataset) else ())
        found[name] = dict(node.attrs), values.tolist() if values.dtype.hasobject else values.tobytes()

    found = {}
    with h5py.File(path, "r") as file:
        note("/", file)
        file.visititems(note)
    return found


def apply(job, library, path, mode):
    with open_unsynced(library, path, mode) as file:
        job(file)


def compare(bench, label, prepare, job):
    def reset(name):
        paths[name].unlink(missing_ok=True)
        if prepare:
            shutil.copyfile(start, paths[name])

    with bench.scratch() as folder:
        start, paths = Path(folder, "start"), {name: Path(folder, name) for name in LIBRARIES}
        if prepare:
            apply(prepare, h5py, start, "w")
        mode = "r+" if prepare else "w"
        actions = {name: partial(apply, job, LIBRARIES[name], path, mode) for name, path in paths.items()}
        times = bench.best_times(actions, before=reset)
        if contents(paths["hyperslab"]) != contents(paths["h5py"]):
            raise AssertionError(f"{label}: the files differ")
        limit = None if prepare else limits.write(folder, paths["hyperslab"].stat().st_blocks * 512)
        if limit and is_compressed(paths["hyperslab"]):
            limit += limits.encode(paths["hyperslab"])
    return against_peers(label, times, {"h5py": 1}, limit=limit)


def is_compressed(path):
    with hs.File(path, "r") as file:
        return "x" in file and file["x"].compression is not None


def run(bench):
    for name, (prepare, job) in cases(bench.size(1, 10)).items():
        if bench.wants(label := f"Write {name}"):
            yield from compare(bench, label, prepare, job)
