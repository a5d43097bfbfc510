"""What an integration gives, and where it is collected."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np

from .._args.types import Array, Shape
from .._core.group import Group
from ._averages import Curves
from ._run import Output
from ._stack import Stack
from ._types import ArrayTarget

PEAK_TYPES = {"count": np.int64, "index": np.uint32, "intensity": np.float32}


@dataclass(frozen=True, eq=False)
class Peaks:
    """The pixels that stand above each frame's clipped background.

    `count` has the number in each frame. `index` has their places in the flattened frame, and `intensity`
    their values less the dark, frame after frame. `peaks[i]` gives the rows, columns and values for one
    frame.
    """

    count: Any
    index: Any
    intensity: Any
    frame_shape: Shape

    @cached_property
    def _ends(self) -> Array:
        return np.cumsum(np.append(0, self.count[...]), dtype=np.int64)

    def __len__(self) -> int:
        return int(self.count.size)

    def __getitem__(self, frame: SupportsIndex) -> tuple[Array, Array, Array]:
        if not -len(self) <= operator.index(frame) < len(self):
            raise IndexError(f"There is no frame {frame} among {len(self)}")
        number = range(len(self))[frame]
        own = slice(self._ends[number], self._ends[number + 1])
        rows, columns = np.unravel_index(self.index[own], self.frame_shape)
        return rows, columns, self.intensity[own]

    def __iter__(self) -> Iterator[tuple[Array, Array, Array]]:
        return map(self.__getitem__, range(len(self)))


@dataclass(frozen=True, eq=False)
class Integration:
    """The curves of a stack. `intensity` and `sigma` have the shape (frames, [azimuthal,] radial)."""

    radial: Array
    intensity: Any
    # None without an error model.
    sigma: Any
    # In degrees, unless the unit says radians; None unless the integration is 2-D.
    azimuthal: "Array | None"
    unit: str
    # Each frame's number in its source, as `Stack.frame_numbers` gives it.
    frames: "Array | None" = None
    # What each curve was divided by.
    monitor: "Array | None" = None
    # Only from `sigma_clip` with `cutoff_pick`.
    peaks: Peaks | None = None


def create_peaks(group: Group) -> None:
    for name, dtype in PEAK_TYPES.items():
        group.create_dataset(name, (0,), dtype, maxshape=(None,), chunks=(1 << 12,))


class Collector:
    """Takes the curves of a stack, part by part."""

    def __init__(
        self,
        stack: Stack,
        shape: Shape,
        has_errors: bool,
        out: ArrayTarget | None = None,
        sigma_out: ArrayTarget | None = None,
        peaks_out: Group | None = None,
    ) -> None:
        if sigma_out is not None and not has_errors:
            raise ValueError('sigma_out needs an error_model, such as "poisson", or a variance')
        self._stack, self._shape, self._peaks_out = stack, shape, peaks_out
        self._intensity = Output(stack, shape, np.float32, out)
        self._sigma = Output(stack, shape, np.float32, sigma_out, "sigma_out") if has_errors else None
        self._peaks = {name: [np.empty(0, dtype)] for name, dtype in PEAK_TYPES.items()}
        if peaks_out is not None:
            create_peaks(peaks_out)

    def add(self, places: range, curves: Curves) -> None:
        self._intensity.write(places, curves.intensity.reshape(-1, *self._shape))
        if self._sigma is not None:
            self._sigma.write(places, curves.sigma.reshape(-1, *self._shape))
        for name, values in zip(PEAK_TYPES, curves.peaks, strict=False):
            (self._peaks if self._peaks_out is None else self._peaks_out)[name].append(
                values.astype(PEAK_TYPES[name])
            )

    @property
    def intensity(self) -> ArrayTarget:
        return self._intensity.target

    @property
    def sigma(self) -> ArrayTarget | None:
        return None if self._sigma is None else self._sigma.target

    def peaks(self) -> Peaks:
        if self._peaks_out is not None:
            count, index, intensity = (self._peaks_out[name] for name in PEAK_TYPES)
            return Peaks(count, index, intensity, self._stack.frame_shape)
        count, index, intensity = (np.concatenate(runs) for runs in self._peaks.values())
        return Peaks(count.reshape(self._stack.scan_shape), index, intensity, self._stack.frame_shape)
