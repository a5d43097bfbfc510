"""A write that would lose information, or makes no sense, is refused and changes nothing."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import ramp, read_with, sample_image
from support.snapshot import assert_same_snapshot, snapshot, snapshot_of
from support.values import assert_same

LOSS = "out of range|cannot be stored|bytes, and only|NUL"
LOSSES = [
    ("i1", np.array([300, -300])),
    ("i1", [1, 300]),
    ("u4", np.array([1, -1], "i4")),
    ("i8", np.array([1, 2**63], "u8")),
    (">i2", np.array([1.0, 1e9])),
    ("i4", np.array([1.0, np.nan])),
    ("i4", np.array([1.0, np.inf], "f4")),
    ("S3", np.array([b"abc", b"abcdef"])),
    (h5py.string_dtype("utf-8", 3), ["abc", "éé"]),
    (h5py.string_dtype(), ["fine", "nul\0inside"]),
    ("i1,S2", np.array([(1, b"a"), (2, b"abc")], "i8,S3")),
    ("i1,S2", np.array([(1, b"a"), (999, b"b")], "i8,S3")),
]


@pytest.mark.parametrize("chunks", [None, (1,)])
@pytest.mark.parametrize(("dtype", "value"), LOSSES, ids=str)
def test_lossy_writes(path, dtype, value, chunks):
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", (2,), dtype, chunks=chunks)
        before = snapshot(file)
        with pytest.raises((ValueError, OverflowError), match=LOSS):
            dataset[:] = value
        with pytest.raises((ValueError, OverflowError), match=LOSS):
            file.create_dataset("new/y", data=value, dtype=dtype, chunks=chunks)
        assert_same_snapshot(snapshot(file), before)
    assert_same_snapshot(snapshot_of(h5py, path), before)


def test_loss_in_the_last_of_many_chunks(path):
    value = np.ones(1 << 22, "i4")
    value[-1] = 1 << 20
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", value.shape, "i2", chunks=(1 << 16,), maxshape=(None,))
        for write in (lambda: dataset.__setitem__(..., value), lambda: dataset.append(value)):
            with pytest.raises(OverflowError, match="1048576"):
                write()
    assert_same(read_with(h5py, path), np.zeros(value.shape, "i2"))


def test_without_strict_values_are_clipped_as_in_h5py(path):
    with hs.File(path, "w", strict=False) as file:
        file.create_dataset("x", (2,), "i1")[:] = np.array([300, -300])
        file.create_dataset("text", (1,), "S3")[:] = np.array([b"abcdef"])
    assert read_with(h5py, path).tolist() == [127, -128]
    assert read_with(h5py, path, "text").tolist() == [b"abc"]


def test_rounding_a_float_is_allowed(path):
    with hs.File(path, "w") as file:
        file.create_dataset("x", (2,), "f4")[:] = [0.1, np.nan]
    assert_same(read_with(h5py, path), np.array([0.1, np.nan], "f4"))


def test_scale_offset_keeps_nan(path):
    array = np.array([1.5, np.nan, 3.25])
    with hs.File(path, "w") as file:
        file.create_dataset("x", (3,), "f8", scaleoffset=2)[:] = array
    assert_same(read_with(h5py, path), array)


MISTAKES = {
    "group exists": (ValueError, lambda f: f.create_group("outer")),
    "dataset exists": (ValueError, lambda f: f.create_dataset("plain", data=ramp(9))),
    "link exists": (OSError, lambda f: f.__setitem__("soft", f["plain"])),
    "parent is a dataset": (ValueError, lambda f: f.create_group("plain/child")),
    "delete a missing name": (KeyError, lambda f: f.__delitem__("absent")),
    "delete a missing attribute": (KeyError, lambda f: f.attrs.__delitem__("absent")),
    "move onto a name": (ValueError, lambda f: f.move("plain", "log")),
    "move a missing name": (ValueError, lambda f: f.move("absent", "new")),
    "require a group": (TypeError, lambda f: f.require_group("plain")),
    "require another shape": (TypeError, lambda f: f.require_dataset("plain", (2,), "i4")),
    "require another type": (TypeError, lambda f: f.require_dataset("plain", (6, 5), "f8")),
    "no shape": (TypeError, lambda f: f.create_dataset("new")),
    "shape and data differ": (ValueError, lambda f: f.create_dataset("new", (5,), data=ramp(4))),
    "chunks of another rank": (ValueError, lambda f: f.create_dataset("new", (4, 4), "i4", chunks=(2,))),
    "chunks too large": (ValueError, lambda f: f.create_dataset("new", (4,), "i4", chunks=(5,))),
    "chunks of zero": (ValueError, lambda f: f.create_dataset("new", (4,), "i4", chunks=(0,))),
    "chunked scalar": (TypeError, lambda f: f.create_dataset("new", (), "i4", compression="gzip")),
    "maxshape too small": (ValueError, lambda f: f.create_dataset("new", (4,), "i4", maxshape=(2,))),
    "unknown compression": (ValueError, lambda f: f.create_dataset("new", (4,), "i4", compression="magic")),
    "bad gzip level": (
        ValueError,
        lambda f: f.create_dataset("new", (4,), "i4", compression="gzip", compression_opts=14),
    ),
    "order of another kind": (TypeError, lambda f: f.create_dataset("new", (4,), "i4", track_order="yes")),
    "Python objects": (TypeError, lambda f: f.create_dataset("new", data=[{}, None])),
    "Python object over an attribute": (TypeError, lambda f: f.attrs.__setitem__("title", {})),
    "resize contiguous": (TypeError, lambda f: f["plain"].resize((7, 5))),
    "resize to another rank": (TypeError, lambda f: f["log"].resize((3, 3))),
    "resize past the maximum": (RuntimeError, lambda f: f["packed"].resize((21, 12))),
    "no broadcast": (TypeError, lambda f: f["packed"].__setitem__(np.s_[:2], ramp(5))),
    "index out of range": (IndexError, lambda f: f["packed"].__setitem__(20, 1)),
    "missing field": (ValueError, lambda f: f["records"].__setitem__("absent", 1)),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_raise_as_in_h5py(path, name):
    path.write_bytes(sample_image("latest"))
    error, mistake = MISTAKES[name]
    with h5py.File(path, "r+") as file, pytest.raises(error):
        mistake(file)
    path.write_bytes(sample_image("latest"))
    before = snapshot_of(h5py, path)
    with hs.File(path, "r+") as file, pytest.raises(error):
        mistake(file)
    assert_same_snapshot(snapshot_of(h5py, path), before)


@pytest.mark.parametrize(
    "write",
    [
        lambda f: f.create_group("new"),
        lambda f: f.attrs.create("new", 1),
        lambda f: f.__delitem__("plain"),
        lambda f: f["plain"].__setitem__(0, 1),
        lambda f: f["log"].resize((3,)),
        lambda f: f["log"].append([1.0]),
    ],
)
def test_read_only_files(path, write):
    image = sample_image("earliest")
    path.write_bytes(image)
    with hs.File(path) as file, pytest.raises((OSError, ValueError), match=r"(?i)read.only"):
        write(file)
    assert path.read_bytes() == image
