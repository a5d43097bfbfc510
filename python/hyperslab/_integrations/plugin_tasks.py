"""Runs one of libhdf5's filter plugins on one chunk, through an h5py file in memory.

It imports nothing of hyperslab, because it also runs as a script that serves requests on its standard input.
"""

import contextlib
import functools
import importlib
import io
import math
import os
import pickle
import signal
import struct
import sys
from typing import Any

import numpy as np

# From the range that HDF5 keeps for private use, so that no plugin claims it.
_PLACEHOLDER = 0xFEDC
_OPTIONAL, _MANDATORY = 1, 0


def run(task: str, number: int, *arguments: Any) -> bytes | None:
    import h5py

    with contextlib.suppress(ImportError):
        importlib.import_module("hdf5plugin")
    if not h5py.h5z.filter_avail(number):
        return None
    tasks: dict[str, Any] = {"decode": _decode, "encode": _encode, "sample_file": _sample_file}
    return bytes(tasks[task](number, *arguments))


def _sample_file(number: int, options: tuple[int, ...], dtype: Any, chunks: tuple[int, ...]) -> bytes:
    """A file with an unwritten dataset "sample", whose parameters the plugin has completed."""
    import h5py

    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_chunk(chunks)
    properties.set_filter(number, _OPTIONAL, options)
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver="earliest") as file:
        datatype = h5py.h5t.py_create(dtype, logical=True)
        h5py.h5d.create(file.id, b"sample", datatype, h5py.h5s.create_simple(chunks), properties)
    return buffer.getvalue()


@functools.lru_cache(maxsize=32)
def _carrier_file(number: int, params: tuple[int, ...], dtype: Any, chunks: tuple[int, ...]) -> bytes:
    """A file with one unwritten chunk, whose filter has exactly these parameters.

    A plugin rewrites its parameters when a dataset is created, and would misread ones that it has already
    rewritten. So the dataset is created with another filter, whose number is then replaced. Headers of the
    earliest format have no checksum.
    """
    image = _sample_file(_PLACEHOLDER, params, dtype, chunks)
    # The filter's number, the length of its name, its flags and how many parameters it has.
    placeholder = struct.pack("<4H", _PLACEHOLDER, 0, _OPTIONAL, len(params))
    if placeholder not in image:
        raise OSError(f"This version of h5py cannot run filter {number} for hyperslab")
    return image.replace(placeholder, struct.pack("<4H", number, 0, _MANDATORY, len(params)), 1)


def _decode(number: int, params: tuple[int, ...], dtype: Any, chunks: tuple[int, ...], data: bytes) -> Any:
    import h5py

    decoded = np.zeros(math.prod(chunks) * dtype.itemsize, "u1")
    with h5py.File(io.BytesIO(_carrier_file(number, params, dtype, chunks)), "r+") as file:
        dataset = file["sample"].id
        dataset.write_direct_chunk((0,) * len(chunks), data)
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, decoded, dataset.get_type())
    return decoded.data


def _encode(number: int, params: tuple[int, ...], dtype: Any, chunks: tuple[int, ...], data: bytes) -> Any:
    import h5py

    with h5py.File(io.BytesIO(_carrier_file(number, params, dtype, chunks)), "r+", rdcc_nbytes=0) as file:
        dataset = file["sample"].id
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.frombuffer(data, "u1"), dataset.get_type())
        return dataset.read_direct_chunk((0,) * len(chunks))[1]


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Plugins print to the standard output, so the answers go through a copy of it.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            pickle.dump(run(*request), answers)
        except Exception as error:
            pickle.dump(error, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
