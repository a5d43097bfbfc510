"""Selections as files store them, for region references and virtual datasets."""

import itertools
import math
from typing import Any

import numpy as np

from .index import Plan, block_positions
from .types import Array, MaxShape, Shape, Stored

UNLIMITED = 2**64 - 1
"""As the end of a slice in a virtual layout or source: as far as the source ever grows."""

STORED_UNLIMITED = -1


def _rows(numbers: Any, *shape: int) -> Array:
    return np.array(numbers, np.int64).reshape(-1, *shape)


def _per_axis(numbers: Any) -> list[Any]:
    """A regular selection's start, stride, count and block for each axis."""
    return [tuple(numbers[first : first + 4]) for first in range(0, len(numbers), 4)]


class Space:
    """A selection in a dataset, with the questions of h5py's `SpaceID` that matter for one.

    Files do not record the shape of a virtual dataset's source, so `shape` may be None.
    """

    __slots__ = ("_kind", "_numbers", "_rank", "shape")

    def __init__(self, stored: Stored, shape: Shape | None = None) -> None:
        self._kind, self._rank, self._numbers = stored
        self.shape = shape

    def _whole(self) -> Shape:
        if self.shape is None:
            raise ValueError("All of the source is selected, and only the source knows its shape")
        return self.shape

    def _limited_axes(self) -> list[Any]:
        if STORED_UNLIMITED in self._numbers:
            raise ValueError("The selection is unlimited")
        return _per_axis(self._numbers)

    def get_select_type(self) -> int:
        """libhdf5's number: 0 for none, 1 for points, 2 for hyperslabs, 3 for all."""
        return {"none": 0, "points": 1, "regular": 2, "blocks": 2, "all": 3}[self._kind]

    def get_select_npoints(self) -> int:
        """The number of selected elements."""
        if self._kind == "all":
            return math.prod(self._whole())
        if self._kind == "regular":
            return math.prod(count * block for _, _, count, block in self._limited_axes())
        if self._kind == "none" or not len(self._numbers):
            return 0
        if self._kind == "points":
            return len(self._numbers) // self._rank
        corners = _rows(self._numbers, 2, self._rank)
        return sum(map(math.prod, (corners[:, 1] - corners[:, 0] + 1).tolist()))

    def get_select_bounds(self) -> tuple[Shape, Shape] | None:
        """The first and the last corner of the box around the selection, or None if it is empty."""
        if self.get_select_npoints() == 0:
            return None
        if self._kind == "all":
            return (0,) * len(self._whole()), tuple(length - 1 for length in self._whole())
        if self._kind == "regular":
            axes = self._limited_axes()
            ends = (start + stride * (count - 1) + block - 1 for start, stride, count, block in axes)
            return tuple(axis[0] for axis in axes), tuple(ends)
        corners = _rows(self._numbers, self._rank)
        return tuple(corners.min(axis=0).tolist()), tuple(corners.max(axis=0).tolist())

    def is_regular_hyperslab(self) -> bool:
        """Whether a start, a stride, a count and a block describe it."""
        return self._kind == "regular"

    def get_regular_hyperslab(self) -> tuple[Shape, ...]:
        """The start, stride, count and block, each with a number for every axis."""
        if self._kind != "regular":
            raise ValueError("The selection is not a regular hyperslab")
        numbers = [UNLIMITED if number == STORED_UNLIMITED else number for number in self._numbers]
        return tuple(tuple(numbers[part::4]) for part in range(4))

    def __repr__(self) -> str:
        return f"<HDF5 selection: {self.get_regular_hyperslab() if self._kind == 'regular' else self._kind}>"


class Dataspace(Space):
    """The shape of a dataset or an attribute, all of it selected."""

    __slots__ = ("_maxshape",)

    def __init__(self, shape: Shape | None, maxshape: MaxShape | None) -> None:
        super().__init__(("none" if shape is None else "all", len(shape or ()), []), shape)
        self._maxshape = maxshape

    def get_simple_extent_dims(self, maxdims: bool = False) -> Shape | None:
        """The shape, or how far it can grow."""
        if not maxdims or self._maxshape is None:
            return self.shape
        return tuple(UNLIMITED if limit is None else limit for limit in self._maxshape)

    def get_simple_extent_ndims(self) -> int:
        """The number of axes."""
        return self._rank

    def get_simple_extent_npoints(self) -> int:
        """The number of elements."""
        return self.get_select_npoints()

    def get_simple_extent_type(self) -> int:
        """libhdf5's number: 0 for a scalar, 1 for an array, 2 for an empty one."""
        return 2 if self.shape is None else min(self._rank, 1)


def plan_stored(stored: Stored, shape: Shape) -> Plan:
    """As in h5py, a grid keeps all its axes, and anything else is flat."""
    kind, rank, numbers = stored
    if kind == "all":
        return Plan([range(length) for length in shape], shape)
    space = Space(stored)
    bounds = space.get_select_bounds()
    if bounds is None:
        return Plan([range(0)] * len(shape), (0,) * max(len(shape), 1))
    inside = rank == len(shape) and all(0 <= a <= b < n for a, b, n in zip(*bounds, shape, strict=True))
    if not inside:
        raise ValueError(f"The region from {bounds[0]} to {bounds[1]} is outside the shape {shape}")
    if kind == "points":
        return _plan_points(_rows(numbers, rank))
    size = space.get_select_npoints()
    if not 0 < size <= math.prod(shape):
        raise ValueError("The region's blocks overlap")
    if kind == "regular":
        return _plan_grid([block_positions(*axis) for axis in _per_axis(numbers)])
    corners = _rows(numbers, 2, rank)
    grid = _plan_grid([_union(corners[:, :, axis]) for axis in range(rank)])
    if grid.size == size:
        return grid
    blocks = [np.indices(last - first + 1).reshape(rank, -1).T + first for first, last in corners]
    return _plan_points(np.unique(np.concatenate(blocks), axis=0))


def _union(intervals: Array) -> "range | Array":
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
    if Space(a).get_select_npoints() != Space(b).get_select_npoints():
        return False
    first, second = plan_stored(a, shape).axes, plan_stored(b, shape).axes
    return all(
        x == y if type(x) is type(y) is range else np.array_equal(np.asarray(x), np.asarray(y))
        for x, y in zip(first, second, strict=True)
    )


def _plan_grid(axes: list[Any]) -> Plan:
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


def _runs(axis: "range | Array | None") -> list[tuple[int, int]] | None:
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


def regular_pattern(axis: "range | Array | None") -> tuple[int, int, int, int] | None:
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
