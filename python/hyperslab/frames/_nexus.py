"""NeXus files and Eiger master files: their frames and their geometry."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import Dataset, ExternalLink, Group
from .._aliases import Array, Shape

_DATA_LINK = re.compile(r"data_(\d+)")
_DECTRIS = re.compile("dectris|eiger|pilatus|arina", re.IGNORECASE)
# The upper bits of a pixel mask only tag pixels.
_REJECTING_BITS = 0xFFFF
_METRES = {
    **dict.fromkeys(("m", "meter", "metre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 1e-2),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1e-3),
    **dict.fromkeys(("um", "µm", "μm", "micron", "micrometer", "micrometre"), 1e-6),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-9),
    **dict.fromkeys(("a", "å", "angstrom", "ångström"), 1e-10),
}
_LONGEST_CHAIN = 64
_USE_PONI = "give the geometry as a .poni file"


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray):
        value = value.flat[0] if value.size else ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _child(group: Group, name: str, nx_class: str) -> Group | None:
    """The group's default child, or the one with the usual name, or the first of that class."""
    for candidate in (_text(group.attrs.get("default", name)), name, *group):
        child = group.get(candidate)
        if isinstance(child, Group) and (candidate == name or _text(child.attrs.get("NX_class")) == nx_class):
            return child
    return None


def _place(group: Group | Dataset) -> str:
    return f"{group.file.filename}:{group.name}"


def find_frames(start: Group, skip_missing: bool) -> tuple[list[Dataset], tuple[str, ...]]:
    """The datasets with the frames of a file, an entry or a data group, and the files that are absent."""
    entry = _child(start, "entry", "NXentry") or start
    data = _child(entry, "data", "NXdata") or entry
    numbered = sorted((int(match[1]), name) for name in data if (match := _DATA_LINK.fullmatch(_text(name))))
    # A master file may also have a virtual dataset over its data files. They are faster to read one by one.
    names = [name for _, name in numbered] or [_text(data.attrs.get("signal", "data"))]
    datasets, missing = [], []
    for name in names:
        link = data.get(name, getlink=True)
        try:
            datasets.append(data[name])
        except KeyError as error:
            if not isinstance(link, ExternalLink):
                raise ValueError(f"{_place(data)} has no frames; name the dataset that holds them") from None
            if not skip_missing:
                raise FileNotFoundError(
                    f"{_place(data)}: {name} links to {link.path!s} in {link.filename}, which is missing; "
                    'to go on without it, use hs.frames.Stack(file, missing="skip") or --skip-missing'
                ) from error
            missing.append(link.filename)
    if not datasets:
        raise FileNotFoundError(f"{_place(data)}: every data file is missing: {', '.join(missing)}")
    return datasets, tuple(missing)


@dataclass(frozen=True)
class Detector:
    """A flat detector that faces the beam. Lengths are in metres, and pairs are (row, column)."""

    distance: float
    pixel_size: tuple[float, float]
    beam_center: tuple[float, float]
    wavelength: float | None
    shape: Shape | None
    mask: "Array | None"
    is_dectris: bool


def _find_detector(start: Group) -> tuple[Group, Group | None]:
    """The entry, and its detector if it describes one."""
    entry = _child(start, "entry", "NXentry") or start
    if _child(entry, "instrument", "NXinstrument") is None:
        entry = _child(start.file, "entry", "NXentry") or start
    instrument = _child(entry, "instrument", "NXinstrument")
    return entry, None if instrument is None else _child(instrument, "detector", "NXdetector")


def _is_dectris(detector: Group) -> bool:
    description = _first(detector, "description")
    return "detectorSpecific" in detector or bool(description and _DECTRIS.search(_text(description[()])))


def is_from_dectris(origin: object) -> bool:
    """Whether frames come from the master file of a detector that marks invalid pixels as Dectris does."""
    detector = _find_detector(origin)[1] if isinstance(origin, Group) else None
    return detector is not None and _is_dectris(detector)


def pixel_mask(origin: object) -> "Array | None":
    """The pixels that a master file rejects, if frames come from one."""
    detector = _find_detector(origin)[1] if isinstance(origin, Group) else None
    return None if detector is None else _mask(detector)


def read_detector(start: Group, *, with_mask: bool) -> Detector:
    entry, detector = _find_detector(start)
    if detector is None:
        raise ValueError(f"{_place(start)} describes no detector; {_USE_PONI}")
    _check_facing_beam(detector)
    distance = _length(_field(detector, "distance", "detector_distance"), "m")
    y_size, x_size = (_length(_field(detector, f"{axis}_pixel_size"), "m") for axis in "yx")
    if not (distance > 0 and y_size > 0 and x_size > 0):
        raise ValueError(f"{_place(detector)} has no positive distance and pixel size; {_USE_PONI}")
    y_center = _length(_field(detector, "beam_center_y"), "pixel", pixel=y_size)
    x_center = _length(_field(detector, "beam_center_x"), "pixel", pixel=x_size)
    beams = ("instrument/beam/incident_wavelength", "sample/beam/incident_wavelength")
    wavelength = _first(entry, *beams, "instrument/monochromator/wavelength")
    extents = [_first(detector, f"detectorSpecific/{axis}_pixels_in_detector") for axis in "yx"]
    return Detector(
        distance=distance,
        pixel_size=(y_size, x_size),
        beam_center=(y_center, x_center),
        wavelength=None if wavelength is None else _length(wavelength, "angstrom"),
        shape=None if None in extents else tuple(int(_number(extent)) for extent in extents if extent),
        mask=_mask(detector) if with_mask else None,
        is_dectris=_is_dectris(detector),
    )


def _first(group: Group, *paths: str) -> Dataset | None:
    return next((found for found in map(group.get, paths) if isinstance(found, Dataset)), None)


def _field(group: Group, *paths: str) -> Dataset:
    found = _first(group, *paths)
    if found is None:
        raise ValueError(f"{_place(group)} has no {paths[0]}; {_USE_PONI}")
    return found


def _number(field: Dataset) -> float:
    values = np.unique(np.asarray(field[()], float))
    if values.size != 1 or not np.isfinite(values[0]):
        raise ValueError(f"{_place(field)} is not one finite number; {_USE_PONI}")
    return float(values[0])


def _length(field: Dataset, usual_unit: str, pixel: float | None = None) -> float:
    unit = _text(field.attrs.get("units", "")).strip() or usual_unit
    scale = (_METRES | {"pixel": pixel}).get(unit.lower().removesuffix("s"))
    if scale is None:
        raise ValueError(f"{_place(field)} has the unknown unit {unit!r}; {_USE_PONI}")
    return _number(field) * scale


def _mask(detector: Group) -> "Array | None":
    mask = _first(detector, "pixel_mask", "detectorSpecific/pixel_mask")
    if mask is None or mask.ndim < 2:
        return None
    if set(mask.shape[:-2]) - {1}:
        raise ValueError(
            f"{_place(mask)} holds several masks, of shape {mask.shape}; pass the one to use as mask"
        )
    return np.asarray(mask[()].reshape(mask.shape[-2:]).astype(np.int64) & _REJECTING_BITS != 0)


def _check_facing_beam(detector: Group) -> None:
    """The beam centre and the distance describe only a detector that is not turned."""
    tilted = ValueError(f"{_place(detector)} is tilted or turned; {_USE_PONI}")
    cosines = _first(detector, "geometry/orientation/value")
    if cosines is not None and cosines.size == 6 and np.abs(cosines[()].ravel()[2::3]).max() > 1e-9:
        raise tilted
    axes = [_first(detector, f"module/{name}_pixel_direction") for name in ("fast", "slow")]
    if any(axis and abs(np.ravel(axis.attrs.get("vector", 0))[-1]) > 1e-9 for axis in axes):
        raise tilted
    own = _first(detector, "depends_on")
    for link in (*axes, own and _first(detector, _text(own[()]))):
        for _ in range(_LONGEST_CHAIN):
            if link is None:
                break
            if _text(link.attrs.get("transformation_type")) == "rotation" and np.any(link[()]):
                raise tilted
            link = _first(link.parent, _text(link.attrs.get("depends_on", ".")))
