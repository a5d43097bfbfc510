"""A dataset's compression, in the words of `create_dataset` and of `hyperslab repack`."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from .._args.compression import (
    BLOSC,
    BLOSC2,
    FLETCHER32,
    NBIT,
    SCALE_OFFSET,
    SHUFFLE,
    SZIP,
    build_pipeline,
)
from .._args.types import Compression, CompressionOptions, Filter
from .._native import FILTER_NAMES, describe_filter

# The filters that give back every byte, whatever the type and the chunk shape.
LOSSLESS = FILTER_NAMES.keys() - {NBIT, SCALE_OFFSET}

# Blosc's parameters from the fifth on: the level, the shuffle and the codec. A file may lack the last ones.
_BLOSC_SETTINGS_AT, _BLOSC_DEFAULTS = 4, (5, 1, 0)
# For the codecs whose labels show no level: which parameter it is, and what it is if that is 0 or absent.
_UNLABELLED_LEVELS = {"lzo": (0, 1), "bitshuffle:zstd": (5, 3)}
Shuffle: TypeAlias = bool | Literal["bit"] | None
_SHUFFLES: dict[int, Shuffle] = {0: False, 1: True, 2: "bit"}


class Codec(NamedTuple):
    """Keywords of `create_dataset`. A shuffle of None is the codec's default."""

    compression: Compression | None = None
    compression_opts: CompressionOptions | None = None
    shuffle: Shuffle = False

    def __str__(self) -> str:
        level = "" if self.compression_opts is None else f"({self.compression_opts})"
        shuffle = {True: " + shuffle", "bit": " + bitshuffle"}.get(self.shuffle or "", "")
        return f"{self.compression or 'none'}{level}{shuffle}"

    @property
    def family(self) -> str:
        return str(self.compression).partition(":")[0]

    @property
    def is_shuffled(self) -> bool:
        return bool(self.shuffle) or self.family == "bitshuffle"

    def pipeline(self, has_checksum: bool = False) -> list[Filter]:
        return build_pipeline(np.dtype("u1"), *self, has_checksum, None)

    def repack_options(self) -> list[str]:
        words = ["--compression", str(self.compression or "none")]
        if self.compression_opts is not None:
            words += ["--level", str(self.compression_opts)]
        if self.compression is not None and self.family != "bitshuffle":
            words.append({True: "--shuffle", "bit": "--bitshuffle"}.get(self.shuffle or "", "--no-shuffle"))
        return words


def codec_of(filters: list[Filter]) -> Codec | None:
    """None unless these filters, a checksum aside, have a name and take any bytes."""
    stages = [entry for entry in filters if entry[0] != FLETCHER32]
    if any(entry[0] not in LOSSLESS - {SZIP} for entry in stages):
        return None
    shuffle: Shuffle = False
    if stages and stages[0][0] == SHUFFLE:
        shuffle, stages = True, stages[1:]
    elif len(stages) > 1 and describe_filter(stages[0]) == "bitshuffle":
        shuffle, stages = "bit", stages[1:]
    if len(stages) != 1:
        return None if stages else Codec(shuffle=shuffle)
    number, optional, params, stored_name = stages[0]
    if number in (BLOSC, BLOSC2):
        settings = params[_BLOSC_SETTINGS_AT:]
        settings += _BLOSC_DEFAULTS[len(settings) :]
        params, shuffle = (0,) * _BLOSC_SETTINGS_AT + settings, _SHUFFLES.get(settings[1], True) or shuffle
    name, _, shown = describe_filter((number, optional, params, stored_name)).partition("(")
    level = int(shown[:-1]) if shown else None
    if name in _UNLABELLED_LEVELS:
        at, default = _UNLABELLED_LEVELS[name]
        level = (params[at] if len(params) > at else 0) or default
    codec = Codec("gzip" if name == "deflate" else name, level, shuffle)
    try:
        codec.pipeline()
    except ValueError:
        return None
    return codec
