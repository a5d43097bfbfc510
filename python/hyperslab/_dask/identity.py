"""Tells when two datasets hold the same values, in this process or another."""

import os
import time
import uuid
from typing import TYPE_CHECKING, Any

from .._native import FileChangedError, Handle

if TYPE_CHECKING:
    from .._dataset import Dataset

_SECOND = 10**9
# A file's times advance in steps, so a change that closely follows another can leave them as they were.
_CLOCK_STEP = _SECOND // 50
_COARSE_CLOCK_STEP = 2 * _SECOND


def token(dataset: "Dataset") -> tuple[Any, ...]:
    """Equal in every process while the file is unchanged; unique if values can change unnoticed."""
    handle = dataset._node.handle
    can_change = handle.writable or handle.has_edits or handle.options.get("live")
    status = None if can_change or dataset.is_virtual or dataset.external else _settled_status(handle)
    if status is None:
        return "hyperslab", uuid.uuid4().hex
    version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return "hyperslab", handle.path, version, dataset._node.address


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


class Pinned:
    """A dataset for tasks. A worker opens it by its path, which by then may lead to another file."""

    def __init__(self, dataset: "Dataset") -> None:
        self._dataset, self._version = dataset, _version(dataset)
        self._is_stale = False
        self.shape, self.dtype, self.ndim = dataset.shape, dataset.dtype, dataset.ndim

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._is_stale |= self._version is None or self._version != _version(self._dataset)

    def __getitem__(self, key: Any) -> Any:
        return self.get()[key]

    def get(self) -> Any:
        """The error waits until here, because Dask reports a task's errors better than a pickle's."""
        if self._is_stale:
            name = self._dataset.file.filename
            raise FileChangedError(f"{name}: the file has changed since it was opened for this computation")
        return self._dataset


def _version(dataset: "Dataset") -> tuple[int, ...] | None:
    """What every machine sees alike. A remote file checks itself, and a live one is meant to change."""
    handle = dataset._node.handle
    if handle.path is None or handle.options.get("live"):
        return ()
    status = _status(handle)
    return None if status is None else (status.st_size, status.st_mtime_ns)
