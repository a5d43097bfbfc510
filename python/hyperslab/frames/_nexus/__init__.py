"""The one reader of NeXus files and Eiger master files.

`signal` finds the frames, and `detectors` the detectors that took them. From those, `validity` reads which
pixels count, and `placement` where they are, by `transformations` or as `facing` the beam.
"""

from .detectors import Catalog, Detector, Link
from .placement import Panel, Placement, read_placement
from .signal import find_signal
from .transformations import Moment
from .validity import FrameMask, Validity, ValidityReader

__all__ = [
    "Catalog",
    "Detector",
    "FrameMask",
    "Link",
    "Moment",
    "Panel",
    "Placement",
    "Validity",
    "ValidityReader",
    "find_signal",
    "read_placement",
]
