"""Selections as files store them, for region references and virtual datasets."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from .index import Plan, block_positions
from .types import Array, Shape, Stored

STORED_UNLIMITED = -1


def _rows(numbers: Sequence[int], *shape: int) -> Array:
    return np.array(numbers, np.int64).reshape(-1, *shape)


def _limited_axes(numbers: Sequence[int]) -> list[tuple[int, ...]]:
    """A regular selection's start, stride, count and block for each axis."""
    if STORED_UNLIMITED in numbers:
        raise ValueError("The selection is unlimited")
    return [tuple(numbers[first : first + 4]) for first in range(0, len(numbers), 4)]


def count_elements(stored: Stored) -> int:
    """Of any kind but "all", whose size only its dataset knows."""
    kind, rank, numbers = stored
    if kind == "regular":
        return math.prod(count * block for _, _, count, block in _limited_axes(numbers))
    if not numbers:
        return 0
    if kind == "points":
        return len(numbers) // rank
    corners = _rows(numbers, 2, rank)
    return sum(map(math.prod, (corners[:, 1] - corners[:, 0] + 1).tolist()))


def bounding_box(stored: Stored) -> tuple[Shape, Shape]:
    """The first and the last corner around some points or blocks."""
    kind, rank, numbers = stored
    if kind == "regular":
        axes = _limited_axes(numbers)
        ends = (start + stride * (count - 1) + block - 1 for start, stride, count, block in axes)
        return tuple(axis[0] for axis in axes), tuple(ends)
    corners = _rows(numbers, rank)
    return tuple(corners.min(axis=0).tolist()), tuple(corners.max(axis=0).tolist())


def plan_stored(stored: Stored, shape: Shape) -> Plan:
    """As in h5py, a grid keeps all its axes, and anything else is flat."""
    kind, rank, numbers = stored
    if kind == "all":
        return Plan([range(length) for length in shape], shape)
    size = count_elements(stored)
    if size == 0:
        return Plan([range(0)] * len(shape), (0,) * max(len(shape), 1))
    bounds = bounding_box(stored)
    inside = rank == len(shape) and all(0 <= a <= b < n for a, b, n in zip(*bounds, shape, strict=True))
    if not inside:
        raise ValueError(f"The region from {bounds[0]} to {bounds[1]} is outside the shape {shape}")
    if kind == "points":
        return _plan_points(_rows(numbers, rank))
    if not 0 < size <= math.prod(shape):
        raise ValueError("The region's blocks overlap")
    if kind == "regular":
        return _plan_grid([block_positions(*axis) for axis in _limited_axes(numbers)])
    corners = _rows(numbers, 2, rank)
    grid = _plan_grid([_union(corners[:, :, axis]) for axis in range(rank)])
    if grid.size == size:
        return grid
    blocks = [np.indices(last - first + 1).reshape(rank, -1).T + first for first, last in corners]
    return _plan_points(np.unique(np.concatenate(blocks), axis=0))


def _union(intervals: Array) -> range | Array:
    firsts, lasts = intervals[np.argsort(intervals[:, 0])].astype(np.int64).T
    reach = np.maximum.accumulate(lasts)
    gaps = np.flatnonzero(firsts[1:] > reach[:-1] + 1)
    if not gaps.size:
        return range(firsts[0], reach[-1] + 1)
    starts = firsts[np.append(0, gaps + 1)]
    lengths = reach[np.append(gaps, -1)] + 1 - starts
    shifts = starts - (np.cumsum(lengths) - lengths)
    positions: Array = np.repeat(shifts, lengths) + np.arange(lengths.sum())
    return positions.view(np.uint64)


def select_the_same(a: Stored, b: Stored, shape: Shape) -> bool:
    """A pattern and the list of its blocks do."""
    if {a[0], b[0]} != {"regular", "blocks"}:
        return a == b
    if count_elements(a) != count_elements(b):
        return False
    first, second = plan_stored(a, shape).axes, plan_stored(b, shape).axes
    return all(
        x == y if type(x) is type(y) is range else np.array_equal(np.asarray(x), np.asarray(y))
        for x, y in zip(first, second, strict=True)
    )


def _plan_grid(axes: list[range | Array]) -> Plan:
    return Plan(axes, tuple(map(len, axes)))


def _plan_points(points: Array) -> Plan:
    return Plan([None] * points.shape[1], (len(points),), np.ascontiguousarray(points, np.uint64))


def store_plan(plan: Plan) -> Stored:
    """The most compact form that keeps the order of the elements."""
    rank = len(plan.axes)
    if plan.size == 0:
        return "none", rank, []
    if rank == 0:
        return "all", rank, []
    patterns = [pattern for pattern in map(regular_pattern, plan.axes) if pattern]
    if len(patterns) == rank:
        return "regular", rank, [number for pattern in patterns for number in pattern]
    runs = [run for run in map(_runs, plan.axes) if run]
    if len(runs) == rank:
        blocks = (zip(*block, strict=True) for block in itertools.product(*runs))
        return "blocks", rank, [number for block in blocks for corner in block for number in corner]
    return "points", rank, plan.coordinates().ravel().tolist()


def _runs(axis: range | Array | None) -> list[tuple[int, int]] | None:
    """The first and last position of each unbroken run, if the positions increase."""
    if isinstance(axis, range) and axis.step == 1:
        return [(axis[0], axis[-1])]
    if axis is None:
        return None
    positions = np.asarray(axis, np.int64)
    steps = np.diff(positions)
    if (steps <= 0).any():
        return None
    firsts, lasts = positions[np.r_[True, steps > 1]], positions[np.r_[steps > 1, True]]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


def regular_pattern(axis: range | Array | None) -> tuple[int, int, int, int] | None:
    """The start, stride, count and block that give these positions, if any do."""
    if isinstance(axis, range):
        return (axis.start, axis.step, len(axis), 1) if axis.step > 0 else None
    runs = _runs(axis)
    if not runs:
        return None
    blocks = {last - first + 1 for first, last in runs}
    strides = {after[0] - before[0] for before, after in itertools.pairwise(runs)} or {1}
    if len(blocks) > 1 or len(strides) > 1:
        return None
    return runs[0][0], strides.pop(), len(runs), blocks.pop()
