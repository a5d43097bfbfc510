"""A reference from one member of a version to another stays within that version."""

import h5py
import hyperslab as hs
import numpy as np
import pytest


@pytest.fixture
def linked(history):
    """`long` has so many chunks that later versions share it."""
    history.f["outside"] = [7]
    with history.stage_version("b") as version:
        version["g/at"] = np.arange(10.0)
        version["g/at"].make_scale("at")
        version["x"].dims[0].attach_scale(version["g/at"])
        version.create_dataset("long", data=np.arange(200), chunks=(2,))
        version["g"].attrs["all"] = np.array(
            [it.ref for it in (version["long"], version["g"], version, history.f["outside"])], hs.ref_dtype
        )
        version["g"].attrs["part"] = version["g/at"].regionref[:2]
    return history


def check(path, firsts):
    """`firsts` has the first value of each version's scale."""
    assert hs.verify(path)["warnings"] == hs.verify(path)["damage"] == []
    with h5py.File(path) as file:
        for name, first in firsts.items():
            version = file["_version_data/versions"][name]
            scale, attributes = version["x"].dims[0][0], version["g"].attrs
            assert (scale, scale[0]) == (version["g/at"], first)
            assert [file[user] for user, _ in scale.attrs["REFERENCE_LIST"]] == [version["x"]]
            assert [file[it] for it in attributes["all"]] == [
                version["long"],
                version["g"],
                version,
                file["outside"],
            ]
            assert file[attributes["part"]][attributes["part"]].tolist() == [first, 1]


def test_they_follow_the_history(linked, path):
    with linked.stage_version("c") as version:
        version["g/at"][0] = 99
        assert version["x"].dims[0][0][0] == 99
    with linked.stage_version("d") as version:
        version["long"][0] = -1
    with linked.stage_version("e") as version:
        version["g/at"] = [5.0, *range(1, 10)]
    linked.f.close()
    check(path, {"b": 0, "c": 99, "d": 99, "e": 5})


def test_they_outlast_deleting_and_rewriting(linked, path):
    for name in "cd":
        with linked.stage_version(name) as version:
            version["g/at"][0] += 10
    hs.delete_versions(linked, "b")
    for name in ("g/at", "x", "long"):
        hs.modify_metadata(linked, name, compression="gzip")
    linked.f.close()
    check(path, {"c": 10, "d": 20})


def test_one_to_a_deleted_dataset_is_null(linked):
    with linked.stage_version("c") as version:
        del version["long"]
    assert [bool(linked[name]["g"].attrs["all"][0]) for name in "bc"] == [True, False]
