"""Exactly the bytes asked for, all of one version of the file, in spite of short replies and failures."""

import random
import time

from .._native import FileChangedError
from .protocols import Protocol, Refusal, Reply, Version

_ATTEMPTS = 6
_FIRST_PAUSE_SECONDS = 0.05
_FINAL = (FileNotFoundError, PermissionError, IsADirectoryError)
_MISTAKES = (Refusal, TypeError, ValueError, NotImplementedError)


def request(protocol: Protocol, start: int, stop: int) -> Reply:
    """A reply that holds the byte at `start`, unless the file has none."""
    for attempt in range(_ATTEMPTS):
        if attempt:
            # At random, or all the requests that failed together would come back together.
            time.sleep(_FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * (0.5 + random.SystemRandom().random()))
        try:
            reply = protocol.request(start, stop)
        except _FINAL as error:
            raise next(kind for kind in _FINAL if isinstance(error, kind))(f"{protocol}: {error}") from error
        except _MISTAKES as error:
            raise OSError(f"{protocol}: {error}") from error
        except Exception as error:  # Each file system has classes of its own for a broken connection.
            failure = error
        else:
            if reply.start <= start < reply.start + len(reply.data) or start >= reply.version.size:
                return reply
            failure = OSError("the reply lacks the bytes that were asked for")
    cause = str(failure) or type(failure).__name__
    raise OSError(f"{protocol}: gave up after {_ATTEMPTS} attempts: {cause}") from failure


def check_version(protocol: Protocol, found: Version, expected: Version) -> None:
    if found != expected:
        raise FileChangedError(f"{protocol}: the file has changed on the server since it was opened")


def fetch(protocol: Protocol, version: Version, start: int, stop: int) -> bytes:
    parts = []
    while start < stop:
        reply = request(protocol, start, stop)
        check_version(protocol, reply.version, version)
        parts.append(reply.data[start - reply.start : stop - reply.start])
        start += len(parts[-1])
    return b"".join(parts)
