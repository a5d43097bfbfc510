"""The interpreter ends well, and leaves files whole, whatever its daemon threads are doing."""

import itertools
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np
import pytest
from hypothesis import settings
from support.callbacks import CallingBack, filter_calling, write_sample
from support.processes import PATIENCE_SECONDS, run


def repeat_in_daemon(work):
    def repeat():
        with suppress(ValueError):  # The exit closes files that are open for writing.
            for number in itertools.count():
                work(number)
                has_worked.set()

    has_worked = threading.Event()
    threading.Thread(target=repeat, daemon=True).start()
    has_worked.wait()


class Closing:
    """Closes a file, and takes its time, once the daemon threads have been stopped."""

    def __init__(self, file):
        self.file, self.sleep, self.write = file, time.sleep, os.write

    def __del__(self):
        self.sleep(0.02)
        self.file.close()
        self.write(1, b"closed\n")


def exit_among_daemons(path, written):
    def nap():
        time.sleep(0.0005)

    def write(number):
        writer["x"][:] = number
        writer["y"][:] = number
        writer.flush()

    hs.configure(threads=3, cache_bytes=0)
    filter_calling(nap)
    disk = CallingBack(Path(path).read_bytes())
    disk.hook = nap
    files = [hs.File(source) for source in (path, disk, Path(path).open("rb"))]  # noqa: SIM115
    for file, name in itertools.product(files, "xy"):
        repeat_in_daemon(lambda _, dataset=file[name]: dataset[:])
    writer = hs.File(written, "r+")
    repeat_in_daemon(write)
    sys.modules["__main__"].closing = Closing(files[0])


@pytest.mark.parametrize("attempt", range(settings().max_examples // 100))
def test_daemons_in_reads_writes_and_callbacks(path, tmp_path, attempt):
    write_sample(path)
    written = shutil.copy(path, tmp_path / "written.h5")
    assert run(exit_among_daemons, path, written) == "closed\n"
    with h5py.File(written) as file:
        assert np.ptp(file["x"][:]) == 0
    assert hs.verify(written)["ok"]


_EXIT_FUNCTIONS = """
import atexit, sys, time

@atexit.register
def read_after_the_close():
    with hs.File(sys.argv[1]) as again:
        print(again["x"][:].sum())

import hyperslab as hs

def unchanged(data, params):
    time.sleep(0.002)
    return data

hs.configure(threads=3)
hs.register_filter(311, unchanged, unchanged)
file = hs.File(sys.argv[1], "w")
dataset = file.create_dataset("x", (8, 50_000), "i4", chunks=(1, 50_000), compression=311)
atexit.register(dataset.__setitem__, ..., 1)
"""


def test_exit_functions_use_files_and_the_pool(path):
    command = [sys.executable, "-c", _EXIT_FUNCTIONS, path]
    assert subprocess.check_output(command, text=True, timeout=PATIENCE_SECONDS) == "400000\n"
