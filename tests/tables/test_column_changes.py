"""A column table has `Table`'s ways of reading and changing, and works with versions, Dask and the tools."""

import datetime
import json
import pickle

import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")


@pytest.fixture
def f(tmp_path):
    with hs.File(tmp_path / "t.h5", "w", sync=False) as file:
        yield file


def frame_of(count):
    numbers = np.arange(count)
    times = pd.date_range("2024", periods=count, freq="h", unit="s", tz="Europe/Paris")
    return pd.DataFrame({"n": numbers, "x": numbers / 2, "name": (numbers % 3).astype(str), "when": times})


def test_numpy_sees_what_it_does_in_rows(f):
    given = pa.table(frame_of(9)).append_column("grid", pa.array([[1, 2]] * 9, pa.list_(pa.int8(), 2)))
    given = given.append_column("pos", pa.array([{"u": 1.5, "v": row} for row in range(9)]))
    rows, columns = f.create_table("r", given, layout="rows"), f.create_table("c", given)
    assert (columns.dtype, columns.shape, columns.colnames) == (rows.dtype, rows.shape, rows.colnames)
    for table in (rows, columns):
        table[1, "name"] = "one"
        table[2:5, "x"] = 7
        table[[0, 8], "n"] = [-1, -2]
        table[3] = table[4]
        table.append([(9, 1, "é", np.datetime64("2025-01-01T00:00:00"), [3, 4], (2, 3))])
        table.append(table[:2])
        table.modify_column(1, None, 2, [5, 6], "pos/v")
        table.modify_rows(6, rows=table.read(0, 2))
    mask = np.arange(12) % 5 == 0
    for key in (
        ...,
        (),
        -1,
        slice(8, 1, -3),
        [5, 0, 5],
        mask,
        "x",
        (2, "name"),
        (slice(3), "x", "n"),
        slice(0),
    ):
        np.testing.assert_array_equal(columns[key], rows[key], strict=True)
    for read in (
        lambda t: t.read_where("pos.v > 4 and grid[1] == 2", columns=["pos/v", "name"]),
        lambda t: np.array(list(t.itersorted("x")), t.dtype),
        lambda t: np.concatenate(list(t.where("n > 3").batches())),
        np.asarray,
    ):
        np.testing.assert_array_equal(read(columns), read(rows), strict=True)
    with pytest.raises(IndexError):
        columns[12]


def test_missing_integers_are_masked(f):
    table = f.create_table("t", pa.table({"n": [1, None], "x": [None, 1.0], "s": [None, ""]}))
    assert table["n"].tolist() == [1, None] and table["s"].tolist() == [None, b""] and np.isnan(table["x"][0])
    assert not np.ma.isMaskedArray(table[:1])
    table.append(table[:])
    table[0] = table[1]
    table.append([(None, 2, "a")])
    assert pa.table(table).to_pydict()["n"] == [None, None, 1, None, None]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n", value) for value in (1.5, 2**63, "1")),
        ("x", "1.5"),
        ("name", 1),
        ("name", b"\xff"),
        *(
            ("when", value)
            for value in (
                5,
                np.datetime64("2024-01-01T00:00:00.5"),
                pd.Timestamp("2024-01-01 00:00:00.000000001", tz="UTC"),
            )
        ),
        ("day", datetime.datetime(2024, 1, 1, 12)),
        ("flag", 2),
        ("small", 1e300),
    ],
)
def test_a_value_that_would_change_is_refused(f, name, value):
    frame = frame_of(2).assign(day=datetime.date(2024, 1, 1), flag=True, small=np.float32(1))
    table = f.create_table("t", frame)
    with pytest.raises((TypeError, ValueError, OverflowError), match=repr(name)):
        table[0, name] = value
    pd.testing.assert_frame_equal(table.to_pandas(), frame)


def test_a_time_is_taken_as_it_is_typed(f):
    table = f.create_table("t", frame_of(4))
    for row, value in enumerate(
        [
            "2024-06-01 12:00",
            "2024-06-01T10:00Z",
            datetime.datetime(2024, 6, 1, 12),
            np.datetime64("2024-06-01T10"),
        ]
    ):
        table[row, "when"] = value
    assert set(table.to_pandas()["when"]) == {pd.Timestamp("2024-06-01 12:00", tz="Europe/Paris")}
    with pytest.raises(ValueError, match=r"'when'.*no zone"):
        table.append(frame_of(1).assign(when=pd.Timestamp("2024")))


def test_categories_are_added_but_keep_their_order(f):
    def frame(values, categories):
        return pd.DataFrame({"c": pd.Categorical(values, categories, ordered=True)})

    table = f.create_table("t", frame([], ["lo", "hi"]))
    table.append(frame(["top", "lo"], ["lo", "hi", "top"]))
    table.append({"c": ["extra"]})
    with pytest.raises(ValueError, match="ordered categories differ"):
        table.append(frame(["hi"], ["hi", "lo"]))
    pd.testing.assert_frame_equal(
        table.to_pandas(), frame(["top", "lo", "extra"], ["lo", "hi", "top", "extra"])
    )


def test_a_failed_stream_adds_no_row(f):
    def batches():
        yield pa.record_batch({"n": [2.0]})
        yield pa.record_batch({"n": [2.5]})

    table = f.create_table("t", pa.table({"n": [1]}))
    with pytest.raises(ValueError, match="'n'"):
        table.append(pa.RecordBatchReader.from_batches(pa.schema({"n": pa.float64()}), batches()))
    table.append(table)
    assert table["n"].tolist() == [1, 1]


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_removal(f, layout):
    frame = frame_of(70_000)
    frame["name"] = frame["n"].astype(str)
    table = f.create_table("t", frame, layout=layout)
    table.create_index("x")
    assert (
        table.remove_where("n % 7 == k or 100 < n < 40000", {"k": 3})
        == ((frame.n % 7 == 3) | frame.n.between(101, 39_999)).sum()
    )
    frame = frame[(frame.n % 7 != 3) & ~frame.n.between(101, 39_999)]
    assert table.remove_coordinates([-1, 5, 5, 2]) == 3 and table.remove_where("n < 0") == 0
    frame = frame.drop(frame.index[[-1, 5, 2]]).reset_index(drop=True)
    pd.testing.assert_frame_equal(table.to_pandas(), frame)
    assert table.get_where_list("x == 30000").tolist() == frame.index[frame.x == 30_000].tolist()
    with pytest.raises(IndexError):
        table.remove_coordinates([len(frame)])


def test_a_long_column_of_text_is_edited(f):
    texts = [f"{row:0300}" for row in range(70_000)]
    table = f.create_table("t", pa.table({"s": texts}), compression="auto")
    table[[69_999, 3, 40_000], "s"] = texts[69_999], texts[3], texts[40_000] = ["", None, "x" * 999]
    assert pa.table(table)["s"].to_pylist() == texts


def test_columns_come_and_go_alone(f):
    frame = frame_of(40_000)
    table = f.create_table("t", frame)
    table.create_index("name")
    before = [(f[f"t/{name}"], f[f"t/{name}"].id.get_chunk_info(0)) for name in ("n", "x")]
    table.add_column("twice", frame["n"] * 2)
    table.remove_column("name")
    assert [(f[f"t/{name}"], f[f"t/{name}"].id.get_chunk_info(0)) for name in ("n", "x")] == before
    pd.testing.assert_frame_equal(table.to_pandas(), frame.assign(twice=frame["n"] * 2).drop(columns="name"))
    assert sorted(table.group) == ["n", "twice", "when", "x"] and table.indexes == {}
    assert table.explain("twice == 10").startswith("Test 4,096 of")
    for name, values, cause in [("n", frame["n"], "name"), ("short", [1], "1 values")]:
        with pytest.raises(ValueError, match=cause):
            table.add_column(name, values)


def test_a_transaction_takes_back_every_change(f):
    frame = frame_of(40_000)
    table = f.create_table("t", frame)
    with pytest.raises(KeyboardInterrupt), f.transaction():
        table.append(frame)
        table[0, "name"] = "new"
        table.remove_where("n < 5")
        table.remove_column("x")
        raise KeyboardInterrupt
    pd.testing.assert_frame_equal(f["t"].to_pandas(), frame)


def test_an_iterator_sees_changes_to_the_rows_ahead(f):
    table, seen = f.create_table("t", frame_of(9)), []
    for row in table.where("name == '0' or name == 'new'"):
        seen.append(row["n"])
        if row["n"] == 0:
            table[3, "name"], table[4, "name"] = "1", "new"
    assert seen == [0, 4, 6]


def test_versions(f):
    frame, history = frame_of(5), hs.VersionedHDF5File(f)
    with history.stage_version("one") as version:
        version.create_table("t", frame)
    with history.stage_version("two") as version:
        version["t"].append(frame.assign(n=pd.array([None] * 5, "Int64")))
        version["t"][0, "name"] = "first"
        version["t"].add_column("flag", [True, None] * 5)
    with history.stage_version("three") as version:
        del version["t"]
        version.create_table("t", frame.assign(volume=2.0))
    pd.testing.assert_frame_equal(history["one"]["t"].to_pandas(), frame)
    pd.testing.assert_frame_equal(history["three"]["t"].to_pandas(), frame.assign(volume=2.0))
    assert history["two"]["t"].get_where_list("name == 'first' or (n is null and flag)").tolist() == [0, 6, 8]
    with pytest.raises(ValueError, match="read-only"):
        history["two"]["t"].remove_row(0)
    f.copy(history["two"]["t"], "plain")
    f.copy(history["two"], "all")
    for path in ("plain", "all/t"):
        f[path].remove_row(9)
        assert pa.table(f[path]).equals(pa.table(history["two"]["t"])[:9])


def test_dask_and_pickles(f):
    pytest.importorskip("dask.dataframe")
    frame, path = frame_of(10).assign(gap=pd.array([None, *range(9)], "Int64")), f.filename
    f.create_table("t", pa.table(frame).replace_schema_metadata())
    f.close()
    with hs.File(path) as file:
        lazy = pickle.loads(pickle.dumps(file["t"])).to_dask_dataframe("n != 4", partition_rows=3)
        pd.testing.assert_frame_equal(lazy.compute(scheduler="sync"), frame[frame.n != 4])
        assert lazy["gap"].sum().compute(scheduler="sync") == 33


def test_repack_sorts_and_converts(f, tmp_path):
    frame, path = frame_of(40_000), f.filename
    table = f.create_table("g/t", frame)
    table.attrs["note"], f["alias"] = "mine", table
    table.create_index("x")
    f.close()
    by_name = frame.sort_values("name", kind="stable", ignore_index=True)
    steps = [({"compression": "zstd"}, frame), ({"sortby": "name"}, by_name), ({"layout": "rows"}, by_name)]
    for step, (options, expected) in enumerate([*steps, ({"layout": "columns", "sortby": "n"}, frame)]):
        hs.repack(path, path := tmp_path / f"{step}.h5", **options)
        assert hs.verify(path)["ok"]
        with hs.File(path) as file:
            table = file["g/t"]
            assert type(table) is (hs.Table if step == 2 else hs.ColumnTable) and table == file["alias"]
            assert (table.attrs["note"], table.indexes) == ("mine", {"x": "sorted"})
            assert step == 2 or "minmax" in table.explain("n == 5")
            pd.testing.assert_frame_equal(table.to_pandas(), expected)


def test_rows_refuse_what_they_cannot_hold_by_name(f):
    table = f.create_table("t", pa.table({"gap": [1, None]}))
    with pytest.raises(ValueError, match="'gap'"):
        table.copy(f, "rows", layout="rows")
    with pytest.raises(TypeError, match="layout='rows'"):
        f.create_table("u", frame_of(1), fillvalue=0)


def test_the_query_command(f, tmp_path):
    given, path = (
        pa.table(
            {"n": [1, None], "s": [None, "é"], "l": [[1], None], "d": pa.array([1, 2], pa.decimal128(22, 2))}
        ),
        f.filename,
    )
    f.create_table("t", given)
    f.close()

    def run(*words):
        result = CliRunner().invoke(main, ["query", path, "t", "d > 0", *words], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    assert run("--csv", "-c", "n,s,d") == "n,s,d\n1,,1.00\n,é,2.00\n"
    assert [(row["n"], row["l"]) for row in json.loads(run("--json"))] == [(1, [1]), (None, None)]
    assert "(2 rows)" in run()
    run("-o", str(tmp_path / "out.parquet"))
    assert (
        pytest.importorskip("pyarrow.parquet").read_table(tmp_path / "out.parquet").to_pylist()
        == given.to_pylist()
    )


@pytest.mark.parametrize(
    "where",
    [
        "n != 1",
        "name != '1' & x > 0",
        "when > '2024-01-01 01:00'",
        "c > 'lo'",
        "name = ['0', '2']",
        "~(gap > 1)",
    ],
)
def test_read_hdf_gives_what_it_does_for_rows(f, where):
    frame = frame_of(4).assign(
        c=pd.Categorical(["hi", "lo"] * 2, ["lo", "hi"], ordered=True), gap=[np.nan, 1, 2, 3]
    )
    f.create_table("rows", frame, layout="rows")
    f.create_table("columns", frame)
    found = hs.read_hdf(f, "columns", where=where)
    assert 0 < len(found) < 4
    pd.testing.assert_frame_equal(found, hs.read_hdf(f, "rows", where=where))


def test_a_repacked_table_grows_with_its_new_compression(tmp_path):
    first, second, rows = tmp_path / "a.h5", tmp_path / "b.h5", pa.table({"x": np.arange(40_000)})
    with hs.File(first, "w", sync=False) as file:
        file.create_table("t", rows[:1000], compression="auto", fletcher32=True)
    hs.repack(first, second, compression="gzip")
    assert hs.diff(first, second) == []
    with hs.File(second, "r+", sync=False) as file:
        file["t"].append(rows[1000:])
        assert (file["t/x"].compression, file["t/x"].fletcher32) == ("gzip", True)
        assert file["t/x"][:].tolist() == list(range(40_000))


def test_a_copy_keeps_the_attributes_of_columns(tmp_path):
    with hs.File(tmp_path / "a.h5", "w", sync=False) as file:
        t = file.create_table("t", pa.table({"m/s": [2.0, 1.0], "tags": [["a"], []]}))
        for link in ("%m%2Fs", "tags"):
            t.group[link].attrs["note"] = link
        copy = t.copy(file, "sorted", sortby="m/s")
        assert [copy.group[link].attrs["note"] for link in ("%m%2Fs", "tags")] == ["%m%2Fs", "tags"]
        assert pa.table(copy).to_pydict() == {"m/s": [1.0, 2.0], "tags": [[], ["a"]]}
