"""Object and region references, and dimension scales."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import ramp
from support.snapshot import assert_readers_agree
from support.values import assert_same

REGIONS = [np.s_[...], np.s_[1:4, ::2], np.s_[2], np.s_[[0, 1, 4], 1:3], np.s_[0:0], ramp((6, 5)) % 7 == 0]


def test_object_references(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file["group/data"] = ramp(3)
        file["type"] = np.dtype("i2")
        references = file.create_dataset("references", (5,), h5py.ref_dtype)
        references[:4] = [file[name].ref for name in ("/", "group", "group/data", "type")]
        file["records"] = np.array([(1, file["group"].ref)], [("id", "i1"), ("target", h5py.ref_dtype)])
    assert_readers_agree(path)
    with hs.File(path) as file:
        *references, null = file["references"][:]
        assert [file[reference].name for reference in references] == ["/", "/group", "/group/data", "/type"]
        assert isinstance(null, hs.Reference)
        assert not null
        with pytest.raises(ValueError, match=r"(?i)reference"):
            file[null]


@pytest.mark.parametrize("region", REGIONS)
def test_region_references(path, libver, region):
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("x", data=ramp((6, 5)), chunks=(2, 2))
        file.attrs["region"] = file["x"].regionref[region]
    assert_readers_agree(path)
    with hs.File(path) as ours, h5py.File(path) as theirs:
        for question in ("shape", "selection"):
            answers = [getattr(f["x"].regionref, question)(f.attrs["region"]) for f in (ours, theirs)]
            assert answers[0] == answers[1]


def test_region_of_another_dataset_is_refused(path):
    with h5py.File(path, "w") as file:
        file["x"] = file["y"] = ramp(5)
        file.attrs["region"] = file["x"].regionref[1:3]
    with hs.File(path) as file, pytest.raises(ValueError, match=r"(?i)region"):
        file["y"][file.attrs["region"]]


def test_dimension_scales(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file["x"] = ramp((3, 4))
        for name in ("metres", "feet"):
            file[name] = ramp(4, "f4")
            file[name].make_scale(name.title())
            file["x"].dims[1].attach_scale(file[name])
        file["x"].dims[0].label = "time"
    assert_readers_agree(path)
    with hs.File(path) as file:
        dims = file["x"].dims
        assert [len(axis) for axis in dims] == [0, 2]
        assert dims[1].keys() == ["Metres", "Feet"]
        assert dims[1]["Feet"] == dims[1][1] == file["feet"]
        assert_same(dims[1][0][:], ramp(4, "f4"))
