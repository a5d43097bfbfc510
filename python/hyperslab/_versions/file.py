"""Staging versions and finding them again."""

import datetime
import posixpath
import re
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TypeAlias, TypeVar

import numpy as np

from .._args.names import as_text
from .._args.types import Array
from .._core.atomic import in_one_commit
from .._core.file import File
from .._core.group import Group
from .._core.transactions import Transaction
from .._native import History
from . import times
from .committed import CommittedGroup
from .comparison import Region, chunk_differences
from .log import FIRST_VERSION, LogEntry, read_log
from .staging import StagedGroup
from .times import Time

_VERSIONS = "/_version_data/versions"
_Key: TypeAlias = str | int | np.integer | Time | datetime.date | None
_T = TypeVar("_T")


class VersionedHDF5File:
    """The versions in an open `File`. A writable file that has none gets an empty history.

    Index it by a version's name, by a tag, by a time or a date, or by position: 0 is the current version and
    -1 the one before. Text that is neither a name nor a tag may be a date or a time in ISO 8601.
    """

    __slots__ = ("_history", "f")

    def __init__(self, f: File) -> None:
        if not isinstance(f, File):
            raise TypeError(f"VersionedHDF5File needs a hyperslab.File, not {type(f)}")
        history = History.open(f._node)
        if history is None:
            if f.mode == "r":
                raise ValueError(f"{f.filename} has no versions")
            history = History.create(f._node, times.now())
        self.f = f
        self._history: History | None = history

    def __reduce__(self) -> tuple[object, ...]:
        if self.closed:
            raise TypeError("Cannot pickle a closed VersionedHDF5File")
        return type(self), (self.f,)

    def __dask_tokenize__(self) -> tuple[object, ...]:
        return "versions", self.f.__dask_tokenize__()

    @property
    def _open(self) -> History:
        if self._history is None:
            raise ValueError("The VersionedHDF5File is closed")
        return self._history

    @property
    def closed(self) -> bool:
        """Whether this object or its file has been closed."""
        return self._history is None or not self.f

    def close(self) -> None:
        """Ends the use of this object. The file stays open."""
        self._history = None

    @property
    def versions(self) -> list[str]:
        """The names of all versions, in alphabetical order."""
        return self._open.names()

    @property
    def current_version(self) -> str:
        """The name of the version from which positions count and the next version starts."""
        return self._open.current()

    @current_version.setter
    def current_version(self, name: str) -> None:
        self._open.set_current(name)

    @property
    def data_version_identifier(self) -> int:
        """The number that versioned-hdf5 gives the file's layout."""
        return int(self.f[_VERSIONS].attrs.get("data_version", 1))

    @data_version_identifier.setter
    def data_version_identifier(self, version: int) -> None:
        self.f[_VERSIONS].attrs["data_version"] = version

    def get_version_by_name(self, version: str) -> Group:
        """The version of that name. "" is the empty one from which all descend."""
        return CommittedGroup._of(self._open.by_name(version or FIRST_VERSION))

    def get_version_by_timestamp(self, timestamp: Time | datetime.date, exact: bool = False) -> Group:
        """The latest version up to that time, or to the end of that day in UTC.

        With `exact`, it must be of that very time or day.
        """
        first, last = times.span(timestamp)
        version = CommittedGroup._of(self._open.by_time(last, bool(exact) and first == last))
        if exact and version.attrs["timestamp"] < first:
            raise KeyError(f"There is no version of the day {timestamp}")
        return version

    def __getitem__(self, item: _Key) -> Group:
        if isinstance(item, str):
            try:
                return self.get_version_by_name(item)
            except KeyError:
                if (name := self._open.tagged(item)) is not None:
                    return self.get_version_by_name(name)
                if (time := times.parse(item)) is None:
                    if not re.match(r"\d+[-/.]\d+([-/.]\d|$)", item):
                        raise
                    forms = "a date is written as 2026-03-01, and a time as 2026-03-01T09:00+01:00"
                    raise KeyError(f'{self.f.filename} has no version "{item}"; {forms}') from None
            return self.get_version_by_timestamp(time)
        if item is None or isinstance(item, int | np.integer):
            position = int(item or 0)
            if not -(2**63) < position <= 0:
                raise IndexError(f"A position is 0 for the current version or negative, not {position}")
            return CommittedGroup._of(self._open.by_position(-position))
        if isinstance(item, Time | datetime.date):
            return self.get_version_by_timestamp(item)
        raise KeyError(f"{item!r} is not a name, a tag, a position or a time")

    def log(self) -> list[LogEntry]:
        """A dict for each version, oldest first: `name`, `timestamp`, `previous`, `message` and `tags`."""
        return in_one_commit(self.f._node, lambda: read_log(self.f[_VERSIONS], self.tags))

    @property
    def tags(self) -> dict[str, str]:
        """Each tag, and the name of its version."""
        return dict(self._open.tags())

    def tag(self, name: str, version: _Key = None) -> None:
        """Gives a version, by default the current one, a second name, which keeps it from being deleted."""
        with self._changing() as history:
            history.tag(name, posixpath.basename(as_text(self[version].name or "")))

    def delete_tag(self, name: str) -> None:
        """Deletes a tag. Its version stays."""
        with self._changing() as history:
            history.delete_tag(name)

    def __delitem__(self, name: str) -> None:
        if not (isinstance(name, str) and self._open.contains(name)):
            raise KeyError(f"There is no version {name!r}")
        with self._changing() as history:
            history.delete([name])

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (self._open.contains(name) or self._open.tagged(name) is not None)

    def __iter__(self) -> Iterator[str]:
        return iter(self.versions)

    def __repr__(self) -> str:
        if self.closed:
            return "<Closed VersionedHDF5File>"
        return f'<VersionedHDF5File object "{self.f.filename}" (mode {self.f.mode})>'

    def _changing(self) -> AbstractContextManager[History]:
        return self._transaction(nullcontext(self._open), is_exclusive=True)

    def _transaction(
        self, work: AbstractContextManager[_T], *, is_exclusive: bool
    ) -> AbstractContextManager[_T]:
        """A transaction that a failure rolls back only if the history has been left halfway.

        It gives the value of `work`. That runs inside it, so Ctrl-C leaves nothing open.
        """
        history, unfinished = self._open, None

        def is_whole() -> bool:
            return unfinished is None or history.unfinished() == unfinished

        @contextmanager
        def watched() -> Iterator[_T]:
            nonlocal unfinished
            unfinished = history.unfinished()
            with work as value:
                yield value
            if not is_whole():
                raise RuntimeError("A change to the history failed halfway, so all was rolled back")

        return Transaction(self.f._handle, watched(), is_whole, is_exclusive=is_exclusive)

    def stage_version(
        self,
        version_name: str | None,
        prev_version: str | None = None,
        make_current: bool = True,
        timestamp: Time | None = None,
        *,
        message: str | None = None,
    ) -> AbstractContextManager[Group]:
        """A `with` block that gives a copy of a version to change, and commits it as a new one.

        It starts from `prev_version`, a name or a tag: by default the current version, and from nothing if
        that is "". `message` says why the version was made, and shows in the `log`.

        An exception discards the version and nothing else. Like `File.flush()`, both ends of the block commit
        the file's other changes, unless it is inside a `File.transaction()`.
        """
        time = None if timestamp is None else times.time_text(timestamp)
        name = str(uuid.uuid4()) if version_name is None else version_name
        if message and "\0" in message:
            raise ValueError("A message cannot hold a NUL character")
        history = self._open

        @contextmanager
        def staging() -> Iterator[Group]:
            previous = history.current() if prev_version is None else prev_version or FIRST_VERSION
            if prev_version and not history.contains(previous):
                previous = history.tagged(previous) or previous
            stage, node = history.stage(name, previous, message)
            try:
                yield StagedGroup._at(node, "")
                history.commit(stage, time or times.now(), bool(make_current))
            except BaseException:
                # If this fails, the version stays unfinished and is rolled back instead.
                with suppress(Exception):
                    history.discard(stage)
                raise

        return self._transaction(staging(), is_exclusive=False)

    def rebuild_hashtables(self) -> None:
        """Computes every chunk's hash again, in one commit, and frees the chunks that no version uses."""
        with self._changing() as history:
            history.rehash(False)

    def rebuild_object_dtype_hashtables(self) -> None:
        """Like `rebuild_hashtables`, only for datasets of variable-length values."""
        with self._changing() as history:
            history.rehash(True)

    def get_diff(
        self, name: str, version1: str, version2: str
    ) -> dict[Region, tuple[Array | None, Array | None]]:
        """The chunks of a dataset that differ: for each tuple of slices, its values in the two versions.

        A side is None where that version stores no chunk of that extent.
        """
        old, new = self[version1][name], self[version2][name]
        return {
            region: (old[region] if in_old else None, new[region] if in_new else None)
            for region, in_old, in_new in chunk_differences(old, new)
        }
