"""What differs between versions."""

import bisect
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

from .._args.names import as_text
from .._core.dataset import Dataset
from .._core.group import Group
from .._core.iteration import chunk_slices
from .._native import History
from .._tables import ColumnTable

_BATCH_BYTES = 16 << 20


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


def rows_to_compare(old: ColumnTable, new: ColumnTable) -> Iterator[tuple[slice]]:
    """The same for a column table: runs of rows, outside which the columns that both have are equal."""
    count, done = min(len(old), len(new)), 0
    olds, news = (set(it.attrs["column-order"].tolist()) for it in (old, new))
    unshared = {as_text(link) for link in olds ^ news}
    size = new._batch_rows(None, _BATCH_BYTES)
    for start, stop in sorted(_group_spans(old.group, new.group, count, unshared)):
        start, done = max(start, done), max(min(stop, count), done)
        yield from ((slice(at, min(at + size, done)),) for at in range(start, done, size))


def _spans(old: Group | Dataset | None, new: Group | Dataset | None, count: int) -> list[tuple[int, int]]:
    """The rows that may differ in one part of a column table. See docs/column-layout.md."""
    if isinstance(old, Dataset) and isinstance(new, Dataset) and old.ndim == new.ndim:
        return [(region[0].start, region[0].stop) for region in regions_to_compare(old, new)]
    if isinstance(old, Group) and isinstance(new, Group):
        return _group_spans(old, new, count, set())
    return [(0, count)]


def _group_spans(old: Group, new: Group, count: int, skipped: set[str]) -> list[tuple[int, int]]:
    found = []
    for name in {*map(as_text, old), *map(as_text, new)} - skipped:
        before, after = old.get(name), new.get(name)
        if name == "CATEGORIES":
            found += [(0, count)] * (not _only_grew(before, after))
        elif name == "OFFSETS":
            found += [(max(start - 1, 0), stop) for start, stop in _spans(before, after, count + 1)]
        elif name in ("CHARS", "VALUES"):
            items = _spans(before, after, sys.maxsize)
            if (offsets := new.get("OFFSETS")) is None:
                found += [(0, count)] * bool(items)
            else:
                row = partial(bisect.bisect_left, offsets, hi=min(len(offsets), count + 1))
                found += [(max(row(start + 1) - 1, 0), row(stop)) for start, stop in items]
        else:
            found += _spans(before, after, count)
    return found


def _only_grew(old: Group | Dataset | None, new: Group | Dataset | None) -> bool:
    """Whether the labels that both have are the same, so that equal codes stand for equal values."""
    if isinstance(old, Dataset) and isinstance(new, Dataset):
        return all(np.array_equal(old[region], new[region]) for region in regions_to_compare(old, new))
    if isinstance(old, Group) and isinstance(new, Group):
        return all(_only_grew(old[name], new[name]) for name in set(old) & set(new))
    return False
