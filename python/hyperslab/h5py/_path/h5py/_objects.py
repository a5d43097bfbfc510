"""What identifiers share, and h5py's lock."""

import os
import threading
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from hyperslab._args.names import encode_name
from hyperslab._native import Node
from hyperslab.h5py import _ids

from ._absent import Partial

_P = ParamSpec("_P")
_T = TypeVar("_T")

# It orders the callers that take it. hyperslab does not, because each file has a lock of its own.
phil = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=phil.acquire, after_in_parent=phil.release, after_in_child=phil.release)


def with_phil(function: Callable[_P, _T]) -> Callable[_P, _T]:
    @wraps(function)
    def locked(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        with phil:
            return function(*args, **kwargs)

    return locked


class Closable(Partial):
    def close(self) -> None:
        """There is nothing to release: an object goes with the last reference to it."""


class ObjectID(_ids.ObjectID, Closable):
    """Identifies an object in a file."""

    @property
    def fileno(self) -> int:
        """Equal for the objects of one file."""
        return self._node.identity[0]


def node_at(location: _ids.ObjectID, name: bytes = b".") -> Node:
    return location._node if encode_name(name) == b"." else location._node.get(name)


def require_kind(node: Node, kind: int, noun: str) -> Node:
    if node.kind != kind:
        raise ValueError(f"{node.path!r} in {node.handle.filename} is not {noun}")
    return node
