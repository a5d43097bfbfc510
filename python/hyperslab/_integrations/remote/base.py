"""What every kind of file system answers to one request for a range of bytes."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from fsspec import AbstractFileSystem, asyn

from ..._args.urls import shown
from .pool import pool

PAST_THE_END = 416
_PASSING_STATUSES = frozenset({408, 421, 425, 429, 500, 502, 503, 504})
_LASTING_STATUSES = {
    401: PermissionError,
    403: PermissionError,
    404: FileNotFoundError,
    410: FileNotFoundError,
}


class Mirror(NamedTuple):
    """The request at the end of the redirects."""

    url: str
    headers: list[tuple[str, str]]


@dataclass(frozen=True)
class Version:
    size: int
    tag: str | None = None
    modified: float | str | None = None
    mirror: Mirror | None = field(default=None, repr=False, compare=False)

    def matches(self, other: "Version") -> bool:
        """By the best evidence that both have."""
        pairs = ((self.tag, other.tag), (self.modified, other.modified))
        return self.size == other.size and next((a == b for a, b in pairs if None not in (a, b)), True)


class Reply(NamedTuple):
    """It may hold less than was asked for, or more."""

    start: int
    data: bytes
    version: Version


# A range that begins past the end gets no more of an answer than this.
NOTHING = Reply(0, b"", Version(0))


class Refusal(OSError):
    """Asking again would not help."""


class Busy(ConnectionError):
    """The server has said when to ask again."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def timestamp(date: str | None) -> float | None:
    """Of a date in any of HTTP's three formats."""
    try:
        parsed = parsedate_to_datetime(date or "")
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def failure(status: int, headers: Mapping[str, str], message: str) -> OSError:
    """The error for a status. The names of the headers are looked up in lower case."""
    wait = headers.get("retry-after", "").strip()
    if wait.isascii() and wait.isdigit():
        return Busy(message, float(wait))
    if (until := timestamp(wait)) is not None:
        # The server's clock may differ from ours.
        return Busy(message, until - (timestamp(headers.get("date")) or time.time()))
    kind = ConnectionError if status in _PASSING_STATUSES else _LASTING_STATUSES.get(status, Refusal)
    return kind(message)


class Protocol(ABC):
    # By `time.monotonic`. One `Retry-After` holds for all requests for the file.
    not_before = float("-inf")

    def __init__(self, url: str, fs: AbstractFileSystem, path: str, options: dict[str, object]) -> None:
        self.url, self._fs, self._pid, self._path, self._options = url, fs, os.getpid(), path, options

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.url, self._fs, self._path, self._options)

    def __str__(self) -> str:
        return shown(self.url)

    @property
    def fs(self) -> AbstractFileSystem:
        if self._pid != os.getpid():
            # Its connections and its event loop belong to the parent.
            self._fs = type(self._fs)(*self._fs.storage_args, **self._fs.storage_options)
            self._pid = os.getpid()
        return self._fs

    def tag_of(self, version: Version) -> str | None:
        """A name that no other bytes ever have, if the file system gives one."""
        return None

    @abstractmethod
    def request(self, start: int, stop: int, known: Version | None) -> Reply:
        """`known` is the version that was opened, and None for the request that opens it."""


class Asynchronous(Protocol):
    def tag_of(self, version: Version) -> str | None:
        # Some servers make a tag from the time in seconds, so a fresh file may change under its tag.
        is_fresh = isinstance(version.modified, float) and time.time() - version.modified < 2
        return None if version.tag is None or is_fresh else repr((self.url, version))

    def request(self, start: int, stop: int, known: Version | None) -> Reply:
        reply: Reply = asyn.sync(self.fs.loop, self._request, start, stop, known)
        return reply

    @abstractmethod
    async def _request(self, start: int, stop: int, known: Version | None) -> Reply: ...


def outlive_main_thread() -> None:
    """fsspec's event loop looks up host names in a `ThreadPoolExecutor`, which ends with the main thread."""
    if not threading.main_thread().is_alive():
        # `set_default_executor` takes no other class, and by now that one cannot even be imported.
        with suppress(AttributeError):
            asyn.get_loop()._default_executor = pool("look-ups")
