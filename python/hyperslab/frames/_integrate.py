"""Azimuthal integration."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._args.types import Array, Shape
from .._core.dataset import Dataset
from .._core.group import Group
from . import _bins, _follow, _geometry, _keywords
from ._averages import Average, Curves, Job, Variances
from ._bins import Binning, Bins
from ._follow import LiveSource
from ._geometry import GeometryLike
from ._invalid import DECTRIS, Dummy
from ._keywords import ErrorModelLike, MethodLike, RangeLike, Split, UnitLike
from ._masking import Rules, ScreenBuilder, check_shape, common_mask, without_pixels
from ._monitor import MonitorLike, monitor_values
from ._part import Origin, Part, Reader
from ._results import Collector, Integration, Peaks
from ._run import ProgressOption, check_out, run
from ._screen import Screen
from ._stack import Stack, StackLike, as_stack
from ._types import ArrayTarget, Cluster

Operation: TypeAlias = Literal["mean", "sigma_clip", "medfilt"]


class Integrator:
    """Integrates frames as pyFAI does, by default with full pixel splitting. The matrix is built once.

    `geometry` is a .poni file, a pyFAI integrator, or a NeXus or Eiger master file. `npt`, or `npt_rad`,
    counts radial bins; `npt_azim` adds azimuthal ones. The other keywords are those of pyFAI's `integrate1d`.
    If neither the geometry nor an image tells the frames' shape, `frame_shape` does, or else the first call.
    A source whose file masks other pixels than the one before needs a new matrix.
    """

    _is_raw = False

    def __init__(
        self,
        geometry: GeometryLike,
        npt: int = 1000,
        npt_azim: int | None = None,
        *,
        unit: UnitLike = "q_nm^-1",
        radial_range: RangeLike = None,
        azimuth_range: RangeLike = None,
        mask: "ArrayLike | None" = None,
        dummy: float | None = None,
        delta_dummy: float | None = None,
        correctSolidAngle: bool = True,
        polarization_factor: float | Sequence[float] | None = None,
        dark: "ArrayLike | None" = None,
        flat: "ArrayLike | None" = None,
        absorption: "ArrayLike | None" = None,
        normalization_factor: float = 1.0,
        error_model: ErrorModelLike = None,
        frame_shape: Shape | None = None,
        method: MethodLike = None,
        variance: "ArrayLike | None" = None,
        npt_rad: int | None = None,
        safe: bool = True,
    ) -> None:
        if npt_rad is not None and npt not in (npt_rad, 1000):
            raise ValueError(f"npt and npt_rad are the same thing, and cannot be {npt} and {npt_rad}")
        npt, npt_azim = _keywords.bin_counts(npt if npt_rad is None else npt_rad, npt_azim)
        self._average = Average(_keywords.split(method) or "full", _keywords.error_model(error_model) or "no")
        _keywords.check_single(
            dummy=dummy, delta_dummy=delta_dummy, normalization_factor=normalization_factor
        )
        if not (np.isfinite(normalization_factor) and normalization_factor):
            raise ValueError(f"normalization_factor must be finite and not zero, not {normalization_factor}")
        self._geometry = _geometry.load(geometry, raw=self._is_raw)
        theirs = self._geometry.integrator
        given = {"mask": mask, "dark": dark, "flat": flat, "absorption": absorption}
        images = {name: np.array(image) for name, image in given.items() if image is not None}
        self._variance = None if variance is None else np.array(variance)
        own = _geometry.detector_mask(theirs, has_other=mask is not None)
        self._masks = [image != 0 for image in (images.get("mask"), own) if image is not None]
        self._dummy = None if dummy is None else Dummy(dummy, delta_dummy, wraps=False)
        self._own_dummy = _geometry.detector_dummy(theirs)
        circle = (-180, 180) if theirs.chiDiscAtPi else (0, 360)
        self._binning = Binning(
            npt,
            npt_azim,
            *_keywords.units(unit),
            radial_range=_keywords.ends("radial_range", radial_range),
            azimuth_range=_keywords.ends("azimuth_range", azimuth_range, circle),
            correct_solid_angle=correctSolidAngle,
            polarization=_keywords.polarization(polarization_factor),
            normalization_factor=normalization_factor,
            dummy=self._dummy or self._own_dummy,
            images={name: image for name, image in images.items() if name != "mask"},
        )
        known = theirs.detector.shape
        self._shape: Shape | None = None if known is None else tuple(map(int, known))
        # For each way to split pixels, the last matrix and its mask.
        self._built: dict[Split, tuple[Array, Bins]] = {}
        shape = frame_shape or self._shape or next((image.shape for image in images.values()), None)
        if shape is not None:
            self._start(tuple(shape))

    def _start(self, shape: Shape) -> None:
        bins = self._bins_for(shape, self._fixed_masks(shape, raw=False), self._average.split)
        Job(bins, self._average).prepare()

    def _fixed_masks(self, shape: Shape, *, raw: bool) -> list[Array]:
        """Those that hold for any source, if frames of this shape fit."""
        if len(shape) != 2 or self._shape not in (None, shape):
            wanted = "two axes" if self._shape is None else f"shape {self._shape}"
            raise ValueError(f"The geometry is for frames of {wanted}, and these have the shape {shape}")
        master = self._geometry.validity
        masks = self._masks + ([] if raw or master is None else master.masks) + self._geometry.gaps(shape)
        for mask in masks:
            check_shape("mask", mask, shape)
        return masks

    def _bins_for(self, shape: Shape, masks: list[Array], split: Split) -> Bins:
        """pyFAI spreads the bins over the pixels that are not masked, so each mask has its own matrix."""
        union = np.zeros(math.prod(shape), bool)
        for mask in masks:
            union |= mask.ravel()
        built, key = self._built.get(split), np.packbits(union)
        if built is None or not np.array_equal(built[0], key):
            self._built[split] = built = key, _bins.build(self._geometry, shape, self._binning, split, union)
            self._shape = shape
        return built[1]

    def _rules(self, raw: bool) -> Rules:
        # A caller's dummy takes the place of a detector's, as in pyFAI. But Dectris markers are never counts.
        keeps_own = not raw and (self._dummy is None or self._own_dummy == DECTRIS)
        dummies = [dummy for dummy in (self._dummy, self._own_dummy if keeps_own else None) if dummy]
        return Rules(raw, dummies=dummies, fallback=self._geometry.validity)

    def _prepare(self, stack: Stack, raw: bool, split: Split) -> tuple[list[Part], Bins]:
        masks = self._fixed_masks(stack.frame_shape, raw=raw)
        parts = stack._checked(self._rules(raw))
        if (common := common_mask(parts)) is not None:
            masks, parts = [*masks, common], without_pixels(parts, common)
        return parts, self._bins_for(stack.frame_shape, masks, split)

    def _choose(self, operation: Operation, variance: object = None, **keywords: Any) -> Average:
        ways: dict[str, Callable[..., Average]] = {
            "mean": Average.mean,
            "sigma_clip": Average.sigma_clip,
            "medfilt": Average.medfilt,
        }
        if operation not in ways:
            raise ValueError(f"The operation must be one of {', '.join(ways)}, not {operation!r}")
        if operation != "mean" and self._binning.npt_azim is not None:
            raise ValueError(f"{operation} gives one curve for each frame, so it cannot have npt_azim")
        return ways[operation](self._average, **keywords).given(
            self._variance if variance is None else variance
        )

    def _variances(self, variance: "StackLike | None") -> AbstractContextManager[Stack | None]:
        given = self._variance if variance is None else variance
        return nullcontext() if given is None else as_stack(given, frame_ndim=2)

    def _result(self, bins: Bins, intensity: object, sigma: object, frames: Array) -> Integration:
        azimuthal = None if bins.azimuthal is None else bins.azimuthal.copy()
        return Integration(bins.radial.copy(), intensity, sigma, azimuthal, str(self._binning.unit), frames)

    @property
    def result_shape(self) -> Shape:
        """The shape of each frame's result."""
        npt, npt_azim = self._binning.npt, self._binning.npt_azim
        return (npt,) if npt_azim is None else (npt_azim, npt)

    @property
    def geometry(self) -> dict[str, object]:
        """The geometry, as pyFAI's `get_config` gives it; with `modules` if those numbers cannot tell all."""
        return self._geometry.config

    def __call__(
        self,
        source: StackLike,
        *,
        raw: bool = False,
        out: ArrayTarget | None = None,
        sigma_out: ArrayTarget | None = None,
        progress: ProgressOption = None,
        client: Cluster = None,
        monitor: MonitorLike = None,
        variance: "StackLike | None" = None,
    ) -> Integration:
        """Integrates each frame. `out` receives the intensities, and `sigma_out` their errors.

        What the source's file masks or declares invalid is left out, unless `raw`. Each curve is divided by
        its `monitor`: an array with a value for each frame, or the path of one in the source's file.
        `variance` is one image, or a source with one for each frame.
        """
        average = self._choose("mean", variance)
        return self._run(source, average, raw, out, sigma_out, None, progress, client, monitor, variance)

    def sigma_clip(
        self,
        source: StackLike,
        *,
        thres: float = 5.0,
        max_iter: int = 5,
        error_model: ErrorModelLike = None,
        method: MethodLike = None,
        cutoff_pick: float | None = None,
        noise: float = 0.0,
        peaks_out: Group | None = None,
        raw: bool = False,
        out: ArrayTarget | None = None,
        sigma_out: ArrayTarget | None = None,
        progress: ProgressOption = None,
        client: Cluster = None,
        monitor: MonitorLike = None,
        variance: "StackLike | None" = None,
    ) -> Integration:
        """Each frame's background, without outliers such as Bragg peaks, as pyFAI's `sigma_clip` gives it.

        Up to `max_iter` times, it drops the pixels that are more than `thres` standard deviations from their
        bin's mean. Pixels are never split. The error model is by default the integrator's, or else
        "azimuthal".

        With `cutoff_pick`, the result has `peaks`: the pixels above the background by more than so many
        standard deviations, and by more than `noise`. They are kept in memory, or written to the group
        `peaks_out`.
        """
        average = self._choose(
            "sigma_clip",
            variance,
            thres=thres,
            max_iter=max_iter,
            error_model=error_model,
            method=method,
            cutoff_pick=cutoff_pick,
            noise=noise,
        )
        if peaks_out is not None and cutoff_pick is None:
            raise ValueError("peaks_out needs cutoff_pick")
        return self._run(source, average, raw, out, sigma_out, peaks_out, progress, client, monitor, variance)

    def medfilt(
        self,
        source: StackLike,
        *,
        percentile: float | Sequence[float] = 50,
        error_model: ErrorModelLike = None,
        method: MethodLike = None,
        raw: bool = False,
        out: ArrayTarget | None = None,
        sigma_out: ArrayTarget | None = None,
        progress: ProgressOption = None,
        client: Cluster = None,
        monitor: MonitorLike = None,
        variance: "StackLike | None" = None,
    ) -> Integration:
        """Each bin's weighted median, as pyFAI's `medfilt1d_ng` gives it.

        `percentile` picks another share, and two give the mean of the pixels between them.
        """
        average = self._choose(
            "medfilt", variance, percentile=percentile, error_model=error_model, method=method
        )
        return self._run(source, average, raw, out, sigma_out, None, progress, client, monitor, variance)

    def _run(
        self,
        source: StackLike,
        average: Average,
        raw: bool,
        out: ArrayTarget | None,
        sigma_out: ArrayTarget | None,
        peaks_out: Group | None,
        progress: ProgressOption,
        client: Cluster,
        monitor: MonitorLike,
        variance: "StackLike | None",
    ) -> Integration:
        with as_stack(source, frame_ndim=2) as stack, self._variances(variance) as variances:
            divisors = monitor_values(monitor, stack)
            parts, bins = self._prepare(stack, raw, average.split)
            job = Job(bins, average, None if variances is None else Variances(variances, stack))
            collector = Collector(stack, bins.shape, average.has_errors, out, sigma_out, peaks_out)

            def collect(places: range, curves: Curves) -> None:
                collector.add(
                    places, curves if divisors is None else curves.over(divisors[places.start : places.stop])
                )

            run(parts, job, collect, job.result_bytes, progress, client)
        return replace(
            self._result(bins, collector.intensity, collector.sigma, stack.frame_numbers),
            monitor=None if divisors is None else divisors.reshape(stack.scan_shape),
            peaks=collector.peaks() if average.pick else None,
        )

    def follow(
        self,
        source: LiveSource,
        *,
        timeout: float | None = 60,
        operation: Operation = "mean",
        start: int = 0,
        raw: bool = False,
        out: Dataset | None = None,
        sigma_out: Dataset | None = None,
        monitor: MonitorLike = None,
        **keywords: Any,
    ) -> Iterator[Integration]:
        """Integrates a scan while it is written, and yields the curves of its frames as they come.

        `source` is the path of a NeXus or Eiger master file, which need not exist yet; or a group or dataset
        of a file that was opened with `swmr=True`. It ends at the number of frames that the file declares, or
        after `timeout` seconds with no new frame. `operation` may be "sigma_clip" or "medfilt", with their
        `keywords`.

        `out` and `sigma_out` are datasets that can grow. Each part is appended and committed before it is
        yielded. If `out` has curves already, the run resumes after them. `start` is the first frame.
        """
        if "client" in keywords:
            raise ValueError("A scan is followed in this process, so there can be no client")
        variance = keywords.pop("variance", self._variance)
        average, start = self._choose(operation, variance, **keywords), operator.index(start)
        _keywords.number("start", start, 0)
        timeout = None if timeout in (None, math.inf) else _keywords.number("timeout", timeout, 0)
        if sigma_out is not None and (out is None or not average.has_errors):
            raise ValueError('sigma_out needs out, and an error_model such as "poisson"')
        for name, target in {"out": out, "sigma_out": sigma_out}.items():
            if target is not None:
                if getattr(target, "maxshape", (0,))[:1] != (None,):
                    raise ValueError(f"{name} must be a dataset whose first axis is unlimited")
                check_out(target, (len(target), *self.result_shape), np.float32, name)
        done = 0 if out is None else len(out)
        if sigma_out is not None and len(sigma_out) < done:
            raise ValueError(f"out has {done} curves, and sigma_out only {len(sigma_out)}")
        live, size = _Live(self, average, raw, variance), 16 * math.prod(self.result_shape)
        results = _follow.follow(source, live.prepare, live, size, monitor, start + max(done - 1, 0), timeout)
        if out is None:
            return results
        return _follow.committing(_follow.after(results, out[-1], "out") if done else results, out, sigma_out)


class _Live:
    """Integrates the parts of a scan that is being written. The bins are those of its first frames."""

    def __init__(self, integrator: Integrator, average: Average, raw: bool, variance: object) -> None:
        if variance is not None and np.ndim(variance) != 2:  # type: ignore[arg-type]
            raise ValueError("To follow a scan, variance must be one image")
        self._integrator, self._average, self._raw, self._variance = integrator, average, raw, variance
        self._read, self._origin, self._screen = Reader(), Origin(), Screen()
        self._start: tuple[Stack, ScreenBuilder, Job, Array | None] | None = None

    def _begin(self, part: Part) -> tuple[Stack, ScreenBuilder, Job, "Array | None"]:
        own, stack = self._integrator, Stack(part.array, frame_ndim=2)
        masks = own._fixed_masks(part.frame_shape, raw=self._raw)
        builder = ScreenBuilder(stack.dtype, own._rules(self._raw), is_growing=True)
        common = common_mask([replace(part, screen=builder.screen(part))])
        bins = own._bins_for(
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
        result = self._integrator._result(
            job.bins, curves.intensity.reshape(shape).copy(), sigma, np.array(part.names)
        )
        if not curves.peaks:
            return replace(result, monitor=monitor)
        count, index, intensity = curves.peaks
        return replace(
            result, monitor=monitor, peaks=Peaks(count.astype(np.int64), index, intensity, part.frame_shape)
        )


class StackIntegrator(Integrator):
    """For one source, whose masks it waits for. The default geometry is that source's."""

    def __init__(self, own: GeometryLike, geometry: "GeometryLike | None", raw: bool, **options: Any) -> None:
        self._is_raw, self._is_own = raw, geometry is None
        self._prepared: dict[tuple[Stack, Split], tuple[list[Part], Bins]] = {}
        super().__init__(own if geometry is None else geometry, **options)

    def _prepare(self, stack: Stack, raw: bool, split: Split) -> tuple[list[Part], Bins]:
        if (stack, split) not in self._prepared:
            self._prepared[stack, split] = super()._prepare(stack, raw, split)
        return self._prepared[stack, split]

    def _fixed_masks(self, shape: Shape, *, raw: bool) -> list[Array]:
        # Sources that share a geometry need not share a mask.
        return super()._fixed_masks(shape, raw=raw or self._is_own)

    def _start(self, shape: Shape) -> None:
        self._fixed_masks(shape, raw=True)
        self._shape = shape


def integrate(
    source: StackLike,
    geometry: "GeometryLike | None" = None,
    npt: int = 1000,
    npt_azim: int | None = None,
    *,
    raw: bool = False,
    out: ArrayTarget | None = None,
    sigma_out: ArrayTarget | None = None,
    progress: ProgressOption = None,
    client: Cluster = None,
    monitor: MonitorLike = None,
    variance: "StackLike | None" = None,
    **options: Any,
) -> Integration:
    """Integrates each frame, with `Integrator`'s options. The default geometry is the source file's."""
    with as_stack(source, frame_ndim=2) as stack:
        integrator = StackIntegrator(stack, geometry, raw=raw, npt=npt, npt_azim=npt_azim, **options)
        return integrator(
            stack,
            raw=raw,
            out=out,
            sigma_out=sigma_out,
            progress=progress,
            client=client,
            monitor=monitor,
            variance=variance,
        )
