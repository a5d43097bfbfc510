"""Azimuthal integration."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._args.types import Shape
from .._core.dataset import Dataset
from .._core.group import Group
from . import _follow, _geometry, _keywords
from ._averages import Average, Curves, Job, Variances
from ._bins import Binning, Bins
from ._follow import LiveSource
from ._geometry import GeometryLike
from ._invalid import Dummy
from ._keywords import ErrorModelLike, MethodLike, RangeLike, Split, UnitLike
from ._live import Live
from ._monitor import MonitorLike, monitor_values
from ._part import Part
from ._plan import Operation, Plan
from ._results import Collector, Integration
from ._run import ProgressOption, check_out, run
from ._stack import Stack, StackLike, as_stack
from ._types import ArrayTarget, Cluster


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
        average = Average(_keywords.split(method) or "full", _keywords.error_model(error_model) or "no")
        _keywords.check_single(
            dummy=dummy, delta_dummy=delta_dummy, normalization_factor=normalization_factor
        )
        if not (np.isfinite(normalization_factor) and normalization_factor):
            raise ValueError(f"normalization_factor must be finite and not zero, not {normalization_factor}")
        loaded = _geometry.load(geometry, raw=self._is_raw)
        given = {"mask": mask, "dark": dark, "flat": flat, "absorption": absorption}
        images = {name: np.array(image) for name, image in given.items() if image is not None}
        own_dummy = None if dummy is None else Dummy(dummy, delta_dummy, wraps=False)
        binning = Binning(
            npt,
            npt_azim,
            *_keywords.units(unit),
            radial_range=_keywords.ends("radial_range", radial_range),
            azimuth_range=_keywords.ends("azimuth_range", azimuth_range, loaded.circle),
            correct_solid_angle=correctSolidAngle,
            polarization=_keywords.polarization(polarization_factor),
            normalization_factor=normalization_factor,
            dummy=own_dummy or loaded.dummy,
            images={name: image for name, image in images.items() if name != "mask"},
        )
        variances = None if variance is None else np.array(variance)
        self._plan = Plan(loaded, binning, average, images.get("mask"), own_dummy, variances)
        shape = frame_shape or loaded.shape or next((image.shape for image in images.values()), None)
        if shape is not None:
            self._start(tuple(shape))

    def _start(self, shape: Shape) -> None:
        plan = self._plan
        Job(
            plan.bins_for(shape, plan.fixed_masks(shape, raw=False), plan.average.split), plan.average
        ).prepare()

    def _prepare(self, stack: Stack, raw: bool, split: Split) -> tuple[list[Part], Bins]:
        return self._plan.prepare(stack, raw, split)

    @property
    def result_shape(self) -> Shape:
        """The shape of each frame's result."""
        npt, npt_azim = self._plan.binning.npt, self._plan.binning.npt_azim
        return (npt,) if npt_azim is None else (npt_azim, npt)

    @property
    def geometry(self) -> dict[str, object]:
        """The geometry, as pyFAI's `get_config` gives it; with `modules` if those numbers cannot tell all."""
        return self._plan.geometry.config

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
        average = self._plan.choose("mean", variance)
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
        average = self._plan.choose(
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
        average = self._plan.choose(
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
        with as_stack(source, frame_ndim=2) as stack, self._plan.variances(variance) as variances:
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
            self._plan.result(bins, collector.intensity, collector.sigma, stack.frame_numbers),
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
        variance = keywords.pop("variance", self._plan.variance)
        average, start = (
            self._plan.choose(operation, variance, **keywords),
            _keywords.whole_number("start", start),
        )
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
        live, size = Live(self._plan, average, raw, variance), 16 * math.prod(self.result_shape)
        results = _follow.follow(source, live.prepare, live, size, monitor, start + max(done - 1, 0), timeout)
        if out is None:
            return results
        return _follow.committing(_follow.after(results, out[-1], "out") if done else results, out, sigma_out)


class StackIntegrator(Integrator):
    """For one source, whose masks it waits for. The default geometry is that source's."""

    def __init__(self, own: GeometryLike, geometry: "GeometryLike | None", raw: bool, **options: Any) -> None:
        self._is_raw = raw
        self._prepared: dict[tuple[Stack, Split], tuple[list[Part], Bins]] = {}
        super().__init__(own if geometry is None else geometry, **options)
        if geometry is None:
            self._plan.master_masks = []  # Sources that share a geometry need not share a mask.

    def _prepare(self, stack: Stack, raw: bool, split: Split) -> tuple[list[Part], Bins]:
        if (stack, split) not in self._prepared:
            self._prepared[stack, split] = super()._prepare(stack, raw, split)
        return self._prepared[stack, split]

    def _start(self, shape: Shape) -> None:
        self._plan.fixed_masks(shape, raw=True)
        self._plan.shape = shape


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
