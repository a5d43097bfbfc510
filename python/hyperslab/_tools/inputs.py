"""What the tools read: opening it, and keeping an output from replacing it, however either is spelt."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeAlias, cast

from .._args.types import FileLike
from .._args.urls import is_remote
from .._core import hooks
from .._core.file import File
from .._core.group import Group
from .._core.object import HLObject
from .._core.opening import source_of
from .._native import DamagedFileError, Handle, RangeSource
from .other_files import local_paths, user_of

# What `File` takes; or an open object, which stands for its file and all the files that this names.
Input: TypeAlias = FileLike | HLObject

_COMPARED_BYTES = 4096


@contextmanager
def opened(source: Input, path: str | None) -> Iterator[HLObject]:
    """The object at `path` in `source`, which is an open object or anything that `File` opens."""
    if isinstance(source, HLObject):
        yield source if path is None else cast(Group, source)[path]
    else:
        with File(source) as file:
            yield file[path or "/"]


def open_even_if_damaged(path: str) -> tuple[File, str | None]:
    """Also opens a local file that is cut short or that libhdf5 died with, and then says what is wrong."""
    try:
        return File(path), None
    except (DamagedFileError, BlockingIOError) as error:
        # A writer that is alive holds a lock, and its file is not damaged.
        if is_remote(path) or (isinstance(error, BlockingIOError) and "h5clear" not in str(error)):
            raise
        return File(path, swmr=True), str(error.strerror or error).removeprefix(f"{path}: ")


def _remote_file(handle: Handle) -> "hooks.remote.RemoteFile | None":
    """What a file that was opened by its URL is read through."""
    source = source_of(handle)
    return cast("hooks.remote.RemoteFile", source) if isinstance(source, RangeSource) else None


def stored_size(file: File) -> int:
    """Of a file that was opened by its path or URL."""
    remote = _remote_file(file._node.handle)
    return os.path.getsize(file._source) if remote is None else remote.size


def stored_bytes(file: File, offset: int, count: int) -> bytes:
    """Of a file that was opened by its path or URL."""
    remote = _remote_file(file._node.handle)
    return _local_bytes(file._source, offset, count) if remote is None else remote.read(offset, count)


def _local_bytes(path: str, offset: int, count: int) -> bytes:
    with open(path, "rb") as stream:
        stream.seek(offset)
        return stream.read(count)


def refuse_inputs(output: str, inputs: Iterable[Input]) -> None:
    if not os.path.isfile(output):
        return
    for item in inputs:
        if _is_output(item, output):
            raise ValueError(f"{output} is the input itself; write to another name, and rename the result")
        if isinstance(item, HLObject) and (user := user_of(output, item._node.handle)):
            raise ValueError(f"{output} holds the data of {user}, so it must stay")


def _is_same(path: str, output: str) -> bool:
    return os.path.isfile(path) and os.path.samefile(path, output)


def _is_output(item: Input, output: str) -> bool:
    if isinstance(item, str | bytes | os.PathLike):
        return any(_is_same(path, output) for path in local_paths(os.fsdecode(item)))
    if isinstance(item, HLObject):
        handle = item._node.handle
        if (remote := _remote_file(handle)) is not None:
            return _may_serve(remote, output)
        return _is_same(handle.path or item.file.filename, output)
    with suppress(AttributeError, OSError, ValueError):  # Not every file object has a descriptor.
        return os.path.samestat(os.fstat(item.fileno()), os.stat(output))
    return False


def _may_serve(remote: "hooks.remote.RemoteFile", output: str) -> bool:
    """A server may have the very file, which its URL does not show. So the same size and ends count."""
    size = os.path.getsize(output)
    ends = [(offset, _COMPARED_BYTES) for offset in (0, max(0, size - _COMPARED_BYTES))]
    return remote.size == size and all(remote.read(*end) == _local_bytes(output, *end) for end in ends)
