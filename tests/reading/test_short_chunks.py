"""A chunk at a dataset's edge may end after its last element in use."""

import io

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from support.data import ramp
from support.values import assert_same

CODECS = {
    "gzip": {"compression": "gzip"},
    "shuffle, gzip and a checksum": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf"},
    "zstd": hdf5plugin.Zstd(),
    "lz4": hdf5plugin.LZ4(),
    "bitshuffle": hdf5plugin.Bitshuffle(),
    "blosc": hdf5plugin.Blosc(),
}


def write_short(path, values, chunk_rows, stored_rows, codec):
    """The last chunk is one that libhdf5 encoded for a dataset of `stored_rows`."""
    start, row = len(values) // chunk_rows * chunk_rows, values.shape[1:]
    tail = np.resize(values[start:], (stored_rows, *row))
    with h5py.File(io.BytesIO(), "w") as other:
        donor = other.create_dataset("x", data=tail, chunks=tail.shape, **codec)
        mask, stored = donor.id.read_direct_chunk((0,) * values.ndim)
    with h5py.File(path, "w") as file:
        shapes = {"chunks": (chunk_rows, *row), "maxshape": (None, *row)}
        dataset = file.create_dataset("x", values.shape, values.dtype, fillvalue=7, **shapes, **codec)
        dataset[:start] = values[:start]
        dataset.id.write_direct_chunk((start, *(0 for _ in row)), stored, mask)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("row", [(), (200,)], ids=["small", "in blocks"])
def test_every_way_to_read(path, tmp_path, codec, row):
    values = ramp((264, *row)) // 9
    write_short(path, values, 200, 64, CODECS[codec])
    with h5py.File(path) as file:
        assert_same(file["x"][:], values)
    with hs.File(path) as file:
        for index in (np.s_[:], np.s_[-1], np.s_[-1], np.s_[150::7], np.s_[[263, 0, 200]]):
            assert_same(file["x"][index], values[index])
    assert hs.verify(path)["ok"]
    hs.repack(path, tmp_path / "copy.h5")
    with h5py.File(tmp_path / "copy.h5") as file:
        assert_same(file["x"][:], values)


@pytest.mark.parametrize("codec", CODECS)
def test_a_chunk_that_lacks_values_in_use_is_damaged(path, codec):
    write_short(path, ramp((264,)) // 9, 200, 56, CODECS[codec])
    with hs.File(path) as file, pytest.raises(hs.DamagedFileError, match=r"starts at \[200\]"):
        file["x"][:]


def test_a_chunk_that_skipped_its_filters(path):
    write_short(path, ramp((15,)), 10, 5, CODECS["gzip"])
    with h5py.File(path, "r+") as file:
        file["x"].id.write_direct_chunk((10,), ramp((15,))[10:].tobytes(), 1)
    with hs.File(path, "r+") as file:
        assert_same(file["x"][:], ramp((15,)))
        file["x"].resize((16,))
        assert file["x"][14:].tolist() == [ramp((15,))[14], 7]


EDITS = {
    "write": (lambda x: x.__setitem__(12, -1), [10, 11, -1, 13, 14]),
    "grow": (lambda x: x.resize((17,)), [10, 11, 12, 13, 14, 7, 7]),
    "shrink": (lambda x: x.resize((12,)), [10, 11]),
    "append": (lambda x: x.append([-1]), [10, 11, 12, 13, 14, -1]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_completes_the_chunk(path, edit):
    change, tail = EDITS[edit]
    write_short(path, np.arange(15), 10, 5, CODECS["gzip"])
    with hs.File(path, "r+") as file:
        assert file["x"][14] == 14
        change(file["x"])
    for library in (hs, h5py):
        with library.File(path) as file:
            assert file["x"][:].tolist() == [*range(10), *tail]


@pytest.mark.parametrize("codec", ["gzip", "zstd", "lz4", "bitshuffle", "blosc"])
def test_padding_after_a_stored_chunk_is_overlooked(path, codec):
    values = ramp((256,)) // 9
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", data=values, chunks=(256,), **CODECS[codec])
        mask, stored = dataset.id.read_direct_chunk((0,))
        dataset.id.write_direct_chunk((0,), stored + bytes(13), mask)
    for library in (h5py, hs):
        with library.File(path) as file:
            assert_same(file["x"][:], values)
