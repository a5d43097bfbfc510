"""Makes a call of several steps one step to other threads and to a writer in another process.

Short steps run under the file's lock: `Node.exclusive` or `Node.shared`. The user's code must not, because it
may wait for a thread that uses the file.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from typing import TypeVar

import numpy as np

from .._args.types import Name
from .._native import Node

_T = TypeVar("_T")


def computed(value: object) -> object:
    """The values of a lazy array, such as Dask's, whose threads a lock would keep out. Others stay as is."""
    is_ready = isinstance(value, np.ndarray | np.generic) or hasattr(value, "_node")
    return np.asarray(value) if hasattr(value, "__array__") and not is_ready else value


def in_one_state(node: Node, read: Callable[[], _T]) -> _T:
    """What `read` gives, with no change between its steps. A live reader may run it several times."""
    if node.follows_a_writer:
        return node.read_together(read)
    with node.shared():
        return read()


def in_one_commit(node: Node, read: Callable[[], _T]) -> _T:
    """Like `in_one_state`, for work that takes too long to keep other threads from writing."""
    return node.read_together(read) if node.follows_a_writer else read()


def of_one_state(node: Node, find: Callable[[], Iterator[_T]]) -> Iterator[_T]:
    """What `find` gives. If the file can change meanwhile, all of it is found first."""
    if node.has_writer or node.follows_a_writer:
        return iter(in_one_state(node, lambda: list(find())))
    return find()


def visit(
    node: Node, find: Callable[[], Iterator[tuple[object, ...]]], call: Callable[..., _T | None]
) -> _T | None:
    """Calls with each tuple of arguments until a result is not None. A live reader stays at their commit."""

    def first_result(items: Iterable[tuple[object, ...]]) -> _T | None:
        return next((result for result in starmap(call, items) if result is not None), None)

    if node.follows_a_writer:
        return node.read_together(lambda: list(find()), first_result)
    return first_result(of_one_state(node, find))


def create_whole(parent: Node, name: Name | None, build: Callable[[Node], Node]) -> Node:
    """Links the anonymous object that `build` makes in the group it is given.

    Nobody sees the object before it is complete, and a failure leaves nothing to undo.
    """
    if name is None:
        return build(parent)
    group = parent.nearest_group(name)
    try:
        node = build(group)
    except Exception as error:
        error.add_note(f"while creating {name!r}")
        raise
    with parent.exclusive():
        parent.link_hard(name, node)
        return parent.get(name)
