"""Keeps an output from replacing what it is made from, however either is spelt."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeAlias

from .._args.types import FileLike
from .._core import hooks
from .._core.object import HLObject
from .opening import remote_file
from .other_files import local_paths, user_of

# What `File` takes; or an open object, which stands for its file and all the files that this names.
Input: TypeAlias = FileLike | HLObject

_COMPARED_BYTES = 4096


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
        if (remote := remote_file(handle)) is not None:
            return _may_serve(remote, output)
        return _is_same(handle.path or item.file.filename, output)
    with suppress(AttributeError, OSError, ValueError):  # Not every file object has a descriptor.
        return os.path.samestat(os.fstat(item.fileno()), os.stat(output))
    return False


def _may_serve(remote: "hooks.remote.RemoteFile", output: str) -> bool:
    """A server may have the very file, which its URL does not show. So the same size and ends count."""
    size = os.path.getsize(output)
    if remote.size != size:
        return False
    with open(output, "rb") as local:
        for offset in (0, max(0, size - _COMPARED_BYTES)):
            local.seek(offset)
            expected = local.read(_COMPARED_BYTES)
            if remote.read(offset, len(expected)) != expected:
                return False
    return True
