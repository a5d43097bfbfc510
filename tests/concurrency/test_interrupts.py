"""Ctrl-C at any moment leaves a change whole or absent, and the file fit for more."""

import io
import itertools
import signal
import sys
import time
from contextlib import contextmanager, suppress

import h5py
import hyperslab as hs
import numpy as np
import pytest
from hypothesis import settings
from support.data import counts
from support.indexes import REGISTRY

# One moment for each operation; thirty with --hypothesis-profile=thorough.
MOMENTS = settings().max_examples // 100
PACKED = {"compression": "gzip", "compression_opts": 9}
OPERATIONS = []


class CtrlC(KeyboardInterrupt):
    """pytest would take the plain one for its own."""


def operation(function):
    OPERATIONS.append(function)
    return function


def rows_of(values):
    return {"id": np.arange(len(values)), "x": values}


@operation
def create(f, values):
    f.create_dataset("new", data=values, chunks=f["packed"].chunks, **PACKED)


@operation
def overwrite(f, values):
    f["packed"][3:-3] = values[6:]


@operation
def overwrite_in_place(f, values):
    f["flat"][::2] = values[::2]


@operation
def append(f, values):
    f["packed"].append(values)


@operation
def shrink(f, values):
    f["packed"].resize((5,))


@operation
def delete(f, values):
    del f["packed"]


@operation
def copy(f, values):
    f.copy("packed", "new")


@operation
def commit(f, values):
    f["packed"][:] = values
    f.flush()


@operation
def transaction(f, values):
    with f.transaction():
        f["packed"][:] = values
        with f.transaction():
            f["flat"][:] = values


@operation
def failing_transaction(f, values):
    with suppress(ZeroDivisionError), f.transaction():
        f["packed"][:] = values
        f["never"] = 1 // 0


@operation
def append_rows(f, values):
    f["table"].append(rows_of(values))


@operation
def remove_rows(f, values):
    f["table"].remove_rows(1, None, 3)


@operation
def create_index(f, values):
    f["table"].create_index("id")


@operation
def sorted_copy(f, values):
    f["table"].copy(f, "new", sortby="x")


@operation
def stage_version(f, values):
    with hs.VersionedHDF5File(f).stage_version("c") as version:
        version["x"][:] = values


@operation
def delete_version(f, values):
    hs.delete_versions(f, "a")


@operation
def rewrite_versions(f, values):
    hs.modify_metadata(f, "x", dtype="i8")


@operation
def read(f, values):
    f["packed"][::-1], f["table"].read_where("x > 3"), f["table"].read_sorted("id")


def make_image(count):
    buffer, chunks = io.BytesIO(), (count // 16,)
    with hs.File(buffer, "w") as f:
        f["flat"] = counts(count)
        f.create_dataset("packed", data=counts(count), chunks=chunks, maxshape=(None,), **PACKED)
        f.create_table("table", rows_of(counts(count)), chunks=chunks, compression="gzip").create_index("x")
        for seed, name in enumerate("ab", 1):
            with hs.VersionedHDF5File(f).stage_version(name, "") as version:
                version.create_dataset("x", data=counts(count, seed=seed), chunks=chunks, **PACKED)
    return buffer.getvalue(), counts(count, seed=9)


def contents(f):
    names = [name for name in ("flat", "packed", "table", "new") if name in f]
    names += [f"_version_data/versions/{name}/x" for name in "abc" if f"_version_data/versions/{name}" in f]
    indexes = [list(entry) for entry in f[REGISTRY].values()]
    return {name: f[name][:].tobytes() for name in names}, indexes


class Trial:
    def __init__(self, path, sample, operation):
        self.path, (self.image, self.values), self.operation = path, sample, operation
        with self.opened() as f:
            before, start = contents(f), time.perf_counter()
            operation(f, self.values)
            self.seconds = time.perf_counter() - start
            self.outcomes = [before, contents(f)]
        assert (self.outcomes[0] == self.outcomes[1]) == (operation in (failing_transaction, read))

    def opened(self):
        self.path.write_bytes(self.image)
        return hs.File(self.path, "r+")

    def is_interrupted(self, interruption):
        caught = None
        with self.opened() as f:
            try:
                with interruption:
                    self.operation(f, self.values)
            except CtrlC as error:
                caught = error  # An interactive session keeps it too, and with it every frame.
            f["afterwards"] = 1
        with h5py.File(self.path) as f:
            assert "afterwards" in f
            assert any(contents(f) == outcome for outcome in self.outcomes)
        assert hs.verify(self.path)["damage"] == []
        return caught is not None


@contextmanager
def at_step(number, steps):
    """Python runs a signal's handler on entering a function and on coming back from a built-in one."""

    def step(frame, event, argument):
        if event in ("call", "c_return") and next(steps) == number:
            del argument  # The traceback would keep the method's object alive, which no signal does.
            raise CtrlC

    sys.setprofile(step)
    try:
        yield
    finally:
        sys.setprofile(None)


@contextmanager
def after(seconds):
    def handle(number, frame):
        raise CtrlC

    previous = signal.signal(signal.SIGALRM, handle)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@pytest.fixture(scope="module")
def small():
    return make_image(64)


@pytest.fixture(scope="module")
def large():
    return make_image(20_000 * MOMENTS)


@pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning"
)  # A step may be in a finalizer.
@pytest.mark.parametrize("operation", OPERATIONS)
def test_between_any_two_steps(path, small, operation):
    trial, counter = Trial(path, small, operation), itertools.count()
    assert not trial.is_interrupted(at_step(None, counter))
    steps = range(next(counter))
    chosen = {*steps[:: 1 + len(steps) // (8 * MOMENTS**2)], *steps[-12:]}
    assert sum(trial.is_interrupted(at_step(step, itertools.count())) for step in sorted(chosen)) > 1


@pytest.mark.parametrize("operation", OPERATIONS)
def test_inside_the_engine(path, large, operation):
    trial = Trial(path, large, operation)
    for moment in range(MOMENTS):
        trial.is_interrupted(after(trial.seconds * (moment + 0.5) / MOMENTS))
