"""The `hyperslab` command."""

import json
import re
import subprocess
import sys

import h5py
import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from support.data import read_with, sample_image
from support.disk import Disk, needs_its_journal, replay


def hyperslab(*arguments, folder=None):
    command = [sys.executable, "-c", "from hyperslab._cli import main; main()", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def output_of(*arguments, folder=None):
    done = hyperslab(*arguments, folder=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("command", main.commands)
def test_help_has_an_example(command):
    assert f"  hyperslab {command} " in CliRunner().invoke(main, [command, "--help"]).stdout


@pytest.mark.parametrize("command", ["ls", "stats", "recover", "inspect", "tune", "verify"])
def test_errors_take_one_line(path, command):
    for content in (None, b"not HDF5" * 99):
        if content:
            path.write_bytes(content)
        done = CliRunner().invoke(main, [command, str(path)], catch_exceptions=False)
        assert done.exit_code == 1
        [message] = done.stderr.splitlines()
        assert path.name in message


def test_demo(tmp_path):
    assert "h5" in output_of("demo", folder=tmp_path)


def test_ls(path):
    path.write_bytes(sample_image("latest"))
    for listing in (output_of("ls", path), str(json.loads(output_of("ls", path, "--json")))):
        assert {"outer", "packed", "soft", "words"} <= set(re.findall(r"\w+", listing))


def test_ls_shows_links_in_their_order_and_stops_at_a_depth(path):
    with h5py.File(path, "w", track_order=True) as file:
        file["z/deep/x"] = [1]
        file["again"], file["soft"] = file["z"], h5py.SoftLink("/z")
        file["z/up"], file["far"] = file["/"], h5py.ExternalLink("other.h5", "/x")
    expected = ["/", "  z/", "    deep/", "    up  same as /", "  again  same as /z", "  soft  -> /z"]
    listing = CliRunner().invoke(main, ["ls", str(path), "--depth", "2"]).stdout
    assert listing.splitlines() == [*expected, "  far  -> other.h5:/x"]
    assert CliRunner().invoke(main, ["ls", str(path), "soft", "--depth", "0"]).stdout == "/soft/\n"


def test_a_table_keeps_names_as_they_are_and_each_row_on_its_line(path):
    names = ["[red]x", ":smile:", "a\\[b]", "long_" * 99, "two\nlines", "\x1b[2J", "日本"]
    with h5py.File(path, "w", track_order=True) as file:
        for name in names:
            file[name] = [1, 3]
    lines = CliRunner().invoke(main, ["stats", str(path)], env={"COLUMNS": "20"}).stdout.splitlines()[:-1]
    shown = [name.replace("\n", r"\n").replace("\x1b", r"\x1b") for name in names]
    assert [line.split() for line in lines[1:]] == [[f"/{name}", "2", "0", "1", "3", "2"] for name in shown]
    # Each of the last name's characters takes two columns.
    assert {len(line) for line in lines[:-1]} == {len(lines[-1]) + 2}


def test_a_bar_leaves_the_results_on_the_standard_output(path, monkeypatch, capsys):
    with hs.File(path, "w") as file:
        file.create_table("t", {"a": [1, 2]})
    monkeypatch.setattr("hyperslab._core.progress._DELAY_SECONDS", 0)
    for is_terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda answer=is_terminal: answer)
        main(["query", str(path), "t", "a > 0", "--json"], standalone_mode=False)
        out, err = capsys.readouterr()
        assert (json.loads(out), "Searching" in err) == ([{"a": 1}, {"a": 2}], is_terminal)


def test_a_command_that_draws_nothing_does_not_load_rich(path):
    path.write_bytes(sample_image("latest"))
    code = "import sys, hyperslab._cli as c; c.main(standalone_mode=False); sys.exit('rich' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "verify", path], check=True, capture_output=True)


def test_ls_shows_the_attributes_beside_an_unreadable_one(path):
    with h5py.File(path, "w") as file:
        wide = h5py.h5t.IEEE_F64LE.copy()
        wide.set_ebias(1 << 20)
        h5py.h5a.create(file.id, b"odd", wide, h5py.h5s.create(h5py.h5s.SCALAR))
        file.attrs.update(before=1, plain=2)
    done = hyperslab("ls", path, "--attrs", "--json")
    [root] = json.loads(done.stdout)["objects"]
    assert (done.returncode, root["attrs"]) == (1, {"before": 1, "plain": 2})
    assert "odd" in root["error"]


def test_stats_of_array_types_and_of_what_was_never_written(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("arrays", (3,), "(2,2)>i2")[...] = np.arange(12).reshape(3, 2, 2)
        file.create_dataset("sparse", (1 << 40,), "u1", chunks=(16,))[:2] = 8
        layout = h5py.VirtualLayout((1 << 50, 2), "u1")
        layout[1 << 49] = h5py.VirtualSource(file["sparse"])[1:3]
        file.create_virtual_dataset("virtual", layout, fillvalue=1)
    arrays, sparse, virtual = json.loads(output_of("stats", path, "--json"))["datasets"]
    assert arrays == {"path": "/arrays", "count": 3, "bytes": 24, "min": 0, "max": 11, "mean": 5.5}
    assert sparse == {"path": "/sparse", "count": 1 << 40, "bytes": 16, "min": 0, "max": 8, "mean": 2**-36}
    assert (virtual["count"], virtual["min"], virtual["max"]) == (1 << 51, 0, 8)


def test_stats(path):
    with h5py.File(path, "w") as file:
        file.create_dataset(
            "deep/x", data=np.arange(-1001, 4322, 2, ">i4"), chunks=(100,), compression="gzip"
        )
        file["text"] = "not a number"
    found, _ = json.loads(output_of("stats", path, "--json"))["datasets"]
    assert [found[key] for key in ("path", "count", "min", "max", "mean")] == [
        "/deep/x",
        2662,
        -1001,
        4321,
        1660,
    ]
    assert "GB/s" in output_of("stats", path)


def test_recover(path):
    image = sample_image("earliest")
    disk = Disk(image)
    with hs.File(disk, "r+") as file:
        file["scalar"][()] = 7
    moments = (replay(image, disk.changes[:count]) for count in range(len(disk.changes)))
    path.write_bytes(next(filter(needs_its_journal, moments)))
    output_of("recover", path)
    assert read_with(h5py, path, "scalar") == 7


@pytest.mark.parametrize(
    "arguments", [["nothing"], ["--nothing"], ["ls"], ["repack", "a", "b", "--level", "x"]]
)
def test_a_mistaken_command_takes_one_line(arguments):
    done = CliRunner().invoke(main, arguments)
    [message] = done.stderr.splitlines()
    assert (done.exit_code, "--help" in message) == (2, True)
