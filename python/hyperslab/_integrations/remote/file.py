"""A remote file as the engine's storage. Small reads use cached blocks, and prefetched ones batches."""

import bisect
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from ..._native import RangeSource
from .base import Protocol, Version
from .fetch import check_version, fetch, request
from .pool import IN_FLIGHT, pool
from .protocols import for_neighbour

_BLOCK = 256 << 10
_FIRST_READ = 4 * _BLOCK
_LARGEST_CACHED_READ = 8 * _BLOCK
_CACHE_BYTES = 32 << 20
_LARGEST_PAGE = _CACHE_BYTES // 2
_SMALLEST_REQUEST = 512 << 10
_LARGEST_REQUEST = 4 << 20
# Fetching a gap of this size is quicker than another request; but a batch fetches only so much in vain.
_LARGEST_GAP = 128 << 10
_ALL_GAPS = 16 << 20


class _Span(NamedTuple):
    start: int
    stop: int
    data: Future[bytes]


class _Spans:
    """What one process has of a file, or is fetching."""

    def __init__(self) -> None:
        self.pid, self.lock = os.getpid(), threading.Lock()
        # Each is sorted. The tuple is replaced, never changed, as a batch may be released at any moment.
        self.batches: tuple[list[_Span], ...] = ()
        self.blocks: dict[int, _Span] = {}
        self._by_age: OrderedDict[_Span, None] = OrderedDict()

    def find(self, offset: int) -> _Span | None:
        for batch in self.batches:
            after = bisect.bisect_right(batch, offset, key=lambda span: span.start)
            if after and offset < batch[after - 1].stop:
                return batch[after - 1]
        if span := self.blocks.get(offset // _BLOCK):
            self._by_age.move_to_end(span)
        return span

    def keep(self, span: _Span) -> _Span:
        self._by_age[span] = None
        self.blocks.update(dict.fromkeys(_block_numbers(span.start, span.stop), span))
        while len(self.blocks) * _BLOCK > _CACHE_BYTES and len(self._by_age) > 1:
            self.forget(next(iter(self._by_age)))
        return span

    def forget(self, span: _Span) -> bool:
        """Whether it was cached."""
        if span not in self._by_age:
            return False
        del self._by_age[span]
        for number in _block_numbers(span.start, span.stop):
            del self.blocks[number]
        return True

    def release(self, batch: list[_Span]) -> None:
        with self.lock:
            self.batches = tuple(other for other in self.batches if other is not batch)
        for span in batch:
            span.data.cancel()


def _block_numbers(start: int, stop: int) -> range:
    return range(start // _BLOCK, -(-stop // _BLOCK))


def merged(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Sorted requests that cover the ranges: few, yet enough to keep many connections busy."""
    gap = min(_LARGEST_GAP, _ALL_GAPS // max(1, len(ranges)))
    runs: list[list[int]] = []
    for start, stop in sorted(ranges):
        if runs and start <= runs[-1][1] + gap:
            runs[-1][1] = max(runs[-1][1], stop)
        else:
            runs.append([start, stop])
    if len(runs) == 1 and runs[0][1] - runs[0][0] <= _LARGEST_CACHED_READ:
        return [(runs[0][0], runs[0][1])]
    total = sum(stop - start for start, stop in runs)
    size = min(max(total // (IN_FLIGHT // 2), _SMALLEST_REQUEST), _LARGEST_REQUEST)
    return [request for start, stop in runs for request in _evenly(start, stop, size)]


def _evenly(start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    """In equal parts of about that size, as a sliver would cost a whole request."""
    count = max(1, round((stop - start) / size))
    return pairwise(start + (stop - start) * part // count for part in range(count + 1))


class RemoteFile(RangeSource):
    def __init__(self, protocol: Protocol, version: Version | None = None) -> None:
        """With a `version`, the file must still be that one."""
        first = request(protocol, 0, _FIRST_READ, version)
        version = version or first.version
        check_version(protocol, first.version, version)
        self._protocol, self._version, self.size = protocol, version, version.size
        self.tag = protocol.tag_of(version)
        self._own = _Spans()
        length = self.size if len(first.data) >= self.size else len(first.data) // _BLOCK * _BLOCK
        if length:
            self._own.keep(_Span(0, length, Future())).data.set_result(first.data)

    def __reduce__(self) -> tuple[object, ...]:
        return RemoteFile, (self._protocol, self._version)

    def __str__(self) -> str:
        return str(self._protocol)

    @property
    def _held(self) -> _Spans:
        if self._own.pid != os.getpid():
            self._own = _Spans()
        return self._own

    def _start(self, start: int, stop: int) -> _Span:
        return _Span(start, stop, pool("requests").submit(fetch, self._protocol, self._version, start, stop))

    def prefetch(self, ranges: list[tuple[int, int]]) -> Callable[[], None]:
        """Starts to fetch the ranges, and keeps them until the returned function is called."""
        held = self._held
        with held.lock:
            clipped = ((start, min(stop, self.size)) for start, stop in ranges)
            missing = [(_first_missing(held, start, stop), stop) for start, stop in clipped]
            requests = merged([(start, stop) for start, stop in missing if start < stop])
            # One small read gains nothing from a batch, and through the cache it can lead to reading ahead.
            batch = [self._start(*bounds) for bounds in requests] if len(requests) > 1 else []
            held.batches += (batch,)
        return partial(held.release, batch)

    def prefetch_page(self, offset: int, start: int, stop: int) -> None:
        """Unless the byte at `offset` is at hand, starts one request for what is missing of its page."""
        held, wanted = self._held, offset // _BLOCK
        with held.lock:
            if _BLOCK < stop - start <= _LARGEST_PAGE and offset < self.size and held.find(offset) is None:
                page = _block_numbers(start, min(stop, self.size))
                cached = [number for number in page if number in held.blocks]
                first = max((number + 1 for number in cached if number < wanted), default=page.start)
                end = min((number for number in cached if number > wanted), default=page.stop)
                held.keep(self._start(first * _BLOCK, min(end * _BLOCK, self.size)))

    def neighbour(self, name: bytes) -> "RemoteFile":
        """The file that this one calls `name`."""
        return RemoteFile(for_neighbour(self._protocol, name))

    def pieces(self, offset: int, length: int) -> Iterator[tuple[bytes, int, int]]:
        """Slices of buffers that make up the range, as far as the file reaches."""
        held, stop = self._held, min(offset + length, self.size)
        with ExitStack() as cleanup:
            if length > _LARGEST_CACHED_READ:
                cleanup.callback(self.prefetch([(offset, stop)]))
            while offset < stop:
                with held.lock:
                    found = held.find(offset)
                    span = found or self._load(held, offset, stop)
                    is_old = span is found and span.data.done()
                    self._read_ahead(held, span)
                try:
                    data = span.data.result()
                except CancelledError:
                    continue  # It was another read's, which has ended.
                except OSError:
                    with held.lock:
                        was_cached = held.forget(span)
                    if is_old and was_cached:
                        continue  # Reading ahead failed, perhaps long ago.
                    raise
                yield data, offset - span.start, min(stop, span.stop) - span.start
                offset = span.stop

    def read(self, offset: int, length: int) -> bytes:
        return b"".join(data[start:stop] for data, start, stop in self.pieces(offset, length))

    def _load(self, held: _Spans, offset: int, stop: int) -> _Span:
        """Fetches whole blocks; twice as many as last time if they follow on from cached ones."""
        start = offset // _BLOCK * _BLOCK
        if before := held.blocks.get(start // _BLOCK - 1):
            stop = max(stop, start + 2 * (before.stop - before.start))
        numbers = _block_numbers(start, min(stop, start + _LARGEST_REQUEST))
        end = next((number for number in numbers if number in held.blocks), numbers.stop)
        return held.keep(self._start(start, min(end * _BLOCK, self.size)))

    def _read_ahead(self, held: _Spans, span: _Span) -> None:
        """Only a steady scan makes cached spans this long."""
        is_scan = span.stop - span.start == _LARGEST_REQUEST and held.blocks.get(span.start // _BLOCK) is span
        if is_scan and span.stop < self.size and held.find(span.stop) is None:
            self._load(held, span.stop, span.stop + _LARGEST_REQUEST)


def _first_missing(held: _Spans, start: int, stop: int) -> int:
    while start < stop and (span := held.find(start)):
        start = span.stop
    return start
