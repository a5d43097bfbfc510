"""Several detectors, or positions of one, as one curve."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._args.types import Array, Shape
from ._averages import Curves, Job, Variances
from ._geometry import GeometryLike, check_unit
from ._integrate import Integrator, StackIntegrator
from ._monitor import MonitorLike, monitor_values
from ._part import Part, between
from ._plan import Plan
from ._results import Collector, Integration
from ._run import ProgressOption, frame_counter, run
from ._stack import Stack, StackLike, as_stack
from ._types import ArrayTarget, Cluster

if TYPE_CHECKING:
    from pyFAI.multi_geometry import MultiGeometry

# The keywords that may differ between the geometries, with how many axes one value has.
_OWN = {"mask": 2, "dark": 2, "flat": 2, "absorption": 2, "variance": 2, "normalization_factor": 0}
# The most that one source's results take while they wait for the others'.
_BLOCK_BYTES = 32 << 20


class MultiIntegrator:
    """Combines the frames of several detectors or positions, as pyFAI's `MultiGeometry` does.

    `geometries` is a list of what `Integrator` takes, or a `MultiGeometry`, which brings its unit and ranges.
    The keywords are those of `Integrator`. Each image, and `normalization_factor`, may be a list with one for
    each geometry. The solid angle is absolute, so intensities are per steradian.
    """

    def __init__(
        self,
        geometries: "Sequence[GeometryLike] | MultiGeometry",
        npt: int = 1000,
        npt_azim: int | None = None,
        **options: Any,
    ) -> None:
        self._empty: float | None = None
        if (theirs := getattr(geometries, "ais", None)) is not None:
            options = {
                name: getattr(geometries, name) for name in ("unit", "radial_range", "azimuth_range")
            } | options
            self._empty, geometries = getattr(geometries, "empty", None), theirs
        if not isinstance(geometries, list | tuple) or not geometries:
            raise TypeError("MultiIntegrator needs a list of geometries")
        options = {name.removeprefix("lst_"): value for name, value in options.items()}
        own = {name: _for_each(name, options.pop(name), len(geometries)) for name in _OWN if name in options}
        self._integrators: list[Integrator] = [
            StackIntegrator(
                geometry,
                geometry,
                False,
                npt=npt,
                npt_azim=npt_azim,
                **options,
                **{name: own[name][at] for name in own},
            )
            for at, geometry in enumerate(geometries)
        ]
        self._plans = [integrator._plan for integrator in self._integrators]
        self._has_ranges = False

    @property
    def result_shape(self) -> Shape:
        """The shape of each combined result."""
        return self._integrators[0].result_shape

    def _share_ranges(self, stacks: list[Stack]) -> None:
        """By default they span the centres of all pixels."""
        if self._has_ranges:
            return
        binning, found = self._plans[0].binning, dict[str, list[float]]()
        units = {"radial_range": binning.unit.theirs, "azimuth_range": "chi_deg"}
        for plan, stack in zip(self._plans, stacks, strict=True):
            plan.fixed_masks(stack.frame_shape, raw=True)
            check_unit(plan.geometry, binning.unit)
            theirs = plan.geometry.for_frames(stack.frame_shape).integrator
            for name in (name for name in units if getattr(binning, name) is None):
                centers = theirs.center_array(stack.frame_shape, units[name])
                found.setdefault(name, []).extend([centers.min(), centers.max()])
        ranges: dict[str, Any] = {name: (min(ends), max(ends)) for name, ends in found.items()}
        for plan in self._plans:
            plan.binning = replace(plan.binning, **ranges)
        self._has_ranges = True

    def __call__(
        self,
        sources: Sequence[StackLike],
        *,
        raw: bool = False,
        out: ArrayTarget | None = None,
        sigma_out: ArrayTarget | None = None,
        progress: ProgressOption = None,
        client: Cluster = None,
        monitor: "str | Sequence[MonitorLike] | None" = None,
        variance: "Sequence[StackLike] | None" = None,
    ) -> Integration:
        """Gives a curve for the first frames of all sources, one for their second frames, and so on.

        There is a source for each geometry. `monitor` and `variance` are lists with an item for each, as
        `Integrator` takes it; or `monitor` is one path for all. A frame whose monitor is zero is left out.
        """
        count = len(self._integrators)
        monitors = [monitor] * count if monitor is None or isinstance(monitor, str) else monitor
        variances = [None] * count if variance is None else variance
        for name, items in {"sources": sources, "monitor": monitors, "variance": variances}.items():
            if isinstance(items, str) or len(items) != count:
                raise ValueError(f"{name} must be a list with an item for each of {count} geometries")
        with ExitStack() as held:
            stacks = [held.enter_context(as_stack(source, frame_ndim=2)) for source in sources]
            if len({len(stack) for stack in stacks}) > 1:
                raise ValueError(f"The sources must have equally many frames, not {list(map(len, stacks))}")
            self._share_ranges(stacks)
            shares = [
                _Share(plan, stack, raw, divisors, held.enter_context(plan.variances(own)))
                for plan, stack, divisors, own in zip(self._plans, stacks, monitors, variances, strict=True)
            ]
            first, total = shares[0].job, len(stacks[0])
            if len({share.job.average for share in shares}) > 1:
                raise ValueError("variance must be given for all geometries, or for none")
            collector = Collector(stacks[0], first.bins.shape, first.average.has_errors, out, sigma_out)
            length = max(8, _BLOCK_BYTES // first.result_bytes)
            advance = held.enter_context(frame_counter(progress, total))
            for places in (range(start, min(start + length, total)) for start in range(0, total, length)):
                sums = shares[0].sums(places, client)
                for share in shares[1:]:
                    sums = _joined(sums, share.sums(places, client))
                empty = first.bins.corrections[2] if self._empty is None else self._empty
                collector.add(places, _means(sums, empty))
                advance(len(places))
        return self._plans[0].result(
            first.bins, collector.intensity, collector.sigma, stacks[0].frame_numbers
        )


def _for_each(name: str, value: object, count: int) -> list[object]:
    items = list(value) if isinstance(value, list | tuple | np.ndarray) else []
    if items and (items[0] is None or np.ndim(items[0]) == _OWN[name]):
        if len(items) != count:
            raise ValueError(f"{name} has {len(items)} items, for {count} geometries")
        return items
    return [value] * count


class _Share:
    """What one geometry adds."""

    def __init__(
        self, plan: Plan, stack: Stack, raw: bool, monitor: MonitorLike, variances: Stack | None
    ) -> None:
        average = plan.choose("mean", variances)
        self._parts: list[Part]
        self._parts, bins = plan.prepare(stack, raw, average.split)
        self.job = Job(bins, average, None if variances is None else Variances(variances, stack))
        values = monitor_values(monitor, stack)
        self._scales = np.ones(len(stack)) if values is None else np.nan_to_num(values, posinf=0, neginf=0)
        if plan.binning.correct_solid_angle:
            self._scales *= plan.geometry.nearest_solid_angle

    def sums(self, places: range, client: Cluster) -> Array:
        """The signal, the normalisation, the variance and the squared normalisation, by frame and bin."""
        sums, average = np.zeros((4, len(places), self.job.bins.size)), self.job.average

        def collect(own: range, curves: Curves) -> None:
            target, scale = (
                sums[:, own.start : own.stop],
                self._scales[places.start :][own.start : own.stop, None],
            )
            normalisation = curves.normalisation.astype(float)
            counts = (normalisation != 0) & (scale != 0)
            np.multiply(curves.intensity, normalisation, out=target[0], where=counts)
            target[1] = normalisation * scale
            if average.has_errors:
                np.square(curves.sigma * normalisation, out=target[2], where=counts)
            if average.error_model == "azimuthal":
                target[3] = curves.squares * scale**2

        run(between(self._parts, places), self.job, collect, self.job.result_bytes, False, client)
        return sums


def _joined(one: Array, other: Array) -> Array:
    """An azimuthal variance grows by the distance between the two means."""
    total: Array = one + other
    both = (one[3] != 0) & (other[3] != 0)
    a, b = one[:, both], other[:, both]
    weight = np.where(b[3] < a[3], b[3] / b[1], a[3] / a[1])
    total[2, both] += weight * (a[0] / a[1] - b[0] / b[1]) ** 2 * a[1] * b[1] / (a[1] + b[1])
    return total


def _means(sums: Array, empty: float) -> Curves:
    signal, normalisation, variance, _ = sums
    with np.errstate(all="ignore"):
        rows = np.stack(
            [signal / normalisation, normalisation, np.sqrt(variance) / np.abs(normalisation)], axis=1
        )
    return Curves(np.where(normalisation[:, None] != 0, rows, empty).astype(np.float32))
