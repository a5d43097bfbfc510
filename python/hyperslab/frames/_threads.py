"""Calling a function on frames in threads, with the results in order."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np

from .._args.types import Array, DType
from .._core.settings import configure
from ._part import Part

Function = Callable[[Array], object]

# Small frames are read several at a time.
_BLOCK_BYTES = 4 << 20
# How many tasks wait or run for each thread.
_AHEAD = 2
# Handing a frame to a thread takes longer than a quick call, so once those are timed they share a task.
_TIMED_FRAMES = 64
_TASK_SECONDS = 0.002
# Threads would spend longer passing the GIL around than in such calls.
_BRIEF_SECONDS = 50e-6


class _Calls:
    def __init__(self, function: Function, threads: int) -> None:
        self._function, self._pool = function, ThreadPoolExecutor(threads, "hyperslab-map")
        self._frames_done, self._seconds_each, self._is_closed = 0, _TASK_SECONDS, False
        # Each task gives the seconds that a call took. After a failure, it has the results that came before.
        self.pending: deque[tuple[Future[float], list[object]]] = deque()

    def start(self, frames: Array, numbers: range) -> int:
        """Starts a task on the first frames, and tells how many those are."""
        length = min(max(1, int(_TASK_SECONDS / self._seconds_each)), len(frames))
        results: list[object] = []
        work = partial(self._run, frames[:length], numbers[:length], results)
        task = _run_here(work) if self._seconds_each < _BRIEF_SECONDS else self._pool.submit(work)
        self.pending.append((task, results))
        return length

    def _run(self, frames: Array, numbers: range, results: list[object]) -> float:
        started = time.perf_counter()
        for frame, number in zip(frames, numbers, strict=True):
            if not self._is_closed:
                results.append(_call(self._function, frame, number))
        return (time.perf_counter() - started) / len(frames)

    def finish_oldest(self) -> Iterator[object]:
        task, results = self.pending.popleft()
        task.exception()
        yield from results
        seconds = task.result()
        self._frames_done += len(results)
        if self._frames_done >= _TIMED_FRAMES:
            self._seconds_each = max(seconds, 1e-7)

    def close(self) -> None:
        self._is_closed = True
        self._pool.shutdown(cancel_futures=True)


def results_of(function: Function, dtype: DType, wholes: Iterable[Part]) -> Generator[object]:
    threads = configure()["threads"]
    with closing(_Calls(function, threads)) as calls:
        for whole in wholes:
            longest = max(1, _BLOCK_BYTES // (whole.frame_bytes * _AHEAD * threads))
            for part in whole.split(max(1, _BLOCK_BYTES // whole.frame_bytes)):
                frames, started = part.read(dtype), 0
                names = part.names or part.numbers
                while started < len(part):
                    started += calls.start(frames[started : started + longest], names[started:])
                    if len(calls.pending) >= _AHEAD * threads:
                        yield from calls.finish_oldest()
        while calls.pending:
            yield from calls.finish_oldest()


def _run_here(work: Callable[[], float]) -> "Future[float]":
    task: Future[float] = Future()
    try:
        task.set_result(work())
    except Exception as error:
        task.set_exception(error)
    return task


def _call(function: Function, frame: Array, number: int) -> object:
    try:
        result = function(frame)
    except StopIteration as error:
        raise RuntimeError(f"The function raised StopIteration in frame {number}") from error
    except Exception as error:
        error.add_note(f"in frame {number}")
        raise
    # A view would keep alive all the frames that were read with this one.
    return result.copy() if isinstance(result, np.ndarray) and result.base is not None else result
