"""The matrix that shares pixels among bins, and each pixel's corrections."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .. import _native
from .._args.types import Array, Shape
from ._geometry import Geometry, check_unit
from ._invalid import Dummy
from ._keywords import Split, Unit, pyfai
from ._masking import check_shape

if TYPE_CHECKING:
    from pyFAI.ext.splitPixelFullCSC import FullSplitCSC_2d

# Of the radius and the azimuth, in pyFAI's own units.
_Ranges: TypeAlias = tuple[tuple[float, float] | None, tuple[float, float] | None]
# Its columns, and the centres of its radial and azimuthal bins.
_Matrix: TypeAlias = "tuple[tuple[Array, Array, Array], Array, Array | None]"


@dataclass(frozen=True)
class Binning:
    """pyFAI's keywords."""

    npt: int
    npt_azim: int | None
    unit: Unit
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
    geometry, unit = geometry.for_frames(shape), binning.unit
    images = geometry.images | binning.images
    for name, image in images.items():
        check_shape(name, image, shape)
    check_unit(geometry, unit)
    radii = binning.radial_range and (
        binning.radial_range[0] / unit.scale,
        binning.radial_range[1] / unit.scale,
    )
    azimuths = binning.azimuth_range and geometry.integrator.normalize_azimuth_range(binning.azimuth_range)
    if binning.npt_azim is None and split == "full":
        columns, centers, azimuthal = _split_fully(geometry, binning, (radii, azimuths), mask)
    else:
        columns, centers, azimuthal = _ask_pyfai(
            geometry, binning, (radii, azimuths), mask.reshape(shape), split
        )
    dark = np.array(images["dark"], np.float32).ravel() if "dark" in images else None
    factors = _normalisation(geometry, shape, binning, images)
    return Bins(centers * unit.scale, azimuthal, columns, (factors, dark, geometry.empty))


def _split_fully(geometry: Geometry, binning: Binning, ranges: _Ranges, mask: Array) -> _Matrix:
    """The usual matrix, which pyFAI would take a second for."""
    npt, unit = binning.npt, binning.unit
    columns, (low, high) = _native.split_pixels(
        geometry.corners(unit), mask.view(np.uint8), npt, *ranges, unit.is_positive, geometry.is_mirrored
    )
    half = (high - low) / npt / 2
    return columns, np.linspace(low + half, high - half, npt), None


def _ask_pyfai(geometry: Geometry, binning: Binning, ranges: _Ranges, mask: Array, split: Split) -> _Matrix:
    angle, is_2d = pyfai("units").to_unit(binning.azimuthal_unit), binning.npt_azim is not None
    engine = geometry.integrator.setup_sparse_integrator(
        mask.shape,
        (binning.npt, binning.npt_azim) if is_2d else binning.npt,
        mask.view(np.int8),
        *ranges,
        unit=(binning.unit.theirs, angle) if is_2d else binning.unit.theirs,
        split=split,
        algo="CSC",
        scale=False,
    )
    starts, rows = np.asarray(engine.indptr), np.asarray(engine.indices)
    weights, azimuthal = np.array(engine.data, np.float32), None
    if binning.npt_azim is not None:
        azimuthal = engine.bin_centers1 * angle.scale
        if split == "full":
            _split_first_pixel_again(engine, starts, rows, weights)
        # pyFAI numbers its bins by radius first, and returns them by azimuth first.
        rows = rows % binning.npt_azim * binning.npt + rows // binning.npt_azim
    # A pixel that only touches the edge of a range has no area to divide by.
    weights[~np.isfinite(weights)] = 0
    columns = starts.astype(np.uint64), rows.astype(np.uint32), weights
    return columns, engine.bin_centers0 if is_2d else engine.bin_centers, azimuthal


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


def _normalisation(geometry: Geometry, shape: Shape, binning: Binning, images: dict[str, Array]) -> Array:
    factors = np.full(shape, binning.normalization_factor, np.float64)
    if binning.correct_solid_angle:
        factors *= geometry.solid_angles(binning.correct_solid_angle)
    if binning.polarization is not None:
        factors *= geometry.polarization(*binning.polarization)
    for name in ("flat", "absorption"):
        if name in images:
            factors *= images[name]
    if "flat" in images and binning.dummy is not None:
        # The dummy value marks pixels of the flat too.
        marked = binning.dummy.range(np.dtype(np.float32))
        factors[(marked[0] <= images["flat"]) & (images["flat"] <= marked[1])] = 0
    return factors.astype(np.float32).ravel()
