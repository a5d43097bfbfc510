"""Waits for a scan's frames, and has them integrated in order."""

import math
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from .._args.types import Array, PathLike
from .._core.dataset import Dataset
from .._core.file import File
from .._core.group import Group
from .._native import DamagedFileError, FileChangedError
from ._arrivals import Arrivals, NotYet
from ._monitor import MonitorLike, as_numbers, find_monitor
from ._nexus import Catalog, find_signal
from ._nexus.fields import place
from ._part import Part
from ._results import Integration
from ._run import split

LiveSource: TypeAlias = PathLike | Group | Dataset
_T = TypeVar("_T")

_POLL_SECONDS = 0.005
# A look at a scan that has paused may take this share of a core.
_BUSY_SHARE = 0.25
_LONGEST_POLL_SECONDS = 0.05


def follow(
    source: LiveSource,
    prepare: Callable[[Part], None],
    integrate: Callable[[Part, "Array | None"], Integration],
    result_bytes: int,
    monitor: MonitorLike,
    start: int,
    timeout: float | None,
) -> Iterator[Integration]:
    """`integrate` takes frames and their monitor values. `prepare` takes an empty part, before those."""
    patience, watcher = math.inf if timeout is None else timeout, _Monitor(monitor)
    with closing(Arrivals(source, start)) as arrivals:
        last_frame, most, is_prepared = time.monotonic(), None, False
        while True:
            looked, result, failure, count = time.monotonic(), None, None, 0
            is_last_look = looked - last_frame >= patience
            try:
                if (waiting := arrivals.next(looked, is_last_look=is_last_look)) is None:
                    return
                if len(waiting):
                    part, values = watcher.of(next(split(waiting[:most], result_bytes)), is_last_look)
                    count = len(part)
                    result, most = integrate(part, values), None
                elif arrivals.done == start and not is_prepared:
                    is_prepared = True
                    prepare(waiting)
            except NotYet as error:
                failure = error.__cause__
            except FileNotFoundError as error:
                if arrivals.has_begun:
                    raise
                failure = error
            except (DamagedFileError, FileChangedError) as error:
                # A file that is being created or copied looks damaged.
                failure = None if arrivals.has_begun and _is_unfinished(error) else error
                if count > 1:
                    most = count // 2
                    continue
                arrivals.forget()
            if result is not None:
                arrivals.done += count
                yield result
                last_frame = time.monotonic()
            elif not is_last_look:
                spent = time.monotonic() - looked
                time.sleep(min(max(_POLL_SECONDS, spent / _BUSY_SHARE - spent), _LONGEST_POLL_SECONDS))
            elif failure is not None:
                raise failure
            else:
                if arrivals.has_later_frames():
                    message = f"Frame {arrivals.done} never came, so the later frames that did have no curves"
                    warnings.warn(message, RuntimeWarning, stacklevel=2)
                return


def opened_when_there(
    path: str, name: str | None, timeout: float, read: Callable[[File], _T]
) -> tuple[File, _T]:
    """A live file, once it has the dataset or group of that name, or else says where its frames will be.

    `read` is tried until it finds its part of the file copied, and its result is given too.
    """
    deadline = time.monotonic() + timeout
    while True:
        has_frames = False
        try:
            with ExitStack() as undo:
                file = undo.enter_context(File(path, swmr=True))
                if isinstance(start := file[name or "/"], Group):
                    find_signal(start)
                has_frames = True
                found = read(file)
                undo.pop_all()
                return file, found
        except (FileNotFoundError, DamagedFileError, FileChangedError, KeyError, ValueError) as error:
            is_final = has_frames and not isinstance(error, DamagedFileError | FileChangedError)
            if is_final or not time.monotonic() < deadline:
                raise
        time.sleep(_LONGEST_POLL_SECONDS)


def _is_unfinished(error: OSError) -> bool:
    return any(words in str(error) for words in ("cut short", "it is empty", "pass the end of the file"))


class _Monitor:
    """The values may come later than their frames."""

    def __init__(self, monitor: MonitorLike) -> None:
        self._path: str | None = None
        self._dataset: Dataset | None = None
        self._values: Array | None = None
        if isinstance(monitor, str | bytes | os.PathLike):
            self._path = os.fsdecode(monitor)
        elif isinstance(monitor, Dataset):
            self._dataset = monitor
        elif monitor is not None:
            self._values = as_numbers(monitor)

    def of(self, part: Part, is_last_look: bool) -> tuple[Part, "Array | None"]:
        """The first frames that have their values, and those."""
        names = part.names or range(0)
        if self._values is not None:
            # The scan's length is not known, so nothing would tell values for its rows from those for frames.
            if math.prod(part.scan_shape[1:]) > 1 and self._values.shape[1:] != part.scan_shape[1:]:
                raise ValueError(
                    f"monitor has the shape {self._values.shape}, and needs {part.scan_shape[1:]} values for "
                    f"each row of {part.place}"
                )
            if names.start >= self._values.size:
                raise ValueError(f"monitor has {self._values.size} values, and the scan has more frames")
            values = self._values.flat[names.start : names.stop]
            return part[: len(values)], values
        if self._dataset is None and self._path is not None:
            try:
                self._dataset = find_monitor(self._path, part, Catalog())
            except (KeyError, FileNotFoundError) as error:
                raise NotYet from error
            frames = part.origin.dataset
            if part.origin.link is None and frames is not None and frames.file != self._dataset.file:
                raise ValueError(
                    f"The monitor {place(self._dataset)} is for the whole scan, and {part.place} may be only "
                    "a part of it; follow the master file"
                )
        if (dataset := self._dataset) is None:
            return part, None
        dataset.refresh()
        per_row, own = math.prod(part.scan_shape[1:]), math.prod(dataset.shape[1:])
        if not dataset.ndim or own not in (1, per_row):
            raise ValueError(f"The monitor {place(dataset)} does not have a row for each of {part.place}")
        first = names.start // per_row
        rows = as_numbers(dataset[first : max(first + 1024, names.stop // per_row + 1)]).reshape(-1, own)
        values = np.repeat(rows.ravel(), per_row // own)[names.start - first * per_row :]
        # The fill value is a reading only if a later one has come.
        is_read = ~np.isclose(values, float(dataset.fillvalue), 0, 0, equal_nan=True)
        count = min(len(part), np.flatnonzero(is_read).max(initial=-1) + 1)
        if not (count := min(len(part), len(values)) if is_last_look else count):
            raise NotYet from ValueError(f"The monitor {place(dataset)} has no value for frame {names.start}")
        return part[:count], values[:count]


def after(results: Iterator[Integration], last: Array, owner: str) -> Iterator[Integration]:
    """For a run that resumes one frame early: checks that its curve is still `last`, and drops it."""
    if (first := next(results, None)) is None:
        raise ValueError(f"{owner} holds curves of another scan: this one does not have as many frames")
    if not np.allclose(first.intensity[0], last, 1e-5, 0, equal_nan=True):
        raise ValueError(f"{owner} holds curves of another scan, or of other settings")
    if len(first.intensity) > 1:
        yield _without_first(first)
    yield from results


def _without_first(result: Integration) -> Integration:
    arrays = {name: getattr(result, name) for name in ("intensity", "sigma", "frames", "monitor")}
    result = replace(result, **{name: array[1:] for name, array in arrays.items() if array is not None})
    if (peaks := result.peaks) is None:
        return result
    rest = slice(peaks.count[0], None)
    peaks = replace(peaks, count=peaks.count[1:], index=peaks.index[rest], intensity=peaks.intensity[rest])
    return replace(result, peaks=peaks)


def committing(
    results: Iterator[Integration], out: Dataset, sigma_out: Dataset | None
) -> Iterator[Integration]:
    for result in results:
        # `out` tells where to resume, so it grows last.
        for target, values in ((sigma_out, result.sigma), (out, result.intensity)):
            if target is not None:
                start = len(out)
                target.resize(start + len(values), axis=0)
                target[start:] = values
                if target is out or target.file != out.file:
                    target.flush()
        yield result
