"""A dataset's `compression` and `compression_opts` can be passed back to `create_dataset`."""

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest

DATA = np.linspace(0, 1, 64 * 64, dtype="f4").reshape(64, 64)
WRITTEN_BY_H5PY = [
    {},
    {"compression": "gzip", "compression_opts": 7},
    {"compression": "lzf"},
    {"compression": "szip", "compression_opts": ("ec", 16)},
    *(hdf5plugin.Zstd(5), hdf5plugin.BZip2(3), hdf5plugin.LZ4(), hdf5plugin.LZ4(1024)),
    *(hdf5plugin.Bitshuffle(), hdf5plugin.Bitshuffle(64, "zstd", 7), hdf5plugin.Bitshuffle(cname="none")),
    *(hdf5plugin.Blosc("zstd", 3, 2), hdf5plugin.Blosc2("lz4", 9, 0)),
    *(hdf5plugin.Zfp(reversible=True), hdf5plugin.Zfp(accuracy=2**-10), hdf5plugin.SZ(absolute=1e-3)),
]


def stored_filters(dataset):
    plist = dataset.id.get_create_plist()
    return [plist.get_filter(at)[::2] for at in range(plist.get_nfilters())]


def passed_back(dataset):
    return {"compression": dataset.compression, "compression_opts": dataset.compression_opts}


@pytest.mark.parametrize("keywords", WRITTEN_BY_H5PY, ids=repr)
def test_another_shape_and_type_get_what_h5py_would_give_them(path, keywords):
    other = {"data": DATA.astype("f8").ravel(), "chunks": (1024,)}
    with h5py.File(path, "w") as file:
        file.create_dataset("model", data=DATA, chunks=(32, 32), **keywords)
        file.create_dataset("expected", **other, **keywords)
    with hs.File(path, "r+") as file:
        file.create_dataset("copy", **other, **passed_back(file["model"]))
        assert passed_back(file["copy"])["compression"] == file["model"].compression
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["copy"][:], file["expected"][:])
        assert file["copy"].filter_ids == file["expected"].filter_ids
    with hs.File(path) as file:
        if not isinstance(keywords, hdf5plugin.Blosc2):  # Its parameters hold the size of our own blocks.
            assert passed_back(file["copy"]) == passed_back(file["expected"])


@pytest.mark.parametrize(
    ("name", "level"),
    [("zstd", -3), ("bzip2", 2), ("lzo", 1), ("lz4", None), ("bitshuffle:lz4", None), ("bitshuffle:zstd", 9)],
)
def test_a_name_and_a_level_come_back(file, name, level):
    dataset = file.create_dataset("x", data=DATA, compression=name, compression_opts=level, shuffle=True)
    assert (dataset.compression, dataset.compression_opts) == (name, level)


@pytest.mark.parametrize("name", ["blosc:zstd", "blosc2:lz4"])
def test_blosc_keeps_its_own_shuffle(file, name):
    model = file.create_dataset("x", data=DATA, compression=name, compression_opts=7, shuffle="bit")
    copy = file.create_dataset("y", data=DATA, shuffle=model.shuffle, **passed_back(model))
    assert stored_filters(copy) == stored_filters(model)
