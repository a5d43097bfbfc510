"""From the options of `repack` to each dataset's chunks and filters."""

import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _compression, _filters
from .._aliases import Filter, Shape
from .._chunking import choose_chunks
from .._compression import BITSHUFFLE, BLOSC, BLOSC2, FLETCHER32, NAMES, NBIT, SCALE_OFFSET, SHUFFLE
from .._dataset import Dataset
from .._native import Node
from .sample import can_sample
from .tune import recommend

# The index of a chunked dataset takes over 2 kB, so compressing less than this gains nothing.
_SMALLEST_COMPRESSED_BYTES = 4096
_LOSSLESS = NAMES.keys() - {NBIT, SCALE_OFFSET}
# Versions and PyTables' indexes find their data by the chunk.
_FIXED_CHUNKS = re.compile(r"^/_version_data/|/_i_[^/]*/")


@dataclass(frozen=True)
class Wishes:
    compression: Any
    level: Any
    shuffle: bool | str | None
    chunks: Sequence[int | None] | None
    # The keywords of `tune`, if it is to choose.
    auto: Mapping[str, Any] | None

    def __post_init__(self) -> None:
        if self.auto is not None and (self.changes_filters or self.chunks is not None):
            raise ValueError("auto chooses the compression and the chunks, so they cannot be given too")
        if self.chunks is not None and any(n is not None and operator.index(n) < 1 for n in self.chunks):
            raise ValueError(f"Each extent of a chunk must be at least 1, not {tuple(self.chunks)}")
        if self.compression is not None:
            _pipeline(self.compression, self.level, self.shuffle, [])

    @property
    def changes_filters(self) -> bool:
        return (self.compression, self.level, self.shuffle) != (None, None, None)

    def __bool__(self) -> bool:
        return self.changes_filters or self.chunks is not None or self.auto is not None

    def rechunks(self, path: str, node: Node) -> bool:
        return (
            self.chunks is not None
            and len(self.chunks) == len(node.shape or ())
            and not has_fixed_chunks(path)
        )


def has_fixed_chunks(path: str) -> bool:
    return _FIXED_CHUNKS.search(path) is not None


def can_change(node: Node) -> bool:
    """Whether it is an array that lies in this file, of a type that we know."""
    try:
        return (
            node.layout != "virtual"
            and bool(node.shape)
            and not node.external_files()
            and bool(node.dtype.itemsize)
        )
    except (OSError, TypeError, ValueError):
        return False


def choose(path: str, node: Node, wishes: Wishes) -> tuple[Shape, list[Filter] | None] | None:
    """The chunks and the filters, which are None to keep them. All is None if nothing changes."""
    if wishes.auto is not None:
        return None if has_fixed_chunks(path) else _tuned(node, wishes.auto)
    shape, old = node.shape or (), node.filters()
    filters = _refiltered(old, wishes) if wishes.changes_filters else None
    chunks = node.chunks
    if wishes.chunks is not None and wishes.rechunks(path, node):
        chunks = _fitted(wishes.chunks, node)
    elif chunks is None:
        if not filters or math.prod(shape) * node.dtype.itemsize < _SMALLEST_COMPRESSED_BYTES:
            return None
        chunks = _fitted(choose_chunks(shape, None, node.dtype, None), node)
    if filters is None and chunks != node.chunks and any(entry[0] not in _LOSSLESS for entry in old):
        # A second pass through such a filter could change the values.
        filters = _pipeline("gzip", None, True, old)
    if filters is None:
        return None if chunks == node.chunks else (chunks, None)
    return chunks, [_filters.for_new_dataset(entry, node.dtype, chunks, False) for entry in filters]


def _fitted(wanted: Sequence[int | None], node: Node) -> Shape:
    """libhdf5 wants no chunk longer than an axis can grow."""
    axes = zip(wanted, node.shape or (), node.maxshape or (), strict=True)
    lengths = ((operator.index(length or extent), limit) for length, extent, limit in axes)
    return tuple(max(1, length if limit is None else min(length, limit)) for length, limit in lengths)


def _tuned(node: Node, options: Mapping[str, Any]) -> tuple[Shape, list[Filter] | None] | None:
    dataset = Dataset._of(node)
    if not can_sample(dataset):
        return None
    choice, old = recommend(dataset, **options), node.filters()
    if choice["chunks"] is None or choice == {
        "chunks": node.chunks,
        **_compression.compression_keywords(old),
    }:
        return None
    compression = choice["compression"] or "none"
    return _fitted(choice["chunks"], node), _pipeline(
        compression, choice["compression_opts"], choice["shuffle"], old
    )


def _refiltered(old: list[Filter], wishes: Wishes) -> list[Filter] | None:
    """What is not asked for stays as it was."""
    compression, level, shuffle = wishes.compression, wishes.level, wishes.shuffle
    if compression is None:
        compression, old_level = _codec(old)
        if compression is None:
            return None
        has_levels = old_level is not None
        level = level if has_levels and level is not None else old_level
    if shuffle is None and compression != "none":
        shuffle = _shuffle(old)
    return _pipeline(compression, level, shuffle, old)


def _pipeline(compression: Any, level: Any, shuffle: Any, old: list[Filter]) -> list[Filter]:
    compression = None if compression == "none" else compression
    has_checksum = _compression.find(old, FLETCHER32) is not None
    return _compression.build_pipeline(np.dtype("u1"), compression, level, shuffle, has_checksum, None)


def _codec(filters: list[Filter]) -> tuple[str | None, int | None]:
    """The name and the level of the compression, if `create_dataset` knows it by a name."""
    codecs = [entry for entry in filters if entry[0] not in (SHUFFLE, FLETCHER32)]
    if not codecs or any(entry[0] not in _LOSSLESS - {_compression.SZIP} for entry in codecs):
        return None, None
    name, _, level = _compression.describe(codecs[-1]).partition("(")
    return "gzip" if name == "deflate" else name, int(level[:-1]) if level else None


def _shuffle(filters: list[Filter]) -> bool | str | None:
    for number, _, params, _ in filters:
        own = params[5] if number in (BLOSC, BLOSC2) and len(params) > 5 else 0
        if number == BITSHUFFLE or own == 2:
            return "bit"
        if number == SHUFFLE or own == 1:
            return True
    return None
