"""`read_hdf(where=)` gives the rows that the same comparison gives in memory."""

import hyperslab as hs
import numpy as np
import pandas as pd
import pytest
from support import oracles
from support.tables import COMPARISONS

pytestmark = pytest.mark.filterwarnings("ignore")
TIMES = pd.to_datetime(["1969-12-31 23:59:59", "2020-03-29 00:00:00", "2020-03-29 00:00:02", None]).as_unit(
    "s"
)
INSTANTS = [*TIMES, pd.Timestamp("1969-12-31 23:59:59.5"), pd.Timestamp("2020-03-29 00:00:00.000000001")]
SPANS = pd.to_timedelta([-1, 0, 2, None], unit="s").as_unit("s")
FAR = pd.Timestamp("3000-01-01")
# The values that a column draws from, and those that it is compared with.
COLUMNS = {
    "whole": ([-1, 0, 2**53, 2**53 + 1], [0, -0.5, 2**53 + 1, 2.0**53, 2**64, np.nan, np.inf]),
    "byte": (np.array([0, 1, 255], "u1"), [-1, 1, 254.5, 256]),
    "single": (
        np.array([0.1, 0.3, 2**24, np.nan], "f4"),
        [0.1, 0.3, np.float64(0.1), np.float32(0.3), 2**24 + 1, np.nan],
    ),
    "flag": ([True, False], [True, False, 1, 2, 0.5]),
    "text": (["", "a", "ab", "é", "nan", None], ["", "a", "b", "nan", "z", "é", "a" * 9]),
    "grade": (pd.Categorical(["lo", "hi", None], ["lo", "mid", "hi"], ordered=True), ["lo", "mid", "hi"]),
    "time": (TIMES, [*INSTANTS, FAR, "2020-03-29", "2020-03-29 00:00:01.5"]),
    "fine": (TIMES.as_unit("ns"), [*INSTANTS, FAR]),
    "zoned": (
        TIMES.tz_localize("Asia/Tokyo"),
        [*TIMES.tz_localize("Asia/Tokyo"), "2020-03-29", "2020-03-28 15:00:01Z"],
    ),
    "span": (SPANS, [*SPANS, pd.Timedelta(-1), pd.Timedelta(1), "1500ms"]),
    "month": (
        pd.PeriodIndex(["2020-01", "2020-03", None], freq="M"),
        [pd.Period("2020-02"), "2020-03", pd.NaT],
    ),
}


@pytest.fixture(params=[pytest.param("pandas", marks=oracles.needs("pandas", 3)), "hyperslab"])
def stored(request, path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            name: pd.Series(values).sample(60, replace=True, random_state=random).array
            for name, (values, _) in COLUMNS.items()
        }
    )
    frame["row"] = range(len(frame))
    if request.param == "pandas":
        frame.to_hdf(path, key="t", format="table", data_columns=True, index=False)
    else:
        frame = frame.drop(columns="month").fillna({"text": "nan", "grade": "mid"})
        with hs.File(path, "w") as file:
            file.create_table("t", frame)
    with hs.File(path) as file:
        yield file, frame


@oracles.needs("numpy", 2)
def test_random_conditions(stored):
    file, frame = stored
    random, names = np.random.default_rng(1), [name for name in COLUMNS if name in frame]

    def pick(choices):
        return choices[random.integers(len(choices))]

    def term(values):
        name, symbol = pick(names), pick([*COMPARISONS, "in", "not in"])
        if symbol in COMPARISONS:
            values.append(pick(COLUMNS[name][1]))
            mask = COMPARISONS[symbol](frame[name], values[-1])
        else:
            values.append(frame[name].sample(random.integers(3), random_state=random).tolist())
            mask = frame[name].isin(values[-1]) == (symbol == "in")
        text = f"({name} {symbol} values[{len(values) - 1}])"
        return (f"~{text}", ~mask) if random.random() < 0.2 else (text, mask)

    for _ in range(200):
        values = []
        (a, x), (b, y) = term(values), term(values)
        where, mask = pick([(a, x), (f"{a} & {b}", x & y), (f"{a} | {b}", x | y)])
        found = hs.read_hdf(file, "t", where=where, columns=["row"])
        assert found["row"].tolist() == frame["row"][mask].tolist(), (where, values)


def test_the_rows_have_the_values_and_types_that_were_written(stored):
    file, frame = stored
    found = hs.read_hdf(file, "t", where="text in ('a')").reset_index(drop=True)
    pd.testing.assert_frame_equal(found, frame[frame["text"] == "a"].reset_index(drop=True))


def test_text_is_not_ordered_by_bytes_that_sort_otherwise(path):
    frame = pd.DataFrame({"s": ["a", "€", "é"]})
    frame.to_hdf(path, key="t", format="table", data_columns=True, encoding="cp1252")
    assert hs.read_hdf(path, where="s > 'b' & s != 'é'")["s"].tolist() == ["€"]
    with pytest.raises(ValueError, match="order"):
        hs.read_hdf(path, where="s > 'é'")


@pytest.mark.parametrize("layout", ["fixed", "table"])
@pytest.mark.parametrize("freq", ["D", "B", "MS", "6h"])
def test_an_index_keeps_its_frequency_across_daylight_saving(path, layout, freq):
    frame = pd.DataFrame(
        {"n": range(9)}, pd.date_range("2020-03-27", periods=9, freq=freq, tz="Europe/Paris")
    )
    frame.to_hdf(path, key="t", format=layout)
    pd.testing.assert_frame_equal(hs.read_hdf(path, start=1), frame[1:], check_freq=True)
    if layout == "table":
        assert hs.read_hdf(path, where="index > frame.index[0]").index.freq == frame.index.freq
        assert hs.read_hdf(path, where=[0, 1, 3]).index.freq is None
