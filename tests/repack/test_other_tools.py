"""Repacked files still open in the tools that made them."""

import os

import h5py
import hyperslab as hs
import netCDF4
import numpy as np
import pytest
import tables
from support import oracles
from support.data import counts
from support.values import assert_same

GZIP = {"compression": "gzip", "shuffle": True}


def rows(count):
    array = np.zeros(count, [("key", "i4"), ("flag", "?"), ("name", "S5")])
    array["key"] = np.random.default_rng(0).permutation(count)
    array["flag"], array["name"] = array["key"] % 3 == 0, array["key"]
    return array


@pytest.mark.parametrize("options", [{}, GZIP | {"chunks": (500,)}, {"auto": True}], ids=str)
def test_pytables(path, target, options):
    with tables.open_file(path, "w") as file:
        file.create_table("/", "t", rows(9000)).cols.key.create_csindex()
        file.create_vlarray("/", "ragged", tables.Int32Atom()).append([1, 2])
    hs.repack(path, target, **options)
    with tables.open_file(target, "a") as file:
        assert file.root.t.will_query_use_indexing("key < 3")
        assert sorted(file.root.t.read_where("key < 3")["name"]) == [b"0", b"1", b"2"]
        assert file.root.ragged[0].tolist() == [1, 2]
        file.root.t.append(rows(1))


def test_netcdf(path, target):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None), file.createDimension("depth", 50)
        file.createVariable("depth", "f4", ("depth",))[:] = np.arange(50)
        file.createGroup("g").createVariable("heat", "i4", ("time", "depth"))[:] = counts((40, 50))
        file.createVariable("note", str, ("time",))[3] = "text"
    hs.repack(path, target, chunks=(40, 10), **GZIP)
    with netCDF4.Dataset(target, "a") as file:
        heat = file["g/heat"]
        assert (heat.dimensions, heat.chunking()) == (("time", "depth"), [40, 10])
        assert_same(heat[:].data, counts((40, 50)))
        assert file["note"][3] == "text"
        heat[40], file["note"][40] = 1, "more"


@pytest.mark.parametrize("options", [{}, GZIP | {"chunks": (7,)}, {"auto": True}], ids=str)
def test_versioned_hdf5(path, target, options):
    versioned = oracles.package("versioned_hdf5").VersionedHDF5File
    first, second = counts(30_000), counts(30_000)
    second[5] = -1
    with h5py.File(path, "w") as file:
        file["plain"] = first
        with versioned(file).stage_version("a") as group:
            group.create_dataset("x", data=first, chunks=(1000,))
        with versioned(file).stage_version("b") as group:
            group["x"][5] = -1
    hs.repack(path, target, **options)
    assert hs.verify(target)["ok"]
    with h5py.File(target, "r+") as file:
        with versioned(file).stage_version("c") as group:
            group["x"][6] = -2
        assert_same(versioned(file)["a"]["x"][:], first)
        assert_same(versioned(file)["b"]["x"][:], second)
        assert versioned(file)["c"]["x"][5:7].tolist() == [-1, -2]


def test_sorting_a_table_of_pytables_drops_its_stale_index(path, target):
    with tables.open_file(path, "w") as file:
        file.create_table("/", "t", rows(9000), title="kept").cols.name.create_index()
    assert hs.repack(path, target, sortby="key")["changed"] == ["/t"]
    with tables.open_file(target) as file:
        assert (file.root.t.title, file.root.t.indexed) == ("kept", False)
        assert_same(file.root.t[:], np.sort(rows(9000), order="key"))


@pytest.mark.parametrize("options", [{}, GZIP | {"chunks": (700,)}, {"sortby": "name"}], ids=str)
def test_our_indexes_are_rebuilt(path, target, options):
    with hs.File(path, "w") as file:
        table = file.create_table("g/t", data=rows(50_000))
        table.create_index("key")
        table.create_index("name", "minmax")
        file.attrs["table"] = table.ref
    hs.repack(path, target, **options)
    assert hs.verify(target)["ok"]
    assert bool(hs.diff(path, target)) == ("sortby" in options)
    with hs.File(target) as file:
        table = file[file.attrs["table"]]
        assert table.indexes == {"key": "sorted", "name": "minmax"}
        assert table.will_query_use_indexing("key == 77")
        assert table.read_where("key == 77")["name"].tolist() == [b"77"]


def test_verify_finds_a_change_behind_an_index(path):
    with hs.File(path, "w") as file:
        table = file.create_table("t", data=rows(5000))
        table.create_index("key")
        offset = table.id.get_chunk_info(0).byte_offset
    before = path.stat()
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\xff\xff\xff")
    # A fault of the disk leaves the time, and so the seal.
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert {(found["path"], found["part"]) for found in hs.verify(path)["damage"]} == {("/t", "its indexes")}


def test_sorting_drops_the_index_beside_any_link_to_the_table(path, target):
    with tables.open_file(path, "w") as file:
        table = file.create_table("/deep", "t", rows(9000), createparents=True)
        table.cols.name.create_index()
        file.create_hard_link("/", "shortcut", table)
    hs.repack(path, target, sortby="key")
    with tables.open_file(target) as file:
        assert file.root.deep.t.read_where("name == b'77'")["key"].tolist() == [77]
