"""Ends, undoes and follows commits, and tells whoever holds values read ahead."""

from contextlib import ContextDecorator
from sys import is_finalizing

from . import _changes, _native
from ._exit import close_files_at_exit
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


close_files_at_exit()
