"""What pyFAI supplies: the geometry, the pixel-splitting matrix and the corrections."""

import os
from dataclasses import dataclass
from itertools import starmap
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np

from .._args.types import Array, PathLike, Shape
from .._args.urls import is_remote, shown_name
from .._core.dataset import Dataset
from .._core.extras import require
from .._core.file import File, is_hdf5
from .._core.group import Group
from ._invalid import DECTRIS, Dummy
from ._masking import RAW_ADVICE, adding_advice, check_shape
from ._nexus import Catalog, Link, Validity, ValidityReader, read_placement
from ._nexus.fields import place
from ._project import Matrix
from ._stack import Stack

if TYPE_CHECKING:
    from pyFAI.ext.splitPixelFullCSC import FullSplitCSC_2d
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator
    from pyFAI.units import Unit

GeometryLike: TypeAlias = "PathLike | AzimuthalIntegrator | Group | Dataset | Stack"
_T = TypeVar("_T")

_LONGEST_PONI = 1 << 20


def _pyfai(module: str) -> ModuleType:
    return require(module, "integrate", "Azimuthal integration")


def load(geometry: GeometryLike, *, raw: bool) -> tuple["AzimuthalIntegrator", Validity | None]:
    """A pyFAI integrator of our own, and unless `raw` what a master file says of its detector's pixels."""
    pyfai = _pyfai("pyFAI")
    if isinstance(geometry, Stack):
        origins = dict.fromkeys(part.origin for part in list(geometry._chosen()) or geometry._parts)
        if not origins or any(origin.dataset is None for origin in origins):
            raise TypeError("These frames are not from a NeXus file; give the geometry as a .poni file")
        return _from_nexus([(it.dataset, it.link) for it in origins if it.dataset is not None], raw)
    if isinstance(geometry, Group | Dataset):
        return _from_nexus([(geometry, None)], raw)
    if hasattr(geometry, "setup_sparse_integrator"):
        return _with_own_detector(geometry), None
    if not isinstance(geometry, str | bytes | os.PathLike):
        raise TypeError(
            f"Expected a .poni file, a pyFAI integrator or a master file, not {type(geometry).__name__}"
        )
    path = os.fsdecode(geometry)
    if is_remote(path) and shown_name(path).lower().endswith(".poni"):
        raise ValueError(f"{shown_name(path)}: a .poni file must be local")
    if is_remote(path) or is_hdf5(path):
        with File(path) as file:
            return load(file, raw=raw)
    return pyfai.load(_pyfai("pyFAI.io.ponifile").PoniFile(_read_poni(path))), None


def _read_poni(path: str) -> dict[str, str]:
    """pyFAI would read it in the locale's encoding, and take any other text for a geometry of defaults."""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        lines = [line.partition(":") for line in file.read(_LONGEST_PONI).split("\n") if line[:1] != "#"]
    values = {key.strip().lower(): value.strip() for key, colon, value in lines if colon}
    if not {"distance", "poni1", "poni2"} <= values.keys():
        raise ValueError(f"{path} is neither an HDF5 file nor a .poni file with Distance, Poni1 and Poni2")
    # A file that it names has the same bytes in every locale.
    is_bytes = os.name == "posix"
    return {
        key: os.fsdecode(it.encode(errors="surrogateescape")) if is_bytes else it
        for key, it in values.items()
    }


def _with_own_detector(integrator: "AzimuthalIntegrator") -> "AzimuthalIntegrator":
    """A copy that caches arrays of its own. pyFAI's own copies lose settings, such as `empty`."""

    def clone(original: _T) -> _T:
        copy = object.__new__(type(original))
        for name, value in vars(original).items():
            vars(copy)[name] = value.copy() if isinstance(value, dict) else value
        return copy

    copy = clone(integrator)
    copy.detector = clone(integrator.detector)
    return copy


def _from_nexus(
    starts: list[tuple[Group | Dataset, Link | None]], raw: bool
) -> tuple["AzimuthalIntegrator", Validity | None]:
    catalog = Catalog()
    with adding_advice("give the geometry as a .poni file"):
        found = {detector.group: detector for detector in starmap(catalog.placed_detector, starts)}
        placed = {read_placement(detector): detector for detector in found.values()}
    if len(placed) > 1:
        names = " and ".join(place(detector.group) for detector in list(placed.values())[:2])
        raise ValueError(f"{names} differ in their geometry; integrate each by itself")
    with adding_advice(RAW_ADVICE):
        validity = None if raw else ValidityReader(catalog).of_detector(next(iter(found.values())))
    pose = next(iter(placed))
    detector = _pyfai("pyFAI.detectors").Detector(*pose.pixel_size, max_shape=pose.shape)
    kind = _pyfai("pyFAI.integrator.azimuthal").AzimuthalIntegrator
    return kind(pose.distance, *pose.beam_center, detector=detector, wavelength=pose.wavelength), validity


def detector_dummy(integrator: "AzimuthalIntegrator") -> Dummy | None:
    detector = integrator.detector
    return None if detector.dummy is None else Dummy(detector.dummy, detector.delta_dummy, wraps=True)


def detector_mask(integrator: "AzimuthalIntegrator", *, has_other: bool) -> "Array | None":
    """pyFAI drops this for a caller's mask. That is harmless only for gaps that hold a Dectris marker."""
    detector = integrator.detector
    if detector.mask is None:
        return None
    mask: Array = np.asarray(detector.mask) != 0
    is_marked = has_other and detector_dummy(integrator) == DECTRIS
    return None if is_marked and np.array_equal(mask, np.asarray(detector.calc_mask()) != 0) else mask


@dataclass(frozen=True)
class Binning:
    """pyFAI's keywords."""

    npt: int
    npt_azim: int | None
    unit: "str | Unit"
    radial_range: tuple[float, float] | None
    azimuth_range: tuple[float, float] | None
    correct_solid_angle: bool
    polarization_factor: float | None
    normalization_factor: float
    dummy: Dummy | None
    # The dark, flat and absorption, where given.
    images: dict[str, Array]


@dataclass(frozen=True)
class Bins:
    matrix: Matrix
    radial: Array
    azimuthal: "Array | None"


def radial_unit(unit: "str | Unit") -> "str | Unit":
    """By its name if pyFAI knows that, because its units cannot be pickled."""
    units = _pyfai("pyFAI.units")
    if not isinstance(unit, units.Unit) and unit not in units.RADIAL_UNITS:
        raise ValueError(f"The unit must be one of {', '.join(units.RADIAL_UNITS)}, not {unit!r}")
    return str(unit) if units.RADIAL_UNITS.get(str(unit)) is unit else unit


def build(integrator: "AzimuthalIntegrator", shape: Shape, binning: Binning, mask: "Array | None") -> Bins:
    integrator = _with_own_detector(integrator)  # It would keep several arrays of the frames' size.
    detector, units = integrator.detector, _pyfai("pyFAI.units")
    # Without a shape, pyFAI ignores the detector's orientation in the first array that it computes.
    if detector.shape is None:
        detector.shape = shape
    own = {"dark": detector.darkcurrent, "flat": detector.flatfield}
    images = {name: image for name, image in own.items() if image is not None} | binning.images
    for name, image in images.items():
        check_shape(name, image, shape)
    unit, degrees = units.to_unit(binning.unit), units.CHI_DEG
    if not integrator.wavelength and unit.space.startswith(("q", "d")):
        raise ValueError(f"The geometry has no wavelength, which the unit {unit} needs; try 2th_deg")
    is_2d = binning.npt_azim is not None
    engine = integrator.setup_sparse_integrator(
        shape,
        (binning.npt, binning.npt_azim) if is_2d else binning.npt,
        None if mask is None else np.ascontiguousarray(mask.reshape(shape), np.int8),
        binning.radial_range and tuple(end / unit.scale for end in binning.radial_range),
        integrator.normalize_azimuth_range(binning.azimuth_range),
        unit=(unit, degrees) if is_2d else unit,
        split="full",
        algo="CSC",
        scale=False,
    )
    starts, rows = np.asarray(engine.indptr), np.asarray(engine.indices)
    weights = np.array(engine.data, np.float32)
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
    integrator: "AzimuthalIntegrator", shape: Shape, binning: Binning, images: dict[str, Array]
) -> Array:
    factors = np.full(shape, binning.normalization_factor, np.float64)
    if binning.correct_solid_angle:
        factors *= integrator.solidAngleArray(shape, binning.correct_solid_angle)
    if binning.polarization_factor is not None:
        factors *= integrator.polarization(shape, binning.polarization_factor)
    for name in ("flat", "absorption"):
        factors *= images.get(name, 1)
    if "flat" in images and binning.dummy is not None:
        # The dummy value marks pixels of the flat too.
        marked = binning.dummy.range(np.dtype(np.float32))
        factors[(marked[0] <= images["flat"]) & (images["flat"] <= marked[1])] = 0
    return factors.astype(np.float32).ravel()
