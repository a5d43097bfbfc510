"""What a DataFrame or an Arrow stream has beyond NumPy's types is kept, or refused by name."""

import datetime
import json

import duckdb
import hyperslab as hs
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tables
from pandas.testing import assert_frame_equal
from support.oracles import package

DAYS = pd.DatetimeIndex(["2020-03-28", "2020-03-29", "2020-03-31"])
GRADES = pd.Categorical(["high", "low", "high"], ["low", "unused", "high"], ordered=True)
FRAME = pd.DataFrame(
    {
        "paris": DAYS.tz_localize("Europe/Paris"),
        "utc": DAYS.tz_localize("UTC").as_unit("s"),
        "offset": DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=-3.5))),
        "naive": DAYS,
        "grade": GRADES,
        "unordered": pd.Categorical([3, 1, 3], [3, 2, 1]),
        "raw": pd.Categorical([b"\xff", b"a", b"a"]),
        "days": pd.Categorical(DAYS.tz_localize("Asia/Tokyo"), ordered=True),
        "count": pd.array([1, 2**62 + 1, 3], "Int64"),
        "ratio": pd.array([0.5, None, 1], "Float32"),
        "flag": pd.array([True, False, True], "boolean"),
        "text": pd.array(["a", "", "é"], "string"),
        "arrow": pd.array([1.5, None, 3], "double[pyarrow]"),
    }
)


BOTH_LAYOUTS = pytest.mark.parametrize("layout", ["rows", "columns"])


@BOTH_LAYOUTS
def test_zones_categories_and_nullable_types_come_back(path, layout):
    with hs.File(path, "w") as file:
        table = file.create_table("t", FRAME[:1], layout=layout)
        table.append(FRAME[1:])
        table.copy(file, "copy")
        file.create_table("found", table.where("count > 0"))
        file.create_table("series", dict(FRAME))
    with hs.File(path) as file:
        for name in file:
            assert_frame_equal(file[name].to_pandas(), FRAME)
            assert_frame_equal(hs.read_hdf(file, name), FRAME)
        assert_frame_equal(file["t"].where("count < 0").to_pandas(), FRAME[:0])
        some = ["paris", "grade", "count"]
        assert_frame_equal(pa.table(file["t"]).to_pandas()[some], FRAME[some].astype({"count": "i8"}))
        lazy = file["t"].to_dask_dataframe(columns=some, partition_rows=2)
        assert lazy[lazy["grade"] > "low"]["paris"].compute().tolist() == FRAME["paris"][::2].tolist()


@BOTH_LAYOUTS
def test_arrow_keeps_zones_and_ordered_categories(file, layout):
    pl = package("polars")
    when = pa.array([0, None, 5], pa.timestamp("ns", "America/Lima"))
    grade = pa.DictionaryArray.from_arrays(pa.array([1, 0, 1], pa.int32()), ["z", "a"], ordered=True)
    source = pa.table({"when": when, "inner": pa.StructArray.from_arrays([when], ["when"]), "grade": grade})
    columns = {"when": pl.Series(when), "inner": {"when": when}, "grade": source["grade"]}
    for data in (source, columns):
        assert pa.table(file.create_table(None, data, layout=layout)).equals(source)


@BOTH_LAYOUTS
def test_a_value_outside_the_categories_comes_last(file, layout):
    table = file.create_table("t", FRAME[["grade"]], layout=layout)
    table.append([("extra",)])
    for frame in (table.to_pandas(), pa.table(table).to_pandas()):
        assert frame["grade"].sort_values().tolist() == ["low", "high", "high", "extra"]
    assert table.to_dask_dataframe()["grade"].compute().tolist() == [*GRADES, "extra"]
    assert hs.read_hdf(file, "t", where="grade > 'low'")["grade"].tolist() == ["high", "high", "extra"]


def test_ordered_categories_may_join_unordered_ones(file):
    table = file.create_table("t", pd.DataFrame({"grade": pd.Categorical(["low"])}))
    table.append(FRAME[["grade"]])
    assert table.to_pandas()["grade"].tolist() == ["low", *GRADES]


def test_a_zone_that_cannot_be_named_is_refused(file):
    times = DAYS.tz_localize(datetime.timezone(datetime.timedelta(seconds=90)))
    with pytest.raises(ValueError, match="no name to store"):
        file.create_table("t", pd.DataFrame({"time": times}))


def test_objects_in_a_frame_are_not_turned_into_text(file):
    frame = pd.DataFrame({"raw": [b"\xff", b"a"]})
    assert file.create_table("t", frame).col("raw").tolist() == [b"\xff", b"a"]


@BOTH_LAYOUTS
def test_rows_that_would_mean_something_else_are_refused(file, layout):
    table = file.create_table("t", FRAME, layout=layout)
    for name, column in {
        "paris": DAYS,
        "naive": FRAME["utc"],
        "grade": GRADES.set_categories(["high", "low"]),
    }.items():
        frame = FRAME.assign(**{name: column})
        for rows in (frame, pa.table(frame), file.create_table(None, frame, layout=layout)):
            with pytest.raises(ValueError, match=name):
                table.append(rows)
        with pytest.raises(ValueError, match=name):
            table.modify_column(column=frame[name], colname=name)
    table.append(FRAME.assign(paris=FRAME["paris"].dt.tz_convert("UTC")))
    assert_frame_equal(table.to_pandas(), pd.concat([FRAME, FRAME], ignore_index=True))


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, None]),
        pd.Categorical(["a", None]),
        pd.period_range("2020", periods=2, freq="M"),
        pd.interval_range(0, 2),
        pd.cut([1, 2], 2),
    ],
)
def test_what_a_table_cannot_hold_is_refused_by_name(file, column):
    frame = pd.DataFrame({"odd": column})
    for data in (frame, dict(frame), pa.table(frame), {"odd": column}, {"in": {"odd": pa.array(column)}}):
        with pytest.raises((TypeError, ValueError), match="odd"):
            file.create_table("t", data, layout="rows")


def test_the_attribute_is_versioned_and_pytables_ignores_it(path):
    with hs.File(path, "w") as file:
        table = file.create_table(
            "t", pd.DataFrame({"n": pd.Categorical([2], [2, 1], ordered=True)}), layout="rows"
        )
        columns = {"n": {"categories": [2, 1], "category_type": "<i8", "ordered": True}}
        assert json.loads(table.attrs["hyperslab_columns"]) == {"version": 1, "columns": columns}
    with tables.open_file(path) as file:
        assert file.root.t.col("n").tolist() == [2]
    with hs.File(path, "r+") as file:
        for text in ['{"version": 2}', "[", '{"version": 1, "columns": {"n": {"zone": "dateutil//etc/x"}}}']:
            file["t"].attrs["hyperslab_columns"] = text
            with pytest.raises(ValueError, match="/t: cannot use the attribute"):
                file["t"].to_pandas()


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        ["a", "b", "c"],
        [2, 1, 0],
        range(5, 8),
        [0.0, 1.0, 2.0],
        pd.MultiIndex.from_arrays([[1, 1, 2], DAYS]),
    ],
)
@pytest.mark.parametrize("name", ["x", "index"])
def test_an_index_without_a_name_becomes_a_column(file, index, name):
    frame = pd.DataFrame({name: [1.5, 2.5, 3.5]}, index)
    table = file.create_table("t", frame.iloc[:2], layout="rows")
    table.append(frame.iloc[2:])
    assert_frame_equal(table.to_pandas(), frame.reset_index())


@BOTH_LAYOUTS
def test_an_index_is_left_out_only_if_it_numbers_the_rows(file, layout):
    frame = pd.DataFrame({"x": np.arange(6.0)})
    table = file.create_table("t", frame.iloc[[0, 1]], layout=layout)
    table.append(frame[2:])
    table.append(frame[:1])
    table.modify_rows(1, step=2, rows=-frame[1::2])
    table.modify_coordinates([4, 2], 10 * frame.iloc[[4, 2]])
    for write in (table.append, lambda rows: table.modify_rows(0, rows=rows)):
        with pytest.raises(ValueError, match=r"reset_index\(drop=True\)"):
            write(frame[3:])
    assert table.read().tolist() == [(x,) for x in (0, -1, 20, -3, 40, -5, 0)]
    labelled = file.create_table("u", frame[4:], layout=layout)
    labelled.append(frame[:2])
    assert labelled.col("index").tolist() == [4, 5, 0, 1]
    with pytest.raises(ValueError, match="the table has"):
        file.create_table("v", {"index": [7], "x": [1.0]}).append(frame)


@pytest.mark.parametrize("kind", ["f2", ">f4", "f8"])
def test_missing_values_reach_arrow_as_nulls(file, kind):
    pl = package("polars")
    x = np.array([1, np.nan, np.inf], kind)
    table = file.create_table(
        "t", {"x": x, "in": {"x": x}, "pair": np.stack([x, x], 1), "span": x[:1].repeat(3).astype("m8[s]")}
    )
    table[1, "span"] = None
    assert pa.table(table).to_pylist()[1] == {
        "x": None,
        "in": {"x": None},
        "pair": [None, None],
        "span": None,
    }
    if kind != "f2":
        assert pl.DataFrame(table)["x"].to_list() == [1, None, np.inf]
        assert duckdb.from_arrow(table).aggregate("count(x)").fetchall() == [(2,)]
