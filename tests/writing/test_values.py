"""Values of every type, written through every selection."""

import io

import h5py
import hyperslab as hs
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import strategies
from support.data import ramp, read_with, store, values
from support.indexing import in_order
from support.snapshot import assert_readers_agree, assert_same_snapshot, snapshot_of
from support.values import assert_same


@given(strategies.dtypes, st.sampled_from([(), (0,), (5,), (3, 2)]), st.data())
def test_any_type(dtype, shape, data):
    array = values(shape, dtype, data.draw(strategies.seeds))
    options = data.draw(strategies.layouts(shape))
    ours, theirs = io.BytesIO(), io.BytesIO()
    for library, buffer in ((h5py, theirs), (hs, ours)):
        with library.File(buffer, "w") as file:
            store(file, "x", array, dtype, **options)
            file.create_dataset("unwritten", (2,), dtype)
            file["named"] = dtype
            file.attrs["x"] = values(2, dtype)
    assert_same_snapshot(snapshot_of(h5py, ours, storage=False), snapshot_of(h5py, theirs, storage=False))
    assert_readers_agree(ours)


def assigned(array, index, data):
    """Draws a value for an index and gives it with the array that should result."""
    with h5py.File(io.BytesIO(), "w") as file:
        positions = ramp(array.shape)
        try:
            chosen = file.create_dataset("x", data=positions)[index]
        except (TypeError, ValueError, IndexError, OSError):
            try:
                positions[index]
            except IndexError:
                assume(False)
            chosen = in_order(positions, index)
    value = -1 - ramp(chosen.shape[data.draw(st.integers(0, chosen.ndim)) :] or (1,) * min(chosen.ndim, 1))
    expected = array.copy()
    expected.flat[np.ravel(chosen)] = np.broadcast_to(value, chosen.shape).ravel()
    return value, expected


@settings(max_examples=settings().max_examples * 5)
@given(
    strategies.shapes,
    st.sampled_from(["<i4", ">f8"]),
    st.sampled_from([None, "earliest", "latest"]),
    st.data(),
)
def test_any_selection_with_broadcasting(shape, dtype, libver, data):
    array, buffer = ramp(shape, dtype), io.BytesIO()
    index = data.draw(strategies.indexes(shape))
    value, expected = assigned(array, index, data)
    with h5py.File(buffer, "w", libver=libver) if libver else hs.File(buffer, "w") as file:
        file.create_dataset("x", data=array, **data.draw(strategies.layouts(shape)))
    with hs.File(buffer, "r+") as file:
        file["x"][index] = value
        assert_same(file["x"][:], expected)
    assert_same(read_with(h5py, buffer), expected)


@pytest.mark.parametrize("text", ["S5", h5py.string_dtype()], ids=["fixed", "variable"])
@pytest.mark.parametrize("chunks", [None, (2,)])
def test_assigning_one_field_keeps_the_others(path, text, chunks):
    dtype = np.dtype([("id", ">i4"), ("name", text), ("position", "f4", (2,))])
    with hs.File(path, "w") as file:
        dataset = file.create_dataset(
            "x", data=np.array([(n, b"old", (n, n)) for n in range(3)], dtype), chunks=chunks
        )
        file.flush()
        dataset["name", 1:] = [b"one", b"two"]
        dataset[::2, "position"] = [[5, 6], [7, 8]]
    rows = read_with(h5py, path)
    assert rows["id"].tolist() == [0, 1, 2]
    assert rows["name"].tolist() == [b"old", b"one", b"two"]
    assert rows["position"].tolist() == [[5, 6], [1, 1], [7, 8]]


def test_records_are_matched_by_field_name(path):
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", (2,), [("a", "<i8"), ("b", "<f8")])
        dataset[:] = np.array([(0.5, 1), (1.5, 2)], [("b", "<f4"), ("a", ">i4")])
    assert read_with(h5py, path).tolist() == [(1, 0.5), (2, 1.5)]


@pytest.mark.parametrize("base", ["<i4", ">i4"])
def test_ragged_rows(path, base):
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", (5,), hs.vlen_dtype(np.dtype(base)))
        dataset[0] = [1, 2, 3]
        dataset[1:3] = [np.array([4]), np.array([5, 6])]
        dataset[3] = np.arange(30_000)
    assert [row.tolist() for row in read_with(hs, path)] == [[1, 2, 3], [4], [5, 6], [*range(30_000)], []]
    assert_readers_agree(path)


def test_str_arrays(path):
    words = np.array([["a", "naïve"], ["", "日本語"]])
    with hs.File(path, "w") as file:
        file["x"] = file.attrs["x"] = words
        assert file["x"].asstr()[:].tolist() == words.tolist()
    with h5py.File(path) as file:
        assert h5py.check_string_dtype(file["x"].dtype) == ("utf-8", None)
        assert file["x"].asstr()[:].tolist() == file.attrs["x"].tolist() == words.tolist()


@pytest.mark.parametrize("unit", ["M8[D]", "M8[ns]", "m8[s]"])
def test_times(path, unit):
    times = np.array([0, 86_400, "NaT"], unit)
    with hs.File(path, "w") as file:
        file["x"] = times
    for library in (hs, h5py):
        assert_same(read_with(library, path), times.astype(h5py.opaque_dtype(times.dtype)))


@pytest.mark.parametrize("key", [..., ("text", "time", "row")])
def test_fields_are_converted_like_whole_elements(path, key):
    stored = [("text", hs.string_dtype()), ("time", hs.opaque_dtype("M8[s]")), ("row", hs.vlen_dtype("i2"))]
    records = np.array(
        [("é", 2000, [1, 2]), ("", "NaT", np.arange(6)[::2])],
        [("text", "U2"), ("time", "M8[ms]"), ("row", "O")],
    )
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", (2,), stored)
        dataset[key] = records
        records["time"][0] += 1
        with pytest.raises(ValueError, match="would change them"):
            dataset[key] = records
    with h5py.File(path) as file:
        found = file["x"][...]
    assert found["text"].tolist() == ["é".encode(), b""]
    assert found["time"].astype(str).tolist() == ["1970-01-01T00:00:02", "NaT"]
    assert [row.tolist() for row in found["row"]] == [[1, 2], [0, 2, 4]]


def test_text_in_a_new_record_is_not_cut(path):
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=[("longer",)], dtype=[("text", "U2")])
    with h5py.File(path) as file:
        assert file["x"][0]["text"] == b"longer"


def test_an_empty_sequence_of_sequences_has_no_item(path):
    dtype = hs.vlen_dtype(hs.vlen_dtype("i2"))
    rows = np.empty(2, dtype)
    rows[0], rows[1] = [], [[1], [2, 3]]
    with hs.File(path, "w") as file:
        file["x"] = rows
    with h5py.File(path) as file:
        assert [[item.tolist() for item in row] for row in file["x"][...]] == [[], [[1], [2, 3]]]


def test_append(path):
    with hs.File(path, "w") as file:
        dataset = file.create_dataset(
            "x", (0, 3), "i4", maxshape=(None, 3), chunks=(4, 2), compression="gzip"
        )
        for start, stop in [(0, 1), (1, 1), (1, 7), (7, 30)]:
            dataset.append(ramp((30, 3))[start:stop])
            assert_same(dataset[:], ramp((stop, 3)))
    assert_same(read_with(h5py, path), ramp((30, 3)))


def test_the_callers_array_is_free_after_the_write(path):
    frame = np.empty((200, 300), "u4")
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", (8, 200, 300), "u4", chunks=(1, 200, 300), compression="gzip")
        for number in range(8):
            frame[:] = number
            dataset[number] = frame
    assert_same(read_with(h5py, path), np.broadcast_to(ramp((8, 1, 1), "u4"), (8, 200, 300)))


def test_each_filled_string_has_its_own_copy(path):
    """libhdf5 frees the text of an element that it overwrites."""
    with hs.File(path, "w") as file:
        file.create_dataset("x", (6,), hs.string_dtype(), chunks=(4,), fillvalue="none")[0] = "first"
    with h5py.File(path, "r+") as file:
        file["x"][1] = "second"
    # libhdf5 cannot read an unwritten chunk of filled strings from a read-only file, whoever wrote that.
    with h5py.File(path, "r+") as file:
        assert file["x"][:].tolist() == [b"first", b"second", *[b"none"] * 4]
