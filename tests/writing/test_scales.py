"""Deleting and copying keep both sides of a dimension scale in step."""

import random

import h5py
import hyperslab as hs
import netCDF4
import numpy as np
import pytest
from support.editing import assert_h5py_can_dismantle
from support.libhdf5 import create_file
from support.scales import assert_h5py_can_detach_all, attachments

ALL = [("/g/u", 0, "/t"), ("/g/u", 1, "/g/x"), ("/v", 0, "/t"), ("/w", 0, "/t"), ("/w", 1, "/t")]


def fill(file):
    for name in ("t", "g/x"):
        file.create_dataset(name, data=[1, 2]).make_scale(name)
    for name in ("v", "w", "g/u"):
        file[name] = np.eye(2)
    for user, axis, scale in ALL:
        file[user].dims[axis].attach_scale(file[scale])


@pytest.fixture(params=[h5py, hs], ids=["theirs", "ours"])
def scaled(request, path, libver):
    with request.param.File(path, "w", libver=libver) as file:
        fill(file)
    return path


def without(*names):
    return [each for each in ALL if not {each[0], each[2]} & set(names)]


def check(path, expected):
    assert attachments(path) == sorted(expected)
    assert_h5py_can_detach_all(path)
    assert_h5py_can_dismantle(path)


@pytest.mark.parametrize(
    ("name", "gone"), [("w", ["/w"]), ("t", ["/t"]), ("g/x", ["/g/x"]), ("g", ["/g/u", "/g/x"])]
)
def test_deleting_either_side(scaled, name, gone):
    with hs.File(scaled, "r+") as file:
        del file[name]
        file.flush()
        file["in its place"] = np.eye(2)
    check(scaled, without(*gone))


@pytest.mark.parametrize("name", ["/t", "/v"])
def test_only_the_end_of_the_object_counts(scaled, name):
    with hs.File(scaled, "r+") as file:
        file["twin"] = file[name]
        del file[name]
        file.move("twin", "g/moved")
        held = file["g/moved"]
        del file["g/moved"]
        file[name] = held
        file.flush()
        del held, file[name]
        file.rollback()
    check(scaled, ALL)
    with hs.File(scaled, "r+") as file:
        held = file[name]
        del file[name]
        assert held.size
    check(scaled, without(name))


@pytest.mark.parametrize(
    ("name", "options", "new"),
    [
        ("w", {}, [("/c", 0, "/t"), ("/c", 1, "/t")]),
        ("t", {}, []),
        ("t", {"expand_refs": True}, []),
        ("g", {}, [("/c/u", 0, "/t"), ("/c/u", 1, "/c/x")]),
        ("g", {"without_attrs": True}, []),
        ("/", {"shallow": True}, [("/c/v", 0, "/c/t"), ("/c/w", 0, "/c/t"), ("/c/w", 1, "/c/t")]),
    ],
)
def test_copies(scaled, tmp_path, name, options, new):
    with hs.File(scaled, "r+") as file, hs.File(tmp_path / "other.h5", "w") as other:
        file.copy(name, other, "c", **options)
        file.copy(name, "c", **options)
        assert list(other) == ["c"]
    check(scaled, ALL + new)
    check(tmp_path / "other.h5", [each for each in new if each[2].startswith("/c")])


@pytest.mark.parametrize("sizes", [(8, 8), (4, 8)])
def test_expanding_brings_the_scales_but_not_their_other_users(scaled, tmp_path, sizes):
    create_file(tmp_path / "other.h5", sizes=sizes).close()
    with hs.File(scaled) as file, hs.File(tmp_path / "other.h5", "r+") as other:
        file.copy("g", other, expand_refs=True)
        (brought,) = set(other) - {"g"}
        assert [[scale.name for scale in axis.values()] for axis in other["g/u"].dims] == [
            [f"/{brought}"],
            ["/g/x"],
        ]
        assert [(other[user].name, axis) for user, axis in other[brought].attrs["REFERENCE_LIST"]] == [
            ("/g/u", 0)
        ]


@pytest.mark.parametrize(("dead", "edit"), [("v", "del t"), ("t", "del v"), ("t", "copy v")])
def test_what_libhdf5_deleted_is_not_written_to(path, dead, edit):
    """It leaves the header intact, in space that is free for anything."""
    with h5py.File(path, "w") as file:
        fill(file)
        start = h5py.h5o.get_info(file[dead].id).addr
        file["last"] = np.arange(999)
    with h5py.File(path, "r+") as file:
        del file[dead]
    before = path.read_bytes()[start : start + 272]
    verb, name = edit.split()
    with hs.File(path, "r+") as file:
        file.copy(name, "c") if verb == "copy" else file.pop(name)
        assert "c" not in file or len(file["c"].dims[0]) == 0
    after = path.read_bytes()[start : start + 272]
    assert after == before or after[:16] != before[:16]
    assert_h5py_can_dismantle(path)


def test_attributes_that_only_have_the_names_are_ordinary(file):
    names = ["DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Coordinates", "_Netcdf4Dimid"]
    file.create_dataset("a", data=[1]).attrs.update(dict.fromkeys(names, "text"))
    file.copy("a", "b")
    del file["a"]
    assert dict(file["b"].attrs) == dict.fromkeys(names, "text")


def test_copies_of_a_version(path, tmp_path):
    with hs.File(path, "w") as file, hs.File(tmp_path / "other.h5", "w") as other:
        history = hs.VersionedHDF5File(file)
        with history.stage_version("one") as staged:
            for name in ("g/t", "g/v"):
                staged.create_dataset(name, data=[1, 2], chunks=(2,))
            staged["g/v"].dims[0].attach_scale(staged["g/t"])
        for target in (file, other):
            file.copy(history["one"]["g"], target, "c")
            file.copy(history["one"]["g/v"], target, "alone")
    check(tmp_path / "other.h5", [("/c/v", 0, "/c/t")])
    assert [each for each in attachments(path) if "_version_data" not in each[0]] == [("/c/v", 0, "/c/t")]


def test_repack_keeps_them(scaled, tmp_path):
    hs.repack(scaled, tmp_path / "other.h5")
    check(tmp_path / "other.h5", ALL)
    assert hs.diff(scaled, tmp_path / "other.h5") == []


@pytest.mark.parametrize("seed", range(8))
def test_random_edits_follow_a_model(path, seed):
    chance, model = random.Random(seed), set(ALL)
    with h5py.File(path, "w") as file:
        fill(file)
    with hs.File(path, "r+") as file:
        for step in range(25):
            names = []
            file.visit(names.append)
            old, new = "/" + chance.choice(names or ["none"]), f"/n{step}"
            if old not in file:
                break

            def renamed(name, old=old, new=new):
                return new + name[len(old) :] if f"{name}/".startswith(f"{old}/") else name

            moved = {(renamed(user), axis, renamed(scale)) for user, axis, scale in model}
            action = chance.choice(["copy", "copy", "move", "delete"])
            if action == "copy":
                file.copy(old, new)
                model |= {each for each in moved if f"{each[0]}/".startswith(f"{new}/")}
            elif action == "move":
                file.move(old, new)
                model = moved
            else:
                del file[old]
                model &= moved
            if chance.random() < 0.3:
                file.flush()
    check(path, model)


def write_netcdf(path, name, steps):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension(name, None)
        file.createDimension("depth", 2)
        file.createVariable("v", "i4", (name, "depth"))[:steps] = steps
        file.createVariable("depth", "i4", ("depth", name))[:, :steps] = 7
        file.createGroup("g").createDimension("y", 3)
        file["g"].createVariable("u", "i4", (name, "y"))[:steps] = 1


def axes(variable):
    return [(axis.group().path, axis.name, len(axis)) for axis in variable.get_dims()]


def test_netcdf_tells_copied_dimensions_from_those_that_were_there(path, tmp_path):
    write_netcdf(path, "time", 4)
    write_netcdf(tmp_path / "other.nc", "step", 6)
    with hs.File(path, "r+") as file, hs.File(tmp_path / "other.nc") as other:
        other.copy("/", file, "a")
        file.copy("g", "h")
        file.copy("v", "w")
        other.copy("v", file, "lone")
        other.copy("depth", file, "lone depth")
        del file["v"]
    with netCDF4.Dataset(path, "r+") as file:
        file["h/u"][4] = 2
        assert axes(file["w"]) == [("/", "time", 5), ("/", "depth", 2)]
        assert axes(file["g/u"]) == [("/", "time", 5), ("/g", "y", 3)]
        assert axes(file["h/u"]) == [("/", "time", 5), ("/h", "y", 3)]
        assert axes(file["a/g/u"]) == [("/a", "step", 6), ("/a/g", "y", 3)]
        assert axes(file["a/depth"]) == [("/a", "depth", 2), ("/a", "step", 6)]
        assert (file["lone"][:].tolist(), file["lone depth"][:].tolist()) == ([[6, 6]] * 6, [[7] * 6] * 2)
        assert "time" not in file["lone"].dimensions
    attachments(path)


def test_netcdf_sees_a_coordinate_that_was_replaced(path):
    with netCDF4.Dataset(path, "w") as file:
        for name in "xy":
            file.createDimension(name, 2)
            file.createVariable(name, "i4", name)[:] = [1, 2]
        file.createVariable("v", "i4", ("y", "x"))[:] = 3
    with hs.File(path, "r+") as file:
        del file["x"]
        file["v"].dims[1].attach_scale(file.create_dataset("x", data=[0.5, 1.5]))
    with netCDF4.Dataset(path) as file:
        assert (file["v"].dimensions, file["x"][:].tolist()) == (("y", "x"), [0.5, 1.5])
