"""A detector that its beam centre and distance place. Whatever says otherwise is refused by name.

It faces the beam, with columns along -x and rows along -y of the NeXus coordinate system. So the first
pixel's corner is at (beam_center_x, beam_center_y, distance).
"""

import math
from collections.abc import Container, Iterable, Iterator

import numpy as np

from ..._args.types import Array
from ..._core.dataset import Dataset
from ..._core.group import Group
from .fields import attribute, field, numbers, optional, place, subgroups
from .transformations import Moment, chain, direction, metres, offset, own_chain
from .validity import is_dectris

DIRECTIONS = {"fast": (-1, 0, 0), "slow": (0, -1, 0)}
TINY = 1e-9
# Fields of NXdetector, NXcanSAS, NXsas and Dectris that are zero in this pose.
TILTS = (
    *("polar_angle", "aequatorial_angle", "pitch", "yaw", "tilt"),
    *("two_theta", "goniometer/two_theta", "goniometer/two_theta_start", "goniometer/two_theta_end"),
)
_TURNS = ("azimuthal_angle", "rotation_angle", "roll")
_DISTANCES = ("distance", "detector_distance")
# Writers differ on whether a position is that of a pixel's corner or of its centre.
_PIXELS_APART = 0.51
_RELATIVE_ERROR = 1e-4


def is_given(detector: Group) -> bool:
    wanted = (_DISTANCES, ["beam_center_x"], ["beam_center_y"], ["x_pixel_size"], ["y_pixel_size"])
    return all(field(detector, *names) is not None for names in wanted)


def is_derived(detector: Group) -> bool:
    """Whether the file says that the beam centre and the distance only repeat the chains."""
    flags = (field(detector, f"{name}_derived") for name in ("beam_center", "distance"))
    return all(flag is not None and numbers(flag).all() for flag in flags)


def are_close(values: Array, expected: Array) -> bool:
    return values.shape == expected.shape and bool(np.abs(values - expected).max() < 1e-6)


def refuse_angles(detector: Group, names: Iterable[str]) -> None:
    for name in names:
        if (found := field(detector, name)) is not None and np.any(numbers(found)):
            raise _turned(found)


def loose_steps(detector: Group, used: Container[Dataset]) -> list[Dataset]:
    """Transformations that nothing depends on are still meant to place the detector."""
    groups = subgroups(detector, "NXtransformations", usual="transformations")
    steps = (optional(group, name) for _, group in groups for name in group)
    loose = [step for step in steps if isinstance(step, Dataset) and step not in used]
    return [step for step in loose if "vector" in step.attrs or "transformation_type" in step.attrs]


def pixel_step(axis: Dataset, step: float, pixel_size: float) -> float:
    """A module's step from pixel to pixel, which some files leave to the detector."""
    if step and not math.isclose(abs(step), pixel_size, rel_tol=_RELATIVE_ERROR):
        raise ValueError(
            f"{place(axis)} gives pixels of {abs(step):g} m, and the detector of {pixel_size:g} m"
        )
    return step or pixel_size


def _turned(source: Dataset) -> ValueError:
    return ValueError(
        f"{place(source)} describes a tilted, turned or mirrored detector, "
        "and no NXdetector_module has a whole depends_on chain that does"
    )


class Facing:
    def __init__(self, detector: Group, moment: Moment) -> None:
        self._detector, self._moment = detector, moment
        distance = self._length(*_DISTANCES)
        self.pixel = {"fast": self._length("x_pixel_size"), "slow": self._length("y_pixel_size")}
        self._pixel = np.array(list(self.pixel.values()))
        if not (distance > 0 and self._pixel.min() > 0):
            raise ValueError(f"{place(detector)} has no positive distance and pixel size")
        center = (self._length(f"beam_center_{x}", pixel=it) for x, it in zip("xy", self._pixel, strict=True))
        self.corner = np.array([*center, distance])

    def _length(self, *names: str, pixel: float | None = None) -> float:
        if (found := field(self._detector, *names)) is None:
            raise ValueError(f"{place(self._detector)} has no {names[0]}")
        return self._moment.length(found, "m" if pixel is None else "pixel", pixel)

    def check(self, modules: list[Group]) -> None:
        """Compares all that the detector says of its position with this pose."""
        refuse_angles(self._detector, TILTS + _TURNS)
        self._check_old_geometry()
        own = own_chain(self._detector)
        used = {step for module in modules for steps in self._module_chains(module, own) for step in steps}
        if not used.issuperset(own):
            self._check_corner(own, list(map(self._shift, own)))
        loose = loose_steps(self._detector, {*used, *own})
        self._check_corner(loose, list(map(self._shift, loose)))

    def _shift(self, step: Dataset) -> Array:
        if self._moment.turns(step):
            raise _turned(step)
        return self._moment.matrix(step)[:3, 3]

    def _check_old_geometry(self) -> None:
        """NXgeometry, as Dectris writes it."""
        holders = [group for _, group in subgroups(self._detector, "NXgeometry", usual="geometry")]
        for holder in (*holders, self._detector):
            for _, group in subgroups(holder, "NXorientation", usual="orientation"):
                cosines, upright = field(group, "value"), np.ravel(list(DIRECTIONS.values()))
                if cosines is not None and not are_close(numbers(cosines), upright):
                    raise _turned(cosines)
            for _, group in subgroups(holder, "NXtranslation", usual="translation"):
                found = field(group, "distances", "distance")
                if found is not None and np.any(shift := numbers(found)):
                    if shift.size != 3:
                        raise ValueError(f"{place(found)} is not one position")
                    scale = metres(found, attribute(found, "units") or "m", self._pixel[0])
                    self._check_corner([found], [shift * scale])

    def _module_chains(self, module: Group, own: list[Dataset]) -> Iterator[list[Dataset]]:
        """Checks a module, and gives the transformations that place it."""
        origin = field(module, "data_origin")
        first_pixel = np.zeros(2) if origin is None else np.resize(numbers(origin)[::-1], 2)
        starts = [(own_chain(module), np.zeros(3))]
        for name, upright in DIRECTIONS.items():
            axis = field(module, f"{name}_pixel_direction")
            if axis is not None:
                step = pixel_step(axis, self._moment.length(axis), self.pixel[name])
                along = direction(axis) if "vector" in axis.attrs else np.array(upright)
                if not are_close(along * np.sign(step), np.array(upright)):
                    raise _turned(axis)
                starts.append((chain(module, attribute(axis, "depends_on"), axis), offset(axis)))
        shift = field(module, "module_offset")
        if shift is not None and not any(shift in steps for steps, _ in starts):
            starts.append((chain(module, "module_offset", module), np.zeros(3)))
        for steps, first in [start for start in starts if start[0] or start[1].any()] or [(own, np.zeros(3))]:
            self._check_corner(steps or [module], [first, *map(self._shift, steps)], first_pixel)
            yield steps

    def _check_corner(
        self, sources: "list[Dataset] | list[Group]", shifts: list[Array], first_pixel: "Array | None" = None
    ) -> None:
        """Many files leave the position across the beam, or along it, to the beam centre and the distance."""
        pixels, distance = np.zeros(2) if first_pixel is None else first_pixel, self.corner[2]
        total, expected = sum(shifts, np.zeros(3)), self.corner[:2] - pixels * self._pixel
        is_across = pixels.any() or any(np.abs(shift[:2]).max() > TINY for shift in shifts)
        is_along = any(abs(shift[2]) > TINY for shift in shifts)
        # Some of Dectris's software counts z towards the source.
        depth = abs(total[2]) if total[2] < 0 and is_dectris(self._detector) else total[2]
        if (is_across and np.any(np.abs(total[:2] - expected) > _PIXELS_APART * self._pixel)) or (
            is_along and not math.isclose(depth, distance, rel_tol=_RELATIVE_ERROR)
        ):
            found, wanted = (", ".join(f"{it:.6g}" for it in at) for at in (total, (*expected, distance)))
            raise ValueError(
                f"{self._detector.file.filename}: by {', '.join(str(source.name) for source in sources)} the "
                f"first pixel is at ({found}) m, and by the beam centre and the distance at ({wanted}) m"
            )
