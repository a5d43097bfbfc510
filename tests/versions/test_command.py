"""`hyperslab versions`."""

import json
from functools import partial

import h5py
import hyperslab as hs
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tables
from click.testing import CliRunner
from hyperslab._cli import main
from hyperslab._cli.changes import compare
from hyperslab._cli.output import plain
from numpy.testing import assert_array_equal


def test_the_command(history, path, tmp_path):
    with history.stage_version("b") as version:
        version["x"][0] = 5
        version["names/s"] = ["one"]
        version["names/s"].dims[0].attach_scale(version.create_dataset("names/at", data=[0.5]))
        version.attrs["note"] = "second"
    history.f.close()

    def run(*arguments):
        result = CliRunner().invoke(main, ["versions", str(path), "--json", *arguments])
        assert result.exit_code == 0, result.output
        return json.loads(result.output)

    assert [(row["name"], row["previous"]) for row in run()] == [("a", None), ("b", "a")]
    changes = {name: it["changes"] for name, it in run("--diff", "a", "b").items()}
    assert changes == {".": ["attributes"], "x": ["1 value changed"]} | {
        path: ["added"] for path in ("names", "names/at", "names/s")
    }
    run("--export", "b", str(tmp_path / "plain.h5"))
    with h5py.File(tmp_path / "plain.h5") as file:
        assert (file["x"][:2].tolist(), dict(file["x"].attrs)) == ([5, 1], {"unit": "m"})
        assert (file["names/s"][0], dict(file.attrs)) == (b"one", {"note": "second"})
        assert (list(file["names/s"].attrs), "REFERENCE_LIST" in file["names/at"].attrs) == ([], False)
    assert run("--keep-last", "1") == {"deleted": ["a"]}


def test_a_table_keeps_its_booleans_when_it_is_assigned_rewritten_and_exported(history, path, tmp_path):
    rows = np.array([(1, True), (2, False)], [("n", "i4"), ("flag", "?")])
    with history.stage_version("b") as version:
        version.create_table("t", data=rows)
        version["s"] = ["text"]
    with history.stage_version("c") as version:
        version["t"] = version["t"][:]
        version["t"] = rows[::-1]
        version["s"] = [b"bytes"]
    hs.modify_metadata(history, "t", chunks=True, compression="gzip")
    history.f.close()
    CliRunner().invoke(main, ["versions", str(path), "--export", "c", str(tmp_path / "plain.h5")])
    with tables.open_file(tmp_path / "plain.h5") as file:
        assert_array_equal(file.root.t[:], rows[::-1], strict=True)
    with h5py.File(tmp_path / "plain.h5") as file:
        assert file["s"][:].tolist() == [b"bytes"]


def diff(path, *words):
    result = CliRunner().invoke(main, ["versions", str(path), "--diff", *words])
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("seed", range(6))
def test_diff_finds_the_elements_that_numpy_does(history, path, seed):
    rng = np.random.default_rng(seed)
    old, new = (rng.choice([0, 0, 0, 0, 1, np.nan], rng.integers(1, 12, 2)) for _ in range(2))
    with history.stage_version("b") as version:
        version.create_dataset("y", data=old, chunks=(3, 2))
    with history.stage_version("c") as version:
        version["y"] = new.astype("f4" if seed % 2 else "f8")
    history.f.close()
    olds, news = ({at: plain(value) for at, value in np.ndenumerate(it)} for it in (old, new))
    changed = [
        {"index": list(at), "old": olds[at], "new": news[at]}
        for at in olds
        if news.get(at, olds[at]) != olds[at]
    ]
    removed = [{"index": list(at), "old": olds[at]} for at in olds if at not in news]
    added = [{"index": list(at), "new": news[at]} for at in news if at not in olds]
    found = json.loads(diff(path, "b", "c", "--json", "-n", "4"))["y"]
    assert (found["count"], found["values"]) == (len(changed), changed[:4] + removed[:4] + added[:4])


def test_diff_shows_the_columns_of_a_row_that_changed(history, path):
    with history.stage_version("b") as version:
        version.create_table("t", {"n": [1, 2], "word": ["a", "b"], "ok": [True, True]})
    with history.stage_version("c") as version:
        del version["t"]
        version.create_table(
            "t", {"n": [1, 2, 3], "word": ["a", "é", ""], "ok": [True, False, True], "m": [0.5] * 3}
        )
    history.f.close()
    assert diff(path, "b", "c").splitlines() == [
        "t: column m added, shape (2,) to (3,), 1 row changed",
        "  [1]  {'word': 'b', 'ok': True} -> {'word': 'é', 'ok': False}",
        "  [2]  added {'n': 3, 'word': '', 'ok': True, 'm': 0.5}",
    ]


def test_diff_reads_only_the_chunks_that_differ(history, path):
    with history.stage_version("b") as version:
        version.create_dataset("y", data=np.arange(1e6), chunks=(10_000,))
    with history.stage_version("c") as version:
        version["y"][123_456] = -1
    history.f.close()
    with hs.File(path) as file:
        history = hs.VersionedHDF5File(file)
        assert compare(history["b"], history["c"], 9)["y"]["values"] == [
            {"index": (123_456,), "old": 123_456, "new": -1}
        ]
        assert file.io_stats()["bytes_read"] < 400_000


def test_diff_shows_attributes_and_the_digits_that_tell_floats_apart(history, path):
    for name, values in [("b", np.float32([0.1])), ("c", np.float32([0.2])), ("d", np.float64([0.2]))]:
        with history.stage_version(name) as version:
            version["y"] = values
            version["x"].attrs["unit"] = "m" if name == "b" else "km"
    history.f.close()
    assert (
        diff(path, "b", "c") == "x: attributes\n  @unit  'm' -> 'km'\ny: 1 value changed\n  [0]  0.1 -> 0.2\n"
    )
    assert f"  [0]  {float(np.float32(0.2))} -> 0.2\n" in diff(path, "c", "d")


CELLS = {
    "n": (pa.int64(), [None, 0, 1, -(2**63) + 1]),
    "ok": (pa.bool_(), [None, True, False]),
    "VALUES": (pa.string(), [None, "", "ab", "cd", "a longer one"]),
    "kind": (pa.dictionary(pa.int8(), pa.string()), [None, "p", "q", "r"]),
    "list": (pa.list_(pa.string()), [None, [], ["a"], ["b"], ["a", None]]),
    "pair": (pa.list_(pa.int32(), 2), [[1, 2], [1, 3]]),
}


@pytest.mark.parametrize("seed", range(8))
def test_diff_finds_the_rows_of_a_column_table_that_python_does(history, path, seed):
    rng = np.random.default_rng(seed)
    schema = pa.schema({name: kind for name, (kind, _) in CELLS.items()})

    def cell(name):
        return CELLS[name][1][rng.integers(len(CELLS[name][1]))]

    old = [{name: cell(name) for name in CELLS} for _ in range(60)]
    new = [dict(row) for row in old]
    for name in rng.choice(list(CELLS), 4):
        row = new[rng.integers(60)]
        row[name] = next(it for it in iter(partial(cell, name), ...) if it != row[name])
    with history.stage_version("b") as version:
        version.create_table("t", pa.Table.from_pylist(old, schema), chunks=(4,)).attrs["source"] = "feed"
    with history.stage_version("c") as version:
        if seed % 2:
            version["t"] = pa.Table.from_pylist(new, schema)
        else:
            version["t"].modify_rows(0, 60, 1, pa.Table.from_pylist(new, schema))
    history.f.close()
    found = json.loads(diff(path, "b", "c", "--json"))
    assert list(found) == ["t"]
    assert [(it["index"], it["new"]) for it in found["t"]["values"]] == [
        ([at], {name: value for name, value in row.items() if value != old[at][name]})
        for at, row in enumerate(new)
        if row != old[at]
    ]


def test_diff_tells_nan_from_null(history, path):
    for name, values in {"b": [np.nan, None, np.nan, None], "c": [np.nan, None, None, np.nan]}.items():
        with history.stage_version(name) as version:
            version.pop("t", None)
            version.create_table("t", pa.table({"x": values}))
    history.f.close()
    assert [it["index"] for it in json.loads(diff(path, "b", "c", "--json"))["t"]["values"]] == [[2], [3]]


def test_diff_reads_little_of_a_column_table(history, path):
    frame = pd.DataFrame({"n": np.arange(400_000), "word": np.arange(400_000, 800_000).astype(str)})
    with history.stage_version("b") as version:
        version.create_table("t", frame, chunks=(2000,), compression=None)
    with history.stage_version("c") as version:
        version["t"].modify_column(333_333, 333_334, 1, ["change"], "word")
    history.f.close()
    with hs.File(path) as file:
        history = hs.VersionedHDF5File(file)
        assert compare(history["b"], history["c"], 9)["t"]["values"] == [
            {"index": (333_333,), "old": {"word": "733333"}, "new": {"word": "change"}}
        ]
        assert file.io_stats()["bytes_read"] < path.stat().st_size / 4


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_a_table_takes_a_frame_with_other_columns(history, layout):
    old = pd.DataFrame({"n": [1, 2], "at": pd.date_range("2026", periods=2, tz="Asia/Tokyo")})
    new = old.assign(n=[1.5, 2.5], at=old["at"].dt.tz_convert("Europe/Oslo"), fee=3)
    with history.stage_version("b") as version:
        kind = type(version.create_table("t", old, layout=layout, title="Trades"))
        version["t"].attrs["source"] = "feed"
    with history.stage_version("c") as version:
        with pytest.raises((TypeError, ValueError)):
            version["t"] = pd.DataFrame({"n": [object(), 1]})
        assert version["t"].colnames == ["n", "at"]
        version["t"] = new
    for name, frame in [("b", old), ("c", new)]:
        table = history[name]["t"]
        pd.testing.assert_frame_equal(table.to_pandas(), frame)
        assert isinstance(table, kind)
        assert (table.attrs["source"], plain(table.attrs["TITLE"])) == ("feed", "Trades")


def test_the_other_commands_show_a_history_as_its_user_sees_it(history, path):
    with history.stage_version("b") as version:
        version["x"] = np.arange(10) / 2
    history.f.close()

    def run(command, *words):
        return CliRunner().invoke(main, [command, str(path), *words]).output

    assert run("ls") == "/\n  _version_data/  history; list the current version with --version b\n"
    assert run("ls", "--version", "a", "-a") == "/\n  x  (10)  int64  chunks (4)\n    @unit = 'm'\n"
    assert "hash_table" in run("ls", "--raw")
    assert "hash_table" in run("ls", "_version_data")
    assert [it["max"] for it in json.loads(run("stats", "--version", "b", "--json"))["datasets"]] == [4.5]
    assert json.loads(run("verify", "--json"))["warnings"] == []
    assert "2026-03-01T09:00" in run("dump", "x", "--version", "01/03/2026")
