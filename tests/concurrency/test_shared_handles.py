"""Handles that share the state of a file that is open for writing."""

import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import hyperslab as hs
import pytest
from support.data import read_with


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_two_closes_of_one_handle_leave_the_other_open(path, mode):
    closes = []

    class SlowIndex:
        """Keeps the file in use until both closes wait for it."""

        def __index__(self):
            closes.extend(pool.submit(second.close) for _ in range(2))
            time.sleep(0.1)
            return 0

    with ThreadPoolExecutor(2) as pool, hs.File(path, "w") as first:
        first["x"] = [1, 2]
        second = hs.File(path, mode)
        assert first["x"][SlowIndex()] == 1
        assert [close.result() for close in closes] == [None, None]
        assert not second
        first["y"] = 3
    assert read_with(h5py, path, "y") == 3
