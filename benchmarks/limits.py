"""Physical limits: the time of the steps that no library could leave out of a job, each on all cores.

Limits add up, and scale: `0.5 * decode(path) + new_pages(size)`.
"""

import os
import subprocess
import tempfile
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import h5py
import numpy as np

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
_REPEATS = 5
_PIECE_BYTES = 256 << 10
_PAGE_BYTES = 4096
# Larger jobs are scaled up from this much, which is still far more than the processor's caches hold.
_SAMPLE_BYTES = 256 << 20
_CODEC_SAMPLE_BYTES = 64 << 20


@dataclass(frozen=True)
class Limit:
    name: str
    seconds: float

    def __add__(self, other):
        return Limit(f"{self.name} + {other.name}", self.seconds + other.seconds)

    def __rmul__(self, factor):
        return Limit(self.name, factor * self.seconds)


def measure(name, action, before=lambda: None):
    """The least time of `action`, on this thread."""
    times = []
    for _ in range(_REPEATS):
        before()
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return Limit(name, min(times))


def _shared(name, size, prepare):
    """Each core does its range of `size` bytes with the function that `prepare(sample_size)` returns."""
    sample = min(size, _SAMPLE_BYTES)
    ranges = [range(sample * core // CORES, sample * (core + 1) // CORES) for core in range(CORES)]
    work = []
    with ThreadPoolExecutor(CORES) as pool:
        # Starting threads would be most of a small job.
        each = pool.map if sample >= 4 << 20 else map
        limit = measure(
            name, lambda: list(each(work.pop(), ranges)), before=lambda: work.append(prepare(sample))
        )
    return size / sample * limit


def copy(size):
    """Memory bandwidth: copying `size` bytes between pages that exist."""
    source, target = (np.ones(min(size, _SAMPLE_BYTES), "u1") for _ in range(2))

    def copy_part(part):
        target[part.start : part.stop] = source[part.start : part.stop]

    return _shared("memory copy", size, lambda _: copy_part)


def new_pages(size):
    """The kernel supplying the cleared pages of a new array."""

    def prepare(sample):
        array = np.empty(sample, "u1")
        return lambda part: array[part.start : part.stop : _PAGE_BYTES].fill(1)

    return _shared("new pages", size, prepare)


def numpy_copies(array, indexes):
    """NumPy handing Python a new array for each index, from one that is in memory."""
    return measure("NumPy's indexing", lambda: deque((array[index].copy() for index in indexes), maxlen=0))


def read(path, size=None):
    """Reading `size` bytes, or the whole file, from the page cache into the processor's."""
    length = os.path.getsize(path)

    def read_part(part):
        buffer = bytearray(min(_PIECE_BYTES, len(part)))
        for offset in part[::_PIECE_BYTES]:
            os.preadv(file.fileno(), [buffer], offset % length)

    with open(path, "rb", buffering=0) as file:
        return _shared("reads", size or length, lambda _: read_part)


def write(folder, size):
    """Writing a new file of `size` bytes into the page cache. The file has one lock, so on one thread."""
    sample = min(size, _SAMPLE_BYTES)
    piece = bytes(np.ones(min(sample, 4 * _PIECE_BYTES), "u1"))

    def write_all():
        with open(path, "wb", buffering=0) as file:
            for offset in range(0, sample, len(piece)):
                file.write(memoryview(piece)[: sample - offset])

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        path = Path(scratch, "limit")
        return size / sample * measure("writes", write_all, before=lambda: path.unlink(missing_ok=True))


def system_calls(path, pages):
    """Opening a file, reading this many scattered pages, and closing it."""
    length, rounds = os.path.getsize(path), max(1, 1000 // pages)
    offsets = [length * number // pages // _PAGE_BYTES * _PAGE_BYTES for number in range(pages)]

    def visit():
        for _ in range(rounds):
            descriptor = os.open(path, os.O_RDONLY)
            for offset in offsets:
                os.pread(descriptor, _PAGE_BYTES, offset)
            os.close(descriptor)

    return 1 / rounds * measure("system calls", visit)


def decode(path, name="x"):
    """A dataset's filters alone, undoing all its chunks."""
    return _run_codec("decode", path, name)


def encode(path, name="x"):
    """A dataset's filters alone, making all its chunks again."""
    return _run_codec("encode", path, name)


def encode_and_write(path, name="x"):
    return encode(path, name) + write(Path(path).parent, os.path.getsize(path))


@cache
def _bare_codec():
    project = Path(__file__).parent.parent
    build = ["cargo", "build", "--quiet", "--release", "--package=hyperslab-codecs", "--example=bare"]
    subprocess.run(build, cwd=project, check=True)
    return project / os.environ.get("CARGO_TARGET_DIR", "target") / "release/examples/bare"


def _run_codec(direction, path, name):
    with h5py.File(path, "r") as file:
        dataset, starts = file[name], []
        dataset.id.chunk_iter(lambda chunk: None if chunk.filter_mask else starts.append(chunk.chunk_offset))
        chunk_bytes = int(np.prod(dataset.chunks)) * dataset.id.get_type().get_size()
        sample = starts[:: max(1, len(starts) * chunk_bytes // _CODEC_SAMPLE_BYTES)]
        chunks = [dataset.id.read_direct_chunk(start)[1] for start in sample]
        settings = dataset.id.get_create_plist()
        filters = [settings.get_filter(number) for number in range(settings.get_nfilters())]
    arguments = [",".join(map(str, (identifier, *params))) for identifier, _, params, _ in filters]
    done = subprocess.run(
        [_bare_codec(), direction, str(chunk_bytes), *arguments],
        input=b"".join(part for chunk in chunks for part in (len(chunk).to_bytes(8, "little"), chunk)),
        stdout=subprocess.PIPE,
        check=True,
    )
    return Limit("codec", float(done.stdout) * len(starts) / len(sample))
