"""A forked child neither hangs, nor reads a wrong value, nor harms its parent's work."""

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
from support.data import read_with
from support.processes import run_forked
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
