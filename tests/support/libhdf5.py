"""Ways to make libhdf5 write what h5py's high-level API does not offer."""

import ctypes
import subprocess

import h5py
import numpy as np
from h5py import h5d, h5f, h5p, h5s

from support import oracles

_LIBRARY = ctypes.CDLL(h5py.defs.__file__)  # Symbols are also looked up in the libhdf5 that it links.
_INDEXES = ["btree1", "single", "implicit", "fixed array", "extensible array", "btree2"]


def call(function, identifier, *arguments):
    assert getattr(_LIBRARY, function)(ctypes.c_int64(identifier.id), *arguments) >= 0, function


def chunk_index(dataset):
    kind = ctypes.c_int()
    call("H5Dget_chunk_index_type", dataset.id, ctypes.byref(kind))
    return _INDEXES[kind.value]


def create_file(path, libver="earliest", *, sizes=None, shared_messages=False, narrow_trees=False):
    """`sizes` are the bytes in an offset and a length. Narrow B-trees grow deep with few entries."""
    creation = h5p.create(h5p.FILE_CREATE)
    if sizes:
        creation.set_sizes(*sizes)
    if shared_messages:
        every_kind = 0x182A
        call("H5Pset_shared_mesg_nindexes", creation, 1)
        call("H5Pset_shared_mesg_index", creation, 0, every_kind, 1)
    if narrow_trees:
        call("H5Pset_istore_k", creation, 2)
        call("H5Pset_sym_k", creation, 2, 2)
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_libver_bounds(getattr(h5f, f"LIBVER_{libver.upper()}"), h5f.LIBVER_LATEST)
    return h5py.File(h5f.create(bytes(path), h5f.ACC_TRUNC, fcpl=creation, fapl=access))


def creation_list(**settings):
    """A dataset creation list: `layout=x` calls `set_layout(x)`."""
    properties = h5p.create(h5p.DATASET_CREATE)
    for name, value in settings.items():
        getattr(properties, f"set_{name}")(value)
    return properties


def store_bytes(group, name, datatype, raw, properties=None):
    """Makes a 1-D dataset of a low-level type that holds exactly these bytes."""
    elements = np.frombuffer(raw, f"V{datatype.get_size()}")
    dataset = h5d.create(group.id, name.encode(), datatype, h5s.create_simple(elements.shape), properties)
    dataset.write(h5s.ALL, h5s.ALL, elements, mtype=datatype)


def h5dump(path, *options):
    command = [oracles.program("h5dump"), *options, path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode(errors="replace")
