"""Times and durations are stored and handed on exactly, or refused."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

WRITES = {
    "tuple": lambda table, value: table.append([(value, 1)]),
    "list": lambda table, value: table.append({"t": [value], "n": [1]}),
    "rows": lambda table, value: table.modify_rows(0, rows=[[value, 1]]),
    "column": lambda table, value: table.modify_column(0, column=[value], colname="t"),
    "field": lambda table, value: table.__setitem__((0, "t"), value),
    "row": lambda table, value: table.__setitem__(0, (value, 1)),
}
TICK = "2024-01-02T09:30:00.123456789"


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_written_time_without_a_zone_is_in_the_columns(file, write, layout):
    noon = pd.Timestamp("2024-07-05 12:00", tz="America/New_York")
    frame = pd.DataFrame({"t": [noon - pd.Timedelta(days=200)], "n": [0]})
    local = [noon.tz_localize(None), datetime.datetime(2024, 7, 5, 12), "2024-07-05 12:00"]
    for number, value in enumerate([*local, noon.tz_convert("Asia/Tokyo"), np.datetime64("2024-07-05T16")]):
        write(table := file.create_table(f"t{number}", frame, layout=layout), value)
        assert table.to_pandas()["t"].iloc[-1] == noon
    with pytest.raises(ValueError, match="2024-11-03"):
        write(table, datetime.datetime(2024, 11, 3, 1, 30))


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_every_kind_of_time_is_stored_exactly(file, write):
    east = datetime.timezone(datetime.timedelta(hours=1))
    for kind, value, expected in [
        ("M8[ns]", pd.Timestamp(TICK), TICK),
        ("M8[ns]", pd.Timestamp(TICK + "+01:00"), TICK.replace("T09", "T08")),
        ("M8[ns]", TICK, TICK),
        (">M8[ms]", datetime.datetime(2024, 1, 1, 1, tzinfo=east), "2024-01-01"),
        ("M8[s]", datetime.date(3000, 1, 1), "3000-01-01"),
        ("m8[ns]", pd.Timedelta(-1), -1),
        ("m8[ps]", np.timedelta64(3, "ns"), 3000),
        ("m8[h]", datetime.timedelta(days=2), 48),
        *((kind, missing, "NaT") for kind in ("M8[s]", "m8[s]") for missing in (None, pd.NaT, pd.NA, np.nan)),
    ]:
        table = file.create_table(None, np.ones(1, [("t", kind), ("n", "i4")]))
        write(table, value)
        np.testing.assert_array_equal(table.col("t")[-1], np.array(expected, kind.lstrip(">")))


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_what_would_change_is_refused(file, write):
    for kind, value in [
        ("M8[us]", pd.Timestamp(TICK)),
        ("m8[us]", pd.Timedelta(1)),
        ("M8[D]", datetime.datetime(2024, 1, 1, 12)),
        ("M8[ns]", datetime.date(3000, 1, 1)),
        ("M8[ns]", TICK.replace("2024", "3000")),
        ("m8[us]", datetime.timedelta.max),
        ("m8[s]", np.timedelta64(1, "M")),
        ("M8[s]", np.timedelta64(1, "s")),
        ("m8[s]", np.datetime64(1, "s")),
        *(
            (kind, number)
            for kind in ("M8[s]", "m8[s]")
            for number in (5, 5.0, np.int64(5), True, "20240101")
        ),
        *(
            (kind, time)
            for kind in ("i8", "f8")
            for time in (np.datetime64(5, "ns"), np.timedelta64(5, "ns"))
        ),
    ]:
        rows = np.ones(1, [("t", kind), ("n", "i4")])
        table = file.create_table(None, rows)
        with pytest.raises((TypeError, ValueError, OverflowError)):
            write(table, value)
        assert table.read().tobytes() == rows.tobytes(), (kind, value)


def test_datasets_and_mixed_units(file):
    dataset = file.create_dataset("d", (0, 2), "M8[ns]", maxshape=(None, 2))
    pair = np.array([TICK, "NaT"], "M8[ns]")
    dataset.append([pair, [pd.Timestamp(TICK), None]])
    for wrong in [np.array([1, 2]), [np.datetime64("3000"), pair[0]]]:
        with pytest.raises((TypeError, ValueError)):
            dataset.append(wrong)
    np.testing.assert_array_equal(dataset[:], [pair, pair])
    with pytest.raises(ValueError, match="would change"):
        file["mixed"] = [np.datetime64("3000"), pair[0]]
    table = file.create_table("t", [("pair", "M8[ns]", (2,)), ("t", "M8[ns]")], [(pair, pair[0])])
    table.append(list(table))
    np.testing.assert_array_equal(table.col("pair"), [pair, pair])


@pytest.mark.parametrize("kind", ["M8[Y]", "M8[W]", "M8[10ms]", "m8[D]", "m8[7us]", "m8[ps]", ">m8[s]"])
def test_any_unit_reaches_pandas_and_arrow(file, kind):
    times = np.array([-3000, 2000, "NaT"], kind.replace("M", "m")).astype("i8").astype(kind)
    table = file.create_table("t", {"t": times})
    np.testing.assert_array_equal(table.to_pandas()["t"].to_numpy(), times)
    np.testing.assert_array_equal(pa.table(table)["t"].to_numpy(), times)


@pytest.mark.parametrize(
    "times", [np.array([1], "m8[ps]"), np.array([1], "m8[M]"), np.array([2**60], "M8[D]")]
)
def test_a_time_that_they_cannot_hold_is_refused(file, times):
    table = file.create_table("t", {"odd": times})
    for export in (table.to_pandas, lambda: pa.table(table)):
        with pytest.raises((TypeError, ValueError), match="odd"):
            export()


@pytest.fixture(params=["rows", "columns"])
def zoned(request, file):
    times = pd.date_range("2024-11-02", periods=96, freq="30min", tz="America/New_York")
    frame = pd.DataFrame({"plain": times.tz_localize(None), "local": times, "utc": times.tz_convert("UTC")})
    return file.create_table("t", frame, layout=request.param), frame


@pytest.mark.parametrize("zone", ["Z", "-05:00", "+0530", "-04", "+00:00"])
@pytest.mark.parametrize("time", ["2024-11-03T06:00", "2024-11-02 23:59:59.5"])
def test_text_with_a_zone_finds_the_rows_that_pandas_does(zoned, time, zone):
    table, frame = zoned
    assert table.count_where(f"local >= '{time}{zone}'") == (frame["local"] >= time + zone).sum()


def test_text_without_a_zone_is_in_the_columns(zoned):
    table, frame = zoned
    time = "2024-11-03 12:00"
    for column in "plain", "utc":
        assert table.count_where(f"{column} < time", {"time": time}) == (frame[column] < time).sum()
    assert table.count_where("time > local", {"time": time}) == (frame["local"] < time).sum()
    with pytest.raises(TypeError, match="comes twice in America/New_York"):
        table.count_where("local < '2024-11-03 01:30'")
    for zone in "+24:00", "+5", "Z1", "-05:60":
        with pytest.raises(TypeError, match="a time is written"):
            table.count_where(f"local < '{time}{zone}'")
