"""The value by which each frame's curve is divided."""

import math
import os
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._args.types import Array
from .._core.dataset import Dataset
from .._core.group import Group
from ._nexus import Catalog
from ._nexus.fields import declared, numbers, place
from ._part import Part
from ._stack import Stack

MonitorLike: TypeAlias = "ArrayLike | str | None"


def monitor_values(monitor: MonitorLike, stack: Stack) -> "Array | None":
    """One for each frame, along one axis."""
    if monitor is None:
        return None
    if isinstance(monitor, str | bytes | os.PathLike):
        catalog, read, runs = Catalog(), dict[Dataset, Array](), [np.empty(0)]
        for part in stack._chosen():
            if (found := find_monitor(os.fsdecode(monitor), part, catalog)) not in read:
                read[found] = numbers(found)
            runs.append(read[found][_places(found, part)])
        return np.concatenate(runs, dtype=float)
    values, scan = as_numbers(monitor), stack.scan_shape
    if values.ndim and values.shape == scan[: values.ndim]:
        # As for threshold channels, which share their exposure.
        return np.repeat(values.ravel(), math.prod(scan[values.ndim :]))
    if values.size != len(stack) or np.squeeze(values).ndim > 1:
        raise ValueError(f"monitor has the shape {values.shape}, and needs a value for each of {scan} frames")
    return values.ravel()


def as_numbers(monitor: ArrayLike) -> Array:
    if (values := np.asanyarray(monitor)).dtype.kind not in "iuf":
        raise TypeError(f"monitor must hold numbers, not {values.dtype}")
    return np.ma.filled(values.astype(float), np.nan)


def find_monitor(path: str, part: Part, catalog: Catalog) -> Dataset:
    """In the master file that led to the frames, or in their own. An NXmonitor stands for its data."""
    if (frames := part.origin.dataset) is None:
        raise ValueError(f"The monitor {path} is a path, and these frames are not from a file")
    files = [route[0].group for route in catalog.routes(frames, part.origin.link)] or [frames.file]
    for file in files:
        found = declared(file, path)
        found = declared(found, "data") if isinstance(found, Group) else found
        if isinstance(found, Dataset):
            return found
    raise KeyError(f"{files[0].file.filename} has no dataset {path}, which is to be the monitor")


def _places(monitor: Dataset, part: Part) -> Array:
    """Of the part's frames among the monitor's values: one for each frame, or for each row of the scan."""
    if not part.scan_shape and monitor.size == 1:
        return np.zeros(1, int)
    moment, per_row = part.moment, math.prod(part.scan_shape[1:])
    if not moment.runs:
        raise ValueError(f"{place(monitor)}: the numbers of the frames in {part.place} are not known")
    run = moment.runs[0]
    frames = np.arange(run.start, run.stop, run.step)
    if monitor.size == moment.total or (moment.total is None and per_row == 1 and frames[-1] < monitor.size):
        return frames
    if monitor.size == part.origin.rows:
        return frames // per_row
    raise ValueError(
        f"The monitor {place(monitor)} has {monitor.size} values, for {moment.total or 'more'} frames; "
        "pass the right ones as an array"
    )
