"""Files behind URLs, through fsspec."""

from typing import Any

from ..._args.urls import scrubbed, shown
from ..._core.extras import require
from .file import RemoteFile as RemoteFile


def connect(source: Any, mode: str, swmr: bool, storage_options: dict[str, Any] | None) -> Any:
    """What `open_remote` takes for a remote source."""
    if mode != "r":
        raise ValueError("A remote file can only be read; write a local file and upload it")
    if swmr:
        raise ValueError("swmr=True cannot follow a remote file; open it again to see a newer state")
    if isinstance(source, str) and source.startswith(("s3://", "s3a://")):
        require("s3fs", "s3", "Reading a remote file")  # First, because it brings fsspec too.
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
