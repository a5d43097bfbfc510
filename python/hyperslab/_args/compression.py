"""Translates between h5py's keywords and a filter pipeline. The engine knows the codecs' names."""

import contextlib
import itertools
import operator
from collections.abc import Iterable
from typing import Any

from .._native import FILTER_NAMES, codec_filters
from .types import DType, Filter

DEFLATE, SHUFFLE, FLETCHER32, SZIP, NBIT, SCALE_OFFSET = range(1, 7)
LZO, BZIP2, LZF, BLOSC, LZ4, BITSHUFFLE, ZSTD, BLOSC2 = 305, 307, 32000, 32001, 32004, 32008, 32015, 32026
_SZIP_METHODS = {"ec": 4, "nn": 32}
_SCALE_DECIMAL, _SCALE_INTEGER = 0, 2
# Where the options are among the stored parameters, if they are not all of them.
_OPTIONS = {
    SHUFFLE: slice(0),
    NBIT: slice(0),
    SZIP: slice(2),
    SCALE_OFFSET: slice(2),
    BITSHUFFLE: slice(3, None),
}
_NAMES = {
    ZSTD: ["zstd"],
    BZIP2: ["bzip2"],
    LZO: ["lzo"],
    LZ4: ["lz4"],
    BITSHUFFLE: ["bitshuffle", "bitshuffle:lz4", "bitshuffle:zstd"],
}


class StoredOptions(tuple[int, ...]):
    """A filter's parameters as a file has them. A plugin may have fitted them to a type and a shape."""

    __slots__ = ()


def new_filter(filter_id: int, options: Iterable[int] = ()) -> Filter:
    unsigned = (operator.index(option) & 0xFFFF_FFFF for option in options)
    params = StoredOptions(unsigned) if isinstance(options, StoredOptions) else tuple(unsigned)
    return filter_id, filter_id != FLETCHER32, params, FILTER_NAMES.get(filter_id, "").encode()


def build_pipeline(
    dtype: DType, compression: Any, options: Any, shuffle: Any, fletcher32: Any, scaleoffset: Any
) -> list[Filter]:
    if isinstance(shuffle, str) and shuffle != "bit":
        raise ValueError(f"shuffle must be True, False or 'bit', not {shuffle!r}")
    pipeline = []
    if scaleoffset is not None:
        if fletcher32:
            raise ValueError("fletcher32 cannot be used with potentially lossy scale/offset filter")
        pipeline.append(_scale_offset(dtype, scaleoffset))
    name = "gzip" if compression is True else compression
    if isinstance(name, str) and (name != "szip" or options is None):
        pipeline += codec_filters(name, options, shuffle)
    else:
        if shuffle:
            pipeline += codec_filters(None, None, shuffle)
        if compression is not None:
            pipeline.append(_szip(options) if isinstance(name, str) else _by_number(compression, options))
        elif options is not None:
            raise TypeError("Compression method must be specified")
    if fletcher32:
        pipeline.append(new_filter(FLETCHER32))
    return pipeline


def _scale_offset(dtype: DType, factor: Any) -> Filter:
    if factor < 0:
        raise ValueError("scale factor must be >= 0")
    if dtype.kind in "iu":
        return new_filter(SCALE_OFFSET, (_SCALE_INTEGER, 0 if factor is True else factor))
    if dtype.kind != "f":
        raise TypeError("scale/offset filter only supported for integer and floating-point types")
    if factor is True:
        raise ValueError("integer scaleoffset must be provided for floating point types")
    return new_filter(SCALE_OFFSET, (_SCALE_DECIMAL, factor))


def _by_number(compression: Any, options: Any) -> Filter:
    if hasattr(compression, "filter_id"):
        return new_filter(compression.filter_id, compression.filter_options)
    if not hasattr(compression, "__index__"):
        raise ValueError(f'Compression filter "{compression}" is unavailable')
    if not 0 <= compression <= 0xFFFF:
        raise ValueError(f"The filter number {compression} is invalid; it must be from 0 to 65535")
    if compression > 9:
        return new_filter(operator.index(compression), () if options is None else options)
    if options is not None:
        raise TypeError("Conflict in compression options")
    return new_filter(DEFLATE, (compression,))


def _szip(options: Any) -> Filter:
    expected = "SZIP options must be a 2-tuple ('ec'|'nn', even integer 0-32)"
    try:
        method, pixels = options
    except TypeError:
        raise TypeError(expected) from None
    if method not in _SZIP_METHODS or pixels not in range(2, 33, 2):
        raise ValueError(expected)
    return new_filter(SZIP, (_SZIP_METHODS[method], pixels))


def find(pipeline: list[Filter], filter_id: int) -> tuple[int, ...] | None:
    """That filter's parameters, if the pipeline has it."""
    return next((params for number, _, params, _ in pipeline if number == filter_id), None)


def name_of(entry: Filter) -> bytes:
    """Files may leave out the names of well-known filters."""
    return entry[3] or FILTER_NAMES.get(entry[0], "").encode()


def as_stored(entry: Filter) -> Filter:
    """Marks a filter as one that was read from a file."""
    number, optional, params, name = entry
    return number, optional, StoredOptions(params), name


def as_options(entry: Filter) -> Filter:
    """A filter that may be a stored one, with only those parameters that its creator chooses."""
    number, optional, params, name = entry
    if isinstance(params, StoredOptions) and number in FILTER_NAMES:
        return number, optional, tuple(params[_OPTIONS.get(number, slice(None))]), name
    return entry


def _compressors(pipeline: list[Filter]) -> list[Filter]:
    """Those that no other keyword stands for. N-bit does nothing to a type that NumPy has."""
    return [entry for entry in pipeline if entry[0] not in (SHUFFLE, FLETCHER32, SCALE_OFFSET, NBIT)]


def compression_of(pipeline: list[Filter]) -> tuple[str | int | None, Any]:
    """The `compression` and `compression_opts` that give this compressor again. Of several, h5py's choice."""
    if (params := find(pipeline, DEFLATE)) is not None:
        return "gzip", params[0] if params and params[0] <= 9 else None
    if find(pipeline, LZF) is not None:
        return "lzf", None
    if (params := find(pipeline, SZIP)) is not None:
        if len(params) < 2:
            return "szip", None
        return "szip", ("ec" if params[0] & _SZIP_METHODS["ec"] else "nn", params[1])
    if not (compressors := _compressors(pipeline)):
        return None, None
    number, _, options, _ = as_options(as_stored(compressors[-1]))
    return _by_name(number, options) or (number, options)


def _by_name(number: int, options: tuple[int, ...]) -> tuple[str, int | None] | None:
    """The name and the level, if they say all. For Blosc they do not, because it has a shuffle of its own."""
    last = (options[-1] ^ 2**31) - 2**31 if options else None
    for name, level in itertools.product(_NAMES.get(number, ()), (last, None)):
        with contextlib.suppress(ValueError):
            if tuple(codec_filters(name, level, None)[0][2]) == options:
                return name, level
    return None


def compression_keywords(pipeline: list[Filter]) -> dict[str, Any]:
    """The keywords that give another dataset the same compression."""
    keywords: dict[str, Any] = {"shuffle": find(pipeline, SHUFFLE) is not None}
    compressors = _compressors(pipeline)
    if len(compressors) == 2 and compressors[0][0] == BITSHUFFLE and not any(compressors[0][2][4:]):
        keywords["shuffle"] = "bit"
    name, options = compression_of(compressors)
    if keywords["shuffle"] and str(name).startswith("bitshuffle"):
        # By name it would take the place of the other shuffle.
        name, options = BITSHUFFLE, compressors[-1][2][_OPTIONS[BITSHUFFLE]]
    return keywords | {"compression": name, "compression_opts": options}
