"""A file whose lengths have 4 bytes cannot hold an extent of 2**32, which must not be cut to fit."""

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
