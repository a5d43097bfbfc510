"""The commands `repack`, `verify` and `diff`."""

import json

import h5py
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from support.data import counts


def run(*arguments, status=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


@pytest.mark.parametrize("command", ["repack", "diff"])
def test_errors_take_one_line(path, target, command):
    path.write_bytes(b"not HDF5" * 99)
    [message] = run(command, path, target, status=1).stderr.splitlines()
    assert path.name in message


def test_repack_then_compare(path, target):
    with h5py.File(path, "w") as file:
        file["x"] = counts((100, 300))
    run("repack", path, target, "--compression", "gzip", "--level", 6, "--shuffle", "--chunks", ":,30")
    with h5py.File(target) as file:
        assert (file["x"].chunks, file["x"].compression_opts, file["x"].shuffle) == ((100, 30), 6, True)
    assert "would overwrite" in run("repack", path, target, status=1).stderr
    assert json.loads(run("repack", path, target, "-f", "--auto", "--json").stdout)["changed"] == ["/x"]
    assert "no damage" in run("verify", target).stdout
    assert run("diff", path, target).stdout == "No differences\n"
    with h5py.File(path, "r+") as file:
        file["x"][3, 4] += 2
    assert "/x: values differ: 1, the first at [3, 4]" in run("diff", path, target, status=1).stdout
    assert json.loads(run("diff", path, target, "x", "--atol", 2, "--json").stdout)["differences"] == []


def test_damage_is_listed_and_fails(damaged, target):
    assert "DAMAGED /g/packed, the chunk at [200]: " in run("verify", damaged, status=1).stdout
    assert len(json.loads(run("verify", damaged, "--json", status=1).stdout)["damage"]) == 3
    assert run("repack", damaged, target, "--salvage", status=1).stdout.count("LOST /g") == 3
    run("verify", target)
