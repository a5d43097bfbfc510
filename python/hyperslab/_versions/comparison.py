"""What differs between versions."""

from collections.abc import Iterator

from .._core.dataset import Dataset
from .._core.iteration import chunk_slices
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


def regions_to_compare(old: Dataset, new: Dataset) -> Iterator[tuple[slice, ...]]:
    """Disjoint boxes within both shapes, outside which two versions of one rank are known to be equal."""
    common = tuple(map(min, old.shape, new.shape))
    chunks = tuple(new.attrs["chunks"].tolist())
    if not all(common):
        return
    if old.attrs["raw_data"] != new.attrs["raw_data"]:
        yield from chunk_slices(common, chunks, None)
        return
    for start in sorted({tuple(part.start for part in region) for region, *_ in chunk_differences(old, new)}):
        if all(at < end for at, end in zip(start, common, strict=True)):
            yield tuple(slice(at, min(at + n, end)) for at, n, end in zip(start, chunks, common, strict=True))
