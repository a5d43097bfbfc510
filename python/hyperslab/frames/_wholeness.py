"""Which frames of a dataset that is being written are whole.

HDF5 records which chunks are stored, but not which of their elements were written. So where a frame can have
its space before its data, only the data tell how far the writer has come.
"""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from .. import _native
from .._args.types import Array
from .._core.dataset import Dataset
from .._native import DamagedFileError

# Frames are judged in runs of at most so many: by their chunks, and each by its data.
_LONGEST_RUN = 1 << 12
_LONGEST_READ = 64
# A frame has up to so many tiles along each side, each of at least so many pixels.
_TILES = 8
_SHORTEST_TILE = 16
# How long a writer may take from one piece of a frame to the next, where nothing else tells that it has done.
_SETTLING_SECONDS = 2.0


class Progress:
    """Of one dataset's writers."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        # The frame that was last looked at, its data, and since when it has had them.
        self._seen: tuple[int, Array, float] | None = None
        # Times, and the end of the frames that all held data by then.
        self._marks = deque[tuple[float, int]]()

    def stored(self, at: int) -> int:
        """Where the frames from `at` on stop having all their chunks."""
        length = math.prod(self._dataset.shape[:-2])
        if at >= (stop := min(length, at + _LONGEST_RUN)):
            return min(at, length)
        gaps = self._gaps(at, stop)
        return gaps[0][0] if gaps else stop

    def has_frames_after(self, at: int) -> bool:
        """Whether any of them has all its chunks."""
        length = math.prod(self._dataset.shape[:-2])
        return at + 1 < length and self._gaps(at + 1, length) != [(at + 1, length)]

    def has_begun(self) -> bool:
        """Whether its first frame is there, or one soon after it holds data."""
        stored = self.stored(0)
        return bool(stored) and (self._has_own_chunks or any(self._with_data(0, stored, False)))

    def whole(self, at: int, now: float, is_last_look: bool) -> int:
        """Where the frames from `at` on stop being whole. At the last look, the writer has been idle."""
        if (stored := self.stored(at)) <= at:
            return stored
        if self._has_own_chunks:
            return stored if is_last_look or self._is_finished(stored - 1, now) else stored - 1
        if self._dataset.is_virtual and not is_last_look:
            return self._whole_by_themselves(at, stored, now)
        for index, frame in self._with_data(at, stored, is_last_look):
            is_new = self._seen is None or self._seen[0] != index
            is_still = self._still_for(index, frame, now) is not None
            return index + (is_still or is_new if is_last_look else is_still and self._is_complete(frame))
        return at

    def ended(self, at: int, now: float, is_last_look: bool) -> int:
        """As `whole`, once the next data file has begun. Files may be copied side by side."""
        if (stored := self.stored(at)) <= at or is_last_look or self._has_own_chunks:
            return stored
        return stored if self._has_settled(at, self._read(at), now) else at

    def _read(self, index: int) -> Array:
        return np.asarray(self._dataset[tuple(map(int, np.unravel_index(index, self._dataset.shape[:-2])))])

    def _gaps(self, start: int, stop: int) -> list[tuple[int, int]]:
        return _native.missing_frames(self._dataset._node, self._dataset.ndim - 2, start, stop)[1]

    @cached_property
    def _has_own_chunks(self) -> bool:
        """Asked once a frame is stored, when a virtual dataset has a source to tell."""
        return _native.has_own_chunks(self._dataset._node)

    def _is_finished(self, index: int, now: float) -> bool:
        """The newest frame's chunk may be written again with more of its modules."""
        with suppress(DamagedFileError):  # That is met again after the frames before it are integrated.
            frame = self._read(index)
            return self._is_covered(frame) or self._has_settled(index, frame, now)
        return True

    def _whole_by_themselves(self, at: int, stored: int, now: float) -> int:
        """Each source has a writer of its own, so a later frame says little of an earlier one."""
        whole, stop, marks = at, min(stored, at + _LONGEST_READ), self._marks
        while whole < stop and self._is_complete(self._read(whole)):
            whole += 1
        if whole > at:
            return whole
        reached = known = max(at, marks[-1][1] if marks else 0)
        while reached < min(stored, known + _LONGEST_READ) and self._has_data(self._read(reached)):
            reached += 1
        if reached > known:
            marks.append((now, reached))
        while marks and now - marks[0][0] >= _SETTLING_SECONDS:
            whole = max(whole, marks.popleft()[1] - 1)
        return whole

    def _with_data(self, start: int, stop: int, is_thorough: bool) -> Iterator[tuple[int, Array]]:
        """Frames that hold data, the later first. Unless `is_thorough`, only a few are tried."""
        some = {stop - 1, *(start + 2**power - 1 for power in range((stop - start).bit_length()))}
        for index in range(stop - 1, start - 1, -1) if is_thorough else sorted(some, reverse=True):
            if self._has_data(frame := self._read(index)):
                yield index, frame

    def _still_for(self, index: int, frame: Array, now: float) -> float | None:
        """None if the last look saw something else."""
        seen = self._seen
        if seen is not None and seen[0] == index and np.array_equal(seen[1], frame, equal_nan=True):
            return now - seen[2]
        self._seen = index, frame, now
        return None

    def _has_settled(self, index: int, frame: Array, now: float) -> bool:
        return (self._still_for(index, frame, now) or 0) >= _SETTLING_SECONDS

    def _is_complete(self, frame: Array) -> bool:
        """A copy can stop anywhere, so the frame's very end must hold data too."""
        end = np.s_[-1:, _tiles(frame.shape[1])[-1]]
        return self._is_written(frame, end) and self._is_covered(frame)

    def _is_covered(self, frame: Array) -> bool:
        return all(self._is_written(frame, tile) for tile in product(*map(_tiles, frame.shape)))

    def _is_written(self, frame: Array, tile: tuple[slice, ...]) -> bool:
        if self._has_data(frame[tile][::_TILES]) or self._has_data(frame[tile]):
            return True
        return self._unmapped is not None and bool(self._unmapped.reshape(frame.shape)[tile].all())

    @cached_property
    def _unmapped(self) -> "Array | None":
        return _native.unmapped_pixels(self._dataset._node, self._dataset.ndim - 2)

    @cached_property
    def _blanks(self) -> tuple[float, ...]:
        """A virtual dataset's sources have fill values of their own, which are mostly zero."""
        return (self._dataset.fillvalue, 0) if self._dataset.is_virtual else (self._dataset.fillvalue,)

    def _has_data(self, values: Array) -> bool:
        others = [~np.isnan(values) if np.isnan(blank) else values != blank for blank in self._blanks]
        return bool(np.logical_and.reduce(others).any())


def _tiles(extent: int) -> list[slice]:
    count = min(_TILES, max(extent // _SHORTEST_TILE, 1))
    return [slice(*ends) for ends in pairwise(extent * step // count for step in range(count + 1))]
