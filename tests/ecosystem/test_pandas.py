import datetime
import fractions
import pickle

import h5py
import hyperslab as hs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import corpus, oracles

pytestmark = pytest.mark.filterwarnings("ignore")
COUNT = 12
DAYS = pd.date_range("2020-01-01", periods=COUNT)
WORDS = ["a", "é", None, "", "nan", "it's a=b & c"] * 2
MIXED = pd.DataFrame(
    {
        "i": np.arange(COUNT) - 3,
        "x": np.where(np.arange(COUNT) == 4, np.nan, np.arange(COUNT) / 10),
        "s": WORDS,
        "j": np.arange(COUNT) * 2,
        "f": np.arange(COUNT, dtype="f4") / 10,
        "u": np.arange(COUNT, dtype="u1"),
        "b": np.arange(COUNT) % 3 == 0,
        "t": DAYS.where(DAYS.day != 3),
        # pandas 2 takes the ticks of any unit for nanoseconds, if they have a zone.
        "z": DAYS.tz_localize("Europe/Paris").as_unit("ns" if pd.__version__.startswith("2.") else "s"),
        "d": pd.to_timedelta(np.arange(COUNT), "h"),
    },
    DAYS.rename("day"),
)
CATEGORIES = pd.Categorical(["lo", "hi", None] * 4, ["lo", "mid", "hi"], ordered=True)
MANY = [np.nan, 0.2, *range(40)]
NUMBERS = pd.DataFrame({"a": np.arange(COUNT), "b": 0.5})
INDEXES = {
    "text": pd.Index(WORDS, name="words."),
    "float": pd.Index(np.arange(COUNT) / 2),
    "bool": pd.Index([True, False] * 6),
    "unsigned": pd.Index(np.arange(COUNT, dtype="u8")),
    "zone": pd.date_range("2020", periods=COUNT, freq="2h", tz="US/Eastern"),
    "utc": pd.date_range("2020", periods=COUNT, freq="B", tz="UTC", unit="ns"),
    "dateutil": DAYS.tz_localize("dateutil/Asia/Tokyo"),
    "duration": pd.timedelta_range(0, periods=COUNT, freq="s"),
    "period": pd.period_range("2020-01", periods=COUNT, freq="M"),
    "category": pd.CategoricalIndex(CATEGORIES, name="c"),
    "multi": pd.MultiIndex.from_product([["p", "q"], DAYS[:6]], names=["k", "when"]),
    "unnamed_multi": pd.MultiIndex.from_product([[1, 2], list("abcdef")]),
}
BOTH = {
    "mixed": MIXED,
    "periods": pd.DataFrame({"p": INDEXES["period"]}),
    "complex": NUMBERS * 1j,
    "number_labels": pd.DataFrame(np.eye(3)).rename_axis(columns="n"),
    "time_labels": pd.DataFrame(np.eye(2), columns=DAYS[:2].tolist()),
    "multi_labels": NUMBERS.set_axis(
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2)], names=["m", None]), axis=1
    ),
    "two_times": MIXED[["t", "z"]].assign(t2=MIXED.t, s=MIXED.s, s2="x"),
    "nullable_text": pd.Series(WORDS, dtype="string"),
    "unnamed": pd.Series([1.5, 2]),
    "multi_series": pd.Series(range(COUNT), INDEXES["multi"], name="v"),
    **{f"series_{name}": MIXED[name] for name in "isbtzd"},
    **{f"index_{name}": NUMBERS.set_axis(index) for name, index in INDEXES.items()},
}
FIXED = {
    "dates": NUMBERS.set_axis(DAYS.date),
    "no_rows": NUMBERS[:0],
    "no_columns": MIXED[[]],
    "nothing": pd.DataFrame(),
    "empty_series": pd.Series([], dtype="f4"),
    "objects": pd.DataFrame({"o": [1, "a", None, DAYS[0], datetime.date(2020, 1, 1), [1]], "p": b"x"}),
    "sets": pd.Series([{1}, frozenset("a"), set()]),
    "wide": pd.DataFrame(np.arange(600).reshape(3, 200)).astype({7: "f4", 100: str}),
    "object_text": pd.DataFrame({"o": ["a", "b"]}, dtype=object),
    "object_series": pd.Series(["a", "b"], dtype=object),
}
TABLE = {
    "categories": pd.DataFrame(
        {"c": CATEGORIES, "n": pd.Categorical([1, 2] * 6), "e": pd.Categorical([np.nan] * 12)}
    ),
    "repeated_labels": pd.DataFrame(np.arange(6).reshape(2, 3), columns=["a", "b", "a"]),
}
CASES = {
    **{f"fixed_{name}": (value, {}) for name, value in (BOTH | FIXED).items()},
    **{f"table_{name}": (value, {"format": "table"}) for name, value in (BOTH | TABLE).items()},
    "data_columns": (
        MIXED,
        {"format": "table", "data_columns": True, "complib": "blosc:zstd", "complevel": 1},
    ),
    "latin": (MIXED, {"format": "table", "encoding": "latin-1", "nan_rep": "?"}),
    # With PyTables 3.12, pandas cannot compress times in this format.
    "compressed": (MIXED.drop(columns=["t", "z", "d"]), {"complib": "zlib", "complevel": 1}),
}


def assert_equal(ours, theirs):
    check = (
        pd.testing.assert_frame_equal if isinstance(theirs, pd.DataFrame) else pd.testing.assert_series_equal
    )
    check(ours, theirs, check_exact=True)


def assert_like_pandas(path, key=None, **options):
    ours, theirs = hs.read_hdf(path, key, **options), pd.read_hdf(path, key, **options)
    if getattr(theirs.index, "tz", None) and theirs.index.freq is None:  # pandas 3 drops most of these.
        theirs.index.freq = ours.index.freq
    assert_equal(ours, theirs)


# pandas 2 cannot write these, or misreads them.
NEWER = {
    *(
        "fixed_periods",
        "fixed_nullable_text",
        "fixed_multi_series",
        "fixed_index_text",
        "fixed_index_category",
    ),
    *("fixed_index_multi", "fixed_index_unnamed_multi", "table_periods", "table_nullable_text"),
    *("table_index_text", "table_index_duration", "table_index_category"),
    *("i != [1, 2]", "s != ['a', '']", "c == 'hi'", "c == 'other'", "c = ['lo', 'hi']", "t < '2020-01-06'"),
}


def marked(cases):
    return [pytest.param(it, marks=oracles.needs("pandas", 3) if str(it) in NEWER else ()) for it in cases]


@pytest.mark.parametrize("name", marked(CASES))
def test_equal_to_pandas(path, name):
    value, options = CASES[name]
    value.to_hdf(path, key="a/b", index=False, **options)
    assert_like_pandas(path)
    assert_like_pandas(path, "a/b", start=1, stop=-1)


@pytest.mark.parametrize(
    ("value", "format", "where", "rows"),
    [
        (NUMBERS.set_axis(DAYS.date), "table", None, slice(None)),
        (pd.Series([1, 2, 3], [1, "a", (2, 3)], name=("a", 1)), "fixed", None, slice(1, None)),
        (MIXED[:0], "fixed", None, slice(None)),
        (pd.DataFrame({"x": [np.inf, 1]}), "table", "x < inf", slice(1, None)),
        (pd.DataFrame({"s": ["a", "b", "é"]}), "table", "s > 'a'", slice(1, None)),
    ],
)
def test_what_pandas_misreads_equals_what_it_wrote(path, value, format, where, rows):
    value.to_hdf(path, key="k", format=format, data_columns=True if where else None)
    start = None if where else rows.start
    assert_equal(hs.read_hdf(path, where=where, start=start), value.iloc[rows])


@pytest.fixture(scope="module")
def searchable(tmp_path_factory):
    path = tmp_path_factory.mktemp("pandas") / "store.h5"
    frame = MIXED.assign(c=CATEGORIES, rest=1.0)
    frame.to_hdf(path, key="t", format="table", data_columns=list(frame)[:-1], index=False)
    BOTH["index_multi"].to_hdf(path, key="multi", format="table")
    MIXED.to_hdf(path, key="fixed")
    return path


@pytest.mark.parametrize(
    "where",
    marked(
        [
            *(
                "i > 2 & x < 0.9",
                "i = 1 | i == 3",
                "i >= 1.5",
                "i != [1, 2]",
                "i in [1, -2]",
                "i == '3'",
                "u < 300",
            ),
            *(
                "x != 0.2",
                "b == True",
                "b = false",
                "s == 'é'",
                "s = a",
            ),
            *(
                's == "it\'s a=b & c"',
                "s != ['a', '']",
                "c == 'hi'",
                "c > 'lo'",
                "c == 'other'",
                "c = ['lo', 'hi']",
            ),
            *(
                "index > '2020-01-05'",
                "index <= 20200104",
                "t < '2020-01-06'",
                "t != '2020-01-02'",
                "d > '3h'",
                "d < 7200",
            ),
            *("z >= Timestamp('2020-01-04')", "z < '2020-01-04 00:00+01:00'"),
            *("columns = ['x', 'i'] & i > 0", "columns != 's'", "i > 100", f"j = {list(range(6, 50))}"),
            *("i > MIXED.i.size", "index > DAYS[3]", "index > date(2020, 1, 4)", "~(columns = ['x', 'i'])"),
            *("x = MANY", "x != MANY"),
            *([], ["i > 0", ["x < 0.7"]], np.array(["i > 0"])),
            *(["i > 0", "x < 0.7"], [5, 1], np.arange(COUNT) % 2 == 0),
        ]
    ),
    ids=str,
)
def test_where(searchable, where):
    assert_like_pandas(searchable, "t", where=where)


TERMS = st.builds(
    "{} {} {}".format,
    st.sampled_from("ijxfu"),
    st.sampled_from(["<", "<=", "==", "!=", ">", ">="]),
    st.integers(-4, 12) | st.integers(0, 20).map(lambda n: n / 10),
)


@settings(max_examples=30)
@given(
    st.recursive(
        TERMS, lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("&|"), inner), max_leaves=4
    )
)
def test_random_conditions(searchable, where):
    with pd.option_context("compute.use_numexpr", False):  # numexpr has no unsigned bytes.
        expected = MIXED.query(where)["j"].tolist()
    assert hs.read_hdf(searchable, "t", where=where, columns=["j"])["j"].tolist() == expected


def test_columns_rows_and_variables(searchable):
    assert_like_pandas(searchable, "t", columns=["rest", "s", "absent", "i"], where="i > 0", start=2, stop=9)
    assert_like_pandas(searchable, "multi", columns=["b"], where="k == 'q' & when > '2020-01-02'")
    low, days = 4, DAYS[5:10]
    with hs.File(searchable) as file:
        found = hs.read_hdf(file, "t", where="i > low & index = days & ~(i == 6)")
    assert found["i"].tolist() == [i for i in MIXED["i"][days] if i > low and i != 6] == [5]


@pytest.mark.parametrize(
    ("key", "options", "error", "message"),
    [
        (None, {}, ValueError, "fixed, multi, t"),
        ("absent", {}, KeyError, "absent"),
        ("fixed/axis0", {}, TypeError, "not a DataFrame"),
        ("fixed", {"columns": ["i"]}, TypeError, "fixed format"),
        ("t", {"where": "rest > 0"}, ValueError, "not an axis or a data column"),
        ("t", {"where": "i > print(1)"}, ValueError, "cannot evaluate"),
        ("t", {"where": "i > 1 | columns = ['i']"}, ValueError, "joined to the rest"),
        ("t", {"where": "i > MIXED.__class__"}, ValueError, "cannot evaluate"),
        ("t", {"where": "i > MIXED.absent"}, ValueError, "does not exist"),
        ("t", {"where": "i < Timestamp('2020')"}, TypeError, "Cannot compare"),
        ("t", {"where": "i >"}, SyntaxError, "syntax"),
        ("t", {"where": "s == c"}, ValueError, "two columns"),
        ("t", {"where": "s > 1"}, TypeError, "Cannot compare"),
        ("t", {"where": [COUNT]}, ValueError, "row numbers"),
    ],
)
def test_errors(searchable, key, options, error, message):
    with pytest.raises(error, match=message):
        hs.read_hdf(searchable, key, **options)


@oracles.needs("pandas", 3)
def test_periods_compare_only_with_their_own_frequency(path):
    frame = NUMBERS.set_axis(INDEXES["period"]).assign(p=INDEXES["period"])
    frame.to_hdf(path, key="k", format="table", data_columns=True, index=False)
    month, day = pd.Period("2020-10"), pd.Period("2020-10-01")
    for name in ("index", "p"):
        assert_equal(hs.read_hdf(path, where=f"{name} > month"), frame[frame.p > month])
        with pytest.raises(TypeError, match=rf"period\[M\] column {name} with Period\('{day}'"):
            hs.read_hdf(path, where=f"{name} > day")


@pytest.mark.parametrize("format", ["fixed", "table"])
def test_results_can_be_changed(path, format):
    for name in MIXED:
        MIXED[name].to_hdf(path, key=name, format=format, index=False)
        series = hs.read_hdf(path, name)
        series.iloc[0] = series.iloc[1]
        assert series.iloc[0] == MIXED[name].iloc[1]


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("format", ["fixed", "table"])
def test_a_wide_frame_is_not_fragmented(path, format):
    pd.DataFrame(np.eye(200)).to_hdf(path, key="k", format=format, index=False)
    frame = hs.read_hdf(path)
    frame[200] = 1
    assert frame.to_numpy().sum() == 400


def test_pickled_code_is_refused(path):
    pd.Series([fractions.Fraction(1, 3)]).to_hdf(path, key="values")
    NUMBERS.to_hdf(path, key="attribute", format="table")
    with h5py.File(path, "r+") as file:
        file["attribute"].attrs["info"] = np.bytes_(pickle.dumps(fractions.Fraction(1, 3), 0))
    for key in ("values", "attribute"):
        with pytest.raises(ValueError, match=r"pickled code \(fractions\.Fraction\)"):
            hs.read_hdf(path, key)


@corpus.needs_corpus
@pytest.mark.parametrize(
    ("name", "key"), [("pytables_native", "detector/readout"), ("pytables_native2", "detector")]
)
def test_tables_that_pandas_did_not_write(name, key):
    assert_like_pandas(corpus.ROOT / "pandas" / f"{name}.h5", key)


def legacy_frames():
    """pandas 3 no longer reads these files of its own. pandas 2.1 gives these values, or h5dump does."""
    moments = {"A": pd.Timestamp("2013-01-02", tz="US/Eastern"), "B": pd.Timestamp("2013-06-03", tz="CET")}
    days = pd.PeriodIndex(["2015-01-01", "2015-01-02", "2015-01-05"], freq="B")
    return {
        "legacy_table_fixed_py2": pd.DataFrame(
            [[1, 2, 3, "D"]], pd.Index(["ABC"], name="INDEX_NAME"), list("ABCD")
        ),
        "legacy_table_fixed_datetime_py2": pd.DataFrame(
            {"A": pd.Timestamp("2020-02-06T18:00").as_unit("ns")}, ["date"]
        ),
        "periodindex_0.20.1_x86_64_darwin_2.7.13": pd.DataFrame({0: [1.0, 2, 3]}, days),
        "datetimetz_object": pd.DataFrame(
            {name: time.as_unit("ns") for name, time in moments.items()}, range(5)
        ),
    }


@corpus.needs_corpus
def test_legacy_files():
    for name, expected in legacy_frames().items():
        assert_equal(hs.read_hdf(corpus.ROOT / "pandas" / f"{name}.h5"), expected)
