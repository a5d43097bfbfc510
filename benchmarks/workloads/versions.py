"""Five histories, and one change to a large array, beside versioned-hdf5 and icechunk.

Each library writes its own history of 50 commits. Only hyperslab writes the long ones, which would take the
others many minutes: versioned-hdf5 then reads and continues that file, as the layout is its own. The two
histories that grow quickly stop short of 5,000 commits, at which they would take 3 and 40 GB.
"""

import hashlib
import statistics
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import h5py
import hyperslab as hs
import icechunk
import numpy as np
import versioned_hdf5
import zarr

from benchmarks import limits
from benchmarks.harness import drain
from benchmarks.report import Row, against_peers, mebibytes

LIBRARIES = {"hyperslab": (hs, partial(hs.File, sync=False)), "versioned-hdf5": (versioned_hdf5, h5py.File)}
# One opening is too short to time, so a timing is the mean of this many.
OPENINGS = 10
WITHIN = 1 / 1.5


@dataclass(frozen=True)
class History:
    """Each commit changes the last rows of each array, and appends some."""

    changed: int
    appended: int
    commits: int = 5000
    shape: tuple = (5000,)
    chunks: tuple = (2**14,)
    names: tuple = ("key0", "key1", "value")

    def shape_at(self, number):
        return (self.shape[0] + number * self.appended, *self.shape[1:])

    def bytes_at(self, number):
        return len(self.names) * 8 * int(np.prod(self.shape_at(number)))

    def stored_bytes_at(self, number):
        """With the padding that the layout puts after each row that is narrower than its chunk."""
        return len(self.names) * 8 * self.shape_at(number)[0] * int(np.prod(self.chunks[1:]))


HISTORIES = {
    "many changes": History(1000, 10),
    "mostly appends": History(10, 1000, commits=1000),
    "few changes": History(10, 10),
    "constant size": History(1000, 0),
    "2-D appends": History(10, 100, commits=250, shape=(5000, 30), chunks=(2**8, 2**8)),
}


def moment(number):
    return datetime(2100, 1, 1, tzinfo=UTC) + timedelta(hours=number)


@contextmanager
def hdf5_stager(library, opener, path):
    with opener(path, "a") as file:
        versions = library.VersionedHDF5File(file)

        @contextmanager
        def stage(number):
            with versions.stage_version(str(number), timestamp=moment(number)) as version:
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


STAGERS = {name: partial(hdf5_stager, *pair) for name, pair in LIBRARIES.items()}
STAGERS["icechunk"] = icechunk_stager


def commit(stage, history, number):
    """The time of one commit, staging included."""
    rng = np.random.default_rng(number)
    if number == 0:
        with stage(0) as (_, create):
            for name in history.names:
                create(name, data=rng.random(history.shape), chunks=history.chunks)
        return None
    values = rng.random((history.changed + history.appended, *history.shape[1:]))
    shape, start = history.shape_at(number), time.perf_counter()
    with stage(number) as (version, _):
        for name in history.names:
            array = version[name]
            if history.appended:
                array.resize(shape)
            array[shape[0] - len(values) :] = values
    return time.perf_counter() - start


def write(library, path, history, numbers):
    with STAGERS[library](path) as stage:
        return [taken for number in numbers if (taken := commit(stage, history, number))]


def write_separately(path, history, numbers):
    """The time of each job that opens the file, commits once and closes it."""
    for number in numbers:
        start = time.perf_counter()
        write("hyperslab", path, history, [number])
        yield time.perf_counter() - start


def read(library, path, names, keys, index=slice(None)):
    module, opener = LIBRARIES[library]
    with opener(path, "r") as file:
        versions = module.VersionedHDF5File(file)
        for key in keys:
            version = versions[key]
            yield from (version[name][index] for name in names)


def read_plain(opener, path, names, index=slice(None)):
    with opener(path, "r") as file:
        yield from (file[name][index] for name in names)


def write_plain(path, history, arrays):
    with h5py.File(path, "w") as file:
        for name, array in zip(history.names, arrays, strict=True):
            file.create_dataset(name, data=array, chunks=history.chunks, maxshape=(None,) * array.ndim)


def openings(bench, label, readers, targets, path, size):
    def repeated(reader):
        for _ in range(OPENINGS):
            yield from reader()

    limit = OPENINGS * (limits.system_calls(path, 8) + limits.read(path, size))
    readers = {name: partial(repeated, reader) for name, reader in readers.items()}
    yield from bench.reads(label, readers, targets, per=OPENINGS, limit=limit)


def hash_and_write(folder, hashed, written):
    return limits.measure("SHA-256", partial(hashlib.sha256, bytes(hashed))) + limits.write(folder, written)


def commit_limit(folder, history, number):
    """For the last chunk of each array: hashing its elements, and writing it whole."""
    rows = history.shape_at(number)[0] % history.chunks[0] or history.chunks[0]
    hashed = len(history.names) * 8 * rows * int(np.prod(history.shape[1:]))
    return hash_and_write(folder, hashed, len(history.names) * 8 * int(np.prod(history.chunks)))


def three_versions(bench, label, history, paths):
    plain = paths["hyperslab"].with_name("plain")
    for which, number in {"first": 0, "middle": history.commits // 2, "latest": history.commits}.items():
        readers = {
            name: partial(read, name, path, history.names, [str(number)]) for name, path in paths.items()
        }
        write_plain(plain, history, readers["hyperslab"]())
        readers["h5py"] = partial(read_plain, h5py.File, plain, history.names)
        targets, size = {"versioned-hdf5": 10, "h5py": 1}, history.stored_bytes_at(number)
        yield from openings(bench, f"{label}: open, read the {which}", readers, targets, plain, size)


def short_history(bench, folder, label, history):
    numbers = range(history.commits + 1)
    costs = {name: statistics.median(write(name, folder / name, history, numbers)) for name in STAGERS}
    limit = commit_limit(folder, history, history.commits // 2)
    yield from against_peers(f"{label}: commit", costs, {"versioned-hdf5": 15, "icechunk": 8}, limit=limit)
    paths = {name: folder / name for name in LIBRARIES}
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    yield from against_peers(f"{label}: file size", sizes, {"versioned-hdf5": 1}, show=mebibytes)
    yield from three_versions(bench, label, history, paths)
    every = {
        name: partial(read, name, path, history.names, [*map(str, numbers)]) for name, path in paths.items()
    }
    limit = limits.read(paths["hyperslab"], sum(map(history.bytes_at, numbers)))
    yield from bench.reads(f"{label}: read every version", every, {"versioned-hdf5": 10}, limit=limit)


def long_history(bench, folder, label, history, short):
    """`short` is how many commits the history of the same kind in `folder` has."""
    path, last, names = folder / "long", history.commits, history.names
    times = write("hyperslab", path, history, range(last + 1))
    yield from three_versions(bench, label, history, dict.fromkeys(LIBRARIES, path))

    def ours(*keys, path=path):
        return partial(read, "hyperslab", path, names, keys)

    early, size = f"{short} commits", history.stored_bytes_at(0)
    readers = {"hyperslab": ours("0"), early: ours("0", path=folder / "hyperslab")}
    yield from openings(bench, f"{label}: open, read the first", readers, {early: WITHIN}, path, size)
    middle = last // 2
    for how, key in {"position": middle - last, "time": moment(middle)}.items():
        readers, size = (
            {"hyperslab": ours(key), "by name": ours(str(middle))},
            history.stored_bytes_at(middle),
        )
        yield from openings(bench, f"{label}: open, read by {how}", readers, {"by name": WITHIN}, path, size)

    late = statistics.median(times[-short:])
    if not history.appended:
        every = {"hyperslab": ours(*map(str, range(last + 1)))}
        every[early] = ours(*map(str, range(short + 1)), path=folder / "hyperslab")
        best = bench.best_times(
            {name: lambda reader=reader: drain(reader()) for name, reader in every.items()}
        )
        costs = {"hyperslab": best["hyperslab"] / (last + 1), early: best[early] / (short + 1)}
        limit = limits.read(path, size)
        yield from against_peers(f"{label}: read every version, each", costs, {early: WITHIN}, limit=limit)
        limit, first = commit_limit(folder, history, last), statistics.median(times[short // 2 :][:short])
        yield Row(f"{label}: commit", late, f"commit {short}", first, WITHIN, limit=limit)
        jobs = {"hyperslab": path, early: folder / "hyperslab"}
        costs = {
            name: min(write_separately(it, history, range(last + 1, last + 11))) for name, it in jobs.items()
        }
        yield from against_peers(f"{label}: open, commit, close", costs, {early: WITHIN}, limit=limit)
        last += 10
    costs = {"hyperslab": late}
    costs["versioned-hdf5"] = statistics.median(
        write("versioned-hdf5", path, history, range(last + 1, last + 6))
    )
    limit = commit_limit(folder, history, last)
    yield from against_peers(f"{label}: commit", costs, {"versioned-hdf5": 15}, limit=limit)


def both_histories(bench, folder, kind):
    short, history = bench.size(50, 10), HISTORIES[kind]
    yield from short_history(bench, folder, f"{kind}, {short} commits", replace(history, commits=short))
    long = bench.size(history.commits, 30)
    yield from long_history(bench, folder, f"{kind}, {long:,} commits", replace(history, commits=long), short)


def large_array(bench, folder):
    length = bench.size(10_000_000, 1_000_000)
    history = History(1, 0, shape=(length,), names=("x",))
    costs = {name: statistics.median(write(name, folder / name, history, range(11))) for name in STAGERS}
    limit = commit_limit(folder, history, 0)
    yield from against_peers(f"change 1 of {length:,} float64", costs, {"icechunk": 3}, limit=limit)
    readers = {name: partial(read, name, folder / name, history.names, ["10"]) for name in LIBRARIES}
    limit = limits.read(folder / "hyperslab", 8 * length) + limits.new_pages(8 * length)
    yield from bench.reads(
        f"read a version of {length:,} float64", readers, {"versioned-hdf5": 3}, limit=limit
    )


def many_chunks(bench, folder):
    history = History(1, 0, shape=(4600 * 16, 64), chunks=(16, 64), names=("x",))
    path, plain, row = folder / "versions", folder / "plain", 50_000
    write("hyperslab", path, history, range(2))
    write_plain(plain, history, read("hyperslab", path, history.names, ["1"]))
    readers = {name: partial(read, name, path, history.names, ["1"], row) for name in LIBRARIES}
    readers["h5py"] = partial(read_plain, h5py.File, plain, history.names, row)
    readers["a plain file"] = partial(read_plain, hs.File, plain, history.names, row)
    targets = {"versioned-hdf5": 10, "h5py": 1, "a plain file": 1 / 2}
    yield from openings(bench, "4,600 chunks: open, read one row", readers, targets, path, 8 * 64)


def run(bench):
    icechunk.set_logs_filter("error")
    parts = {kind: partial(both_histories, kind=kind) for kind in HISTORIES}
    for label, part in (parts | {"large array": large_array, "4,600 chunks": many_chunks}).items():
        if bench.wants(label):
            with bench.scratch() as folder:
                yield from part(bench, Path(folder))
