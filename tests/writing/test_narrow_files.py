"""A number that is too large for a file's lengths of 2 or 4 bytes must not be cut to fit."""

import io

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.libhdf5 import create_file

LONG = 2**32 + 5


def copy_long(file):
    with hs.File(io.BytesIO(), "w") as other:
        other.copy(other.create_dataset("long", (LONG,), "u1", chunks=(9,)), file)


@pytest.mark.parametrize(
    "change",
    [
        lambda file: file["x"].resize((LONG,)),
        lambda file: file.create_dataset("long", (LONG,), "u1", chunks=(9,)),
        lambda file: file.create_dataset("long", (1,), "u1", maxshape=(LONG,)),
        lambda file: file.create_dataset("long", (2**31,), "u4"),
        copy_long,
    ],
)
def test_long_extents_are_refused(path, change):
    with create_file(path, sizes=(4, 4)) as file:
        file.create_dataset("x", data=np.arange(10), maxshape=(None,))
    with hs.File(path, "r+") as file, pytest.raises(ValueError, match="lengths of 4 bytes"):
        change(file)
    with h5py.File(path) as file:
        assert list(file) == ["x"]
        assert np.array_equal(file["x"], np.arange(10))


@pytest.mark.parametrize("offset", [2, 8])
def test_many_attributes(path, offset):
    values = {str(number): bytes([number]) * 900 for number in range(35)}
    create_file(path, "v18", sizes=(offset, 2)).close()
    with hs.File(path, "r+") as file:
        for name, value in values.items():
            file.attrs[name] = np.frombuffer(value, "u1")
    for library in (h5py, hs):
        with library.File(path, "r") as file:
            assert {name: value.tobytes() for name, value in file.attrs.items()} == values


@pytest.mark.parametrize("offset", [2, 8])
def test_many_links(path, offset):
    targets = {str(number): f"/{number:02}" * 100 for number in range(80)}
    create_file(path, "v18", sizes=(offset, 2)).close()
    with hs.File(path, "r+") as file:
        for name, target in targets.items():
            file[name] = hs.SoftLink(target)
    for library in (h5py, hs):
        with library.File(path, "r") as file:
            assert {name: file.get(name, getlink=True).path for name in file} == targets
