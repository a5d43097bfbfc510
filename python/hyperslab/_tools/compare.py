"""Comparing the values of two arrays, and of two datasets a block at a time."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np

from .._args.dtypes import check_enum_dtype, check_ref_dtype, check_string_dtype, check_vlen_dtype
from .._args.types import Array, DType, Shape
from .._native import Node, Reference

_BLOCK_BYTES = 16 << 20
_MOST_BLOCK_BYTES = 128 << 20
# About what Python needs for one variable-length value.
_OBJECT_BYTES = 256
_NUMBERS = "biufc"


def describe_type(dtype: DType) -> str:
    """All that matters to the values: neither byte order nor padding."""
    if dtype.names is not None:
        return "{" + ", ".join(f"{name}: {describe_type(dtype[name])}" for name in dtype.names) + "}"
    if dtype.subdtype is not None:
        return f"{describe_type(dtype.base)}{list(dtype.shape)}"
    if (text := check_string_dtype(dtype)) is not None:
        return f"{text.encoding} string" + (f"({text.length})" if text.length else "")
    if (item := check_vlen_dtype(dtype)) is not None:
        return f"list of {describe_type(item)}"
    if (members := check_enum_dtype(dtype)) is not None:
        return f"{dtype.name} enum {dict(sorted(members.items()))}"
    return getattr(check_ref_dtype(dtype), "__name__", dtype.name)


def are_comparable(a: DType, b: DType) -> bool:
    if a.names is not None and b.names is not None:
        return a.names == b.names and all(are_comparable(a[name], b[name]) for name in a.names)
    if a.subdtype is not None or b.subdtype is not None:
        return a.shape == b.shape and are_comparable(a.base, b.base)
    return (
        (a.kind in _NUMBERS and b.kind in _NUMBERS)
        or describe_type(a) == describe_type(b)
        or a.kind == b.kind == "S"
    )


class Difference(TypedDict, total=False):
    path: str
    attribute: str | None
    kind: str
    first: object
    second: object
    # Of the kind "values".
    count: int
    index: Shape
    # Of the kind "unreadable".
    cause: str


class Blocks(NamedTuple):
    """The same part of two arrays, from the element at `origin`. It stands for so many `times` as much."""

    origin: Shape
    first: Array
    second: Array
    times: int = 1


@dataclass
class Comparer:
    rtol: float
    atol: float
    same_reference: Callable[[Reference, Reference], bool]

    def unequal(self, a: Array, b: Array) -> Array:
        """Which elements differ, for arrays of one shape and of comparable types."""
        if a.dtype.names is not None:
            mask = np.zeros(a.shape, bool)
            for name in a.dtype.names:
                field = self.unequal(a[name], b[name])
                mask |= field.any(axis=tuple(range(a.ndim, field.ndim)))
            return mask
        if a.dtype.kind == "O":
            same = np.fromiter(map(self._same_object, a.flat, b.flat), bool, a.size)
            return ~same.reshape(a.shape)
        if a.dtype.kind not in _NUMBERS + "S":
            return np.asarray(a.view(f"V{a.itemsize}") != b.view(f"V{b.itemsize}"))
        are_amounts = not (_is_label(a.dtype) or _is_label(b.dtype))
        if a.dtype.kind != b.dtype.kind:
            a, b = _widened(a), _widened(b)
        mask = np.asarray(a != b)
        if are_amounts and mask.any():
            x, y = _widened(a[mask]), _widened(b[mask])
            close = np.isclose(x, y, self.rtol, self.atol) if self.rtol or self.atol else False
            mask[mask] = ~(close | (_same_or_nan(x.real, y.real) & _same_or_nan(x.imag, y.imag)))
        return mask

    def _same_object(self, a: object, b: object) -> bool:
        if isinstance(a, Reference) and isinstance(b, Reference):
            return self.same_reference(a, b)
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
            return a.shape == b.shape and not self.unequal(a, b).any()
        return bool(a == b)

    def summarise(self, pairs: Iterable[Blocks], rank: int) -> Difference | None:
        """Counts what differs in pairs of blocks, and shows the first."""
        count, first = 0, None
        for origin, a, b, times in pairs:
            items = self.unequal(a, b)
            mask = items.any(axis=tuple(range(rank, items.ndim)))
            if found := int(np.count_nonzero(mask)):
                count += found * times
                place = np.unravel_index(np.argmax(mask), mask.shape)
                index = tuple(int(start + at) for start, at in zip(origin, place, strict=True))
                if first is None or index < first[0]:
                    first = index, str(a[place]), str(b[place])
        if first is None:
            return None
        return {"count": count, "index": first[0], "first": first[1], "second": first[2]}


def _is_label(dtype: DType) -> bool:
    """No tolerance makes two of these equal."""
    return dtype.kind in "bS" or check_enum_dtype(dtype) is not None


def _same_or_nan(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))


def _widened(numbers: Array) -> Array:
    """Long doubles hold every 64-bit integer, on the platforms that have them."""
    return numbers.astype(np.result_type(numbers.dtype, np.longdouble))


def blocks(a: Node, b: Node, advance: Callable[[int], None] | None) -> Iterator[Blocks]:
    """Of the blocks that neither dataset has written, one element stands for all."""
    shape = a.shape or ()
    itemsize = max(a.dtype.itemsize, b.dtype.itemsize) + _OBJECT_BYTES * a.dtype.hasobject
    written = [_written_chunks(node) for node in (a, b)]
    is_sparse = all(starts is not None for starts in written)
    block = _block_shape(
        shape, [a.chunks, b.chunks], itemsize, 0 if is_sparse and (a.chunks or b.chunks) else _BLOCK_BYTES
    )
    origins: Iterable[Shape] = _origins([0] * len(shape), shape, block)
    if is_sparse:
        touched = {
            origin
            for node, starts in zip((a, b), written, strict=True)
            for start in starts or ()
            for origin in _origins(start, np.minimum(np.add(start, node.chunks or ()), shape).tolist(), block)
        }
        if (gap := next((at for at in origins if at not in touched), None)) is not None:
            covered = sum(math.prod(map(min, block, map(operator.sub, shape, at))) for at in touched)
            one = (*(slice(start, start + 1) for start in gap), ...)
            yield Blocks(gap, a.read(one), b.read(one), math.prod(shape) - covered)
        origins = sorted(touched)
    for origin in origins:
        key = (*(slice(start, start + length) for start, length in zip(origin, block, strict=True)), ...)
        first = a.read(key)
        yield Blocks(origin, first, b.read(key))
        if advance is not None:
            advance(first.nbytes)


def _written_chunks(node: Node) -> list[list[int]] | None:
    """Each chunk's first element, if the dataset is mostly unwritten."""
    if (chunks := node.chunks) is None:
        return [] if node.layout == "contiguous" and not node.storage_size() else None
    if 2 * node.chunk_count() * math.prod(chunks) > math.prod(node.shape or ()):
        return None
    starts: list[list[int]] = node.chunk_table()[:, : len(chunks)].tolist()
    return starts


def _origins(start: Iterable[int], stop: Iterable[int], block: Shape) -> Iterator[Shape]:
    """Of the blocks that a box touches. Unlike `itertools.product`, this lists no axis in advance."""
    axes = [range(low - low % step, high, step) for low, high, step in zip(start, stop, block, strict=True)]
    for number in range(math.prod(map(len, axes))):
        origin = []
        for axis in reversed(axes):
            number, at = divmod(number, len(axis))
            origin.append(axis[at])
        yield tuple(reversed(origin))


def _block_shape(shape: Shape, chunks: list[Shape | None], itemsize: int, least_bytes: int) -> Shape:
    units = [[1] * len(shape), *(unit for unit in chunks if unit)]
    block = [max(1, min(extent, max(lengths))) for extent, *lengths in zip(shape, *units, strict=True)]
    while math.prod(block) > max(1, _MOST_BLOCK_BYTES // itemsize):
        longest = block.index(max(block))
        block[longest] = -(-block[longest] // 2)
    for axis in reversed(range(len(block))):
        room = least_bytes // (math.prod(block) * itemsize)
        block[axis] = max(1, min(shape[axis], block[axis] * max(1, room)))
    return tuple(block)
