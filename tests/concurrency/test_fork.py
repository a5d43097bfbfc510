"""A forked child neither hangs, nor reads a wrong value, nor harms its parent's work."""

import gzip
import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import h5py
import hyperslab as hs
import numpy as np
import pytest
from hypothesis import settings
from support.callbacks import ARRAY, CallingBack, write_sample
from support.data import noise, read_with
from support.processes import forked, run_forked
from support.values import assert_same

FORKS = settings().max_examples // 20


@contextmanager
def repeating(work):
    def repeat():
        for number in itertools.count():
            work(number)
            if stop.is_set():
                return

    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        repeated = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        repeated.result()


def test_fork_during_writes_and_transactions(path, tmp_path, configure):
    def write(number):
        with file.transaction():
            file["x"][:] = number
            file.attrs["number"] = number

    def child():
        with pytest.raises(OSError, match="fork"), file.transaction():
            pass
        file.close()
        with hs.File(tmp_path / "child.h5", "w") as own, own.transaction():
            own.create_dataset("x", data=ARRAY, compression="lzf")
        assert_same(read_with(hs, tmp_path / "child.h5"), ARRAY)

    configure(threads=3)
    write_sample(path)
    with hs.File(path, "r+") as file, repeating(write):
        for _ in range(FORKS):
            run_forked(child)
    with h5py.File(path) as file:
        assert np.all(file["x"][:] == file.attrs["number"])
    assert hs.verify(path)["ok"]


def test_fork_while_a_thread_is_inside_a_file_object(path, configure):
    configure(cache_bytes=0)
    write_sample(path)
    disk = CallingBack(path.read_bytes())
    disk.hook = lambda: time.sleep(0.001)
    with hs.File(disk) as file, repeating(lambda _: file["x"][:]):
        for _ in range(FORKS):
            run_forked(lambda: assert_same(file["x"][:], ARRAY))


@pytest.mark.parametrize(("mode", "buffering"), [("rb", -1), ("r+b", -1), ("rb", 0)])
def test_a_child_does_not_move_the_position_of_an_open_file(path, mode, buffering):
    """Processes share it, so one's seek would send another's read or write elsewhere."""
    write_sample(path)
    with path.open(mode, buffering) as raw, hs.File(raw) as file:
        os.lseek(raw.fileno(), 77, os.SEEK_SET)
        run_forked(lambda: assert_same(file["x"][:], ARRAY))
        assert os.lseek(raw.fileno(), 0, os.SEEK_CUR) == 77


NOISE = noise(3 << 20)


def store_noise(file, name="x", values=NOISE):
    return file.create_dataset(name, data=values, chunks=(1 << 16,), compression="lzf")


def overwrite_twice(file):
    file["x"][:] = 1
    file.flush()
    store_noise(file, "y", NOISE[::-1])
    file.flush()


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize("over_a_file", [False, True])
def test_a_writers_child_reads_what_it_inherited_and_then_follows(path, is_committed, over_a_file):
    if over_a_file:
        write_sample(path)
    with hs.File(path, "w") as file:
        x = store_noise(file)
        if is_committed:
            file.flush()
        with forked(lambda: assert_same(x[:], NOISE)):
            file["more"] = NOISE[::-1].copy()
        with forked(lambda: assert_same(x[:], np.ones_like(NOISE))):
            overwrite_twice(file)


def test_a_child_is_refused_uncommitted_data_whose_space_is_reused(path):
    def child():
        assert_same(file["kept"][:], NOISE)
        with pytest.raises(hs.FileChangedError, match="parent"):
            x[:]

    with hs.File(path, "w") as file:
        store_noise(file, "kept")
        file.flush()
        x = store_noise(file)
        with forked(child):
            for _ in range(3):
                x[:] = NOISE[::-1]


def test_a_child_does_not_read_what_was_rolled_back(path):
    def child():
        with pytest.raises((KeyError, hs.FileChangedError)):
            x[:]

    with hs.File(path, "w") as file:
        x = store_noise(file)
        with forked(child):
            file.rollback()
            store_noise(file, "y", NOISE[::-1])


@pytest.mark.parametrize("library", [hs, h5py], ids=lambda library: library.__name__)
def test_a_closed_reader_keeps_no_lock_and_its_child_gets_no_other_data(path, library):
    def child():
        with pytest.raises(hs.FileChangedError):
            x[:]

    with hs.File(path, "w") as file:
        store_noise(file)
    reader = hs.File(path)
    x = reader["x"]
    with forked(child):
        reader.close()
        with library.File(path, "a") as file:
            overwrite_twice(file)


def test_a_child_reads_on_when_the_file_is_only_touched(path):
    write_sample(path)
    with hs.File(path) as file, forked(lambda: assert_same(file["x"][:], ARRAY)):
        os.utime(path, (1, 1))


def test_a_childs_close_leaves_its_parents_lock(path):
    write_sample(path)
    with hs.File(path) as file:
        run_forked(file.close)
        with pytest.raises(BlockingIOError):
            h5py.File(path, "a")


def test_a_child_is_refused_a_file_object_whose_position_it_shares(path, tmp_path):
    def child():
        with pytest.raises(OSError, match="forked"):
            file["x"][:]

    write_sample(path)
    (tmp_path / "packed.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
    with gzip.open(tmp_path / "packed.gz") as packed, hs.File(packed) as file:
        run_forked(child)
        assert_same(file["x"][:], ARRAY)
