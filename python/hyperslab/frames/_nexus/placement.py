"""Where a detector is. What would move or turn it away from one simple pose is refused by name.

That pose faces the beam, with columns along -x and rows along -y of the NeXus coordinate system. The beam
centre and the distance place it, so the first pixel's corner is at (beam_center_x, beam_center_y, distance).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._args.types import Array, Shape
from ..._core.dataset import Dataset
from ..._core.group import Group
from .detectors import Detector, frame_shape
from .fields import attribute, field, number, numbers, optional, place, subgroups, text
from .validity import is_dectris

_METRES = {
    **dict.fromkeys(("m", "meter", "metre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 1e-2),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1e-3),
    **dict.fromkeys(("um", "µm", "μm", "micron", "micrometer", "micrometre"), 1e-6),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-9),
    **dict.fromkeys(("a", "å", "angstrom", "ångström"), 1e-10),
}
_DIRECTIONS = {"fast": (-1, 0, 0), "slow": (0, -1, 0)}
# Fields of NXdetector, NXcanSAS, NXsas and Dectris that are zero in the simple pose.
_ANGLES = (
    *("polar_angle", "azimuthal_angle", "rotation_angle", "aequatorial_angle"),
    *("roll", "pitch", "yaw", "tilt"),
    *("two_theta", "goniometer/two_theta", "goniometer/two_theta_start", "goniometer/two_theta_end"),
)
_SHIFTS = ("x_pixel_offset", "y_pixel_offset", "z_pixel_offset", "x_position", "y_position")
# Writers differ on whether a position is that of a pixel's corner or of its centre.
_PIXELS_APART = 0.51
_RELATIVE_ERROR = 1e-4
_TINY = 1e-9


@dataclass(frozen=True)
class Placement:
    """Lengths are in metres, and pairs are (row, column)."""

    distance: float
    pixel_size: tuple[float, float]
    beam_center: tuple[float, float]
    wavelength: float | None
    shape: Shape | None


def read_placement(detector: Detector) -> Placement:
    group = detector.group
    distance = _length(_required(group, "distance", "detector_distance"), "m")
    y_size, x_size = (_length(_required(group, f"{axis}_pixel_size"), "m") for axis in "yx")
    if not (distance > 0 and y_size > 0 and x_size > 0):
        raise ValueError(f"{place(group)} has no positive distance and pixel size")
    y_center = _length(_required(group, "beam_center_y"), "pixel", y_size)
    x_center = _length(_required(group, "beam_center_x"), "pixel", x_size)
    wavelength = next(_wavelengths(detector.entry), None)
    placement = Placement(
        distance=distance,
        pixel_size=(y_size, x_size),
        beam_center=(y_center, x_center),
        wavelength=None if wavelength is None else _length(wavelength, "angstrom"),
        shape=frame_shape(group),
    )
    _Pose(group, placement).check()
    return placement


def _required(group: Group, *paths: str) -> Dataset:
    found = field(group, *paths)
    if found is None:
        raise ValueError(f"{place(group)} has no {paths[0]}")
    return found


def _scale(source: Dataset, unit: str, pixel: float | None = None) -> float:
    scale = (_METRES | {"pixel": pixel}).get(unit.lower().removesuffix("s"))
    if scale is None:
        raise ValueError(f"{place(source)} has the unknown unit {unit!r}")
    return scale


def _length(source: Dataset, usual_unit: str, pixel: float | None = None) -> float:
    value = number(source)
    if not math.isfinite(value):
        raise ValueError(f"{place(source)} is not a finite number")
    return value * _scale(source, attribute(source, "units") or usual_unit, pixel)


def _wavelengths(entry: Group) -> Iterator[Dataset]:
    for nx_class, name, wavelength in (
        ("NXbeam", "beam", "incident_wavelength"),
        ("NXmonochromator", "monochromator", "wavelength"),
    ):
        for _, holder in (
            *subgroups(entry, "NXinstrument", usual="instrument"),
            *subgroups(entry, "NXsample", usual="sample"),
        ):
            found = (field(group, wavelength) for _, group in subgroups(holder, nx_class, usual=name))
            yield from (dataset for dataset in found if dataset is not None)


def _turned(source: Dataset) -> ValueError:
    return ValueError(f"{place(source)} describes a tilted, turned or mirrored detector")


def _vector(source: Dataset, name: str) -> Array:
    values = numbers(source, name).astype(float)
    if values.size != 3 or not np.isfinite(values).all():
        raise ValueError(f"{place(source)}@{name} is not three numbers")
    return values


def _offset(step: Dataset) -> Array:
    if "offset" not in step.attrs or not (offset := _vector(step, "offset")).any():
        return np.zeros(3)
    unit = attribute(step, "offset_units") or ("" if _is_rotation(step) else attribute(step, "units"))
    return offset * _scale(step, unit or "m")


def _is_rotation(step: Dataset) -> bool:
    kind = attribute(step, "transformation_type")
    return kind == "rotation" if kind else attribute(step, "units").lower().startswith(("deg", "rad"))


def _shift(step: Dataset) -> Array:
    """How far a transformation moves the detector."""
    if not np.any(numbers(step)):
        return _offset(step)
    if _is_rotation(step):
        raise _turned(step)
    if "vector" not in step.attrs:
        raise ValueError(f"{place(step)} moves the detector, and has no vector")
    return _offset(step) + _length(step, "m") * _vector(step, "vector")


def _chain(holder: Group, path: str, asker: Group | Dataset) -> list[Dataset]:
    """The transformations from the one at `path` on."""
    steps: list[Dataset] = []
    while path not in ("", "."):
        step = optional(holder, path)
        if step is None and not path.startswith("/"):
            step = optional(holder, f"/{path}")  # Some writers leave out the first slash.
        if not isinstance(step, Dataset) or step in steps:
            cause = "leads in a circle" if step in steps else "is not a transformation in the file"
            raise ValueError(f"{place(asker)} depends on {path}, which {cause}")
        steps.append(step)
        holder, path, asker = step.parent, attribute(step, "depends_on"), step
    return steps


def _own_chain(group: Group) -> list[Dataset]:
    start = field(group, "depends_on")
    return _chain(group, attribute(group, "depends_on") if start is None else text(start[()]), group)


class _Pose:
    """Compares all that a detector says of its position with the simple pose."""

    def __init__(self, detector: Group, placement: Placement) -> None:
        self._detector, self._distance = detector, placement.distance
        self._pixel = np.array(placement.pixel_size[::-1])
        self._center = np.array(placement.beam_center[::-1])

    def check(self) -> None:
        detector = self._detector
        for name in _ANGLES + _SHIFTS:
            found = field(detector, name)
            if found is not None and np.any(numbers(found)):
                raise _turned(found) if name in _ANGLES else ValueError(f"{place(found)} moves the pixels")
        for name, shape in subgroups(detector, "NXoff_geometry", "NXcylindrical_geometry"):
            if name != "pixel_shape":
                raise ValueError(f"{place(shape)} gives the detector a shape of its own")
        self._check_old_geometry()
        own = _own_chain(detector)
        modules = [module for _, module in subgroups(detector, "NXdetector_module", usual="module")]
        chains = [chain for module in modules for chain in self._module_chains(module, own)]
        used = {step for chain in chains for step in chain}
        if not used.issuperset(own):
            self._check_corner(own, list(map(_shift, own)))
        # Transformations that nothing depends on are still meant to place the detector.
        for _, group in subgroups(detector, "NXtransformations", usual="transformations"):
            steps = (optional(group, name) for name in group)
            loose = [step for step in steps if isinstance(step, Dataset) and step not in {*used, *own}]
            loose = [step for step in loose if "vector" in step.attrs or "transformation_type" in step.attrs]
            self._check_corner(loose, list(map(_shift, loose)))

    def _check_old_geometry(self) -> None:
        """NXgeometry, as Dectris writes it."""
        holders = [group for _, group in subgroups(self._detector, "NXgeometry", usual="geometry")]
        for holder in (*holders, self._detector):
            for _, group in subgroups(holder, "NXorientation", usual="orientation"):
                cosines, upright = field(group, "value"), np.ravel(list(_DIRECTIONS.values()))
                if cosines is not None and not _are_close(numbers(cosines), upright):
                    raise _turned(cosines)
            for _, group in subgroups(holder, "NXtranslation", usual="translation"):
                found = field(group, "distances", "distance")
                if found is not None and np.any(shift := numbers(found)):
                    if shift.size != 3:
                        raise ValueError(f"{place(found)} is not one position")
                    scale = _scale(found, attribute(found, "units") or "m", self._pixel[0])
                    self._check_corner([found], [shift * scale])

    def _module_chains(self, module: Group, own: list[Dataset]) -> Iterator[list[Dataset]]:
        """Checks a module, and gives the transformations that place it."""
        stride, origin = field(module, "data_stride"), field(module, "data_origin")
        if stride is not None and np.any(numbers(stride) != 1):
            raise ValueError(f"{place(stride)} spreads the module over the frame")
        first_pixel = np.zeros(2) if origin is None else np.resize(numbers(origin)[::-1], 2)
        starts = [(_own_chain(module), np.zeros(3))]
        for (name, direction), size in zip(_DIRECTIONS.items(), self._pixel, strict=True):
            axis = field(module, f"{name}_pixel_direction")
            if axis is not None:
                _check_axis(axis, np.array(direction), size)
                starts.append((_chain(module, attribute(axis, "depends_on"), axis), _offset(axis)))
        offset = field(module, "module_offset")
        if offset is not None and not any(offset in chain for chain, _ in starts):
            starts.append((_chain(module, "module_offset", module), np.zeros(3)))
        for chain, shift in [start for start in starts if start[0] or start[1].any()] or [(own, np.zeros(3))]:
            self._check_corner(chain or [module], [shift, *map(_shift, chain)], first_pixel)
            yield chain

    def _check_corner(
        self, sources: "list[Dataset] | list[Group]", shifts: list[Array], first_pixel: "Array | None" = None
    ) -> None:
        """Many files leave the position across the beam, or along it, to the beam centre and the distance."""
        pixels = np.zeros(2) if first_pixel is None else first_pixel
        total, expected = sum(shifts, np.zeros(3)), self._center - pixels * self._pixel
        is_across = pixels.any() or any(np.abs(shift[:2]).max() > _TINY for shift in shifts)
        is_along = any(abs(shift[2]) > _TINY for shift in shifts)
        # Some of Dectris's software counts z towards the source.
        depth = abs(total[2]) if total[2] < 0 and is_dectris(self._detector) else total[2]
        if (is_across and np.any(np.abs(total[:2] - expected) > _PIXELS_APART * self._pixel)) or (
            is_along and not math.isclose(depth, self._distance, rel_tol=_RELATIVE_ERROR)
        ):
            found, wanted = (
                ", ".join(f"{it:.6g}" for it in at) for at in (total, (*expected, self._distance))
            )
            raise ValueError(
                f"{self._detector.file.filename}: by {', '.join(str(source.name) for source in sources)} the "
                f"first pixel is at ({found}) m, and by the beam centre and the distance at ({wanted}) m"
            )


def _are_close(values: Array, expected: Array) -> bool:
    return values.shape == expected.shape and bool(np.abs(values - expected).max() < 1e-6)


def _check_axis(axis: Dataset, direction: Array, pixel_size: float) -> None:
    step = _length(axis, "m")
    vector = _vector(axis, "vector") if "vector" in axis.attrs else direction
    if not vector.any() or not _are_close(vector / math.copysign(math.hypot(*vector), step), direction):
        raise _turned(axis)
    if step and not math.isclose(abs(step), pixel_size, rel_tol=_RELATIVE_ERROR):
        raise ValueError(
            f"{place(axis)} gives pixels of {abs(step):g} m, and the detector of {pixel_size:g} m"
        )
