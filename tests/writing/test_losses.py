"""Masks and fields that a write would drop."""

import io

import h5py
import hyperslab as hs
import numpy as np
import pytest

MASKED_WRITES = {
    "new dataset": lambda file, values: file.create_dataset("new", data=values),
    "assignment": lambda file, values: file["x"].__setitem__(..., values),
    "outer index": lambda file, values: file["x"].oindex.__setitem__([0, 1, 2], values),
    "write_direct": lambda file, values: file["x"].write_direct(values, np.s_[:2], np.s_[:2]),
    "append": lambda file, values: file["x"].append(values),
    "field": lambda file, values: file["records"].__setitem__("a", values),
    "new attribute": lambda file, values: file.attrs.create("new", values),
    "attribute": lambda file, values: file.attrs.modify("x", values),
}


@pytest.mark.parametrize("way", MASKED_WRITES)
@pytest.mark.parametrize("strict", [True, False])
def test_masked_values_are_not_stored_as_data(way, strict):
    with hs.File(io.BytesIO(), "w", strict=strict) as file:
        file.create_dataset("x", (3,), "i8", maxshape=(None,))
        file["records"], file.attrs["x"] = np.zeros(3, [("a", "i8"), ("b", "i8")]), [0, 0, 0]
        if strict:
            with pytest.raises(ValueError, match=r":/\w*: masked values"):
                MASKED_WRITES[way](file, np.ma.masked_array([1, 2, 3], [0, 1, 0]))
            assert (
                file["x"][:].tolist() == file["records"]["a"].tolist() == file.attrs["x"].tolist() == [0] * 3
            )
        MASKED_WRITES[way](file, np.ma.masked_array([1, 2, 3], [0, not strict, 0]))
        stored = [*file.attrs.values(), *(it["a"] if it.dtype.names else it[:] for it in file.values())]
        assert any(2 in values for values in stored)


def test_a_version_refuses_masked_values():
    with hs.File.in_memory() as file, hs.VersionedHDF5File(file).stage_version("a") as version:
        with pytest.raises(ValueError, match="masked values"):
            version["x"] = np.ma.masked_array([1, 2], [0, 1])
        assert "x" not in version


@pytest.mark.parametrize(
    ("given", "lost"),
    [([("a", "i4"), ("z", "i4")], "z"), ([("a", "i4"), ("pos", [("x", "i4"), ("y", "i4")])], "pos/y")],
)
def test_a_field_is_not_dropped(given, lost):
    stored, records = np.dtype([("a", "i4"), ("pos", [("x", "i4")])]), np.ones((1, 2), given)
    with hs.File.in_memory() as file:
        data = file.create_dataset("x", (1, 2), stored, maxshape=(None, 2))
        file.attrs["x"] = data[:]
        for write in (data.append, data.write_direct, lambda values: file.attrs.modify("x", values)):
            with pytest.raises(ValueError, match=rf"fields \['{lost}'\]"):
                write(records)
        assert data["a"].tolist() == [[0, 0]]
        data[:] = records[["a"]]
        assert data["a"].tolist() == [[1, 1]]
    with hs.File(io.BytesIO(), "w", strict=False) as ours, h5py.File(io.BytesIO(), "w") as theirs:
        for file in (ours, theirs):
            file.create_dataset("x", data=np.zeros((1, 2), stored))[:] = records
        assert ours["x"][:].tolist() == theirs["x"][:].tolist()
