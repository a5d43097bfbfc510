"""Frames that were never written, or whose source is absent."""

import os
from collections.abc import Iterator
from dataclasses import replace

from .. import _native
from .._core.dataset import Dataset
from .._core.links import ExternalLink
from ._h5py import catch_up, is_all_stored
from ._part import Part

SKIP_ADVICE = 'use hs.frames.Stack(source, missing="skip") or --skip-missing'


def _gaps(part: Part) -> tuple[list[str], list[range]]:
    """The absent files, and the places of the missing frames within the part."""
    dataset, numbers = part.origin.dataset, part.numbers
    if part.origin.obstacle and part.missing == "raise" and numbers and not is_all_stored(part.array):
        raise ValueError(
            f"The missing frames of {part.origin.obstacle} cannot be told; open it with hs.File. "
            'With missing="fill", the fill value counts as data'
        )
    if dataset is None or part.missing != "raise" or not numbers:
        return [], []
    names, runs = _native.missing_frames(dataset._node, len(part.scan_shape), numbers[0], numbers[-1] + 1)
    places = (range(*(len(range(numbers.start, edge, numbers.step)) for edge in run)) for run in runs)
    return [_file_of(dataset, os.fsdecode(name)) for name in names], list(filter(None, places))


def _file_of(virtual: Dataset, source: str) -> str:
    """A source in the dataset's own file is often a link to a data file."""
    link = virtual.file.get(source, getlink=True) if source.startswith("/") else None
    return link.filename if isinstance(link, ExternalLink) else source


def refuse_missing(parts: list[Part]) -> None:
    catch_up(parts)
    for part in parts:
        gaps = _gaps(part)[1]
        if not gaps:
            continue
        first, count = gaps[0].start, sum(map(len, gaps))
        which = f"frame {part.numbers[first]}" + (f" and {count - 1} more" if count > 1 else "")
        if absent := _gaps(part[first : first + 1])[0]:
            cause = f"cannot be read, because {', '.join(absent)} is missing"
            raise FileNotFoundError(f"{part.place}: {which} {cause}; to go on without, {SKIP_ADVICE}")
        raise ValueError(
            f"{part.place}: {which} {'were' if count > 1 else 'was'} never written; to go on without, "
            f'{SKIP_ADVICE}. With missing="fill", the fill value counts as data'
        )


def present_runs(part: Part, absent: list[str]) -> Iterator[Part]:
    """The runs of frames that are there. The files that are not are added to `absent`."""
    if part.missing != "raise":
        yield part
        return
    names, gaps = _gaps(part)
    absent += names
    edges = [0, *(edge for gap in gaps for edge in (gap.start, gap.stop)), len(part)]
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        if start < stop:
            yield replace(part[start:stop], missing="skip")
