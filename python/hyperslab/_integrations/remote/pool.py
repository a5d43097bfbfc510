"""The threads that wait for replies.

`ThreadPoolExecutor` refuses work once the main thread has ended, while other threads may still be reading.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import cache, partial
from queue import SimpleQueue
from typing import ParamSpec, TypeVar

# They mostly wait, so there are more of them than cores.
IN_FLIGHT = 32

_P = ParamSpec("_P")
_T = TypeVar("_T")


class _Pool(Executor):
    def __init__(self) -> None:
        self._tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle, self._unstarted = threading.Semaphore(0), threading.Semaphore(IN_FLIGHT)

    def submit(self, function: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        future: Future[_T] = Future()
        self._tasks.put(partial(_run, future, partial(function, *args, **kwargs)))
        if not self._idle.acquire(blocking=False) and self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._work, name="hyperslab-remote", daemon=True).start()
        return future

    def _work(self) -> None:
        while True:
            self._tasks.get()()
            self._idle.release()


def _run(future: Future[_T], work: Callable[[], _T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)


@cache
def _pool(pid: int, purpose: str) -> Executor:
    return _Pool()


def pool(purpose: str) -> Executor:
    """Work that other work waits for needs a pool of its own, and so does a forked child."""
    return _pool(os.getpid(), purpose)
