"""Threads make random calls, some of which fail, in and out of transactions. A model says what stays."""

import copy
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import h5py
import hyperslab as hs
import numpy as np
import pytest
from hypothesis import settings
from support.oracles import package
from support.snapshot import assert_readers_agree

THREADS, CALLS, ROUNDS = 4, 12, 8
NARROW = np.dtype([("x", "i2")])
TOO_LARGE = 1 << 20


class Undo(Exception):
    pass


def second_batch_too_large():
    pa = package("pyarrow")
    return pa.Table.from_batches([pa.record_batch({"x": values}) for values in ([1, 2], [TOO_LARGE])])


class Worker:
    """Its calls commute with the other workers', so the model needs no order among them."""

    def __init__(self, number, seed, file):
        self.number, self.random = number, random.Random(f"{seed} {number}")
        self.file = file
        self.model = {"groups": set(), "values": {}, "rows": Counter(), "log": Counter()}

    def run(self, is_in_transaction):
        self.is_in_transaction = is_in_transaction
        calls = [self.put, self.put, self.pop, self.append, self.append_table, self.create_table, self.end]
        for _ in range(CALLS):
            self.random.choice(calls)(self.random.randrange(1000))

    def shared_group(self):
        name = f"g{self.random.randrange(6)}"
        self.model["groups"].add(name)
        return name, self.file.require_group(name)

    def put(self, value):
        (path, group), name = self.shared_group(), f"{self.number}.{value % 3}"
        group.require_dataset(name, (), "i2")[()] = value
        self.model["values"][f"{path}/{name}"] = value
        with pytest.raises((ValueError, OverflowError)):
            group[name][()] = TOO_LARGE

    def pop(self, value):
        (path, group), name = self.shared_group(), f"{self.number}.{value % 3}"
        found = group.pop(name, None)
        assert (found and found[()]) == self.model["values"].pop(f"{path}/{name}", None)

    def append(self, value):
        self.file["log"].append([value] * 3)
        self.model["log"][value] += 3
        with pytest.raises((ValueError, OverflowError)):
            self.file["log"].append([value, TOO_LARGE])

    def append_table(self, value):
        with pytest.raises((ValueError, OverflowError)):
            self.file["table"].append(second_batch_too_large())
        self.file["table"].append([(value,)] * 2)
        self.model["rows"][value] += 2

    def create_table(self, value):
        with pytest.raises((ValueError, OverflowError)):
            self.file.create_table(f"g{value % 6}/never", NARROW, second_batch_too_large())

    def end(self, value):
        if not self.is_in_transaction:
            return self.file.flush()
        with pytest.raises(RuntimeError, match="another thread's transaction"):
            (self.file.flush, self.file.close, self.file.rollback)[value % 3]()


def expected(models):
    return {
        "groups": set().union(*(model["groups"] for model in models)),
        "values": {path: value for model in models for path, value in model["values"].items()},
        "rows": sum((model["rows"] for model in models), Counter()),
        "log": sum((model["log"] for model in models), Counter()),
    }


def contents(file):
    groups = set(file) - {"table", "log"}
    assert file["table"].attrs["NROWS"] == len(file["table"])
    return {
        "groups": groups,
        "values": {f"{group}/{name}": member[()] for group in groups for name, member in file[group].items()},
        "rows": Counter(file["table"]["x"].tolist()),
        "log": Counter(file["log"][:].tolist()),
    }


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("eager_switching")
@pytest.mark.parametrize("seed", range(max(1, settings().max_examples // 33)))
def test_threads_against_a_model(path, seed):
    endings = ["none", "commit", "undo", "rollback"] * (ROUNDS // 4)
    random.Random(seed).shuffle(endings)
    with hs.File(path, "w", sync=False) as file, ThreadPoolExecutor(THREADS) as pool:
        file.create_table("table", NARROW, chunks=(8,), compression="gzip")
        file.create_dataset("log", (0,), "i2", maxshape=(None,), chunks=(8,))
        workers = [Worker(number, seed, file) for number in range(THREADS)]
        for ending in endings:
            before = [copy.deepcopy(worker.model) for worker in workers]
            with suppress(Undo), nullcontext() if ending == "none" else file.transaction():
                for job in [pool.submit(worker.run, ending != "none") for worker in workers]:
                    job.result()
                assert contents(file) == expected([worker.model for worker in workers])
                if ending == "undo":
                    raise Undo
                if ending == "rollback":
                    file.rollback()
            if ending in ("undo", "rollback"):
                for worker, model in zip(workers, before, strict=True):
                    worker.model = model
            wanted = expected([worker.model for worker in workers])
            assert contents(file) == wanted
            if ending != "none":
                with h5py.File(path, locking=False) as committed:
                    assert contents(committed) == wanted
    with h5py.File(path) as committed:
        assert contents(committed) == wanted
    assert_readers_agree(path)
