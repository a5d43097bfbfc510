"""Makes a call of several steps one step to other threads.

Short steps run under the file's lock: `Node.exclusive` or `Node.shared`. The user's code must not, because it
may wait for a thread that uses the file.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from ._aliases import Name
from ._native import Node

_T = TypeVar("_T")


def computed(value: object) -> object:
    """The values of a lazy array, such as Dask's, whose threads a lock would keep out. Others stay as is."""
    is_ready = isinstance(value, np.ndarray | np.generic) or hasattr(value, "_node")
    return np.asarray(value) if hasattr(value, "__array__") and not is_ready else value


def of_one_state(node: Node, find: Callable[[], Iterator[_T]]) -> Iterator[_T]:
    """What `find` gives. If the file can change meanwhile, all of it is found first."""
    if not node.has_writer:
        return find()
    with node.shared():
        return iter(list(find()))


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
