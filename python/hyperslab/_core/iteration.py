"""Iteration over a dataset's rows and over its chunks."""

import itertools
import math
import operator
from collections.abc import Iterable, Iterator
from functools import partial
from typing import SupportsIndex

from .._args.types import Shape
from .._native import FreshRows, Node

_BATCH_BYTES = 1 << 20


def rows(node: Node, shape: Shape) -> Iterator[object]:
    return itertools.chain.from_iterable(_batches(node, shape))


def _batches(node: Node, shape: Shape) -> Iterator[FreshRows]:
    """Reads ever more rows a call, and starts again from one after a change."""
    most = max(1, _BATCH_BYTES // max(1, math.prod(shape[1:]) * node.dtype.itemsize))
    position, count = 0, 1
    while position < shape[0]:
        batch = FreshRows(node, partial(_batch, node, position, min(count, shape[0] - position)))
        yield batch
        position += batch.taken
        count = min(4 * count, most) if batch.taken == count else 1


def _batch(node: Node, start: int, count: int) -> Iterable[object]:
    if count > 1:
        try:
            batch = node.read(slice(start, start + count))
        except OSError:
            batch = ()  # The rows before the fault are still owed; the faulty one raises in its turn.
        if len(batch):
            # A row that the caller keeps must not keep the whole batch alive.
            return [row.copy() for row in batch] if batch.ndim > 1 else batch
    return (node.read(start),)


def chunk_slices(shape: Shape, chunks: Shape, box: object) -> Iterator[tuple[slice, ...]]:
    if box is None:
        spans = [(0, length) for length in shape]
    else:
        items = box if isinstance(box, tuple | list) else (box,)
        if len(items) != len(shape):
            raise ValueError("Invalid selection - selection region must have same rank as dataset")
        spans = list(map(_span, items, shape))
    return _boxes(spans, chunks)


def _span(item: slice | SupportsIndex, length: int) -> tuple[int, int]:
    if isinstance(item, slice):
        start, stop = item.start or 0, length if item.stop is None else item.stop
    else:
        start, stop = operator.index(item), operator.index(item) + 1
    if not 0 <= start < stop <= length:
        raise ValueError("Invalid selection - selection region must be within dataset space")
    return start, stop


def _boxes(spans: list[tuple[int, int]], chunks: Shape) -> Iterator[tuple[slice, ...]]:
    if not spans:
        return iter([()])
    (start, stop), chunk = spans[0], chunks[0]
    firsts = range(start - start % chunk, stop, chunk)
    pieces = (slice(max(first, start), min(first + chunk, stop), 1) for first in firsts)
    return itertools.chain.from_iterable(
        ((piece, *rest) for rest in _boxes(spans[1:], chunks[1:])) for piece in pieces
    )


def count_chunks(shape: Shape, chunks: Shape) -> int:
    """How many it takes to cover the shape."""
    return math.prod(-(-length // chunk) for length, chunk in zip(shape, chunks, strict=True))
