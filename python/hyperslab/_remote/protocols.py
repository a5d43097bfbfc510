"""One request for a range of bytes, by each kind of file system.

fsspec's own `cat_file` hides which bytes of which version came. So HTTP and S3 are asked through the file
system's session, with its credentials, and each reply names its version.
"""

import os
import re
from abc import ABC, abstractmethod
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from .._extras import require

_fsspec = require("fsspec", "remote", "Reading a remote file")
_asyn = require("fsspec.asyn", "remote", "Reading a remote file")

IN_FLIGHT = 32

_SILENCE_SECONDS = 30
# aiohttp stops and restarts the socket whenever this much is waiting.
_RECEIVE_BYTES = 4 << 20
# A server that ignores ranges can serve a file of this size.
_LARGEST_WHOLE_REPLY = 32 << 20
_CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+)")
_PAST_THE_END = 416
_PASSING_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_VERSION_KEYS = ("ETag", "etag", "generation", "md5", "mtime", "LastModified", "last_modified", "created")


class Version(NamedTuple):
    size: int
    stamp: Any


class Reply(NamedTuple):
    """It may hold less than was asked for, or the whole file."""

    start: int
    data: bytes
    version: Version


class Refusal(OSError):
    """Asking again would not help."""


# A range that begins past the end gets no more of an answer than this.
_NOTHING = Reply(0, b"", Version(0, None))


class Protocol(ABC):
    def __init__(self, fs: Any, path: str, options: dict[str, Any]) -> None:
        self._fs, self._pid, self._path, self._options = fs, os.getpid(), path, options

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._fs, self._path, self._options)

    def __str__(self) -> str:
        return str(self._fs.unstrip_protocol(self._path))

    @property
    def fs(self) -> Any:
        if self._pid != os.getpid():
            # Its connections and its event loop belong to the parent.
            self._fs = type(self._fs)(*self._fs.storage_args, **self._fs.storage_options)
            self._pid = os.getpid()
        return self._fs

    @abstractmethod
    def request(self, start: int, stop: int) -> Reply: ...


class _Asynchronous(Protocol):
    def request(self, start: int, stop: int) -> Reply:
        reply: Reply = _asyn.sync(self.fs.loop, self._request, f"bytes={start}-{stop - 1}", stop - start)
        return reply

    @abstractmethod
    async def _request(self, wanted: str, most: int) -> Reply: ...


def _extent(content_range: str | None, length: int | None, most: int) -> tuple[int, int, int]:
    """Where a reply starts, how long it is, and how long the file is."""
    if content_range is None:
        if length is None or length > _LARGEST_WHOLE_REPLY:
            raise Refusal("the server does not serve ranges of bytes; download the file instead")
        return 0, length, length
    if match := _CONTENT_RANGE.fullmatch(content_range):
        first, last, size = map(int, match.groups())
        if first <= last < min(size, first + most) and length in (None, last + 1 - first):
            return first, last + 1 - first, size
    raise Refusal(f"the server answered with the unusable range {content_range!r}")


class Http(_Asynchronous):
    def __str__(self) -> str:
        # A password or a signature must not end up in messages.
        parts = urlsplit(self._path)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    async def _request(self, wanted: str, most: int) -> Reply:
        fs = self.fs
        options = fs.kwargs | self._options
        options["headers"] = {**options.get("headers", {}), "Range": wanted, "Accept-Encoding": "identity"}
        if "timeout" not in fs.client_kwargs:
            patience = {"sock_connect": _SILENCE_SECONDS, "sock_read": _SILENCE_SECONDS}
            options.setdefault(
                "timeout", require("aiohttp", "remote", "Reading a remote file").ClientTimeout(**patience)
            )
        options.setdefault("read_bufsize", _RECEIVE_BYTES)
        session = await fs.set_session()
        async with session.get(fs.encode_url(self._path), **options) as response:
            status, headers = response.status, response.headers
            if status == _PAST_THE_END:
                return _NOTHING
            if status not in (200, 206):
                kinds = {401: PermissionError, 403: PermissionError, 404: FileNotFoundError}
                kind = ConnectionError if status in _PASSING_STATUSES else kinds.get(status, Refusal)
                raise kind(f"the server answered {status} {response.reason}")
            if headers.get("Content-Encoding", "identity") != "identity":
                raise Refusal("the server compresses its replies; download the file instead")
            content_range = headers.get("Content-Range", "") if status == 206 else None
            start, length, size = _extent(content_range, response.content_length, most)
            version = Version(size, headers.get("ETag") or headers.get("Last-Modified"))
            return Reply(start, await response.content.readexactly(length), version)


class S3(_Asynchronous):
    async def _request(self, wanted: str, most: int) -> Reply:
        fs = self.fs
        bucket, key, version_id = fs.split_path(self._path)
        options = fs.req_kw | ({"VersionId": version_id} if version_id else {}) | self._options
        try:
            response = await fs._call_s3("get_object", options, Bucket=bucket, Key=key, Range=wanted)
        except (FileNotFoundError, PermissionError):
            raise
        except Exception as error:
            status = (
                getattr(error.__cause__, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode")
            )
            if status == _PAST_THE_END:
                return _NOTHING
            # s3fs has itself tried a broken connection again.
            raise (ConnectionError if status in _PASSING_STATUSES else Refusal)(str(error)) from error
        try:
            start, _, size = _extent(response.get("ContentRange"), response.get("ContentLength"), most)
            return Reply(start, await response["Body"].read(), Version(size, response.get("ETag")))
        finally:
            response["Body"].close()


class Other(Protocol):
    """Bytes are of a version if the file had it both before and after they were read."""

    _first: Version | None = None

    def request(self, start: int, stop: int) -> Reply:
        before = self._first = self._first or self._version()
        data = bytes(self.fs.cat_file(self._path, start=start, end=min(stop, before.size)))
        after = self._version()
        return Reply(start, data, after) if after == before else _NOTHING

    def _version(self) -> Version:
        self.fs.invalidate_cache(self._path)
        info = self.fs.info(self._path)
        return Version(info["size"], [str(info.get(key)) for key in _VERSION_KEYS])


def _kind(fs: Any) -> type[Protocol]:
    names = {cls.__name__ for cls in type(fs).__mro__}
    return Http if "HTTPFileSystem" in names else S3 if "S3FileSystem" in names else Other


def for_url(url: str, options: dict[str, Any]) -> Protocol:
    if url.startswith(("http://", "https://")):
        require("aiohttp", "remote", "Reading a remote file")
    elif url.startswith(("s3://", "s3a://")):
        options = options | {
            "config_kwargs": {"max_pool_connections": IN_FLIGHT, **options.get("config_kwargs", {})}
        }
    fs, path = _fsspec.core.url_to_fs(url, **options)
    return _kind(fs)(fs, path, {})


def for_file_object(file: Any) -> Protocol | None:
    """None if only the object itself knows how to get its bytes."""
    kind = _kind(file.fs)
    if kind is Http:
        return Http(file.fs, file.path, getattr(file, "kwargs", {}))
    if kind is S3:
        version = {"VersionId": file.version_id} if file.version_id else {}
        return S3(file.fs, file.path, file.req_kw | file.s3_additional_kwargs | version)
    return None
