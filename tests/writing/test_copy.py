"""`Group.copy` gives what libhdf5's copy gives."""

import itertools
import threading

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import ramp
from support.editing import assert_h5py_can_dismantle
from support.libhdf5 import call, create_file, store_bytes
from support.snapshot import assert_same_snapshot, snapshot, snapshot_of
from support.values import assert_same

OPTIONS = ["shallow", "expand_soft", "expand_external", "without_attrs"]


def fill(file):
    top = file.create_group("top", track_order=True)
    top["z"] = ramp(5)
    top["a/b/c"] = ramp((3, 4))
    top["twin"] = top["a/b/c"]
    top["a/loop"] = top
    top["type"] = np.dtype([("n", ">i2"), ("x", "f8")])
    top.create_dataset("typed", (3,), top["type"]).attrs.create("same", (1, 2.5), dtype=top["type"])
    top.create_dataset("sparse", (90,), "i2", chunks=(10,), compression="gzip", fillvalue=9)[20:35] = 1
    words = top.create_dataset("words", (40,), h5py.string_dtype(), chunks=(7,), maxshape=(None,))
    words[:9] = [f"word {number}" * number for number in range(9)]
    records = np.array([(1, "one", 2.5), (2, "", 0)], [("n", "i1"), ("s", h5py.string_dtype()), ("x", "f4")])
    top["records"] = records
    top.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))[0] = [1, 2, 3]
    top["nothing"] = h5py.Empty("f4")
    top["soft"], top["dangling"] = h5py.SoftLink("/outside"), h5py.SoftLink("/nowhere")
    for number in range(12, 0, -1):
        top.attrs[f"n{number}"] = "text" * number
    file["outside"] = ramp(2)


@pytest.mark.parametrize("option", [None, *OPTIONS])
def test_options_act_as_in_h5py(tmp_path, libver, option):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["far/words"] = ["a", "bc"]
    with h5py.File(tmp_path / "source.h5", "w", libver=libver) as file:
        fill(file)
        file["top/external"] = h5py.ExternalLink("other.h5", "/far")
        # libhdf5 crashes when it copies attributes in dense storage along with their order.
        for number in range(3, 13):
            del file["top"].attrs[f"n{number}"]
    for library in (hs, h5py):
        target = tmp_path / f"{library.__name__}.h5"
        with library.File(tmp_path / "source.h5") as source, library.File(target, "w") as file:
            source.copy("top", file, "new/copy", **({option: True} if option else {}))
    assert_same_snapshot(
        snapshot_of(h5py, tmp_path / "hyperslab.h5"), snapshot_of(h5py, tmp_path / "h5py.h5")
    )
    assert_h5py_can_dismantle(tmp_path / "hyperslab.h5")


@pytest.mark.parametrize("sizes", list(itertools.product([(8, 8), (4, 8)], repeat=2)))
def test_files_may_have_addresses_of_other_widths(tmp_path, path, sizes):
    with create_file(tmp_path / "source.h5", sizes=sizes[0]) as file:
        fill(file)
    create_file(path, sizes=sizes[1]).close()
    with hs.File(tmp_path / "source.h5") as source, hs.File(path, "r+") as file:
        for name in source:
            source.copy(name, file)
    assert_same_snapshot(snapshot_of(h5py, path), snapshot_of(h5py, tmp_path / "source.h5"))


def test_copy_owns_its_values_and_sees_unflushed_ones(path):
    with hs.File(path, "w") as file:
        file.create_dataset("g/words", (5,), hs.string_dtype(), chunks=(2,), fillvalue="none")[0] = "first"
        file.create_dataset("g/log", (9,), "i4", chunks=(4,), compression="gzip")[:6] = ramp(6)
        file["g"].attrs["pointer"] = file["g/log"].regionref[1:3]
        file.copy("g", "g/inner")
    with h5py.File(path, "r+") as file:
        file["g/words"][:] = "changed"
        del file["g/words"], file["g"].attrs["pointer"]
    with h5py.File(path) as file:
        copy = file["g/inner"]
        assert list(copy) == ["log", "words"]
        assert copy["words"][:2].tolist() == [b"first", b"none"]
        assert copy["words"].fillvalue == b"none"
        assert copy["log"][:].tolist() == [0, 1, 2, 3, 4, 5, 0, 0, 0]
        assert file[copy.attrs["pointer"]] == file["g/log"]


def test_expanded_references_point_into_the_copy(tmp_path, path):
    with h5py.File(tmp_path / "source.h5", "w") as file:
        file["g/x"], file["g/y"], file["far"] = ramp(4), ramp(4), ramp(9)
        file["g/x"].make_scale("x")
        file["g/y"].dims[0].attach_scale(file["g/x"])
        file["g"].attrs["region"] = file["far"].regionref[2:4]
    with hs.File(tmp_path / "source.h5") as source, hs.File(path, "w") as file:
        source.copy("g", file, expand_refs=True)
    with h5py.File(path) as file:
        assert file["g/y"].dims[0]["x"] == file["g/x"]
        region = file["g"].attrs["region"]
        assert file[region].name.startswith("/~obj_pointed_by_")
        assert_same(file[region][region], ramp(9)[2:4])


def test_failed_copy_leaves_nothing_and_the_file_usable(tmp_path, path):
    source = tmp_path / "source.h5"
    with h5py.File(source, "w") as file:
        file["g/a"] = np.zeros(1 << 20, "u1")
        file["g/loop"] = file["g"]
        file["g/z"] = ["text"]
    source.write_bytes(source.read_bytes().replace(b"GCOL", b"GONE"))
    with hs.File(source) as original, hs.File(path, "w") as file:
        before = snapshot(file)
        for _ in range(5):
            with pytest.raises(hs.DamagedFileError, match="/g/z"):
                original.copy("g", file, "new/copy")
        assert_same_snapshot(snapshot(file), before)
        file["x"] = ramp(3)
    assert path.stat().st_size < 2 << 20
    with h5py.File(path) as file:
        assert list(file) == ["x"]


def test_threads_copy_in_opposite_directions(tmp_path):
    def copy(source, target):
        for number in range(200):
            source.copy("x", target, f"copy {number}")

    with hs.File(tmp_path / "a.h5", "w") as a, hs.File(tmp_path / "b.h5", "w") as b:
        a["x"], b["x"] = ramp(5000), -ramp(5000)
        threads = [threading.Thread(target=copy, args=pair, daemon=True) for pair in ((a, b), (b, a))]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert_same(a["copy 199"][:], -ramp(5000))
        assert_same(b["copy 199"][:], ramp(5000))


def test_libhdf5_can_rewrite_copied_edge_chunks_that_were_unfiltered(tmp_path, path):
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_chunk((10,))
    properties.set_shuffle()
    call("H5Pset_chunk_opts", properties, 2)
    with h5py.File(tmp_path / "source.h5", "w", libver="latest") as file:
        store_bytes(file, "x", h5py.h5t.STD_I32LE, ramp(15, "<i4").tobytes(), properties)
    with hs.File(tmp_path / "source.h5") as source, hs.File(path, "w") as file:
        source.copy("x", file)
    with h5py.File(path, "r+") as file:
        file["x"][14] = -1
    with h5py.File(path) as file:
        assert file["x"][:].tolist() == [*range(14), -1]
