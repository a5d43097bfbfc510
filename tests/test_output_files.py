"""A command's output appears whole or not at all, and replaces only what it may."""

import os
import signal
import subprocess
import sys

import h5py
import pytest
from hyperslab._whole_file import whole_file
from support.data import ramp

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these use POSIX files and signals")


def write(path, *, replace, meanwhile=lambda: None):
    with whole_file(str(path), replace=replace) as draft, open(draft, "wb") as file:
        file.write(b"new")
        meanwhile()


def test_a_name_that_is_taken_meanwhile_is_kept(path):
    with pytest.raises(FileExistsError):
        write(path, replace=False, meanwhile=lambda: path.write_bytes(b"theirs"))
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"theirs")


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
        "import signal; from hyperslab._tuning import tables; "
        f"tables.rebuild_indexes = lambda *_: signal.raise_signal({signal.SIGTERM.value})"
    )
    assert repack_after(ending, path).strip() == "Aborted!"
