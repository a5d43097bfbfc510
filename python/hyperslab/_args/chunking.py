"""Chooses a chunk shape when the caller gives none."""

import math

from .types import DType, MaxShape, Shape

_SMALLEST_TARGET = 32 << 10
# The default chunk cache of libhdf5 1.x. It decodes a larger chunk anew for every read.
_LARGEST_TARGET = 1 << 20
# The target is the geometric mean of this and the dataset's size, and so reaches the largest at 64 MiB.
_SCALE = 16 << 10
_ASSUMED_GROWTH = 1024
_FEWEST_ROWS = 64
_STORED_POINTER_BYTES = 16


def choose_chunks(shape: Shape, maxshape: MaxShape | None, dtype: DType, expectedrows: int | None) -> Shape:
    """Keeps the last axes whole, so that a chunk is a run of rows or frames and decodes in place."""
    expected = _expected_shape(shape, maxshape or shape, expectedrows)
    element_bytes = max(dtype.itemsize, _STORED_POINTER_BYTES if dtype.hasobject else 1)
    target = math.isqrt(math.prod(expected) * element_bytes * _SCALE)
    room = max(1, min(max(target, _SMALLEST_TARGET), _LARGEST_TARGET) // element_bytes)

    chunks: list[int] = []
    for length in reversed(expected):
        # Very long rows are cut, or reading one column would decode everything.
        rows = min(expected[-2], _FEWEST_ROWS) if not chunks and len(expected) > 1 else 1
        chunk = even_part(length, max(1, room // rows))
        chunks.append(chunk)
        room //= chunk
        if chunk < length and len(chunks) > 1:
            room = 1
    return tuple(reversed(chunks))


def _expected_shape(shape: Shape, maxshape: MaxShape, expectedrows: int | None) -> list[int]:
    expected = []
    growth = _ASSUMED_GROWTH if expectedrows is None else expectedrows
    for length, limit in zip(shape, maxshape, strict=True):
        if limit != length:
            # Usually only the first axis that can grow does, unless another starts empty.
            length = max(length, growth or (0 if length else _ASSUMED_GROWTH))
            growth = 0
        expected.append(max(1, length if limit is None else min(length, limit)))
    return expected


def even_part(length: int, most: int) -> int:
    """Cuts `length` into equal parts, so that the last chunk is not mostly padding."""
    parts = -(-length // most)
    return -(-length // parts)
