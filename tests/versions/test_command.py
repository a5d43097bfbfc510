"""`hyperslab versions`."""

import json

import h5py
import hyperslab as hs
import numpy as np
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
