"""Ends, undoes and follows commits, and tells whoever holds values read ahead."""

import atexit
from contextlib import ContextDecorator
from sys import is_finalizing

from . import _changes, _native
from ._native import Handle


class Transaction(_native.Transaction, ContextDecorator):
    def _ended(self) -> None:
        _changes.note()


def close(handle: Handle) -> None:
    # Daemon threads have been stopped by then, perhaps inside the file, and closing would wait for them.
    if is_finalizing() and not (handle.writable and handle.is_open):
        return
    try:
        handle.close()
    finally:
        _changes.note()


def refresh(handle: Handle) -> None:
    handle.refresh()
    _changes.note()


def rollback(handle: Handle) -> None:
    try:
        handle.rollback()
    finally:
        _changes.note()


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


atexit.register(_AtExit())
