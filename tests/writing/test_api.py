"""Each edit in h5py's API has h5py's effect, on our own files and on libhdf5's."""

import io

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import populate, ramp, sample_image
from support.editing import assert_edits_alike
from support.snapshot import assert_readers_agree, assert_same_snapshot, snapshot_of
from support.values import assert_same

EDITS = []


def edit(function):
    EDITS.append(function)
    return function


@edit
def groups(f, lib):
    f.create_group("a/b/c").create_group("/d").create_group("naïve name")
    f.require_group("a/b").require_group("e")
    ordered = f.create_group("ordered", track_order=True)
    for name in "zyxabcmlkjih":
        ordered[name] = ordered.attrs[name] = ord(name)
    del ordered["x"], ordered.attrs["y"]
    ordered["x"] = 0


@edit
def datasets_from_python_values(f, lib):
    for number, value in enumerate(
        [1, 2.5, 1j, True, "é", b"b", [[1, 2]], ["a", "bc"], [b"a"], np.bytes_(b"s"), []]
    ):
        f[f"value{number}"] = f.attrs[f"value{number}"] = value


@edit
def dataset_keywords(f, lib):
    f.create_dataset("deep/path/converted", data=ramp(6), dtype=">f8", shape=(2, 3))
    f.create_dataset("filled", (3,), "i2", fillvalue=-4)
    f.create_dataset("number as shape", 4, "u1", chunks=2, maxshape=9)
    f.create_dataset("null", dtype="f4")
    f.create_dataset("nothing", data=lib.Empty("i8"))
    f.create_dataset("strided", data=ramp((4, 6)).T[::2, ::-1])
    f.create_dataset("from a dataset", data=f["packed"])
    f.create_dataset("no rows", (0, 3), "f4", maxshape=(None, 3), compression="gzip")
    f.create_dataset_like("like", f["sparse"])
    f.require_dataset("plain", (6, 5), "i2")[0] = 1
    f.require_dataset("required", (2,), "f4")


@edit
def attributes(f, lib):
    attrs = f["plain"].attrs
    attrs.create("shaped", ramp(6), shape=(2, 3), dtype="u1")
    attrs.create("typed", np.zeros(2, f["type"].dtype), dtype=f["type"])
    attrs.modify("new", 1.5)
    attrs.modify("shaped", ramp((2, 3)) + 1)
    attrs.update(one=1, two="2")
    f.attrs["title"] = ramp(500)
    f["type"].attrs["note"] = "on a named type"
    del f.attrs["numbers"], f["soft"].attrs["attribute3"]


@edit
def links(f, lib):
    f["second/name"] = f["packed"]
    f["outer/crowd/up"] = f["outer"]
    f["dangling"] = lib.SoftLink("nowhere")
    f["elsewhere"] = lib.ExternalLink("other.h5", "/x")
    del f["packed"], f["soft"]


@edit
def moves(f, lib):
    handle = f["packed"]
    f.move("packed", "new/place")
    f.move("outer/crowd", "crowd")
    f.move("soft", "outer/soft")
    handle[0, 0] = 99


@edit
def deletions(f, lib):
    del f["outer"], f["words"], f["sparse"], f["packed"], f["type"], f["records"]
    f["packed"] = ramp(3000)


@edit
def copies(f, lib):
    f.copy("packed", "twin")
    f.copy(f["words"], f["outer"])
    f.copy("records", f["outer"], name="renamed")
    f.create_group("tree/branch").attrs["a"] = "b"
    f["tree/branch/leaf"] = f["tree/alias"] = f["log"]
    f["tree/soft"] = lib.SoftLink("/scalar")
    f.copy("tree", "whole")
    f.copy("tree", "shallow", shallow=True)
    f.copy("tree", "bare", without_attrs=True)
    f.copy("tree", "expanded", expand_soft=True)
    f["twin"][0] = -1


@edit
def resizes(f, lib):
    f["log"].resize((13,))
    f["log"].resize(40, axis=0)
    f["sparse"][:] = 3
    f["sparse"].resize((4, 20))
    f["sparse"].resize((10, 10))
    f["packed"].resize((0, 5))
    f["packed"].resize((20, 12))


@edit
def overwrites(f, lib):
    f["scalar"][()] = 7
    f["plain"][1:3, ::2] = [-1, -2, -3]
    f["packed"][5:8] = 0
    f["log"].write_direct(ramp(10, "f4"), np.s_[2:6], np.s_[20:24])
    f["words"][1:3] = ["changed", ""]
    f["records"][1] = (5, (1.5, 2.5), b"new")


@edit
def references(f, lib):
    f.create_dataset("objects", (3,), lib.ref_dtype)[:2] = [f.ref, f["type"].ref]
    f.create_dataset("regions", (2,), lib.regionref_dtype)[0] = f["packed"].regionref[2:9:3, 4:]
    f.attrs["points"] = f["plain"].regionref[ramp((6, 5)) % 4 == 0]
    f["plain"][f["plain"].regionref[0:2, 0:2]] = np.full((2, 2), 8)


@edit
def dimension_scales(f, lib):
    f["columns"] = ramp(5)
    f["columns"].make_scale("column")
    f["plain"].dims[1].attach_scale(f["columns"])
    f["plain"].dims[1].label = "across"
    f["packed"].dims[0].attach_scale(f["axis"])
    f["plain"].dims[0].detach_scale(f["axis"])


@edit
def virtual_datasets(f, lib):
    layout = lib.VirtualLayout((4, 10), "i4")
    layout[0, ::2] = lib.VirtualSource(f["plain"])[1]
    layout[2:, :6] = lib.VirtualSource(".", "packed", (20, 12))[3:5, ::2]
    f.create_virtual_dataset("virtual", layout, fillvalue=-1)


def our_image():
    buffer = io.BytesIO()
    with hs.File(buffer, "w") as file:
        populate(file)
    return buffer.getvalue()


@pytest.mark.parametrize("origin", ["same commit", "hyperslab", "earliest", "latest"])
@pytest.mark.parametrize("change", EDITS, ids=lambda function: function.__name__)
def test_edit(tmp_path, change, origin):
    def apply(file):
        if origin == "same commit":
            populate(file)
        change(file, h5py if isinstance(file, h5py.File) else hs)

    if origin == "same commit":
        assert_edits_alike(tmp_path, apply)
    else:
        assert_edits_alike(tmp_path, apply, our_image() if origin == "hyperslab" else sample_image(origin))


def test_copy_between_files(path, tmp_path, libver):
    source = tmp_path / "source.h5"
    source.write_bytes(sample_image(libver))
    for library, target in ((hs, path), (h5py, tmp_path / "expected.h5")):
        with library.File(source, "r") as original, library.File(target, "w") as file:
            for name in ("scalar", "packed", "log", "sparse", "words", "records", "type"):
                original.copy(name, file)
    assert_same_snapshot(snapshot_of(h5py, path), snapshot_of(h5py, tmp_path / "expected.h5"))


def test_copied_references_never_point_at_the_wrong_object(path, tmp_path):
    with hs.File(tmp_path / "source.h5", "w") as source, hs.File(path, "w") as file:
        source["target"] = ramp(4)
        source.create_dataset("pointer", data=[source["target"].ref], dtype=hs.ref_dtype)
        source.copy("pointer", file, "cleared")
        source.copy("pointer", file, "expanded", expand_refs=True)
    with h5py.File(path) as file:
        assert not file["cleared"][0]
        assert_same(file[file["expanded"][0]][:], ramp(4))


def test_virtual_dataset_over_other_files(path, tmp_path):
    layout = hs.VirtualLayout((3, 4), "i4")
    for number in range(3):
        with hs.File(tmp_path / f"{number}.h5", "w") as file:
            file["x"] = ramp(4) + 4 * number
        layout[number] = hs.VirtualSource(f"{number}.h5", "x", (4,))
    with hs.File(path, "w") as file:
        assert_same(file.create_virtual_dataset("x", layout)[:], ramp((3, 4)))
    assert_readers_agree(path)


def test_deleted_dataset_stays_readable_through_its_handle(path):
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", data=ramp(5000), chunks=(500,))
        file.flush()
        del file["x"]
        file.flush()
        file["y"] = -ramp(5000)
        file.flush()
        assert_same(dataset[:], ramp(5000))
