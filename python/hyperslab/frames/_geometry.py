"""What pyFAI supplies: the geometry, the pixel-splitting matrix and the corrections."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import Dataset, File, Group, is_hdf5
from .._aliases import Array, Shape
from .._extras import require
from . import _nexus
from ._invalid import Invalid
from ._project import Matrix
from ._stack import Stack

# pyFAI's marker of invalid pixels on Dectris detectors: -2 in the frames' type, give or take 1.5.
_DECTRIS_DUMMY = (-2, 1.5)


def _pyfai(module: str) -> Any:
    return require(module, "integrate", "Azimuthal integration")


def load(geometry: Any, *, with_mask: bool) -> Any:
    """A pyFAI integrator. Without `with_mask`, a master file's pixel mask is not needed."""
    pyfai = _pyfai("pyFAI")
    if isinstance(geometry, Stack):
        geometry = geometry._origin
    if isinstance(geometry, Dataset):
        geometry = geometry.file
    if isinstance(geometry, Group):
        return _from_nexus(_nexus.read_detector(geometry, with_mask=with_mask))
    if hasattr(geometry, "setup_sparse_integrator"):
        return geometry if geometry.detector.shape is not None else _with_own_detector(geometry)
    if not isinstance(geometry, str | bytes | os.PathLike):
        raise TypeError(
            f"Expected a .poni file, a pyFAI integrator or a master file, not {type(geometry).__name__}"
        )
    path = os.fsdecode(geometry)
    if is_hdf5(path):
        with File(path) as file:
            return load(file, with_mask=with_mask)
    with open(path, "rb") as text:
        # pyFAI takes any other text for a geometry of defaults.
        keys = {line.partition(b":")[0].strip().lower() for line in text.read(1 << 20).splitlines()}
    if not {b"distance", b"poni1", b"poni2"} <= keys:
        raise ValueError(f"{path} is neither an HDF5 file nor a .poni file with Distance, Poni1 and Poni2")
    return pyfai.load(path)


def _with_own_detector(integrator: Any) -> Any:
    """A copy whose detector can be given a shape. pyFAI's own copies lose settings, such as `empty`."""

    def clone(original: Any) -> Any:
        copy = object.__new__(type(original))
        for name, value in vars(original).items():
            vars(copy)[name] = value.copy() if isinstance(value, dict) else value
        return copy

    copy = clone(integrator)
    copy.detector = clone(integrator.detector)
    return copy


def _from_nexus(found: _nexus.Detector) -> Any:
    detector = _pyfai("pyFAI.detectors").Detector(
        *found.pixel_size, max_shape=found.shape if found.mask is None else found.mask.shape
    )
    if found.mask is not None:
        detector.mask = found.mask
    if found.is_dectris:
        detector.dummy, detector.delta_dummy = _DECTRIS_DUMMY
    return _pyfai("pyFAI.integrator.azimuthal").AzimuthalIntegrator(
        found.distance, *found.beam_center, detector=detector, wavelength=found.wavelength
    )


@dataclass(frozen=True)
class Dummy:
    """The value that marks an invalid pixel, and how far from it a value may be."""

    value: float | None
    delta: float | None
    # A detector's own marker is cast to the frames' type, as in C.
    wraps: bool

    def invalid(self, dtype: Any) -> Invalid:
        if self.value is None:
            return None
        value = self.value.item() if isinstance(self.value, np.generic) else self.value
        if self.wraps and np.dtype(dtype).kind in "iu":
            value = np.int64(value).astype(dtype).item()
        delta = abs(self.delta or 0)
        if isinstance(value, int) and np.dtype(dtype).kind in "iu":
            delta = int(delta)  # Floats cannot tell the greatest 64-bit integers apart.
        return value - delta, value + delta


def dummy_for(stack: Stack, own: Dummy) -> Dummy:
    """A geometry that names no detector leaves it to the frames' master file to say what is invalid."""
    if own.value is None and _nexus.is_from_dectris(stack._origin):
        return Dummy(*_DECTRIS_DUMMY, wraps=True)
    return own


@dataclass(frozen=True)
class Binning:
    """pyFAI's keywords."""

    npt: int
    npt_azim: int | None
    unit: Any
    radial_range: tuple[float, float] | None
    azimuth_range: tuple[float, float] | None
    correct_solid_angle: bool
    polarization_factor: float | None
    normalization_factor: float
    dummy: Dummy
    # The mask, dark, flat and absorption, where given.
    images: dict[str, Array]


@dataclass(frozen=True)
class Bins:
    matrix: Matrix
    radial: Array
    azimuthal: "Array | None"


def radial_unit(unit: Any) -> Any:
    units = _pyfai("pyFAI.units")
    if not isinstance(unit, units.Unit) and unit not in units.RADIAL_UNITS:
        raise ValueError(f"The unit must be one of {', '.join(units.RADIAL_UNITS)}, not {unit!r}")
    return units.to_unit(unit)


def build(integrator: Any, shape: Shape, binning: Binning) -> Bins:
    detector = integrator.detector
    # Without a shape, pyFAI ignores the detector's orientation in the first array that it computes.
    if detector.shape is None:
        detector.shape = shape
    own = {"mask": detector.mask, "dark": detector.darkcurrent, "flat": detector.flatfield}
    images = {name: image for name, image in own.items() if image is not None} | binning.images
    for name, image in images.items():
        if image.shape != shape:
            raise ValueError(f"The {name} has the shape {image.shape}, and the frames have the shape {shape}")
    unit, degrees = binning.unit, _pyfai("pyFAI.units").CHI_DEG
    if not integrator.wavelength and unit.space.startswith(("q", "d")):
        raise ValueError(f"The geometry has no wavelength, which the unit {unit} needs; try 2th_deg")
    is_2d = binning.npt_azim is not None
    engine = integrator.setup_sparse_integrator(
        shape,
        (binning.npt, binning.npt_azim) if is_2d else binning.npt,
        np.ascontiguousarray(images["mask"] != 0, np.int8) if "mask" in images else None,
        binning.radial_range and tuple(end / unit.scale for end in binning.radial_range),
        integrator.normalize_azimuth_range(binning.azimuth_range),
        unit=(unit, degrees) if is_2d else unit,
        split="full",
        algo="CSC",
        scale=False,
    )
    starts, rows, weights = (
        np.asarray(engine.indptr),
        np.asarray(engine.indices),
        np.array(engine.data, np.float32),
    )
    if binning.npt_azim is None:
        radial, azimuthal = engine.bin_centers * unit.scale, None
    else:
        radial, azimuthal = engine.bin_centers0 * unit.scale, engine.bin_centers1 * degrees.scale
        _split_first_pixel_again(engine, starts, rows, weights)
        # pyFAI numbers its bins by radius first, and returns them by azimuth first.
        rows = rows % binning.npt_azim * binning.npt + rows // binning.npt_azim
    dark = np.array(images["dark"], np.float32).ravel() if "dark" in images else None
    corrections = (_normalisation(integrator, shape, binning, images), dark, float(integrator.empty))
    # A pixel that only touches the edge of a range has no area to divide by.
    weights[~np.isfinite(weights)] = 0
    matrix = Matrix(binning.npt * (binning.npt_azim or 1), starts, rows, weights, corrections)
    return Bins(matrix, radial, azimuthal)


def _split_first_pixel_again(engine: Any, starts: Array, rows: Array, weights: Array) -> None:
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


def _normalisation(integrator: Any, shape: Shape, binning: Binning, images: dict[str, Array]) -> Array:
    factors = np.full(shape, binning.normalization_factor, np.float64)
    if binning.correct_solid_angle:
        factors *= integrator.solidAngleArray(shape, binning.correct_solid_angle)
    if binning.polarization_factor is not None:
        factors *= integrator.polarization(shape, binning.polarization_factor)
    for name in ("flat", "absorption"):
        factors *= images.get(name, 1)
    marked = binning.dummy.invalid(np.float32)
    if "flat" in images and isinstance(marked, tuple):
        # The dummy value marks pixels of the flat too.
        factors[(marked[0] <= images["flat"]) & (images["flat"] <= marked[1])] = 0
    return factors.astype(np.float32).ravel()
