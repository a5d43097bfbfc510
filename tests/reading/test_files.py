"""Superblocks, file-wide options, and the ways to open a file."""

import io
import os

import h5py
import hyperslab as hs
import pytest
from support.data import populate, ramp, sample_image
from support.libhdf5 import create_file
from support.snapshot import assert_readers_agree, assert_same_snapshot, snapshot_of
from support.values import assert_same


@pytest.mark.parametrize("version", ["earliest", "v108", "v110", "v112", "v114", "latest"])
@pytest.mark.parametrize("userblock", [None, 512, 4096])
def test_format_versions_and_user_blocks(path, version, userblock):
    with h5py.File(path, "w", libver=(version, "latest"), userblock_size=userblock) as file:
        populate(file)
    assert_readers_agree(path)
    with hs.File(path) as file:
        assert file.userblock_size == (userblock or 0)


def test_user_block_added_afterwards(path, libver):
    path.write_bytes(b"#" * 1024 + sample_image(libver))
    assert_readers_agree(path)


@pytest.mark.parametrize("sizes", [(4, 4), (4, 8), (8, 4), (2, 4)], ids=str)
def test_sizes_of_offsets_and_lengths(path, libver, sizes):
    with create_file(path, libver, sizes=sizes) as file:
        file.create_dataset("a/packed", data=ramp((9, 9)), chunks=(2, 4), compression="gzip")
        file["a/plain"] = ramp(5)
        for number in range(12):
            file["a"].attrs[f"name{number}"] = file["a"][f"name{number}"] = number
        file.attrs["text"] = "variable"
    assert_readers_agree(path)


def test_shared_messages(path, libver):
    with create_file(path, libver, shared_messages=True) as file:
        populate(file)
        for number in range(60):
            dataset = file.create_dataset(f"twin{number}", data=ramp(4 + number // 2), compression="gzip")
            dataset.attrs["unit"] = ramp(20)
    assert b"SMTB" in path.read_bytes()
    assert_readers_agree(path)


@pytest.mark.parametrize("strategy", ["fsm", "page", "aggregate", "none"])
def test_file_space_strategies(path, strategy):
    with h5py.File(path, "w", fs_strategy=strategy, fs_persist=True) as file:
        populate(file)
        del file["packed"]
    assert_readers_agree(path)


@pytest.mark.parametrize("spell", [str, os.fsencode, lambda path: path])
def test_names_of_files(tmp_path, spell):
    path = tmp_path / "naïve name.h5"
    path.write_bytes(sample_image("earliest"))
    with hs.File(spell(path), rdcc_nbytes=1, rdcc_nslots=7, rdcc_w0=0.5) as file:
        assert (file.filename, file.mode, file.name, bool(file)) == (str(path), "r", "/", True)
    assert not file


def test_is_hdf5(path, tmp_path):
    assert not hs.is_hdf5(path)
    assert not hs.is_hdf5(tmp_path)
    path.write_bytes(b"text" * 500)
    assert not hs.is_hdf5(path)
    path.write_bytes(bytes(512) + sample_image("latest"))
    assert hs.is_hdf5(path)


def test_reading_changes_nothing(path, libver):
    image = sample_image(libver)
    path.write_bytes(image)
    modified = path.stat().st_mtime_ns
    assert_readers_agree(path)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == (image, modified)


class Trickle:
    """The least that a file object offers, and a few bytes at a time."""

    def __init__(self, image):
        self.buffer = io.BytesIO(image)
        self.seek, self.tell = self.buffer.seek, self.buffer.tell
        self.error = None

    def read(self, size):
        if self.error:
            raise self.error
        return self.buffer.read(min(size, 100))


def test_file_objects(path):
    path.write_bytes(sample_image("latest"))
    expected = snapshot_of(h5py, path)
    assert_same_snapshot(snapshot_of(hs, Trickle(path.read_bytes())), expected)
    with path.open("rb") as stream:
        assert_same_snapshot(snapshot_of(hs, stream), expected)
        assert not stream.closed


def test_error_from_a_file_object_reaches_the_caller():
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.create_dataset("x", data=ramp(1 << 20), chunks=(1 << 16,))
    source = Trickle(buffer.getvalue())
    with hs.File(source) as file:
        dataset = file["x"]
        source.error = ConnectionError("the line dropped")
        with pytest.raises(OSError, match="the line dropped"):
            dataset[:]
        source.error = None
        assert_same(dataset[:], ramp(1 << 20))


def test_dataset_keeps_its_file_open(path):
    path.write_bytes(sample_image("earliest"))
    dataset = hs.File(path)["plain"]
    assert_same(dataset[:], ramp((6, 5)))


def test_closing_releases_the_file_despite_live_handles(path):
    path.write_bytes(sample_image("earliest"))
    with hs.File(path) as file:
        dataset = file["plain"]
    with h5py.File(path, "r+") as file:
        file["plain"][0, 0] = 77
    assert not dataset
    with hs.File(path) as file:
        assert file["plain"][0, 0] == 77
