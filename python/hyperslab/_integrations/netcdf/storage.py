"""Turns a variable's encoding into the chunks and filters of its dataset."""

import math
from collections.abc import Mapping
from typing import Any

from ..._args.types import DatasetOptions, DType, MaxShape, Shape
from ..._native import choose_chunks

KEYS = frozenset(
    {
        *("compression", "compression_opts", "complevel", "shuffle", "fletcher32", "zlib", "zstd", "bzip2"),
        *("szip", "szip_coding", "szip_pixels_per_block", "blosc", "blosc_shuffle"),
        *("contiguous", "chunksizes", "preferred_chunks", "original_shape", "source"),
    }
)
_CODECS = {"zlib": "gzip", "gzip": "gzip", "zstd": "zstd", "bzip2": "bzip2", "szip": "szip"} | {
    f"blosc_{name}": f"blosc:{'blosclz' if name == 'lz' else name}"
    for name in ("lz", "lz4", "lz4hc", "zlib", "zstd")
}
_DEFAULT_LEVEL = 4
# A smaller block does not decide the chunks.
_SMALLEST_BLOCK_BYTES = 32 << 10


def options(
    encoding: Mapping[str, Any],
    dtype: DType,
    shape: Shape,
    maxshape: MaxShape,
    block: Shape | None,
    *,
    is_given: bool,
) -> DatasetOptions:
    """An encoding that the call has not given may be stale, and gives way. `block` is Dask's."""
    if not shape:
        return {}
    # Filters would only see where the strings are, and netCDF-C refuses them.
    result: DatasetOptions = {} if dtype.hasobject else _filters(encoding)
    chunks = encoding.get("chunksizes")
    if chunks is not None and not is_given and _is_stale(chunks, encoding, shape, maxshape):
        chunks = None
    if chunks is None and None not in maxshape and not result:
        return {}
    if is_given and encoding.get("contiguous"):
        raise ValueError("a contiguous variable cannot have chunks, filters or an unlimited dimension")
    chunks = _chunks(dtype, shape, maxshape, block) if chunks is None else chunks
    return {**result, "maxshape": maxshape, "chunks": chunks}


def _is_stale(chunks: Shape, encoding: Mapping[str, Any], shape: Shape, maxshape: MaxShape) -> bool:
    if len(chunks) != len(shape) or tuple(encoding.get("original_shape", shape)) != shape:
        return True
    return any(most is not None and chunk > most for chunk, most in zip(chunks, maxshape, strict=True))


def _filters(encoding: Mapping[str, Any]) -> DatasetOptions:
    result: DatasetOptions = {"fletcher32": True} if encoding.get("fletcher32") else {}
    # Reading gives a flag for each codec, or a dict of its settings.
    flagged = next((name for name in ("zlib", "zstd", "bzip2", "szip", "blosc") if encoding.get(name)), None)
    settings = encoding[flagged] if flagged and isinstance(encoding[flagged], Mapping) else {}
    if not (name := encoding.get("compression") or settings.get("compressor") or flagged):
        return result
    if name not in _CODECS:
        raise ValueError(f"netCDF's compression is one of {', '.join(_CODECS)}, not {name!r}")
    codec = _CODECS[name]
    if codec == "szip":
        coding = encoding.get("szip_coding", settings.get("coding", "nn"))
        pixels = encoding.get("szip_pixels_per_block", settings.get("pixels_per_block", 8))
        return {**result, "compression": codec, "compression_opts": (coding, pixels)}
    if not (level := encoding.get("compression_opts", encoding.get("complevel", _DEFAULT_LEVEL))):
        return result
    if codec.startswith("blosc"):
        shuffle = encoding.get("blosc_shuffle", settings.get("shuffle", 1))
        result["shuffle"] = "bit" if shuffle == 2 else bool(shuffle)
    else:
        result["shuffle"] = bool(encoding.get("shuffle", codec == "gzip"))
    return {**result, "compression": codec, "compression_opts": level}


def _chunks(dtype: DType, shape: Shape, maxshape: MaxShape, block: Shape | None) -> Shape:
    """Chunks that divide the blocks spare Dask from exchanging parts of them."""
    if block is None or math.prod(block) * dtype.itemsize < _SMALLEST_BLOCK_BYTES:
        return choose_chunks(shape, maxshape, dtype, None)
    limits = [
        most if size == length else size for size, length, most in zip(block, shape, maxshape, strict=True)
    ]
    return tuple(
        chunk if size == length else next((n for n in range(chunk, chunk // 4, -1) if size % n == 0), chunk)
        for chunk, size, length in zip(choose_chunks(block, limits, dtype, None), block, shape, strict=True)
    )
