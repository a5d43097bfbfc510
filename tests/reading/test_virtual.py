"""Virtual datasets."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from h5py import h5d, h5s, h5t
from hypothesis import given
from support import strategies
from support.data import ramp, read_with
from support.indexing import in_order
from support.libhdf5 import creation_list
from support.snapshot import assert_readers_agree
from support.values import assert_same


def write_source(path, array, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=array, **options)
    return h5py.VirtualSource(path.name, "x", array.shape)


def write_virtual(path, shape, mappings, libver="latest", dtype="i4"):
    layout = h5py.VirtualLayout(shape, dtype)
    for index, source in mappings:
        layout[index] = source
    with h5py.File(path, "a", libver=libver) as file:
        file.create_virtual_dataset("x", layout, fillvalue=-1)
    return h5py.VirtualSource(path.name, "x", shape)


def endless(length, start, stride, block):
    space = h5s.create_simple((length,), (h5s.UNLIMITED,))
    space.select_hyperslab((start,), (h5s.UNLIMITED,), (stride,), (block,))
    return space


def write_endless(path, mappings):
    properties = creation_list(fill_value=np.array(-1, "i4"))
    for mapping in mappings:
        properties.set_virtual(*mapping)
    with h5py.File(path, "w") as file:
        h5d.create(file.id, b"x", h5t.STD_I32LE, h5s.create_simple((0,), (h5s.UNLIMITED,)), properties)


@pytest.fixture
def mosaic(path, tmp_path, libver):
    first = write_source(tmp_path / "first.h5", ramp((4, 6)), chunks=(3, 2), compression="gzip")
    second = write_source(tmp_path / "second.h5", ramp(40, ">i2") + 100)
    mappings = [
        (np.s_[0:8:2, :6], first),
        (np.s_[1:5:2, 1:6], second[3:33:3]),
        (np.s_[7, [0, 2, 6]], second[:3]),
    ]
    write_virtual(path, (8, 7), mappings, libver)
    return path


def test_strided_and_reshaped_sources(mosaic):
    assert_readers_agree(mosaic)
    with hs.File(mosaic) as ours, h5py.File(mosaic) as theirs:
        sources = [[(s.file_name, s.dset_name) for s in f["x"].virtual_sources()] for f in (ours, theirs)]
    assert sources[0] == sources[1]


@given(index=strategies.indexes((8, 7)))
def test_any_index(mosaic, index):
    with hs.File(mosaic) as file:
        try:
            (array := read_with(h5py, mosaic))[index]
        except IndexError:
            with pytest.raises((IndexError, TypeError)):
                file["x"][index]
        else:
            assert np.array_equal(file["x"][index], in_order(array, index))


def test_nested(path, tmp_path):
    source = write_source(tmp_path / "source.h5", ramp(10))
    middle = write_virtual(tmp_path / "middle.h5", (12,), [(np.s_[2:], source)])
    write_virtual(path, (2, 6), [(0, middle[::2]), (1, middle[1::2])], dtype="f8")
    assert_readers_agree(path)


def test_unlimited_sources_interleave(path, tmp_path):
    for name, length in (("even.h5", 6), ("odd.h5", 4)):
        write_source(tmp_path / name, ramp(length) + length * 10, maxshape=(None,))
    whole = endless(0, 0, 1, 1)
    write_endless(
        path, [(endless(0, 0, 2, 1), b"even.h5", b"x", whole), (endless(0, 1, 2, 1), b"odd.h5", b"x", whole)]
    )
    assert read_with(hs, path).tolist() == [60, 40, 61, 41, 62, 42, 63, 43, 64, -1, 65]
    assert_readers_agree(path)


def test_numbered_source_names(path, tmp_path):
    for number in (0, 1, 2, 4):
        write_source(tmp_path / f"100%-{number}.h5", ramp(2) + number * 10)
    write_endless(path, [(endless(0, 0, 3, 2), b"100%%-%b.h5", b"x", h5s.create_simple((2,)))])
    assert read_with(hs, path).tolist() == [0, 1, -1, 10, 11, -1, 20, 21]
    assert_readers_agree(path)


def test_missing_source_is_an_error_that_names_it(mosaic, tmp_path):
    (tmp_path / "second.h5").unlink()
    with hs.File(mosaic) as file:
        assert_same(file["x"][0, :6], ramp(6))
        with pytest.raises(FileNotFoundError, match=r"second\.h5"):
            file["x"][:]
    assert_readers_agree(mosaic, strict=False)


@pytest.mark.parametrize(("shape", "place"), [((4, 3), np.s_[:]), ((4, 2, 3), np.s_[:, 1])], ids=str)
def test_source_that_has_grown_since_it_was_mapped(path, tmp_path, shape, place):
    write_source(tmp_path / "source.h5", ramp((9, 3)))
    write_virtual(path, shape, [(place, h5py.VirtualSource("source.h5", "x", (4, 3)))])
    assert_same(read_with(hs, path)[place], ramp((4, 3)))


def test_source_with_other_rows_is_not_sheared(path, tmp_path):
    write_source(tmp_path / "source.h5", ramp((4, 6)))
    write_virtual(path, (4, 3), [(np.s_[:], h5py.VirtualSource("source.h5", "x", (4, 3)))])
    with pytest.raises(OSError, match=r"source\.h5"):
        read_with(hs, path)


@pytest.mark.parametrize("chunks", [None, (3, 2)])
@pytest.mark.parametrize("sliced", [False, True])
def test_source_that_stopped_early(path, tmp_path, chunks, sliced):
    write_source(tmp_path / "source.h5", ramp((4, 3)), chunks=chunks)
    planned = h5py.VirtualSource("source.h5", "x", (6, 3))
    write_virtual(path, (6, 3), [(np.s_[:], planned[0:6] if sliced else planned)])
    expected = np.full((6, 3), -1, "i4")
    expected[:4] = ramp((4, 3))
    with hs.File(path) as file:
        assert_same(file["x"][:4], expected[:4])
        with pytest.raises(OSError, match=r"source\.h5.*strict=False"):
            file["x"][3:5]
    with hs.File(path, strict=False) as file:
        for index in (..., 5, np.s_[::-1], [5, 0, 4, 3], ([5, 1, 3], [0, 2, 1]), ([4, 5], [0, 2])):
            assert_same(file["x"][index], expected[index])


def test_overlapping_mappings_leave_the_fill_value_elsewhere(path, tmp_path):
    source = write_source(tmp_path / "source.h5", ramp(3) + 1)
    write_virtual(path, (5,), [(np.s_[:3], source), (np.s_[1:4], source)])
    assert read_with(hs, path).tolist() == [1, 1, 2, 3, -1]


def test_sources_are_not_followed_on_request(mosaic):
    with hs.File(mosaic, follow_external=False) as file, pytest.raises(OSError, match="follow_external"):
        file["x"][:]


def test_renamed_file_that_points_into_itself(path, tmp_path):
    with h5py.File(path, "w") as file:
        file["source"] = ramp(5)
    write_virtual(path, (5,), [(np.s_[:], h5py.VirtualSource(".", "source", (5,)))])
    assert_same(read_with(hs, path.rename(tmp_path / "renamed.h5")), ramp(5))


def test_dataset_that_is_its_own_source(path):
    write_virtual(path, (5,), [(np.s_[:], h5py.VirtualSource(".", "x", (5,)))])
    with pytest.raises(OSError, match=r"(?i)virtual"):
        read_with(hs, path)


@pytest.mark.parametrize(("count", "height"), [(1, 2**25), (9, 2**21)])
def test_irregular_mappings_share_one_limit_on_their_rows(path, count, height):
    properties, shape = creation_list(), (height, 4 * count)
    for number in range(count):
        corner = h5s.create_simple(shape)
        corner.select_hyperslab((0, 4 * number), (1, 1), block=(height, 1))
        corner.select_hyperslab((0, 4 * number + 2), (1, 1), op=h5s.SELECT_OR)
        properties.set_virtual(corner, b".", b"source", h5s.create_simple((height + 1,)))
    with h5py.File(path, "w", libver="latest") as file:
        h5d.create(file.id, b"x", h5t.STD_I32LE, h5s.create_simple(shape), properties)
    with hs.File(path) as file, pytest.raises(OSError, match="irregular virtual mappings"):
        file["x"][0, 0]
