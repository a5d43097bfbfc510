"""Reduces stacks of detector frames as they are decoded: in bounded memory, on all cores or on a cluster.

Every function takes a `Stack`, or anything that `Stack` takes, and these keywords:

- `out`: a dataset or an array that receives the results as they come. It may be in the source's file.
- `progress`: True or False for a bar, or a function of the frames done and their total. By default a terminal
  shows a bar after a second.
- `client`: a Dask client, whose workers each open the file and work on ranges of frames.

`reduce`, `project` and `integrate` leave out the pixels that the source's file masks and the values that it
declares invalid. They take `mask` for more pixels to leave out, and `raw=True` for the stored values.
"""

from ._integrate import Integrator, integrate
from ._map import map
from ._multi import MultiIntegrator
from ._project import Projector, project
from ._reduce import reduce
from ._results import Integration, Peaks
from ._stack import Stack

__all__ = [
    "Integration",
    "Integrator",
    "MultiIntegrator",
    "Peaks",
    "Projector",
    "Stack",
    "integrate",
    "map",
    "project",
    "reduce",
]
