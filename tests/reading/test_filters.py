"""Chunks that libhdf5 and its plugins encoded."""

import io
import sys
import zlib

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from h5py import h5t, h5z
from hypothesis import given
from hypothesis import strategies as st
from support import strategies
from support.data import FILTERS, counts, noise, ramp, read_with, written_by_h5py
from support.libhdf5 import creation_list, store_bytes
from support.processes import run
from support.snapshot import assert_readers_agree
from support.values import assert_same


@pytest.mark.parametrize("name", FILTERS)
def test_each_filter(path, name):
    arrays = {
        "bytes": (counts(9001, "u1"), (4001,)),
        "image": (counts((70, 90), ">i2"), (33, 47)),
        "cube": (ramp((9, 20, 31), "f8"), (4, 20, 17)),
        "noise": (noise(5000, "u4"), (2048,)),
        "zeros": (np.zeros((50, 50), "f4"), (50, 25)),
    }
    with h5py.File(path, "w") as file:
        for key, (array, chunks) in arrays.items():
            file.create_dataset(key, data=array, chunks=chunks, **FILTERS[name])
    assert_readers_agree(path)
    for key, (array, _) in arrays.items():
        assert_same(read_with(hs, path, key), array)


@given(
    st.sampled_from(list(FILTERS)),
    st.booleans(),
    st.booleans(),
    strategies.number_dtypes,
    st.integers(64, 3000),
    strategies.libvers,
)
def test_combinations(name, shuffle, fletcher32, dtype, chunk, libver):
    array = counts(3000, dtype)
    options = {"shuffle": shuffle, "fletcher32": fletcher32} | FILTERS[name]
    with written_by_h5py(io.BytesIO(), array, libver, chunks=(chunk,), **options) as dataset:
        assert_same(dataset[:], array)
        assert_same(dataset[chunk - 9 :: 7], array[chunk - 9 :: 7])


@pytest.mark.parametrize("name", ["shuffle", "bitshuffle-lz4", "blosc-lz4-1", "blosc-zstd-2", "blosc2-lz4-1"])
@pytest.mark.parametrize("size", [3, 12, 16, 300])
def test_unusual_element_sizes(path, name, size):
    array = counts(size * 501, "u1").view(f"V{size}")
    with written_by_h5py(path, array, chunks=(203,), **FILTERS[name]) as dataset:
        assert_same(dataset[:], array)


@given(strategies.integer_dtypes, st.sampled_from([0, 0, 3, 5]), st.sampled_from([None, 3]), st.booleans())
def test_scale_offset_integers(dtype, bits, fill, full_range):
    array = noise((9, 11), dtype) if full_range and not bits else (counts((9, 11)) + 90).astype(dtype)
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.create_dataset("x", data=array, chunks=(4, 6), scaleoffset=bits, fillvalue=fill)
    assert_readers_agree(buffer)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
@pytest.mark.parametrize("digits", [0, 2, 5])
@pytest.mark.parametrize("fill", [None, 1.5])
def test_scale_offset_floats(path, dtype, digits, fill):
    array = np.random.default_rng(0).normal(0, 30, 500).astype(dtype)
    array[::50], array[:128] = 1.5, 7.25
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=array, chunks=(128,), scaleoffset=digits, fillvalue=fill)
    assert_readers_agree(path)


@given(st.integers(1, 25), st.integers(0, 7), st.sampled_from(["STD_I32LE", "STD_U32BE", "STD_I64BE"]))
def test_nbit(precision, offset, base):
    number = getattr(h5t, base).copy()
    number.set_precision(precision)
    number.set_offset(offset)
    record = h5t.create(h5t.COMPOUND, 40)
    record.insert(b"number", 0, number)
    record.insert(b"array", 8, h5t.array_create(number, (3,)))
    record.insert(b"opaque", 32, h5t.py_create(np.dtype("V3")))
    properties = creation_list(chunk=(16,), filter=h5z.FILTER_NBIT)
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver="v108") as file:
        for name, datatype in (("number", number), ("record", record)):
            store_bytes(file, name, datatype, noise(2000).tobytes(), properties)
    assert_readers_agree(buffer)


def test_each_chunk_has_its_own_filter_mask(path, libver):
    array = ramp((4, 100))
    shuffled = [row.view("u1").reshape(-1, 4).T.tobytes() for row in array]
    stored = [zlib.compress(shuffled[0]), zlib.compress(array[1]), shuffled[2], array[3].tobytes()]
    with h5py.File(path, "w", libver=libver) as file:
        dataset = file.create_dataset("x", (4, 100), "i4", chunks=(1, 100), shuffle=True, compression="gzip")
        for mask, chunk in enumerate(stored):
            dataset.id.write_direct_chunk((mask, 0), chunk, filter_mask=mask)
    assert_same(read_with(hs, path), array)


def write_with_private_filter(path, filter_id):
    with h5py.File(path, "w") as file:
        options = {"compression": filter_id, "compression_opts": (0x5A,), "allow_unknown_filter": True}
        dataset = file.create_dataset("x", (8, 50), "u1", chunks=(1, 50), **options)
        for number, row in enumerate(ramp((8, 50), "u1")):
            dataset.id.write_direct_chunk((number, 0), (row ^ 0x5A).tobytes())


def test_unknown_filter_is_named(path):
    write_with_private_filter(path, 400)
    with hs.File(path) as file:
        assert file["x"].shape == (8, 50)
        with pytest.raises(hs.MissingFilterError, match="400"):
            file["x"][:]


def test_registered_filter(path):
    write_with_private_filter(path, 401)
    hs.register_filter(401, lambda data, params: np.frombuffer(data, "u1") ^ params[0], name="xor")
    assert_same(read_with(hs, path), ramp((8, 50), "u1"))


def test_registered_filter_that_misbehaves(path):
    def refuse(data, params):
        raise OSError("not today")

    write_with_private_filter(path, 402)
    hs.register_filter(402, refuse)
    with pytest.raises(OSError, match="not today"):
        read_with(hs, path)
    write_with_private_filter(path, 403)
    hs.register_filter(403, lambda data, params: data[:-1])
    with pytest.raises(OSError, match="49"):
        read_with(hs, path)


def read_without_plugins(path):
    sys.modules["h5py"] = sys.modules["hdf5plugin"] = None
    with pytest.raises(hs.MissingFilterError) as caught:
        read_with(hs, path)
    print(caught.value)


def test_missing_fall_back_says_what_to_install(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=ramp(99, "f4"), **hdf5plugin.Zfp(reversible=True))
    message = run(read_without_plugins, path)
    assert "32013" in message
    assert "install" in message
