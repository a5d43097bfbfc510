"""A reader of one commit, while a writer makes others. It gets that commit's values, or an error."""

import io
import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import noise, ramp
from support.processes import started
from support.values import assert_same


def prepare(path):
    with hs.File(path, "w") as file:
        file.create_dataset("log", data=ramp(5000), chunks=(100,), maxshape=(None,), compression="gzip")
        file["plain"] = noise(1 << 20)
        file["a"], file["b"] = [0], [0]
        file.create_dataset("packed", data=noise(1 << 18), chunks=(1 << 12,), compression="lzf")
        file.attrs.update(first=0, second=0)
        file["group/member0"] = 0


def advance(file, number):
    file["log"].append([5000 + number - 1])
    file["a"][0] = file["b"][0] = file.attrs["first"] = file.attrs["second"] = number
    del file[f"group/member{number - 1}"]
    file[f"group/member{number}"] = number
    file.flush()


@pytest.fixture
def pair(path):
    prepare(path)
    with hs.File(path, "r+", sync=False) as writer, hs.File(path, swmr=True) as live:
        yield writer, live


def test_a_read_of_unchanged_data_is_not_started_again(path, configure):
    """The filter lets the writer commit in the middle of the read, once for each chunk."""
    numbers, decoded = itertools.count(1), []

    def decode(chunk, params):
        if live:
            decoded.append(writes.submit(advance, writer, next(numbers)).result())
        return chunk

    live = None
    configure(threads=1)
    hs.register_filter(418, decode, lambda chunk, params: chunk)
    prepare(path)
    with hs.File(path, "r+", sync=False) as writer, ThreadPoolExecutor(1) as writes:
        writer.create_dataset("slow", data=ramp(300_000), chunks=(1000,), compression=418)
        writer.flush()
        with hs.File(path, swmr=True) as live:
            assert_same(live["slow"][:], ramp(300_000))
    assert 300 <= len(decoded) < 620


def test_a_snapshot_keeps_its_commit(pair):
    writer, live = pair
    for number in range(1, 4):
        advance(writer, number)
    with live.snapshot():
        assert live["a"][0] == 3
        for number in range(4, 300):
            advance(writer, number)
        live.refresh()
        assert (live["b"][0], live.attrs["second"], list(live["group"])) == (3, 3, ["member3"])
        assert_same(live["plain"][:], noise(1 << 20))
        assert_same(live["packed"][:], noise(1 << 18))
        with ThreadPoolExecutor(1) as pool, live.snapshot():
            assert pool.submit(lambda: len(live["log"])).result() == 5003
    assert live["b"][0] == 299


def test_a_snapshot_raises_for_what_is_gone(pair):
    writer, live = pair
    with live.snapshot():
        writer["plain"][500_000:] = 1
        writer.flush()
        assert_same(live["plain"][:490_000], noise(1 << 20)[:490_000])
        with pytest.raises(hs.FileChangedError, match=r"file\.h5:/plain"):
            live["plain"][:]
    assert live["plain"][-1] == 1


@pytest.mark.parametrize("seed", range(4))
def test_snapshots_of_random_edits_give_their_own_values_or_raise(path, seed):
    rng, model, outcomes = random.Random(seed), {}, set()
    with hs.File(path, "w", sync=False) as writer, hs.File(path, swmr=True) as live:
        for _ in range(25):
            with live.snapshot():
                seen = dict(model)
                for _ in range(rng.randint(1, 4)):
                    name, values = (
                        rng.choice("abcdef"),
                        noise(rng.choice([10, 100_000]), seed=rng.randrange(99)),
                    )
                    if name in model and len(model[name]) == len(values) and rng.random() < 0.5:
                        writer[name][:] = values
                    else:
                        writer.pop(name, None)
                        writer.create_dataset(name, data=values, compression=rng.choice([None, "lzf"]))
                    model[name] = values
                    writer.flush()
                for name, values in seen.items():
                    try:
                        assert_same(live[name][:], values)
                        outcomes.add("read")
                    except hs.FileChangedError:
                        outcomes.add("gone")
    assert "read" in outcomes


def test_a_snapshot_covers_linked_files(pair, path, tmp_path):
    writer, _ = pair
    advance(writer, 1)
    with h5py.File(tmp_path / "master.h5", "w") as file:
        file["a"], file["b"] = h5py.ExternalLink(path, "a"), h5py.ExternalLink(path, "b")
    with hs.File(tmp_path / "master.h5", swmr=True) as master, master.snapshot():
        assert master["a"][0] == 1
        advance(writer, 2)
        assert master["b"][0] == 1


def test_a_snapshot_of_a_writer_raises_after_a_change(pair):
    writer, _ = pair
    with writer.snapshot():
        assert writer["a"][0] == 0
        writer["b"][0] = 1
        with pytest.raises(hs.FileChangedError):
            writer["a"][0]
    assert writer["b"][0] == 1


def test_each_threads_snapshot_has_its_own_commit(pair):
    writer, live = pair
    advance(writer, 1)
    entered, done = threading.Event(), threading.Event()

    def earlier():
        with live.snapshot():
            entered.set()
            done.wait(60)
            return live["a"][0]

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(earlier)
        entered.wait(60)
        advance(writer, 2)
        with live.snapshot():
            later, helper = live["a"][0], pool.submit(lambda: live["a"][0]).exception()
        done.set()
    assert (first.result(), later, type(helper)) == (1, 2, hs.FileChangedError)


def test_the_calls_of_visititems_see_the_commit_that_was_listed(pair):
    writer, live = pair
    numbers, seen = itertools.count(1), {}
    advance(writer, next(numbers))

    def look(name, member):
        advance(writer, next(numbers))
        if name in ("a", "b") or "member" in name:
            seen[name] = np.ravel(member[()])[0]

    live.visititems(look)
    assert seen == {"a": 1, "b": 1, "group/member1": 1}


def advance_for_ever(path):
    with hs.File(path, "r+", sync=False) as file:
        for number in itertools.count(1):
            advance(file, number)
            if number == 1:
                print("ready")
            time.sleep(0.0005)


def test_single_calls_see_one_commit_of_a_busy_writer(path):
    prepare(path)
    commits = set()
    with started(advance_for_ever, path) as writer, hs.File(path, swmr=True) as live:
        writer.stdout.readline()
        while len(commits) < 40:
            assert writer.poll() is None
            first, second = live.attrs.values()
            ((_, member),) = live["group"].items()
            assert first == second and member is not None
            assert_same(live["plain"][:], noise(1 << 20))
            assert_same(live["log"][:5000], ramp(5000))
            commits.add(first)


def rotate_rows_for_ever(path):
    """Every commit holds a run of 3,000 numbers."""
    with hs.File(path, "r+", sync=False) as file:
        table = file["t"]
        for number in itertools.count(3000):
            table.modify_rows(number % 3000, rows=[(number,)])
            file.flush()
            if number == 3000:
                print("ready")
            time.sleep(0.002)


def test_a_sorted_read_sees_one_commit_of_a_busy_writer(path):
    with hs.File(path, "w") as file:
        file.create_table("t", {"x": np.arange(3000)})
    firsts = set()
    with started(rotate_rows_for_ever, path) as writer, hs.File(path, swmr=True) as live:
        writer.stdout.readline()
        while len(firsts) < 100:
            assert writer.poll() is None
            values = live["t"].read_sorted("x", field="x")
            assert_same(values - values[0], np.arange(3000))
            firsts.add(values[0])


def reuse_the_space(file):
    """Leaves other values where those of "packed" were."""
    file["packed"][:] = 1
    file.flush()
    file.create_dataset("other", data=noise(1 << 18, seed=1), chunks=(1 << 12,), compression="lzf")
    file.flush()


def assert_old_or_new(dataset):
    with suppress(hs.FileChangedError):
        values = dataset[:]
        assert np.all(values == 1) or np.array_equal(values, noise(1 << 18))


@pytest.mark.parametrize("holder", ["unlocked", "file object", "memory"])
def test_a_reader_without_a_lock_never_gets_other_data(path, holder):
    prepare(path)
    with path.open("rb") as raw:
        memory = io.BytesIO(raw.read())
        source = {"unlocked": path, "file object": raw, "memory": memory}[holder]
        with hs.File(source, locking=False) as reader:
            packed, plain = reader["packed"], reader["plain"]
            packed[0]
            with hs.File(memory if holder == "memory" else path, "r+") as writer:
                reuse_the_space(writer)
            assert_old_or_new(packed)
            assert_same(plain[:], noise(1 << 20))


def test_a_reader_without_a_lock_notices_libhdf5(path):
    prepare(path)
    os.utime(path, (0, 0))
    with hs.File(path, locking=False) as reader:
        plain = reader["plain"]
        with h5py.File(path, "r+") as file:
            file["plain"][:10] = 0
        with pytest.raises(hs.FileChangedError):
            plain[:]
