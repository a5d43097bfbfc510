"""A command's output appears whole or not at all, and replaces only what it may."""

import os
import signal
import subprocess
import sys
import zipfile
from contextlib import ExitStack

import h5py
import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from hyperslab._tools.whole_file import whole_file
from support.data import ramp
from support.libhdf5 import creation_list
from support.servers import Server, address

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these use POSIX files and signals")


def write(path, *, replace, meanwhile=lambda: None):
    with whole_file(str(path), replace=replace) as draft, open(draft, "wb") as file:
        file.write(b"new")
        meanwhile()


def test_a_name_that_is_taken_meanwhile_is_kept(path):
    with pytest.raises(FileExistsError):
        write(path, replace=False, meanwhile=lambda: path.write_bytes(b"theirs"))
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"theirs")


def test_a_name_that_is_taken_at_the_last_moment_is_kept(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: path.write_bytes(b"theirs"))
    with pytest.raises(FileExistsError, match=path.name):
        write(path, replace=False)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"theirs")


def test_a_link_is_replaced_and_not_written_through(path):
    (kept := path.with_name("kept")).write_bytes(b"old")
    for link in (path.symlink_to, path.hardlink_to):
        link(kept)
        write(path, replace=True)
        assert (path.read_bytes(), kept.read_bytes()) == (b"new", b"old")
        path.unlink()


def test_a_private_file_is_replaced_by_one_that_is_private_and_synced(path, monkeypatch):
    path.write_bytes(b"old")
    path.chmod(0o600)
    at_sync = []
    monkeypatch.setattr(os, "fsync", lambda _: at_sync.append(path.read_bytes()))
    write(path, replace=True)
    assert (at_sync, path.read_bytes(), path.stat().st_mode & 0o777) == ([b"old"], b"new", 0o600)


def test_only_an_idle_regular_file_is_replaced(path):
    os.mkfifo(pipe := path.with_name("pipe"))
    with pytest.raises(OSError, match="not a regular file"):
        write(pipe, replace=True)
    with h5py.File(path, "w"), pytest.raises(OSError, match="open for writing"):
        write(path, replace=True)
    assert pipe.is_fifo()
    assert h5py.is_hdf5(path)


def test_a_missing_folder_is_told_by_the_name_given(path):
    with pytest.raises(FileNotFoundError) as raised:
        write(path / "out.h5", replace=False)
    assert raised.value.filename == str(path / "out.h5")


def repack_after(preparation, path, *options):
    with h5py.File(path, "w") as file:
        file["x"] = ramp(1 << 18)
    (target := path.with_name("target.h5")).write_bytes(b"precious")
    code = f"from hyperslab._cli import main; {preparation}; main()"
    command = [sys.executable, "-B", "-c", code, "repack", path, target, "-f", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (set(path.parent.iterdir()), target.read_bytes()) == ({path, target}, b"precious")
    assert done.returncode == 1
    return done.stderr


@pytest.mark.parametrize("options", [[], ["--chunks", "999", "--salvage"]], ids=str)
def test_running_out_of_room(path, options):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99_999, 99_999))"
    assert repack_after(limit, path, *options) == f"Error: {path.with_name('target.h5')}: File too large\n"


def test_being_told_to_end(path):
    ending = (
        "import signal; from hyperslab._tools import tables; "
        f"tables.rebuild_indexes = lambda *_: signal.raise_signal({signal.SIGTERM.value})"
    )
    assert repack_after(ending, path).strip() == "Aborted!"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


# The words of each command that writes a file from another, and a name that it takes for its output.
COMMANDS = {
    "repack": (lambda source, output: ["repack", source, output, "-f"], "a.h5"),
    "export": (lambda source, output: ["versions", source, "--export", "v", output, "--force"], "a.h5"),
    "plot": (lambda source, output: ["tune", source, "--plot", output], "a.png"),
}


def history(path):
    with hs.File(path, "w") as file, hs.VersionedHDF5File(file).stage_version("v") as version:
        version["x"] = np.arange(100)
    return path.read_bytes()


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "spelling",
    ["{name}", "hard", "soft", "file://{path}", "local://{path}", "file://~/{name}", "{served}"],
)
def test_no_spelling_of_the_input_is_replaced(tmp_path, monkeypatch, command, spelling):
    words, name = COMMANDS[command]
    image = history(path := tmp_path / name)
    (tmp_path / "hard").hardlink_to(path)
    (tmp_path / "soft").symlink_to(path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    with ExitStack() as stack:
        server = stack.enter_context(Server(tmp_path)) if "served" in spelling else None
        served = server and address(server.server_port, "http", name)[0]
        done = run(*words(spelling.format(name=name, path=path, served=served), path))
    assert "is the input itself" in done.stderr
    assert path.read_bytes() == image


def test_the_archive_that_holds_the_input_is_not_replaced(path):
    with zipfile.ZipFile(archive := path.with_name("all.zip"), "w") as packed:
        packed.writestr("a.h5", history(path))
    with pytest.raises(ValueError, match="is the input itself"):
        hs.repack(f"zip://a.h5::file://{archive}", archive, force=True)
    assert zipfile.is_zipfile(archive)


def test_a_file_object_is_not_replaced(tmp_path):
    image = history(path := tmp_path / "a.png")
    with path.open("rb") as stream, pytest.raises(ValueError, match="is the input itself"):
        hs.tune(stream, plot=path)
    assert path.read_bytes() == image


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_file_that_the_input_reaches_is_not_replaced(path, scheme):
    history(data := path.with_name("data.h5"))
    with h5py.File(path.with_name("master.h5"), "w") as file:
        file["frames"] = h5py.ExternalLink("data.h5", "/")
    with h5py.File(path, "w") as file:
        # A URL's links are not followed further.
        file["scan"] = h5py.ExternalLink("data.h5" if scheme else "master.h5", "/")
    with pytest.raises(ValueError, match="holds the data of"):
        hs.repack(f"{scheme}{path}", data, force=True)


def test_a_numbered_virtual_source_is_not_replaced(path):
    with h5py.File(part := path.with_name("part0.h5"), "w") as file:
        file["x"] = [1, 2]
    space, properties = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,)), creation_list()
    space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (2,), (2,))
    properties.set_virtual(space, b"part%b.h5", b"x", h5py.h5s.create_simple((2,)))
    with h5py.File(path, "w") as file:
        h5py.h5d.create(file.id, b"all", h5py.h5t.NATIVE_INT64, space, properties)
    with pytest.raises(ValueError, match=r"holds the data of .*/all"):
        hs.repack(path, part, force=True)
