"""Files behind URLs, through fsspec. This module loads no more than it takes to recognise one."""

import re
import sys
from typing import Any
from weakref import WeakValueDictionary

from ..._core.extras import require
from ..._native import Handle
from .secrets import scrubbed, shown

# A scheme of one letter is a drive. fsspec chains schemes with "::".
_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]+://")

_by_identity: WeakValueDictionary[int, Any] = WeakValueDictionary()


def is_remote(source: Any) -> bool:
    """Whether it is a URL or a file object of fsspec's."""
    if isinstance(source, str):
        return "://" in source and _URL.match(source) is not None
    spec = sys.modules.get("fsspec.spec")
    return spec is not None and isinstance(source, spec.AbstractBufferedFile)


def shown_name(name: str) -> str:
    """A path as it is, and a URL without its password and query. Messages and reports use this."""
    return shown(name) if is_remote(name) else name


def connect(source: Any, mode: str, swmr: bool, storage_options: dict[str, Any] | None) -> Any:
    """What `open_handle` takes for a remote source."""
    if mode != "r":
        raise ValueError("A remote file can only be read; write a local file and upload it")
    if swmr:
        raise ValueError("swmr=True cannot follow a remote file; open it again to see a newer state")
    if isinstance(source, str) and source.startswith(("s3://", "s3a://")):
        require("s3fs", "s3", "Reading a remote file")  # First, because it brings fsspec too.
    from .file import RemoteFile
    from .protocols import for_file_object, for_url

    protocol = for_url(source, storage_options or {}) if isinstance(source, str) else for_file_object(source)
    if protocol is not None:
        return RemoteFile(protocol)
    return source if shown(source.path) == source.path else _Discreet(source)


class _Discreet:
    """A file object whose own `repr`, which would be the file's name, holds a secret."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Discreet, (self._file,)

    def __repr__(self) -> str:
        return scrubbed(repr(self._file), self._file.path)


def open_handle(source: Any, mode: str, **options: Any) -> Handle:
    """A file from elsewhere must not choose which files of this machine are read."""
    handle = Handle(source, mode, **options | {"follow_external": False})
    _by_identity[handle.root().identity[0]] = source
    return handle


def source_of(handle: Handle) -> Any:
    """What opens the same remote file again, in any process; None for other files."""
    return _by_identity.get(handle.root().identity[0])
