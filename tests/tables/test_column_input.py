"""Rows as pandas and Polars really deliver them, added to a column table or moved between layouts."""

import io

import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")


@pytest.fixture
def f(tmp_path):
    with hs.File(tmp_path / "t.h5", "w", sync=False) as file:
        yield file


def test_chunks_of_csv_in_which_pandas_makes_floats_of_gaps(f):
    text = "n,s,flag,c\n1,a,True,x\n2,b,False,y\n,,,\n4,,,\n"
    first, second = pd.read_csv(io.StringIO(text), chunksize=2)
    t = f.create_table("t", first.astype({"c": "category"}))
    t.append(second)
    assert pa.table(t).to_pydict() == {
        "n": [1, 2, None, 4],
        "s": ["a", "b", None, None],
        "flag": [True, False, None, None],
        "c": ["x", "y", None, None],
    }


def test_pandas_nan_is_missing_in_a_table_from_arrow(f):
    t = f.create_table("t", pa.table({"x": [np.nan, None]}))
    t.append(pd.DataFrame({"x": [np.nan, 1]}))
    assert t.get_where_list("x is null").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ([0.5], [2**53 + 1], "more digits"),
        (np.ones(1, "f2"), [70_000], "too large"),
        ([np.nan], ["a"], "give it its type"),
        (pd.interval_range(0, 1), pd.interval_range(0, 1, closed="left"), "closed='left'"),
        (pd.cut([1], [0, 2]), pd.cut([1], [0, 2], right=False), "closed='left'"),
        (*(pd.Categorical(pd.period_range("2024", periods=1, freq=it)) for it in "MD"), "frequency"),
    ],
)
def test_a_value_that_would_change_is_refused(f, old, new, cause):
    t = f.create_table("t", pd.DataFrame({"x": old}))
    with pytest.raises((TypeError, ValueError, OverflowError), match=f"column 'x'.*{cause}"):
        t.append(pd.DataFrame({"x": new}))
    assert len(t) == 1


def test_periods_and_intervals_can_be_edited(f):
    months, spans = pd.period_range("2024-01", periods=3, freq="M"), pd.interval_range(0, 3)
    frame = pd.DataFrame({"month": months, "span": spans, "bin": pd.cut([1, 5, 9], [0, 4, 8, 12])})
    t = f.create_table("t", frame)
    t[0, "month"], t[0, "span"], t[0, "bin"] = months[2], t[2]["span"], frame["bin"][2]
    t.modify_coordinates([2], t.read_coordinates([1]))
    t.append(list(frame[:1].itertuples(index=False)))
    pd.testing.assert_frame_equal(t.to_pandas(), frame.iloc[[2, 1, 1, 0]].reset_index(drop=True))
    for wrong in (5, pd.Period("2024-01-01")):
        with pytest.raises(TypeError, match="frequency"):
            t[0, "month"] = wrong


def test_times_in_lists_and_dicts_keep_their_nanoseconds(f):
    time, length = pd.Timestamp("2024-01-01 00:00:00.000000001", tz="Asia/Tokyo"), pd.Timedelta(1)
    columns = {"list": [[time, None], None, []], "dict": [None, {"n": 1, "t": [length]}, {"n": 2, "t": None}]}
    assert f.create_table("t", pd.DataFrame(columns)).to_pandas().to_dict("list") == columns


@pytest.mark.parametrize(
    ("kind", "item"),
    [(pl.String, "a"), (pl.Categorical, "a"), (pl.Enum(["b", "a"]), "a"), (None, {"s": "a"})],
)
def test_text_in_the_lists_of_polars(f, kind, item):
    frame = pl.DataFrame({"n": [0, 1, 2], "x": pl.Series([[item], None, []], dtype=kind and pl.List(kind))})
    t = f.create_table("t", frame)
    assert [it if it is None else list(it) for it in t.to_pandas()["x"]] == [[item], None, []]
    pytest.importorskip("duckdb")
    assert t.to_duckdb().filter("n = 0").fetchall() == [(0, [item])]
    t[1:] = frame[:1]
    assert pl.DataFrame(t)["x"].to_list() == [[item]] * 3


def test_odd_names(f):
    t = f.create_table("t", pl.read_csv(b",a\n7,1\n8,\n"))
    assert t[...].tolist() == [(7, 1), (8, None)]
    assert t.col("").tolist() == [7, 8]
    assert t.read_where("`` > 7", field="").tolist() == [8]
    with pytest.raises(ValueError, match="NUL"):
        f.create_table("u", pd.DataFrame({"a\0b": [1]}))


def test_a_series_is_a_frame_of_one_column(f):
    series = pd.Series([1.5, 2.5], ["a", "b"], name="x")
    pd.testing.assert_frame_equal(f.create_table("t", series).to_pandas(), series.to_frame())


@pytest.mark.parametrize("rows", [0, 3])
def test_rows_keep_their_meaning_as_columns(f, rows):
    frame = pd.DataFrame(
        {
            "x": [1, np.nan, 3],
            "t": pd.to_datetime(["2024-01-01", None, "2024-01-03"]),
            "z": [1j, 2, 3],
            "n": pd.array([1, 2, 3], "Int32"),
            "c": pd.Categorical(["b", "a", "b"], ["b", "unused", "a"]),
            "o": pd.Categorical(["b", "a", "b"], ["b", "a"], ordered=True),
        },
        [5, 3, 9],
    )
    old = f.create_table("rows", frame, layout="rows")
    old.remove_rows(rows)
    for new in (old.copy(f, "a", layout="columns"), f.create_table("b", old, layout="columns")):
        pd.testing.assert_frame_equal(new.to_pandas(), frame[:rows])
        for condition in ("x != 1", "not x > 1", "t != '2024-01-01'"):
            assert new.get_where_list(condition).tolist() == old.get_where_list(condition).tolist()


def test_columns_keep_their_types_and_codec_as_rows(f):
    frame = pd.DataFrame({"z": [1j, 2], "n": pd.array([1, 2], "Int32")})
    t = f.create_table("t", frame, compression="zstd")
    rows = t.copy(f, "rows", layout="rows")
    pd.testing.assert_frame_equal(rows.to_pandas(), frame)
    assert rows.compression == "zstd"
    t.add_column("month", pd.period_range("2024", periods=2, freq="M"))
    with pytest.raises(TypeError, match=r"'month'.*period"):
        t.copy(f, "refused", layout="rows")


def test_to_hdf_tells_a_number_from_its_text(tmp_path):
    pytest.importorskip("tables")
    frame = pd.DataFrame([[1, 2]], columns=[1, "1"])
    for _ in range(2):
        hs.to_hdf(frame, tmp_path / "p.h5", "t", append=True)
    assert pd.read_hdf(tmp_path / "p.h5").to_dict("list") == {1: [1, 1], "1": [2, 2]}


def test_import_keeps_keys_that_parquet_has_only_as_a_range(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5]}, pd.RangeIndex(10, 16, 2, name="id"))
    frame.to_parquet(source := tmp_path / "a.parquet")
    CliRunner().invoke(main, ["import", str(source), str(tmp_path / "a.h5"), "t"], catch_exceptions=False)
    pd.testing.assert_frame_equal(hs.read_hdf(tmp_path / "a.h5"), frame.reset_index())
