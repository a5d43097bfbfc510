"""Plans any index: which elements it names, and the shape of the result.

Where h5py accepts an index its result wins, and so does its class of error. NumPy decides the rest, except
that one index array leaves the axes in order, as it does in h5py.
"""

import math
import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import NamedTuple, SupportsIndex, TypeAlias, TypeVar

import numpy as np

from .types import Array, MultiBlockSlice, Shape

_T = TypeVar("_T")
# What stands for an axis, or several, once it has been checked. An array holds integers or booleans.
_Item: TypeAlias = int | slice | MultiBlockSlice | Array | EllipsisType | None


class Plan(NamedTuple):
    """The arguments of a native `Selection`, and the shape that the caller expects its elements in."""

    axes: Sequence[range | Array | None]
    shape: Shape
    points: Array | None = None
    points_at: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def native_shape(self) -> Shape:
        lengths = [len(axis) for axis in self.axes if axis is not None]
        if self.points is not None:
            lengths.insert(self.points_at, len(self.points))
        return tuple(lengths)

    def coordinates(self) -> Array:
        """A row for each element, in the order of the result."""
        result = np.empty((*self.native_shape, len(self.axes)), np.int64)
        if not self.size:
            return np.empty((0, len(self.axes)), np.int64)
        places = [n for n in range(result.ndim - 1) if self.points is None or n != self.points_at]
        columns = iter(() if self.points is None else self.points.T)
        for number, axis in enumerate(self.axes):
            place, values = (self.points_at, next(columns)) if axis is None else (places.pop(0), axis)
            np.moveaxis(result[..., number], place, -1)[...] = values
        return result.reshape(self.size, len(self.axes))


def block_positions(start: int, stride: int, count: int, block: int) -> range | Array:
    if count == 1 or block == stride:
        return range(start, start + count * block)
    if block == 1:
        return range(start, start + count * stride, stride)
    starts = np.arange(count, dtype=np.uint64) * np.uint64(stride) + np.uint64(start)
    return np.add.outer(starts, np.arange(block, dtype=np.uint64)).ravel()


def items_of(key: object) -> tuple[object, ...]:
    return key if isinstance(key, tuple) else (key,)


def plan_index(key: object, shape: Shape) -> Plan:
    items = list(map(_normal, items_of(key)))
    arrays = [item for item in items if isinstance(item, np.ndarray)]
    if len(arrays) <= 1 and all(map(_h5py_takes, items)):
        return _plan_outer(items, shape)
    return _plan_as_numpy([np.array(item) if isinstance(item, bool) else item for item in items], shape)


def plan_outer_index(key: object, shape: Shape) -> Plan:
    """Each list or mask picks along its own axis, whatever the others do."""
    items = list(map(_normal, items_of(key)))
    if any(isinstance(item, np.ndarray) and item.ndim != 1 for item in items):
        raise IndexError("An outer index takes only one-dimensional lists and masks")
    return _plan_outer(items, shape)


def _normal(item: object) -> _Item:
    if item is None or isinstance(item, int | slice | EllipsisType | MultiBlockSlice):
        return item
    if isinstance(item, np.integer):
        return int(item)
    array = np.asarray(item)
    if array.dtype.kind == "b":
        return array
    if array.dtype.kind in "iu":
        return array if array.ndim else int(array)
    if array.size == 0 and not isinstance(item, np.ndarray):
        return array.astype(np.intp)
    if array.ndim == 0 and isinstance(item, SupportsIndex):
        return operator.index(item)
    if array.ndim == 0:
        raise TypeError(f"Selection can't process {item!r}")
    if array.dtype.kind == "O" and all(isinstance(number, int) for number in array.flat):
        raise IndexError("A listed index is out of range")
    raise TypeError("Indexing arrays must have integer dtypes")


def _h5py_takes(item: _Item) -> bool:
    if isinstance(item, slice):
        return item.step is None or item.step > 0
    return item.ndim == 1 if isinstance(item, np.ndarray) else item is not None


def _axes_used(item: object) -> int:
    if isinstance(item, np.ndarray) and item.dtype.kind == "b":
        return item.ndim
    return int(item is not None and item is not Ellipsis)


def fill_axes(items: Sequence[_T], rank: int) -> list[_T | slice]:
    """Adds a whole slice for each axis left out. The ellipsis stays, for even so it parts NumPy's lists."""
    ellipses = [place for place, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1:
        raise ValueError("Only one ellipsis may be used.")
    used = sum(map(_axes_used, items))
    if used > rank:
        raise ValueError(f"{used} indexing arguments for {rank} dimensions")
    place = ellipses[0] if ellipses else len(items)
    return [*items[:place], *[slice(None)] * (rank - used), *items[place:]]


def _sliced(item: slice | MultiBlockSlice, length: int) -> range | Array:
    if isinstance(item, MultiBlockSlice):
        return block_positions(*item.indices(length))
    positions = range(*item.indices(length))
    if len(positions) > 1:
        return positions
    # The step no longer matters, and may be too large for the engine's integers.
    return range(positions[0], positions[0] + 1) if positions else range(0)


def _single(position: int, length: int) -> range:
    if not -length <= position < length:
        raise IndexError(f"Index ({position}) out of range for an axis of length {length}")
    return range(position % length, position % length + 1)


def _listed(array: Array, lengths: Shape) -> list[Array]:
    """The positions on each of the axes that a list or a mask covers, which `lengths` starts with."""
    if array.dtype.kind == "b":
        if array.shape != lengths[: array.ndim]:
            raise TypeError(
                f"Boolean index of shape {array.shape} is incompatible with {lengths[: array.ndim]}"
            )
        # This is several times as fast as `nonzero` on more than one axis.
        found = np.flatnonzero(array).astype(np.uint64)
        lists = []
        for length in reversed(array.shape[1:]):
            found, positions = np.divmod(found, np.uint64(max(length, 1)))
            lists.append(positions)
        return [found, *reversed(lists)]
    if array.size:
        lowest = int(array.min())
        _single(lowest, lengths[0])
        _single(int(array.max()), lengths[0])
        if lowest < 0:
            array = array.astype(np.int64) % lengths[0]
    return [np.ascontiguousarray(array, np.uint64)]


def _plan_outer(items: list[_Item], shape: Shape) -> Plan:
    axes: list[range | Array] = []
    result = []
    for item in fill_axes(items, len(shape)):
        if item is None:
            result.append(1)
        elif isinstance(item, int):
            axes.append(_single(item, shape[len(axes)]))
        elif item is not Ellipsis:
            rest = shape[len(axes) :]
            axes.append(_listed(item, rest)[0] if isinstance(item, np.ndarray) else _sliced(item, rest[0]))
            result.append(len(axes[-1]))
    return Plan(axes, tuple(result))


def _plan_as_numpy(items: list[_Item], shape: Shape) -> Plan:
    if not any(isinstance(item, np.ndarray) for item in items):
        return _plan_outer(items, shape)
    items = fill_axes(items, len(shape))
    # Several lists are indexed together, and numbers with them. Their axes stand where they do if they are
    # neighbours, or else first.
    joined = [place for place, item in enumerate(items) if isinstance(item, np.ndarray)]
    if len(joined) > 1:
        joined = [place for place, item in enumerate(items) if isinstance(item, int | np.ndarray)]
    first = joined[0] if joined[-1] - joined[0] == len(joined) - 1 else 0
    before = [item for item in items[:first] if item is not Ellipsis]

    axes: list[range | Array | None] = []
    lists: list[Array] = []
    list_shapes: list[Shape] = []
    result = []
    for item in items:
        rest = shape[len(axes) :]
        if item is None:
            result.append(1)
        elif isinstance(item, int):
            axes.append(_single(item, rest[0]))
        elif isinstance(item, np.ndarray) and item.ndim == 0:
            list_shapes.append((int(item),))
        elif isinstance(item, np.ndarray):
            positions = _listed(item, rest)
            lists += positions
            list_shapes.append(positions[0].shape)
            axes += [None] * len(positions)
        elif item is not Ellipsis:
            sliced = _sliced(item, rest[0])
            axes.append(sliced)
            result.append(len(sliced))
    try:
        together = np.broadcast_shapes(*list_shapes)
    except ValueError:
        raise IndexError(f"Indexing arrays of shapes {list_shapes} do not broadcast together") from None
    place = sum(not isinstance(item, int) for item in before)
    result[place:place] = together
    if not lists:
        return Plan(axes, tuple(result))

    points_at = sum(item is not None for item in before)
    if _is_grid(lists, together) and _stay_in_place(axes, points_at):
        return Plan([lists.pop(0).ravel() if axis is None else axis for axis in axes], tuple(result))
    points = np.stack([np.broadcast_to(positions, together) for positions in lists], axis=-1)
    return Plan(axes, tuple(result), np.ascontiguousarray(points.reshape(-1, len(lists))), points_at)


def _is_grid(lists: list[Array], together: Shape) -> bool:
    """Whether each list varies along its own axes, in order, as from `np.ix_`: no need to list the points."""
    if len(lists) > 1 and any(positions.size <= 1 for positions in lists):
        return False
    varying = [
        axis for positions in lists for axis in range(-positions.ndim, 0) if positions.shape[axis] != 1
    ]
    return varying == [axis for axis in range(-len(together), 0) if together[axis] != 1]


def _stay_in_place(axes: list[range | Array | None], points_at: int) -> bool:
    """Whether the listed axes reach their place in the result without passing a longer axis."""
    last = max(place for place, axis in enumerate(axes) if axis is None)
    return all(axis is None or len(axis) == 1 for axis in axes[points_at:last])
