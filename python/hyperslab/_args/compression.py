"""Translates between the keywords of `create_dataset` and a filter pipeline."""

import operator
from typing import Any

from .types import DType, Filter

DEFLATE, SHUFFLE, FLETCHER32, SZIP, NBIT, SCALE_OFFSET = range(1, 7)
LZO, BZIP2, LZF, BLOSC, LZ4, BITSHUFFLE, ZSTD, BLOSC2 = 305, 307, 32000, 32001, 32004, 32008, 32015, 32026

NAMES = {
    DEFLATE: "deflate",
    SHUFFLE: "shuffle",
    FLETCHER32: "fletcher32",
    SZIP: "szip",
    NBIT: "nbit",
    SCALE_OFFSET: "scaleoffset",
    LZO: "lzo",
    BZIP2: "bzip2",
    LZF: "lzf",
    BLOSC: "blosc",
    LZ4: "lz4",
    BITSHUFFLE: "bitshuffle",
    ZSTD: "zstd",
    BLOSC2: "blosc2",
}
_BLOSC_CODECS = {"blosclz": 0, "lz4": 1, "lz4hc": 2, "snappy": 3, "zlib": 4, "zstd": 5}
_BITSHUFFLE_CODECS = {"lz4": 2, "zstd": 3}
_SZIP_METHODS = {"ec": 4, "nn": 32}
_SCALE_DECIMAL, _SCALE_INTEGER = 0, 2
_ZSTD_LEVELS = range(-(1 << 17), 23)


def _filter(filter_id: int, *options: int) -> Filter:
    unsigned = tuple(operator.index(option) & 0xFFFF_FFFF for option in options)
    return filter_id, filter_id != FLETCHER32, unsigned, NAMES.get(filter_id, "").encode()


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
    family = compression.partition(":")[0] if isinstance(compression, str) else None
    if shuffle and family not in ("blosc", "blosc2", "bitshuffle"):
        pipeline.append(_filter(BITSHUFFLE, 0, 0) if shuffle == "bit" else _filter(SHUFFLE))
    if isinstance(compression, str):
        pipeline.append(_by_name(compression, options, shuffle))
    elif compression is not None:
        pipeline.append(_by_number(compression, options))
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
    if compression is True:
        return _by_name("gzip", options, None)
    if not hasattr(compression, "__index__") or not 0 <= compression <= 0xFFFF:
        raise ValueError(f'Compression filter "{compression}" is unavailable')
    if compression > 9:
        return _filter(operator.index(compression), *(() if options is None else options))
    if options is not None:
        raise TypeError("Conflict in compression options")
    return _filter(DEFLATE, compression)


def _by_name(name: str, options: Any, shuffle: Any) -> Filter:
    def level(default: int, allowed: range) -> int:
        if options is None:
            return default
        if not hasattr(options, "__index__") or operator.index(options) not in allowed:
            raise ValueError(f"The {name} level must be from {allowed[0]} to {allowed[-1]}, not {options!r}")
        return operator.index(options)

    family, _, codec = name.partition(":")
    if family in ("blosc", "blosc2") and (codec or "lz4") in _BLOSC_CODECS and name != "blosc2:snappy":
        own_shuffle = 2 if shuffle == "bit" else int(shuffle is None or bool(shuffle))
        settings = level(5, range(10)), own_shuffle, _BLOSC_CODECS[codec or "lz4"]
        return _filter(BLOSC if family == "blosc" else BLOSC2, 0, 0, 0, 0, *settings)
    match name:
        case "gzip":
            return _filter(DEFLATE, level(4, range(10)))
        case "zstd":
            return _filter(ZSTD, level(3, _ZSTD_LEVELS))
        case "bzip2":
            return _filter(BZIP2, level(9, range(1, 10)))
        case "lzo":
            return _filter(LZO, level(1, range(1, 10)))
        case "bitshuffle:zstd":
            return _filter(BITSHUFFLE, 0, _BITSHUFFLE_CODECS[codec], level(3, _ZSTD_LEVELS))
        case "szip":
            return _szip(("nn", 8) if options is None else options)
        case "lzf" | "lz4" | "bitshuffle" | "bitshuffle:lz4" if options is not None:
            raise ValueError(f"The {name} filter accepts no options")
        case "lzf":
            return _filter(LZF)
        case "lz4":
            return _filter(LZ4, 0)
        case "bitshuffle" | "bitshuffle:lz4":
            return _filter(BITSHUFFLE, 0, _BITSHUFFLE_CODECS.get(codec, 0))
    raise ValueError(
        f'Compression filter "{name}" is unavailable. The names are gzip, lzf, szip, zstd, lz4, bzip2, lzo, '
        "bitshuffle[:lz4|zstd], blosc[:codec] and blosc2[:codec]"
    )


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
    return entry[3] or NAMES.get(entry[0], "").encode()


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
    if name == "unknown" and len(compressors) == 1 and compressors[0][0] in NAMES.keys() - {NBIT}:
        number, _, params, _ = compressors[0]
        # Bitshuffle puts its version and the element size before the options.
        options = params[3:] if number == BITSHUFFLE else params
        return keywords | {"compression": number, "compression_opts": options}
    return keywords | {"compression": name, "compression_opts": options}


def describe(entry: Filter) -> str:
    """A short label such as "gzip(4)" or "blosc2:zstd(5)"."""
    number, _, params, stored_name = entry
    if number in (BLOSC, BLOSC2) and len(params) > 6:
        codecs = {code: name for name, code in _BLOSC_CODECS.items()}
        return f"{NAMES[number]}:{codecs.get(params[6], params[6])}({params[4]})"
    if number == BITSHUFFLE and len(params) > 4 and params[4]:
        codecs = {code: name for name, code in _BITSHUFFLE_CODECS.items()}
        return f"bitshuffle:{codecs.get(params[4], params[4])}"
    if number in (DEFLATE, ZSTD, BZIP2) and params:
        level = params[0] - (params[0] >> 31 << 32)
        return f"{'gzip' if number == DEFLATE else NAMES[number]}({level})"
    return NAMES.get(number) or f"{stored_name.decode(errors='replace').split(';')[0] or 'filter'}#{number}"
