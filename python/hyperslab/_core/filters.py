"""Filters that are not built in: those that the caller registers, and otherwise libhdf5's plugins."""

import contextlib
import importlib
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from .. import _native
from .._args.compression import StoredOptions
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

    A plugin of libhdf5 needs no registering. Writing through one needs elements of a fixed size. SZ runs from
    a copy in the temporary folder, which must allow programs to run. ZFP data from a big-endian machine reads
    only after `import hdf5plugin`.
    """
    number = operator.index(id)
    if not 0 < number <= 0xFFFF:
        raise ValueError(f"A filter's identifier is from 1 to 65535, not {number}")
    if _native.is_builtin_filter(number):
        raise ValueError(f"Filter {number} is built in and cannot be replaced")
    if not callable(decode) or not (encode is None or callable(encode)):
        raise TypeError("decode and encode must be functions of (data, params)")
    _registered[number] = _Registered(decode, encode, name or "")


def is_available(number: int) -> bool:
    if not 0 < number <= 0xFFFF:
        return False
    return (
        _native.is_builtin_filter(number) or number in _registered or hooks.plugins._load(number) is not None
    )


def can_encode(number: int) -> bool:
    return _registered[number].encode is not None if number in _registered else is_available(number)


def completed_by_plugin(number: int, options: tuple[int, ...], dtype: DType, chunks: Shape) -> Filter | None:
    """The filter as its plugin would store it. None without the plugin, or without h5py to run it."""
    if isinstance(options, StoredOptions):
        # The plugins of ZFP and SZ would misread what they stored, and hdf5plugin knows what was asked for.
        with contextlib.suppress(ImportError, AttributeError, ValueError, NotImplementedError):
            options = (
                importlib.import_module("hdf5plugin").from_filter_options(number, options).filter_options
            )
    image = hooks.plugins.sample_file(number, tuple(options), dtype, chunks)
    return None if image is None else _native.Handle(image, "r").root().get("sample").filters()[0]


# Standing in for h5py replaces this.
complete_parameters = completed_by_plugin


def for_new_dataset(entry: Filter, dtype: DType, chunks: Shape, allow_unknown: bool) -> Filter:
    """Adds the name and the parameters that only the filter's own code knows."""
    number, optional, options, _ = entry
    if _native.is_builtin_filter(number):
        return entry
    if number in _registered:
        return number, optional, options, _registered[number].name.encode()
    if (completed := complete_parameters(number, options, dtype, chunks)) is not None:
        return completed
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
        if _native.is_builtin_filter(number):
            return None  # The engine's own refusal names what it lacks.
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
