"""Five histories, and one change to a large array, beside versioned-hdf5 and icechunk."""

import statistics
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import h5py
import hyperslab as hs
import icechunk
import numpy as np
import versioned_hdf5
import zarr

from benchmarks.report import Row, against_peers, mebibytes

ROWS, NAMES = 5000, ("key0", "key1", "value")
# Rows changed and rows appended by each commit, and the chunk shape.
HISTORIES = {
    "many changes": (1000, 10, (2**14,)),
    "mostly appends": (10, 1000, (2**14,)),
    "few changes": (10, 10, (2**14,)),
    "constant size": (1000, 0, (2**14,)),
    "2-D appends": (10, 100, (2**8, 2**8)),
}
COLUMNS = 30
LIBRARIES = {"hyperslab": (hs, hs.File), "versioned-hdf5": (versioned_hdf5, h5py.File)}


def moment(number):
    return datetime(2100, 1, 1, tzinfo=UTC) + timedelta(hours=number)


@contextmanager
def hdf5_stager(library, opener, path):
    with opener(path, "w") as file:
        history = library.VersionedHDF5File(file)

        @contextmanager
        def stage(number):
            with history.stage_version(str(number), timestamp=moment(number)) as version:
                yield version, version.create_dataset

        yield stage


@contextmanager
def icechunk_stager(path):
    repository = icechunk.Repository.create(icechunk.local_filesystem_storage(str(path)))

    @contextmanager
    def stage(number):
        session = repository.writable_session("main")
        group = zarr.open_group(session.store)
        yield group, partial(group.create_array, compressors=None)
        session.commit(str(number))

    yield stage


STAGERS = {name: partial(hdf5_stager, *pair) for name, pair in LIBRARIES.items()} | {
    "icechunk": icechunk_stager
}


def write(stager, path, commits, changed, appended, chunks, shape=None, names=NAMES):
    """The time of each commit after the first, staging included."""
    rng, times = np.random.default_rng(0), []
    shape = shape or (ROWS, COLUMNS)[: len(chunks)]
    with stager(path) as stage:
        with stage(0) as (_, create):
            for name in names:
                create(name, data=rng.random(shape), chunks=chunks)
        for number in range(1, commits + 1):
            rows, values = shape[0], rng.random((changed + appended, *shape[1:]))
            shape = (rows + appended, *shape[1:])
            start = time.perf_counter()
            with stage(number) as (version, _):
                for name in names:
                    array = version[name]
                    if appended:
                        array.resize(shape)
                    array[rows - changed :] = values
            times.append(time.perf_counter() - start)
    return times


def read(library, opener, path, keys, names=NAMES):
    with opener(path, "r") as file:
        history = library.VersionedHDF5File(file)
        for key in keys:
            version = history[key]
            yield from (version[name][:] for name in names)


def readers(folder, keys, names=NAMES):
    return {name: partial(read, *pair, folder / name, keys, names) for name, pair in LIBRARIES.items()}


def read_plain(path):
    with h5py.File(path) as file:
        yield from (file[name][:] for name in NAMES)


def compare(bench, folder, label, commits, recipe):
    costs = {
        name: statistics.median(write(it, folder / name, commits, *recipe)) for name, it in STAGERS.items()
    }
    yield from against_peers(f"{label}: commit", costs, {"versioned-hdf5": 15, "icechunk": 8})
    sizes = {name: (folder / name).stat().st_size for name in LIBRARIES}
    yield from against_peers(f"{label}: file size", sizes, {"versioned-hdf5": 1}, show=mebibytes)
    for which, number in {"first": 0, "middle": commits // 2, "latest": commits}.items():
        versioned = readers(folder, [str(number)])
        with h5py.File(folder / "plain", "w") as file:
            for name, array in zip(NAMES, versioned["hyperslab"](), strict=True):
                file.create_dataset(name, data=array, chunks=recipe[2], maxshape=(None,) * array.ndim)
        everybody = versioned | {"h5py": partial(read_plain, folder / "plain")}
        yield from bench.reads(
            f"{label}: open, read the {which}", everybody, {"versioned-hdf5": 10, "h5py": 1}
        )
    every = readers(folder, [str(number) for number in range(commits + 1)])
    yield from bench.reads(f"{label}: read every version", every, {"versioned-hdf5": 10})


def long_history(bench, folder):
    commits, path = bench.size(5000, 300), folder / "long"
    times = write(STAGERS["hyperslab"], path, commits, *HISTORIES["constant size"])
    late, early = statistics.median(times[-50:]), statistics.median(times[25:75])
    yield Row(f"commit {commits:,}", late, "commit 50", early, 1 / 1.5)
    middle = commits // 2
    by_name = partial(read, hs, hs.File, path, [str(middle)])
    for how, key in {"position": middle - commits, "time": moment(middle)}.items():
        ways = {"hyperslab": partial(read, hs, hs.File, path, [key]), "by name": by_name}
        yield from bench.reads(f"{commits:,} versions: open, read by {how}", ways, {"by name": 1 / 1.5})


def large_array(bench, folder):
    length = bench.size(10_000_000, 1_000_000)
    recipe = (10, 1, 0, (2**14,), (length,), ["x"])
    costs = {name: statistics.median(write(it, folder / name, *recipe)) for name, it in STAGERS.items()}
    yield from against_peers(f"change 1 of {length:,} float64", costs, {"icechunk": 3})
    yield from bench.reads(
        f"read a version of {length:,} float64", readers(folder, ["10"], ["x"]), {"versioned-hdf5": 3}
    )


def run(bench):
    icechunk.set_logs_filter("error")
    commits = bench.size(50, 10)
    parts = [
        *(
            partial(compare, label=f"{name}, {commits} commits", commits=commits, recipe=it)
            for name, it in HISTORIES.items()
        ),
        long_history,
        large_array,
    ]
    for part in parts:
        with bench.scratch() as folder:
            yield from part(bench, Path(folder))
