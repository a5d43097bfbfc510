"""Some frames of one dataset: the unit of work."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, cast

import numpy as np

from .. import _native
from .._args.types import Array, DType, Shape
from .._core.dataset import Dataset
from .._core.views import View
from .._native import Node
from ._invalid import DECTRIS, pixel_dtype
from ._nexus import Link, Moment
from ._nexus.fields import place
from ._screen import KernelScreen, Screen
from ._types import ArraySource

Missing: TypeAlias = Literal["raise", "skip", "fill"]

# The most that is read at once so that chunks which span many frames are decoded only once.
_DEEPEST_BYTES = 1 << 30
# Smaller frames are faster to read many at a time.
_SMALLEST_FUSED_BYTES = 16 << 10
_SMALLEST_VIRTUAL_BYTES = 64 << 10


@dataclass(frozen=True, eq=False)
class Origin:
    """The dataset that an array shows, if any, and the link that led to it, if that is known."""

    dataset: Dataset | None = None
    link: Link | None = None
    # If it shows a dataset whose file we cannot read: which, and why.
    obstacle: str = ""
    # The rows of its file's signal that come before it, and all of them, where those are known.
    first_row: int | None = 0
    rows: int | None = None


@dataclass(frozen=True)
class Part:
    array: ArraySource
    scan_shape: Shape
    frame_shape: Shape
    # The frames' numbers within the array, and those that the user knows them by, if anything tells.
    numbers: range
    names: range | None
    origin: Origin
    missing: Missing = "raise"
    screen: Screen = Screen()  # noqa: RUF009
    # The frames' places in the stack that is being worked on.
    places: range = range(0)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, places: slice) -> "Part":
        names = self.names and self.names[places]
        return replace(self, numbers=self.numbers[places], names=names, places=self.places[places])

    @property
    def moment(self) -> Moment:
        """Its frames among those of its own file's signal."""
        first, rows, per_row = self.origin.first_row, self.origin.rows, math.prod(self.scan_shape[1:])
        if first is None or not self.numbers or not self.scan_shape:
            return Moment()
        start, stop = (first * per_row + end for end in (self.numbers.start, self.numbers.stop))
        return Moment((range(start, stop, self.numbers.step),), None if rows is None else rows * per_row)

    @property
    def place(self) -> str:
        """For messages."""
        return "the array" if self.origin.dataset is None else place(self.origin.dataset)

    def screens(self) -> list[KernelScreen]:
        return self.screen.for_frames(self.numbers)

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.frame_shape) * pixel_dtype(self.array.dtype).itemsize

    @property
    def is_fused(self) -> bool:
        """Whether each frame may be a chunk, which the kernels can take as it is stored."""
        is_large = self.frame_bytes >= _SMALLEST_FUSED_BYTES
        if not (is_large and isinstance(self.array, Dataset) and _native.can_fuse(self.array._node)):
            return False
        if self.array.is_virtual:
            return self.frame_bytes >= _SMALLEST_VIRTUAL_BYTES
        return self.array.chunks == (1,) * len(self.scan_shape) + self.frame_shape

    @property
    def is_live(self) -> bool:
        return isinstance(self.array, Dataset) and bool(self.array._node.handle.options["live"])

    def split(self, length: int) -> Iterator["Part"]:
        """Parts of about `length` frames that end where chunks do, if memory allows."""
        depth, step = self._chunk_depth(), self.numbers.step
        if depth <= length * step:
            span = length * step // depth * depth
        else:
            span = min(depth, max(length, _DEEPEST_BYTES // self.frame_bytes) * step)
        done = 0
        while rest := self.numbers[done:]:
            end = (rest.start // span + 1) * span if depth > 1 else rest.start + span
            count = len(range(rest.start, end, step))
            yield self[done : done + count]
            done += count

    def _chunk_depth(self) -> int:
        """After how many frames all chunks so far are finished with."""
        chunks = self.array.chunks if isinstance(self.array, Dataset) else None
        for axis, extent in enumerate(self.scan_shape if chunks else ()):
            if chunks and chunks[axis] > 1:
                return min(chunks[axis], extent) * math.prod(self.scan_shape[axis + 1 :])
        return 1

    def frame(self, place: int, dtype: DType) -> Array:
        """One of the frames, as a new array."""
        number, index = self.numbers[place], []
        for extent in reversed(self.scan_shape):
            number, at = divmod(number, extent)
            index.append(at)
        frame = self.array[tuple(reversed(index))]
        return np.asarray(frame, dtype) if isinstance(self.array, Dataset) else np.array(frame, dtype)

    def read(self, dtype: DType, buffer: "Array | None" = None) -> Array:
        """The frames along one axis, in the bytes of `buffer` if there is one."""
        shape = (len(self), *self.frame_shape)
        frames = np.empty(shape, dtype) if buffer is None else np.ndarray(shape, dtype, buffer)
        for key, rows, box in boxes(self.scan_shape, self.numbers):
            target = frames[rows].reshape(box + self.frame_shape)
            if isinstance(self.array, Dataset) and np.dtype(self.array.dtype).kind == dtype.kind:
                self.array.read_direct(target, key)
            else:
                target[...] = self._values(key, dtype)
        return frames

    def _values(self, key: tuple[int | slice, ...], dtype: DType) -> object:
        """`astype` refuses what its type cannot hold. A Dectris marker is no count, so it is clipped."""
        try:
            return self.array[key]
        except ValueError:
            is_narrowed = isinstance(self.array, View) and dtype.kind in "iu"
            if not (is_narrowed and self.screen.leaves_out_greatest(dtype)):
                raise
            values, greatest = Dataset._of(cast(View, self.array)._node)[key], np.iinfo(dtype).max
            if values.dtype.kind != "u" or (values[values > greatest] < DECTRIS.range(values.dtype)[0]).any():
                raise
            return np.minimum(values, greatest)


class Reader:
    """Gives parts in the form that the kernels take. Each is valid until the next."""

    def __init__(self) -> None:
        self._buffer: Array = np.empty(0, np.uint8)

    def __call__(self, part: Part) -> tuple[Node, int, int, int, int] | tuple[Array, str, int]:
        if part.is_fused:
            node = cast(Dataset, part.array)._node
            return node, len(part.scan_shape), part.numbers.start, part.numbers.step, len(part)
        dtype, pixels = pixel_dtype(part.array.dtype), math.prod(part.frame_shape)
        is_in_memory = isinstance(part.array, np.ndarray) and part.array.flags.c_contiguous
        if is_in_memory and part.array.dtype == dtype and part.numbers.step == 1:
            frames = np.asarray(part.array).reshape(-1, pixels)[part.numbers.start : part.numbers.stop]
        else:
            if self._buffer.size < len(part) * part.frame_bytes:
                self._buffer = np.empty(len(part) * part.frame_bytes, np.uint8)
            frames = part.read(dtype, self._buffer)
        return frames.reshape(-1).view(np.uint8), dtype.str[1:], pixels


def between(parts: Iterable[Part], places: range) -> list[Part]:
    """The frames at these places of the stack."""
    cut = (it[max(places.start - it.places.start, 0) : max(places.stop - it.places.start, 0)] for it in parts)
    return [part for part in cut if len(part)]


def boxes(shape: Shape, numbers: range) -> Iterator[tuple[tuple[int | slice, ...], slice, Shape]]:
    """Covers elements, numbered in C order, with boxes: each one's index, place among `numbers` and shape."""
    done = 0
    while done < len(numbers):
        rest = numbers[done:]
        corner = [int(at) for at in np.unravel_index(rest.start, shape)] if shape else []
        axis = len(shape) - 1
        while axis > 0 and rest.step == 1 and corner[axis] == 0 and len(rest) >= math.prod(shape[axis:]):
            axis -= 1
        key: tuple[int | slice, ...] = ()
        box: Shape = ()
        if shape:
            along = range(corner[axis], shape[axis], rest.step)[: len(rest) // math.prod(shape[axis + 1 :])]
            key = (*corner[:axis], slice(along.start, along[-1] + 1, along.step))
            box = (len(along), *shape[axis + 1 :])
        yield key, slice(done, done + math.prod(box)), box
        done += math.prod(box)
