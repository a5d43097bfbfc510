"""Metadata in a cache image. libhdf5 2.0 cannot read many such files, so a twin is the oracle."""

import ctypes

import h5py
import hyperslab as hs
import pytest
from h5py import h5f, h5p
from support.data import ramp
from support.libhdf5 import call
from support.snapshot import assert_same_snapshot, snapshot_of


class ImageConfig(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_int),
        ("generate_image", ctypes.c_bool),
        ("save_resize_status", ctypes.c_bool),
        ("entry_ageout", ctypes.c_int),
    )


def fill(file):
    for number, maxshape in enumerate([None, (40, None), (None, None)]):
        file.create_dataset(f"x{number}", data=ramp((40, 30)), chunks=(1, 1), maxshape=maxshape)
    for number in range(30):
        file[f"link{number}"] = h5py.SoftLink("/x0")
        file.attrs[f"text{number}"] = "a" * number


@pytest.mark.parametrize(("offset", "userblock_size"), [(8, 0), (4, 512)])
def test_reading(path, tmp_path, offset, userblock_size):
    creation, access = h5p.create(h5p.FILE_CREATE), h5p.create(h5p.FILE_ACCESS)
    creation.set_sizes(offset, 8)
    creation.set_userblock(userblock_size)
    access.set_libver_bounds(h5f.LIBVER_LATEST, h5f.LIBVER_LATEST)
    call("H5Pset_mdc_image_config", access, ctypes.byref(ImageConfig(1, True, False, -1)))
    with h5py.File(h5f.create(bytes(path), h5f.ACC_TRUNC, fcpl=creation, fapl=access)) as file:
        fill(file)
    assert b"MDCI" in path.read_bytes()
    with h5py.File(tmp_path / "twin.h5", "w", libver="latest") as file:
        fill(file)
    assert_same_snapshot(snapshot_of(hs, path), snapshot_of(h5py, tmp_path / "twin.h5"))
