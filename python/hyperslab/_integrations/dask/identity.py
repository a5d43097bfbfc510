"""Tells when two objects hold the same values, in this process or another."""

import os
import time
import uuid
from collections.abc import Hashable
from functools import lru_cache
from typing import Generic, TypeVar

from ..._args.types import Index
from ..._core.attributes import AttributeManager
from ..._core.dataset import Dataset
from ..._core.object import DATASET, GROUP, HLObject
from ..._core.views import View
from ..._core.walk import walk
from ..._native import FileChangedError, Handle, Node
from ..._tables import ColumnTable

_D = TypeVar("_D", bound=Dataset | ColumnTable)
_PROCESS = uuid.uuid4().hex
_SECOND = 10**9
# A file's times advance in steps, so a change that closely follows another can leave them as they were.
_CLOCK_STEP = _SECOND // 50
_COARSE_CLOCK_STEP = 2 * _SECOND


def token(holder: HLObject | View | AttributeManager) -> Hashable:
    """Equal in every process while the file is unchanged; unique if values can change unnoticed."""
    node = holder._node
    state = _file_state(node.handle)
    if state is None or (_reaches_out(node.handle, state) if node.kind == GROUP else _is_elsewhere(node)):
        return "hyperslab", uuid.uuid4().hex
    return "hyperslab", type(holder).__name__, state, node.address, node.path


def mark(node: Node) -> Hashable:
    """What a pickle carries, because Dask names an object of another class by its pickle.

    It takes no walk of the file: where other files may matter, it tells each opening from the next.
    """
    handle = node.handle
    if handle.options.get("live"):
        return uuid.uuid4().hex
    state = _file_state(handle)
    if state is None or node.kind == GROUP or _is_elsewhere(node):
        return _PROCESS, os.getpid(), handle.generation
    return state


def _file_state(handle: Handle) -> Hashable:
    """None if the handle can show what the file on disk does not."""
    _, edits = handle.generation
    can_change = handle.writable or edits or handle.options.get("live")
    if can_change or (status := _settled_status(handle)) is None:
        return None
    return handle.path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_elsewhere(node: Node) -> bool:
    return node.kind == DATASET and (node.layout == "virtual" or bool(node.external_files()))


def _reaches_out(handle: Handle, state: Hashable) -> bool:
    """Whether anything in the file may come from another. Any group leads to all of its file."""
    known = _memo(state)
    if not known:
        known.append(_find_other_file(handle.root()))
    return known[0]


@lru_cache
def _memo(state: Hashable) -> list[bool]:
    """Room for the answer about one state of a file. A handle in the key would keep the file open."""
    return []


def _find_other_file(root: Node) -> bool:
    try:
        return any(
            _is_external(root.link(path)) if node is None else _is_elsewhere(node)
            for path, node in walk(root, every_link=True)
        )
    except OSError:
        return True


def _is_external(link: object) -> bool:
    return isinstance(link, tuple) and len(link) == 2


def _status(handle: Handle) -> os.stat_result | None:
    """None unless the handle's path still leads to the file that it has open."""
    try:
        status = os.stat(handle.path or "")
    except OSError:
        return None
    inode = handle.root().identity[0] % 2**64
    return status if status.st_ino % 2**64 == inode else None


def _settled_status(handle: Handle) -> os.stat_result | None:
    """A status that any later change will alter."""
    if (status := _status(handle)) is None:
        return None
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    step = _CLOCK_STEP if changed % _SECOND else _COARSE_CLOCK_STEP
    age = time.time_ns() - changed
    if abs(age) >= step:
        return status
    if step == _COARSE_CLOCK_STEP:
        return None
    time.sleep((step - age) / _SECOND)
    return status


class Pinned(Generic[_D]):
    """A dataset for tasks. A worker opens it by its path, which by then may lead to another file."""

    def __init__(self, dataset: _D) -> None:
        self._dataset, self._version = dataset, _version(dataset)
        self._is_stale = False
        self.shape, self.dtype, self.ndim = dataset.shape, dataset.dtype, dataset.ndim

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._is_stale |= self._version is None or self._version != _version(self._dataset)

    def __getitem__(self, key: Index) -> object:
        return self.get()[key]

    def get(self) -> _D:
        """The error waits until here, because Dask reports a task's errors better than a pickle's."""
        if self._is_stale:
            name = self._dataset.file.filename
            raise FileChangedError(f"{name}: the file has changed since it was opened for this computation")
        return self._dataset


def _version(dataset: Dataset | ColumnTable) -> tuple[int, ...] | None:
    """What every machine sees alike. A remote file checks itself, and a live one is meant to change."""
    handle = dataset._node.handle
    if handle.path is None or handle.options.get("live"):
        return ()
    status = _status(handle)
    return None if status is None else (status.st_size, status.st_mtime_ns)
