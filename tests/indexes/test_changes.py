"""Every way in which hyperslab itself can change an indexed table, or what its address means."""

import shutil

import hyperslab as hs
import numpy as np
import pytest
from support.indexes import RARE, REGISTRY, ROW, check_table, indexed_table, is_sealed, make_rows, uses_index

NEW = np.array((-1, RARE, b"new"), ROW)
MASK = np.arange(30_000) % 7001 == 3


@pytest.mark.parametrize(
    "key", [5, -1, np.s_[4090:4100], np.s_[::7000], np.s_[::-9001], [20_000, 3, 3], MASK, np.s_[::2], ...]
)
def test_assignment(path, key):
    with hs.File(path, "w") as file:
        table, rows = indexed_table(file)
        table[key] = rows[key] = NEW
        check_table(table, rows)
    assert is_sealed(path)
    with hs.File(path) as file:
        check_table(file["t"], rows)


def test_fields_chunks_and_virtual_datasets(file):
    table, rows = indexed_table(file)
    table[7, "x"] = rows["x"][7] = RARE
    rows[9000:10_000] = NEW
    table.write_chunk((9000,), rows[9000:10_000].tobytes())
    layout = hs.VirtualLayout((10,), ROW)
    layout[:] = hs.VirtualSource(table)[20_000:20_010]
    file.create_virtual_dataset("v", layout)[3] = rows[20_003] = NEW
    assert uses_index(table, f"x == {RARE}")
    check_table(table, rows)


def test_a_virtual_dataset_in_another_file(path, tmp_path):
    with hs.File(path, "w") as file:
        table, rows = indexed_table(file)
        layout = hs.VirtualLayout(rows.shape, ROW)
        layout[:] = hs.VirtualSource(table)
    with hs.File(tmp_path / "other.h5", "w") as other:
        other.create_virtual_dataset("v", layout)[3] = rows[3] = NEW
    with hs.File(path) as file:
        check_table(file["t"], rows)


def test_shrinking_and_growing_shows_the_fill_value(file):
    table, rows = indexed_table(file, fillvalue=NEW)
    table.resize((20_001,))
    check_table(table, rows[:20_001])
    table.resize((30_000,))
    rows[20_001:] = NEW
    check_table(table, rows)
    table.reindex_dirty()
    check_table(table, rows)


def test_a_contiguous_table(file):
    rows = make_rows(30_000)
    table = file.create_dataset("t", data=rows)
    table.create_index("x")
    table[5] = rows[5] = NEW
    check_table(table, rows)


def test_rollback(file, path):
    table, rows = indexed_table(file)
    file.flush()
    for change in (
        lambda: table.append(make_rows(40_000, 1)),
        lambda: table.remove_rows(0, 10),
        lambda: table.remove_index("x"),
        lambda: table.create_index("name"),
        lambda: file.pop(REGISTRY),
        table.reindex,
    ):
        change()
        table.count_where("x == 5")
        file.rollback()
        assert table.indexes == {"id": "minmax", "x": "sorted"}
        assert is_sealed(path)
        check_table(table, rows)


def test_moves_and_hard_links(file):
    table, rows = indexed_table(file)
    file.move("t", "group/u")
    file["link"] = table
    file["link"][5] = rows[5] = NEW
    del file["link"]
    assert uses_index(file["group/u"], "x == 5")
    check_table(file["group/u"], rows)


def test_deleting_a_table_frees_its_indexes_and_its_address(path):
    sizes = []
    for _ in range(6):
        with hs.File(path, "a") as file:
            indexed_table(file, "group/t")
            file.flush()
            del file["group"]
            file.flush()
            assert list(file) == []
            assert file.create_table("group/t", make_rows(30_000, 1)).indexes == {}
            del file["group"]
        sizes.append(path.stat().st_size)
    assert not is_sealed(path)
    assert max(sizes) < 2_000_000


def test_an_index_put_back_after_a_change_is_checked(file):
    table, rows = indexed_table(file)
    (name,) = file[REGISTRY]
    for part in (REGISTRY, f"{REGISTRY}/{name}", f"{REGISTRY}/{name}/x"):
        file.move(part, "aside")
        row = len(part) * 500
        table[row] = rows[row] = NEW
        table.reindex_dirty()
        file.move("aside", part)
        check_table(table, rows)
        table.reindex_dirty()


def test_a_file_object_and_a_user_block(path):
    with path.open("w+b") as stream, hs.File(stream, "w", userblock_size=512) as file:
        _, rows = indexed_table(file, count=200_000)
    with path.open("rb") as stream, hs.File(stream) as file:
        assert file["t"].count_where("x == 5") == np.sum(rows["x"] == 5)
        assert file.io_stats()["bytes_read"] < rows.nbytes / 10


def test_a_live_reader_follows_commits(file, path):
    table, rows = indexed_table(file)
    file.flush()
    with hs.File(path, swmr=True) as live:
        seen = live["t"]
        for number in range(3):
            check_table(seen, rows)
            rows = np.concatenate([rows, make_rows(20_000, number)])
            table.append(rows[-20_000:])
            table[number] = rows[number] = NEW
            file.flush()
        assert uses_index(seen, "x == 5")


def test_the_file_as_a_kill_leaves_it(file, path, tmp_path):
    table, rows = indexed_table(file)
    file.flush()
    table.append(make_rows(100_000, 1))
    table[5] = NEW
    left = shutil.copy(path, tmp_path / "left.h5")
    for mode in ("r", "r+"):
        with hs.File(left, mode) as other:
            assert uses_index(other["t"], "x == 5")
            check_table(other["t"], rows)
