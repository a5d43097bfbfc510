"""A small slice of a big Blosc or Blosc2 chunk decodes only the blocks that it touches."""

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.data import counts, noise
from support.values import assert_same

CUBE = (64, 128, 128)
CASES = {
    "blosc": (CUBE, "<f8", hdf5plugin.Blosc("lz4", 1)),
    "blosc, big-endian": (CUBE, ">f8", hdf5plugin.Blosc("lz4", 1, hdf5plugin.Blosc.BITSHUFFLE)),
    "blosc, checksum": (CUBE, "<f8", {**hdf5plugin.Blosc("lz4", 1), "fletcher32": True}),
    "blosc2": ((1 << 20,), "<f8", hdf5plugin.Blosc2("lz4", 1)),
    "b2nd": (CUBE, "<f8", hdf5plugin.Blosc2("lz4", 1)),
    "b2nd, checksum": (CUBE, "<f8", {**hdf5plugin.Blosc2("lz4", 1), "fletcher32": True}),
    "b2nd, big-endian": (CUBE, ">f8", hdf5plugin.Blosc2("zstd", 1)),
}


@pytest.fixture(scope="module", params=CASES)
def one_chunk(request, tmp_path_factory):
    shape, dtype, options = CASES[request.param]
    path = tmp_path_factory.mktemp("blocks") / "file.h5"
    array = counts(shape, dtype)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=array, chunks=shape, **options)
    return path, array


def blocks_decoded(one_chunk, index):
    path, array = one_chunk
    with hs.File(path) as file:
        assert_same(file["x"][index], array[index])
        return file.io_stats()["blocks_decoded"]


def test_small_slices_decode_few_blocks(one_chunk):
    array = one_chunk[1]
    assert blocks_decoded(one_chunk, (5,) * array.ndim) == 1
    first_and_last = (np.s_[:: len(array) - 1], *[np.s_[1:6:2]] * (array.ndim - 1))
    assert blocks_decoded(one_chunk, first_and_last) == 2


@pytest.mark.parametrize("step", [7, -20, 61])
def test_thin_slices_through_every_block(one_chunk, step):
    """These touch too much to be cached, so only the wanted part of each block is decoded."""
    path, array = one_chunk
    across = (
        [np.s_[::step], np.s_[:, ::step], np.s_[..., 3::step]] if array.ndim > 1 else [np.s_[:: 99 * step]]
    )
    for index in across:
        with hs.File(path) as file:
            assert_same(file["x"][index], array[index])


@given(data=st.data())
def test_any_box(one_chunk, data):
    path, array = one_chunk
    steps = st.sampled_from([1, 2, 37, -3])
    index = []
    for length in array.shape:
        start, step = data.draw(st.integers(0, length - 1)), data.draw(steps)
        index.append(slice(start, max(0, start + step * data.draw(st.integers(0, 40))), step))
    with hs.File(path) as file:
        assert_same(file["x"][tuple(index)], array[tuple(index)])


def test_block_slicing_still_verifies_the_checksum(path):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset(
            "x", data=counts(CUBE, "f8"), chunks=CUBE, **CASES["blosc, checksum"][2]
        )
        chunk = dataset.id.get_chunk_info(0)
    image = bytearray(path.read_bytes())
    image[chunk.byte_offset + chunk.size - 100] ^= 1
    path.write_bytes(image)
    with hs.File(path) as file, pytest.raises(hs.DamagedFileError, match=r"(?i)checksum|fletcher"):
        file["x"][0, 0, 0]


def test_cached_blocks_do_not_outlive_their_chunks_space(file):
    array, addresses = counts((1 << 17,), "f8"), []
    dataset = file.create_dataset("x", array.shape, "f8", chunks=array.shape, compression="blosc:lz4")
    for number in range(6):
        dataset[:] = array + number
        file.flush()
        addresses.append(dataset.id.get_chunk_info(0).byte_offset)
        assert dataset[5] == array[5] + number
    assert file.io_stats()["blocks_decoded"] == 6
    assert len(set(addresses)) < len(addresses)


def test_one_map_of_zstd_chunks_stops_early(path):
    values = noise((16, 128, 128), "u4") % 1000
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=values, chunks=values.shape, compression="zstd")
    for number in (0, 5, 11):
        with hs.File(path) as file:
            np.testing.assert_array_equal(file["x"][number, ::3], values[number, ::3])
            assert file.io_stats()["chunks_decoded"] == 0
            np.testing.assert_array_equal([file["x"][at] for at in range(16)], values)
            assert file.io_stats()["chunks_decoded"] == 1
