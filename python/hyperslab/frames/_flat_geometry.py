"""A flat grid of pixels, placed by the six numbers of a .poni file.

Its positions and corrections are pyFAI's to the last digit of a float32. We compute them because importing
pyFAI and asking it takes longer than a short scan does.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from .. import _native
from .._args.types import Array, Shape
from ._dectris import Model
from ._invalid import DECTRIS, Dummy
from ._keywords import Unit, pyfai
from ._nexus import Validity
from ._pyfai_geometry import PyfaiGeometry

if TYPE_CHECKING:
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator

POSE = ("dist", "poni1", "poni2", "rot1", "rot2", "rot3")
# For each of pyFAI's orientations, whether the rows and the columns are counted from the other end.
FLIPS = {1: (True, True), 2: (True, False), 3: (False, False), 4: (False, True)}


@dataclass(frozen=True)
class FlatGeometry:
    """It has the members of `PyfaiGeometry`."""

    # In the order of `POSE`.
    pose: tuple[float, ...]
    wavelength: float | None
    pixel: tuple[float, ...]
    shape: Shape | None
    orientation: int = 3
    model: Model | None = None
    # It changes nothing without a correction for parallax.
    sensor: dict[str, object] | None = None
    validity: Validity | None = None

    circle: ClassVar = (-180, 180)
    empty: ClassVar = 0.0

    @property
    def _detector(self) -> tuple[str, dict[str, object]]:
        config: dict[str, object] = {"pixel1": self.pixel[0], "pixel2": self.pixel[1]}
        rare = {"max_shape": None if self.model else self.shape, "sensor": self.sensor}
        config |= {"orientation": self.orientation} | {name: it for name, it in rare.items() if it}
        return self.model.name if self.model else "Detector", config

    @property
    def config(self) -> dict[str, object]:
        name, detector = self._detector
        config: dict[str, object] = {"poni_version": 2.1, **dict(zip(POSE, self.pose, strict=True))}
        config |= {"detector": name, "detector_config": detector}
        return config | ({"wavelength": self.wavelength} if self.wavelength else {})

    @cached_property
    def integrator(self) -> "AzimuthalIntegrator":
        detector = pyfai("detectors").detector_factory(*self._detector)
        kind = pyfai("integrator.azimuthal").AzimuthalIntegrator
        return kind(*self.pose, detector=detector, wavelength=self.wavelength)

    @property
    def dummy(self) -> Dummy | None:
        return DECTRIS if self.model else None

    @property
    def images(self) -> dict[str, Array]:
        return {}

    @property
    def is_mirrored(self) -> bool:
        return len(set(FLIPS[self.orientation])) > 1

    @property
    def nearest_solid_angle(self) -> float:
        return math.prod(self.pixel) / self.pose[0] ** 2

    def mask(self, *, has_other: bool) -> "Array | None":
        return None if self.model is None or has_other else self.model.mask

    def gaps(self, shape: Shape) -> list[Array]:
        return []

    def for_frames(self, shape: Shape) -> Self:
        return replace(self, shape=shape)

    def corners(self, unit: Unit) -> Array:
        if not unit.is_common:
            return PyfaiGeometry(self.integrator).corners(unit)
        rows, columns, origin = self._terms(self._places(centres=False))
        points = _native.grid_corners(rows, columns, origin.tolist(), unit.space, self.wavelength)
        return points.reshape(len(rows), len(columns), 2)

    def solid_angles(self, order: bool) -> Array:
        rows, columns = (it.astype(float) for it in self._places(centres=True, dtype=np.float32))
        cosines: Array = np.add.outer(rows**2, columns**2)
        cosines += self.pose[0] ** 2
        np.divide(self.pose[0], np.sqrt(cosines, out=cosines), out=cosines)
        return np.asarray(cosines * cosines * cosines if order is True else cosines ** float(order))

    def polarization(self, factor: float, angle: float) -> Array:
        rows, columns, origin = self._terms(self._places(centres=True))
        y, x, z = (np.add.outer(rows[:, axis] + origin[axis], columns[:, axis]) for axis in range(3))
        across = 2 * math.sin(2 * angle) * x * y if angle else 0.0
        y, x, z = (np.square(it, out=it) for it in (y, x, z))
        along = (x - y) * math.cos(2 * angle) - across
        return np.asarray(0.5 + 0.5 * (z - factor * along) / (x + y + z), np.float32)

    def _places(self, *, centres: bool, dtype: type[np.floating] = np.float64) -> list[Array]:
        """Of the rows and the columns, or of their edges, from the point that is nearest to the sample."""
        axes = zip(self.shape or (), FLIPS[self.orientation], self.pixel, self.pose[1:3], strict=True)
        places = []
        for extent, is_flipped, pixel, nearest in axes:
            steps = np.arange(extent, dtype=dtype) + 0.5 if centres else np.arange(extent + 1, dtype=dtype)
            places.append(pixel * (steps[::-1] if is_flipped else steps) - nearest)
        return places

    def _terms(self, places: list[Array]) -> tuple[Array, Array, Array]:
        """What each row, each column and the distance add to a position in the laboratory."""
        (sin1, sin2, sin3), (cos1, cos2, cos3) = (map(it, self.pose[3:]) for it in (math.sin, math.cos))
        down = [cos2 * cos3, cos2 * sin3, sin2]
        right = [cos3 * sin1 * sin2 - cos1 * sin3, cos1 * cos3 + sin1 * sin2 * sin3, -cos2 * sin1]
        away = [-(cos1 * cos3 * sin2 + sin1 * sin3), -(cos1 * sin2 * sin3 - cos3 * sin1), cos1 * cos2]
        return np.outer(places[0], down), np.outer(places[1], right), np.multiply(self.pose[0], away)
