"""Exactly the bytes asked for, all of one version of the file, in spite of short replies and failures."""

import random
import time

import tenacity

from ..._args.urls import scrubbed, shown
from ..._native import FileChangedError
from .base import Busy, Protocol, Refusal, Reply, Version, outlive_main_thread

_ATTEMPTS = 6
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_WAIT_SECONDS = 120
_FINAL = (FileNotFoundError, PermissionError, IsADirectoryError)
_MISTAKES = (Refusal, TypeError, ValueError, NotImplementedError)


def explained(
    error: Exception, url: str, kinds: tuple[type[Exception], ...] = (), lead: str = ""
) -> Exception:
    """An error to raise outside the `except` block, as the original may hold the URL and must not be chained.

    It is an `OSError`, unless the original is of one of the `kinds`.
    """
    kinds = (*_FINAL, *kinds)
    kind = next((kind for kind in kinds if isinstance(error, kind)), OSError)
    cause = scrubbed(str(error), url)
    if not cause or cause in shown(url):
        cause = type(error).__name__
    return kind(f"{shown(url)}: {lead}{cause}")


def request(protocol: Protocol, start: int, stop: int, known: Version | None) -> Reply:
    """A reply that holds the byte at `start`, unless the file has none or is not the known version."""
    retrying = tenacity.Retrying(
        # Each file system has classes of its own for a broken connection.
        retry=tenacity.retry_if_exception_type() & tenacity.retry_if_not_exception_type(_FINAL + _MISTAKES),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        wait=_pause,
        sleep=time.sleep,
        reraise=True,
    )
    try:
        return retrying(_attempt, protocol, start, stop, known)
    except _FINAL + _MISTAKES as error:
        safe = explained(error, protocol.url)
    except Exception as error:
        safe = explained(error, protocol.url, lead=f"gave up after {_ATTEMPTS} attempts: ")
    raise safe


def _pause(state: tenacity.RetryCallState) -> float:
    """At random, or the requests that failed together would come back together.

    tenacity's own random waits would disturb a program that has seeded `random`.
    """
    return tenacity.wait_exponential(_FIRST_PAUSE_SECONDS)(state) * random.SystemRandom().uniform(0.5, 1.5)


def _attempt(protocol: Protocol, start: int, stop: int, known: Version | None) -> Reply:
    if (wait := protocol.not_before - time.monotonic()) > 0:
        time.sleep(wait)
    outlive_main_thread()
    try:
        reply = protocol.request(start, stop, known)
    except Busy as busy:
        if busy.seconds > _LONGEST_WAIT_SECONDS:
            raise Refusal(f"try again in {busy.seconds:.0f} s: {busy}") from None
        protocol.not_before = max(protocol.not_before, time.monotonic() + busy.seconds)
        raise
    has_changed = known is not None and not reply.version.matches(known)
    if reply.start <= start < reply.start + len(reply.data) or start >= reply.version.size or has_changed:
        return reply
    raise OSError("the reply lacks the bytes that were asked for")


def check_version(protocol: Protocol, found: Version, expected: Version) -> None:
    if not found.matches(expected):
        raise FileChangedError(f"{protocol}: the file has changed on the server since it was opened")


def fetch(protocol: Protocol, version: Version, start: int, stop: int) -> bytes:
    parts = []
    while start < stop:
        reply = request(protocol, start, stop, version)
        check_version(protocol, reply.version, version)
        parts.append(reply.data[start - reply.start : stop - reply.start])
        start += len(parts[-1])
    return b"".join(parts)
