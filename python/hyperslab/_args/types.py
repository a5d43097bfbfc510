"""The types in annotations. One that ends in "Like" is what a caller may pass for its namesake."""

import os
from collections.abc import Iterable, Mapping, Sequence
from types import EllipsisType
from typing import IO, Any, Literal, SupportsIndex, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from numpy.typing import DTypeLike as DTypeLike

from .._native import RegionReference

UNLIMITED = 2**64 - 1
"""As the end of a slice in a virtual layout or source: as far as the source ever grows."""


class MultiBlockSlice:
    """An index for one axis: `count` blocks of `block` elements, `stride` apart. By default all that fit."""

    __slots__ = ("block", "count", "start", "stride")

    def __init__(self, start: int = 0, stride: int = 1, count: int | None = None, block: int = 1) -> None:
        if start < 0:
            raise ValueError("Start can't be negative")
        if stride < 1 or block < 1 or (count is not None and count < 1):
            raise ValueError("Stride, count and block can't be 0 or negative")
        if block > stride:
            raise ValueError("Blocks will overlap if block > stride")
        self.start, self.stride, self.count, self.block = start, stride, count, block

    def indices(self, length: int) -> tuple[int, int, int, int]:
        """The start, stride, count and block on an axis of this length."""
        fitting = (length - self.start - self.block) // self.stride + 1
        count = fitting if self.count is None else self.count
        if not 1 <= count <= fitting:
            raise ValueError(f"{self!r} does not fit in an axis of length {length}")
        return self.start, self.stride, count, self.block

    def __repr__(self) -> str:
        fields = (f"{name}={getattr(self, name)}" for name in ("start", "stride", "count", "block"))
        return f"MultiBlockSlice({', '.join(fields)})"


Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
# Python 3.11 has no name for the buffer protocol.
Buffer: TypeAlias = bytes | bytearray | memoryview | Array
Name: TypeAlias = str | bytes
PathLike: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
# A path, a URL or a binary file object.
FileLike: TypeAlias = PathLike | IO[bytes]
Locking: TypeAlias = bool | Literal["true", "false", "best-effort"]

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
MaxShape: TypeAlias = tuple[int | None, ...]
# None is an unlimited axis, and True makes all unlimited.
MaxShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex | None]

# `ArrayLike` covers lists, masks and the names of fields.
IndexItem: TypeAlias = SupportsIndex | slice | EllipsisType | MultiBlockSlice | ArrayLike | None
Index: TypeAlias = IndexItem | RegionReference | tuple[IndexItem | RegionReference, ...]
# A selection as files store it: kind, rank and numbers.
Stored: TypeAlias = tuple[Literal["all", "none", "regular", "points", "blocks"], int, Sequence[int]]

# ID, whether a writer may skip it, parameters, name.
Filter: TypeAlias = tuple[int, bool, tuple[int, ...], bytes]
# A name, a level of gzip, a filter's ID, or one of hdf5plugin's objects.
Compression: TypeAlias = str | int | Mapping[str, object]
CompressionOptions: TypeAlias = int | Sequence[int | str]
FillTime: TypeAlias = Literal["alloc", "never", "ifset"]
# One raw file, or the name, offset and size of each.
External: TypeAlias = PathLike | Iterable[tuple[PathLike, int, int]]


class StorageOptions(TypedDict, total=False):
    """The keywords that datasets and tables share. Write `**kwds: Unpack[StorageOptions]`."""

    chunks: ShapeLike | None
    maxshape: MaxShapeLike | None
    compression: Compression | None
    compression_opts: CompressionOptions | None
    shuffle: bool | Literal["bit"] | None
    fletcher32: bool | None
    scaleoffset: int | None
    fillvalue: object
    fill_time: FillTime | None
    track_order: bool | None
    track_times: bool | None
    external: External | None
    allow_unknown_filter: bool
    rdcc_nslots: int | None
    rdcc_nbytes: int | None
    rdcc_w0: float | None


class DatasetOptions(StorageOptions, total=False):
    """The keywords of `create_dataset`."""

    expectedrows: int | None
