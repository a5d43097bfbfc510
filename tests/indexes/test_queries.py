"""Indexed queries give NumPy's rows, and read little."""

import hyperslab as hs
import numpy as np
import pytest
from support import oracles
from support.indexes import RARE, REGISTRY, check_table, indexed_table, make_rows, uses_index
from support.tables import DTYPE, LAYOUTS, Conditions, assert_same_rows, random_rows


class PlainConditions(Conditions):
    """Mostly tests of single columns, which indexes can answer."""

    def test(self, depth):
        return super().test(0 if self.random.random() < 0.9 else 1)


def change_at_random(table, rows, random):
    count = int(random.choice([1, 30, 700, 5000]))
    new, start = random_rows(random, count), int(random.integers(len(rows)))
    match random.integers(5):
        case 0:
            table.append(new)
            return np.concatenate([rows, new], dtype=DTYPE)
        case 1:
            places = random.choice(len(rows), min(count, len(rows)), replace=False)
            table.modify_coordinates(places, new[: len(places)])
            rows[places] = new[: len(places)]
        case 2:
            part = rows[start::3][:count]
            table.modify_rows(start, step=3, rows=new[: len(part)])
            part[:] = new[: len(part)]
        case 3:
            gone = slice(max(start, 1), start + count // 4 + 2, 2)
            table.remove_rows(gone.start, gone.stop, gone.step)
            return np.delete(rows, gone)
        case 4:
            kept = max(1, len(rows) - count // 4 - 1)
            table.resize((kept,))
            table.resize((kept + 50,))
            return np.concatenate([rows[:kept], np.zeros(50, DTYPE)], dtype=DTYPE)
    return rows


@pytest.mark.parametrize("kinds", [["sorted"], ["minmax"], ["sorted", "minmax", None]], ids=str)
@pytest.mark.parametrize("layout", ["raw", "gzip", "blosc2"])
@oracles.needs("numpy", 2)
def test_random_conditions_through_random_changes(file, layout, kinds):
    random = np.random.default_rng([len(layout), len(kinds[0]), len(kinds)])
    rows = random_rows(random, 13_000)
    if "minmax" in kinds:
        for name in DTYPE.names:
            rows[name] = np.sort(rows[name])
    table = file.create_table("t", rows, **LAYOUTS[layout])
    for number, name in enumerate(DTYPE.names):
        if kind := kinds[number % len(kinds)]:
            table.create_index(name, kind)
    indexed = 0
    for _ in range(8):
        conditions = PlainConditions(random, rows)
        for _ in range(14):
            text, expected = conditions.condition(2)
            numbers = np.flatnonzero(expected)
            assert np.array_equal(table.get_where_list(text), numbers), text
            within = numbers[(numbers >= 1234) & (numbers < 11_000) & ((numbers - 1234) % 3 == 0)][:40]
            assert_same_rows(table.read_where(text, start=1234, stop=11_000, step=3, limit=40), rows[within])
            assert table.count_where(text) == len(numbers), text
            assert table.count_where(text, start=1234, stop=11_000, step=3, limit=40) == len(within), text
            indexed += uses_index(table, text)
        name = conditions.pick(DTYPE.names)
        assert_same_rows(table.read_sorted(name), rows[np.argsort(rows[name], kind="stable")])
        assert table._node.verify_indexes() == []
        rows = change_at_random(table, rows, random)
        if random.random() < 0.5:
            table.reindex_dirty()
    assert indexed > 15


@pytest.mark.parametrize("kind", ["sorted", "minmax"])
def test_one_nan_among_normal_floats(file, kind):
    x = np.random.default_rng(0).normal(size=600_000)
    x[300_000] = np.nan
    table = file.create_table("t", {"x": x})
    table.create_index("x", kind)
    for condition, expected in {"x > 0": x > 0, "x > 4": x > 4, "~(x <= 4)": ~(x <= 4)}.items():
        assert np.array_equal(table.get_where_list(condition), np.flatnonzero(expected))
    assert uses_index(table, "~(x <= 4)")


@pytest.mark.parametrize("kind", ["sorted", "minmax"])
def test_uint64_above_the_signed_range(file, kind):
    table = file.create_table("t", {"u": np.arange(20_000, dtype="u8") + np.uint64(2**64 - 20_000)})
    table.create_index("u", kind)
    for row in (0, 12_345, 19_999):
        condition = f"u == {2**64 - 20_000 + row}"
        assert table.get_where_list(condition).tolist() == [row]
        assert uses_index(table, condition)


@pytest.mark.parametrize("kind", ["sorted", "minmax"])
def test_long_strings_times_and_nested_columns(file, kind):
    dtype = [("text", hs.string_dtype()), ("when", "M8[s]"), ("a", [("b.%2F", "i2")]), (".", "i2")]
    rows = np.zeros(20_000, dtype)
    rows["text"] = [f"a long common start {number:05}" for number in range(len(rows))]
    rows["when"] = rows["a"]["b.%2F"] = rows["."] = np.arange(len(rows))
    rows["when"][5] = "NaT"
    table = file.create_table("t", rows)
    columns = ["text", "when", "a/b.%2F", "."]
    for column in columns:
        table.create_index(column, kind)
    assert table.indexes == dict.fromkeys(columns, kind)
    table.modify_column(3, column=["a long common start 12345"], colname="text")
    variables = {"t": np.datetime64(19_998, "s")}
    for condition, expected in {
        "text == 'a long common start 12345'": [3, 12_345],
        "~(when <= t)": [5, 19_999],
        "`a/b.%2F` == 77": [77],
    }.items():
        assert table.get_where_list(condition, variables).tolist() == expected
        assert uses_index(table, condition, condvars=variables)
    assert table.read_sorted("when", field=".", start=-2).tolist() == [19_999, 5]


def test_a_lookup_reads_little_also_after_reopening(path):
    with hs.File(path, "w") as file:
        _, rows = indexed_table(file, count=400_000)
    for keywords in ({}, {"swmr": True}, {"mode": "r+"}):
        with hs.File(path, **keywords) as file:
            assert_same_rows(file["t"].read_where("x == 77"), rows[rows["x"] == 77])
            assert file.io_stats()["bytes_read"] < rows.nbytes / 20


@pytest.mark.parametrize("state", ["fresh", "appended", "edited", "shrunk", "merged"])
def test_a_count_by_index_reads_few_rows(file, state):
    table, rows = indexed_table(file, count=300_000)
    if state in ("appended", "merged"):
        table.append(more := make_rows(2000, 1))
        rows = np.concatenate([rows, more])
    if state in ("edited", "merged"):
        table[500:900] = rows[500:900] = make_rows(400, 2)
    if state == "shrunk":
        table.remove_rows(290_000)
        rows = rows[:290_000]
    if state in ("merged", "shrunk"):
        table.reindex_dirty()
    file.flush()
    x, before = rows["x"], file.io_stats()["bytes_read"]
    high = 30_000 if state in ("fresh", "appended") else 1500
    matches = (x >= 100) & (x < high)
    assert table.count_where(f"100 <= x < {high}") == matches.sum()
    assert file.io_stats()["bytes_read"] - before < rows.nbytes / 20
    assert table.count_where(f"100 <= x < {high}", start=7, step=3) == matches[7::3].sum()
    assert table.count_where(f"100 <= x < {high}", stop=200_000) == matches[:200_000].sum()
    assert table.count_where(f"100 <= x < {high}", limit=11) == 11
    assert table.count_where("x != 5") == (x != 5).sum()


def test_the_planner_combines_indexes_and_scans_when_that_is_quicker(file):
    table, _ = indexed_table(file, count=400_000)
    table.create_index("name")
    for condition, usable, is_used in [
        ("x == 5", {"x"}, True),
        ("not (x != 5)", {"x"}, True),
        ("x != 5", {"x"}, False),
        ("x > 20000", {"x"}, False),
        ("x in [1, 20000, 40000]", {"x"}, True),
        ("(x == 5) | (name == '77') | (id < 10)", {"x", "name", "id"}, True),
        ("(x > 20000) & (id < 9000)", {"x", "id"}, True),
        ("(x == 5) & (x + id > 3)", {"x"}, True),
        ("(x == 5) | (x + id > 3)", set(), False),
    ]:
        assert table.will_query_use_indexing(condition) == usable, condition
        assert uses_index(table, condition) == is_used, condition
    assert table.explain("id == 5") == "Test 4,096 of 400,000 rows\n  id: 4,096 rows by minmax lookup"
    table.append(make_rows(10))
    assert table.explain("id == 5").endswith("10 rows that are not indexed yet")


def test_an_iterator_sees_changes_ahead_of_it(file):
    table, rows = indexed_table(file)
    matches = table.where("id < 20000").batches()
    assert uses_index(table, "id < 20000")
    count = len(next(matches))
    table[29_000] = rows[0]
    assert count + sum(map(len, matches)) == 20_001


def test_appends_and_edits_leave_the_first_run_alone(file):
    table, rows = indexed_table(file, count=600_000)
    (entry,) = file[REGISTRY].values()
    first = entry["x/run0"]
    for number in range(12):
        more = make_rows(35_000, number, len(rows))
        table.append(more)
        rows = np.concatenate([rows, more])
    for row in range(0, 600_000, 1000):
        table[row] = rows[row] = (-row, RARE, b"")
    assert entry["x/run0"] == first
    assert len(entry["x"]) < 10
    assert int(table.explain("x == 5").split()[1].replace(",", "")) < 300
    check_table(table, rows)


def test_an_index_made_on_an_empty_table(file):
    table, _ = indexed_table(file, count=0)
    check_table(table, make_rows(0))
    rows = make_rows(50_000)
    table.append(rows)
    assert uses_index(table, "x == 5")
    check_table(table, rows)
    table.remove_rows()
    table.reindex_dirty()
    check_table(table, rows[:0])


def test_a_length_that_no_sort_could_finish_is_refused_at_once(file):
    table = file.create_dataset("t", (2**55,), [("x", "u1")], chunks=(2**20,))
    for action in (table.create_index, table.itersorted):
        with pytest.raises(OSError, match="cannot be sorted"):
            action("x")


def test_refusals(file, path, tmp_path):
    table, rows = indexed_table(file, count=10)
    with pytest.raises(KeyError, match="nearest is 'name'"):
        table.create_index("nme")
    with pytest.raises(ValueError, match="already"):
        table.create_index("x", "minmax")
    with pytest.raises(ValueError, match="'sorted' or 'minmax'"):
        table.create_index("name", "full")
    with pytest.raises(KeyError, match="no index"):
        table.remove_index("name")
    with pytest.raises(TypeError, match="arrays"):
        file.create_table("u", [("pair", "i4", 2)]).create_index("pair")
    layout = hs.VirtualLayout(rows.shape, rows.dtype)
    layout[:] = hs.VirtualSource(table)
    external = file.create_dataset("e", data=rows, external=[(str(tmp_path / "raw"), 0, rows.nbytes)])
    for other in (file.create_virtual_dataset("v", layout), external):
        with pytest.raises(TypeError, match="unnoticed"):
            other.create_index("x")
        check_table(other, rows)
    assert len(file[REGISTRY]) == 1
    table.remove_index("x")
    table.remove_index("id")
    assert table.indexes == {}
    assert REGISTRY not in file
