"""With lengths of 2 or 4 bytes, libhdf5 stores the largest extent just as it stores an unlimited one."""

import h5py
import hyperslab as hs
import pytest
from h5py import h5d
from support.data import ramp
from support.libhdf5 import chunk_index, create_file, creation_list
from support.snapshot import assert_readers_agree
from support.values import assert_same

LARGEST = 2**16 - 1


@pytest.mark.parametrize(
    ("index", "length", "chunks", "maxshape"),
    [
        ("fixed array", 2, (1, 4), (3, LARGEST)),
        ("fixed array", 4, (1, 2**16), (3, 2**32 - 1)),
        ("implicit", 2, (1, 4), (3, LARGEST)),
    ],
)
def test_largest_maximum(path, index, length, chunks, maxshape):
    array = ramp((3, 9))
    early = creation_list(alloc_time=h5d.ALLOC_TIME_EARLY) if index == "implicit" else None
    with create_file(path, "latest", sizes=(8, length)) as file:
        dataset = file.create_dataset("x", data=array, chunks=chunks, maxshape=maxshape, dcpl=early)
        assert chunk_index(dataset) == index
    with hs.File(path) as file:
        assert_same(file["x"][:], array)


def test_converting_an_index_with_the_largest_maximum(path):
    array = ramp((3, 9))
    with create_file(path, "latest", sizes=(4, 4)) as file:
        file.create_dataset("x", data=array, chunks=(1, 2**16), maxshape=(3, 2**32 - 1))
    with hs.File(path, "r+") as file:
        file["x"][0, 0] = array[0, 0] = 99
    with h5py.File(path) as file:
        assert_same(file["x"][:], array)


def test_largest_extent(path):
    with create_file(path, "latest", sizes=(8, 2)) as file:
        file.create_dataset("x", data=ramp((3, LARGEST)), chunks=(1, 9000))
    assert_readers_agree(path)


# libhdf5 writes the extensible arrays below, but cannot open them again.
@pytest.mark.parametrize("extent", [9, LARGEST])
def test_unlimited_axis(path, extent):
    array = ramp((3, extent))
    with create_file(path, "latest", sizes=(8, 2)) as file:
        file.create_dataset("x", data=array, chunks=(1, extent // 3), maxshape=(3, None))
    with hs.File(path) as file:
        assert_same(file["x"][:], array)


def test_unlimited_axis_beside_the_largest_maximum(path):
    with create_file(path, "latest", sizes=(8, 2)) as file:
        file.create_dataset("x", data=ramp((3, 9)), chunks=(1, 4), maxshape=(LARGEST, None))
    with hs.File(path) as file, pytest.raises(hs.DamagedFileError, match="more than one axis"):
        file["x"][:]
