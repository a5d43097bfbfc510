"""What commits, what undoes, and what others see meanwhile."""

import gc
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import populate, ramp, read_with, sample_image
from support.processes import kill_self, run, run_forked, started
from support.snapshot import assert_readers_agree, assert_same_snapshot, snapshot, snapshot_of
from support.values import assert_same


def meddle(file):
    file["plain"][:] = 0
    file["packed"][3:9] = -1
    file["log"].append(ramp(50, "f8"))
    file["words"][0] = "changed"
    file.attrs["title"] = "changed"
    del file["outer"], file["sparse"]
    file["new"] = ramp(10_000)


@pytest.fixture
def before(path, libver):
    path.write_bytes(sample_image(libver))
    return snapshot_of(h5py, path)


def test_used_bytes_do_not_change_before_a_commit(path, before):
    with hs.File(path, "r+") as file:
        meddle(file)
        assert_same_snapshot(snapshot_of(h5py, path, locking=False), before)
        file.flush()
        assert_same_snapshot(snapshot_of(h5py, path, locking=False), snapshot(file))


def test_rollback(path, before):
    with hs.File(path, "r+") as file:
        log = file["log"]
        meddle(file)
        created = file["new"]
        file.rollback()
        assert_same_snapshot(snapshot(file), before)
        assert_same(log[:], ramp(30, "f8"))
        file["other"] = -ramp(10_000)
        with pytest.raises(ValueError, match="rolled back"):
            created[0] = 1
        del file["other"]
    assert_same_snapshot(snapshot_of(h5py, path), before)


def test_text_after_a_rollback_of_text(path):
    with hs.File(path, "w") as file:
        words = file.create_dataset("x", data=["kept", "", ""], dtype=hs.string_dtype())
        file.flush()
        words[1] = "undone" * 2000
        assert words[:].tolist() == [b"kept", b"undone" * 2000, b""]
        file.attrs["note"] = "undone"
        file.rollback()
        file["in its place"] = ramp(5000)
        words[2] = "later"
        assert words[:].tolist() == [b"kept", b"", b"later"]
    assert read_with(h5py, path).tolist() == [b"kept", b"", b"later"]
    assert_same(read_with(h5py, path, "in its place"), ramp(5000))


def test_a_dataset_whose_deletion_is_rolled_back_outlasts_its_handle(path):
    with hs.File(path, "w") as file:
        held = file.create_dataset("x", data=ramp(5000))
        file.flush()
        del file["x"]
        file.rollback()
        assert_same(held[:], ramp(5000))
        del held
        file["y"] = -ramp(5000)
    assert_same(read_with(h5py, path), ramp(5000))


def test_a_change_that_fails_halfway_is_never_committed(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=ramp(300), chunks=(1,))
    image = bytearray(path.read_bytes())
    image[image.rindex(b"TREE\1\0")] = 0  # The last leaf of the chunk index.
    path.write_bytes(image)
    with hs.File(path, "r+") as file:
        with pytest.raises(hs.DamagedFileError):
            file["x"][:] = -1
        with pytest.raises(OSError, match="halfway"):
            file.flush()
        file.rollback()
        file["y"] = 1
    with h5py.File(path) as file:
        assert (file["x"][:3].tolist(), file["y"][()]) == ([0, 1, 2], 1)


def test_transaction_undoes_only_its_own_edits(path):
    with hs.File(path, "w") as file:
        file["earlier"] = 1
        with pytest.raises(ZeroDivisionError), file.transaction():
            file["undone"] = 2
            file["never"] = 1 // 0
        with file.transaction():
            file["kept"] = 3
        with h5py.File(path, "r", locking=False) as committed:
            assert list(committed) == ["earlier", "kept"]


def test_leaving_with_on_an_exception_commits(path):
    with pytest.raises(ZeroDivisionError), hs.File(path, "w") as file:
        file["x"] = 5
        file["never"] = 1 // 0
    assert read_with(h5py, path) == 5


def test_garbage_collection_commits(path):
    dataset = hs.File(path, "w").create_dataset("x", (2,), "i4", chunks=(2,))
    gc.collect()
    dataset[0] = 5
    del dataset
    gc.collect()
    assert read_with(h5py, path).tolist() == [5, 0]


def exit_without_closing(path):
    sys.forgotten = hs.File(path, "w")
    sys.forgotten["x"] = 5


def test_a_normal_exit_commits(path):
    run(exit_without_closing, path)
    assert read_with(h5py, path) == 5


def die_while_replacing(path):
    file = hs.File(path, "w")
    file["x"] = ramp(1 << 20)
    print("written")
    kill_self()


def test_mode_w_keeps_the_old_file_until_the_first_commit(path, before):
    with started(die_while_replacing, path) as child:
        assert child.stdout.read() == "written\n"
    assert_same_snapshot(snapshot_of(h5py, path), before)


@pytest.mark.parametrize("in_place", [False, True])
def test_undoing_all_of_a_replacement_keeps_the_old_file(path, before, in_place):
    if in_place:
        os.link(path, path.with_name("other name"))
    image, names = path.read_bytes(), set(path.parent.iterdir())
    with pytest.raises(ZeroDivisionError), hs.File(path, "w") as file, file.transaction():
        file["x"] = ramp(100_000)
        file["never"] = 1 // 0
    with hs.File(path, "w") as file:
        file["x"] = 1
        file.rollback()
    assert (path.read_bytes(), set(path.parent.iterdir())) == (image, names)

    with hs.File(path, "w") as file:
        file.rollback()
        file["x"] = 5
    assert read_with(h5py, path) == 5
    hs.File(path, "w").close()
    with h5py.File(path) as file:
        assert not list(file)


def test_changes_after_a_failed_transaction_are_committed(path):
    file = hs.File(path, "w")
    with pytest.raises(ZeroDivisionError), file.transaction():
        file["never"] = 1 // 0
    file["x"] = 5
    del file
    gc.collect()
    assert read_with(h5py, path) == 5


def exit_during_a_transaction(path):
    def write():
        with suppress(ValueError), file.transaction():
            while True:
                file["log"].append([1.0])
                writing.set()

    file, writing = hs.File(path, "r+"), threading.Event()
    threading.Thread(target=write, daemon=True).start()
    writing.wait()


def test_an_exit_undoes_the_transaction_of_a_busy_daemon_thread(path, before):
    run(exit_during_a_transaction, path)
    assert_same_snapshot(snapshot_of(h5py, path), before)


def test_a_new_file_that_cannot_take_its_name_refuses_more(path, before):
    file = hs.File(path, "w")
    path.unlink()
    path.mkdir()
    file["x"] = 1
    with pytest.raises(OSError, match="kept as"):
        file.flush()
    with pytest.raises(OSError, match="kept as"):
        file["y"] = 2
    file.close()


def fork_and_exit_normally(path):
    file = hs.File(path, "r+")
    meddle(file)
    if os.fork() == 0:
        sys.exit()
    assert os.wait()[1] == 0
    file.rollback()
    file.close()


def test_a_forked_child_does_not_commit_at_exit(path, before):
    run(fork_and_exit_normally, path)
    assert_same_snapshot(snapshot_of(h5py, path), before)


def test_a_forked_child_cannot_write(path, before):
    def child():
        for write in (lambda: file["plain"].__setitem__(0, 5), file.flush):
            with pytest.raises((OSError, ValueError, RuntimeError), match="fork"):
                write()
        file.close()

    with hs.File(path, "r+") as file:
        meddle(file)
        run_forked(child)
        assert_same_snapshot(snapshot_of(h5py, path, locking=False), before)
        with pytest.raises(BlockingIOError):
            h5py.File(path, "r+")
    assert_same(read_with(h5py, path, "new"), ramp(10_000))


def test_threads_write_one_handle(path):
    def work(number):
        for row in range(30):
            shared[row, number] = number * 100 + row
            file[f"group{number}/leaf{row}"] = row
            assert shared[row, number] == number * 100 + row
            if row % 10 == number:
                file.flush()

    with hs.File(path, "w") as file, ThreadPoolExecutor(4) as pool:
        shared = file.create_dataset("x", (30, 4), "i4", chunks=(8, 4), compression="gzip")
        list(pool.map(work, range(4)))
    assert_same(read_with(h5py, path), ramp((30, 1)) + ramp(4) * 100)
    assert_readers_agree(path)


def test_appends_from_threads_lose_nothing(path):
    with hs.File(path, "w") as file, ThreadPoolExecutor(4) as pool:
        dataset = file.create_dataset("x", (0,), "i4", maxshape=(None,), chunks=(64,))
        list(pool.map(dataset.append, ramp((500, 3))))
    assert_same(np.sort(read_with(h5py, path)), ramp(1500))


def test_a_read_sees_a_write_whole_or_not_at_all(path):
    def write():
        for number in range(60):
            dataset[:] = number

    with hs.File(path, "w") as file, ThreadPoolExecutor(1) as pool:
        dataset = file.create_dataset("x", (200_000,), "i4", chunks=(30_000,), compression="lzf")
        writer = pool.submit(write)
        while not writer.done():
            assert np.ptp(dataset[:]) == 0
        writer.result()
        assert dataset[-1] == 59


def test_threads_write_several_files(tmp_path):
    def write(path):
        with hs.File(path, "w") as file:
            populate(file)
        return path

    with ThreadPoolExecutor(4) as pool:
        for path in pool.map(write, [tmp_path / f"{number}.h5" for number in range(4)]):
            assert_readers_agree(path)
