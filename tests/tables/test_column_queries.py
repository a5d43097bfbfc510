"""Conditions, bounds, indexes and other engines on a column table, against DuckDB and Polars."""

import datetime
import shutil
from decimal import Decimal

import hyperslab as hs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")
duckdb = pytest.importorskip("duckdb")
h5py = pytest.importorskip("h5py")

ROWS = 100_000
ZONE = "America/New_York"


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(1)

    def gaps(values, kind=None):
        return pa.array(values, kind, mask=rng.random(ROWS) < 0.1)

    start = np.datetime64("2024-02-20T00:00", "us") + np.arange(ROWS) * np.timedelta64(30, "s")
    return pa.table(
        {
            "row": np.arange(ROWS),
            "time": gaps(start).cast(pa.timestamp("us", ZONE)),
            "done": gaps(start.astype("M8[s]") + rng.integers(0, 7200, ROWS)).cast(pa.timestamp("s", ZONE)),
            "day": gaps(start.astype("M8[D]")),
            "a": gaps(rng.integers(-128, 128, ROWS).astype("i1")),
            "b": gaps(rng.integers(-5, 5, ROWS)),
            "x": gaps(rng.normal(size=ROWS).round(1)),
            "flag": gaps(rng.random(ROWS) < 0.5),
            "symbol": gaps(rng.choice(["MSFT", "AAPL", "AA", "", "IBM"], ROWS)),
            "note": gaps(rng.integers(0, 10**6, ROWS).astype(str)),
            "cost": gaps((rng.integers(0, 100, ROWS) / 100).astype(str)).cast(pa.decimal128(15, 2)),
            "grade": pa.DictionaryArray.from_arrays(
                gaps(rng.integers(0, 3, ROWS)), ["lo", "mid", "hi"], ordered=True
            ),
        }
    )


@pytest.fixture(scope="module")
def path(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("columns") / "t.h5"
    with hs.File(path, "w") as file:
        file.create_table("t", rows, compression="auto")
        indexed = file.create_table("indexed", rows, compression="auto")
        for name in ("a", "x", "symbol", "note", "time", "grade"):
            indexed.create_index(name)
    return path


@pytest.fixture(scope="module")
def file(path):
    with hs.File(path) as file:
        yield file


@pytest.fixture(scope="module")
def sql(rows):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"set TimeZone = '{ZONE}'")
        connection.from_arrow(rows).create("rows")
        yield connection


def check(file, sql, ours, theirs, variables=None):
    expected = sql.sql(f"select row from rows where {theirs} order by row").fetchnumpy()["row"]
    for table in (file["t"], file["indexed"]):
        np.testing.assert_array_equal(table.get_where_list(ours, variables), expected)
        assert table.count_where(ours, variables) == len(expected)
    return len(expected)


TESTS = [
    *(
        "a < -120",
        "a == -127",
        "a != 3",
        "b >= 2",
        "x > 1.5",
        "x != 0",
        "a::int * b > 100",
        "flag",
        "a is null",
        "flag is not null",
    ),
    *(
        "symbol == 'AA'",
        "symbol != ''",
        "symbol < 'B'",
        "symbol in ('IBM', 'AA')",
        "note > '9'",
        "note is null",
        "symbol < note",
    ),
    *(
        "a::int + b is null",
        "cost <= 0.07",
        "cost == 0.075",
        "cost * 3 == 0.21",
        "cost > b",
        "grade == 'hi'",
        "row < 500",
    ),
    *("time >= '2024-03-10 03:00'", "day == '2024-03-01'", "done > time"),
]
CONDITIONS = st.recursive(
    st.sampled_from(TESTS),
    lambda inner: (
        st.builds("not ({})".format, inner)
        | st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or", "=="]), inner)
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("condition", TESTS)
def test_a_test_and_its_negation(file, sql, condition):
    for text in (condition, f"not ({condition})"):
        check(file, sql, text.replace("::int", ""), text)


@settings(max_examples=100)
@given(CONDITIONS)
def test_nulls_are_as_in_sql(file, sql, condition):
    check(file, sql, condition.replace("::int", ""), condition)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("time < '2024-03-01T12:00Z'", "time < '2024-03-01 12:00:00+00'"),
        ("time < '2024-03-01 12:00 +05:30'", "time < '2024-03-01 12:00:00+05:30'"),
        ("time == '2024-03'", "month(time) = 3"),
        ("time != '2024-03'", "month(time) != 3"),
        ("time >= '2024-03'", "month(time) >= 3"),
        ("time in '2024-03-10'", "time::date = '2024-03-10'"),
        ("time not in '2024-03-11 09:30'", "date_trunc('minute', time) != '2024-03-11 09:30'"),
        ("day in '2024-02'", "month(day) = 2"),
        ("done - time > '1h 30min'", "epoch(done) - epoch(time) > 5400"),
        ("done - time != '00:01:00'", "epoch(done) - epoch(time) != 60"),
        ("time + '0.5h' <= done", "epoch(time) + 1800 <= epoch(done)"),
        ("time - '2024-03-01' < '2 days'", "time < '2024-03-03'"),
        ("time > naive - span", "time > '2024-03-12 09:00'"),
        ("time > aware", "time > '2024-03-12 10:00:00+00'"),
        ("time > utc", "time > '2024-03-12 10:00:00+00'"),
        ("startswith(symbol, 'AA')", "symbol like 'AA%'"),
        ("not note.startswith('12')", "note not like '12%'"),
        ("'A' in symbol", "symbol like '%A%'"),
        ("grade > 'lo'", "grade in ('mid', 'hi')"),
        ("not 'mid' >= grade", "grade = 'hi'"),
        ("cost == cents", "cost = 0.07"),
        ("where(flag, a, b) > 3", "if(flag, a, b) > 3"),
        ("x IS NOT NULL and b is None", "x is not null and b is null"),
    ],
)
def test_conditions_as_people_type_them(file, sql, ours, theirs):
    naive = datetime.datetime(2024, 3, 12, 10)
    variables = {"naive": naive, "aware": naive.replace(tzinfo=datetime.UTC), "utc": np.datetime64(naive)}
    variables |= {"span": datetime.timedelta(hours=1), "cents": Decimal("0.070")}
    assert check(file, sql, ours, theirs, variables) > 0


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("time > '2024-03-10 02:30'", "does not exist"),
        ("time > '2024-11-03 01:30'", "comes twice"),
        ("grade > 'top'", "one of the categories"),
        ("time + done > time", "can be subtracted"),
        ("done - time > '1 month'", "a duration is written"),
    ],
)
def test_what_has_no_meaning_is_refused(file, condition, cause):
    with pytest.raises(TypeError, match=cause):
        file["t"].count_where(condition)


@pytest.mark.parametrize("name", ["a", "x", "symbol", "note", "time", "flag", "cost", "grade"])
def test_sorted_reads_put_nulls_last(file, sql, name):
    key = "list_position(['lo', 'mid', 'hi'], grade)" if name == "grade" else name
    expected = sql.sql(f"select row from rows order by {key} nulls last, row").fetchnumpy()["row"]
    for table in (file["t"], file["indexed"]):
        np.testing.assert_array_equal(table.read_sorted(name, field="row"), expected)
        np.testing.assert_array_equal(
            table.read_sorted(name, field="row", start=-2, step=-7), expected[-2::-7]
        )


def test_a_slice_and_a_limit(file, rows):
    matches = np.flatnonzero(rows["b"].fill_null(0).to_numpy() == 3)
    expected = matches[(matches >= 10) & (matches < 90_000) & (matches % 7 == 3)][:900]
    found = file["t"].read_where("b == 3", field="row", start=10, stop=90_000, step=7, limit=900)
    np.testing.assert_array_equal(found, expected)
    assert [row["row"] for row in file["t"].where("b == 3", columns=["row"])] == matches.tolist()


def decoded(path, read):
    """How many chunks `read` decodes."""
    before = hs.configure(cache_bytes=0)
    try:
        with hs.File(path) as file:
            read(file["t"])
            return file.io_stats()["chunks_decoded"]
    finally:
        hs.configure(**before)


@pytest.mark.parametrize(
    "read",
    [
        lambda t: t.read_where("time in '2024-03-05'", columns=["x"]),
        lambda t: t.to_duckdb().filter("time between '2024-03-05' and '2024-03-06'").sum("x").fetchall(),
        lambda t: t.to_polars().filter(pl.col("row").is_between(40_000, 41_000)).select("x").collect(),
    ],
)
def test_only_the_chunks_with_matches_are_decoded(path, read):
    labels = decoded(path, lambda t: (t.to_duckdb(), None))
    assert 2 <= decoded(path, read) <= 3 + labels


@pytest.mark.parametrize("library", [h5py, hs])
def test_bounds_and_indexes_lose_no_row_to_a_direct_write(path, tmp_path, library):
    copy = shutil.copy(path, tmp_path)
    with hs.File(copy, "r+") as file:
        file["t"].reindex_dirty()
    with library.File(copy, "r+") as file:
        file["t/row"][70_000] = -5
        file["indexed/note/CHARS"][0] = ord("z")
    with hs.File(copy, "r+") as file:
        for _ in range(2):
            assert file["t"].get_where_list("row < 0").tolist() == [70_000]
            assert file["indexed"].count_where("note >= 'z'") == 1
            file["t"][5, "x"] = 1.0
    assert hs.verify(copy)["ok"]


@pytest.mark.parametrize(
    "query",
    [
        "select symbol, count(*), sum(b), max(time)::text from t group by all order by all",
        "select count(*) from t",
        "select row, note, grade from t where a = -127 and x > 0.5 order by row",
        "select row from t where symbol in ('AA', 'IBM') and note like '99%' order by row",
        "select row from t where grade > 'lo' and (b is null or b = 2) and cost < 0.03 order by row",
        "select row from t where day = '2024-03-01' and flag and time >= '2024-03-01 12:00' order by row",
        "select count(*) from t as u join t as v using (row) where u.b = 1 and v.row < 900",
    ],
)
def test_duckdb(file, sql, query):
    found = file["t"].to_duckdb(sql).query("t", query).fetchall()
    assert found and found == sql.table("rows").query("t", query).fetchall()


@pytest.mark.parametrize(
    "test",
    [
        pl.col("x") > 1.5,
        (pl.col("a") == -127) | pl.col("b").is_null(),
        pl.col("symbol").is_in(["AA", "IBM"]) & pl.col("note").str.starts_with("99"),
        (pl.col("grade") > "lo") & pl.col("flag") & (pl.col("row") % 7 == 0),
        pl.col("time") < pd.Timestamp("2024-02-21", tz=ZONE),
        (pl.col("day") == datetime.date(2024, 3, 1)) & (pl.col("cost") < Decimal("0.03")),
        ~(pl.col("b") > 2.5),
    ],
    ids=str,
)
def test_polars(file, rows, test):
    for shape in (lambda it: it.filter(test), lambda it: it.head(50_000).filter(test).head(9)):
        found = shape(file["t"].to_polars()).select("note", "row").collect()
        assert len(found) and found.equals(shape(pl.DataFrame(rows)).select("note", "row"))


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_other_engines_keep_their_view_of_nan(tmp_path, layout):
    with hs.File(tmp_path / "t.h5", "w") as file:
        table = file.create_table(
            "t", pa.table({"x": pa.array([np.nan, 0.1, 2], pa.float32())}), layout=layout
        )
        stored = pa.table(table)
        for test in (pl.col("x") > 1, pl.col("x") == 0.1, pl.col("x") != 2, pl.col("x") == np.nan):
            assert table.to_polars().filter(test).collect().equals(pl.DataFrame(stored).filter(test))
        for test in ("x > 1", "x = 0.1", "x != 2", "x = 'nan'::float", "x is null"):
            expected = duckdb.from_arrow(stored).filter(test).fetchall()
            assert repr(table.to_duckdb().filter(test).fetchall()) == repr(expected)


@pytest.mark.parametrize("unit", ["s", "ms"])
def test_duckdb_takes_missing_times_of_a_coarse_unit(unit):
    data = pa.table(
        {"d": pa.array([7, None], pa.duration(unit)), "t": pa.array([None, 7], pa.timestamp(unit))}
    )
    assert (
        hs.File.in_memory().create_table("t", data).to_duckdb().fetchall()
        == duckdb.from_arrow(data).fetchall()
    )
