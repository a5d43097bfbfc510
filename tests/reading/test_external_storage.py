"""Raw external storage cannot reach files outside the HDF5 file's directory, by any route."""

import io
import os
import pickle

import h5py
import hyperslab as hs
import numpy as np
import pytest

SECRET = b"private!"


@pytest.fixture
def secret(tmp_path, monkeypatch):
    monkeypatch.delenv("HDF5_EXTFILE_PREFIX", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inbox" / "parts").mkdir(parents=True)
    (tmp_path / "secret").write_bytes(SECRET)
    return tmp_path / "secret"


def received(*names, path="inbox/received.h5"):
    with h5py.File(path, "w") as file:
        parts = [(str(name), 0, 8) for name in names]
        file.create_dataset("x", (8 * len(names),), "u1", external=parts)
    return path


def refused():
    return pytest.raises(PermissionError, match='follow_external="anywhere"')


@pytest.mark.parametrize(
    "name", ["{}/secret", "secret", "../secret", "parts/../../secret", "link", "door/secret", "../inbox2/raw"]
)
def test_a_file_outside_is_neither_read_nor_written(secret, name):
    os.symlink(secret, "inbox/link")
    os.symlink(secret.parent, "inbox/door")
    os.mkdir("inbox2")
    os.link(secret, "inbox2/raw")
    path = received(name.format(secret.parent))
    with hs.File(path, "r+") as file:
        with refused():
            file["x"][:]
        with refused():
            file["x"][:] = 0
    with hs.File(path, follow_external="anywhere") as file:
        assert bytes(file["x"][:]) == SECRET


def test_a_refused_write_makes_and_changes_nothing(secret):
    with hs.File(received("parts/raw", secret.parent / "new"), "r+") as file, refused():
        file["x"][:] = 1
    assert not os.path.exists("new")
    assert not os.listdir("inbox/parts")


def test_a_dangling_symbolic_link_makes_no_file_outside(secret):
    os.symlink(secret.parent / "new", "inbox/link")
    with hs.File(received("link"), "r+") as file, pytest.raises(OSError, match="link"):
        file["x"][:] = 1
    assert not os.path.exists("new")


def test_files_below_the_directory_are_followed(secret):
    path = received("parts/raw", secret.parent / "inbox" / "other")
    os.symlink("inbox", "alias")
    with hs.File("alias/received.h5", "r+") as file:
        file["x"][:] = np.arange(16)
    os.chdir("inbox")
    with h5py.File(secret.parent / path) as file:
        assert file["x"][:].tolist() == list(range(16))


def test_a_namesake_in_the_working_directory_is_passed_over(secret):
    (secret.parent / "inbox" / "secret").write_bytes(b"sent too")
    with hs.File(received("secret")) as file:
        assert bytes(file["x"][:]) == b"sent too"


def test_a_symbolic_link_to_the_file_does_not_widen_its_directory(secret):
    os.symlink(received(secret), "shortcut.h5")
    with hs.File("shortcut.h5") as file, refused():
        file["x"][:]


@pytest.mark.parametrize("prefix", ["{}", "${{ORIGIN}}/.."])
@pytest.mark.parametrize("name", ["secret", "{}/secret"])
def test_the_prefix_is_trusted(secret, monkeypatch, prefix, name):
    path = received(name.format(secret.parent))
    monkeypatch.setenv("HDF5_EXTFILE_PREFIX", prefix.format(secret.parent))
    with hs.File(path) as file:
        assert bytes(file["x"][:]) == SECRET


@pytest.mark.parametrize("in_memory", [False, True])
def test_only_the_datasets_of_this_process_are_trusted(secret, in_memory):
    target = io.BytesIO() if in_memory else "inbox/own.h5"
    with hs.File(target, "w") as file:
        file.create_dataset("x", (8,), "u1", external=[(secret, 0, 8)])
        file.copy("x", "y")
    with hs.File(target) as file:
        assert bytes(file["x"][:]) == bytes(file["y"][:]) == SECRET
    with hs.File(received(secret)) as file, refused():
        file["x"][:]


def test_a_file_object_has_no_directory(secret):
    with open(received("secret", path="here.h5"), "rb") as stream:
        with hs.File(stream) as file, refused():
            file["x"][:]
        with hs.File(stream, follow_external="anywhere") as file:
            assert bytes(file["x"][:]) == SECRET


@pytest.mark.parametrize("name", ["link", "virtual"])
def test_the_choice_holds_through_other_files_and_pickles(secret, name):
    layout = h5py.VirtualLayout((8,), "u1")
    layout[:] = h5py.VirtualSource(received(secret), "x", (8,))
    with h5py.File("outer.h5", "w") as file:
        file["link"] = h5py.ExternalLink("inbox/received.h5", "x")
        file.create_virtual_dataset("virtual", layout)
    with hs.File("outer.h5", follow_external="anywhere") as file:
        assert bytes(pickle.loads(pickle.dumps(file[name]))[:]) == SECRET
    with hs.File("outer.h5", "r+", follow_external="anywhere") as trusting, hs.File("outer.h5") as file:
        held = trusting[name]
        assert bytes(held[:]) == SECRET
        with refused():
            file[name][:]


def test_a_copy_does_not_bring_a_file_within_bounds(secret):
    path = received(secret)
    with hs.File(path, "r+") as file, hs.File("mine.h5", "w") as mine:
        with refused():
            file.copy("x", mine)
        assert not list(mine)
        file.copy("x", "y")
        with refused():
            file["y"][:]
    with refused():
        hs.repack(path, "repacked.h5")
    hs.repack(path, "inbox/repacked.h5")
    with hs.File("inbox/repacked.h5") as file, refused():
        file["x"][:]
    with hs.File(path, follow_external="anywhere") as file, hs.File("inbox/mine.h5", "w") as mine:
        file.copy("x", mine)
        assert bytes(mine["x"][:]) == SECRET


def test_the_tools_do_not_read_outside(secret):
    path = received(secret)
    with h5py.File("guess.h5", "w") as file:
        file["x"] = np.frombuffer(SECRET, "u1")
    report = hs.verify(path)
    assert "follow_external" in str(report["warnings"])
    assert not report["damage"]
    assert "follow_external" in str(hs.diff(path, "guess.h5"))


def test_another_word_is_refused(secret):
    with pytest.raises(ValueError, match="anywhere"):
        hs.File(received(secret), follow_external="never")
