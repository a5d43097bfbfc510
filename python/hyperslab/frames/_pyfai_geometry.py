"""Any detector that pyFAI can describe."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from .._args.types import Array, Shape
from . import _pose
from ._invalid import DECTRIS, Dummy
from ._keywords import Unit
from ._nexus import Placement, Validity

if TYPE_CHECKING:
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator

_T = TypeVar("_T")


@dataclass(frozen=True)
class PyfaiGeometry:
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

    @property
    def shape(self) -> Shape | None:
        known = self.integrator.detector.shape
        return None if known is None else tuple(map(int, known))

    @property
    def wavelength(self) -> float | None:
        return float(self.integrator.wavelength or 0) or None

    @property
    def circle(self) -> tuple[float, float]:
        """The range of the azimuth."""
        return (-180, 180) if self.integrator.chiDiscAtPi else (0, 360)

    @property
    def empty(self) -> float:
        """The result for a bin without pixels."""
        return float(self.integrator.empty)

    @property
    def dummy(self) -> Dummy | None:
        detector = self.integrator.detector
        return None if detector.dummy is None else Dummy(detector.dummy, detector.delta_dummy, wraps=True)

    @property
    def images(self) -> dict[str, Array]:
        own = {"dark": self.integrator.detector.darkcurrent, "flat": self.integrator.detector.flatfield}
        return {name: image for name, image in own.items() if image is not None}

    @property
    def is_mirrored(self) -> bool:
        """Whether the pixels' corners go round the other way."""
        return int(self.integrator.detector.orientation) in (2, 4)

    @property
    def nearest_solid_angle(self) -> float:
        """In steradians: what `solid_angles` are relative to."""
        return float(self.integrator.pixel1 * self.integrator.pixel2 / self.integrator.dist**2)

    def mask(self, *, has_other: bool) -> "Array | None":
        """pyFAI drops this for a caller's mask. That is harmless only for gaps that hold a Dectris marker."""
        detector = self.integrator.detector
        if detector.mask is None:
            return None
        mask: Array = np.asarray(detector.mask) != 0
        is_marked = has_other and self.dummy == DECTRIS
        return None if is_marked and np.array_equal(mask, np.asarray(detector.calc_mask()) != 0) else mask

    def gaps(self, shape: Shape) -> list[Array]:
        return [] if self.placement is None else [_pose.gaps(self.placement, shape)]

    def for_frames(self, shape: Shape) -> Self:
        """One that can give the arrays below. It is a copy, since pyFAI keeps them."""
        integrator = with_own_detector(self.integrator)
        # Without a shape, pyFAI ignores the detector's orientation in the first array that it computes.
        if integrator.detector.shape is None:
            integrator.detector.shape = shape
        if self.placement is not None:
            integrator.detector.set_pixel_corners(_pose.pixel_corners(self.placement, shape))
        return replace(self, integrator=integrator)

    def corners(self, unit: Unit) -> Array:
        """Their radii and azimuths, for `split_pixels`."""
        corners = self.integrator.corner_array(self.shape, unit.theirs, scale=False)
        if corners.shape[2] != 4:
            raise ValueError('Full splitting needs pixels with four corners; try method="bbox"')
        return np.ascontiguousarray(corners, np.float32)

    def solid_angles(self, order: bool) -> Array:
        if self.placement is not None:
            return _pose.solid_angles(self.placement, self.shape or ())
        return np.asarray(self.integrator.solidAngleArray(self.shape, order))

    def polarization(self, factor: float, angle: float) -> Array:
        return np.asarray(self.integrator.polarization(self.shape, factor, angle))


def with_own_detector(integrator: "AzimuthalIntegrator") -> "AzimuthalIntegrator":
    """A copy that caches arrays of its own. pyFAI's own copies lose settings, such as `empty`."""

    def clone(original: _T) -> _T:
        copy = object.__new__(type(original))
        for name, value in vars(original).items():
            vars(copy)[name] = value.copy() if isinstance(value, dict) else value
        return copy

    copy = clone(integrator)
    copy.detector = clone(integrator.detector)
    return copy
