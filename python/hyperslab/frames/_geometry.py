"""Where the pixels are. pyFAI computes that, from a .poni file or from what a NeXus file says."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np

from .._args.types import Array, PathLike, Shape
from .._args.urls import is_remote, shown_name
from .._core.dataset import Dataset
from .._core.file import File, is_hdf5
from .._core.group import Group
from . import _pose
from ._invalid import DECTRIS, Dummy
from ._keywords import pyfai
from ._masking import RAW_ADVICE, adding_advice
from ._nexus import Catalog, Detector, Link, Moment, Placement, Validity, ValidityReader, read_placement
from ._nexus.fields import place
from ._stack import Stack

if TYPE_CHECKING:
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator
    from pyFAI.units import Unit

GeometryLike: TypeAlias = "PathLike | AzimuthalIntegrator | Group | Dataset | Stack | Sequence[PathLike]"
_T = TypeVar("_T")

_LONGEST_PONI = 1 << 20


@dataclass(frozen=True)
class Geometry:
    # Of our own.
    integrator: "AzimuthalIntegrator"
    # What a master file says of its detector's pixels.
    validity: Validity | None = None
    # Where they are, if that is more than the integrator can tell.
    placement: Placement | None = None

    @property
    def config(self) -> dict[str, object]:
        more = {} if self.placement is None else {"modules": list(map(asdict, self.placement.panels))}
        return dict(self.integrator.get_config()) | more

    def for_frames(self, shape: Shape) -> "AzimuthalIntegrator":
        """A copy, since pyFAI keeps several arrays of the frames' size."""
        integrator = _with_own_detector(self.integrator)
        # Without a shape, pyFAI ignores the detector's orientation in the first array that it computes.
        if integrator.detector.shape is None:
            integrator.detector.shape = shape
        if self.placement is not None:
            integrator.detector.set_pixel_corners(_pose.pixel_corners(self.placement, shape))
        return integrator

    def gaps(self, shape: Shape) -> list[Array]:
        return [] if self.placement is None else [_pose.gaps(self.placement, shape)]

    def solid_angles(self, integrator: "AzimuthalIntegrator", shape: Shape, order: bool) -> Array:
        if self.placement is not None:
            return _pose.solid_angles(self.placement, shape)
        return np.asarray(integrator.solidAngleArray(shape, order))

    def check_unit(self, unit: "Unit") -> None:
        if not self.integrator.wavelength and unit.space.startswith(("q", "d")):
            raise ValueError(f"The geometry has no wavelength, which the unit {unit} needs; try 2th_deg")


def load(geometry: GeometryLike, *, raw: bool) -> Geometry:
    """With `raw`, what a master file says of its detector's pixels is not read."""
    if isinstance(geometry, list | tuple):
        with Stack(geometry, frame_ndim=2) as stack:
            return load(stack, raw=raw)
    if isinstance(geometry, Stack):
        parts = list(geometry._chosen()) or geometry._parts
        starts = [
            (it.origin.dataset, it.origin.link, it.moment) for it in parts if it.origin.dataset is not None
        ]
        if not parts or len(starts) < len(parts):
            raise TypeError("These frames are not from a NeXus file; give the geometry as a .poni file")
        return _from_nexus(starts, raw)
    if isinstance(geometry, Group | Dataset):
        return _from_nexus([(geometry, None, Moment())], raw)
    if hasattr(geometry, "setup_sparse_integrator"):
        return Geometry(_with_own_detector(geometry))
    if hasattr(geometry, "ais"):
        raise TypeError("A MultiGeometry needs hs.frames.MultiIntegrator")
    if not isinstance(geometry, str | bytes | os.PathLike):
        raise TypeError(
            f"Expected a .poni file, a pyFAI integrator or a master file, not {type(geometry).__name__}"
        )
    path = os.fsdecode(geometry)
    if is_remote(path) and shown_name(path).lower().endswith(".poni"):
        raise ValueError(f"{shown_name(path)}: a .poni file must be local")
    if is_remote(path) or is_hdf5(path):
        with _open(path) as file:
            return load(file, raw=raw)
    poni = pyfai("io.ponifile").PoniFile(_read_poni(path))
    return Geometry(pyfai("integrator.azimuthal").AzimuthalIntegrator.sload(poni))


def _open(path: str) -> File:
    """A scan's geometry is wanted while its file is still being written."""
    try:
        return File(path)
    except BlockingIOError:
        return File(path, swmr=True)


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


def _from_nexus(starts: Sequence[tuple[Group | Dataset, Link | None, Moment]], raw: bool) -> Geometry:
    catalog = Catalog()
    with adding_advice("give the geometry as a .poni file"):
        detectors = {
            start: catalog.placed_detector(*start) for start in dict.fromkeys(it[:2] for it in starts)
        }
        moments: dict[Group, tuple[Detector, list[Moment]]] = {}
        for start, link, moment in starts:
            detector = detectors[start, link]
            moments.setdefault(detector.group, (detector, []))[1].append(moment)
        placed = {read_placement(it, Moment.joined(own)): it for it, own in moments.values()}
    if len(placed) > 1:
        names = " and ".join(place(detector.group) for detector in list(placed.values())[:2])
        raise ValueError(
            f"{names} differ in their geometry; integrate each by itself, or use MultiIntegrator"
        )
    with adding_advice(RAW_ADVICE):
        validity = None if raw else ValidityReader(catalog).of_detector(next(iter(detectors.values())))
    placement = next(iter(placed))
    return Geometry(
        _pose.integrator_at(placement), validity, None if _pose.is_plain(placement) else placement
    )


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
