"""Where the pixels are, from a .poni file, a pyFAI integrator or what a NeXus file says."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from .._args.types import PathLike
from .._args.urls import is_remote, shown_name
from .._core.dataset import Dataset
from .._core.file import File, is_hdf5
from .._core.group import Group
from . import _poni, _pose
from ._flat_geometry import FlatGeometry
from ._keywords import Unit
from ._masking import RAW_ADVICE, adding_advice
from ._nexus import Catalog, Detector, Link, Moment, ValidityReader, read_placement
from ._nexus.fields import place
from ._pyfai_geometry import PyfaiGeometry, with_own_detector
from ._stack import Stack

if TYPE_CHECKING:
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator

GeometryLike: TypeAlias = "PathLike | AzimuthalIntegrator | Group | Dataset | Stack | Sequence[PathLike]"
Geometry: TypeAlias = FlatGeometry | PyfaiGeometry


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
        return PyfaiGeometry(with_own_detector(geometry))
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
    return _poni.load(path)


def check_unit(geometry: Geometry, unit: Unit) -> None:
    if not geometry.wavelength and unit.space.startswith(("q", "d")):
        raise ValueError(f"The geometry has no wavelength, which the unit {unit.name} needs; try 2th_deg")


def _open(path: str) -> File:
    """A scan's geometry is wanted while its file is still being written."""
    try:
        return File(path)
    except BlockingIOError:
        return File(path, swmr=True)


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
    pose, pixel = _pose.first_plane(placement)
    flat = FlatGeometry(pose, placement.wavelength, pixel, placement.shape, validity=validity)
    return flat if _pose.is_plain(placement) else PyfaiGeometry(flat.integrator, validity, placement)
