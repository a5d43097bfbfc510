"""Azimuthal integration."""

import math
import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._aliases import Array, Shape
from . import _geometry, _nexus
from ._run import Progress
from ._stack import Stack, as_stack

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


class Integrator:
    """Integrates frames as pyFAI does with full pixel splitting. The matrix is built once.

    `geometry` is a .poni file, a pyFAI integrator, or a NeXus or Eiger master file. `npt` counts radial bins;
    `npt_azim` adds azimuthal ones. The other keywords are those of pyFAI's `integrate1d`. If neither the
    geometry nor an image tells the frames' shape, `frame_shape` does, or else the first call.
    """

    def __init__(
        self,
        geometry: Any,
        npt: int = 1000,
        npt_azim: int | None = None,
        *,
        unit: Any = "q_nm^-1",
        radial_range: tuple[float, float] | None = None,
        azimuth_range: tuple[float, float] | None = None,
        mask: Any = None,
        dummy: float | None = None,
        delta_dummy: float | None = None,
        correctSolidAngle: bool = True,
        polarization_factor: float | None = None,
        dark: Any = None,
        flat: Any = None,
        absorption: Any = None,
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
        self._pyfai = _geometry.load(geometry, with_mask=mask is None)
        self._geometry: dict[str, Any] = dict(self._pyfai.get_config())
        self._has_errors = error_model is not None
        detector = self._pyfai.detector
        given = {"mask": mask, "dark": dark, "flat": flat, "absorption": absorption}
        images = {
            name: np.array(image[()] if hasattr(image, "file") else image)
            for name, image in given.items()
            if image is not None
        }
        self._binning: _geometry.Binning = _geometry.Binning(
            npt=counts[0],
            npt_azim=None if npt_azim is None else counts[1],
            unit=_geometry.radial_unit(unit),
            radial_range=None if radial_range is None else (radial_range[0], radial_range[1]),
            azimuth_range=azimuth_range,
            correct_solid_angle=correctSolidAngle,
            polarization_factor=polarization_factor,
            normalization_factor=normalization_factor,
            dummy=_geometry.Dummy(detector.dummy, detector.delta_dummy, wraps=True)
            if dummy is None
            else _geometry.Dummy(dummy, delta_dummy, wraps=False),
            images=images,
        )
        self._shape: Shape | None = None if detector.shape is None else tuple(map(int, detector.shape))
        self._bins: _geometry.Bins | None = None
        shape = frame_shape or self._shape or next((image.shape for image in images.values()), None)
        if shape is not None:
            self._bins_for(tuple(shape))

    def _bins_for(self, shape: Shape) -> _geometry.Bins:
        if len(shape) != 2 or self._shape not in (None, shape):
            wanted = "two axes" if self._shape is None else f"shape {self._shape}"
            raise ValueError(f"The geometry is for frames of {wanted}, and these have the shape {shape}")
        if self._bins is None:
            bins = _geometry.build(self._pyfai, shape, self._binning)
            # pyFAI's integrator keeps several arrays of the frames' size.
            self._bins, self._shape, self._pyfai = bins, shape, None
            # Its units cannot be pickled, and the images are in the matrix now.
            self._binning = replace(self._binning, unit=str(self._binning.unit), images={})
        return self._bins

    @property
    def result_shape(self) -> Shape:
        """The shape of each frame's result."""
        npt, npt_azim = self._binning.npt, self._binning.npt_azim
        return (npt,) if npt_azim is None else (npt_azim, npt)

    @property
    def geometry(self) -> dict[str, Any]:
        """The geometry, as pyFAI's `get_config` gives it."""
        return dict(self._geometry)

    def __call__(
        self,
        source: Any,
        *,
        out: Any = None,
        sigma_out: Any = None,
        progress: Progress = None,
        client: Any = None,
    ) -> Integration:
        """Integrates each frame. `out` receives the intensities, and `sigma_out` their errors."""
        if sigma_out is not None and not self._has_errors:
            raise ValueError('sigma_out needs error_model="poisson"')
        with as_stack(source, frame_ndim=2) as stack:
            bins = self._bins_for(stack.frame_shape)
            outs = {"out": out} | ({"sigma_out": sigma_out} if self._has_errors else {})
            invalid = _geometry.dummy_for(stack, self._binning.dummy).invalid(stack.dtype)
            intensity, *errors = bins.matrix.apply(stack, self.result_shape, invalid, outs, progress, client)
        azimuthal = None if bins.azimuthal is None else bins.azimuthal.copy()
        sigma = errors[0] if errors else None
        return Integration(bins.radial.copy(), intensity, sigma, azimuthal, str(self._binning.unit))


def _check_range(name: str, ends: Any, *, must_ascend: bool) -> None:
    if ends is not None and (
        len(ends) != 2 or not np.isfinite(ends).all() or (must_ascend and ends[0] >= ends[1])
    ):
        raise ValueError(f"{name} must be a finite start and end, not {ends!r}")


def integrator_for(stack: Stack, geometry: Any, **options: Any) -> Integrator:
    """An integrator for these frames. Their master file's pixel mask holds with any geometry."""
    options.setdefault("frame_shape", stack.frame_shape)
    if geometry is None:
        return Integrator(stack, **options)
    rejected = _nexus.pixel_mask(stack._origin) if options.get("mask") is None else None
    if rejected is not None and rejected.shape == stack.frame_shape:
        geometry = _geometry.load(geometry, with_mask=True)
        own = geometry.detector.mask
        options["mask"] = rejected if own is None or own.shape != rejected.shape else rejected | (own != 0)
    return Integrator(geometry, **options)


def integrate(
    source: Any,
    geometry: Any = None,
    npt: int = 1000,
    npt_azim: int | None = None,
    *,
    out: Any = None,
    sigma_out: Any = None,
    progress: Progress = None,
    client: Any = None,
    **options: Any,
) -> Integration:
    """Integrates each frame, with `Integrator`'s options. The default geometry is the source file's."""
    with as_stack(source, frame_ndim=2) as stack:
        integrator = integrator_for(stack, geometry, npt=npt, npt_azim=npt_azim, **options)
        return integrator(stack, out=out, sigma_out=sigma_out, progress=progress, client=client)
