"""Shapes and selections, as h5py's low-level objects tell them."""

import math

from .._args.stored_selections import STORED_UNLIMITED, bounding_box, count_elements
from .._args.types import UNLIMITED, MaxShape, Shape, Stored


class Space:
    """A selection in a dataset, with the questions of h5py's `SpaceID` that matter for one.

    Files do not record the shape of a virtual dataset's source, so `shape` may be None.
    """

    __slots__ = ("_kind", "_stored", "shape")

    def __init__(self, stored: Stored, shape: Shape | None = None) -> None:
        self._kind, self._stored = stored[0], stored
        self.shape = shape

    def _whole(self) -> Shape:
        if self.shape is None:
            raise ValueError("All of the source is selected, and only the source knows its shape")
        return self.shape

    def get_select_type(self) -> int:
        """libhdf5's number: 0 for none, 1 for points, 2 for hyperslabs, 3 for all."""
        return {"none": 0, "points": 1, "regular": 2, "blocks": 2, "all": 3}[self._kind]

    def get_select_npoints(self) -> int:
        """The number of selected elements."""
        return math.prod(self._whole()) if self._kind == "all" else count_elements(self._stored)

    def get_select_bounds(self) -> tuple[Shape, Shape] | None:
        """The first and the last corner of the box around the selection, or None if it is empty."""
        if self.get_select_npoints() == 0:
            return None
        if self._kind == "all":
            return (0,) * len(self._whole()), tuple(length - 1 for length in self._whole())
        return bounding_box(self._stored)

    def is_regular_hyperslab(self) -> bool:
        """Whether a start, a stride, a count and a block describe it."""
        return self._pattern() is not None

    def _pattern(self) -> list[int] | None:
        if self._kind == "regular":
            return list(self._stored[2])
        # Files store a box as a list of blocks.
        if self._kind != "blocks" or (bounds := self.get_select_bounds()) is None:
            return None
        axes = [(first, 1, 1, last - first + 1) for first, last in zip(*bounds, strict=True)]
        is_box = math.prod(axis[3] for axis in axes) == self.get_select_npoints()
        return [number for axis in axes for number in axis] if is_box else None

    def get_regular_hyperslab(self) -> tuple[Shape, ...]:
        """The start, stride, count and block, each with a number for every axis."""
        if (pattern := self._pattern()) is None:
            raise ValueError("The selection is not a regular hyperslab")
        numbers = [UNLIMITED if number == STORED_UNLIMITED else number for number in pattern]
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
        return len(self.shape or ())

    def get_simple_extent_npoints(self) -> int:
        """The number of elements."""
        return self.get_select_npoints()

    def get_simple_extent_type(self) -> int:
        """libhdf5's number: 0 for a scalar, 1 for an array, 2 for an empty one."""
        return 2 if self.shape is None else min(len(self.shape), 1)
