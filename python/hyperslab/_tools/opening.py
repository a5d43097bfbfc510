"""Opening what the tools may be given."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from .._args.types import FileLike
from .._args.urls import is_remote
from .._core import hooks
from .._core.file import File
from .._core.group import Group
from .._core.object import HLObject
from .._core.opening import source_of
from .._native import DamagedFileError, Handle, RangeSource


@contextmanager
def opened(source: FileLike | HLObject, path: str | None) -> Iterator[HLObject]:
    """The object at `path` in `source`, which is an open object or anything that `File` opens."""
    if isinstance(source, HLObject):
        yield source if path is None else cast(Group, source)[path]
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


def remote_file(handle: Handle) -> "hooks.remote.RemoteFile | None":
    """What a file that was opened by its URL is read through."""
    source = source_of(handle)
    return cast("hooks.remote.RemoteFile", source) if isinstance(source, RangeSource) else None


def stored_size(file: File) -> int:
    """Of a file that was opened by its path or URL."""
    remote = remote_file(file._node.handle)
    return os.path.getsize(file._source) if remote is None else remote.size


def stored_bytes(file: File, offset: int, count: int) -> bytes:
    """Of a file that was opened by its path or URL."""
    if (remote := remote_file(file._node.handle)) is not None:
        return remote.read(offset, count)
    with open(file._source, "rb") as stream:
        stream.seek(offset)
        return stream.read(count)
