"""Range requests over HTTP, with the replies that RFC 9110 allows.

fsspec's own `cat_file` hides which bytes of which version came. So the server is asked through the file
system's session, with its credentials, and each reply names its version.
"""

import re
from asyncio import IncompleteReadError, sleep
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http.client import responses
from typing import TYPE_CHECKING, Any

from ..._core.extras import require
from .base import NOTHING, PAST_THE_END, Asynchronous, Mirror, Refusal, Reply, Version, failure, timestamp

if TYPE_CHECKING:
    from aiohttp import ClientResponse

_SILENCE_SECONDS = 30
# aiohttp stops and restarts the socket whenever this much is waiting.
_RECEIVE_BYTES = 4 << 20
# How much of a reply is taken that was not asked for.
LARGEST_SURPLUS = 32 << 20
_CONTENT_RANGE = re.compile(r"bytes[ =]+(?:(\d+)-(\d+)|\*)/(?:(\d+)|\*)", re.IGNORECASE)
_WHOLE, _PARTIAL = (200, 203), 206
# S3 keeps the second from the upload, though it serves the plain bytes.
_NO_CODING = frozenset({"", "identity", "aws-chunked"})
_DECODABLE = frozenset({"gzip", "deflate", "br", "zstd"})
NO_RANGES = "the server does not serve ranges of bytes; download the file instead"


def content_range(header: str) -> tuple[range | None, int | None]:
    """The bytes that a reply holds and the size of the file, as far as the header tells them."""
    match = _CONTENT_RANGE.fullmatch(header.strip())
    first, last, size = match.groups() if match else (None, None, None)
    return range(int(first), int(last) + 1) if first and last else None, int(size) if size else None


def _codings(response: "ClientResponse") -> set[str]:
    listed = ",".join(response.headers.getall("Content-Encoding", ())).lower().split(",")
    return {coding.strip() for coding in listed} - _NO_CODING


def _extent(response: "ClientResponse") -> tuple[range | None, int | None]:
    """Like `content_range`, for any reply. Only a reply of the whole file can leave its bytes open."""
    length = response.content_length
    if response.status in _WHOLE:
        return None if length is None else range(length), length
    header = response.headers.get("Content-Range", "")
    held, size = content_range(header)
    if response.status == PAST_THE_END:
        return range(0), size
    if not held or length not in (None, held.stop - held.start) or (size is not None and held.stop > size):
        raise Refusal(f"the server answered with the unusable range {header!r}")
    return held, size


def _version(response: "ClientResponse", size: int) -> Version:
    sent = response.request_info.headers.items()
    mirror = Mirror(str(response.url), [(str(name), value) for name, value in sent if name.lower() != "host"])
    # A proxy may weaken a tag.
    tag = response.headers.get("ETag", "").removeprefix("W/").strip('"') or None
    modified = response.headers.get("Last-Modified")
    return Version(size, tag, timestamp(modified) or modified, mirror if response.history else None)


def _is_from_another_mirror(response: "ClientResponse", known: Version, mirror: Mirror | None) -> bool:
    if mirror is None:
        return False
    url = str(response.url)
    if url.partition("?")[0] != mirror.url.partition("?")[0]:
        return True
    # A query that differs is mostly a fresh signature.
    return url != mirror.url and not _version(response, known.size).matches(known)


def _check_status(response: "ClientResponse") -> None:
    if (status := response.status) not in (*_WHOLE, _PARTIAL, PAST_THE_END):
        # The server's own phrase could repeat the query.
        message = f"the server answered {status} {responses.get(status, '')}".strip()
        raise failure(status, response.headers, message)


async def _whole(response: "ClientResponse", too_large: OSError) -> Reply:
    """Reads a body whose length is only known at its end."""
    try:
        await response.content.readexactly(LARGEST_SURPLUS + 1)
    except IncompleteReadError as end:
        return Reply(0, end.partial, _version(response, len(end.partial)))
    raise too_large


class Http(Asynchronous):
    @asynccontextmanager
    async def _ask(
        self, wanted: str | None, *, method: str = "GET", mirror: Mirror | None = None
    ) -> AsyncIterator["ClientResponse"]:
        aiohttp, fs = require("aiohttp", "remote", "Reading a remote file"), self.fs
        options: dict[str, Any] = {"read_bufsize": _RECEIVE_BYTES} | fs.kwargs | self._options
        patience = aiohttp.ClientTimeout(sock_connect=_SILENCE_SECONDS, sock_read=_SILENCE_SECONDS)
        options.setdefault("timeout", fs.client_kwargs.get("timeout", patience))
        options |= {"raise_for_status": False, "auto_decompress": wanted is None}
        own = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={wanted}"} if wanted else {})
        given = dict(mirror.headers if mirror else options.get("headers") or {})
        given = {name: value for name, value in given.items() if name.title() not in ("Range", *own)}
        options["headers"] = given | own
        session, url = await fs.set_session(), fs.encode_url(self._path)
        if mirror:
            # It gets the headers that the redirect left, and no other credentials of the first server.
            url = type(url)(mirror.url, encoded=True)
            options = {
                key: value for key, value in options.items() if key not in ("auth", "cookies", "params")
            }
            options.setdefault("proxy", fs.client_kwargs.get("proxy"))
            session = aiohttp.ClientSession(
                connector=session.connector, connector_owner=False, trust_env=session.trust_env
            )
        try:
            async with session.request(method, url, **options) as response:
                _check_status(response)
                yield response
        except aiohttp.TooManyRedirects:
            raise Refusal("the server redirects without end") from None
        finally:
            if mirror:
                await session.close()

    async def _request(self, start: int, stop: int, known: Version | None) -> Reply:
        wanted = f"{start}-{stop - 1}"
        if known is None:
            return await self._open(wanted, start, stop)
        mirror = known.mirror
        async with self._ask(wanted) as response:
            if not _is_from_another_mirror(response, known, mirror):
                return await self._read(response, start, stop, known)
        # Another mirror has tags of its own, and nothing would show that it has the same version.
        with suppress(FileNotFoundError, PermissionError):
            async with self._ask(wanted, mirror=mirror) as response:
                return await self._read(response, start, stop, known)
        async with self._ask(wanted) as response:
            return await self._read(response, start, stop, known)

    async def _open(self, wanted: str, start: int, stop: int) -> Reply:
        async with self._ask(wanted) as response:
            reply = await self._read(response, start, stop, None)
        version, now = reply.version, timestamp(response.headers.get("Date"))
        if now is None or (version.tag, version.modified) != (None, now) or len(reply.data) == version.size:
            return reply
        # `Last-Modified` counts whole seconds, so it would not show another change within this one.
        await sleep(1)
        async with self._ask(wanted) as response:
            return await self._read(response, start, stop, None)

    async def _read(self, response: "ClientResponse", start: int, stop: int, known: Version | None) -> Reply:
        if response.status != PAST_THE_END and _codings(response):
            return await self._decoded()
        held, size = _extent(response)
        if held is None:
            return await _whole(response, ConnectionError(NO_RANGES))
        if not held and response.status == PAST_THE_END:
            if size is not None and start < size < stop:  # Some servers will not shorten a range.
                return await self._request(start, size, known)
            return Reply(0, b"", Version(size)) if size else NOTHING
        if size is None:
            size = known.size if known else await self._size(_version(response, 0).mirror)
        if response.status in _WHOLE and size <= LARGEST_SURPLUS:
            stop = size
        elif (response.status in _WHOLE and known is None) or start - held.start > LARGEST_SURPLUS:
            # A cache may serve ranges once it has the file.
            raise ConnectionError(NO_RANGES)
        data = await response.content.readexactly(max(0, min(stop, held.stop) - held.start))
        return Reply(held.start, data, _version(response, size))

    async def _decoded(self) -> Reply:
        """A range of a compressed reply is of no use."""
        refusal = Refusal("the server compresses its replies; download the file instead")
        async with self._ask(None) as response:
            codings = _codings(response)
            if response.status not in _WHOLE or len(codings) > 1 or codings - _DECODABLE:
                raise refusal
            return await _whole(response, refusal)

    async def _size(self, mirror: Mirror | None) -> int:
        """For a server whose ranges do not tell it. A signed URL allows no HEAD, so that comes last."""
        for wanted, method in (("-1", "GET"), (None, "HEAD")):
            with suppress(Refusal, PermissionError):
                async with self._ask(wanted, method=method, mirror=mirror) as response:
                    held, size = _extent(response)
                    if size is not None and not _codings(response):
                        return size
                    if held and response.status == _PARTIAL and held.stop - held.start == 1:
                        return held.stop
        raise Refusal("the server does not tell the size of the file; download it instead")
