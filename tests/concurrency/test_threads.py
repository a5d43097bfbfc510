"""Threads that open, close and commit one file at once."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import h5py
import hyperslab as hs
import pytest
from hypothesis import settings
from support.callbacks import ARRAY, write_sample
from support.values import assert_same

ROUNDS = settings().max_examples // 10


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_closing_during_reads_and_other_closes(path, configure, mode):
    def read():
        with pytest.raises(ValueError, match="closed"):
            while True:
                assert_same(dataset[:], ARRAY)
                has_read.set()

    def close():
        has_read.wait()
        file.close()
        hs.File(path, locking=False).close()

    configure(threads=3, cache_bytes=0)
    write_sample(path)
    with ThreadPoolExecutor(4) as pool:
        for number in range(ROUNDS):
            file, has_read = hs.File(path, mode), threading.Event()
            dataset = file["x"]
            if mode == "r+":
                file.attrs["round"] = number
            for job in [pool.submit(work) for work in (read, read, close, close)]:
                job.result()
            with h5py.File(path, "r+") as closed:
                assert closed.attrs.get("round") == (number if mode == "r+" else None)


def test_transactions_of_threads_do_not_mix(path):
    def work(number):
        for _ in range(ROUNDS):
            try:
                with file.transaction():
                    file.attrs["a"] += 1
                    file.flush()
                    file.attrs["b"] += 1 // (number % 2)
            except ZeroDivisionError:
                with suppress(RuntimeError):  # The next thread's transaction may have begun.
                    file.flush()

    with hs.File(path, "w") as file, ThreadPoolExecutor(4) as pool:
        file.attrs.update(a=0, b=0)
        list(pool.map(work, range(4)))
    with h5py.File(path) as file:
        assert dict(file.attrs) == {"a": 2 * ROUNDS, "b": 2 * ROUNDS}


@pytest.mark.parametrize("call", ["flush", "close", "rollback"])
@pytest.mark.parametrize("handle", ["same", "other"])
def test_only_a_transactions_own_thread_may_end_changes(path, call, handle):
    with hs.File(path, "w") as file, ThreadPoolExecutor(1) as pool:
        theirs = file if handle == "same" else hs.File(path, "r+")
        with file.transaction():
            file["x"] = 1
            with pytest.raises(RuntimeError, match=f"{path.name}: cannot .* another thread's transaction"):
                pool.submit(getattr(theirs, call)).result()
            pool.submit(theirs.create_group, "y").result()
            pool.submit(hs.File(path).close).result()
        pool.submit(getattr(theirs, call)).result()
        theirs.close()
    with h5py.File(path) as committed:
        assert list(committed) == ["x", "y"]


def test_the_owners_flush_and_close_take_effect_at_the_end(path):
    file = hs.File(path, "w")
    file["before"] = 0
    with file.transaction():
        file["x"] = 1
        file.flush()
        file.close()
        with h5py.File(path, locking=False) as committed:
            assert list(committed) == ["before"]
        file["y"] = 2
    assert not file
    with h5py.File(path) as committed:
        assert list(committed) == ["before", "x", "y"]


def test_a_transaction_that_is_abandoned_or_a_decorator(path):
    with hs.File(path, "w") as file:
        block = file.transaction()
        block.__enter__()
        file["undone"] = 1
        del block
        gc.collect()
        add = file.transaction()(file.create_group)
        add("a")
        add("b")
    with h5py.File(path) as committed:
        assert list(committed) == ["a", "b"]


def test_threads_each_open_one_file_to_add_to_it(path):
    def work(number):
        together.wait()
        for count in range(3 * ROUNDS):
            with hs.File(path, "a") as file:
                file[f"{number}/{count}"] = count

    together = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    with h5py.File(path) as file:
        assert [len(group) for group in file.values()] == [3 * ROUNDS] * 4
