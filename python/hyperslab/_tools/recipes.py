"""From the options of `repack` to one dataset's chunks and filters."""

import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from .._args.compression import FLETCHER32, find
from .._args.types import Compression, CompressionOptions, Filter, MaxShape, Shape
from .._core.filters import for_new_dataset
from .._core.walk import UNREADABLE
from .._native import Node, choose_chunks
from .codecs import LOSSLESS, Codec, Shuffle, codec_of
from .dimensions import axes_named
from .tables import REGISTRY

# The chunks and the filters, which are None to keep them.
Storage: TypeAlias = tuple[Shape, list[Filter] | None]
# An extent for each axis, or for some dimensions by name. None is a whole axis.
Chunks: TypeAlias = Sequence[int | None] | Mapping[str, int | None]

# The index of a chunked dataset takes over 2 kB, so compressing less than this gains nothing.
_SMALLEST_COMPRESSED_BYTES = 4096
_LONGEST_CHUNK = (1 << 32) - 1
# Versions and PyTables' indexes find their data by the chunk.
_FIXED_CHUNKS = re.compile(r"^/_version_data/|/_i_[^/]*/")


def has_fixed_chunks(path: str) -> bool:
    return _FIXED_CHUNKS.search(path) is not None


def can_change(path: str, node: Node) -> bool:
    """Whether it is an array that lies in this file, of a type that we know, and not part of an index."""
    try:
        is_array = bool(node.shape) and bool(node.dtype.itemsize)
        is_here = node.layout != "virtual" and not node.external_files()
        return is_array and is_here and not path.startswith(f"/{REGISTRY}/")
    except UNREADABLE:
        return False


def repack_options(
    path: str, node: Node, *, chunks: Shape | None = None, others: Sequence[str] = ()
) -> list[str] | None:
    """The words that make `hyperslab repack` change just this dataset, if it would."""
    if not can_change(path, node) or (chunks is not None and has_fixed_chunks(path)):
        return None
    return ["--only", path, *(() if chunks is None else ("--chunks", ",".join(map(str, chunks)))), *others]


@dataclass(frozen=True)
class StorageChange:
    """None leaves a thing as it is."""

    compression: Compression | None = None
    level: CompressionOptions | None = None
    shuffle: Shuffle = None
    chunks: Chunks | None = None

    def __post_init__(self) -> None:
        extents = self.chunks.values() if isinstance(self.chunks, Mapping) else self.chunks or ()
        if not all(n is None or 1 <= operator.index(n) <= _LONGEST_CHUNK for n in extents):
            raise ValueError(f"Each extent of a chunk must be from 1 to {_LONGEST_CHUNK}, not {self.chunks}")
        if self.compression == "none" and self.level is not None:
            raise ValueError('The compression "none" has no level')
        self._codec(Codec()).pipeline()

    def __bool__(self) -> bool:
        return self != StorageChange()

    def chunks_for(self, path: str, node: Node, axes: list[set[str]]) -> Sequence[int | None] | None:
        """What is asked of this dataset, whose axes have these scales."""
        if self.chunks is None or has_fixed_chunks(path):
            return None
        if not isinstance(self.chunks, Mapping):
            return self.chunks if len(self.chunks) == len(node.shape or ()) else None
        named = {axis: extent for name, extent in self.chunks.items() for axis in axes_named(axes, name)}
        # A coordinate is read whole, however the data along it is.
        if not named or (node.is_scale and len(axes) == 1):
            return None
        return [named.get(axis, kept) for axis, kept in enumerate(node.chunks or [None] * len(axes))]

    def storage(
        self, path: str, node: Node, axes: list[set[str]], unlimited: Sequence[int]
    ) -> Storage | None:
        """None if nothing changes."""
        shape, chunks, old = node.shape or (), node.chunks, node.filters()
        maxshape = tuple(
            None if axis in unlimited else limit for axis, limit in enumerate(node.maxshape or ())
        )
        has_checksum = find(old, FLETCHER32) is not None
        try:
            filters = self._filters(codec_of(old), has_checksum)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        if (wanted := self.chunks_for(path, node, axes)) is not None:
            chunks = fitted(wanted, shape, maxshape)
        elif chunks is None:
            is_small = math.prod(shape) * node.dtype.itemsize < _SMALLEST_COMPRESSED_BYTES
            if not unlimited and (not filters or is_small):
                return None
            chunks = fitted(
                choose_chunks(shape, maxshape if unlimited else None, node.dtype, None, bool(filters)),
                shape,
                maxshape,
            )
        if filters is None and chunks != node.chunks and any(entry[0] not in LOSSLESS for entry in old):
            # A second pass through such a filter could change the values.
            filters = Codec("gzip", None, True).pipeline(has_checksum)
        if filters is None:
            return None if chunks == node.chunks and not unlimited else (chunks, None)
        return chunks, [for_new_dataset(entry, node.dtype, chunks, False) for entry in filters]

    def _filters(self, old: Codec | None, has_checksum: bool) -> list[Filter] | None:
        if self.compression is None and (old is None or old.compression is None):
            return None
        filters = self._codec(old or Codec()).pipeline(has_checksum)
        return None if old is not None and filters == old.pipeline(has_checksum) else filters

    def _codec(self, old: Codec) -> Codec:
        if self.compression == "none":
            return Codec(shuffle=self.shuffle)
        if self.compression is None:
            name, level = old.compression, old.compression_opts
            if self.shuffle is False and old.family == "bitshuffle":
                name = str(name).partition(":")[2] or None
            if level is not None and self.level is not None:
                level = self.level
            return Codec(name, level, old.shuffle if self.shuffle is None else self.shuffle)
        new = Codec(self.compression, self.level, self.shuffle)
        if self.shuffle is not None:
            return new
        if new.family == old.family:
            return new._replace(shuffle=old.shuffle)
        # A shuffle of bits would bring its plugin along, which spoils a change to gzip.
        return new._replace(shuffle=old.is_shuffled or None)


def fitted(wanted: Sequence[int | None], shape: Shape, maxshape: MaxShape) -> Shape:
    """libhdf5 wants no chunk longer than an axis can grow."""
    axes = zip(wanted, shape, maxshape, strict=True)
    lengths = ((operator.index(length or extent), limit) for length, extent, limit in axes)
    return tuple(max(1, length if limit is None else min(length, limit)) for length, limit in lengths)
