"""`hyperslab versions`."""

import json

import h5py
from click.testing import CliRunner
from hyperslab._cli import main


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
