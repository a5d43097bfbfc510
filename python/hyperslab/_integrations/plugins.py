"""Runs a task of `plugin_tasks` without ever waiting for good on h5py's global lock.

Chunks are decoded on the engine's threads while the caller waits. If the caller holds the lock, as it does
inside h5py's `visititems`, it is never released. Then a helper process does the work.
"""

import atexit
import importlib
import os
import pickle
import subprocess
import sys
import threading
import time
from typing import Any

from . import plugin_tasks

_PATIENCE_SECONDS = 1.0
_POLL_SECONDS = 0.0005

_helper: "subprocess.Popen[bytes] | None" = None
_helper_lock = threading.Lock()


def run(task: str, number: int, *arguments: Any) -> bytes | None:
    """Gives None if h5py or the filter is not installed."""
    try:
        phil = importlib.import_module("h5py")._objects.phil
    except ImportError:
        return None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not phil.acquire(False):
        if _helper is not None or time.monotonic() > deadline:
            return _run_in_helper(task, number, *arguments)
        time.sleep(_POLL_SECONDS)
    try:
        return plugin_tasks.run(task, number, *arguments)
    finally:
        phil.release()


def _run_in_helper(*request: Any) -> bytes | None:
    global _helper
    with _helper_lock:
        if _helper is None:
            command = [sys.executable, "-P", plugin_tasks.__file__]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            _helper = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
            )
        assert _helper.stdin and _helper.stdout
        try:
            pickle.dump(request, _helper.stdin)
            _helper.stdin.flush()
            answer: bytes | Exception | None = pickle.load(_helper.stdout)
        except BaseException as error:
            # An answer left in the pipe would be taken for that of the next chunk.
            _stop_helper()
            if isinstance(error, Exception):
                raise OSError(f"The process that runs filter {request[1]} stopped") from error
            raise
    if isinstance(answer, Exception):
        raise answer
    return answer


@atexit.register
def _stop_helper() -> None:
    global _helper
    if _helper is not None:
        helper, _helper = _helper, None
        helper.kill()
        helper.communicate()


def _forget_after_fork() -> None:
    global _helper, _helper_lock
    _helper, _helper_lock = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
