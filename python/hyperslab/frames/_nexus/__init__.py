"""The one reader of NeXus files and Eiger master files.

`signal` finds the frames, and `detectors` the detectors that took them. From those, `validity` reads which
pixels count, and `placement` where they are.
"""

from .detectors import Catalog, Link
from .placement import read_placement
from .signal import find_signal
from .validity import FrameMask, Validity, ValidityReader

__all__ = ["Catalog", "FrameMask", "Link", "Validity", "ValidityReader", "find_signal", "read_placement"]
