"""`to_hdf` writes what pandas reads, queries and appends to."""

import hyperslab as hs
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from support import oracles

pytest.importorskip("tables")
TIMES = pd.date_range("2024-03-30", periods=3, name="when")
FRAME = pd.DataFrame(
    {
        "n": [1, 2, 3],
        "x": [0.5, np.nan, 2],
        "text": ["é", None, ""],
        "y": [1.0, 2, 3],
        "flag": [True, False, True],
        "zoned": TIMES.tz_localize("Europe/Paris"),
        "span": pd.to_timedelta([1, None, 3], "s"),
        "grade": pd.Categorical(["hi", None, "lo"], ["lo", "hi"], ordered=True),
        "small": np.float32([1, 2, 3]),
    }
)
INDEXES = [
    pd.RangeIndex(3),
    TIMES,
    pd.DatetimeIndex(TIMES.tz_localize("Asia/Tokyo"), freq=None),
    pd.Index(["a", "bb", "c"], name="key"),
    pd.Index([0.5, 1, 2]),
    pd.period_range("2024", periods=3, freq="M"),
    pd.MultiIndex.from_arrays([["a", "a", "b"], TIMES], names=[None, "when"]),
]


@pytest.mark.parametrize("data_columns", [None, ["n", "text"], True])
@pytest.mark.parametrize("index", INDEXES, ids=lambda index: str(index.dtype))
def test_each_library_reads_and_appends_to_what_the_other_wrote(path, index, data_columns):
    frame = FRAME.set_axis(index)
    hs.to_hdf(frame, path, "a/ours", data_columns=data_columns)
    assert_frame_equal(pd.read_hdf(path, "a/ours"), frame)
    frame.to_hdf(path, key="theirs", format="table", data_columns=data_columns, index=["index"])
    for key in ("a/ours", "theirs"):
        hs.to_hdf(frame, path, key, append=True)
        frame.to_hdf(path, key=key, append=True, index=False)
        for read in (pd.read_hdf, hs.read_hdf):
            assert_frame_equal(read(path, key), pd.concat([frame] * 3))


@pytest.mark.parametrize(
    "where",
    [
        "n > 1",
        "text == 'é'",
        "index >= '2024-03-31' & flag == True",
        pytest.param("grade == 'lo'", marks=oracles.needs("pandas", 3)),
        "zoned < '2024-03-31'",
    ],
)
def test_pandas_queries_it(path, where):
    frame = FRAME.set_axis(TIMES)
    frame.to_hdf(path, key="theirs", format="table", data_columns=True, index=False)
    hs.to_hdf(frame, path, "ours", data_columns=True, compression="gzip")
    found = pd.read_hdf(path, "ours", where=where)
    assert 0 < len(found) < 3
    assert_frame_equal(found, pd.read_hdf(path, "theirs", where=where))


@pytest.mark.parametrize(
    "write",
    [
        hs.to_hdf,
        pytest.param(
            lambda frame, path, key, **more: frame.to_hdf(path, key=key, format="table", **more),
            marks=oracles.needs("pandas", 3),
        ),
    ],
)
def test_later_text_may_be_longer_or_missing(path, write):
    first, later = (
        pd.DataFrame({"s": ["nan"], "t": ["a"]}),
        pd.DataFrame({"s": [None, "much longer"], "t": ["bb", None]}),
    )
    write(first, path, "k", data_columns=["s"])
    hs.to_hdf(later, path, "k", append=True)
    assert_frame_equal(pd.read_hdf(path, "k"), pd.concat([first, later]))
    assert pd.read_hdf(path, "k", where="s == 'much longer'").index.tolist() == [1]


def test_a_series_replaces_what_had_its_key(path):
    hs.to_hdf(FRAME, path, "k")
    for series in (FRAME["x"], pd.Series(["a", "b"], [5, 3])):
        hs.to_hdf(series, path, "k")
        assert_series_equal(pd.read_hdf(path, "k"), series)


@pytest.mark.parametrize(
    "change",
    [
        {"n": 0.5},
        {"text": 1},
        {"text": "nan"},
        {"grade": "new"},
        {"zoned": pd.Timestamp("2024")},
        {"small": 0.1},
        {"x": "a"},
    ],
    ids=str,
)
def test_rows_that_do_not_fit_are_refused_by_their_column(path, change):
    hs.to_hdf(FRAME, path, "k")
    with pytest.raises((TypeError, ValueError), match=repr(*change)):
        hs.to_hdf(FRAME.assign(**change), path, "k", append=True)
    with pytest.raises(TypeError, match="'n'"):
        hs.to_hdf(FRAME.astype({"n": "Int64"}), path, "k")
    assert_frame_equal(pd.read_hdf(path, "k"), FRAME)
