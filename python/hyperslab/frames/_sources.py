"""The arrays behind each way to name a source."""

import os
from dataclasses import dataclass, field, replace

import numpy as np

from .._args.types import PathLike
from .._core.dataset import Dataset
from .._core.file import File
from .._core.group import Group
from .._core.views import View
from ._h5py import h5py_dataset, origin_of
from ._missing import SKIP_ADVICE
from ._nexus import Link, find_signal
from ._nexus.fields import place
from ._part import Origin
from ._types import ArraySource


@dataclass
class Source:
    """Arrays that follow one another along their first axis, but for the files that are absent."""

    # Each with the rows before it, if those are known.
    arrays: list[tuple[ArraySource, Origin, int | None]]
    rows: int | None
    missing: list[str] = field(default_factory=list)


def resolve(source: ArraySource | Group | PathLike, skip_missing: bool, opened: list[File]) -> Source:
    """The files that it opens are added to `opened`."""
    if isinstance(source, str | bytes | os.PathLike):
        opened.append(File(source))
        found = _signal(opened[-1], skip_missing)
        # A data file that is open for writing is the caller's.
        files = (origin.dataset.file for _, origin, _ in found.arrays if origin.dataset is not None)
        opened += (file for file in files if file.mode == "r")
        return found
    if isinstance(source, Group):
        return _signal(source, skip_missing)
    _check_numbers(source)
    return Source([(source, _origin(source, opened), 0)], source.shape[0])


def _signal(group: Group, skip_missing: bool) -> Source:
    signal, found = find_signal(group), Source([], 0)
    for member in signal.members():
        found.rows = None if member.first is None or member.length is None else member.first + member.length
        if member.dataset is not None:
            _check_numbers(member.dataset)
            origin = Origin(member.dataset, Link(signal.group, member.name), first_row=member.first)
            found.arrays.append((member.dataset, origin, member.first))
            continue
        name, cause = signal.absence(member.name)
        if not skip_missing:
            raise FileNotFoundError(f"{cause}; to go on without it, {SKIP_ADVICE}")
        found.missing.append(name)
        found.rows = None  # The last file is seldom full.
    if not found.arrays:
        raise FileNotFoundError(
            f"{place(signal.group)}: every data file is missing: {', '.join(found.missing)}"
        )
    found.arrays = [(array, replace(origin, rows=found.rows), first) for array, origin, first in found.arrays]
    return found


def _origin(array: ArraySource, opened: list[File]) -> Origin:
    if isinstance(array, Dataset | View):
        return Origin(Dataset._of(array._node), rows=array.shape[0])
    theirs = h5py_dataset(array)
    return Origin() if theirs is None else origin_of(theirs, opened)


def _check_numbers(array: ArraySource) -> None:
    if not (hasattr(array, "shape") and hasattr(array, "dtype") and hasattr(array, "__getitem__")):
        raise TypeError(f"Expected a dataset, an array or a master file, not {type(array).__name__}")
    if isinstance(array, np.ndarray) and hasattr(array, "mask"):
        raise TypeError("A masked array's mask would be ignored; pass its data, and the mask as mask")
    if np.dtype(array.dtype).kind not in "biuf":
        raise TypeError(f"Frames must hold integers or floats, not {array.dtype}")
    if not array.shape:
        raise ValueError("A scalar or empty dataset has no frames")
