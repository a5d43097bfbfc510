"""pandas, Arrow, DuckDB and Polars, in and out."""

import subprocess
import sys

import duckdb
import hyperslab as hs
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.oracles import package


def test_a_dataframe_round_trip(file):
    frame = pd.DataFrame(
        {
            "n": np.arange(3, dtype="u2"),
            "x y": [0.5, np.nan, 2],
            "flag": [True, False, True],
            "word": ["a", "é", ""],
            "when": pd.to_datetime(["2024-01-01", None, "1960-05-05"]),
        }
    )
    table = file.create_table("t", frame)
    table.append(frame.iloc[:0])
    pd.testing.assert_frame_equal(table.to_pandas(), frame)
    pd.testing.assert_frame_equal(file.create_table("u", frame.to_records(index=False)).to_pandas(), frame)
    found = table.where("flag and when > t", {"t": pd.Timestamp("2000")}, columns=["word"]).to_pandas()
    pd.testing.assert_frame_equal(found, frame[["word"]][:1])


def test_what_a_dataframe_has_beyond_numpy(file):
    frame = pd.DataFrame(
        {"kind": pd.Categorical(["a", "b"]), "when": pd.date_range("2024", periods=2, tz="Etc/GMT-1")},
        pd.Index([4, 5], name="id"),
    )
    first = file.create_table("t", frame).read()[0]
    assert (first["id"], first["kind"], first["when"]) == (4, b"a", np.datetime64("2023-12-31T23"))
    with pytest.raises(ValueError, match="missing"):
        file.create_table("u", pd.DataFrame({"n": pd.array([1, None])}), layout="rows")


def test_an_arrow_round_trip(file):
    source = pa.table(
        {
            "n": pa.array([1, 2, 2**64 - 1], pa.uint64()),
            "flag": [True, False, True],
            "word": ["a", "é", ""],
            "raw": [b"\xff", b"", b"x"],
            "id": pa.array([b"a\0", b"\0b", b"cd"], pa.binary(2)),
            "when": pa.array([0, None, 5], pa.timestamp("us")),
            "day": pa.array([0, 1, 2], pa.date32()),
            "pos": [{"x": 1.0, "tag": "p"}] * 3,
            "pair": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int8(), 2)),
            "ragged": pa.array([[1], [], [2, 3]], pa.large_list(pa.int32())),
        }
    )
    for part in [source, source.slice(1), source.slice(0, 0), pa.concat_tables([source, source])]:
        assert pa.table(file.create_table(None, part)).equals(part)


def test_numpy_types_that_arrow_lacks(file):
    rows = np.array([(1, b"a\0b", 1 + 2j, "2024-01-01T05")], ">i4, S4, c8, M8[h]")
    table = file.create_table("t", rows)
    hour = rows["f3"][0].item()
    assert pa.table(table).to_pylist() == [{"f0": 1, "f1": b"a\0b", "f2": {"r": 1, "i": 2}, "f3": hour}]
    assert table.to_pandas().iloc[0].tolist() == [1, b"a\0b", 1 + 2j, hour]


def test_a_stream_that_fails_adds_nothing(file):
    table = file.create_table("t", {"n": [1]})
    source = pa.concat_tables([pa.table({"n": [2, 3]}), pa.table({"n": [4, None]})])
    for action in [table.append, lambda data: file.create_table("u", data, layout="rows")]:
        with pytest.raises(ValueError, match="missing"):
            action(source)
    assert (table.col("n").tolist(), list(file)) == ([1], ["t"])


def test_duckdb_and_polars(path):
    pl = package("polars")
    numbers = np.arange(300_000)
    frame = pl.DataFrame({"n": numbers, "word": (numbers % 3).astype(str)})
    with hs.File(path, "w") as file:
        file.create_table("t", frame.with_columns(kind=pl.col("word").cast(pl.Categorical)))
    with hs.File(path) as file, duckdb.connect() as database:
        database.register("odd", file["t"].where("n % 2 == 1"))
        total = database.sql("select sum(n) from odd where kind = '1'").fetchall()[0][0]
        assert total == numbers[numbers % 6 == 1].sum()
        assert pl.DataFrame(file["t"]).drop("kind").equals(frame)


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = None
import duckdb, hyperslab, polars
table = hyperslab.File(sys.argv[1])["t"]
polars.DataFrame(table).write_ipc(sys.argv[2])
odd = table.where("n % 2 == 1")
print(duckdb.sql("select sum(n), count(x), max(word) from odd").fetchall()[0])
"""


def test_polars_and_duckdb_need_no_pyarrow(path, tmp_path):
    pl = package("polars")
    frame = pl.DataFrame({"n": [1, 2, 3], "x": [0.5, 2, None], "word": ["a", "", "z"]}).with_columns(
        when=pl.col("n").cast(pl.Datetime("us", "Europe/Paris")), pos=pl.struct("n", "x")
    )
    with hs.File(path, "w") as file:
        file.create_table("t", frame)
    command = [sys.executable, "-c", WITHOUT_PYARROW, path, tmp_path / "seen"]
    assert subprocess.check_output(command, text=True).strip() == "(4, 1, 'z')"
    assert pl.read_ipc(tmp_path / "seen").equals(frame)


@pytest.mark.parametrize(
    "values",
    [["m", "b", "z", "a"], [5, 2, 9, -1], [0.5, 0.25, np.inf, -1.0], pd.to_datetime([5, 2, 9, 1], unit="s")],
    ids=["text", "integers", "floats", "times"],
)
def test_new_values_follow_the_ordered_categories(file, values):
    first, second, high, low = values
    table = file.create_table(
        "t", pd.DataFrame({"c": pd.Categorical([second], [first, second], ordered=True)}), layout="rows"
    )
    table.append(pd.DataFrame({"c": [high, first, low, high]}))
    column = pa.table(table)["c"].combine_chunks()
    assert column.type.ordered
    assert column.dictionary.to_pylist() == [first, second, low, high]
    assert column.indices.to_pylist() == [1, 3, 0, 2, 3]


def test_a_failure_in_a_stream_reaches_its_consumer(file):
    table = file.create_table("t", {"day": np.array([0, 2**31], "M8[D]")})
    with pytest.raises(ValueError, match="'day': A date is out of Arrow's range"):
        pa.table(table)
    reader = pa.RecordBatchReader.from_stream(table)
    file.close()
    with pytest.raises(ValueError, match="closed"):
        reader.read_all()
