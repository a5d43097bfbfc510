"""`hyperslab query`."""

import json

import duckdb
import hyperslab as hs
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from click.testing import CliRunner
from hyperslab._cli import main


@pytest.fixture
def query(path):
    with hs.File(path, "w") as file:
        numbers = np.arange(100)
        file.create_table("t", {"n": numbers, "pos": {"x": numbers / 3}, "word": ['a,"é'] * 100})
        file["plain"] = numbers
    return lambda *words, table="t": CliRunner().invoke(main, ["query", str(path), table, *map(str, words)])


def test_it_shows_the_first_rows_and_their_number(query):
    lines = query("n >= 30").output.splitlines()
    assert [line.split() for line in lines[:2]] == [["n", "pos/x", "word"], ["30", "10", 'a,"é']]
    assert lines[21:] == ["(the first 20 of 70 rows)"]
    assert query("n >= 30", "-n", 25).output.splitlines()[26:] == ["(25 rows)"]
    assert query("n >= 30", "--count").output == "70\n"


def test_json_and_csv(query):
    assert json.loads(query("n == 1", "--json").output) == [{"n": 1, "pos/x": 1 / 3, "word": 'a,"é'}]
    assert json.loads(query("n < 0", "--json").output) == []
    assert query("n == 1", "--csv", "-c", "word,pos/x").output == f'word,pos/x\n"a,""é",{1 / 3}\n'


def test_output_files(query, tmp_path):
    csv, parquet = tmp_path / "out.csv", tmp_path / "out.parquet"
    assert query("n > 97", "-c", "n", "-o", csv).exit_code == query("n > 97", "-o", parquet).exit_code == 0
    assert pyarrow.parquet.read_table(parquet)["n"].to_pylist() == [98, 99]
    assert "--force" in query("n > 0", "-o", csv).output
    assert query("m > 0", "-o", csv, "--force").exit_code == 1
    assert csv.read_text() == "n\n98\n99\n"


def test_errors(query):
    result = query("wrod == 'a'")
    assert result.exit_code == 1
    assert result.output.endswith("the nearest is 'word'\n    wrod == 'a'\n    ^^^^\n")
    assert "not a table" in query("n > 0", table="plain").output
    assert "nearest is 'word'" in query("n > 0", "-c", "wrod").output


def test_the_demo_has_a_query():
    assert "energy  flagged" in CliRunner().invoke(main, ["demo"]).output


def test_csv_keeps_text_in_one_cell_and_never_as_a_formula(path):
    with hs.File(path, "w") as file:
        file.create_table("t", {"n": [-1, -2, -3], "=h": ["a\rb", "=1+1", "@SUM(1)"]})
    out = path.with_suffix(".csv")
    assert CliRunner().invoke(main, ["query", str(path), "t", "n < 0", "-o", str(out)]).exit_code == 0
    assert out.read_bytes() == b"n,'=h\n-1,\"a\rb\"\n-2,'=1+1\n-3,'@SUM(1)\n"


def test_times_durations_and_missing_values_read_back(path):
    frame = pd.DataFrame(
        {
            "span": np.array([-1, 2**62 + 1, "NaT"], "m8[ns]"),
            "when": np.array(["NaT", "2024-01-01T00:00:00.000001", "1900"], "M8[us]"),
            "x": [1.5, np.nan, -2],
        }
    )
    frame["local"] = frame["when"].dt.tz_localize("Asia/Tokyo")
    with hs.File(path, "w") as file:
        file.create_table("t", {**frame, "weeks": np.array([-1, 0, 2], "m8[W]")})

    def query(*words):
        return CliRunner().invoke(main, ["query", str(path), "t", "True", *map(str, words)]).output

    csv, parquet = path.with_suffix(".csv"), path.with_suffix(".parquet")
    query("-o", csv)
    query("-o", parquet, "-c", ",".join(frame))
    pd.testing.assert_frame_equal(pd.read_parquet(parquet), frame)
    for found in [pd.read_csv(csv), pd.DataFrame(json.loads(query("--json")))]:
        assert pd.to_timedelta(found["span"]).equals(frame["span"])
        assert pd.to_timedelta(found["weeks"]).dt.days.tolist() == [-7, 0, 14]
        assert pd.to_datetime(found["when"]).tolist() == frame["when"].tolist()
        assert pd.to_datetime(found["local"]).tolist() == frame["local"].tolist()
    counted = duckdb.sql(f"""select count("when"), min(year("when")), count(x), max(x) from '{csv}'""")
    assert counted.fetchall() == [(2, 1900, 2, 1.5)]
    spans = duckdb.sql(f"select epoch(weeks::interval), epoch(span::interval) from '{csv}'").fetchall()
    assert spans[0] == (-604_800, pytest.approx(0, abs=1e-5))


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_a_pandas_store(path, layout, monkeypatch):
    monkeypatch.setattr("hyperslab._integrations.pandas.search._BATCH_BYTES", 500)
    times = pd.date_range("2026-01-01", periods=50, freq="h", tz="Europe/Paris", name="when")
    frame = pd.DataFrame({"n": np.arange(50), "word": ["a", None] * 25, "size": ["S", "L"] * 25}, times)
    frame = frame.astype({"size": "category"}) if layout == "table" else frame
    frame.to_hdf(path, key="shop/orders", format=layout)

    def query(*words):
        return CliRunner().invoke(main, ["query", str(path), "shop/orders", *map(str, words)]).output

    [row] = json.loads(query("n % 40 == 1 and size == 'L' and when < '2026-01-02T00:00Z'", "--json"))
    assert pd.Timestamp(row.pop("when")) == times[1]
    assert row == {"n": 1, "word": None, "size": "L"}
    assert query("word == 'a'").endswith("(the first 20 of 25 rows)\n")
    assert query("True", "--csv", "-c", "size,word", "-n", 2) == "size,word\nS,a\nL,\n"
    assert "nearest is 'word'" in query("wrod == 'a'")
    assert query("n > 29", "-o", path.with_suffix(".parquet")) == ""
    found = pd.read_parquet(path.with_suffix(".parquet")).set_index("when")
    assert found.astype(object).fillna("").equals(frame[30:].astype(object).fillna(""))
