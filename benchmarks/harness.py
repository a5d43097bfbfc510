"""Timing, checking and data for the workloads."""

import gc
import hashlib
import multiprocessing
import re
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import hdf5plugin  # noqa: F401 (gives h5py its filters)
import numpy as np

from benchmarks.limits import CORES as CORES
from benchmarks.report import against_peers, mebibytes

CAN_MEASURE_MEMORY = Path("/proc/self/clear_refs").exists()
_MOST_REPEATS = 5
_SECONDS_EACH = 1.0
_SIZE_ALLOWANCE = 1.1


def digest(arrays):
    checksum = hashlib.sha1()
    for array in map(np.ascontiguousarray, arrays):
        checksum.update(f"{array.dtype.str}{array.shape}".encode())
        checksum.update(array)
    return checksum.hexdigest()


def drain(results):
    deque(results, maxlen=0)


class Bench:
    def __init__(self, folder, quick, only=""):
        self.only = only
        self.quick = quick
        self.folder = folder / ("quick" if quick else "full")
        self.folder.mkdir(parents=True, exist_ok=True)

    def wants(self, label):
        return re.search(self.only, label) is not None

    def size(self, full, quick):
        return quick if self.quick else full

    def data(self, name, build):
        """The path of a file that `build(path)` makes on first use. Rename it when `build` changes."""
        path = self.folder / f"{name}.h5"
        if not path.exists():
            unfinished = path.with_suffix(".unfinished")
            build(unfinished)
            unfinished.rename(path)
        return path

    def scratch(self):
        return tempfile.TemporaryDirectory(dir=self.folder)

    def best_times(self, actions, before=lambda name: None):
        """The least time of each action. They take turns, so that a busy spell falls on all."""
        times = {name: [] for name in actions}
        for _ in range(self.size(_MOST_REPEATS, 1)):
            for name, action in actions.items():
                if sum(times[name]) < _SECONDS_EACH or len(times[name]) < 2:
                    before(name)
                    gc.collect()
                    start = time.perf_counter()
                    action()
                    times[name].append(time.perf_counter() - start)
        return {name: min(taken) for name, taken in times.items()}

    def reads(self, workload, readers, targets, *, per=1, summarise=digest, limit=None):
        """Each reader opens its file and yields what it reads. An untimed pass checks that all agree."""
        summaries = {name: summarise(read()) for name, read in readers.items()}
        for name, summary in summaries.items():
            if summary != summaries["hyperslab"]:
                raise AssertionError(f"{workload}: hyperslab and {name} read different values")
        times = self.best_times({name: lambda read=read: drain(read()) for name, read in readers.items()})
        yield from against_peers(workload, times, targets, per=per, limit=limit)

    def writes(self, workload, writers, targets, check, *, per=1, limit=lambda path: None):
        """Each writer makes a file that `check(path)` accepts. Our size is compared with the first peer's.

        `limit(path)` is given our file.
        """
        with self.scratch() as folder:
            paths = {name: Path(folder, f"{number}.h5") for number, name in enumerate(writers)}
            actions = {name: lambda name=name: writers[name](paths[name]) for name in writers}
            times = self.best_times(actions, before=lambda name: paths[name].unlink(missing_ok=True))
            for name, path in paths.items():
                if not check(path):
                    raise AssertionError(f"{workload}: {name} wrote wrong values")
            sizes = {name: path.stat().st_size for name, path in paths.items()}
            least = limit(paths["hyperslab"])
        yield from against_peers(workload, times, targets, per=per, limit=least)
        size_target = {next(iter(targets)): 1 / _SIZE_ALLOWANCE}
        yield from against_peers(f"{workload}: file size", sizes, size_target, show=mebibytes)


def peak_memory(function, *arguments):
    """By how many bytes a call, and draining any results, raises a new process's resident memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_memory, function, arguments).result()


def _measure_memory(function, arguments):
    def peak():
        return int(re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024

    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak that importing reached.
    before = peak()
    drain(function(*arguments) or ())
    return peak() - before
