"""Translates between h5py's keywords and a filter pipeline. The engine knows the codecs' names."""

import operator
from typing import Any

from .._native import FILTER_NAMES, codec_filters
from .types import DType, Filter

DEFLATE, SHUFFLE, FLETCHER32, SZIP, NBIT, SCALE_OFFSET = range(1, 7)
LZO, BZIP2, LZF, BLOSC, BITSHUFFLE, ZSTD, BLOSC2 = 305, 307, 32000, 32001, 32008, 32015, 32026
_SZIP_METHODS = {"ec": 4, "nn": 32}
_SCALE_DECIMAL, _SCALE_INTEGER = 0, 2


def _filter(filter_id: int, *options: int) -> Filter:
    unsigned = tuple(operator.index(option) & 0xFFFF_FFFF for option in options)
    return filter_id, filter_id != FLETCHER32, unsigned, FILTER_NAMES.get(filter_id, "").encode()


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
        pipeline.append(_filter(FLETCHER32))
    return pipeline


def _scale_offset(dtype: DType, factor: Any) -> Filter:
    if factor < 0:
        raise ValueError("scale factor must be >= 0")
    if dtype.kind in "iu":
        return _filter(SCALE_OFFSET, _SCALE_INTEGER, 0 if factor is True else factor)
    if dtype.kind != "f":
        raise TypeError("scale/offset filter only supported for integer and floating-point types")
    if factor is True:
        raise ValueError("integer scaleoffset must be provided for floating point types")
    return _filter(SCALE_OFFSET, _SCALE_DECIMAL, factor)


def _by_number(compression: Any, options: Any) -> Filter:
    if hasattr(compression, "filter_id"):
        return _filter(compression.filter_id, *compression.filter_options)
    if not hasattr(compression, "__index__") or not 0 <= compression <= 0xFFFF:
        raise ValueError(f'Compression filter "{compression}" is unavailable')
    if compression > 9:
        return _filter(operator.index(compression), *(() if options is None else options))
    if options is not None:
        raise TypeError("Conflict in compression options")
    return _filter(DEFLATE, compression)


def _szip(options: Any) -> Filter:
    expected = "SZIP options must be a 2-tuple ('ec'|'nn', even integer 0-32)"
    try:
        method, pixels = options
    except TypeError:
        raise TypeError(expected) from None
    if method not in _SZIP_METHODS or pixels not in range(2, 33, 2):
        raise ValueError(expected)
    return _filter(SZIP, _SZIP_METHODS[method], pixels)


def find(pipeline: list[Filter], filter_id: int) -> tuple[int, ...] | None:
    """That filter's parameters, if the pipeline has it."""
    return next((params for number, _, params, _ in pipeline if number == filter_id), None)


def name_of(entry: Filter) -> bytes:
    """Files may leave out the names of well-known filters."""
    return entry[3] or FILTER_NAMES.get(entry[0], "").encode()


def h5py_compression(pipeline: list[Filter]) -> tuple[str | None, Any]:
    """What h5py gives as `compression` and `compression_opts`."""
    if (params := find(pipeline, DEFLATE)) is not None:
        return "gzip", params[0] if params else None
    if find(pipeline, LZF) is not None:
        return "lzf", None
    if (params := find(pipeline, SZIP)) is not None:
        if len(params) < 2:
            return "szip", None
        return "szip", ("ec" if params[0] & _SZIP_METHODS["ec"] else "nn", params[1])
    return ("unknown" if _compressors(pipeline) else None), None


def _compressors(pipeline: list[Filter]) -> list[Filter]:
    return [entry for entry in pipeline if entry[0] not in (SHUFFLE, FLETCHER32, SCALE_OFFSET)]


def compression_keywords(pipeline: list[Filter]) -> dict[str, Any]:
    """The keywords that give another dataset the same compression."""
    keywords: dict[str, Any] = {"shuffle": find(pipeline, SHUFFLE) is not None}
    compressors = _compressors(pipeline)
    if len(compressors) == 2 and compressors[0][0] == BITSHUFFLE and not any(compressors[0][2][4:]):
        keywords["shuffle"] = "bit"
        del compressors[0]
    name, options = h5py_compression(compressors)
    if name == "unknown" and len(compressors) == 1 and compressors[0][0] in FILTER_NAMES.keys() - {NBIT}:
        number, _, params, _ = compressors[0]
        # Bitshuffle puts its version and the element size before the options.
        options = params[3:] if number == BITSHUFFLE else params
        return keywords | {"compression": number, "compression_opts": options}
    return keywords | {"compression": name, "compression_opts": options}
