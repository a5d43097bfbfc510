"""Files whose space is divided into pages. libhdf5's page buffer relies on its rules for them."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import noise, populate
from support.editing import assert_h5py_can_dismantle
from support.processes import kill_self, run_forked
from support.snapshot import assert_same_snapshot, snapshot_of


def edit(file, seed):
    rng = np.random.default_rng(seed)
    for number in range(40):
        name, size = f"g{rng.integers(3)}/d{rng.integers(30)}", int(rng.choice([3, 300, 5000, 20_000]))
        if name in file:
            del file[name]
        options = {"chunks": (1 + size // 3,), "compression": "gzip"} if number % 2 else {}
        file.create_dataset(name, data=noise(size, seed=number), **options).attrs["note"] = "x" * (size // 4)
        if number % 10 == 0:
            file.flush()


@pytest.mark.parametrize("size", [512, 4096, 10_000, 1 << 20])
@pytest.mark.parametrize("creator", [hs, h5py])
def test_both_libraries_take_turns(path, creator, size):
    buffered, plain = {"page_buf_size": 4 * size}, path.with_name("plain.h5")
    with (
        creator.File(path, "w", fs_strategy="page", fs_page_size=size) as file,
        h5py.File(plain, "w") as model,
    ):
        populate(file), populate(model)
    for seed, library in enumerate([hs, hs, h5py, hs, h5py, hs]):
        with library.File(path, "r+", **buffered) as file, h5py.File(plain, "r+") as model:
            edit(file, seed), edit(model, seed)
        assert path.stat().st_size % size == 0
    assert_same_snapshot(
        snapshot_of(h5py, path, storage=False, **buffered), snapshot_of(h5py, plain, storage=False)
    )
    with h5py.File(path) as file:
        assert file.id.get_create_plist().get_file_space_page_size() == size
    assert hs.verify(path)["damage"] == []
    assert_h5py_can_dismantle(path)


def test_small_edits_take_no_new_pages(path):
    with hs.File(path, "w", fs_strategy="page", sync=False) as file:
        file["first"] = [1]
    for number in range(30):
        with hs.File(path, "r+", sync=False) as file:
            file[f"d{number}"] = noise(1000)
    assert path.stat().st_size == 2 * (4 << 20)


def test_a_killed_writer_leaves_whole_pages(path):
    with hs.File(path, "w", fs_strategy="page", fs_page_size=10_000) as file:
        file["x"] = [1]

    def write():
        hs.File(path, "r+").create_dataset("y", data=noise(2 << 20)), kill_self()

    with pytest.raises(AssertionError):
        run_forked(write)
    assert path.stat().st_size % 10_000 == 0 and path.stat().st_size > 2 << 20
    with h5py.File(path, "r+", page_buf_size=40_000) as file:
        edit(file, 0)
    assert hs.verify(path)["damage"] == []


def test_a_rollback_of_everything(path):
    hs.File(path, "w").close()
    with hs.File(path, "w", fs_strategy="page", fs_page_size=4096) as file:
        edit_without_commit = file.create_dataset("gone", data=noise(9000))
        file.rollback()
        file["x"] = [1]
    with h5py.File(path, page_buf_size=8192) as file:
        assert (list(file), bool(edit_without_commit)) == (["x"], False)


def test_a_repack_keeps_the_pages(path):
    with h5py.File(path, "w", fs_strategy="page", fs_persist=True, fs_page_size=8192) as file:
        file["x"] = [1]
    with pytest.raises(OSError, match="persistent"):
        hs.File(path, "r+")
    hs.repack(path, copy := path.with_name("copy.h5"))
    with h5py.File(copy) as file:
        assert file.id.get_create_plist().get_file_space_page_size() == 8192


@pytest.mark.parametrize("options", [{"fs_strategy": "pages"}, {"fs_strategy": "page", "fs_page_size": 100}])
def test_refusals(path, options):
    with pytest.raises(ValueError, match="page"):
        hs.File(path, "w", **options)
    assert not path.exists()
