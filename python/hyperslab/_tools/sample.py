"""Parts of a dataset, read once, from which chunks of any shape are cut."""

import itertools
import math

import numpy as np

from .._args.types import Array, Shape
from .._core.dataset import Dataset
from .access_patterns import grown
from .reports import written_bytes

# Decoding the next elements along a row of a contiguous dataset is free up to about here.
_ROW_BYTES = 64 << 10
_BLOCKS = 12
# Steps of this part of the way round cover it evenly, and fall in with no period of the data.
_GOLDEN = (math.sqrt(5) - 1) / 2


def can_sample(dataset: Dataset) -> bool:
    """Variable-length values lie outside the chunks, where no filter reaches them."""
    return bool(dataset.shape and dataset.size and not dataset.dtype.hasobject)


class Sample:
    """Blocks from all over a dataset. They follow its chunks, so that little else is decoded."""

    def __init__(self, dataset: Dataset, most_bytes: int) -> None:
        shape, itemsize = dataset.shape, dataset.dtype.itemsize
        # Filters see only bytes and the size of an element.
        self._dtype = np.dtype(f"u{itemsize}" if itemsize in (1, 2, 4, 8) else f"V{itemsize}")
        is_sparse = 0 < written_bytes(dataset._node) < dataset.nbytes
        room = max(1, most_bytes // itemsize)
        if dataset.nbytes <= most_bytes and not is_sparse:
            box, corners = shape, [(0,) * len(shape)]
        else:
            cell = _cell(dataset, room)
            box = cell if is_sparse else grown(cell, shape, room // _BLOCKS)
            count = min(_BLOCKS, room // math.prod(box))
            corners = _stored_corners(dataset, count) if is_sparse else _corners(shape, box, count)
        self._box: Shape = box
        self._blocks = np.empty((len(corners), *box), self._dtype)
        for block, corner in zip(self._blocks, corners, strict=True):
            block[...] = self._read(dataset, corner)

    def _read(self, dataset: Dataset, corner: Shape) -> Array:
        corner = tuple(map(min, corner, np.subtract(dataset.shape, self._box).tolist()))
        key = tuple(slice(start, start + length) for start, length in zip(corner, self._box, strict=True))
        values = np.ascontiguousarray(dataset[key])
        return values.reshape(-1).view(np.uint8).view(self._dtype).reshape(self._box)

    def stack(self, chunks: Shape, most_bytes: int) -> Array:
        """Chunks, one after another along the first axis.

        A chunk that is longer than the blocks is pieced together from neighbouring parts of them.
        """
        box, values = self._box, self._blocks.reshape(-1)
        tile = tuple(map(min, chunks, box))
        tiles_across = [-(-chunk // part) for chunk, part in zip(chunks, tile, strict=True)]
        # For each element of a chunk: which of the chunk's tiles it is in, and how far from that one's start.
        coordinates = np.indices(chunks, sparse=True)
        which = np.ravel_multi_index(list(map(np.floor_divide, coordinates, tile)), tiles_across)
        within = np.ravel_multi_index(list(map(np.remainder, coordinates, tile)), box)

        grid = (len(self._blocks), *(length // part for length, part in zip(box, tile, strict=True)))
        needed, tiles = math.prod(tiles_across), math.prod(grid)
        available = max(1, tiles // needed)
        count = max(1, min(available, most_bytes // (math.prod(chunks) * values.itemsize)))
        stack = np.empty((count, *chunks), values.dtype)
        for chunk, number in zip(stack, _spread(available, count), strict=True):
            places = np.unravel_index((number * needed + np.arange(needed)) % tiles, grid)
            starts = np.ravel_multi_index(list(map(np.multiply, places, (1, *tile))), self._blocks.shape)
            chunk[...] = values[starts[which] + within]
        return stack.reshape(-1, *chunks[1:])


def _cell(dataset: Dataset, room: int) -> Shape:
    """The least box that is worth reading."""
    row = (1,) * (dataset.ndim - 1) + (max(1, min(_ROW_BYTES // dataset.dtype.itemsize, room // _BLOCKS)),)
    cell = list(map(min, dataset.chunks or row, dataset.shape))
    while math.prod(cell) > room:
        cell[cell.index(max(cell))] //= 2
    return tuple(cell)


def _spread(total: int, count: int) -> list[int]:
    """Different numbers below `total`, one from each of `count` equal stretches."""
    edges = [total * number // count for number in range(count + 1)]
    return [
        start + int((stop - start) * ((0.5 + number * _GOLDEN) % 1))
        for number, (start, stop) in enumerate(itertools.pairwise(edges))
    ]


def _corners(shape: Shape, box: Shape, count: int) -> list[Shape]:
    grid = [length // part for length, part in zip(shape, box, strict=True)]
    total = math.prod(grid)
    return [
        tuple(number // math.prod(grid[axis + 1 :]) % grid[axis] * part for axis, part in enumerate(box))
        for number in _spread(total, min(count, total))
    ]


def _stored_corners(dataset: Dataset, count: int) -> list[Shape]:
    starts = dataset._node.chunk_table()[:, : dataset.ndim]
    return [tuple(starts[number].tolist()) for number in _spread(len(starts), min(count, len(starts)))]
