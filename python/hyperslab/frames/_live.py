"""The curves of frames that come a few at a time."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._args.types import Array
from ._averages import Average, Job, Variances
from ._masking import ScreenBuilder, common_mask, without_pixels
from ._part import Origin, Part, Reader
from ._plan import Plan
from ._results import Integration, Peaks
from ._screen import Screen
from ._stack import Stack


class Live:
    """Integrates the parts of a scan that is being written. The bins are those of its first frames."""

    def __init__(self, plan: Plan, average: Average, raw: bool, variance: object) -> None:
        if variance is not None and np.ndim(variance) != 2:  # type: ignore[arg-type]
            raise ValueError("To follow a scan, variance must be one image")
        self._plan, self._average, self._raw, self._variance = plan, average, raw, variance
        self._read, self._origin, self._screen = Reader(), Origin(), Screen()
        self._start: tuple[Stack, ScreenBuilder, Job, Array | None] | None = None

    def _begin(self, part: Part) -> tuple[Stack, ScreenBuilder, Job, "Array | None"]:
        plan, stack = self._plan, Stack(part.array, frame_ndim=2)
        masks = plan.fixed_masks(part.frame_shape, raw=self._raw)
        builder = ScreenBuilder(stack.dtype, plan.rules(self._raw), is_growing=True)
        common = common_mask([replace(part, screen=builder.screen(part))])
        bins = plan.bins_for(
            part.frame_shape, masks + ([] if common is None else [common]), self._average.split
        )
        image = None if self._variance is None else np.asarray(self._variance)
        variances = None if image is None else Variances(Stack(image, frame_ndim=2), stack)
        return stack, builder, Job(bins, self._average, variances), common

    def prepare(self, part: Part) -> None:
        """Builds the matrix that the frames will probably need. The writer may not have all in place yet."""
        with suppress(ValueError, OSError):
            self._begin(part)[2].prepare()

    def __call__(self, part: Part, monitor: "Array | None") -> Integration:
        self._start = first, builder, job, common = self._start or self._begin(part)
        if part.origin is not self._origin:
            Stack([first, part.array])  # It refuses frames of another shape or type.
            screened = [replace(part, screen=builder.screen(part))]
            self._screen = (screened if common is None else without_pixels(screened, common))[0].screen
            self._origin = part.origin
        curves = job(replace(part, screen=self._screen), self._read)
        curves, shape = curves if monitor is None else curves.over(monitor), (len(part), *job.bins.shape)
        sigma = curves.sigma.reshape(shape).copy() if self._average.has_errors else None
        result = self._plan.result(
            job.bins, curves.intensity.reshape(shape).copy(), sigma, np.array(part.names)
        )
        if not curves.peaks:
            return replace(result, monitor=monitor)
        count, index, intensity = curves.peaks
        return replace(
            result, monitor=monitor, peaks=Peaks(count.astype(np.int64), index, intensity, part.frame_shape)
        )
