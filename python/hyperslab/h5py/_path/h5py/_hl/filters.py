"""Filters as objects and by name, and automatic chunks."""

import itertools
import math
from collections.abc import Iterator, Mapping

from hyperslab._args.compression import compression_of
from hyperslab._args.types import Shape
from hyperslab._core import filters as core

from .. import h5p, h5z
from .._plugins import completed_elsewhere

__all__ = ["h5z"]

DEFAULT_GZIP, DEFAULT_SZIP = 4, ("nn", 8)
CHUNK_BASE, CHUNK_MIN, CHUNK_MAX = 16 << 10, 8 << 10, 1 << 20
_COMP_FILTERS = {
    "gzip": h5z.FILTER_DEFLATE,
    "szip": h5z.FILTER_SZIP,
    "lzf": h5z.FILTER_LZF,
    "shuffle": h5z.FILTER_SHUFFLE,
    "fletcher32": h5z.FILTER_FLETCHER32,
    "scaleoffset": h5z.FILTER_SCALEOFFSET,
}
encode = decode = tuple(_COMP_FILTERS)

# From now on, `import h5py` cannot reach libhdf5.
core.complete_parameters = completed_elsewhere


class FilterRefBase(Mapping[str, object]):
    """A filter with its options. Pass it as `compression`, or unpack it with `**`."""

    filter_id: int | None = None
    filter_options: tuple[int, ...] = ()

    @property
    def _kwargs(self) -> dict[str, object]:
        return {"compression": self.filter_id, "compression_opts": self.filter_options}

    def __getitem__(self, item: str) -> object:
        return self._kwargs[item]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kwargs)

    def __len__(self) -> int:
        return len(self._kwargs)

    def __hash__(self) -> int:
        return hash((self.filter_id, self.filter_options))


class Gzip(FilterRefBase):
    filter_id = h5z.FILTER_DEFLATE

    def __init__(self, level: int = DEFAULT_GZIP) -> None:
        self.filter_options = (level,)


class Unknown(str):
    """h5py's name for a plugin's compression. Unlike h5py's, it can be passed back to `create_dataset`."""

    filter_id: int
    filter_options: tuple[int, ...]


def get_filter_name(code: int) -> str:
    return next((name for name, number in _COMP_FILTERS.items() if number == code), str(code))


def get_filters(plist: h5p.PropDCID) -> dict[str, object]:
    """Each filter's options, by its name or else its number."""
    found: dict[str, object] = {}
    for entry in plist._storage.pipeline:
        name = get_filter_name(entry[0])
        found[name] = (
            compression_of([entry])[1] if name in ("gzip", "szip", "lzf") else tuple(entry[2]) or None
        )
    return found


def guess_chunk(shape: Shape, maxshape: object, typesize: int) -> Shape:
    """h5py's choice. Libraries count on it, and those who read their files have caches sized for it."""
    if not shape:
        raise ValueError("Chunks not allowed for scalar datasets.")
    chunks = [length or 1024 for length in shape]
    # The aim doubles for each tenfold of the dataset's size. Axes are halved in turn until it is near.
    aim = CHUNK_BASE * 2 ** math.log10(math.prod(chunks) * max(typesize, 1) / 2**20)
    limit = min(1.5 * max(aim, CHUNK_MIN), CHUNK_MAX)
    axes = itertools.cycle(range(len(chunks)))
    while max(chunks) > 1 and math.prod(chunks) * typesize >= limit:
        axis = next(axes)
        chunks[axis] -= chunks[axis] // 2
    return tuple(map(int, chunks))
