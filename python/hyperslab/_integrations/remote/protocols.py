"""The protocol for each kind of file system."""

import os
import posixpath
from typing import Any
from urllib.parse import quote, unquote

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.spec import AbstractBufferedFile

from ..._args.urls import is_remote, shown
from ..._core.extras import require
from .base import (
    NOTHING,
    PAST_THE_END,
    Asynchronous,
    Protocol,
    Refusal,
    Reply,
    Version,
    failure,
    outlive_main_thread,
)
from .caches import BlockCache, WholeFileCache
from .fetch import explained
from .http import LARGEST_SURPLUS, NO_RANGES, Http, content_range
from .pool import IN_FLIGHT

_VERSION_KEYS = ("ETag", "etag", "generation", "md5", "mtime", "LastModified", "last_modified", "created")


class S3(Asynchronous):
    async def _request(self, start: int, stop: int, known: Version | None) -> Reply:
        fs, wanted = self.fs, f"bytes={start}-{stop - 1}"
        bucket, key, version_id = fs.split_path(self._path)
        options = fs.req_kw | ({"VersionId": version_id} if version_id else {}) | self._options
        try:
            response = await fs._call_s3("get_object", options, Bucket=bucket, Key=key, Range=wanted)
        except (FileNotFoundError, PermissionError):
            raise
        except Exception as error:
            answer = (getattr(error.__cause__, "response", None) or {}).get("ResponseMetadata", {})
            if (status := answer.get("HTTPStatusCode", 0)) == PAST_THE_END:
                return NOTHING
            # s3fs has itself tried a broken connection again.
            raise failure(status, answer.get("HTTPHeaders", {}), str(error)) from error
        try:
            header, length = response.get("ContentRange"), response.get("ContentLength")
            held, size = content_range(header) if header else (range(length or 0), length)
            if held is None or size is None or held.stop - held.start > LARGEST_SURPLUS:
                raise Refusal(
                    f"the server answered with the unusable range {header!r}" if header else NO_RANGES
                )
            return Reply(held.start, await response["Body"].read(), Version(size, response.get("ETag")))
        finally:
            response["Body"].close()


class AnyFileSystem(Protocol):
    """Bytes are of a version if the file had it both before and after they were read."""

    def request(self, start: int, stop: int, known: Version | None) -> Reply:
        before = known or self._version()
        data = bytes(self.fs.cat_file(self._path, start=start, end=min(stop, before.size)))
        after = self._version()
        return Reply(start, data if after == before else b"", after)

    def _version(self) -> Version:
        self.fs.invalidate_cache(self._path)
        info = self.fs.info(self._path)
        stamps = [f"{key}={info[key]}" for key in _VERSION_KEYS if info.get(key) is not None]
        return Version(info["size"], " ".join(stamps) or None)


def _for_file_system(url: str, fs: AbstractFileSystem, path: str) -> Protocol:
    names = {cls.__name__ for cls in type(fs).__mro__}
    if "CachingFileSystem" in names:
        origin = _for_file_system(url, fs.fs, fs._strip_protocol(path))
        return (WholeFileCache if "WholeFileCacheFileSystem" in names else BlockCache)(url, fs, path, origin)
    kind = Http if "HTTPFileSystem" in names else S3 if "S3FileSystem" in names else AnyFileSystem
    return kind(url, fs, path, {})


def for_url(url: str, options: dict[str, Any]) -> Protocol:
    if url.startswith(("http://", "https://")):
        require("aiohttp", "remote", "Reading a remote file")
    elif url.startswith(("s3://", "s3a://")):
        options = options | {
            "config_kwargs": {"max_pool_connections": IN_FLIGHT, **options.get("config_kwargs", {})}
        }
    outlive_main_thread()
    try:
        # Some file systems connect at once, and an archive's reads its index.
        return _for_file_system(url, *url_to_fs(url, **options))
    except Exception as error:
        safe = explained(error, url, (ImportError, TypeError, ValueError))
    raise safe


def for_neighbour(protocol: Protocol, stored_name: bytes) -> Protocol:
    """The file that another names. It must lie below that file's folder, which is all that the user chose."""
    name, fs, own = os.fsdecode(stored_name), protocol.fs, protocol._path
    is_http = own.startswith(("http://", "https://"))
    folder, _, own_name = (own.partition("#")[0].partition("?")[0] if is_http else own).rpartition("/")
    before, _, after = str(protocol).rpartition(own_name.partition("?")[0])
    if is_remote(name) and shown(name).startswith(before):
        name = shown(name).removeprefix(before)
        name = unquote(name) if is_http else name
    elif name.startswith("/"):
        name = posixpath.basename(name)  # As libhdf5 does for a file that has moved.
    # The name may leave the folder and come back.
    inside = posixpath.join("/top", posixpath.basename(folder), "")
    path = posixpath.normpath(inside + name)
    if is_remote(name) or not path.startswith(inside) or "\\" in name or ("?" in name and not is_http):
        raise PermissionError(f"{protocol} names the file {shown(name)!r}, which is not below its own folder")
    relative = quote(os.fsencode(path.removeprefix(inside))) if is_http else path.removeprefix(inside)
    return _for_file_system(before + relative + after, fs, f"{folder}/{relative}" if "/" in own else relative)


def for_file_object(file: AbstractBufferedFile) -> Protocol | None:
    """None if only the object itself knows how to get its bytes."""
    names = {cls.__name__ for cls in type(file.fs).__mro__}
    if "HTTPFileSystem" in names:
        return Http(file.path, file.fs, file.path, getattr(file, "kwargs", {}))
    if "S3FileSystem" in names:
        version = {"VersionId": file.version_id} if file.version_id else {}
        options = file.req_kw | file.s3_additional_kwargs | version
        return S3(file.fs.unstrip_protocol(file.path), file.fs, file.path, options)
    return None
