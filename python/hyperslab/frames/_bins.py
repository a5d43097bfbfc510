"""The matrix that shares pixels among bins, and each pixel's corrections."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .. import _native
from .._args.types import Array, Shape
from ._geometry import Geometry
from ._invalid import Dummy
from ._keywords import Split, pyfai
from ._masking import check_shape

if TYPE_CHECKING:
    from pyFAI.ext.splitPixelFullCSC import FullSplitCSC_2d
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator
    from pyFAI.units import Unit


@dataclass(frozen=True)
class Binning:
    """pyFAI's keywords."""

    npt: int
    npt_azim: int | None
    unit: "str | Unit"
    azimuthal_unit: str
    radial_range: tuple[float, float] | None
    azimuth_range: tuple[float, float] | None
    correct_solid_angle: bool
    polarization: tuple[float, float] | None
    normalization_factor: float
    dummy: Dummy | None
    # The dark, flat and absorption, where given.
    images: dict[str, Array]


@dataclass(frozen=True, eq=False)
class Bins:
    """A matrix in compressed sparse column form. Each process lays it out for the kernels that it uses."""

    radial: Array
    azimuthal: "Array | None"
    columns: tuple[Array, Array, Array]
    # Each pixel's normalisation and dark value, and the result for an empty bin.
    corrections: "tuple[Array, Array | None, float]"

    def __reduce__(self) -> tuple[object, ...]:
        return Bins, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def shape(self) -> Shape:
        return self.radial.shape if self.azimuthal is None else self.azimuthal.shape + self.radial.shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def projection(self) -> _native.Projection:
        return _native.Projection(self.size, *self.columns, self.corrections)

    @cached_property
    def rings(self) -> _native.Rings:
        return _native.Rings(self.size, *self.columns, self.corrections)


def build(geometry: Geometry, shape: Shape, binning: Binning, split: Split, mask: Array) -> Bins:
    """`mask` is flat, and true for the pixels that are left out."""
    integrator, units = geometry.for_frames(shape), pyfai("units")
    own = {"dark": integrator.detector.darkcurrent, "flat": integrator.detector.flatfield}
    images = {name: image for name, image in own.items() if image is not None} | binning.images
    for name, image in images.items():
        check_shape(name, image, shape)
    unit, angle = units.to_unit(binning.unit), units.to_unit(binning.azimuthal_unit)
    geometry.check_unit(unit)
    radii = binning.radial_range and (
        binning.radial_range[0] / unit.scale,
        binning.radial_range[1] / unit.scale,
    )
    azimuths, azimuthal = integrator.normalize_azimuth_range(binning.azimuth_range), None
    if binning.npt_azim is None and split == "full":
        columns, centers = _split_fully(integrator, shape, binning.npt, unit, radii, azimuths, mask)
    else:
        is_2d = binning.npt_azim is not None
        engine = integrator.setup_sparse_integrator(
            shape,
            (binning.npt, binning.npt_azim) if is_2d else binning.npt,
            mask.reshape(shape).view(np.int8),
            radii,
            azimuths,
            unit=(unit, angle) if is_2d else unit,
            split=split,
            algo="CSC",
            scale=False,
        )
        starts, rows = np.asarray(engine.indptr), np.asarray(engine.indices)
        weights = np.array(engine.data, np.float32)
        centers = engine.bin_centers0 if is_2d else engine.bin_centers
        if binning.npt_azim is not None:
            azimuthal = engine.bin_centers1 * angle.scale
            if split == "full":
                _split_first_pixel_again(engine, starts, rows, weights)
            # pyFAI numbers its bins by radius first, and returns them by azimuth first.
            rows = rows % binning.npt_azim * binning.npt + rows // binning.npt_azim
        # A pixel that only touches the edge of a range has no area to divide by.
        weights[~np.isfinite(weights)] = 0
        columns = starts.astype(np.uint64), rows.astype(np.uint32), weights
    dark = np.array(images["dark"], np.float32).ravel() if "dark" in images else None
    factors = _normalisation(geometry, integrator, shape, binning, images)
    return Bins(centers * unit.scale, azimuthal, columns, (factors, dark, float(integrator.empty)))


def _split_fully(
    integrator: "AzimuthalIntegrator",
    shape: Shape,
    npt: int,
    unit: "Unit",
    radii: tuple[float, float] | None,
    azimuths: tuple[float, float] | None,
    mask: Array,
) -> tuple[tuple[Array, Array, Array], Array]:
    """The usual matrix, which pyFAI would take a second for. Gives its columns and its bins' centres."""
    corners = np.ascontiguousarray(integrator.corner_array(shape, unit, scale=False), np.float32)
    if corners.shape != (*shape, 4, 2):
        raise ValueError('Full splitting needs pixels with four corners; try method="bbox"')
    is_mirrored = int(integrator.detector.orientation) in (2, 4)
    columns, (low, high) = _native.split_pixels(
        corners.ravel(), mask.view(np.uint8), npt, radii, azimuths, bool(unit.positive), is_mirrored
    )
    half = (high - low) / npt / 2
    return columns, np.linspace(low + half, high - half, npt)


def _split_first_pixel_again(engine: "FullSplitCSC_2d", starts: Array, rows: Array, weights: Array) -> None:
    """pyFAI splits the first pixel of a 2-D matrix in memory that it has not cleared, but not the second."""
    if not len(rows):
        return
    pixel = int(np.searchsorted(starts, 0, "right")) - 1
    corners = np.asarray(engine.pos).reshape(len(starts) - 1, 4, -1)[[pixel, pixel]]
    twice = type(engine)(
        corners,
        bins=engine.bins,
        pos0_range=(engine.pos0_min, engine.pos0_maxin),
        pos1_range=(engine.pos1_min, engine.pos1_maxin),
        allow_pos0_neg=True,
        chiDiscAtPi=engine.chiDiscAtPi,
        pos1_period=engine.pos1_period,
        orientation=engine.orientation,
    )
    second = dict(zip(twice.indices[twice.indptr[1] :], twice.data[twice.indptr[1] :], strict=True))
    weights[: starts[pixel + 1]] = [second.get(row, 0) for row in rows[: starts[pixel + 1]]]


def _normalisation(
    geometry: Geometry,
    integrator: "AzimuthalIntegrator",
    shape: Shape,
    binning: Binning,
    images: dict[str, Array],
) -> Array:
    factors = np.full(shape, binning.normalization_factor, np.float64)
    if binning.correct_solid_angle:
        factors *= geometry.solid_angles(integrator, shape, binning.correct_solid_angle)
    if binning.polarization is not None:
        factors *= integrator.polarization(shape, *binning.polarization)
    for name in ("flat", "absorption"):
        if name in images:
            factors *= images[name]
    if "flat" in images and binning.dummy is not None:
        # The dummy value marks pixels of the flat too.
        marked = binning.dummy.range(np.dtype(np.float32))
        factors[(marked[0] <= images["flat"]) & (images["flat"] <= marked[1])] = 0
    return factors.astype(np.float32).ravel()
