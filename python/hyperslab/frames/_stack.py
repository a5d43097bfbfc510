"""Sources of frames."""

import copy
import math
import operator
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, Self, SupportsIndex, TypeAlias, cast, get_args

import numpy as np

from .._args.types import Array, DType, PathLike, Shape
from .._core.file import File
from .._core.group import Group
from ._masking import Rules, common_mask, screened
from ._missing import present_runs, refuse_missing
from ._part import Missing, Part
from ._sources import Source, resolve
from ._types import ArraySource

_OneSource: TypeAlias = "ArraySource | Group | PathLike | Stack"
StackLike: TypeAlias = "_OneSource | Sequence[_OneSource]"


class Stack:
    """Frames of one shape and number type, of which nothing is read yet.

    `source` is a dataset, an array, a stack, or a NeXus or Eiger master file: its path, the open file, or a
    group in it. It may also be a list of those to join. The last `frame_ndim` axes are a frame: two, unless
    that leaves none to count frames. Frames are counted in C order, and `stack[100:200:2]` is a stack of
    some.

    Using a frame that was never written, or whose file is absent, is an error. `missing="skip"` leaves such
    frames out, and `missing="fill"` takes the dataset's fill value as data.
    """

    def __init__(
        self, source: StackLike, *, frame_ndim: int | None = None, missing: Missing = "raise"
    ) -> None:
        if missing not in get_args(Missing):
            raise ValueError(f'missing must be "raise", "skip" or "fill", not {missing!r}')
        items = list(source) if isinstance(source, list | tuple) else [cast(_OneSource, source)]
        if not items:
            raise ValueError("A stack needs at least one dataset")
        self._opened: list[File] = []
        try:
            skips = missing == "skip"
            sources = [it if isinstance(it, Stack) else resolve(it, skips, self._opened) for it in items]
            scans = self._measure(sources, frame_ndim)
            self._join(sources, missing)
        except BaseException:
            self.close()
            raise
        self._numbers = range(sum(map(len, self._parts)))
        is_whole = len(scans) == 1 and len(self._numbers) == math.prod(scans[0])
        self._scan_shape: Shape = scans[0] if is_whole else (len(self._numbers),)

    def _measure(self, sources: "list[Stack | Source]", frame_ndim: int | None) -> list[Shape]:
        """Sets the frames' shape and type, and gives the scan of each array."""
        arrays: list[ArraySource] = []
        for source in sources:
            if isinstance(source, Stack):
                if frame_ndim not in (None, len(source.frame_shape)):
                    raise ValueError(f"{source} does not have frames of {frame_ndim} axes")
                frame_ndim = len(source.frame_shape)
            arrays += [source] if isinstance(source, Stack) else [array for array, _, _ in source.arrays]
        first = arrays[0]
        rank = len(first.shape)
        frame_ndim = min(2, rank - 1) if frame_ndim is None else operator.index(frame_ndim)
        if not 0 <= frame_ndim <= rank:
            raise ValueError(f"Data of shape {first.shape} have no frames of {frame_ndim} axes")
        self._frame_shape: Shape = tuple(first.shape[rank - frame_ndim :])
        if 0 in self._frame_shape:
            raise ValueError(f"Frames of shape {self._frame_shape} have no pixels")
        self._dtype: DType = np.dtype(first.dtype).newbyteorder("=")
        for array in arrays:
            fits = len(array.shape) == rank and tuple(array.shape[rank - frame_ndim :]) == self._frame_shape
            if not fits or np.dtype(array.dtype).newbyteorder("=") != self._dtype:
                raise ValueError(
                    f"Data of shape {array.shape} and type {array.dtype} cannot follow "
                    f"data of shape {first.shape} and type {first.dtype} in one stack"
                )
        return [tuple(array.shape[: rank - frame_ndim]) for array in arrays]

    def _join(self, sources: "list[Stack | Source]", missing: Missing) -> None:
        """Sets the parts. Each source's frames are numbered on from all those of the one before."""
        parts: list[Part] = []
        absent: list[str] = []
        self._span: int | None = 0
        for source in sources:
            if isinstance(source, Stack):
                own, span = list(source._chosen()), source._span
            else:
                own, span = self._cut(source)
            absent += source.missing
            parts += (replace(part, names=_shifted(part.names, self._span)) for part in own)
            self._span = None if span is None or self._span is None else self._span + span
        self._parts = parts
        if missing == "fill":
            self._parts = [replace(part, missing="fill") for part in parts]
        elif missing == "skip":
            self._parts = [run for part in parts for run in present_runs(part, absent)]
        self._missing = tuple(dict.fromkeys(absent))
        if any(map(len, parts)) and not self._parts:
            if absent:
                names = ", ".join(self._missing)
                raise FileNotFoundError(
                    f"{parts[0].place}: every frame needs a source that is missing: {names}"
                )
            raise ValueError(f"{parts[0].place}: no frame was ever written")

    def _cut(self, source: Source) -> tuple[list[Part], int | None]:
        """A part for each array, and how many frames the source would have if no file were absent."""
        parts, per_row = [], 1
        for index, (array, origin, first) in enumerate(source.arrays):
            scan = tuple(array.shape[: len(array.shape) - len(self._frame_shape)])
            numbers, per_row = range(math.prod(scan)), math.prod(scan[1:])
            start = None if first is None else first * per_row if scan else index
            parts.append(Part(array, scan, self._frame_shape, numbers, _shifted(numbers, start), origin))
        if not parts[0].scan_shape:
            return parts, len(parts)
        return parts, None if source.rows is None else source.rows * per_row

    @property
    def scan_shape(self) -> Shape:
        """The axes that count frames, with which every result for each frame starts."""
        return self._scan_shape

    @property
    def frame_shape(self) -> Shape:
        """The shape of one frame."""
        return self._frame_shape

    @property
    def shape(self) -> Shape:
        """The scan's axes, and then a frame's."""
        return self._scan_shape + self._frame_shape

    @property
    def dtype(self) -> DType:
        """The type of the pixels, in this machine's byte order."""
        return self._dtype

    @property
    def missing(self) -> tuple[str, ...]:
        """The data files and virtual sources that were skipped."""
        return self._missing

    @property
    def frame_numbers(self) -> Array:
        """Each frame's number in its source, counting those that were skipped. It has the scan's shape.

        After absent data files whose length nothing tells, the numbers are -1.
        """
        runs = (
            np.full(len(part), -1)
            if (names := part.names) is None
            else np.arange(names.start, names.stop, names.step)
            for part in self._chosen()
        )
        return np.concatenate([np.empty(0, np.int64), *runs]).reshape(self._scan_shape)

    @property
    def mask(self) -> Array:
        """True for the pixels that the source's file masks in every frame."""
        common = common_mask(screened(list(self._chosen()), self._dtype, Rules()))
        return np.zeros(self._frame_shape, bool) if common is None else common.reshape(self._frame_shape)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, key: SupportsIndex | slice) -> Any:
        """One frame as an array of its stored values, or a range of frames as a stack."""
        if not isinstance(key, slice):
            if not -len(self) <= operator.index(key) < len(self):
                raise IndexError(f"There is no frame {key} among {len(self)}")
            place = self._numbers[key]
            for part in self._parts:
                if place < len(part):
                    break
                place -= len(part)
            refuse_missing([part[place : place + 1]])
            frame = part.frame(place, self._dtype)
            return frame if frame.ndim else frame[()]
        if key.step is not None and key.step < 1:
            raise ValueError(f"A range of frames needs a positive step, not {key.step}")
        chosen = copy.copy(self)
        chosen._numbers = self._numbers[key]
        chosen._scan_shape = (len(chosen._numbers),)
        return chosen

    def _chosen(self) -> Iterator[Part]:
        """The chosen frames of each dataset."""
        offset, rest = 0, self._numbers
        for part in self._parts:
            count = len(range(rest.start, min(rest.stop, offset + len(part)), rest.step))
            if count:
                first = rest.start - offset
                done, chosen = len(self) - len(rest), part[first : first + count * rest.step : rest.step]
                yield replace(chosen, places=range(done, done + count))
            offset, rest = offset + len(part), rest[count:]

    def _checked(self, rules: Rules | None = None) -> list[Part]:
        """The chosen frames, which must all be there; with `rules`, screened by those and by their files."""
        parts = list(self._chosen())
        refuse_missing(parts)
        return parts if rules is None else screened(parts, self._dtype, rules)

    def close(self) -> None:
        """Closes the files that the stack opened."""
        for file in self._opened:
            file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Stack of {len(self)} frames of shape {self._frame_shape}, type {self._dtype}>"


def _shifted(numbers: range | None, by: int | None) -> range | None:
    if numbers is None or by is None:
        return None
    return range(numbers.start + by, numbers.stop + by, numbers.step)


def as_stack(source: StackLike, frame_ndim: int | None = None) -> AbstractContextManager[Stack]:
    """A stack for the length of a `with` block. The caller's own stack stays open."""
    return nullcontext(source) if isinstance(source, Stack) else Stack(source, frame_ndim=frame_ndim)
