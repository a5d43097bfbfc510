"""Chunks that we encode decode in libhdf5 and its plugins."""

import ctypes
import io
import zlib

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
import tables
from hypothesis import given
from hypothesis import strategies as st
from support import oracles, strategies
from support.data import FILTERS, counts, noise, ramp, read_with
from support.libhdf5 import creation_list
from support.values import assert_same

PLAIN_NAMES = {
    "bzip2": 307,
    "lz4": 32004,
    "zstd": 32015,
    "bitshuffle:lz4": 32008,
    "bitshuffle:zstd": 32008,
    "blosc": 32001,
    "blosc2": 32026,
    **{f"blosc:{codec}": 32001 for codec in ("blosclz", "lz4", "lz4hc", "zlib", "zstd")},
    **{f"blosc2:{codec}": 32026 for codec in ("blosclz", "lz4", "lz4hc", "zlib", "zstd")},
}


def pipeline(dataset):
    properties = dataset.id.get_create_plist()
    return [properties.get_filter(number)[0] for number in range(properties.get_nfilters())]


def assert_round_trip(array, **options):
    buffer = io.BytesIO()
    with hs.File(buffer, "w") as file:
        file.create_dataset("x", data=array, **options)
    assert_same(read_with(h5py, buffer), array)
    assert_same(read_with(hs, buffer), array)


@pytest.mark.parametrize("name", FILTERS)
def test_each_filter(name):
    assert_round_trip(counts(9001, "u1"), chunks=(4001,), **FILTERS[name])
    assert_round_trip(counts((70, 90), ">i2"), chunks=(33, 47), **FILTERS[name])
    assert_round_trip(ramp((9, 20, 31), "f8"), chunks=(4, 20, 17), **FILTERS[name])
    assert_round_trip(noise(5000, "u4"), chunks=(2048,), **FILTERS[name])
    assert_round_trip(np.zeros((50, 50), "f4"), chunks=(50, 25), **FILTERS[name])


@pytest.mark.parametrize("name", FILTERS)
def test_each_library_continues_what_the_other_began(path, name):
    array = counts((4, 20_000))
    layouts = []
    for first, second in ((hs, h5py), (h5py, hs)):
        with first.File(path, "w") as file:
            file.create_dataset("x", array.shape, "i4", chunks=(2, 20_000), **FILTERS[name])[:3] = array[:3]
        with h5py.File(path) as file:
            layouts.append((pipeline(file["x"]), file["x"].id.get_storage_size()))
        with second.File(path, "r+") as file:
            file["x"][3] = array[3]
        assert_same(read_with(first, path), array)
    (our_filters, our_size), (their_filters, their_size) = layouts
    assert our_filters == their_filters
    assert our_size <= 1.1 * their_size


@given(
    st.sampled_from(list(FILTERS)),
    st.booleans(),
    st.booleans(),
    strategies.number_dtypes,
    st.integers(64, 3000),
)
def test_combinations(name, shuffle, fletcher32, dtype, chunk):
    options = {"shuffle": shuffle, "fletcher32": fletcher32} | FILTERS[name]
    assert_round_trip(counts(3000, dtype), chunks=(chunk,), **options)


@pytest.mark.parametrize("name", PLAIN_NAMES)
def test_plain_names(path, name):
    array = counts((3, 600, 700))
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=array, compression=name, chunks=(2, 600, 700))
    with h5py.File(path) as file:
        assert pipeline(file["x"]) == [PLAIN_NAMES[name]]
        assert_same(file["x"][:], array)
    assert path.stat().st_size < array.nbytes * 0.7


@pytest.mark.parametrize("name", ["gzip", "lzf", *PLAIN_NAMES])
def test_tiny_and_incompressible_chunks(name):
    for chunks in ((1,), (3,), (40,)):
        assert_round_trip(noise(40), chunks=chunks, compression=name)
    assert_round_trip(noise((6, 6), "u8"), chunks=(2, 2), compression=name, fletcher32=True)


@pytest.mark.parametrize("name", ["gzip", "blosc", "blosc2", "bitshuffle:lz4"])
def test_variable_length_strings(path, name):
    words = [f"word {number}" * (number % 4) for number in range(500)]
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=words, dtype=hs.string_dtype(), chunks=(128,), compression=name)
    for library in (hs, h5py):
        assert read_with(library, path).tolist() == [word.encode() for word in words]


@pytest.mark.parametrize("pixels", [32, 34, 64, 256])
@pytest.mark.parametrize("coding", [h5py.h5z.SZIP_EC_OPTION_MASK, h5py.h5z.SZIP_NN_OPTION_MASK])
@pytest.mark.parametrize("dtype", ["u1", ">u2", "i4"])
def test_szip_blocks_that_only_libaec_takes(path, dtype, coding, pixels):
    array = counts(40_000, dtype)
    array[5000:25_000] = 0
    properties = creation_list(chunk=array.shape)
    properties.set_filter(h5py.h5z.FILTER_SZIP, h5py.h5z.FLAG_OPTIONAL, (coding, pixels))
    with h5py.File(path, "w") as file:
        assert file.create_dataset("x", data=array, dcpl=properties).id.get_storage_size() < array.nbytes
    with hs.File(path, "r+") as file:
        assert_same(file["x"][:], array)
        file["x"][:] = array[::-1]
    with h5py.File(path) as file:
        assert file["x"].id.get_storage_size() < array.nbytes
        assert_same(file["x"][:], array[::-1])


WORDS = np.array([b"word %d" % number for number in range(100)], h5py.string_dtype())


@pytest.mark.parametrize(
    ("array", "setting", "options"),
    [
        (WORDS, "set_szip", (h5py.h5z.SZIP_NN_OPTION_MASK, 8)),
        (WORDS, "set_scaleoffset", (h5py.h5z.SO_INT, 0)),
        (np.arange(100, dtype=np.longdouble), "set_szip", (h5py.h5z.SZIP_NN_OPTION_MASK, 8)),
        (np.arange(100, dtype="i2"), "set_scaleoffset", (h5py.h5z.SO_FLOAT_DSCALE, 2)),
    ],
)
def test_optional_filter_that_does_not_suit_the_type_is_skipped(path, array, setting, options):
    properties = creation_list(chunk=(64,))
    getattr(properties, setting)(*options)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=array, dcpl=properties)
    with hs.File(path, "r+") as file:
        file["x"][:] = array[::-1]
        file.copy("x", "copy")
    with h5py.File(path) as file:
        for dataset in (file["x"], file["copy"]):
            assert len(pipeline(dataset)) == 1
            assert dataset[:].tolist() == array[::-1].tolist()


@given(strategies.integer_dtypes, st.booleans(), st.sampled_from([None, 3]))
def test_scale_offset_is_lossless_for_integers(dtype, full_range, fill):
    array = noise((9, 11), dtype) if full_range else counts((9, 11), dtype)
    assert_round_trip(array, chunks=(4, 6), scaleoffset=0, fillvalue=fill)


@pytest.mark.parametrize("dtype", ["<f4", ">f8"])
def test_scale_offset_keeps_the_digits_asked_for(path, dtype):
    array = np.random.default_rng(0).normal(0, 30, 5000).astype(dtype)
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=array, chunks=(1000,), scaleoffset=2)
    assert np.abs(read_with(h5py, path) - array).max() <= 0.0101
    assert_same(read_with(hs, path), read_with(h5py, path))


@pytest.mark.parametrize("mean", [0.01, 0.1, 1, 10, 1000])
def test_bitshuffled_counts_are_about_as_small_as_the_plugin_makes_them(mean):
    array, sizes = np.random.default_rng(0).poisson(mean, 100_000).astype("u4"), []
    for library in (hs, h5py):
        with library.File(io.BytesIO(), "w") as file:
            dataset = file.create_dataset("x", data=array, chunks=array.shape, **hdf5plugin.Bitshuffle())
            sizes.append(len(dataset.id.read_direct_chunk((0,))[1]))
    assert sizes[0] <= 1.06 * sizes[1]


def test_lzo(path):
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=counts(50_000), compression="lzo")
    assert_same(read_with(hs, path), counts(50_000))
    assert path.stat().st_size < 150_000


def call_liblzo(function, data, room, memory=None):
    """PyTables' wheels lack LZO, so the oracle is the library that its other builds use."""
    liblzo = oracles.library("lzo2")
    out, size = ctypes.create_string_buffer(room), ctypes.c_size_t(room)
    assert liblzo[function](data, ctypes.c_size_t(len(data)), out, ctypes.byref(size), memory) == 0
    return out.raw[: size.value]


@pytest.mark.parametrize("period", [1, 7, 2048, 2049, 16384, 16385, 32768, 49151, 49152])
def test_lzo_agrees_with_liblzo(period):
    repeated = np.concatenate([noise(min(period, 300), "u1"), np.zeros(period, "u1")])[:period]
    array = np.concatenate([np.tile(repeated, 3), counts(3000).view("u1")])
    with hs.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset("x", data=array, chunks=array.shape, compression="lzo")
        assert call_liblzo("lzo1x_decompress_safe", dataset.read_chunk((0,)), array.size) == array.tobytes()
        for encoder in ("lzo1x_1_compress", "lzo1x_999_compress"):
            memory = ctypes.create_string_buffer(1 << 20)
            dataset.write_chunk((0,), call_liblzo(encoder, array.tobytes(), 2 * array.size, memory))
            assert_same(dataset[:], array)


@pytest.mark.parametrize("name", ["gzip", "bzip2", "blosc:zstd", "blosc2:lz4"])
def test_pytables_reads_and_slices(path, name):
    array = counts((40, 50, 60), "f8")
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=array, chunks=(20, 50, 32), compression=name)
    with tables.open_file(path) as file:
        assert_same(file.root.x[:], array)
        assert_same(file.root.x[15:25, 7, 30:40], array[15:25, 7, 30:40])


@pytest.mark.parametrize("fletcher32", [False, True])
@pytest.mark.parametrize("name", ["blosc:lz4", "blosc2:lz4"])
def test_big_chunks_get_blocks_that_can_be_read_alone(path, name, fletcher32):
    array = counts((64, 256, 256), ">f4")
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=array, chunks=array.shape, compression=name, fletcher32=fletcher32)
    with hs.File(path) as file:
        assert_same(file["x"][::63, 9, 1:6:2], array[::63, 9, 1:6:2])
        assert 1 <= file.io_stats()["blocks_decoded"] <= 2
    assert_same(read_with(h5py, path), array)


def test_registered_filter_encodes(path):
    def flip(data, params):
        return np.frombuffer(data, "u1") ^ params[0]

    hs.register_filter(410, flip, flip)
    array = ramp(50, "u1")
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=array, chunks=(50,), compression=410, compression_opts=(7,))
    with h5py.File(path) as file:
        assert file["x"].id.read_direct_chunk((0,)) == (0, (array ^ 7).tobytes())
    assert_same(read_with(hs, path), array)


def test_direct_chunk_writes(path):
    array = ramp((3, 100))
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", array.shape, "i4", chunks=(1, 100), compression="gzip")
        dataset[:, :5] = -1
        dataset.write_chunk((0, 0), zlib.compress(array[0]))
        dataset.write_chunk((1, 0), array[1].tobytes(), filter_mask=1)
        dataset.id.write_direct_chunk((2, 0), zlib.compress(array[2]))
        assert_same(dataset[:], array)
        with pytest.raises(ValueError, match="no chunk of shape"):
            dataset.write_chunk((0, 1), b"not at a chunk's start")
    assert_same(read_with(h5py, path), array)


def test_direct_chunk_reads_see_waiting_writes(path):
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", (100,), "u1", chunks=(100,), compression="gzip")
        dataset[:2] = [1, 2]
        assert zlib.decompress(dataset.read_chunk((0,))) == b"\1\2" + bytes(98)


def test_small_writes_compress_each_chunk_once(path):
    array = counts((200, 500))
    with hs.File(path, "w") as file:
        rows = file.create_dataset("x", array.shape, "i4", chunks=(50, 250), **hdf5plugin.Zstd())
        log = file.create_dataset("log", (0,), "i4", chunks=(500,), maxshape=(None,), compression="gzip")
        for number, row in enumerate(array):
            rows[number] = row
            log.append(row[:10])
        file.flush()
        assert file.io_stats()["chunks_encoded"] == 8 + 4
    assert_same(read_with(h5py, path), array)
    assert_same(read_with(h5py, path, "log"), array[:, :10].ravel())


@pytest.mark.parametrize("shape", [(10,), (10**9,), (1000, 2167, 2070), (3, 10**7), (40,) * 5], ids=str)
def test_default_chunks_are_of_a_useful_size(path, shape):
    with hs.File(path, "w") as file:
        chunks = file.create_dataset("x", shape, "f4", compression="gzip").chunks
    assert all(1 <= chunk <= length for chunk, length in zip(chunks, shape, strict=True))
    assert min(np.prod(shape) * 4, 1 << 14) <= np.prod(chunks) * 4 <= 1 << 25


def test_expected_rows_size_the_chunks(path):
    with hs.File(path, "w") as file:
        few, many = (
            file.create_dataset(str(rows), (0,), "f8", maxshape=(None,), expectedrows=rows).chunks
            for rows in (100, 10**9)
        )
    assert few < many


def test_a_lossy_chunk_reads_as_it_was_stored(file, path):
    dataset = file.create_dataset("x", (8,), "f8", chunks=(8,), scaleoffset=1)
    dataset[:3] = [1.234, 5.678, 9.012]
    file.flush()
    with h5py.File(path, locking=False) as committed:
        assert_same(dataset[:], committed["x"][:])
    assert dataset[1] != 5.678
