"""Transactions, and the closing of files."""

from contextlib import ContextDecorator
from sys import is_finalizing

from .. import _native
from .._native import Handle
from .shutdown import close_files_at_exit


class Transaction(_native.Transaction, ContextDecorator):
    """A `with` block, or a decorator."""


def close(handle: Handle) -> None:
    # Daemon threads have been stopped by then, perhaps inside the file, and closing would wait for them.
    if is_finalizing() and not (handle.writable and handle.is_open):
        return
    handle.close()


close_files_at_exit()
