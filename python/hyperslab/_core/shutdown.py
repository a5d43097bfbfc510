"""Commits and closes the open files when a process ends normally."""

import atexit
import os
import sys
import threading

from .. import _native

_CLOSER = "hyperslab-closer"


def close_files_at_exit() -> None:
    atexit.register(_AtExit())
    _watch_workers()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_watch_workers)


class _AtExit:
    has_run = False

    def __call__(self) -> None:
        self.has_run = True
        # This undoes a transaction that a daemon thread or a suspended generator is in the middle of.
        _native.close_all()

    def __del__(self) -> None:
        # Python lets go of its exit functions after the last has run, and before it stops daemon threads.
        if self.has_run:
            _native.stop_callbacks()


def _watch_workers() -> None:
    """A forked `multiprocessing` worker ends by `os._exit`. It runs its finalizers, but not `atexit`."""
    # A process without this module is no worker, and need not wait for its import.
    if "multiprocessing.util" not in sys.modules:
        return
    from multiprocessing import get_start_method, parent_process, util

    def add_finalizer(_: object = None) -> None:
        if get_start_method(allow_none=True) != "spawn":
            util.Finalize(None, _end_worker, exitpriority=-sys.maxsize)

    # A worker forgets all finalizers as it starts, which may be yet to come.
    util.register_after_fork(_end_worker, add_finalizer)
    if parent_process() is not None:
        add_finalizer()


def _end_worker() -> None:
    # Some versions of Python run a worker's finalizers first, and wait for its threads only then.
    if threading.main_thread().is_alive() and _other_threads():
        threading.Thread(target=_close_after_threads, name=_CLOSER, daemon=False).start()
    else:
        _native.close_all()


def _close_after_threads() -> None:
    while threads := _other_threads():
        threads[0].join()
    _native.close_all()


def _other_threads() -> list[threading.Thread]:
    """Those that Python waits for. A worker's worker can have several closers."""
    threads = set(threading.enumerate()) - {threading.current_thread()}
    return [it for it in threads if it.is_alive() and not it.daemon and it.name != _CLOSER]
