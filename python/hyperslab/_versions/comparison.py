"""What differs between versions."""

from .._core.dataset import Dataset
from .._native import History


class Region(tuple[slice, ...]):
    """A tuple of slices that can be a key, which slices cannot before Python 3.12."""

    __slots__ = ()

    def __hash__(self) -> int:
        return hash(tuple((part.start, part.stop) for part in self))


def chunk_differences(old: Dataset | None, new: Dataset | None) -> list[tuple[Region, bool, bool]]:
    """The chunks that two versions of a dataset do not share, and whether each stores one there."""
    if not all(side is None or isinstance(side, Dataset) for side in (old, new)):
        raise TypeError("Only datasets have chunks to compare")
    found = History.differences(*(None if side is None else side._node for side in (old, new)))
    return [
        (Region(slice(at, at + length, 1) for at, length in zip(start, extent, strict=True)), in_old, in_new)
        for start, extent, in_old, in_new in found
    ]
