"""Lengths, angles and `depends_on` chains, in metres and radians in the NeXus coordinate system."""

import math
import posixpath
from dataclasses import dataclass

import numpy as np

from ..._args.types import Array
from ..._core.dataset import Dataset
from ..._core.group import Group
from .fields import attribute, can_grow, field, numbers, optional, place, text

_METRES = {
    **dict.fromkeys(("m", "meter", "metre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 1e-2),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1e-3),
    **dict.fromkeys(("um", "µm", "μm", "micron", "micrometer", "micrometre"), 1e-6),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-9),
    **dict.fromkeys(("a", "å", "angstrom", "ångström"), 1e-10),
}
_RADIANS = {
    **dict.fromkeys(("deg", "degree", "°"), math.pi / 180),
    **dict.fromkeys(("rad", "radian"), 1.0),
    **dict.fromkeys(("mrad", "milliradian"), 1e-3),
}


def metres(source: Dataset, unit: str, pixel: float | None = None) -> float:
    """In one of the unit."""
    scale = (_METRES | {"pixel": pixel}).get(unit.lower().removesuffix("s"))
    if scale is None:
        raise ValueError(f"{place(source)} has the unknown unit {unit!r}")
    return scale


def vector(source: Dataset, name: str = "vector") -> Array:
    if name not in source.attrs:
        raise ValueError(f"{place(source)} moves the detector, and has no {name}")
    values = numbers(source, name).astype(float)
    if values.size != 3 or not np.isfinite(values).all():
        raise ValueError(f"{place(source)}@{name} is not three numbers")
    return values


def direction(source: Dataset) -> Array:
    if not (values := vector(source)).any():
        raise ValueError(f"{place(source)}@vector has no direction")
    return values / math.hypot(*values)


def is_rotation(step: Dataset) -> bool:
    kind = attribute(step, "transformation_type").lower()
    if kind not in ("", "rotation", "translation") and np.any(numbers(step)):
        raise ValueError(f"{place(step)} has the unknown transformation_type {kind!r}")
    return kind == "rotation" if kind else attribute(step, "units").lower().removesuffix("s") in _RADIANS


def offset(step: Dataset) -> Array:
    if "offset" not in step.attrs or not (values := vector(step, "offset")).any():
        return np.zeros(3)
    unit = attribute(step, "offset_units") or ("" if is_rotation(step) else attribute(step, "units"))
    return values * metres(step, unit or "m")


def chain(holder: Group, path: str, asker: Group | Dataset) -> list[Dataset]:
    """The transformations from the one at `path` on."""
    steps: list[Dataset] = []
    while path not in ("", "."):
        step = optional(holder, path)
        if step is None and not path.startswith("/"):
            # Some writers leave out the first slash, and some go up with "..", which HDF5 does not know.
            upward = posixpath.normpath(posixpath.join(text(holder.name), path))
            step = optional(holder, upward if path.startswith("..") else f"/{path}")
        if not isinstance(step, Dataset) or step in steps:
            cause = "leads in a circle" if step in steps else "is not a transformation in the file"
            raise ValueError(f"{place(asker)} depends on {path}, which {cause}")
        steps.append(step)
        holder, path, asker = step.parent, attribute(step, "depends_on"), step
    return steps


def own_chain(group: Group) -> list[Dataset]:
    start = field(group, "depends_on")
    return chain(group, attribute(group, "depends_on") if start is None else text(start[()]), group)


@dataclass(frozen=True)
class Moment:
    """Some frames of a scan, during which the detector must stand still."""

    runs: tuple[range, ...] = ()
    # The frames in the whole scan, if that is known.
    total: int | None = None

    @classmethod
    def joined(cls, moments: "list[Moment]") -> "Moment":
        if any(moment.total != moments[0].total or not moment.runs for moment in moments):
            return cls()
        return cls(tuple(run for moment in moments for run in moment.runs), moments[0].total)

    def value(self, source: Dataset) -> float:
        if source._node.handle.options["live"] and can_grow(source) and not self.runs:
            raise ValueError(f"{place(source)} grows with the scan, so the detector may yet move")
        values = numbers(source)
        if self.runs and values.size == self.total:
            values = np.concatenate([values[run.start : run.stop : run.step] for run in self.runs])
        if not np.isfinite(values).all():
            raise ValueError(f"{place(source)} is not a finite number")
        if (values := np.unique(values)).size != 1:
            raise ValueError(
                f"{place(source)} has {values.size} different values, and only one can be used; "
                "take a stack of the frames at each position, and integrate it or give all to MultiIntegrator"
            )
        return float(values[0])

    def length(self, source: Dataset, usual_unit: str = "m", pixel: float | None = None) -> float:
        return self.value(source) * metres(source, attribute(source, "units") or usual_unit, pixel)

    def turns(self, step: Dataset) -> bool:
        return is_rotation(step) and self.value(step) != 0

    def matrix(self, step: Dataset) -> Array:
        """Of shape (4, 4). The offset is not turned by its own step."""
        matrix = np.eye(4)
        matrix[:3, 3] = offset(step)
        if self.turns(step):
            unit = attribute(step, "units")
            if (scale := _RADIANS.get(unit.lower().removesuffix("s"))) is None:
                raise ValueError(f"{place(step)} turns the detector by an angle in the unknown unit {unit!r}")
            angle, cross = self.value(step) * scale, np.cross(np.eye(3), direction(step))
            matrix[:3, :3] += math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross
        elif self.value(step):
            matrix[:3, 3] += self.length(step) * vector(step)
        return matrix

    def product(self, steps: list[Dataset]) -> Array:
        """The first step acts first."""
        matrix = np.eye(4)
        for step in steps:
            matrix = self.matrix(step) @ matrix
        return matrix
