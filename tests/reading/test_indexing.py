"""Where h5py accepts an index its result wins; NumPy decides the rest, but one array keeps axes in order."""

import io

import h5py
import hyperslab as hs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import strategies
from support.data import ramp, values, written_by_h5py
from support.indexing import in_order
from support.values import assert_same

CUBE = ramp((4, 5, 6))
RECORD = np.dtype([("id", ">i4"), ("position", "f4", (2,)), ("name", h5py.string_dtype("ascii"))])


def assert_indexes_rightly(buffer, dataset, array, index):
    try:
        with h5py.File(buffer) as file:
            expected = file["x"][index]
    except (TypeError, ValueError, IndexError, OSError) as refusal:
        try:
            expected = array[index]
        except IndexError:
            with pytest.raises((IndexError, type(refusal))):
                dataset[index]
            return
        expected = in_order(array, index)
    assert_same(dataset[index], expected)


@settings(max_examples=settings().max_examples * 8)
@given(strategies.shapes, st.sampled_from(["<i4", ">f8", "u2", "S5"]), st.data())
def test_any_index(shape, dtype, data):
    array, buffer = ramp(shape, dtype), io.BytesIO()
    if array.dtype.kind == "S":
        array = array.astype(h5py.string_dtype("ascii", 5))
    with written_by_h5py(buffer, array, **data.draw(strategies.layouts(shape))) as dataset:
        assert_indexes_rightly(buffer, dataset, array, data.draw(strategies.indexes(shape)))


@pytest.mark.parametrize("chunks", [None, (3, 2, 4)])
@pytest.mark.parametrize(
    "index",
    [
        np.s_[[0, 3], [1, 4]],
        np.s_[[0, 3], :, [1, 4]],
        np.s_[[3, 0, 0, -1]],
        np.s_[::-1, 4:0:-2],
        np.s_[0, :, [0, 1, 2]],
        np.s_[0, :, [2, 1, 0]],
        np.s_[None, ..., None, 1],
        np.s_[[]],
        np.s_[:, np.zeros(5, bool)],
        np.zeros(CUBE.shape, bool),
        np.ix_([3, 1], [0, 4, 2], [5]),
        np.s_[np.int8(-1), np.uint64(2), np.array(3)],
        np.s_[np.array([1, 3], ">u2")],
        np.s_[range(1, 3)],
        np.s_[-99:99, 4:2],
        np.s_[: 10**30],
        np.s_[:: 2**62],
        (),
    ],
    ids=lambda index: " ".join(repr(index).split())[:60],
)
def test_particular_indexes(index, chunks):
    buffer = io.BytesIO()
    with written_by_h5py(buffer, CUBE, chunks=chunks) as dataset:
        assert_indexes_rightly(buffer, dataset, CUBE, index)


@pytest.mark.parametrize("listed", [[0, 1, 2, 3, 4], [4, 0, 2, 1, 3], [1, 1, -1, 0, 0]])
def test_the_values_of_a_list_do_not_move_its_axis(file, listed):
    dataset = file.create_dataset("x", data=CUBE, chunks=(3, 2, 4))
    expected = CUBE[1][:, listed]
    out = np.zeros((2, 5, 5), "i4")
    dataset.read_direct(out, np.s_[1, :, listed], np.s_[1])
    for found in (dataset[1, :, listed], dataset.astype("i8")[1, ..., listed], out[1]):
        assert found.tolist() == expected.tolist()
    assert_same(dataset[1, ::-1, listed], expected[::-1])
    assert_same(dataset[1, None, :, listed], expected[None])
    assert_same(dataset[1, :, [listed, listed]], np.stack([expected] * 2, axis=1))

    new, model = -ramp((5, 5)), CUBE.copy()
    dataset[1, :, listed] = model[1][:, listed] = new
    dataset.write_direct(CUBE, np.s_[1, :, listed], np.s_[2, :, listed])
    model[2][:, listed] = expected
    assert_same(dataset[:], model)


def test_a_mask_of_two_axes_stays_in_its_place(file):
    array, mask = ramp((2, 3, 4, 5)), ramp((4, 5)) % 7 == 0
    dataset = file.create_dataset("x", data=array)
    assert_same(dataset[1, :, mask], array[1][:, mask])
    dataset[1, :, mask] = array[1][:, mask] = -ramp((3, 3))
    assert_same(dataset[:], array)


def test_unsigned_indexes_keep_their_order_where_h5py_sorts_them():
    with written_by_h5py(io.BytesIO(), CUBE) as dataset:
        assert_same(dataset[np.array([3, 1], "u2")], CUBE[[3, 1]])


@given(strategies.shapes, st.data())
def test_outer_indexing(shape, data):
    expected = array = ramp(shape)
    index = tuple(data.draw(strategies.axis_indexes(length)) for length in shape)
    for axis in reversed(range(len(shape))):
        expected = expected[(slice(None),) * axis + (index[axis],)]
    with written_by_h5py(io.BytesIO(), array, **data.draw(strategies.layouts(shape))) as dataset:
        assert_same(dataset.oindex[index], expected)


def test_empty_results_keep_dtype_and_shape(path):
    table = np.zeros(0, [("a", ">i2"), ("b", "f4", (3,))])
    with written_by_h5py(path, table, maxshape=(None,)) as dataset:
        assert_same(dataset["a"], table["a"])
        assert_same(dataset["b"], table["b"])
        assert_same(dataset[np.zeros(0, bool)], table)
    with written_by_h5py(path, np.zeros((0, 3)), maxshape=(None, 3)) as dataset:
        for index in (np.s_[:], np.s_[:, 1], np.s_[::-1, [2, 0]]):
            assert_same(dataset[index], np.zeros((0, 3))[index])


def read_direct(dataset, dtype, source, destination):
    out = np.full((4, 5, 6), 77, dtype)
    dataset.read_direct(out, source, destination)
    return out


READS = {
    "field": lambda f: f["records"]["id"],
    "array field": lambda f: f["records"]["position", 1:4],
    "fields in another order": lambda f: f["records"][::2, "name", "id"],
    "fields()": lambda f: f["records"].fields(["id", "position"])[[0, 3]],
    "fields() of one": lambda f: f["records"].fields("name")[2],
    "one record": lambda f: f["records"][3],
    "astype": lambda f: f["cube"].astype("f4")[1:, 2],
    "astype scalar": lambda f: f["cube"].astype(">i8")[1, 2, 3],
    "astype fields": lambda f: f["records"].astype(np.dtype([("id", "f8")]))[:],
    "asstr": lambda f: f["text"].asstr()[:],
    "asstr scalar": lambda f: f["text"].asstr()[1],
    "asstr errors": lambda f: f["text"].asstr("ascii", "replace")[:],
    "asarray": lambda f: np.asarray(f["cube"]),
    "asarray with a type": lambda f: np.asarray(f["cube"], "f8"),
    "iteration": lambda f: list(f["cube"]),
    "iteration over records": lambda f: list(f["records"]),
    "len": lambda f: (len(f["cube"]), f["cube"].len(), len(f["cube"].astype("f4"))),
    "iter_chunks": lambda f: list(f["cube"].iter_chunks()),
    "iter_chunks in a box": lambda f: list(f["cube"].iter_chunks(np.s_[1:4, 0:3, 3:5])),
    "scalar": lambda f: (f["scalar"][()], f["scalar"][...]),
    "read_direct": lambda f: read_direct(f["cube"], "i4", None, None),
    "read_direct converts": lambda f: read_direct(f["cube"], ">f8", np.s_[0, 1:3], np.s_[2, ::4]),
    "read_direct broadcasts": lambda f: read_direct(f["cube"], "i2", np.s_[1, 1], np.s_[3]),
}


@pytest.mark.parametrize("name", READS)
def test_other_ways_to_read(path, name):
    with h5py.File(path, "w") as file:
        file.create_dataset("cube", data=CUBE, chunks=(3, 2, 4))
        file.create_dataset("records", data=values(6, RECORD), chunks=(4,))
        file["text"] = ["plain", "naïve"]
        file["scalar"] = np.float32(1.5)
    with hs.File(path) as ours, h5py.File(path) as theirs:
        assert_same(READS[name](ours), READS[name](theirs))


def test_results_do_not_share_memory_with_the_cache(path):
    with written_by_h5py(path, CUBE, chunks=CUBE.shape, compression="gzip") as dataset:
        for index in (np.s_[:], np.s_[1], np.s_[1], np.s_[:]):
            result = dataset[index]
            assert_same(result, CUBE[index])
            result[...] = -1


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        ((), range(11)),
        ((1, 4, None, 2), [1, 2, 5, 6, 9, 10]),
        ((2, 4, None, 2), [2, 3, 6, 7]),
        ((3, 3, 2), [3, 6]),
    ],
)
def test_blocks_along_an_axis(file, arguments, rows):
    array, key = ramp((11, 3)), hs.MultiBlockSlice(*arguments)
    dataset = file.create_dataset("x", data=array, chunks=(4, 2))
    assert key.indices(11) == h5py.MultiBlockSlice(*arguments).indices(11)
    assert_same(dataset[key, 1], array[rows, 1])
    dataset[key] = array[rows] = -1
    assert_same(dataset[:], array)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        *(({name: 0}, "0 or negative") for name in ("stride", "count", "block")),
        ({"start": -1}, "negative"),
        ({"block": 2}, "overlap"),
        ({"count": 12}, "does not fit|extends beyond"),
    ],
)
@pytest.mark.parametrize("library", [h5py, hs])
def test_blocks_that_are_refused(library, keywords, message):
    with pytest.raises(ValueError, match=message):
        library.MultiBlockSlice(**keywords).indices(11)
