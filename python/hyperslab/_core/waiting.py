"""Waiting for the lock of a file that is open elsewhere."""

import os
import random
import time
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import TypeVar

_T = TypeVar("_T")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.05


def when_unlocked(attempt: Callable[[], _T], source: object, timeout: float | None) -> _T:
    """Calls `attempt` until it raises no `BlockingIOError`, or `timeout` seconds have passed.

    It polls, because the system's own wait for a lock has no time limit.
    """
    if timeout is not None and not (isinstance(timeout, Real) and timeout >= 0):
        raise ValueError(f"timeout must be a number of seconds that is not negative, not {timeout!r}")
    deadline, pause = time.monotonic() + (timeout or 0), _FIRST_PAUSE
    while True:
        try:
            return attempt()
        except BlockingIOError as error:
            if not isinstance(source, str):
                raise
            if (left := deadline - time.monotonic()) <= 0:
                raise BlockingIOError(f"{error}. {_advice(source, timeout)}") from None
        # Processes that started together must not keep trying together.
        time.sleep(min(left, pause * random.SystemRandom().uniform(0.5, 1)))
        pause = min(2 * pause, _LONGEST_PAUSE)


def _advice(path: str, timeout: float | None) -> str:
    waiting = f"The timeout of {timeout} s has passed" if timeout else "With timeout=SECONDS the call waits"
    if (purpose := _own_lock(path)) is None:
        return waiting
    return f"This process has it open for {purpose}: close that file or xarray dataset first. {waiting}"


def _own_lock(path: str) -> str | None:
    """What any library in this process has locked the file for. Only Linux tells."""
    with suppress(OSError):
        status = os.stat(path)
        for number in os.listdir("/proc/self/fd"):
            with suppress(OSError), open(f"/proc/self/fdinfo/{number}") as info:
                if os.path.samestat(status, os.fstat(int(number))) and "FLOCK" in (text := info.read()):
                    return "writing" if "WRITE" in text else "reading"
    return None
