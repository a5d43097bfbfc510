"""libhdf5's filter plugins, from `HDF5_PLUGIN_PATH` and from hdf5plugin's folder."""

import contextlib
import ctypes
import importlib
import importlib.util
import io
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from .._args.types import DType, Shape
from .._native import Plugin

_SZ = 32017
_OPTIONAL = 1

_loaded: "dict[int, Plugin | _Sz]" = {}
# Plugins are written for libhdf5, which runs one at a time.
_lock = threading.Lock()


def run(number: int, params: tuple[int, ...], data: bytes, *, decode: bool) -> bytes | None:
    """The filter's output, which is empty if it fails. None if no plugin has the filter."""
    with _lock:
        if number not in _loaded:
            if (plugin := _load(number)) is None:
                return None
            _loaded[number] = plugin
        return _loaded[number].run(data, params, decode)


def _libraries() -> Iterator[Path]:
    folders = [Path(folder) for folder in os.environ.get("HDF5_PLUGIN_PATH", "").split(os.pathsep) if folder]
    # Importing hdf5plugin would need h5py.
    if (package := importlib.util.find_spec("hdf5plugin")) and package.origin:
        folders.append(Path(package.origin).with_name("plugins"))
    for folder in folders:
        yield from (path for path in sorted(folder.glob("*")) if {".so", ".dylib", ".dll"} & {*path.suffixes})


def _load(number: int) -> "Plugin | _Sz | None":
    if sys.platform == "win32":
        # There hdf5plugin's libraries link to h5py's libhdf5.
        with contextlib.suppress(ImportError):
            importlib.import_module("h5py")
    for path in _libraries():
        if plugin := Plugin.load(os.path.abspath(path), number):
            return _Sz(path) if number == _SZ else plugin
    return None


class _Sz:
    """SZ keeps its state in globals. h5py on another thread would overwrite them, so it runs from a copy."""

    _ERROR_BOUND_PARAMS = 9

    def __init__(self, path: Path) -> None:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            copy = shutil.copy(path, folder)
            self._library, self._plugin = ctypes.CDLL(copy), Plugin.load(copy, _SZ)

    def run(self, data: bytes, params: tuple[int, ...], decode: bool) -> bytes:
        assert self._plugin
        # Or one dataset's settings would linger for the next. Under libhdf5, creating a dataset resets them.
        uses_file = not decode and len(params) < self._ERROR_BOUND_PARAMS and os.path.exists("sz.config")
        self._library.SZ_Finalize()
        self._library.SZ_Init(b"sz.config" if uses_file else None)
        return self._plugin.run(data, params, decode)


def sample_file(number: int, options: tuple[int, ...], dtype: DType, chunks: Shape) -> io.BytesIO | None:
    """A file with an unwritten dataset "sample", whose parameters the plugin has completed.

    The plugin asks libhdf5 for the type and the shape, so this needs h5py. None without it or the filter.
    """
    try:
        import h5py
    except ImportError:
        return None
    with contextlib.suppress(ImportError):
        importlib.import_module("hdf5plugin")
    if not h5py.h5z.filter_avail(number):
        return None
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_chunk(chunks)
    properties.set_filter(number, _OPTIONAL, options)
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        datatype = h5py.h5t.py_create(dtype, logical=True)
        h5py.h5d.create(file.id, b"sample", datatype, h5py.h5s.create_simple(chunks), properties)
    return image


def _unlock_after_fork() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_after_fork)
