"""Every public file repacks to the same contents."""

import ctypes

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.corpus import ROOT, each_file, needs_corpus
from support.snapshot import assert_same_snapshot, failures, snapshot_of

LARGE_BYTES = 4 << 20


def nulled(fact):
    """References that dangle become null."""
    if isinstance(fact, dict):
        return {key: nulled(value) for key, value in fact.items()}
    if type(fact) in (list, tuple):
        return type(fact)(map(nulled, fact))
    return None if isinstance(fact, str) and fact == "dangling" else fact


@each_file
def test_repack(original, target, monkeypatch):
    monkeypatch.chdir(original.parent)  # libhdf5 looks for external raw data in the working directory.
    monkeypatch.setenv("HDF5_VDS_PREFIX", str(original.parent))
    hs.repack(original, target)
    expected = snapshot_of(h5py, original)
    found = snapshot_of(h5py, target)
    for place in [place for place in expected if "REFERENCE_LIST" in place[1]]:
        if "dangling" in repr(expected[place]):  # A scale forgets the users that are gone.
            del expected[place], found[place]
    assert_same_snapshot(found, nulled(expected), where_readable=True)
    with h5py.File(original) as before, hs.File(target, "r+") as after:
        size = before.userblock_size
        assert after.userblock_size == size
    assert target.read_bytes()[:size] == original.read_bytes()[:size]
    if all(
        fact < LARGE_BYTES
        for (_, aspect), fact in expected.items()
        if aspect == "nbytes" and type(fact) is int
    ):
        # The corpus lacks some of the files that others name.
        names_others = any(
            fact for (_, aspect), fact in expected.items() if aspect in ("is_virtual", "external")
        )
        excused = {"unreadable"} if names_others or failures(expected) else set()
        assert [found for found in hs.diff(original, target) if found["kind"] not in excused] == []
        for path in (original, target):
            assert [found for found in hs.verify(path)["damage"] if "missing" not in found["cause"]] == []


def revised_targets(path, name):
    """What libhdf5 says that each of a dataset's references names: the path, and the kind of reference."""
    library, found = ctypes.CDLL(h5py.defs.__file__), []
    library.H5Ropen_object.restype = ctypes.c_int64
    default = ctypes.c_int64(0)
    with h5py.File(path) as file:
        dataset = file[name]
        references, memory_type = (
            np.zeros(dataset.size, "V64"),
            ctypes.c_int64.in_dll(library, "H5T_STD_REF_g"),
        )
        start = ctypes.c_void_p(references.ctypes.data)
        assert (
            library.H5Dread(ctypes.c_int64(dataset.id.id), memory_type, default, default, default, start) == 0
        )
        for number in range(len(references)):
            reference = ctypes.c_void_p(start.value + 64 * number)
            item = h5py.h5i.wrap_identifier(library.H5Ropen_object(reference, default, default))

            found.append((h5py.h5i.get_name(item), library.H5Rget_type(reference)))
            library.H5Rdestroy(reference)
    return found


@needs_corpus
@pytest.mark.parametrize(("file", "name"), [("obj", "Dataset3"), ("attr", "Dataset3"), ("grp", "dset")])
def test_references_of_hdf5_1_12(target, file, name):
    original = ROOT / "hdf5" / "h5dump" / f"trefer_{file}.h5"
    hs.repack(original, target)
    assert revised_targets(target, name) == revised_targets(original, name) != []
