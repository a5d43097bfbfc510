"""The comparer that the other tests rely on notices small differences."""

import io

import h5py
import numpy as np
import pytest
from support.data import sample_image
from support.snapshot import Failure, assert_same_snapshot, differences, failures, snapshot
from support.values import assert_same


def ragged(*rows):
    array = np.empty(len(rows), h5py.vlen_dtype(np.dtype("i8")))
    array[:] = [np.array(row) for row in rows]
    return array


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.array([1, 2]), np.array([1, 3])),
        (np.array([1], "<i4"), np.array([1], ">i4")),
        (np.array([0.0]), np.array([-0.0])),
        (np.array([np.nan]), np.array([1.0])),
        (np.array([complex(np.nan, 1)]), np.array([complex(np.nan, 2)])),
        (np.array(1.0), np.float64(1.0)),
        (np.zeros((0, 2)), np.zeros((2, 0))),
        (np.zeros(1, "i1"), np.zeros(1, h5py.enum_dtype({"a": 0}, "i1"))),
        (np.array([(1, 2)], "i4,i4"), np.array([(1, 3)], "i4,i4")),
        (ragged([1], [2, 3]), ragged([1], [2, 4])),
        (b"a", "a"),
        (b"a", np.bytes_(b"a")),
    ],
)
def test_values_differ(first, second):
    assert_same(first, first)
    with pytest.raises(AssertionError):
        assert_same(first, second)


@pytest.mark.parametrize(
    "edit",
    [
        lambda file: file["packed"].__setitem__((19, 11), 0),
        lambda file: file["words"].__setitem__(0, "b"),
        lambda file: file["log"].resize((31,)),
        lambda file: file["outer"].attrs.modify("target", file["plain"].ref),
        lambda file: file["outer"].attrs.create("new", 1),
        lambda file: file["outer/crowd"].create_group("new"),
        lambda file: file["plain"].dims[0].detach_scale(file["axis"]),
        lambda file: file.__delitem__("soft"),
    ],
)
def test_snapshots_differ(edit):
    with h5py.File(io.BytesIO(sample_image("latest")), "r+") as file:
        before = snapshot(file)
        assert failures(before) == {}
        assert differences(snapshot(file), before) == []
        edit(file)
        assert differences(snapshot(file), before)


def test_what_the_oracle_cannot_read_is_no_standard():
    expected = {("/a", "attrs"): Failure("OSError"), ("/b", "kind"): Failure("OSError")}
    hidden = {("/a", "attribute 'x'"): 1, ("/b", "keys"): ["c"], ("/b/c", "kind"): "Group"}
    assert_same_snapshot(hidden, expected, where_readable=True)
    with pytest.raises(AssertionError):
        assert_same_snapshot(hidden, expected)
    assert len(differences({("/a/c", "kind"): "Group", ("/bc", "kind"): "Group"}, expected)) == 2
