"""Opening for writing, and who may do so at once."""

import io
import sys

import h5py
import hyperslab as hs
import pytest
from support.data import populate, read_with, sample_image
from support.libhdf5 import create_file
from support.processes import started
from support.snapshot import assert_readers_agree


def names_in(path):
    with h5py.File(path, "r") as file:
        return list(file)


@pytest.mark.parametrize("mode", ["w", "w-", "x", "a"])
def test_modes_that_create(path, mode):
    with hs.File(path, mode) as file:
        assert file.mode == "r+"
    assert names_in(path) == []
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("mode", "names"), [("w", ["new"]), ("a", ["new", "old"]), ("r+", ["new", "old"])])
def test_modes_on_an_existing_file(path, mode, names):
    with h5py.File(path, "w") as file:
        file["old"] = 1
    with hs.File(path, mode) as file:
        file["new"] = 2
    assert names_in(path) == names
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("mode", "error"), [("w-", FileExistsError), ("x", FileExistsError), ("a", OSError), ("r+", OSError)]
)
def test_other_files_are_left_alone(path, mode, error):
    path.write_bytes(b"a letter" * 99)
    with pytest.raises(error):
        hs.File(path, mode)
    assert path.read_bytes() == b"a letter" * 99


def test_missing_file_or_folder(path):
    with pytest.raises(FileNotFoundError):
        hs.File(path, "r+")
    with pytest.raises(FileNotFoundError):
        hs.File(path / "inside.h5", "w")
    assert not path.exists()


def test_mode_w_keeps_permissions_and_symbolic_links(path, tmp_path):
    path.write_bytes(sample_image("earliest"))
    path.chmod(0o640)
    link = tmp_path / "link.h5"
    link.symlink_to(path)
    with hs.File(link, "w") as file:
        file["new"] = 1
    assert (link.is_symlink(), path.stat().st_mode & 0o777, names_in(path)) == (True, 0o640, ["new"])


def test_opening_without_editing_changes_nothing(path, libver):
    image = sample_image(libver)
    path.write_bytes(image)
    with hs.File(path, "r+") as file:
        file["packed"][:]
        file.flush()
    assert path.read_bytes() == image


def test_user_block_belongs_to_the_user(path):
    with hs.File(path, "w", userblock_size=1024) as file:
        file["first"] = 1
    with path.open("r+b") as raw:
        raw.write(b"#" * 1024)
    with hs.File(path, "r+") as file:
        populate(file)
    assert path.read_bytes()[:1024] == b"#" * 1024
    assert_readers_agree(path)


def test_file_objects():
    buffer = io.BytesIO()
    with hs.File(buffer, "w") as file:
        populate(file)
    with hs.File(buffer, "r+") as file:
        file["later"] = 5
    assert read_with(h5py, buffer, "later") == 5
    assert_readers_agree(buffer)


@pytest.mark.parametrize(
    "create",
    [
        lambda path: h5py.File(path, "w", fs_strategy="page", fs_persist=True),
        lambda path: h5py.File(path, "w", fs_strategy="fsm", fs_persist=True),
        lambda path: create_file(path, shared_messages=True),
    ],
    ids=["paged with persistent free space", "persistent free space", "shared messages"],
)
def test_files_that_cannot_be_edited_safely_are_refused(path, create):
    with create(path) as file:
        populate(file)
    image = path.read_bytes()
    with pytest.raises(OSError, match="hyperslab repack"):
        hs.File(path, "r+")
    assert path.read_bytes() == image


def hold_open(library, path, mode):
    with sys.modules[library].File(path, mode):
        print("open")
        sys.stdin.readline()


@pytest.mark.parametrize(
    ("holder", "mode"), [("hyperslab", "r+"), ("hyperslab", "w"), ("h5py", "r+"), ("h5py", "r")]
)
def test_a_second_writer_is_refused(path, holder, mode):
    path.write_bytes(sample_image("earliest"))
    with started(hold_open, holder, path, mode) as child:
        assert child.stdout.readline() == "open\n"
        image = path.read_bytes()
        for attempt in ("r+", "a", "w"):
            with pytest.raises(BlockingIOError, match=path.name):
                hs.File(path, attempt)
        with pytest.raises(BlockingIOError):
            h5py.File(path, "r+")
        assert path.read_bytes() == image
    hs.File(path, "r+").close()


def test_handles_in_one_process_share_their_state(path):
    with hs.File(path, "w") as first:
        first["x"] = [1, 2]
        with hs.File(path, "r+") as second:
            second["x"][0] = 5
        assert first["x"][0] == 5
        with pytest.raises(OSError, match=path.name):
            hs.File(path, "w")
        first["x"][1] = 6
    assert read_with(h5py, path).tolist() == [5, 6]
