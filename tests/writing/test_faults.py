"""Every write of a commit, and of a recovery, is killed, torn, failed and lost in turn."""

import errno
import functools
import io
import itertools
import random
import time
from dataclasses import dataclass

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import noise, ramp
from support.disk import Disk, is_marked, needs_its_journal, replay
from support.snapshot import assert_same_snapshot, differences, snapshot_of


def prepare(file):
    file["plain"] = ramp(600)
    file["doomed"] = noise(3000)
    file.create_dataset("log", data=ramp(50), chunks=(8,), maxshape=(None,), compression="gzip")
    file.attrs["title"] = "old"
    for number in range(8):
        file[f"group/link{number}"] = file["plain"]


def overwrite(file):
    file["plain"][100:500] = -1
    file["log"][5:20] = -2
    file.attrs["title"] = "new"


def grow(file):
    file["log"].resize((600,))
    file["log"][50:] = ramp(550)
    file["group/ninth"] = "text"
    for number in range(9):
        file["plain"].attrs[f"note{number}"] = ramp(20)


def replace(file):
    del file["doomed"], file["group"]
    file["log"].resize((3,))
    file["successor"] = noise(3000, seed=1)


# Many interruptions leave the same bytes, and most recover to the same.
@functools.lru_cache(maxsize=1024)
def state(library, image):
    return snapshot_of(library, io.BytesIO(image), storage=False)


def recovery_of(image, **options):
    disk = Disk(image)
    hs.File(disk, "r+", **options).close()
    return disk


def interruptions(image, changes):
    """The disk after a kill before, within and after each change."""
    yield bytes(image)
    for change in changes:
        for part in change.torn():
            yield replay(image, [part])
        image = replay(image, [change])
        yield image


def power_losses(image, disk):
    """The disk after any of the changes since the last sync were dropped, torn or reordered."""
    rng = random.Random(0)
    for start, stop in itertools.pairwise(sorted({0, *disk.syncs, len(disk.changes)})):
        synced, unsynced = replay(image, disk.changes[:start]), disk.changes[start:stop]
        for number in rng.sample(range(len(unsynced)), min(len(unsynced), 20)):
            yield replay(synced, [unsynced[number]])
            yield replay(synced, unsynced[:number] + unsynced[number + 1 :])
        for _ in range(10):
            survivors = rng.sample(unsynced, rng.randint(0, len(unsynced)))
            yield replay(synced, [rng.choice([change, *change.torn()]) for change in survivors])


@dataclass
class Commit:
    image: bytes
    edit: object
    old: dict
    new: dict

    def run(self, disk, **options):
        with hs.File(disk, "r+", **options) as file:
            self.edit(file)
        return disk

    def outcome(self, image):
        """Checks that an image is exactly one of the two commits, for every reader, and says which."""
        seen = state(hs, image)
        is_new = not differences(seen, self.new)
        expected = self.new if is_new else self.old
        assert_same_snapshot(seen, expected)
        if not is_marked(image):
            assert_same_snapshot(state(h5py, image), expected)
        recovered = bytes(recovery_of(image).image)
        if recovered != image:
            assert_same_snapshot(state(h5py, recovered), expected)
        return "new" if is_new else "old"

    def marked_images(self):
        images = [
            image
            for image in interruptions(self.image, self.run(Disk(self.image)).changes)
            if needs_its_journal(image)
        ]
        assert images
        return images


@functools.cache
def make_commit(origin, edit):
    buffer = io.BytesIO()
    options = {"libver": "latest", "userblock_size": 512} if origin == "latest" else {}
    with (hs if origin == "hyperslab" else h5py).File(buffer, "w", **options) as file:
        prepare(file)
    image = buffer.getvalue()
    with h5py.File(buffer, "r+") as file:
        edit(file)
    return Commit(image, edit, state(h5py, image), state(h5py, buffer.getvalue()))


@pytest.fixture(params=["hyperslab", "earliest", "latest"])
def origin(request):
    return request.param


@pytest.fixture(params=[overwrite, grow, replace], ids=lambda edit: edit.__name__)
def commit(request, origin):
    return make_commit(origin, request.param)


def test_killed_at_each_write(commit):
    changes = commit.run(Disk(commit.image)).changes
    outcomes = [commit.outcome(image) for image in interruptions(commit.image, changes)]
    assert [outcome for outcome, _ in itertools.groupby(outcomes)] == ["old", "new"]


def test_failed_at_each_write(commit):
    for number in itertools.count():
        code = (errno.ENOSPC, errno.EIO)[number % 2]
        disk = Disk(commit.image, fail_at=number, errno=code)
        try:
            commit.run(disk)
        except OSError as error:
            assert error.errno == code
            assert len(disk.changes) <= number + 2, (
                "after a failure it only cuts its tail and clears the mark"
            )
            assert commit.outcome(bytes(disk.image)) == "new" or not is_marked(disk.image)
        else:
            assert not disk.failed, "a failure is reported"
            assert number > 3
            return


def test_power_lost_at_each_write(commit):
    disk = commit.run(Disk(commit.image))
    assert {commit.outcome(image) for image in power_losses(commit.image, disk)} == {"old", "new"}
    closed = replay(commit.image, disk.changes[: disk.syncs[-1]])
    assert commit.outcome(closed) == "new" and not is_marked(closed)


def write_much(file):
    """More than waits in memory, in steps that outgrow the first reservation."""
    for number in range(3):
        file[f"large{number}"] = np.full(75_000, 7.0)
    file["plain"][:] = 7


@pytest.mark.parametrize("edit", [grow, write_much], ids=lambda edit: edit.__name__)
def test_h5py_finds_none_of_a_killed_writers_bytes_in_its_own_data(origin, edit, path):
    commit, outcomes = make_commit(origin, edit), []
    for image in interruptions(commit.image, commit.run(Disk(commit.image)).changes):
        if not is_marked(image):
            path.write_bytes(image)
            with h5py.File(path, "a") as file:
                outcomes.append((len(file["log"]), len(file)))
                file.create_dataset("theirs", (1 << 21,), "u1")[-1] = 1
            hs.recover(path)
            with h5py.File(path) as file:
                assert np.count_nonzero(file["theirs"]) == 1
    assert len(set(outcomes)) == 2 and len(outcomes) > (8 if edit is write_much else 1)


def test_power_lost_in_a_long_transaction():
    commit = make_commit("latest", write_much)
    disk = commit.run(Disk(commit.image))
    images = list(power_losses(commit.image, disk))[::3]
    assert {commit.outcome(image) for image in images} == {"old", "new"}


def test_recovery_interrupted_at_each_write(origin):
    commit = make_commit(origin, overwrite)
    marked = commit.marked_images()
    for image in (marked[0], marked[len(marked) // 2]):
        recovery = recovery_of(image)
        for interrupted in itertools.chain(
            interruptions(image, recovery.changes), power_losses(image, recovery)
        ):
            assert commit.outcome(interrupted) == "new"
        for number in range(len(recovery.changes)):
            disk = Disk(image, fail_at=number, errno=errno.ENOSPC)
            with pytest.raises(OSError, match="space"):
                hs.File(disk, "r+").close()
            assert commit.outcome(bytes(disk.image)) == "new"


def test_h5py_refuses_a_half_applied_commit_until_recovery(origin, path):
    commit = make_commit(origin, grow)
    image = commit.marked_images()[1]
    path.write_bytes(image)
    for mode in ("r", "r+", "a"):
        with pytest.raises(OSError, match="superblock"):
            h5py.File(path, mode)
    assert_same_snapshot(snapshot_of(hs, path, storage=False), commit.new)
    assert path.read_bytes() == image
    hs.recover(path)
    assert_same_snapshot(snapshot_of(h5py, path, storage=False), commit.new)


def test_mark_without_a_valid_journal_is_damage(origin, path):
    image = make_commit(origin, overwrite).marked_images()[0]
    for damaged in (image[:-1], image[:-300] + bytes(byte ^ 1 for byte in image[-300:-100]) + image[-100:]):
        path.write_bytes(damaged)
        for attempt in (hs.File, hs.recover, lambda path: hs.File(path, "r+")):
            with pytest.raises(hs.DamagedFileError):
                attempt(path)
        assert path.read_bytes() == damaged


def test_after_a_failure_the_handle_refuses_writes():
    commit = make_commit("earliest", overwrite)
    disk = Disk(commit.image, fail_at=0, errno=errno.ENOSPC)
    file = hs.File(disk, "r+")
    with pytest.raises(OSError, match="space"):
        commit.edit(file)
        file.flush()
    for write in (lambda: file.create_group("more"), file.flush):
        with pytest.raises(OSError, match="space"):
            write()
    with pytest.raises(OSError, match=r"not committed.*space"):
        file.close()
    assert commit.outcome(bytes(disk.image)) == "old"


def test_a_full_disk_in_a_transaction_keeps_its_errno():
    commit = make_commit("earliest", overwrite)
    disk = Disk(commit.image, fail_at=0, errno=errno.ENOSPC)
    with pytest.raises(OSError) as caught, hs.File(disk, "r+") as file, file.transaction():
        file["large"] = noise(1 << 20)
    assert caught.value.errno == errno.ENOSPC
    assert commit.outcome(bytes(disk.image)) == "old"


def test_of_many_threads_the_one_that_met_a_full_disk_is_heard(configure):
    commit = make_commit("hyperslab", overwrite)
    disk = Disk(commit.image, fail_at=0, errno=errno.ENOSPC)

    def hold_back_the_first(chunk, params):
        deadline = time.monotonic() + 5
        while chunk[0] == 0 and time.monotonic() < deadline:
            if disk.failed:
                deadline = min(deadline, time.monotonic() + 0.05)
            time.sleep(0.01)
        return chunk

    configure(threads=4)
    hs.register_filter(417, hold_back_the_first, hold_back_the_first)
    data = ramp(16, "u1").repeat(1 << 20)
    with pytest.raises(OSError) as caught, hs.File(disk, "r+") as file:
        file.create_dataset("x", data=data, chunks=(1 << 20,), compression=417)
    assert caught.value.errno == errno.ENOSPC
    assert commit.outcome(bytes(disk.image)) == "old"
