"""Azimuthal integration."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._args.types import Array, Shape
from . import _geometry
from ._geometry import GeometryLike
from ._invalid import DECTRIS, Dummy
from ._masking import Rules, check_shape, common_mask, without_pixels
from ._part import Part
from ._run import ProgressOption
from ._stack import Stack, StackLike, as_stack
from ._types import ArrayTarget, Cluster

if TYPE_CHECKING:
    from pyFAI.units import Unit

_MOST_BINS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Integration:
    """The curves of a stack. `intensity` and `sigma` have the shape (frames, [azimuthal,] radial)."""

    radial: Array
    intensity: Any
    # None without an error model.
    sigma: Any
    # In degrees; None unless the integration is 2-D.
    azimuthal: "Array | None"
    unit: str
    # Each frame's number in its source, as `Stack.frame_numbers` gives it.
    frames: "Array | None" = None


class Integrator:
    """Integrates frames as pyFAI does with full pixel splitting. The matrix is built once.

    `geometry` is a .poni file, a pyFAI integrator, or a NeXus or Eiger master file. `npt` counts radial bins;
    `npt_azim` adds azimuthal ones. The other keywords are those of pyFAI's `integrate1d`. If neither the
    geometry nor an image tells the frames' shape, `frame_shape` does, or else the first call. A source
    whose file masks other pixels than the one before needs a new matrix.
    """

    _is_raw = False

    def __init__(
        self,
        geometry: GeometryLike,
        npt: int = 1000,
        npt_azim: int | None = None,
        *,
        unit: "str | Unit" = "q_nm^-1",
        radial_range: tuple[float, float] | None = None,
        azimuth_range: tuple[float, float] | None = None,
        mask: "ArrayLike | None" = None,
        dummy: float | None = None,
        delta_dummy: float | None = None,
        correctSolidAngle: bool = True,
        polarization_factor: float | None = None,
        dark: "ArrayLike | None" = None,
        flat: "ArrayLike | None" = None,
        absorption: "ArrayLike | None" = None,
        normalization_factor: float = 1.0,
        error_model: str | None = None,
        frame_shape: Shape | None = None,
    ) -> None:
        counts = [operator.index(count) for count in (npt, 1 if npt_azim is None else npt_azim)]
        if min(counts) < 1 or math.prod(counts) > _MOST_BINS:
            raise ValueError(f"The number of bins must be from 1 to {_MOST_BINS}, not {npt} x {counts[1]}")
        if error_model is not None and str(error_model).lower() != "poisson":
            raise ValueError(f'error_model must be None or "poisson", not {error_model!r}')
        _check_range("radial_range", radial_range, must_ascend=True)
        _check_range("azimuth_range", azimuth_range, must_ascend=False)
        _check_numbers(
            normalization_factor=normalization_factor,
            polarization_factor=polarization_factor,
            dummy=dummy,
            delta_dummy=delta_dummy,
        )
        if not (np.isfinite(normalization_factor) and normalization_factor):
            raise ValueError(f"normalization_factor must be finite and not zero, not {normalization_factor}")
        self._pyfai, self._master = _geometry.load(geometry, raw=self._is_raw)
        self._geometry: dict[str, object] = dict(self._pyfai.get_config())
        self._has_errors = error_model is not None
        given = {"mask": mask, "dark": dark, "flat": flat, "absorption": absorption}
        images = {name: np.array(image) for name, image in given.items() if image is not None}
        own = _geometry.detector_mask(self._pyfai, has_other=mask is not None)
        self._masks = [image != 0 for image in (images.get("mask"), own) if image is not None]
        self._dummy = None if dummy is None else Dummy(dummy, delta_dummy, wraps=False)
        self._own_dummy = _geometry.detector_dummy(self._pyfai)
        self._binning: _geometry.Binning = _geometry.Binning(
            npt=counts[0],
            npt_azim=None if npt_azim is None else counts[1],
            unit=_geometry.radial_unit(unit),
            radial_range=None if radial_range is None else (radial_range[0], radial_range[1]),
            azimuth_range=azimuth_range,
            correct_solid_angle=correctSolidAngle,
            polarization_factor=polarization_factor,
            normalization_factor=normalization_factor,
            dummy=self._dummy or self._own_dummy,
            images={name: image for name, image in images.items() if name != "mask"},
        )
        known = self._pyfai.detector.shape
        self._shape: Shape | None = None if known is None else tuple(map(int, known))
        self._built: tuple[Array, _geometry.Bins] | None = None
        shape = frame_shape or self._shape or next((image.shape for image in images.values()), None)
        if shape is not None:
            self._start(tuple(shape))

    def _start(self, shape: Shape) -> None:
        self._bins_for(shape, self._fixed_masks(shape, raw=False))

    def _fixed_masks(self, shape: Shape, *, raw: bool) -> list[Array]:
        """Those that hold for any source, if frames of this shape fit."""
        if len(shape) != 2 or self._shape not in (None, shape):
            wanted = "two axes" if self._shape is None else f"shape {self._shape}"
            raise ValueError(f"The geometry is for frames of {wanted}, and these have the shape {shape}")
        masks = self._masks + ([] if raw or self._master is None else self._master.masks)
        for mask in masks:
            check_shape("mask", mask, shape)
        return masks

    def _bins_for(self, shape: Shape, masks: list[Array]) -> _geometry.Bins:
        """pyFAI spreads the bins over the pixels that are not masked, so each mask has its own matrix."""
        union = np.zeros(math.prod(shape), bool)
        for mask in masks:
            union |= mask.ravel()
        built, key = self._built, np.packbits(union)
        if built is None or not np.array_equal(built[0], key):
            bins = _geometry.build(self._pyfai, shape, self._binning, union if masks else None)
            self._built = built = key, bins
            self._shape = shape
        return built[1]

    def _prepare(self, stack: Stack, raw: bool) -> tuple[list[Part], _geometry.Bins]:
        # A caller's dummy takes the place of a detector's, as in pyFAI. But Dectris markers are never counts.
        keeps_own = not raw and (self._dummy is None or self._own_dummy == DECTRIS)
        dummies = [dummy for dummy in (self._dummy, self._own_dummy if keeps_own else None) if dummy]
        masks = self._fixed_masks(stack.frame_shape, raw=raw)
        parts = stack._checked(Rules(raw, dummies=dummies, fallback=self._master))
        if (common := common_mask(parts)) is not None:
            masks, parts = [*masks, common], without_pixels(parts, common)
        return parts, self._bins_for(stack.frame_shape, masks)

    @property
    def result_shape(self) -> Shape:
        """The shape of each frame's result."""
        npt, npt_azim = self._binning.npt, self._binning.npt_azim
        return (npt,) if npt_azim is None else (npt_azim, npt)

    @property
    def geometry(self) -> dict[str, object]:
        """The geometry, as pyFAI's `get_config` gives it."""
        return dict(self._geometry)

    def __call__(
        self,
        source: StackLike,
        *,
        raw: bool = False,
        out: ArrayTarget | None = None,
        sigma_out: ArrayTarget | None = None,
        progress: ProgressOption = None,
        client: Cluster = None,
    ) -> Integration:
        """Integrates each frame. `out` receives the intensities, and `sigma_out` their errors.

        What the source's file masks or declares invalid is left out, unless `raw`.
        """
        if sigma_out is not None and not self._has_errors:
            raise ValueError('sigma_out needs error_model="poisson"')
        with as_stack(source, frame_ndim=2) as stack:
            parts, bins = self._prepare(stack, raw)
            outs = {"out": out} | ({"sigma_out": sigma_out} if self._has_errors else {})
            intensity, *errors = bins.matrix.apply(stack, parts, self.result_shape, outs, progress, client)
        azimuthal = None if bins.azimuthal is None else bins.azimuthal.copy()
        sigma = errors[0] if errors else None
        return Integration(
            bins.radial.copy(), intensity, sigma, azimuthal, str(self._binning.unit), stack.frame_numbers
        )


def _check_range(name: str, ends: Sequence[float] | None, *, must_ascend: bool) -> None:
    if ends is not None and (
        len(ends) != 2 or not np.isfinite(ends).all() or (must_ascend and ends[0] >= ends[1])
    ):
        raise ValueError(f"{name} must be a finite start and end, not {ends!r}")


def _check_numbers(**keywords: object) -> None:
    """NumPy would spread an array of one value for each frame over the columns."""
    for name, value in keywords.items():
        if np.ndim(value) != 0:  # type: ignore[arg-type]
            raise ValueError(
                f"{name} must be one number, not an array; to give each frame its own, scale the curves"
            )


class StackIntegrator(Integrator):
    """For one stack. It builds only the matrix that this needs. The default geometry is its file's."""

    def __init__(self, stack: Stack, geometry: "GeometryLike | None", raw: bool, **options: Any) -> None:
        self._is_raw, self._is_own = raw, geometry is None
        super().__init__(stack if geometry is None else geometry, **options)
        self._prepared = super()._prepare(stack, raw)

    def _prepare(self, stack: Stack, raw: bool) -> tuple[list[Part], _geometry.Bins]:
        return self._prepared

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
    **options: Any,
) -> Integration:
    """Integrates each frame, with `Integrator`'s options. The default geometry is the source file's."""
    with as_stack(source, frame_ndim=2) as stack:
        integrator = StackIntegrator(stack, geometry, raw=raw, npt=npt, npt_azim=npt_azim, **options)
        return integrator(stack, raw=raw, out=out, sigma_out=sigma_out, progress=progress, client=client)
