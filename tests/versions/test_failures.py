"""Exceptions and kills: a version is whole or absent, and the user's other work stays."""

import io

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.disk import Disk, replay


def assert_only_a(history):
    assert (history.versions, history.current_version) == (["a"], "a")
    assert history["a"]["x"][:].tolist() == list(range(10))
    assert sorted(history.f["_version_data"]) == ["__log__", "versions", "x"]
    assert history.f["_version_data/x/raw_data"].id.get_num_chunks() == 3


def test_an_exception_discards_the_version_and_nothing_else(history, path):
    history.f["before"] = [1]
    size = path.stat().st_size
    with pytest.raises(ZeroDivisionError), history.stage_version("b") as version:
        held = version["x"]
        held[0] = 5
        version["deep/y"] = np.ones(100_000)
        version["text"] = ["long" * 10_000] * 5
        history.f["during"] = [2]
        raise ZeroDivisionError
    assert_only_a(history)
    with pytest.raises(ValueError, match="rolled back"):
        held[:]
    with history.stage_version("b") as version:
        version["again"] = np.arange(1.0, 100_000)
    history.f.close()
    assert path.stat().st_size < size + 1_100_000
    with h5py.File(path) as file:
        assert (file["before"][0], file["during"][0]) == (1, 2)


def stage_badly(history):
    with history.stage_version("b") as version:
        version["x"][0] = 5
        version["versions"] = [1]


def stage_twice(history):
    with history.stage_version("b"), history.stage_version("b"):
        pass


def delete_while_staging(history):
    with history.stage_version("b"):
        del history["a"]


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (stage_badly, "reserved"),
        (stage_twice, "already"),
        (delete_while_staging, "being staged"),
        (lambda history: history.stage_version("a").__enter__(), "already"),
        (lambda history: history.stage_version("b", "missing").__enter__(), "missing"),
        (lambda history: hs.delete_versions(history, ["a", "missing"]), "missing"),
        (lambda history: hs.modify_metadata(history, "x", chunks=(2, 2)), "(?i)chunk"),
    ],
)
@pytest.mark.parametrize("ends_well", [True, False])
def test_a_refusal_neither_undoes_nor_commits_the_transaction_around_it(history, refused, message, ends_well):
    with history.f.transaction():
        history.f["mine"] = [1]
        with pytest.raises(ValueError, match=message):
            refused(history)
        assert history.f["mine"][0] == 1
        if not ends_well:
            history.f.rollback()
    assert ("mine" in history.f) == ends_well
    assert_only_a(history)


def test_a_version_outlives_another_that_fails_inside_it(history):
    with history.stage_version("outer") as outer:
        outer["x"][0] = 7
        with pytest.raises(ZeroDivisionError), history.stage_version("inner"):
            raise ZeroDivisionError
    assert history.versions == ["a", "outer"]
    assert history["outer"]["x"][:2].tolist() == [7, 1]


@pytest.mark.parametrize("leak", ["link", "move", "group"])
def test_borrowed_chunks_never_outlast_a_discarded_version(history, leak):
    with pytest.raises(ZeroDivisionError), history.stage_version("b") as version:
        if leak == "move":
            history.f.move(version["x"].name, "outside")
        else:
            history.f["outside"] = version["x"] if leak == "link" else version
        raise ZeroDivisionError
    assert "outside" not in history.f
    assert_only_a(history)


def test_a_rollback_inside_the_block_ends_the_version(history):
    with pytest.raises(ValueError, match="rolled back"), history.stage_version("b"):
        history.f.rollback()
    assert_only_a(history)


@pytest.mark.parametrize(
    "change",
    [lambda history: hs.delete_versions(history, "a"), lambda it: hs.modify_metadata(it, "x", dtype="f4")],
)
def test_a_rollback_brings_the_history_back(history, change):
    with pytest.raises(ZeroDivisionError), history.f.transaction():
        with history.stage_version("b") as held:
            held["x"][0] = 5
        change(history)
        assert history[0]["x"][0] == 5
        raise ZeroDivisionError
    assert_only_a(history)
    with history.stage_version("b") as version:
        version["x"][1] = 6
    assert [history[-n]["x"][:2].tolist() for n in range(2)] == [[0, 6], [0, 1]]


def commit_another(history):
    with history.stage_version("c") as version:
        version["x"][0] = 3


def commit_many_chunks(history):
    with history.stage_version("c") as version:
        version["x"].append(np.arange(600))


def contents(image):
    disk = Disk(image)
    hs.File(disk, "r+").close()
    with h5py.File(io.BytesIO(disk.image)) as file:
        versions = file["_version_data/versions"]
        values = {name: group["x"][:].tolist() for name, group in versions.items() if "x" in group}
        return values, versions.attrs["current_version"], list(file["_version_data"])


@pytest.mark.parametrize(
    "change", [commit_another, lambda history: hs.delete_versions(history, "b"), commit_many_chunks]
)
def test_a_kill_at_any_write_leaves_the_change_whole_or_absent(history, path, change):
    with history.stage_version("b") as version:
        version["x"][1] = 50
    history.f.close()
    image = path.read_bytes()
    disk = Disk(image)
    with hs.File(disk, "r+") as file:
        change(hs.VersionedHDF5File(file))
    before, after = contents(image), contents(bytes(disk.image))
    assert before != after
    for write in disk.changes:
        for part in [*write.torn(), write]:
            assert contents(replay(image, [part])) in (before, after)
        image = replay(image, [write])
