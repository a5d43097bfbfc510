"""fsspec's `simplecache::`, `filecache::` and `blockcache::`, which keep a copy on the local disk."""

import hashlib
import os
import zlib
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from fsspec import AbstractFileSystem

from .base import NOTHING, Protocol, Reply, Version

_BLOCK = 1 << 20
_CHECKSUM_BYTES = 4


class _LocalCopy(NamedTuple):
    path: str
    size: int
    modified: int

    @classmethod
    def at(cls, path: str) -> "_LocalCopy":
        status = os.stat(path)
        return cls(path, status.st_size, status.st_mtime_ns)


@lru_cache(64)
def _digest(copy: _LocalCopy) -> str:
    with open(copy.path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class WholeFileCache(Protocol):
    """fsspec downloads the file, unless it has it already. Reading then needs no server."""

    def __init__(
        self, url: str, fs: AbstractFileSystem, path: str, origin: Protocol, digest: str | None = None
    ) -> None:
        super().__init__(url, fs, path, {})
        self._origin, self._expected_digest = origin, digest
        self._copy: _LocalCopy | None = None

    def __reduce__(self) -> tuple[object, ...]:
        # Another process may download the file anew, so only the contents tell whether it has this version.
        digest = self._expected_digest or (self._copy and _digest(self._copy))
        return type(self), (self.url, self._fs, self._path, self._origin, digest)

    def request(self, start: int, stop: int, known: Version | None) -> Reply:
        copy = self._copy = self._copy or self._download()
        with open(copy.path, "rb") as file:
            file.seek(start)
            data = file.read(stop - start)
        expected = self._expected_digest
        is_same = _LocalCopy.at(copy.path) == copy and (expected is None or expected == _digest(copy))
        return Reply(start, data, Version(copy.size)) if is_same else NOTHING

    def _download(self) -> _LocalCopy:
        fs = self.fs
        was_cached = fs._check_file(self._path)
        try:
            with fs.open(self._path, "rb") as file:
                return _LocalCopy.at(file.name)
        except BaseException as error:
            if not was_cached:
                # fsspec would take what it has got so far for the whole file.
                with suppress(FileNotFoundError):
                    os.remove(os.path.join(fs.storage[-1], fs.hash_name(fs._strip_protocol(self._path))))
                if isinstance(error, Exception):
                    # It also calls a file missing whose server is busy or refuses it.
                    self._origin.request(0, 1, None)
                    raise ConnectionError(str(error) or type(error).__name__) from error
            raise


class BlockCache(Protocol):
    """Keeps the blocks of each version apart. fsspec's own would mix old blocks with new ones."""

    def __init__(self, url: str, fs: AbstractFileSystem, path: str, origin: Protocol) -> None:
        super().__init__(url, fs, path, {})
        self._origin, self._folder = origin, Path(fs.storage[-1])

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.url, self._fs, self._path, self._origin)

    def request(self, start: int, stop: int, known: Version | None) -> Reply:
        version = self._origin.request(0, 1, known).version if start == 0 or known is None else known
        if version.tag is None and version.modified is None:  # Nothing would tell old blocks from new ones.
            return self._origin.request(start, stop, known)
        start -= start % _BLOCK
        key = hashlib.sha256(repr((self._origin.url, version, start)).encode()).hexdigest()
        with suppress(FileNotFoundError):
            stored = (self._folder / key).read_bytes()
            if stored[:_CHECKSUM_BYTES] == _checksum(data := stored[_CHECKSUM_BYTES:]) and data:
                return Reply(start, data, version)
        data, stop = b"", min(start + _BLOCK, version.size)
        while (at := start + len(data)) < stop:
            reply = self._origin.request(at, stop, version)
            if not (reply.version.matches(version) and reply.start <= at < reply.start + len(reply.data)):
                return reply._replace(data=b"")
            data += reply.data[at - reply.start : stop - reply.start]
        # A full disk only costs another request. The checksum tells a block that is not whole.
        with suppress(OSError), open(self._folder / key, "wb", opener=partial(os.open, mode=0o600)) as file:
            file.writelines((_checksum(data), data))
        return Reply(start, data, version)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)
