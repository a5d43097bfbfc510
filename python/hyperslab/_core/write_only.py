"""New files in file objects that cannot be read. The engine reads what it wrote, so it gets a copy."""

import io
import os
import tempfile
from contextlib import suppress
from typing import IO

from .._args.urls import with_urls_shown

_IN_MEMORY_BYTES = 64 << 20


class Copy:
    """The file in a temporary place, under the name of its target."""

    def __init__(self, target: IO[bytes]) -> None:
        self._target = target
        self._copy = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (it lasts as this does)
        self.read, self.seek, self.tell = self._copy.read, self._copy.seek, self._copy.tell

    def write(self, data: bytes) -> int:
        return self._copy.write(data)

    def truncate(self, size: int) -> None:
        self._copy.truncate(size)

    def flush(self) -> None:
        """The copy need not outlast a crash."""

    def finish(self) -> None:
        """For when the engine has closed the file."""
        self._copy.close()

    def __del__(self) -> None:
        self.finish()

    def __repr__(self) -> str:
        return with_urls_shown(repr(self._target))


class _Mirrored(Copy):
    """A target that can seek gets each write at once, so its commits are those of any file."""

    def write(self, data: bytes) -> int:
        self._target.seek(self.tell())
        _write_all(self._target, data)
        self._target.flush()
        return super().write(data)

    def truncate(self, size: int) -> None:
        self._target.truncate(size)
        super().truncate(size)

    def fileno(self) -> int:
        return self._target.fileno()


class _Streamed(Copy):
    """Any other target gets the closed file."""

    def __init__(self, target: IO[bytes]) -> None:
        super().__init__(target)
        self._process = os.getpid()

    def finish(self) -> None:
        if not self._copy.closed and self._process == os.getpid():
            with self._copy:
                self.seek(0)
                while data := self.read(1 << 20):
                    _write_all(self._target, data)
            with suppress(AttributeError):
                self._target.flush()


def _write_all(target: IO[bytes], data: bytes) -> None:
    while data:
        count: int | None = target.write(data)
        if count == 0:
            raise OSError("the file object takes no more bytes")
        data = b"" if count is None else data[count:]


def is_write_only(source: object) -> bool:
    """Many objects give a wrong answer to `readable`, so a doubt is settled by reading."""
    if not hasattr(source, "write"):
        return False
    if not hasattr(source, "read"):
        return not hasattr(source, "readinto")
    if getattr(source, "mode", None) in ("wb", "ab", "xb") or not getattr(source, "readable", lambda: True)():
        try:
            source.read(0)
        except (OSError, ValueError, AttributeError, NotImplementedError):
            return True
    return False


def copy_for(target: IO[bytes], mode: str) -> Copy:
    """`mode` is the engine's."""
    name = with_urls_shown(repr(target))
    target.write(b"")  # A text file fails now, and not when all the work is done.
    size = _size_if_seekable(target)
    if mode in ("r", "r+") or (mode == "a" and size):
        raise io.UnsupportedOperation(f"{name} cannot be read, so it can only take a new file")
    if size is None:
        return _Streamed(target)
    if size and mode == "x":
        raise FileExistsError(f"{name}: the file is not empty")
    target.truncate(0)
    return _Mirrored(target)


def _size_if_seekable(target: IO[bytes]) -> int | None:
    # In append mode every write goes to the end, whatever the position.
    if "a" not in str(getattr(target, "mode", "")):
        with suppress(AttributeError, OSError, ValueError):
            target.seek(0, os.SEEK_END)
            target.truncate(size := target.tell())
            return size
    return None
