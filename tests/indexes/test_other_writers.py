"""Files with indexes, in the hands of libraries and tools that know nothing of them."""

import os
import shutil
import subprocess

import h5py
import hyperslab as hs
import numpy as np
import pytest
import tables
from support import oracles
from support.indexes import RARE, REGISTRY, ROW, check_table, indexed_table, is_sealed, make_rows, uses_index
from support.tables import assert_same_rows

NEW = np.array((-1, RARE, b"new"), ROW)


@pytest.fixture
def rows(path):
    with hs.File(path, "w") as file:
        indexed_table(file, "other", 5000)
        return indexed_table(file)[1]


def entry_of(file):
    return next(entry for entry in file[REGISTRY].values() if file[entry.attrs["table"]] == file["t"])


def check_file(path, rows, name="t"):
    """Read-only, and again once a write has brought the seal back."""
    with hs.File(path) as file:
        check_table(file[name], rows)
    with hs.File(path, "r+") as file:
        check_table(file[name], rows)
        file[name][1] = rows[1] = NEW
        check_table(file[name], rows)
    assert is_sealed(path)
    with hs.File(path, "r+") as file:
        check_table(file[name], rows)
        file[name].reindex_dirty()
        assert uses_index(file[name], "x == 5")
        check_table(file[name], rows)


def test_readers_are_undisturbed_and_leave_the_seal(path, rows, recwarn):
    with tables.open_file(path) as file:
        assert [node._v_pathname for node in file] == ["/", "/other", "/t"]
        assert_same_rows(file.root.t.read_where("x == 5"), rows[rows["x"] == 5])
    with h5py.File(path) as file:
        assert set(file) == {"t", "other", REGISTRY}
        assert {file[entry.attrs["table"]].name for entry in file[REGISTRY].values()} == {"/t", "/other"}
    assert not recwarn.list
    assert is_sealed(path)


@pytest.mark.parametrize("row", [0, 4095, 4096, 29_999])
def test_h5py_edits_in_place(path, rows, row):
    with h5py.File(path, "r+") as file:
        file["t"][row] = rows[row] = NEW
    assert not is_sealed(path)
    check_file(path, rows)


@pytest.mark.parametrize("length", [30_010, 70_000, 28_672, 20_000, 3])
def test_h5py_changes_the_length(path, rows, length):
    rows = np.concatenate([rows, np.tile(NEW, 40_000)])[:length]
    with h5py.File(path, "r+") as file:
        file["t"].resize((length,))
        file["t"][30_000:] = rows[30_000:]
    check_file(path, rows)


def test_pytables_edits_removes_and_renames(path, rows):
    with tables.open_file(path, "a") as file:
        file.root.t.cols.x[7] = rows["x"][7] = RARE
        file.root.t.remove_rows(25_000, 25_005)
        file.root.t.rename("u")
    check_file(path, np.delete(rows, np.s_[25_000:25_005]), "u")


def test_h5py_replaces_a_string_of_variable_length(path):
    with hs.File(path, "w") as file:
        rows = np.array([(f"{number:05}",) for number in range(10_000)], [("text", hs.string_dtype())])
        file.create_table("t", rows).create_index("text")
    with h5py.File(path, "r+") as file:
        file["t"][7] = ("09999",)
    with hs.File(path) as file:
        assert file["t"].get_where_list("text == '09999'").tolist() == [7, 9999]


def test_a_change_elsewhere_does_not_bring_the_seal_back(path, rows):
    with h5py.File(path, "r+") as file:
        file["t"][9] = rows[9] = NEW
    with hs.File(path, "r+") as file:
        file.attrs["note"] = 1
        file.flush()
        assert not is_sealed(path)
        file["t"].reindex_dirty()
        file.rollback()
        file.attrs["note"] = 2
    assert not is_sealed(path)
    with hs.File(path, "r+") as file:
        file["other"].reindex_dirty()
    assert is_sealed(path)
    check_file(path, rows)


def test_h5py_replaces_the_table(path, rows):
    rows = make_rows(30_000, seed=1)
    with h5py.File(path, "r+") as file:
        del file["t"]
        file.create_dataset("t", data=rows, chunks=(1000,))
    with hs.File(path, "r+") as file:
        check_table(file["t"], rows)
        del file["t"]
        file["other"].reindex_dirty()
        assert len(file[REGISTRY]) == 1


def test_a_copy_of_the_bytes_keeps_the_indexes(path, rows, tmp_path):
    copy = shutil.copy(path, tmp_path / "copy.h5")
    check_file(copy, rows)


@pytest.mark.parametrize("options", [[], ["-f", "GZIP=1"]])
def test_indexes_survive_h5repack(path, rows, tmp_path, options):
    subprocess.run([oracles.program("h5repack"), *options, path, tmp_path / "packed.h5"], check=True)
    check_file(tmp_path / "packed.h5", rows)


def test_copies_that_lose_the_references_lose_the_indexes(path, rows, tmp_path):
    with h5py.File(path) as file, h5py.File(tmp_path / "copy.h5", "w") as copy:
        for name in file:
            file.copy(name, copy)
    with hs.File(tmp_path / "copy.h5", "r+") as file:
        check_table(file["t"], rows)
        file["t"].create_index("name")
        assert file["t"].indexes == {"name": "sorted"}
        assert len(file[REGISTRY]) == 1


def overwrite(path, offset, data):
    """As a fault of the disk does, which leaves the seal."""
    before = path.stat()
    with path.open("r+b") as raw:
        raw.seek(offset)
        raw.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_verify_finds_a_change_under_the_seal(path, rows):
    overwrite(path, path.read_bytes().index(rows[9000].tobytes()), NEW.tobytes())
    rows[9000] = NEW
    with hs.File(path, "r+") as file:
        faults = file["t"]._node.verify_indexes()
        assert len(faults) == 2
        assert all("rows 8192 to 12287 have changed" in fault for fault in faults)
        file["t"].reindex()
        check_table(file["t"], rows)


@pytest.mark.parametrize(("name", "place"), [("summary", 7), ("summary", 30), ("run0", 30), ("run0", -3)])
def test_a_damaged_index_is_passed_over(path, rows, name, place):
    with h5py.File(path) as file:
        entry = entry_of(file)
        part = entry["x"][name]
        place %= len(part)
        start = place - place % part.chunks[0] if part.chunks else 0
        offset = (
            part.id.get_chunk_info_by_coord((start,)).byte_offset if part.chunks else part.id.get_offset()
        )
        spoilt = bytes([part[place] ^ 0x42])
    overwrite(path, offset + place - start, spoilt)
    with hs.File(path, "r+") as file:
        table = file["t"]
        with pytest.warns(hs.PerformanceWarning, match="reindex"):
            assert_same_rows(table.read_where("x < 3"), rows[rows["x"] < 3])
        assert len(table._node.verify_indexes()) == 1
        table.reindex()
        check_table(table, rows)


@pytest.mark.parametrize("kind", ["larger than the file", "in another file"])
def test_a_summary_is_not_read_from_beyond_the_file(path, rows, tmp_path, kind):
    with h5py.File(path, "r+") as file:
        entry = entry_of(file)
        summary = entry["x"].pop("summary")[:]
        if kind == "in another file":
            entry["x"].create_dataset("summary", data=summary, external=str(tmp_path / "raw"))
        else:
            entry["x"].create_dataset("summary", (2**32,), "u1", chunks=(2**20,))
    with hs.File(path) as file, pytest.warns(hs.PerformanceWarning, match="wrong type or size"):
        assert file["t"].count_where("x == 5") == (rows["x"] == 5).sum()


def test_an_index_that_cannot_be_checked_is_removed_before_sealing(path, rows):
    with h5py.File(path, "r+") as file:
        for entry in file[REGISTRY].values():
            del entry["x/summary"]
    with hs.File(path, "r+") as file:
        assert file["t"].indexes == {"id": "minmax", "x": None}
        with pytest.warns(hs.PerformanceWarning, match="removed"):
            file["t"][3] = rows[3] = NEW
        assert file["t"].indexes == {"id": "minmax"}
        check_table(file["t"], rows)
