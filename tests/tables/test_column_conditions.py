"""Long decimals against Python's own, times around a change of the clocks, and habits from SQL."""

import operator
from decimal import Decimal

import hyperslab as hs
import pytest

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")

TESTS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt"}


@pytest.fixture
def f(tmp_path):
    with hs.File(tmp_path / "t.h5", "w", sync=False) as file:
        yield file


@pytest.mark.parametrize("index", [None, "sorted", "minmax"])
@pytest.mark.parametrize("kind", [pa.decimal128(38, 18), pa.decimal256(60, 18)])
def test_long_decimals(f, kind, index):
    texts = ["0.07", "0", "-1e-18", None, "65000.25", "-65000.25", "9" * 20, "-" + "9" * 20, "256e-18"]
    values = [text and Decimal(text) for text in texts]
    rows = pa.table({"a": pa.array(values, kind), "b": pa.array(values[::-1], kind)})
    t = f.create_table("t", rows[:4])
    if index:
        t.create_index("a", index)
    t.append(rows[4:])

    def matching(test, others):
        pairs = enumerate(zip(values, others, strict=True))
        return [row for row, pair in pairs if None not in pair and getattr(operator, test)(*pair)]

    beyond = map(Decimal, ["1e-19", "-1e-19", "-1e-70", "2e20", "-2e20", "1e80", "-1e80", "65000"])
    for symbol, test in TESTS.items():
        assert t.get_where_list(f"a {symbol} b").tolist() == matching(test, values[::-1])
    for bound in [*filter(None, values), *beyond, 0]:
        for symbol, test in TESTS.items():
            assert t.get_where_list(f"a {symbol} v", {"v": bound}).tolist() == matching(test, [bound] * 9)
    assert t.get_where_list("a in [0.07, 65000.25, 1e-30]").tolist() == [0, 4]
    assert t.get_where_list("not 0 <= a").tolist() == [2, 5, 7]
    assert t.read_sorted("a", field="a").tolist() == [*sorted(it for it in values if it is not None), None]
    with pytest.raises(TypeError, match="more than 18 digits"):
        t.count_where("a * 2 > 1")


def test_decimals_in_a_version(f):
    with hs.VersionedHDF5File(f).stage_version("one") as version:
        t = version.create_table("t", pd.DataFrame({"price": [Decimal("1.50"), None, Decimal("2.25")]}))
        assert t.get_where_list("price > 2").tolist() == [2]


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_stretches_of_time(f, layout):
    times = pd.date_range("2023-12-31", "2024-11-04", freq="59min", tz="America/New_York")
    edges = pd.to_datetime(["2024-03-10 06:59:59Z", "2024-11-03 04:59:59Z"]).tz_convert(times.tz)
    times = times.append(edges)
    t = f.create_table("t", pd.DataFrame({"t": times, "wall": times.tz_localize(None)}), layout=layout)
    for text in ("2024-03-10 01:59", "2024-03-10 01:59:59", "2024-11-03 00:59", "2024", "2023"):
        assert t.count_where(f"t in '{text}'") == times.astype(str).str.startswith(text).sum() > 0
    assert t.count_where("t == '2024'") == (times.year == 2024).sum()
    assert t.count_where("t > '2024-06-01 12:00 UTC'") == (times > "2024-06-01 12:00Z").sum()
    for mixed in ("t == wall", "t - wall > '1h'", "wall + '1h' < t"):
        with pytest.raises(TypeError, match="America/New_York, and the other has no zone"):
            t.count_where(mixed)


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("s == None", "is null"),
        ("s in ['a', null]", "is null"),
        ("n > 0 AND n < 2", "'and' in lower case"),
        ("n BETWEEN 1 AND 2", "1 <= x <= 9"),
        ("s like 'a%'", "startswith"),
        ("n <> 1", "'!='"),
    ],
)
def test_sql_gets_advice(f, condition, advice):
    with pytest.raises(SyntaxError, match=advice):
        f.create_table("t", pa.table({"s": ["a"], "n": [1]})).count_where(condition)
