"""PyTables reads our tables, and we read and change its own."""

import hyperslab as hs
import numpy as np
import pytest
import tables

DTYPE = np.dtype(
    [
        ("n", "i8"),
        ("flag", "?"),
        ("name", "S4"),
        ("z", "c16"),
        ("bits", "?", 2),
        ("pos", [("x", "f4"), ("seen", "?")]),
    ]
)


def some_rows(count):
    rows, numbers = np.zeros(count, DTYPE), np.arange(count)
    rows["n"], rows["flag"], rows["name"], rows["z"] = numbers, numbers % 3 == 0, numbers % 9999, numbers * 1j
    rows["bits"][::2, 1] = rows["pos"]["seen"][::5] = True
    rows["pos"]["x"] = numbers / 2
    return rows


@pytest.mark.parametrize("compression", [None, "gzip", "blosc:zstd", "blosc2:lz4"])
def test_pytables_takes_our_table_for_its_own(path, compression):
    rows = some_rows(30_000)
    with hs.File(path, "w") as file:
        file.create_table("group/t", rows[:20_000], title="Événements", compression=compression)
    with tables.open_file(path, "a") as file:
        table = file.root.group.t
        assert (type(table), table.title, table.dtype) == (tables.Table, "Événements", DTYPE)
        assert np.array_equal(table.read_where("~flag"), rows[:20_000][~rows["flag"][:20_000]])
        table.append(rows[20_000:])
        table.cols.n.create_index()
    with hs.File(path) as file:
        assert np.array_equal(file["group/t"].read(), rows)


@pytest.mark.parametrize("library", ["zlib", "blosc:lz4", "blosc2:lz4", "blosc2:zstd", "bzip2"])
def test_we_query_its_table(path, library):
    rows, condition = some_rows(100_000), "flag & (n % 7 == 1) & (name != b'15')"
    with tables.open_file(path, "w") as file:
        table = file.create_table("/", "t", rows, filters=tables.Filters(1, library), expectedrows=10**7)
        expected = table.read_where(condition, start=5, stop=90_000, step=2)
    with hs.File(path) as file:
        found = file["t"].read_where(condition, start=5, stop=90_000, step=2)
        assert found.dtype == DTYPE
        assert np.array_equal(found, expected)
        assert np.array_equal(file["t"].read_where("pos.seen & bits[1]"), rows[::10])
        assert file["t"][:1]["flag"].dtype == np.uint8


def test_its_times(path):
    rows = [(5, 1.5), (-5, -1.25), (2**31 - 1, 1_700_000_000.123456)]
    with tables.open_file(path, "w") as file:
        file.create_table("/", "t", {"a": tables.Time32Col(), "b": tables.Time64Col()}).append(rows)
        expected = file.root.t.read()
    with hs.File(path, "a") as file:
        table = file["t"]
        assert table.read().tolist() == table.read_where("a != 0").tolist() == expected.tolist()
        assert table.get_where_list("b == x or b < -1", {"x": expected["b"][2]}).tolist() == [1, 2]
        table.append([(7, 0.25)])
        table.modify_coordinates([0], [(6, 2.5)])
        table.remove_row(2)
    with tables.open_file(path) as file:
        assert file.root.t.read().tolist() == [(6, 2.5), (-5, -1.25), (7, 0.25)]


def indexed(path):
    with tables.open_file(path, "w") as file:
        table = file.create_table("/group", "t", some_rows(3000), createparents=True)
        table.cols.n.create_index()
        table.cols.pos.x.create_index()
        file.create_soft_link("/", "soft", "/group/t")
        file.create_hard_link("/", "hard", "/group/t")


NEW = np.array([(-1, True, b"", 0, [0, 0], (-1, True))], DTYPE)
CHANGES = {
    "append": lambda table: table.append(NEW),
    "assign": lambda table: table.__setitem__(7, NEW[0]),
    "assign a field": lambda table: table.__setitem__(("n", [3, 9]), -1),
    "outer index": lambda table: table.oindex.__setitem__([3], NEW),
    "as a plain dataset": lambda table: hs.Dataset(table.id).append(NEW),
    "resize": lambda table: table.resize((4000,)),
    "remove": lambda table: table.remove_rows(0, 2),
    "chunk": lambda table: table.write_chunk((0,), NEW.tobytes() * table.chunks[0]),
}


def check_indexes(path):
    with tables.open_file(path, "a") as file:
        table = file.root.group.t
        for _ in range(2):
            rows = table.read()
            for column, values in [(table.cols.n, rows["n"]), (table.cols.pos.x, rows["pos"]["x"])]:
                found = table.get_where_list(f"{column.name} < 4", {column.name: column}, sort=True)
                assert found.tolist() == np.flatnonzero(values < 4).tolist()
            table.reindex_dirty()
        assert table.nrows == table.attrs.NROWS


@pytest.mark.parametrize("name", ["group/t", "soft", "hard"])
@pytest.mark.parametrize("change", CHANGES)
def test_any_change_marks_its_indexes_dirty(path, change, name):
    indexed(path)
    with hs.File(path, "a") as file:
        CHANGES[change](file[name])
        assert file["group/_i_t/n"].attrs["DIRTY"] == file["group/_i_t/pos/x"].attrs["DIRTY"] == 1
    check_indexes(path)


def test_a_write_through_a_virtual_dataset_marks_its_indexes_dirty(path):
    with tables.open_file(path, "w") as file:
        file.create_table("/", "t", np.zeros(10, [("n", "i8")])).cols.n.create_index()
    with hs.File(path, "a") as file:
        layout = hs.VirtualLayout((10,), file["t"].dtype)
        layout[:] = hs.VirtualSource(file["t"])
        file.create_virtual_dataset("view", layout)[3] = (7,)
    with tables.open_file(path) as file:
        assert file.root.t.get_where_list("n == 7").tolist() == [3]


def test_a_new_table_does_not_inherit_the_index_of_a_deleted_one(path):
    indexed(path)
    with hs.File(path, "a") as file:
        del file["group/t"]
        file.create_table("group/t", some_rows(3000)[::-1])
    check_indexes(path)


def test_queries_and_refused_changes_leave_its_indexes_clean(path):
    indexed(path)
    with hs.File(path, "a") as file:
        assert file["group/t"].count_where("n < 4") == 4
        with pytest.raises(ValueError, match="fit"):
            file["group/t"][0, "name"] = b"too long"
    with tables.open_file(path) as file:
        assert file.root.group.t.will_query_use_indexing("n < 4")


@pytest.mark.parametrize("leave", ["move", "delete"])
def test_a_table_changed_under_another_name_does_not_get_its_old_index(path, leave):
    with tables.open_file(path, "w") as file:
        file.create_table("/", "t", np.zeros(10, [("n", "i8")])).cols.n.create_index()
    with hs.File(path, "a") as file:
        if leave == "move":
            file.move("t", "u")
        else:
            file.copy("t", "u")
            del file["t"]
        file["u"][3] = (7,)
        file.move("u", "t")
        assert file["_i_t/n"].attrs["DIRTY"] == 1
    with tables.open_file(path) as file:
        assert file.root.t.get_where_list("n == 7").tolist() == [3]
