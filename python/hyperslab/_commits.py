"""Decides when a file commits, so that nothing commits part of a transaction.

Handles on one file share their changes. So a transaction belongs to the file, whichever handle began it.
"""

import atexit
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from . import _changes, _native
from ._native import Handle


class _State:
    def __init__(self) -> None:
        # Held throughout a transaction: those of other threads wait.
        self.turn = threading.RLock()
        # Held during a commit, so that no transaction begins in the middle of one.
        self.guard = threading.RLock()
        self.depth = 0
        self.spoiled = False
        self.closing: list[Handle] = []


_states: weakref.WeakValueDictionary[tuple[int, int], _State] = weakref.WeakValueDictionary()
_states_lock = threading.RLock()


def _state_of(handle: Handle) -> _State:
    identity = handle.root().identity
    with _states_lock:
        return _states.setdefault(identity, _State())


def flush(handle: Handle) -> None:
    state = _state_of(handle)
    with state.guard:
        if handle.writable and not state.depth:
            handle.commit()


def close(handle: Handle) -> None:
    try:
        if not (handle.is_open and handle.writable):
            handle.close()
            return
        state = _state_of(handle)
        with state.guard:
            if state.depth:
                state.closing.append(handle)
            else:
                handle.close()
    finally:
        _changes.note()


def refresh(handle: Handle) -> None:
    handle.refresh()
    _changes.note()


def rollback(handle: Handle) -> None:
    state = _state_of(handle)
    # An inner block cannot be undone alone: the outer block's changes go too, and it must not carry on.
    state.spoiled = state.spoiled or state.depth > 1
    try:
        handle.rollback()
    finally:
        _changes.note()


@contextmanager
def transaction(handle: Handle) -> Iterator[None]:
    state = _state_of(handle)
    with state.turn:
        with state.guard:
            if not state.depth:
                if handle.writable:
                    handle.begin()
                state.spoiled = False
            state.depth += 1
        succeeded = False
        try:
            yield
            if state.spoiled:
                raise RuntimeError("The transaction was rolled back, because one nested in it was")
            succeeded = True
        finally:
            _leave(state, handle, succeeded)


def _leave(state: _State, handle: Handle, succeeded: bool) -> None:
    with state.guard, ExitStack() as afterwards:
        if state.depth == 1:
            while state.closing:
                afterwards.callback(close, state.closing.pop())
        state.depth -= 1
        if succeeded:
            flush(handle)
        elif handle.is_open and handle.writable:
            state.spoiled = state.depth > 0
            # After a failed write nothing more commits, and the exception that says so is on its way.
            with suppress(OSError):
                rollback(handle)
                # There is nothing left to commit: this only ends the transaction.
                flush(handle)


# This undoes a transaction that a daemon thread or a suspended generator is in the middle of.
atexit.register(_native.close_all)


def _forget_after_fork() -> None:
    global _states_lock
    _states_lock = threading.RLock()
    _states.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
