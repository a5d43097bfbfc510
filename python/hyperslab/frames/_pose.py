"""A detector's panels as a pyFAI geometry.

pyFAI's three axes are -y, -x and z of NeXus. So a detector that faces the beam has no rotation, and the
azimuth is 0 along a row, and 90 degrees down a column.
"""

import math

import numpy as np

from .._args.types import Array, Shape
from ._nexus import Panel, Placement

_FROM_NEXUS = np.array([[0.0, -1, 0], [-1, 0, 0], [0, 0, 1]])
# The cosine of an angle that is a right one, in a file of six digits.
_SQUARE = 2e-6
# A pixel's corners in pyFAI's order, as steps in rows and columns.
_AROUND = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def _is_mirrored(panel: Panel) -> bool:
    """Whether the sample sees it from behind."""
    return bool(np.cross(panel.slow, panel.fast) @ panel.corner > 0)


def _axes(panel: Panel) -> Array:
    """As rows: those of the panel's plane, and the one that points away from the sample."""
    fast, normal = _FROM_NEXUS @ panel.fast, _FROM_NEXUS @ np.cross(panel.slow, panel.fast)
    axes = np.array([np.cross(fast, normal), fast, normal])
    axes[[0, 2]] *= 1 if _is_mirrored(panel) else -1
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))


def is_plain(placement: Placement) -> bool:
    """Whether the six numbers of a .poni file tell all."""
    panel, *others = placement.panels
    cosine = np.dot(panel.slow, panel.fast) / math.hypot(*panel.slow) / math.hypot(*panel.fast)
    return not others and not _is_mirrored(panel) and abs(cosine) < _SQUARE


def first_plane(placement: Placement) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The six numbers of a .poni file for the first panel, and the size of its pixels."""
    panel = placement.panels[0]
    axes = _axes(panel)
    along, across, distance = (axes @ _FROM_NEXUS @ panel.corner).tolist()
    # pyFAI's rotation is Rz(rot3) Ry(-rot2) Rx(-rot1), and has these axes as its columns.
    rot3 = math.atan2(axes[0, 1], axes[0, 0]) if math.hypot(*axes[0, :2]) > 1e-12 else 0.0
    cos, sin = math.cos(rot3), math.sin(rot3)
    rest = axes @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    rot1, rot2 = math.atan2(rest[2, 1], rest[1, 1]), math.atan2(rest[0, 2], rest[0, 0])
    sizes = math.hypot(*panel.slow), math.hypot(*panel.fast)
    return tuple(value + 0.0 for value in (distance, -along, -across, rot1, rot2, rot3)), sizes


def _regions(placement: Placement, shape: Shape) -> list[tuple[Panel, tuple[slice, ...]]]:
    regions = []
    for panel in placement.panels:
        ends = np.add(panel.start, panel.size or shape)
        if min(panel.start) < 0 or np.any(ends > shape):
            raise ValueError(
                f"A module with the data_origin {panel.start} and the data_size {panel.size} does not fit "
                f"frames of shape {shape}"
            )
        regions.append((panel, tuple(map(slice, panel.start, ends.tolist()))))
    return regions


def gaps(placement: Placement, shape: Shape) -> Array:
    """True for the pixels that no panel has."""
    mask = np.ones(shape, bool)
    for _, region in _regions(placement, shape):
        mask[region] = False
    return mask


def pixel_corners(placement: Placement, shape: Shape) -> Array:
    """For `Detector.set_pixel_corners`, in the plane of `first_plane`."""
    first = placement.panels[0]
    to_plane = (_axes(first) @ _FROM_NEXUS)[[2, 0, 1]]
    corners = np.empty((*shape, 4, 3), np.float32)
    # Gaps continue the first panel, so that they have a place.
    whole = [(first, tuple(slice(0, extent) for extent in shape))] * (len(placement.panels) > 1)
    for panel, region in whole + _regions(placement, shape):
        slow, fast = to_plane @ panel.slow, to_plane @ panel.fast
        rows, columns = (np.arange(part.start, part.stop) for part in region)
        origin = to_plane @ (panel.at(0, 0) - first.corner)
        # pyFAI finds the pixels on the azimuth's cut by the way that their corners go round.
        for number, (down, right) in enumerate(_AROUND[::-1] if _is_mirrored(panel) else _AROUND):
            corners[(*region, number)] = (
                origin + (rows + down)[:, None, None] * slow + (columns + right)[:, None] * fast
            )
    # Rounding must not make a flat detector seem bent.
    corners[..., 0][np.abs(corners[..., 0]) < 1e-12] = 0
    return corners


def solid_angles(placement: Placement, shape: Shape) -> Array:
    """Relative to a pixel of the first panel at its nearest. pyFAI takes all panels to be as far as that."""
    angles, first = np.zeros(shape), placement.panels[0]
    for panel, region in _regions(placement, shape):
        rows, columns = (np.arange(part.start, part.stop) + 0.5 for part in region)
        centers = panel.at(0, 0) + rows[:, None, None] * panel.slow + columns[:, None] * panel.fast
        volume = abs(np.cross(panel.slow, panel.fast) @ panel.corner)
        angles[region] = volume / np.linalg.norm(centers, axis=-1) ** 3
    distance = _axes(first)[2] @ _FROM_NEXUS @ first.corner
    return np.asarray(angles * distance**2 / math.hypot(*first.slow) / math.hypot(*first.fast))
