"""Creating tables, and adding, changing and removing rows."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.tables import LAYOUTS, assert_same_rows, random_rows

SMALL = np.dtype([("n", "<i4"), ("name", "S3")])


def test_every_way_to_give_rows(file):
    table = file.create_table("t", SMALL)
    table.append((0, "a"))
    table.append([(1, b"b"), (2, "c")])
    table.append(row for row in [[3, "d"]])
    table.append({"name": ["e"], "n": [4]})
    table.append(np.array([("f", 5)], [("name", "S9"), ("n", ">i8")]))
    table.append(table[0])
    table.append([])
    table.append(table.where("n == 1"))
    rows = [*enumerate([b"a", b"b", b"c", b"d", b"e", b"f"]), (0, b"a"), (1, b"b")]
    assert table.read().tolist() == rows
    table.append(table)
    assert (table.read().tolist(), table.nrows, table.attrs["NROWS"]) == (rows * 2, 16, 16)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, "a"), (2, "sixsix")], "sixsix"),
        (np.array([(1, "sixsix")], [("n", "i4"), ("name", "S6")]), "sixsix"),
        ({"n": [2**40], "name": ["a"]}, "out of range"),
        ({"n": [1]}, "the table has"),
        ({"n": [1, 2], "name": ["a"]}, "shape"),
        ({"n": 1, "name": "a"}, "shape"),
        (np.zeros(1, [("n", "i4"), ("name", "S3"), ("more", "i4")]), "the table has"),
        (np.zeros((2, 2), SMALL), "1-D"),
        ([(1, "a", 3)], "length 3"),
    ],
)
def test_rows_that_do_not_fit_append_nothing(file, rows, message):
    table = file.create_table("t", SMALL, [(7, "x")])
    with pytest.raises((ValueError, OverflowError), match=message):
        table.append(rows)
    with pytest.raises((ValueError, OverflowError), match=message):
        file.create_table("u", SMALL, rows)
    assert (table.read().tolist(), list(file)) == ([(7, b"x")], ["t"])


def test_chunks_follow_expectedrows_and_compression_shuffles(file):
    small, large = (file.create_table(None, SMALL, expectedrows=rows) for rows in (100, 10**9))
    assert small.chunks[0] * 8 < large.chunks[0] <= (1 << 20) // SMALL.itemsize
    assert file.create_table(None, SMALL, compression="gzip").shuffle
    assert not file.create_table(None, SMALL, compression="gzip", shuffle=False).shuffle


@pytest.mark.parametrize("layout", ["raw", "gzip", "blosc2"])
def test_random_edits_equal_numpy(path, layout):
    random = np.random.default_rng(0)
    rows = random_rows(random, 40_000)
    with hs.File(path, "w") as file:
        table = file.create_table("t", rows, **LAYOUTS[layout])
        for _ in range(8):
            start, step = int(random.integers(len(rows) - 900)), int(random.choice([1, 2, 7]))
            new = random_rows(random, 100)
            assert table.modify_rows(start, step=step, rows=new) == 100
            rows[start : start + 100 * step : step] = new
            table.modify_column(start, start + 100, column=new["n13"], colname="n13")
            rows["n13"][start : start + 100] = new["n13"]
            coords = random.choice(len(rows), 100, replace=False)
            table.modify_coordinates(coords, new)
            rows[coords] = new
            gone = slice(start, start + int(random.integers(3000)), step)
            assert table.remove_rows(gone.start, gone.stop, gone.step) == len(rows[gone])
            rows = np.delete(rows, gone)
            table.append(new)
            table.remove_row(-2)
            rows = np.delete(np.concatenate([rows, new], dtype=rows.dtype), -2)
            assert_same_rows(table.read(), rows)
            file.flush()
    with h5py.File(path) as file:
        assert file["t"][:].tobytes() == rows.tobytes()


def test_changes_that_do_not_fit_are_refused(file):
    table = file.create_table("t", SMALL, [(1, "a"), (2, "b")])
    with pytest.raises(ValueError, match="2 new values were given for 1 rows"):
        table.modify_rows(1, rows=[(0, ""), (0, "")])
    with pytest.raises(IndexError):
        table.remove_row(2)
    fixed = file.create_dataset("fixed", data=table.read())
    with pytest.raises(TypeError, match="chunked"):
        fixed.remove_rows(0, 1)
    assert table.read().tolist() == fixed.read().tolist() == [(1, b"a"), (2, b"b")]


def test_one_nested_field_changes_and_the_others_stay(file):
    table = file.create_table("t", {"n": [1, 2], "pos": {"x": [1.0, 2.0], "y": [3.0, 4.0]}})
    table.modify_column(column=[8, 9], colname="pos/y")
    assert table.read().tolist() == [(1, (1, 8)), (2, (2, 9))]


def test_variable_length_strings_survive_edits(path):
    words = [f"word {n}" * (n % 5) for n in range(3000)]
    with hs.File(path, "w") as file:
        table = file.create_table("t", {"n": range(2000), "word": words[:2000]}, compression="blosc2")
        table.append({"n": range(2000, 3000), "word": words[2000:]})
        table.remove_rows(10, 2500, 3)
        del words[10:2500:3]
        file.flush()
        table.append([(-1, "é" * 5000)])
        words.append("é" * 5000)
        assert table.read_where("'é' in word or word == 'word 2996'", field="n").tolist() == [2996, -1]
    with h5py.File(path) as file:
        assert [word.decode() for word in file["t"]["word"]] == words


def test_a_rollback_undoes_a_removal(file):
    table = file.create_table("t", {"n": range(100)})
    file.flush()
    table.remove_rows(0, 50)
    file.rollback()
    assert (table.count_where("n < 50"), table.attrs["NROWS"]) == (50, 100)
