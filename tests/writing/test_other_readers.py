"""PyTables and an older libhdf5 read what we write."""

import pickle

import h5py
import hyperslab as hs
import numpy as np
import pytest
import tables
from support.data import populate, ramp, values
from support.libhdf5 import h5dump
from support.values import assert_same


def fill(file):
    populate(file)
    for number in range(300):
        file[f"crowd/member{number}"] = file["outer"].attrs[f"note{number}"] = number
    file.create_dataset("many chunks", data=ramp(3000), chunks=(7,), compression="gzip")


def test_h5dump_shows_what_it_shows_for_h5py(tmp_path):
    dumps = []
    for library in (hs, h5py):
        path = tmp_path / library.__name__ / "file.h5"
        path.parent.mkdir()
        with library.File(path, "w") as file:
            fill(file)
            del file["outer"].attrs["target"]  # A reference prints its address.
            file["plain"].dims[0].detach_scale(file["axis"])
        dumps.append(h5dump(path).splitlines())
    assert dumps[0] == dumps[1]


def test_h5dump_reads_large_attributes_and_virtual_datasets(path):
    with hs.File(path, "w") as file:
        fill(file)
        file.attrs["large"] = ramp(20_001)
        layout = hs.VirtualLayout((5,), "i4")
        layout[:] = hs.VirtualSource(file["plain"])[2]
        file.create_virtual_dataset("virtual", layout)
    assert "20000" in h5dump(path)
    assert "10, 11, 12, 13, 14" in h5dump(path, "-d", "virtual")


def first_heap_object(path):
    collection = path.read_bytes().partition(b"GCOL")[2]
    return collection[28:][: int.from_bytes(collection[20:28], "little")]


@pytest.mark.parametrize("key", [np.s_[1:3], np.s_[2], np.s_[1:4, ::2], np.s_[::2, 1:], np.s_[::3, 1::2]])
def test_regions_are_stored_as_the_lists_that_hdf5_1_8_reads(tmp_path, key):
    ours, theirs = tmp_path / "ours.h5", tmp_path / "theirs.h5"
    with h5py.File(theirs, "w", libver="earliest") as file:
        file.attrs["region"] = file.create_dataset("x", data=ramp((6, 5))).regionref[key]
        expected = file["x"][file.attrs["region"]]
    with hs.File(ours, "w") as file:
        file.attrs["region"] = region = file.create_dataset("x", data=ramp((6, 5))).regionref[key]
        assert file.attrs["region"] == region == pickle.loads(pickle.dumps(region))
    # The kind and the version of the selection follow the dataset's address.
    assert first_heap_object(ours)[8:16] == first_heap_object(theirs)[8:16]
    for library in (hs, h5py):
        with library.File(ours) as file:
            assert_same(file["x"][file.attrs["region"]], expected)


def test_a_long_region_is_not_listed_element_by_element(file):
    dataset = file.create_dataset("x", (2**32 - 2,), "u1", chunks=(2**20,))
    assert dataset.regionref.selection(dataset.regionref[5:]) == (2**32 - 7,)


def test_an_empty_region_of_a_scalar(path):
    with h5py.File(path, "w") as file:
        space = file.create_dataset("x", data=1.5).id.get_space()
        space.select_none()
        file.attrs["region"] = h5py.h5r.create(file["x"].id, b".", h5py.h5r.DATASET_REGION, space)
    for library in (h5py, hs):
        with library.File(path) as file:
            assert file["x"][file.attrs["region"]] == library.Empty("f8")
            assert file["x"].astype("f4")[file.attrs["region"]] == library.Empty("f4")


def test_a_pattern_and_the_list_of_its_blocks_do_not_differ(tmp_path):
    def store(name, libver, *keys):
        with h5py.File(tmp_path / name, "w", libver=libver) as file:
            dataset = file.create_dataset("x", data=ramp((20, 9)))
            file.create_dataset(
                "r", data=[dataset.regionref[key] for key in keys], dtype=h5py.regionref_dtype
            )
        return tmp_path / name

    patterns = store("patterns", "latest", np.s_[::2, 1:5], np.s_[1::3, ::2], np.s_[::2, 3])
    lists = store("lists", "earliest", np.s_[::2, 1:5], np.s_[1::3, ::2], np.s_[1::2, 3])
    assert [(found["count"], found["index"]) for found in hs.diff(patterns, lists)] == [(1, (2,))]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::tables.DataTypeWarning")
def test_pytables_reads_and_appends(path):
    rows = values(50, np.dtype([("id", "i8"), ("x", "f4", (2,)), ("tag", h5py.string_dtype("ascii", 4))]))
    with hs.File(path, "w") as file:
        fill(file)
        file.create_dataset("table", data=rows, maxshape=(None,), chunks=(16,), compression="gzip")
    with tables.open_file(path, "r+") as file:
        assert_same(file.root.packed[:], ramp((20, 12)))
        assert_same(file.root.plain[:], ramp((6, 5)))
        assert file.root.outer._v_attrs.note299 == file.root.crowd.member299.read() == 299
        file.root.table.append(rows)
    with hs.File(path) as file:
        assert_same(file["table"][:], np.concatenate([rows, rows]))
