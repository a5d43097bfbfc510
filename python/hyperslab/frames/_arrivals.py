"""The frames of a scan that is being written, as they become whole. Nothing here takes a lock."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass

from .._args.types import PathLike
from .._core.dataset import Dataset
from .._core.file import File
from .._core.group import Group
from ._nexus import Catalog, Link, find_signal
from ._nexus.fields import field, most_rows, number, place
from ._nexus.signal import Signal, image_number, numbered_series
from ._part import Origin, Part
from ._wholeness import Progress


class NotYet(Exception):
    """What is needed has not been written. Its cause, if any, would be an error in a finished scan."""


@dataclass
class _Member:
    """The dataset that frames are coming from."""

    origin: Origin
    dataset: Dataset
    # The frames in those before it.
    before: int
    # Its first frames are known to be whole.
    whole: int = 0
    # The frame that was awaited when the scan's length was last read.
    declared_at: int | None = None

    def __post_init__(self) -> None:
        self.progress = Progress(self.dataset)

    def part(self, start: int, stop: int) -> Part:
        shape, names = self.dataset.shape, range(self.before + start, self.before + stop)
        return Part(self.dataset, shape[:-2], shape[-2:], range(start, stop), names, self.origin, "skip")

    @property
    def length(self) -> int:
        return math.prod(self.dataset.shape[:-2])


class Arrivals:
    def __init__(self, source: PathLike | Group | Dataset, start: int) -> None:
        if not isinstance(source, str | bytes | os.PathLike | Group | Dataset):
            raise TypeError(
                "A scan to follow is one path, or a group or dataset of hs.File(path, swmr=True); "
                f"not {type(source).__module__}.{type(source).__name__}"
            )
        self._source, self.done = source, start
        self._file: File | None = None
        self._member: _Member | None = None
        # The data files that are finished with, and their frames.
        self._index = self._before = 0
        self.declared: int | None = None
        # The signal, and how many links its group had before it was read.
        self._signal: Signal | None = None
        self._links = 0
        self._catalog = Catalog()

    def close(self) -> None:
        self._member = None
        if self._file is not None:
            self._file.close()

    def forget(self) -> None:
        """A copy that failed may be replaced by another file, and a search of half a file can go astray."""
        self._member = None
        if not self._index:
            self._signal = None

    @property
    def has_begun(self) -> bool:
        """Whether the file has ever opened."""
        return self._file is not None or isinstance(self._source, Group | Dataset)

    def start(self) -> Group | Dataset:
        if isinstance(self._source, Group | Dataset):
            self._source.file.refresh()
            return self._source
        if self._file is None:
            self._file = File(os.fsdecode(self._source), swmr=True)
        self._file.refresh()
        return self._file

    def next(self, now: float, *, is_last_look: bool) -> Part | None:
        """The whole frames from `done` on, which may be none. None if the scan has ended."""
        while True:
            member = self._member = self._member or self._open(self._index, self._before)
            member.dataset.refresh()
            at = self.done - member.before
            if at >= member.whole:
                member.whole = member.progress.whole(at, now, is_last_look)
            if at < member.whole:
                return member.part(at, member.whole)
            if not self._move_on(member, now, is_last_look):
                if member.declared_at != at:
                    self.declared, member.declared_at = self._declared(member), at
                return None if self.declared is not None and self.done >= self.declared else member.part(0, 0)

    def has_later_frames(self) -> bool:
        """Whether any are stored after the one that is awaited."""
        if (member := self._member) is not None and member.progress.has_frames_after(
            self.done - member.before
        ):
            return True
        for index in range(self._index + 1, 0 if self._signal is None else len(self._signal.names)):
            with suppress(NotYet, OSError):
                if self._open(index, 0).progress.has_begun():
                    return True
        return False

    def _open(self, index: int, before: int) -> _Member:
        start, link = self.start(), None
        dataset: Group | Dataset | None = start
        if isinstance(start, Group):
            signal = self._signal_with(index, start)
            link = Link(signal.group, signal.names[index])
            if isinstance(dataset := signal.group.get(link.name), Group):
                self.forget()
        if not isinstance(dataset, Dataset) or (link is None and index):
            raise NotYet
        if dataset.ndim < 3 or dataset.dtype.kind not in "biuf":
            raise ValueError(f"{place(dataset)} is not a stack of images of numbers")
        first_row = before // max(math.prod(dataset.shape[1:-2]), 1)
        return _Member(Origin(dataset, link, first_row=first_row), dataset, before)

    def _signal_with(self, index: int, start: Group) -> Signal:
        """A search opens every data file, so it is not repeated for a known series."""
        links = -1 if self._signal is None else len(self._signal.group)
        if self._signal is None or (links != self._links and len(self._signal.names) == 1):
            try:
                self._signal = find_signal(start)
            except ValueError as error:
                raise NotYet from error
        elif links != self._links:
            self._signal = numbered_series(self._signal.group)
        self._links = links
        if index >= len(self._signal.names):
            raise NotYet
        return self._signal

    def _move_on(self, member: _Member, now: float, is_last_look: bool) -> bool:
        """A data file is finished once the next has a frame. Gives whether there is more to look at."""
        if member.origin.link is None:
            return False
        try:
            following = self._open(self._index + 1, 0)
        except NotYet:
            return False
        if not following.progress.has_begun():
            return False
        # Its last frames may have come meanwhile.
        member.dataset.refresh()
        if (at := self.done - member.before) < member.length:
            member.whole = member.progress.ended(at, now, is_last_look)
            return at < member.whole
        first, next_first = image_number(member.dataset), image_number(following.dataset)
        if first is not None and next_first is not None and first + len(member.dataset) < next_first:
            return False
        self._index, self._before, self._member = self._index + 1, member.before + member.length, None
        return True

    def _declared(self, member: _Member) -> int | None:
        """How many frames the scan is to have."""
        dataset, link = member.dataset, member.origin.link
        per_row, counts = math.prod(dataset.shape[1:-2]), []
        is_only = link is None or not link.name.startswith("data_")
        if is_only and (rows := most_rows(dataset)) is not None:
            counts.append(rows * per_row)
        if link is not None:
            catalog = self._catalog
            for detector in catalog.detectors_of(dataset, catalog.routes(dataset, link)):
                images, triggers = (
                    field(detector.group, f"detectorSpecific/n{it}") for it in ("images", "trigger")
                )
                if images is not None and number(images) > 0:
                    counts.append(
                        int(number(images) * (1 if triggers is None else max(number(triggers), 1))) * per_row
                    )
        return min(counts, default=None)
