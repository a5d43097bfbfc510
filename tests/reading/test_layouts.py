"""Compact, contiguous, external and chunked storage, with each chunk index."""

import io

import h5py
import hyperslab as hs
import numpy as np
import pytest
from h5py import h5d
from hypothesis import given
from hypothesis import strategies as st
from support import strategies
from support.data import counts, ramp, written_by_h5py
from support.libhdf5 import call, chunk_index, create_file, creation_list
from support.snapshot import assert_readers_agree
from support.values import assert_same

# Index, format, shape, chunks, maxshape. Arrays are paged above 1,024 entries in a block.
INDEXES = [
    ("btree1", "earliest", (90, 70), (1, 1), None),
    ("btree1", "v108", (9, 7, 5), (2, 3, 2), (None, 7, None)),
    ("single", "v110", (9, 7), (9, 7), None),
    ("single", "latest", (12, 8), (12, 8), (12, 8)),
    ("fixed array", "latest", (9, 7), (12, 8), (12, 8)),
    ("fixed array", "v110", (9, 7), (2, 3), None),
    ("fixed array", "latest", (9, 7), (2, 3), (20, 30)),
    ("fixed array", "latest", (70, 50), (1, 1), None),
    ("extensible array", "v110", (700, 3), (1, 2), (None, 3)),
    ("extensible array", "latest", (5, 40, 3), (2, 3, 2), (8, None, 7)),
    ("extensible array", "latest", (4, 3, 50), (3, 2, 1), (4, 3, None)),
    ("btree2", "v110", (9, 7), (2, 3), (None, None)),
    ("btree2", "latest", (100, 90), (1, 1), (None, None)),
]


@pytest.mark.parametrize("compression", [None, "lzf"])
@pytest.mark.parametrize(("index", "version", "shape", "chunks", "maxshape"), INDEXES, ids=str)
def test_chunk_indexes(path, index, version, shape, chunks, maxshape, compression):
    array = ramp(shape)
    options = {"chunks": chunks, "maxshape": maxshape, "compression": compression, "fillvalue": -1}
    corner = tuple(slice(length - 2, None) for length in shape)
    with h5py.File(path, "w", libver=(version, "latest")) as file:
        assert chunk_index(file.create_dataset("full", data=array, **options)) == index
        file.create_dataset("sparse", shape, "i4", **options)[corner] = 5
        file.create_dataset("unwritten", shape, "i4", **options)
    assert_readers_agree(path)
    with hs.File(path) as file:
        assert_same(file["full"][corner], array[corner])


@pytest.mark.parametrize("library", [h5py, hs])
def test_fill_value_that_is_never_used(path, library):
    with library.File(path, "w") as file:
        options = {"fillvalue": 9, "fill_time": "never"}
        file.create_dataset("contiguous", (6,), "i4", **options)
        file.create_dataset("chunked", (6,), "i4", chunks=(2,), **options)[:2] = 1
    assert_readers_agree(path)


@pytest.mark.parametrize("maxshape", [None, (15, 20)])
def test_implicit_index(path, maxshape):
    early = creation_list(alloc_time=h5d.ALLOC_TIME_EARLY)
    with h5py.File(path, "w", libver="latest") as file:
        dataset = file.create_dataset("x", data=ramp((9, 7)), chunks=(2, 3), maxshape=maxshape, dcpl=early)
        assert chunk_index(dataset) == "implicit"
    assert_readers_agree(path)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_paged_extensible_array(path, compression):
    expected = np.zeros(300_000, "i4")
    with h5py.File(path, "w", libver="latest") as file:
        dataset = file.create_dataset(
            "x", (300_000,), "i4", chunks=(1,), maxshape=(None,), compression=compression
        )
        for position in (3, 131_059, 131_060, 132_500, 140_000, 299_999):
            dataset[position] = expected[position] = position
    with hs.File(path) as file:
        assert_same(file["x"][:], expected)


def test_deep_trees(path):
    with create_file(path, narrow_trees=True) as file:
        file.create_dataset("x", data=ramp((30, 30)), chunks=(1, 2))
        for number in range(300):
            file[f"name{number}"] = file["x"]
    assert_readers_agree(path)


def test_edge_chunks_left_unfiltered(path):
    properties = creation_list(chunk=(4, 4), deflate=4)
    call("H5Pset_chunk_opts", properties, 2)
    with h5py.File(path, "w", libver="latest") as file:
        file.create_dataset("x", data=ramp((10, 9)), dcpl=properties)
    assert_readers_agree(path)


def test_compact(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("x", data=ramp((5, 6)), dcpl=creation_list(layout=h5d.COMPACT))
    assert_readers_agree(path)
    with hs.File(path) as file:
        assert_same(file["x"][1::2, 4], ramp((5, 6))[1::2, 4])


def test_external_storage(path, tmp_path):
    first, second = str(tmp_path / "first.raw"), str(tmp_path / "second.raw")
    parts = [(first, 7, 50), (second, 0, 30), (first, 100, h5py.h5f.UNLIMITED)]
    with written_by_h5py(path, ramp((10, 6)), external=parts) as dataset:
        assert_same(dataset[1:8:2, 1:], ramp((10, 6))[1:8:2, 1:])
    assert_readers_agree(path)
    with hs.File(path, follow_external=False) as file, pytest.raises(OSError, match="follow_external"):
        file["x"][:]
    (tmp_path / "second.raw").unlink()
    with hs.File(path) as file, pytest.raises(OSError, match=r"second\.raw"):
        file["x"][:]


@given(strategies.shapes, strategies.number_dtypes, strategies.libvers, st.data())
def test_partly_written_and_resized(shape, dtype, libver, data):
    options = data.draw(strategies.layouts(shape))
    box = tuple(slice(data.draw(st.integers(0, length - 1)), None) for length in shape)
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver=(libver, "latest")) as file:
        dataset = file.create_dataset("x", shape, dtype, fillvalue=9, **options)
        dataset[box] = counts(shape, dtype)[box]
        if options:
            dataset.resize([data.draw(st.integers(0, limit or 9)) for limit in dataset.maxshape])
    assert_readers_agree(buffer)


def test_unwritten_chunks_hold_the_fill_value(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("x", (6,), "i4", chunks=(2,), fillvalue=9)[:2] = [1, 2]
        file.create_dataset("text", (3,), h5py.string_dtype(), chunks=(1,), fillvalue="none")[0] = "one"
    with hs.File(path) as file:
        assert file["x"][:].tolist() == [1, 2, 9, 9, 9, 9]
        assert file["text"][:].tolist() == [b"one", b"none", b"none"]


def test_positions_beyond_32_bits(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("x", (2**40, 2), "u1", chunks=(64, 2), maxshape=(None, None))[2**39 + 1] = [3, 4]
    with hs.File(path) as file:
        assert file["x"][2**39 : 2**39 + 2].tolist() == [[0, 0], [3, 4]]
        assert file["x"][[2**39 + 1, -1], 1].tolist() == [4, 0]
