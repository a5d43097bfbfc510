"""Small commits against SQLite's, and large writes against the system's: both durable, or neither."""

import os
import sqlite3
from contextlib import closing
from functools import partial

import h5py
import hyperslab as hs
import numpy as np

from benchmarks.data import signal
from benchmarks.report import against_peers

CHUNK = 1 << 18


def commit_rows(rows, sync, path):
    with hs.File(path, "w", sync=sync) as file:
        log = file.create_dataset("x", (0, 4), "f8", maxshape=(None, 4), chunks=(256, 4))
        for row in rows:
            log.append(row)
            file.flush()


def commit_rows_to_sqlite(rows, sync, path):
    with closing(sqlite3.connect(path)) as database:
        if not sync:
            database.execute("pragma synchronous = off")
        database.execute("create table x (a, b, c, d)")
        for row in rows.tolist():
            database.execute("insert into x values (?, ?, ?, ?)", row)
            database.commit()


def write_array(array, sync, path, **options):
    with hs.File(path, "w", sync=sync) as file:
        file.create_dataset("x", data=array, **options)


def write_bytes(array, sync, path):
    with path.open("wb") as file:
        file.write(array)
        file.flush()
        if sync:
            os.fsync(file.fileno())


def stored_by_us(path):
    with h5py.File(path) as file:
        return file["x"][:]


def stored_by_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        return np.array(database.execute("select * from x").fetchall())


def compare(bench, label, expected, writers, readers, target, per=1):
    peer = list(writers)[1]
    with bench.scratch() as folder:
        paths = {name: bench.folder / folder / str(number) for number, name in enumerate(writers)}

        def before(name):
            paths[name].unlink(missing_ok=True)
            os.sync()  # Nobody waits for what the last one left to write.

        times = bench.best_times({name: partial(writers[name], paths[name]) for name in writers}, before)
        for (name, path), read in zip(paths.items(), readers, strict=True):
            if not np.array_equal(read(path), expected):
                raise AssertionError(f"{label}: {name} wrote wrong values")
    yield from against_peers(label, times, {peer: target}, per=per)


def run(bench):
    rows, size = signal((bench.size(300, 50), 4), "f8"), bench.size(256, 16)
    array = signal(size << 18)
    for sync, kind in (True, "durable"), (False, "unsynced"):
        writers = {
            "hyperslab": partial(commit_rows, rows, sync),
            "SQLite": partial(commit_rows_to_sqlite, rows, sync),
        }
        label = f"Append a row and commit, {kind}"
        readers = stored_by_us, stored_by_sqlite
        yield from compare(bench, label, rows, writers, readers, 1.3 if sync else None, len(rows))
        for layout, options in ("contiguous", {}), ("in 1 MiB chunks", {"chunks": (CHUNK,)}):
            writers = {
                "hyperslab": partial(write_array, array, sync, **options),
                "write and fsync" if sync else "write": partial(write_bytes, array, sync),
            }
            label = f"Write {size} MiB {layout}, {kind}"
            readers = stored_by_us, partial(np.fromfile, dtype=array.dtype)
            yield from compare(bench, label, array, writers, readers, 1 / 1.15 if sync else None)
