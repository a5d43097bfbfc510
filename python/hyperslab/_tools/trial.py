"""Stores a sample one way, in memory, and scales what that costs to the whole dataset."""

import io
import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from .._args.types import Array, Compression, CompressionOptions, Shape
from .._core.file import File
from .._core.iteration import count_chunks
from .._core.settings import configure
from .access_patterns import Access
from .codecs import Codec, Shuffle

# Asking the storage for anything takes as long as moving this much.
_REQUEST_BYTES = 16 << 10
_INDEX_BYTES_A_CHUNK = 48
_READ_REPEATS = 3

# Other programs do not disturb CPU time, but Windows counts it too coarsely.
clock = time.perf_counter if sys.platform == "win32" else time.process_time


class Keywords(TypedDict):
    """For `create_dataset`."""

    chunks: Shape
    compression: Compression | None
    compression_opts: CompressionOptions | None
    shuffle: Shuffle


class Trial(TypedDict):
    """A setting and its costs, as `tune` reports them."""

    codec: str
    keywords: Keywords
    stored_bytes: int
    ratio: float
    cost: float
    write_seconds: float
    read_seconds: dict[str, float]
    # Only of the best that needs a plugin.
    gain: NotRequired[float]
    repack_options: NotRequired[list[str] | None]


class TuneReport(TypedDict):
    file: str
    path: str
    shape: Shape
    dtype: str
    bytes: int
    stored_bytes: int
    goal: str
    bandwidth: float
    present: Trial | None
    recommended: Trial
    repack_options: list[str] | None
    plugin: Trial | None
    warnings: list[dict[str, str]]
    trials: list[Trial]


class Setting(NamedTuple):
    chunks: Shape
    codec: Codec

    def keywords(self) -> Keywords:
        compression, level, shuffle = self.codec
        return Keywords(chunks=self.chunks, compression=compression, compression_opts=level, shuffle=shuffle)


class Costs(NamedTuple):
    """For the whole dataset."""

    size: float
    write_seconds: float
    # One read of each kind.
    read_seconds: tuple[float, ...]

    def of(self, goal: str) -> float:
        return {"read": sum(self.read_seconds), "write": self.write_seconds, "size": self.size}[goal]


def elapsed(cpu_seconds: float, chunks: float, size: float, requests: float, bandwidth: float) -> float:
    """The time for work that threads share by the chunk, and for moving its bytes."""
    threads: int = configure()["threads"]
    return cpu_seconds / min(threads, chunks) + (size + requests * _REQUEST_BYTES) / bandwidth


def store(stack: Array, setting: Setting) -> tuple[io.BytesIO, int, float]:
    """A file that holds the stack as "x", its stored size, and the time that took."""
    image = io.BytesIO()
    with File(image, "w") as file:
        started = clock()
        dataset = file.create_dataset("x", data=stack, **setting.keywords())
        size = dataset._node.storage_size()
        return image, size, clock() - started


@dataclass(frozen=True)
class Workload:
    shape: Shape
    # The share of the dataset that has been written.
    written: float
    accesses: Sequence[Access]
    bandwidth: float

    def costs(self, stack: Array, setting: Setting) -> Costs:
        chunks = setting.chunks
        image, stored, seconds = store(stack, setting)
        sampled = len(stack) // chunks[0]
        count = count_chunks(self.shape, chunks)
        # The padding of the last chunks compresses to nothing.
        filled = math.prod(self.shape) / math.prod(chunks) if setting.codec.compression else count
        size = (stored / sampled * filled + count * _INDEX_BYTES_A_CHUNK) * self.written
        seconds = (seconds + self._gather_seconds(stack, chunks)) * filled * self.written / sampled
        reads = tuple(self._read_seconds(image, sampled, chunks, access) for access in self.accesses)
        return Costs(size, elapsed(seconds, count, size, count * self.written, self.bandwidth), reads)

    def _gather_seconds(self, stack: Array, chunks: Shape) -> float:
        """A stacked chunk lies in one piece, but in the caller's array it may lie in many short runs."""
        cut = max((axis for axis, chunk in enumerate(chunks) if chunk < self.shape[axis]), default=0)
        if math.prod(chunks[:cut]) == 1:
            return 0
        runs = stack.reshape(-1, math.prod(chunks[cut:]))
        gathered, started = runs.copy(), clock()
        gathered[...] = runs[::-1]
        return clock() - started

    def _read_seconds(self, image: io.BytesIO, sampled: int, chunks: Shape, access: Access) -> float:
        """Takes from every sampled chunk what the read takes from one."""
        piece = access.piece(chunks)
        first, *others = (
            range((chunk - count) // 2, (chunk + count) // 2)
            for chunk, count in zip(chunks, piece, strict=True)
        )
        rows: Array | slice = slice(None)
        if piece[0] < chunks[0]:
            rows = np.add.outer(np.arange(sampled) * chunks[0], first).ravel()
        key = (rows, *(slice(taken.start, taken.stop) for taken in others))
        seconds = math.inf
        for _ in range(_READ_REPEATS):
            # A new handle has nothing cached.
            with File(image) as file:
                dataset = file["x"]
                dataset._node.chunk_count()
                before, started = file.io_stats(), clock()
                dataset[key]
                seconds, after = min(seconds, clock() - started), file.io_stats()
        touched = access.chunks_touched(self.shape, chunks)
        size, requests = (
            (after[name] - before[name]) * touched / sampled for name in ("bytes_read", "reads")
        )
        # The stack's small chunks lie side by side and share requests, as those of a real read seldom do.
        return elapsed(seconds * touched / sampled, touched, size, max(requests, touched), self.bandwidth)
