"""Filters that are not built in: those that the caller registers, and otherwise libhdf5's plugins."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from .. import _native
from .._args.types import Buffer, DType, Filter, Shape
from . import hooks

Codec = Callable[[bytes, tuple[int, ...]], Buffer]


class _Registered(NamedTuple):
    decode: Codec
    encode: Codec | None
    name: str


_registered: dict[int, _Registered] = {}


def register_filter(id: int, decode: Codec, encode: Codec | None = None, name: str | None = None) -> None:
    """Teaches hyperslab the filter with this HDF5 identifier.

    Each function takes a chunk's bytes and the filter's parameters, and returns bytes or another buffer.
    They may be called from several threads at once. `name` is stored with new datasets.
    """
    number = operator.index(id)
    if not 0 < number <= 0xFFFF:
        raise ValueError(f"A filter's identifier is from 1 to 65535, not {number}")
    if _native.is_builtin_filter(number):
        raise ValueError(f"Filter {number} is built in and cannot be replaced")
    if not callable(decode) or not (encode is None or callable(encode)):
        raise TypeError("decode and encode must be functions of (data, params)")
    _registered[number] = _Registered(decode, encode, name or "")


def for_new_dataset(entry: Filter, dtype: DType, chunks: Shape, allow_unknown: bool) -> Filter:
    """Adds the name and the parameters that only the filter's own code knows."""
    number, optional, options, _ = entry
    if _native.is_builtin_filter(number):
        return entry
    if number in _registered:
        return number, optional, options, _registered[number].name.encode()
    image = hooks.plugins.sample_file(number, options, dtype, chunks)
    if image is not None:
        return _native.Handle(image, "r").root().get("sample").filters()[0]
    if not allow_unknown:
        raise ValueError(
            f"Unknown compression filter {number}. Use register_filter, or install h5py and hdf5plugin"
        )
    return entry


def _decode(
    number: int, name: bytes, params: tuple[int, ...], data: bytes, dtype: DType | None, chunks: Shape
) -> Buffer | None:
    if number in _registered:
        return _registered[number].decode(data, params)
    decoded = hooks.plugins.run(number, params, data, decode=True)
    if decoded == b"":
        raise OSError(f"The plugin for filter {number} cannot decode a chunk")
    return decoded


def _encode(
    number: int, name: bytes, params: tuple[int, ...], data: bytes, dtype: DType | None, chunks: Shape
) -> Buffer | None:
    if number in _registered:
        encode = _registered[number].encode
        return None if encode is None else encode(data, params)
    # A plugin such as ZFP reads a whole chunk of plain values, however few bytes it is given.
    if dtype is None or dtype.hasobject or len(data) != math.prod(chunks) * dtype.itemsize:
        return None
    return hooks.plugins.run(number, params, data, decode=False)


_native.set_filter_hooks(_decode, _encode)
