"""`hyperslab import`."""

import gzip

import hyperslab as hs
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from support import oracles

CLEAN = 'id,town,price,day\n1,Köln,1234.5,2026-02-01\n2,"a, b",,2026-02-03\n'


@pytest.fixture
def load(path):
    oracles.package("duckdb")

    def run(content, *options, name="it's [1].csv"):
        source = path.with_name(name)
        if content is not None:
            source.write_bytes(content.encode() if isinstance(content, str) else content)
        result = CliRunner().invoke(
            main, ["import", str(source), str(path), "t", *options], catch_exceptions=False
        )
        if result.exit_code:
            [message] = result.stderr.splitlines()
            return message
        with hs.File(path) as file:
            return file["t"].to_pandas()

    return run


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, []),
        ("\ufeff" + CLEAN.replace("\n", ",\r\n") + ",,,,\r\n", []),
        (CLEAN.encode("cp1252"), ["--encoding", "cp1252"]),
        (CLEAN.encode("utf-16"), ["--encoding", "utf-16"]),
        ("Prices,,,\n" + CLEAN, ["--skip", "1"]),
        ("Prices\n\n" + CLEAN, ["--skip", "2"]),
        (CLEAN.replace(",,", ",#N/A,"), ["--missing", "#N/A"]),
        (
            CLEAN.replace("2026-02-01", "01/02/2026").replace("2026-02-03", "03/02/2026"),
            ["--date-format", "%d/%m/%Y"],
        ),
        ("id;town;price;day\n1;Köln;1.234,5;2026-02-01\n2;a, b;;2026-02-03\n", ["--thousands", "."]),
    ],
)
def test_a_spreadsheets_file_gives_the_same_table_or_names_the_option(load, path, content, options):
    if options:
        assert options[0] in load(content)
        assert not path.exists()
    frame = load(content, *options)
    assert (frame["id"].tolist(), frame["town"].tolist()) == ([1, 2], ["Köln", "a, b"])
    assert (frame["price"][0], pd.isna(frame["price"][1]), frame.shape) == (1234.5, True, (2, 4))
    assert list(map(pd.Timestamp, frame["day"])) == [pd.Timestamp(2026, 2, 1), pd.Timestamp(2026, 2, 3)]


def test_a_compressed_file_is_read(load):
    assert load(gzip.compress(CLEAN.encode()), name="in.csv.gz")["town"].tolist() == ["Köln", "a, b"]


def test_no_row_or_digit_is_lost(load):
    frame = load(
        "zip,sex,big,at\n007,F,18446744073709551615,2026-01-01 00:00:00.123456789\n"
        "012,F,1,2026-01-01 00:00:00\n"
    )
    assert frame.iloc[0].tolist() == ["007", "F", 2**64 - 1, pd.Timestamp("2026-01-01 00:00:00.123456789")]
    assert load("zip,sex,big,at\n123,#,2,2026-01-02\n")["zip"].tolist() == ["007", "012", "123"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b,c\n1,2,3\n4,5,6,7\n6,7,8,9\n1,2,3,4\n", "number of cells"),
        ("a,b\n1,2\n#3\n4,5\n", "number of cells"),
        ("a;b\nx;1.234\ny;2\n", "--thousands"),
        ("1,0.5\n2,1.5\n", "must name the columns"),
        ("a\tb\r\n1\té\r\n2\tü\r\n".encode("utf-16"), "--encoding"),
        ("a,net cost\nx,$5.00\ny,$3.00\n", "without units or totals"),
        ("day;net cost\n01.02.2026;1,5\n03.02.2026;2,5\n", "--text 'net cost'"),
        ("day,n\n01.02.2026,1\n03.02.2026,2\n", "'%d.%m.%Y' or '%m.%d.%Y'"),
        (b"PK\x03\x04\x14\x00\xff", "save the sheet as CSV"),
        ("", "empty"),
        (b"PAR1 and no more", "Parquet"),
    ],
)
def test_what_could_be_misread_is_refused(load, content, cause):
    assert cause in load(content)


def test_parquet_is_appended_whole_or_not_at_all(load, path, monkeypatch):
    monkeypatch.setattr("hyperslab._integrations.table_files._BATCH_VALUES", 60)
    times = pd.date_range("2026-01-01", periods=99, freq="1001ns", tz="Asia/Tokyo")
    frame = pd.DataFrame({"n": np.arange(99, dtype="i1"), "at": times, "word": ["é", "", "c"] * 33})
    for part in (frame, frame.assign(n=np.arange(99) + 30), frame):
        part.to_parquet(path.with_name("in.parquet"))
        found = load(None, name="in.parquet")
        assert part is frame or "128" in found
    pd.testing.assert_frame_equal(found, pd.concat([frame, frame], ignore_index=True))
