"""Dataspaces and lists of virtual mappings for compiled code, which passes their numbers to h5py's libhdf5.

Both live only in memory. No file is ever opened there.
"""

import ctypes
import functools
import os
import weakref
from collections.abc import Callable, Sequence
from importlib import machinery, metadata

from hyperslab._args.stored_selections import STORED_UNLIMITED
from hyperslab._args.types import Shape, Stored
from hyperslab.h5py._spaces import Space

from ._objects import phil

Mapping = tuple[bytes, bytes, Stored, Stored]
_Int64 = ctypes.c_int64
_CONTIGUOUS, _VIRTUAL, _DEFAULT_FILL = 1, 3, 1


@functools.cache
def _library() -> ctypes.PyDLL:
    """Other packages bring other copies of libhdf5. The right one is that to which h5py is linked."""
    for package in metadata.distributions(name="h5py"):
        for suffix in machinery.EXTENSION_SUFFIXES:
            if os.path.exists(path := str(package.locate_file(f"h5py/defs{suffix}"))):
                library = ctypes.PyDLL(path)
                if hasattr(library, "H5open") and library.H5open() >= 0:
                    return library
    raise RuntimeError("hyperslab stands in for h5py here, and finds no libhdf5 to give this object to")


def _call(name: str, *arguments: object, returns: type = ctypes.c_int) -> int:
    function = _library()[name]
    function.restype = returns
    with phil:
        result: int = function(*(_Int64(it) if isinstance(it, int) else it for it in arguments))
    if result < 0:
        raise RuntimeError(f"libhdf5 reports an error in {name}")
    return result


def _sizes(numbers: Sequence[int]) -> "ctypes.Array[ctypes.c_uint64]":
    return (ctypes.c_uint64 * len(numbers))(*numbers)


class Owned:
    """An identifier, which is closed when this object goes."""

    def __init__(self, function: str, *arguments: object) -> None:
        self.id = _call(function, *arguments, returns=_Int64)
        weakref.finalize(self, _call, "H5Idec_ref", self.id).atexit = False


def new_space(shape: Shape) -> Owned:
    return Owned("H5Screate_simple", len(shape), _sizes(shape), None)


def _space_of(stored: Stored) -> Owned:
    if (numbers := Space(stored)._pattern()) is None or STORED_UNLIMITED in numbers:
        raise ValueError("hyperslab gives libhdf5 only the mappings that are finite, regular hyperslabs")
    parts = [numbers[part::4] for part in range(4)]
    space = new_space(tuple(at + step * (n - 1) + size for at, step, n, size in zip(*parts, strict=True)))
    _call("H5Sselect_hyperslab", space.id, 0, *map(_sizes, parts))
    return space


def _selection_in(space: Owned) -> Stored:
    rank = _call("H5Sget_simple_extent_ndims", space.id)
    parts = [_sizes([0] * rank) for _ in range(4)]
    _call("H5Sget_regular_hyperslab", space.id, *parts)
    return "regular", rank, [part[axis] for axis in range(rank) for part in parts]


def _text(read: Callable[..., int]) -> bytes:
    buffer = ctypes.create_string_buffer(read(None, 0) + 1)
    read(buffer, len(buffer))
    return buffer.value


class MappingList(Owned):
    """A dataset's creation properties."""

    def __init__(self) -> None:
        super().__init__("H5Pcreate", _Int64.in_dll(_library(), "H5P_CLS_DATASET_CREATE_ID_g"))

    def append(self, mapping: Mapping) -> None:
        file, name, source, target = mapping
        spaces = _space_of(source), _space_of(target)
        _call("H5Pset_virtual", self.id, spaces[1].id, file, name, spaces[0].id)

    def read(self, start: int) -> list[Mapping]:
        """Those from this number on."""
        layout, fill, count = _call("H5Pget_layout", self.id), ctypes.c_int(), ctypes.c_size_t()
        _call("H5Pfill_value_defined", self.id, ctypes.byref(fill))
        if (
            layout not in (_CONTIGUOUS, _VIRTUAL)
            or fill.value != _DEFAULT_FILL
            or _call("H5Pget_nfilters", self.id)
        ):
            raise ValueError("hyperslab takes only virtual mappings from a property list of libhdf5's")
        if layout == _VIRTUAL:
            _call("H5Pget_virtual_count", self.id, ctypes.byref(count))
        return [self._mapping(number) for number in range(start, count.value)]

    def _mapping(self, number: int) -> Mapping:
        file, name = (
            _text(functools.partial(_call, f"H5Pget_virtual_{part}", self.id, number))
            for part in ("filename", "dsetname")
        )
        source, target = (
            _selection_in(Owned(f"H5Pget_virtual_{part}", self.id, number)) for part in ("srcspace", "vspace")
        )
        return file, name, source, target
