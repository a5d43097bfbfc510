"""Opening what the tools may be given."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from .._args.urls import is_remote
from .._core.file import File
from .._core.object import HLObject
from .._native import DamagedFileError

Path: TypeAlias = str | os.PathLike[str]


@contextmanager
def opened(source: Any, path: str | None) -> Iterator[Any]:
    """The object at `path` in `source`, which is an open object or anything that `File` opens."""
    if isinstance(source, HLObject):
        start: Any = source
        yield start if path is None else start[path]
    else:
        with File(source) as file:
            yield file[path or "/"]


def open_remains(path: str) -> tuple[File, str | None]:
    """Also opens a local file that is cut short or that libhdf5 died with, and then says what is wrong."""
    try:
        return File(path), None
    except (DamagedFileError, BlockingIOError) as error:
        # A writer that is alive holds a lock, and its file is not damaged.
        if is_remote(path) or (isinstance(error, BlockingIOError) and "h5clear" not in str(error)):
            raise
        return File(path, swmr=True), str(error.strerror or error).removeprefix(f"{path}: ")


def stored_size(file: File) -> int:
    """Of a file that was opened by its path or URL."""
    source = file._source
    return os.path.getsize(source) if isinstance(source, str) else int(source.size)


def stored_bytes(file: File, offset: int, count: int) -> bytes:
    """Of a file that was opened by its path or URL."""
    source = file._source
    if not isinstance(source, str):
        return b"".join(data[start:stop] for data, start, stop in source.pieces(offset, count))
    with open(source, "rb") as stream:
        stream.seek(offset)
        return stream.read(count)
