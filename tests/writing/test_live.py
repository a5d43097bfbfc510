"""A writer in another process: followed while it runs, and killed."""

import errno
import itertools
import random
import resource
import signal
import sys
import time

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import noise, ramp, read_with
from support.processes import PATIENCE_SECONDS, run, started
from support.values import assert_same


def prepare(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("plain", data=np.zeros(100_000, "i4"))
        file.create_dataset("packed", data=np.zeros(100_000, "i4"), chunks=(9000,), compression="lzf")
        file.create_dataset("log", (0,), "i4", chunks=(16,), maxshape=(None,), compression="gzip")
        file.attrs["commit"] = 0
        file["marker0"] = 0


def commit_for_ever(path, pause):
    """Commit n leaves n everywhere in the file."""
    with hs.File(path, "r+") as file:
        for number in itertools.count(file.attrs["commit"] + 1):
            file["plain"][:] = file["packed"][:] = file.attrs["commit"] = number
            file["log"].append([number - 1])
            del file[f"marker{number - 1}"]
            file[f"marker{number}"] = number
            file.flush()
            print(number)
            time.sleep(pause)


def commit_shown(library, path):
    with library.File(path, "r") as file:
        number = file.attrs["commit"]
        assert list(file) == ["log", f"marker{number}", "packed", "plain"]
        assert set(np.unique(file["plain"])) == set(np.unique(file["packed"])) == {number}
        assert_same(file["log"][:], ramp(number))
    return number


def test_sigkill_keeps_every_reported_commit(path, libver):
    prepare(path, libver)
    rng = random.Random(0)
    for _ in range(4):
        with started(commit_for_ever, path, 0) as writer:
            reported = [writer.stdout.readline()]
            time.sleep(rng.uniform(0, 0.03))
            writer.kill()
            reported += writer.stdout.readlines()
        last = int([line for line in reported if line.endswith("\n")][-1])
        number = commit_shown(hs, path)
        assert number in (last, last + 1)
        hs.recover(path)
        assert commit_shown(h5py, path) == number


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))


def write_past_a_size_limit(path):
    limit_file_size()
    with pytest.raises(OSError, match="too large"), hs.File(path, "r+") as file:
        file["plain"][:] = 1
        file["large"] = noise(4 << 20)


def go_on_past_a_size_limit(path):
    limit_file_size()
    file = hs.File(path, "r+")
    for attempt in (
        lambda: file.create_dataset("large", data=noise(4 << 20)),
        lambda: file.create_group("more"),
        file.flush,
        file.close,
    ):
        with pytest.raises(OSError, match="too large") as caught:
            attempt()
        assert caught.value.errno == errno.EFBIG


@pytest.mark.parametrize("writer", [write_past_a_size_limit, go_on_past_a_size_limit])
def test_running_out_of_room_keeps_the_last_commit(path, libver, writer):
    prepare(path, libver)
    run(writer, path)
    assert commit_shown(hs, path) == commit_shown(h5py, path) == 0


def test_a_follower_sees_whole_commits(path, libver):
    prepare(path, libver)
    seen = [0]
    deadline = time.monotonic() + PATIENCE_SECONDS
    with started(commit_for_ever, path, 0.005) as writer:
        writer.stdout.readline()
        with hs.File(path, "r", swmr=True) as file:
            plain, packed, log = file["plain"], file["packed"], file["log"]
            while len(set(seen)) < 40 and time.monotonic() < deadline:
                try:
                    file.refresh()
                    arrays, history = [plain[:], packed[:]], log[:]
                except hs.FileChangedError:
                    continue
                assert [np.ptp(array) for array in arrays] == [0, 0]
                assert_same(history, ramp(len(history)))
                seen += [arrays[0][0], arrays[1][0]]
    assert len(set(seen)) >= 40
    assert seen == sorted(seen)


def append_on_request(library, path):
    with sys.modules[library].File(path, "r+", libver="latest") as file:
        log = file["log"]
        if library == "h5py":
            file.swmr_mode = True
        print("ready")
        for line in sys.stdin:
            log.resize((int(line),))
            log[:] = ramp(int(line))
            file.flush()
            print("done")


@pytest.mark.parametrize("library", ["hyperslab", "h5py"])
def test_refresh_follows_a_writer_that_an_idle_reader_does_not_stop(path, library):
    prepare(path, "latest")
    with started(append_on_request, library, path) as writer:
        assert writer.stdout.readline() == "ready\n"
        with hs.File(path, "r", swmr=True) as file:
            log = file["log"]
            for length in (3, 10, 17, 500, 9000):
                print(length, file=writer.stdin, flush=True)
                assert writer.stdout.readline() == "done\n"
                log.refresh()
                assert_same(log[:], ramp(length))
        writer.communicate(timeout=PATIENCE_SECONDS)
    assert_same(read_with(h5py, path, "log"), ramp(9000))
