"""What goes into a column table comes out of it, in pandas, Arrow and Polars, and h5py reads its columns."""

import datetime
from decimal import Decimal

import hyperslab as hs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")
h5py = pytest.importorskip("h5py")


@pytest.fixture
def f(tmp_path):
    with hs.File(tmp_path / "t.h5", "w", sync=False) as file:
        yield file


def objects(*items):
    return pd.Series(np.fromiter(items, object, len(items)), dtype=object)


TIMES = pd.date_range("2024-03-09 09:30", periods=3, freq="D")
SERIES = {
    **{
        kind: np.array([np.iinfo(kind).min, np.iinfo(kind).min + 1, np.iinfo(kind).max], kind)
        for kind in ("i1", "u1", "i8", "u8")
    },
    **{kind: np.array([-0.0, np.nan, np.inf], kind) for kind in ("f2", "f4", "f8", "c8", "c16")},
    **{f"M8[{unit}]": np.array([1, "NaT", -5], f"M8[{unit}]") for unit in ("s", "ms", "us", "ns")},
    **{f"m8[{unit}]": np.array([1, "NaT", -5], f"m8[{unit}]") for unit in ("s", "ns")},
    "bool": [True, False, True],
    "zone": TIMES.tz_localize("America/New_York").insert(1, pd.NaT)[:3],
    "offset": TIMES.tz_localize("+05:30"),
    "Int8": pd.array([-127, None, 127], "Int8"),
    "UInt64": pd.array([2**64 - 1, None, 0], "UInt64"),
    "Int64 without gaps": pd.array([1, 2, 3], "Int64"),
    "boolean": pd.array([True, None, False], "boolean"),
    "Float64": pd.arrays.FloatingArray(np.array([np.nan, 0, 1]), np.array([False, True, False])),
    "str": ["", None, "é\0"],
    "string": pd.array(["", None, "a"], "string"),
    "python string": pd.array(["", None, "a"], "string[python]"),
    "text objects": objects("", None, "a"),
    "text objects with NaN": objects("", np.nan, "a"),
    "no objects": objects(None, None, None),
    "bytes": objects(b"\xff\0", None, b""),
    "dates": objects(datetime.date(1, 1, 1), None, datetime.date(9999, 12, 31)),
    "clocks": objects(datetime.time(1, 2, 3, 4), None, datetime.time()),
    "timestamps": objects(pd.Timestamp("2024-01-01 00:00:00.000000001"), None, pd.Timestamp("2025")),
    "decimals": objects(Decimal("1.10"), None, Decimal("-12345678901234567890123.45")),
    "integer objects": objects(2**62 + 1, None, 1),
    "lists": objects([2**62 + 1, None], None, []),
    "lists of text": objects(["a", None, ""], [], None),
    "dicts": objects({"a": 1, "b": "x"}, None, {"a": None, "b": ""}),
    "ordered": pd.Categorical(["lo", None, "hi"], ["lo", "unused", "hi"], ordered=True),
    "number categories": pd.Categorical([3, None, 1], [3, 2, 1]),
    "time categories": pd.Categorical(TIMES.tz_localize("Asia/Tokyo")),
    "boolean categories": pd.Categorical([True, None, False]),
    "bins": pd.cut([1, 5, 99], [0, 2, 10]),
    "intervals": pd.arrays.IntervalArray.from_tuples([(0.0, 1.0), None, (1.0, 2.0)]),
    "periods": pd.PeriodIndex(["2024-01", None, "1960-05"], freq="M"),
    "arrow": pd.array([1, None, 3], "int16[pyarrow]"),
    "arrow text": pd.array(["a", None, ""], pd.ArrowDtype(pa.string())),
}


@pytest.mark.parametrize("name", SERIES)
def test_a_column_of_pandas(f, name):
    frame = pd.DataFrame({"x": SERIES[name]})
    table = f.create_table("t", frame)
    assert type(f["t"]) is hs.ColumnTable
    pd.testing.assert_frame_equal(table.to_pandas(), frame, check_exact=True)
    pd.testing.assert_frame_equal(table.to_pandas(0, 0), frame[:0])
    assert len(table.read()) == 3
    table.append(frame)
    table.modify_coordinates([4, 0], frame[::2].reset_index(drop=True))
    table.remove_row(1)
    expected = frame.iloc[[2, 2, 0, 0, 2]].reset_index(drop=True)
    pd.testing.assert_frame_equal(table.to_pandas(), expected, check_exact=True)


@pytest.mark.parametrize(
    "index",
    [
        TIMES.tz_localize("Europe/Paris").rename("when"),
        pd.Index(["b", "a", "b"]),
        pd.Index([0, 1, 2], name="x"),
        pd.Index([0, 1, 2], "int8"),
        pd.RangeIndex(5, 11, 2),
        pd.period_range("2024", periods=3, freq="Q"),
        pd.CategoricalIndex(["b", "a", "b"], name=7),
        pd.MultiIndex.from_arrays([["a", "a", "b"], TIMES], names=["k", None]),
    ],
    ids=str,
)
def test_the_index(f, index):
    frame = pd.DataFrame({"x": [1.5, 2, 3], "index": [4, 5, 6]}, index)
    table = f.create_table("t", frame)
    pd.testing.assert_frame_equal(table.to_pandas(), frame)
    pd.testing.assert_frame_equal(
        hs.read_hdf(f, where="index > 4", columns=["x"]),
        frame.loc[frame["index"] > 4, ["x"]],
        check_freq=False,
    )
    table.append(frame)
    pd.testing.assert_frame_equal(table.where("x > 1.5").to_pandas(), pd.concat([frame[1:]] * 2))
    found = table.to_pandas()
    found.iloc[0, 0] = 0


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index(["a/b", ".", "", "%2F", "CATEGORIES", "MASK", "a`b"], name="labels"),
        pd.RangeIndex(2),
        pd.Index([1, "a", None], object),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2)], names=["u", None]),
        pd.DatetimeIndex(["2024-01-01", "2024-03-05"], tz="Asia/Tokyo"),
    ],
    ids=str,
)
def test_the_labels_of_columns(f, labels):
    frame = pd.DataFrame(np.arange(2 * len(labels)).reshape(2, -1), columns=labels)
    pd.testing.assert_frame_equal(f.create_table("t", frame).to_pandas(), frame)


def integers(kind):
    limits = np.iinfo(kind.to_pandas_dtype())
    return st.sampled_from([limits.min, limits.min + 1, 0, limits.max])


TEXTS = st.sampled_from(["", "a", "a\0", "é" * 9, "x" * 300])
LEAVES = [
    *((kind, integers(kind)) for kind in (pa.int8(), pa.uint8(), pa.int32(), pa.uint64())),
    (pa.float32(), st.floats(width=32)),
    (pa.float64(), st.sampled_from([np.nan, -0.0, 9.969209968386869e36])),
    (pa.bool_(), st.booleans()),
    (pa.null(), st.none()),
    *((kind, TEXTS) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *((pa.dictionary(key, pa.string()), TEXTS) for key in (pa.int8(), pa.uint32())),
    (pa.binary(), st.binary(max_size=3)),
    (pa.binary(2), st.sampled_from([b"\0\0", b"\x80\x80", b"ab"])),
    (pa.timestamp("us", "Europe/Paris"), st.integers(-(10**15), 10**15)),
    *(
        (kind, st.integers(0, 80_000))
        for kind in (pa.date32(), pa.time32("s"), pa.time64("us"), pa.duration("ms"))
    ),
    (pa.decimal128(5, 2), st.decimals(-999, 999, places=2)),
    (pa.decimal128(38, 0), st.sampled_from([1, 1 - 2**63, 10**37]).map(Decimal)),
    (pa.decimal256(50, 1), st.sampled_from(["0.1", "-1e45"]).map(Decimal)),
]


def nullable(values):
    return st.none() | values


def nested(inner):
    def wrap(how, part):
        kind, values = part[0], nullable(part[1])
        return [
            (pa.list_(kind), st.lists(values, max_size=3)),
            (pa.large_list(kind), st.lists(values, max_size=3)),
            (pa.list_(kind, 2), st.lists(values, min_size=2, max_size=2)),
            (pa.struct({"a": kind, "b/": pa.int8()}), st.fixed_dictionaries({"a": values, "b/": st.just(1)})),
            (pa.map_(pa.string(), kind), st.lists(st.tuples(TEXTS, values), max_size=2)),
        ][how]

    return st.builds(wrap, st.integers(0, 4), inner)


@settings(max_examples=150)
@given(st.recursive(st.sampled_from(LEAVES), nested, max_leaves=3), st.data())
def test_generated_arrow_columns_through_changes(tmp_path_factory, part, data):
    kind, values = part

    def draw(count):
        """A slice, as that has an offset."""
        items = data.draw(st.lists(nullable(values), min_size=count + 1, max_size=count + 1))
        batch = pa.table({"x": pa.array(items, kind)[1:]})
        return batch, batch["x"].to_pylist()

    with hs.File(tmp_path_factory.getbasetemp() / "generated.h5", "w", sync=False) as file:
        batch, expected = draw(data.draw(st.integers(0, 4)))
        table = file.create_table("t", batch, chunks=3)
        for step in data.draw(st.lists(st.sampled_from(["append", "modify", "remove"]), max_size=4)):
            rows = data.draw(st.lists(st.integers(0, len(expected) - 1), max_size=3)) if expected else []
            batch, new = draw(4 if step == "append" else len(rows))
            if step == "append":
                table.append(batch)
                expected += new
            elif step == "modify":
                table.modify_coordinates(rows, batch)
                expected = [
                    dict(zip(rows, new, strict=True)).get(row, old) for row, old in enumerate(expected)
                ]
            else:
                assert table.remove_coordinates(rows) == len(set(rows))
                expected = [old for row, old in enumerate(expected) if row not in rows]
        found = pa.table(table)
        found.validate(full=True)
        assert found.schema == batch.schema
        assert repr(found["x"].to_pylist()) == repr(expected)
        assert table.get_where_list("x is null").tolist() == [
            row for row, it in enumerate(expected) if it is None
        ]
        assert len(table[::-1]) == len(expected)


def test_polars(f):
    from polars.testing import assert_frame_equal

    frame = pl.DataFrame(
        {
            "text": ["a longer text than a view holds", None, ""],
            "category": pl.Series(["b", None, "a"], dtype=pl.Categorical),
            "enum": pl.Series(["lo", None, "hi"], dtype=pl.Enum(["lo", "mid", "hi"])),
            "float": [np.nan, None, 1.0],
            "decimal": pl.Series([Decimal("1.25"), None, Decimal(3)], dtype=pl.Decimal(20, 2)),
            "time": pl.Series([1, None, 3], dtype=pl.Datetime("ms", "Asia/Tokyo")),
            "array": pl.Series([[1, None], None, [3, 4]], dtype=pl.Array(pl.Int8, 2)),
            "lists": [[["a"], None], None, []],
            "struct": [{"a": 1}, None, {"a": None}],
        }
    )
    table = f.create_table("t", frame)
    table.append(frame)
    assert_frame_equal(pl.DataFrame(table), pl.concat([frame, frame]))
    assert_frame_equal(table.to_polars().collect(), pl.concat([frame, frame]))
    table[0, "enum"] = "new"
    assert pl.DataFrame(table)["enum"].to_list()[:3] == ["new", None, "hi"]


def test_the_schemas_metadata_is_kept(f):
    schema = pa.schema([pa.field("x", pa.int8(), False, {"unit": "m"})], {"made by": "us"})
    assert pa.table(f.create_table("t", pa.table([[1]], schema))).schema.equals(schema, check_metadata=True)


def test_columns_grow_out_of_their_forms(f):
    count = 40_000
    first = pd.DataFrame({"text": ["a", "a"], "kind": pd.Categorical(["0", "1"]), "flag": True, "n": 1})
    later = pd.DataFrame(
        {"text": np.arange(count).astype(str), "kind": pd.Categorical(np.arange(count).astype(str))}
    )
    later["flag"], later["n"] = (
        pd.array([None, True] * (count // 2), "boolean"),
        pd.array([None] * count, "Int64"),
    )
    table = f.create_table("t", first)
    f["t/text"].attrs["note"] = "mine"
    table.create_index("text", "minmax")
    table.create_index("kind")
    table.append(later)
    assert isinstance(f["t/text"], hs.Group) and f["t/text"].attrs["note"] == "mine"
    assert f["t/kind"].dtype == "i4" and table.indexes == {"kind": "sorted", "text": "minmax"}
    assert pa.table(table).to_pylist() == [row for it in (first, later) for row in pa.table(it).to_pylist()]
    assert table.get_where_list("text == '777' and kind == '777'").tolist() == [779]
    assert table._node.verify_indexes() == []


def test_h5py_reads_the_columns_with_no_plugin(tmp_path):
    rng, count = np.random.default_rng(0), 40_000
    frame = pd.DataFrame(
        {
            "time": pd.date_range("2024", periods=count, freq="s", unit="ms", tz="UTC"),
            "symbol": rng.choice(["AAPL", "IBM"], count),
            "price": rng.normal(100, 1, count).round(2),
            "size": pd.array([None, *range(1, count)], "Int32"),
            "note": [f"note {row}" for row in range(count)],
            "flag": rng.random(count) < 0.5,
        }
    )
    with hs.File(tmp_path / "t.h5", "w") as file:
        file.create_table("t", frame, title="Trades")
    with h5py.File(tmp_path / "t.h5") as file:
        group = file["t"]
        assert [group.attrs[key] for key in ("CLASS", "VERSION", "NROWS", "TITLE")] == [
            b"COLUMN_TABLE",
            b"1.0",
            count,
            b"Trades",
        ]
        assert group.attrs["column-order"].astype(str).tolist() == list(frame)
        assert group["time"].attrs["units"] == b"milliseconds since 1970-01-01 00:00:00"
        assert (group["time"][:].view("M8[ms]") == frame["time"].dt.tz_localize(None)).all()
        assert (group["CATEGORIES/symbol"].asstr()[:][group["symbol"][:]] == frame["symbol"]).all()
        assert (group["price"][:] == frame["price"]).all() and (group["flag"][:] == frame["flag"]).all()
        assert group["size"][:2].tolist() == [group["size"].fillvalue, 1]
        assert bytes(group["note/CHARS"][slice(*group["note/OFFSETS"][7:9])]) == b"note 7"
        assert (group["time"].shuffle, group["price"].shuffle, group["price"].compression) == (
            True,
            False,
            "gzip",
        )


def test_another_librarys_table_is_read(tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        group = file.create_group("t")
        group.attrs.update({"CLASS": "COLUMN_TABLE", "VERSION": "1.0", "NROWS": np.uint64(3)})
        group.create_dataset("a", data=np.array([1, -9, 3, 4], ">i2"), fillvalue=-9)
        group.create_dataset("b", data=np.array([b"x", b"", b"z", b""]), fillvalue=b"")
        group.create_dataset("c", data=np.array([1, 255, 0, 0], "u1"), fillvalue=255)
        group["c"].attrs["CATEGORIES"] = group.create_dataset("CATEGORIES/any", data=["lo", "hi"]).ref
        group["CATEGORIES/any"].attrs["ordered"] = True
        group.create_group("d").attrs.update({"CLASS": "LIST_COLUMN", "KIND": "OFFSETS"})
        group["d/OFFSETS"], group["d/VALUES"], group["d/MASK"] = (
            np.uint64([0, 2, 2, 2]),
            [0.5, 1.5],
            [True, False, True],
        )
    expected = {
        "a": [1, None, 3],
        "b": ["x", None, "z"],
        "c": ["hi", None, "lo"],
        "d": [[0.5, 1.5], None, []],
    }
    with hs.File(tmp_path / "t.h5", "r+") as file:
        assert pa.table(file["t"]).to_pydict() == expected
        assert file["t"].get_where_list("a < 2 or b is null or c > 'lo'").tolist() == [0, 1]
        with pytest.raises(TypeError, match="copy"):
            file["t"].remove_row(0)
        assert pa.table(file["t"].copy(file, "own")).to_pydict() == expected


def _set(path, values):
    return lambda group: group[path].__setitem__(slice(len(values)), values)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (_set("kind", [9]), "code 9"),
        (_set("list/OFFSETS", [5, 1]), "ascend"),
        (_set("list/OFFSETS", [0, 1, 2**60]), "needs"),
        (lambda group: group.attrs.modify("NROWS", np.uint64(2**60)), "has 2 rows"),
        (lambda group: group.pop("kind"), "missing"),
    ],
)
def test_damage_is_named(tmp_path, damage, cause):
    with hs.File(tmp_path / "t.h5", "w") as file:
        file.create_table("t", pa.table({"kind": ["a", "b"], "list": [[1], [2]]}))
    with h5py.File(tmp_path / "t.h5", "r+") as file:
        damage(file["t"])
    with hs.File(tmp_path / "t.h5") as file, pytest.raises(hs.DamagedFileError, match=rf"t\.h5.*{cause}"):
        file["t"][:]
    assert [found["part"] for found in hs.verify(tmp_path / "t.h5")["damage"]] == ["its columns"]


@pytest.mark.parametrize(
    "column",
    [
        objects(1, "a"),
        objects({"a": 1}, {"b": 1}),
        objects(datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 12)),
        objects(datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)),
    ],
)
def test_objects_that_would_come_back_changed_are_refused(f, column):
    with pytest.raises(TypeError, match="'x'"):
        f.create_table("t", pd.DataFrame({"x": column}))
    assert "t" not in f
