"""Moves the edges of Dask's blocks to those of chunks, so that each chunk is compressed once."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

from ..._args.types import Shape

# The sizes of the blocks along each axis.
Blocks = tuple[Shape, ...]


def aligned(blocks: Blocks, start: Shape, chunks: Shape, shape: Shape) -> Blocks:
    """Blocks of about the same volume. One that covers part of a chunk is at most one chunk thick there."""
    edges = list(map(_edges, blocks, start, chunks, shape))
    most = max(2 * math.prod(map(max, blocks)), math.prod(chunks))
    # Blocks that are thinner than a chunk have grown along that axis, so they shrink along the others.
    while math.prod(widths := [max(_sizes(each)) for each in edges]) > most:
        axis = max(range(len(edges)), key=lambda axis: widths[axis] / chunks[axis])
        step = chunks[axis] * -(-widths[axis] // (2 * chunks[axis]))
        finer = (edge for low, high in pairwise(edges[axis]) for edge in range(low, high, step))
        edges[axis] = [*finer, edges[axis][-1]]
    return tuple(map(_sizes, edges))


def _edges(sizes: Shape, start: int, chunk: int, length: int) -> list[int]:
    *inner, stop = accumulate(sizes, initial=start)
    found = {(edge + chunk // 2) // chunk * chunk for edge in inner} | {-(-start // chunk) * chunk}
    if stop < length:
        found.add(stop // chunk * chunk)
    return [start, *sorted(edge for edge in found if start < edge < stop), stop]


def _sizes(edges: Sequence[int]) -> Shape:
    return tuple(high - low for low, high in pairwise(edges))


def is_whole(start: Shape, sizes: Shape, chunks: Shape, shape: Shape) -> bool:
    """Whether the block replaces all that the dataset has of each of its chunks."""
    return all(
        first % chunk == 0 and (size % chunk == 0 or first + size == length)
        for first, size, chunk, length in zip(start, sizes, chunks, shape, strict=True)
    )
