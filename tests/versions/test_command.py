"""`hyperslab versions`."""

import json

import h5py
import hyperslab as hs
import numpy as np
import tables
from click.testing import CliRunner
from hyperslab._cli import main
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
    assert run("--diff", "a", "b") == {".": ["attributes"], "x": ["1 chunk"]} | {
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
