"""Files behind URLs, through fsspec."""

from typing import TYPE_CHECKING

from ..._args.urls import scrubbed, shown
from ..._core.extras import require

if TYPE_CHECKING:
    from fsspec.spec import AbstractBufferedFile

    from .file import RemoteFile as RemoteFile
    from .upload import Upload as Upload


def connect(
    source: "str | AbstractBufferedFile", mode: str, swmr: bool, storage_options: dict[str, object] | None
) -> object:
    """What `open_remote` takes for a remote source."""
    if mode != "r":
        raise ValueError('A remote file can only be read, or made anew by its URL with the mode "w" or "x"')
    if swmr:
        raise ValueError("swmr=True cannot follow a remote file; open it again to see a newer state")
    _require_packages(source, "Reading a remote file")
    from .file import RemoteFile
    from .protocols import for_file_object, for_url

    if isinstance(source, str):
        return RemoteFile(for_url(source, storage_options or {}))
    if (protocol := for_file_object(source)) is not None:
        return RemoteFile(protocol)
    return source if shown(source.path) == source.path else _Discreet(source)


def start_upload(url: str, replace: bool, storage_options: dict[str, object] | None = None) -> "Upload":
    _require_packages(url, "Writing a remote file")
    from .upload import Upload

    return Upload(url, replace, storage_options or {})


def _require_packages(source: object, purpose: str) -> None:
    if isinstance(source, str) and source.startswith(("s3://", "s3a://")):
        require("s3fs", "s3", purpose)  # First, because it brings fsspec too.
    require("fsspec", "remote", purpose)


class _Discreet:
    """A file object whose own `repr`, which would be the file's name, holds a secret."""

    def __init__(self, file: "AbstractBufferedFile") -> None:
        self._file = file

    def __getattr__(self, name: str) -> object:
        return getattr(self._file, name)

    def __reduce__(self) -> tuple[object, ...]:
        return _Discreet, (self._file,)

    def __repr__(self) -> str:
        return scrubbed(repr(self._file), self._file.path)
