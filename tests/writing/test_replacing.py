"""Mode "w" leaves descriptors, permissions and directories as h5py does."""

import os
import struct
import sys
import tempfile
from pathlib import Path

import h5py
import hyperslab as hs
import pytest
from support.data import read_with
from support.processes import run_forked

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux replaces by a rename")
needs_root = pytest.mark.skipif(
    getattr(os, "geteuid", lambda: 1)() != 0, reason="needs root, to be two users"
)
NOBODY = 65534
# user::rw- user:1234:rw- group::--- mask::rw- other::---
ENTRIES = [(1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)


def write(path, value, library=hs):
    with library.File(path, "w") as file:
        file["x"] = [value]


@pytest.mark.parametrize("is_empty", [True, False])
def test_a_descriptor_sees_the_new_file(path, is_empty):
    path.touch() if is_empty else write(path, 1)
    with path.open("rb") as held:
        write(path, 2)
        assert read_with(h5py, held).tolist() == [2]


def test_an_empty_file_keeps_its_inode_for_another_processes_descriptor(path):
    path.touch()
    inode = path.stat().st_ino
    write(path, 2)
    assert path.stat().st_ino == inode


def test_a_file_that_has_only_a_descriptor():
    with tempfile.TemporaryFile() as held:
        for value in 1, 2:
            write(f"/dev/fd/{held.fileno()}", value)
            assert read_with(h5py, held).tolist() == [value]


def test_in_place_the_old_file_lasts_until_the_first_commit(path):
    write(path, 1)
    with path.open("rb") as held, hs.File(path, "w") as file:
        file["x"] = range(500_000)
        assert read_with(h5py, held).tolist() == [1]


def permissions(path):
    found = path.stat()
    return found.st_mode, found.st_uid, {name: os.getxattr(path, name) for name in os.listxattr(path)}


@pytest.mark.parametrize(
    ("on_folder", "name", "value"),
    [
        (False, "system.posix_acl_access", ACL),
        (False, "user.note", b"mine"),
        (True, "system.posix_acl_default", ACL),
    ],
)
def test_access_lists_and_extended_attributes_stay(path, on_folder, name, value):
    write(path, 1)
    path.chmod(0o660)
    try:
        os.setxattr(path.parent if on_folder else path, name, value)
    except OSError as error:
        pytest.skip(f"the file system has no {name}: {error}")
    before = permissions(path)
    write(path, 2)
    assert permissions(path) == before and read_with(h5py, path).tolist() == [2]


def as_nobody(work):
    def child():
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        work()

    run_forked(child)


@needs_root
@pytest.mark.parametrize("mode", [0o733, 0o777, 0o1777], ids=oct)
@pytest.mark.parametrize("has_old_file", [False, True])
def test_shared_directories(mode, has_old_file):
    kept = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.h5")
        write(path, 1)
        path.chmod(0o666)
        run_forked(lambda: kept.append(hs.File(path, "w")))  # It dies and leaves its draft.
        assert len(os.listdir(folder)) == 2
        if not has_old_file:
            path.unlink()
        os.chmod(folder, mode)
        as_nobody(lambda: write(path, 2))
        as_nobody(lambda: hs.recover(path))
        assert read_with(h5py, path).tolist() == [2]
        assert path.stat().st_uid == (0 if has_old_file else NOBODY)
