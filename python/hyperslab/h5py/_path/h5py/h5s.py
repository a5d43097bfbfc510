"""Shapes, and selections in them."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from hyperslab._args.index import Plan
from hyperslab._args.stored_selections import STORED_UNLIMITED, plan_stored
from hyperslab._args.types import UNLIMITED, Array, MaxShape, Shape, Stored
from hyperslab.h5py._spaces import Dataspace
from numpy.typing import ArrayLike

from ._libhdf5 import new_space
from ._objects import Closable

SCALAR, SIMPLE, NULL = range(3)
SEL_NONE, SEL_POINTS, SEL_HYPERSLABS, SEL_ALL = range(4)
SELECT_SET, SELECT_OR, SELECT_AND, SELECT_XOR, SELECT_NOTB, SELECT_NOTA, SELECT_APPEND, SELECT_PREPEND = (
    range(8)
)

_COMBINE: dict[int, Callable[[Array, Array], Array]] = {
    SELECT_OR: np.union1d,
    SELECT_AND: np.intersect1d,
    SELECT_XOR: np.setxor1d,
    SELECT_NOTB: np.setdiff1d,
    SELECT_NOTA: lambda old, new: np.setdiff1d(new, old),
}


class SpaceID(Dataspace, Closable):
    @cached_property
    def id(self) -> int:
        """For compiled code to select in. That is not seen here, so this object forgets its selection."""
        if self._kind != "all":
            raise ValueError("hyperslab gives libhdf5 only a space that is selected whole")
        self._twin = new_space(self._whole())
        del self._kind, self._stored
        return self._twin.id

    def _select(self, stored: Stored) -> None:
        self._kind, self._stored = stored[0], stored

    def _plan(self) -> Plan:
        return plan_stored(self._stored, self._whole())

    def _positions(self) -> Array:
        """Of the selected elements, as if there were one axis."""
        positions: Array = np.ravel_multi_index(
            tuple(self._plan().coordinates().astype(np.intp).T), self._whole()
        )
        return positions

    def _runs(self, positions: Array) -> Array:
        """The first and the last corner of each unbroken run along the last axis."""
        starts = (np.diff(positions, prepend=-2) != 1) | (positions % self._whole()[-1] == 0)
        ends = np.stack([positions[starts], positions[np.roll(starts, -1)]], axis=1)
        return np.stack(np.unravel_index(ends, self._whole()), axis=2)

    def copy(self) -> Self:
        return copy.copy(self)

    def is_simple(self) -> bool:
        return self.shape is not None

    def select_all(self) -> None:
        self._select(("all", self.get_simple_extent_ndims(), []))

    def select_none(self) -> None:
        self._select(("none", self.get_simple_extent_ndims(), []))

    def select_copy(self, src_id: "SpaceID") -> None:
        self._select(src_id._stored)

    def select_hyperslab(
        self,
        start: Shape,
        count: Shape,
        stride: Shape | None = None,
        block: Shape | None = None,
        op: int = SELECT_SET,
    ) -> None:
        rank = self.get_simple_extent_ndims()
        parts = start, stride or (1,) * rank, count, block or (1,) * rank
        if not rank or any(len(part) != rank for part in parts):
            raise ValueError(f"A hyperslab in the shape {self.shape} needs {rank} numbers in each tuple")
        axes = [[int(number) for number in axis] for axis in zip(*parts, strict=True)]
        if any(min(axis) < 0 or axis[1] == 0 or (axis[2] > 1 and axis[3] > axis[1]) for axis in axes):
            raise ValueError(
                "A hyperslab has no negative numbers, no stride of 0, and no blocks that overlap"
            )
        numbers = [STORED_UNLIMITED if number == UNLIMITED else number for axis in axes for number in axis]
        other = self.copy()
        other._select(("none", rank, []) if 0 in (*parts[2], *parts[3]) else ("regular", rank, numbers))
        self.modify_select(other, op)

    def modify_select(self, space: "SpaceID", op: int = SELECT_OR) -> None:
        if op == SELECT_SET or (op == SELECT_OR and self._kind == "none"):
            self.select_copy(space)
        elif op not in _COMBINE:
            raise ValueError(f"Hyperslabs cannot be combined with the operation {op}")
        elif (positions := _COMBINE[op](self._positions(), space._positions())).size:
            self._select(("blocks", self.get_simple_extent_ndims(), self._runs(positions).ravel().tolist()))
        else:
            self.select_none()

    def combine_select(self, space: "SpaceID", op: int = SELECT_OR) -> Self:
        combined = self.copy()
        combined.modify_select(space, op)
        return combined

    def select_elements(self, coords: ArrayLike, op: int = SELECT_SET) -> None:
        points, rank = np.asarray(coords, np.int64), self.get_simple_extent_ndims()
        if points.ndim != 2 or points.shape[1] != rank:
            raise ValueError(f"Coordinate array must have shape (<npoints>, {rank})")
        old, new = list(self._stored[2]) if self._kind == "points" else [], points.ravel().tolist()
        numbers = {SELECT_SET: new, SELECT_APPEND: old + new, SELECT_PREPEND: new + old}
        if op not in numbers:
            raise ValueError(f"Points cannot be combined with the operation {op}")
        self._select(("points", rank, numbers[op]))

    def select_valid(self) -> bool:
        bounds = self.get_select_bounds()
        return bounds is None or all(last < n for last, n in zip(bounds[1], self._whole(), strict=True))

    def select_shape_same(self, space2: "SpaceID") -> bool:
        def moved_to_origin(space: SpaceID) -> Array:
            points = space._plan().coordinates().astype(np.int64)
            offsets: Array = points - points[:1]
            return offsets

        return np.array_equal(moved_to_origin(self), moved_to_origin(space2))

    def get_select_elem_pointlist(self) -> Array:
        return self._plan().coordinates().astype(np.uint64)

    def get_select_hyper_blocklist(self) -> Array:
        """A box is one block. Anything else is cut into rows."""
        bounds = self.get_select_bounds()
        if bounds and math.prod(b - a + 1 for a, b in zip(*bounds, strict=True)) == self.get_select_npoints():
            return np.array([bounds], np.uint64)
        return self._runs(self._positions()).astype(np.uint64)

    def get_select_hyper_nblocks(self) -> int:
        return len(self.get_select_hyper_blocklist())


# In a transfer: all of the dataset, or the same in memory as in the file.
ALL = SpaceID(None, None)


def create(class_code: int) -> SpaceID:
    if class_code not in (SCALAR, NULL):
        raise ValueError("Use create_simple for a space with axes")
    return SpaceID(None, None) if class_code == NULL else SpaceID((), ())


def create_simple(dims_tpl: Sequence[int], max_dims_tpl: Sequence[int] | None = None) -> SpaceID:
    shape = tuple(map(int, dims_tpl))
    limits: MaxShape = tuple(None if n == UNLIMITED else int(n) for n in max_dims_tpl or shape)
    if len(limits) != len(shape):
        raise ValueError("Dims/maxdims tuples must be the same rank")
    return SpaceID(shape, limits)
