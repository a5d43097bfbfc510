"""Where a detector's pixels are, in metres in the NeXus coordinate system.

Modules whose chains of transformations tilt, turn, mirror or spread them are where those chains say. Any
other detector faces the beam, and is placed by its beam centre and distance; see `facing`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypeAlias

import numpy as np

from ..._args.types import Array, Shape
from ..._core.dataset import Dataset
from ..._core.group import Group
from . import facing
from .detectors import Detector, frame_shape
from .facing import DIRECTIONS, TINY, Facing
from .fields import attribute, field, numbers, place, subgroups
from .transformations import Moment, chain, direction, offset, own_chain
from .validity import is_dectris

Vector: TypeAlias = tuple[float, ...]

_SHIFTS = ("x_pixel_offset", "y_pixel_offset", "z_pixel_offset", "x_position", "y_position")
# Modules that are off one grid by less than this share of a pixel are on it.
_ON_GRID = 1e-3
_LONGEST_SIDE = 4096


@dataclass(frozen=True)
class Panel:
    """A flat grid of pixels."""

    # The outer corner of its first pixel, and the steps to the next row and to the next column.
    corner: Vector
    slow: Vector
    fast: Vector
    # Its first row and column in the frame, and how many it has. Without a size, it is the whole frame.
    start: Shape = (0, 0)
    size: Shape | None = None

    def at(self, row: float, column: float) -> Array:
        """The first corner of a pixel of the frame."""
        steps = np.subtract((row, column), self.start)
        return np.asarray(self.corner + steps @ np.array([self.slow, self.fast]))


@dataclass(frozen=True)
class Placement:
    panels: tuple[Panel, ...]
    wavelength: float | None
    shape: Shape | None


def read_placement(detector: Detector, moment: Moment = Moment()) -> Placement:  # noqa: B008
    group = detector.group
    modules = [module for _, module in subgroups(group, "NXdetector_module", usual="module")]
    _refuse_other_shapes(group, modules)
    panels = _chained_panels(group, modules, moment)
    if not panels:
        pose = Facing(group, moment)
        pose.check(modules)
        slow, fast = (_tuple(np.multiply(DIRECTIONS[name], pose.pixel[name])) for name in ("slow", "fast"))
        panels = (Panel(_tuple(pose.corner), slow, fast),)
    return Placement(panels, next(_wavelengths(detector.entry, moment), None), frame_shape(group))


def _tuple(values: Array) -> Vector:
    return tuple(values.tolist())


def _refuse_other_shapes(detector: Group, modules: list[Group]) -> None:
    for name in _SHIFTS:
        if (found := field(detector, name)) is not None and np.any(numbers(found)):
            raise ValueError(f"{place(found)} moves the pixels")
    for name, shape in subgroups(detector, "NXoff_geometry", "NXcylindrical_geometry"):
        if name != "pixel_shape":
            raise ValueError(f"{place(shape)} gives the detector a shape of its own")
    for stride in (field(module, "data_stride") for module in modules):
        if stride is not None and np.any(numbers(stride) != 1):
            raise ValueError(f"{place(stride)} spreads the module over the frame")


def _chained_panels(detector: Group, modules: list[Group], moment: Moment) -> tuple[Panel, ...]:
    """None, unless the chains tell the whole position and the beam centre and distance cannot."""
    found = [_read_module(detector, module, moment) for module in modules]
    read = [pair for pair in found if pair is not None]
    if not read or len(read) < len(found):
        return ()
    panels, used = [panel for panel, _ in read], {step for _, steps in read for step in steps}
    first = panels[0]
    is_one = all(_is_on_grid(panel, first) for panel in panels)
    corner, normal = first.at(0, 0), np.cross(first.slow, first.fast)
    normal /= math.hypot(*normal)
    is_upright = all(
        facing.are_close(np.divide(step, math.hypot(*step)), np.array(DIRECTIONS[name]))
        for name, step in (("slow", first.slow), ("fast", first.fast))
    )
    if facing.is_given(detector):
        # Many files leave the position across the beam to the beam centre.
        is_across = math.hypot(*np.cross(corner, normal)) > TINY
        if (is_one and is_upright and not facing.is_derived(detector)) or not is_across:
            return ()
    if abs(corner @ normal) < TINY:
        return ()
    unturned = sum(moment.matrix(step)[2, 3] for step in read[0][1])
    if unturned < 0 and is_dectris(detector):
        return ()  # Some of Dectris's software counts z towards the source.
    for step in (*own_chain(detector), *facing.loose_steps(detector, used)):
        if step not in used and moment.turns(step):
            raise ValueError(f"{place(step)} turns the detector, but its modules do not depend on it")
    for step in used:
        if not attribute(step, "units") and moment.value(step):
            raise ValueError(f"{place(step)} moves the detector, and has no units")
    if math.hypot(*normal[:2]) < TINY:
        facing.refuse_angles(detector, facing.TILTS)
    if is_one:
        return (Panel(_tuple(corner), first.slow, first.fast),)
    panels = [replace(panel, size=_size(module)) for panel, module in zip(panels, modules, strict=True)]
    for (one, a), (other, b) in combinations(zip(modules, panels, strict=True), 2):
        sides = zip(a.start, a.size or (), b.start, b.size or (), strict=True)
        if all(at < theirs + other_size and theirs < at + size for at, size, theirs, other_size in sides):
            raise ValueError(f"{place(one)} and {other.name} have pixels in common, by their data_origin")
    return tuple(panels)


def _read_module(detector: Group, module: Group, moment: Moment) -> tuple[Panel, list[Dataset]] | None:
    """A module that has both directions, and the transformations that place it."""
    corners, steps, used = [], [], list[Dataset]()
    for name, letter in (("slow", "y"), ("fast", "x")):
        axis, given = field(module, f"{name}_pixel_direction"), field(detector, f"{letter}_pixel_size")
        if axis is None or "vector" not in axis.attrs:
            return None
        length = moment.length(axis)
        if given is not None:
            length = facing.pixel_step(axis, length, moment.length(given))
        links = chain(module, attribute(axis, "depends_on"), axis)
        if not (links and length):
            return None
        matrix = moment.product(links)
        corners.append(matrix[:3] @ [*offset(axis), 1])
        steps.append(matrix[:3, :3] @ direction(axis) * length)
        used = used or links
    size = math.hypot(*steps[0])
    if math.hypot(*np.cross(*steps)) < _ON_GRID * size * math.hypot(*steps[1]):
        raise ValueError(f"{place(module)}/slow_pixel_direction is along fast_pixel_direction")
    # One direction may depend on the other, which moves it by a pixel.
    nearest = corners[1] if module["fast_pixel_direction"] in used else corners[0]
    is_linked = module["fast_pixel_direction"] in used or module["slow_pixel_direction"] in links
    if not is_linked and math.dist(*corners) > _ON_GRID * size:
        raise ValueError(f"{place(module)}/slow_pixel_direction and fast_pixel_direction start apart")
    origin = field(module, "data_origin")
    start = (0, 0) if origin is None else tuple(int(at) for at in np.resize(numbers(origin)[::-1], 2)[::-1])
    return Panel(_tuple(nearest), _tuple(steps[0]), _tuple(steps[1]), start), used


def _size(module: Group) -> Shape:
    found = field(module, "data_size")
    size = () if found is None else tuple(int(extent) for extent in numbers(found))
    if len(size) < 2 or min(size) < 1 or math.prod(size[:-2]) != 1:
        raise ValueError(f"{place(module)} needs a data_size of rows and columns")
    return size[-2:]


def _is_on_grid(panel: Panel, first: Panel) -> bool:
    places = np.add(panel.start, [(0, 0), (_LONGEST_SIDE, 0), (0, _LONGEST_SIDE)])
    return all(math.dist(panel.at(*at), first.at(*at)) < _ON_GRID * math.hypot(*first.fast) for at in places)


def _wavelengths(entry: Group, moment: Moment) -> Iterator[float]:
    holders = [
        holder
        for nx_class, name in (("NXinstrument", "instrument"), ("NXsample", "sample"))
        for _, holder in subgroups(entry, nx_class, usual=name)
    ]
    for nx_class, name, wavelength in (
        ("NXbeam", "beam", "incident_wavelength"),
        ("NXmonochromator", "monochromator", "wavelength"),
    ):
        for _, group in (pair for holder in holders for pair in subgroups(holder, nx_class, usual=name)):
            if (found := field(group, wavelength)) is not None:
                yield moment.length(found, "angstrom")
