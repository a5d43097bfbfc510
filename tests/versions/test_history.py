"""The API, checked through plain h5py where the file matters."""

import datetime

import h5py
import hyperslab as hs
import numpy as np
import pytest
from numpy.testing import assert_array_equal


def slots(history, name="x"):
    return history.f[f"_version_data/{name}/raw_data"].id.get_num_chunks()


def day(number):
    return datetime.datetime(2100, 1, number, tzinfo=datetime.UTC)


def test_only_new_chunks_are_stored_and_deletion_frees_them(history):
    with history.stage_version("b") as version:
        version["x"][:8] = 7
    with history.stage_version("c") as version:
        version["x"][:4] = np.arange(4)
    assert slots(history) == 4
    held = history["a"]["x"]
    del history["a"]
    assert slots(history) == 3
    with history.stage_version("d") as version:
        version["x"][0] = 99
    assert history.f["_version_data/x/raw_data"].shape == (16,)
    assert history["d"]["x"][:].tolist() == [99, 1, 2, 3, 7, 7, 7, 7, 8, 9]
    assert history["d"]["x"].attrs["unit"] == "m"
    with pytest.raises(ValueError, match="deleted"):
        held[:]


def test_look_up_by_position_and_time(history):
    for name, previous, when in [("b", "a", 2), ("c", "b", 6), ("side", "b", 4), ("d", "c", 8)]:
        with history.stage_version(name, previous, timestamp=day(when)):
            pass
    assert [history[-n] for n in range(4)] == [history[name] for name in "dcba"]
    assert history[day(5)] == history[np.datetime64("2100-01-04")] == history["side"]
    history.current_version = "side"
    assert (history[None], history[-1]) == (history["side"], history["b"])
    with pytest.raises(IndexError):
        history[-3]
    with pytest.raises(KeyError):
        history.get_version_by_timestamp(day(5), exact=True)


def test_look_ups_do_not_visit_the_history(history, path):
    for number in range(200):
        with history.stage_version(f"v{number}", timestamp=day(1) + datetime.timedelta(hours=number)):
            pass
    history.f.close()
    with hs.File(path) as file:
        again = hs.VersionedHDF5File(file)
        assert again[-151] == again[day(3)] == again["v48"]
        assert file.io_stats()["nodes_loaded"] < 10


def test_times_that_repeat_or_fall(history):
    rng, times = np.random.default_rng(0), {}
    hours = [*[0] * 40, *sorted(rng.integers(1, 9, 60)), *rng.integers(0, 40, 280)]
    for number, hour in zip(rng.permutation(len(hours)), hours, strict=True):
        times[f"v{number}"] = day(1) + datetime.timedelta(hours=int(hour))
        with history.stage_version(f"v{number}", timestamp=times[f"v{number}"]):
            pass
        if len(times) in (100, 200, len(hours)):
            for asked in (day(1) + datetime.timedelta(hours=hour) for hour in range(42)):
                latest = max(time for time in times.values() if time <= asked)
                assert history[asked] == history[min(name for name in times if times[name] == latest)]
    assert [history[-n] for n in range(0, len(times), 37)] == [history[name] for name in list(times)[::-37]]


def test_look_ups_after_the_other_library_has_written(history, path, peer):
    for number in range(100):
        with history.stage_version(f"v{number}", timestamp=day(1) + datetime.timedelta(hours=number)):
            pass
    history.f.close()
    with h5py.File(path, "r+") as file, peer.VersionedHDF5File(file).stage_version("new", timestamp=day(20)):
        pass

    def nodes_loaded(key, name, mode="r"):
        with hs.File(path, mode) as file:
            again = hs.VersionedHDF5File(file)
            assert again[key] == again[name]
            return file.io_stats()["nodes_loaded"]

    assert nodes_loaded(-2, "v98") < 10
    assert nodes_loaded(day(21), "new", "r+") > 100
    assert max(nodes_loaded(day(21), "new"), nodes_loaded(-100, "v0")) < 10


def test_committed_versions_are_read_only(history):
    with history.stage_version("b") as staged:
        held = staged["x"]
        held[0] = 5
    history.f["alias"] = history["a"]["x"]
    for dataset in (history["a"]["x"], history["a"]["x"].parent["x"], held, staged["x"]):
        with pytest.raises(ValueError, match="read-only"):
            dataset[1] = 0
        with pytest.raises(ValueError, match="read-only"):
            dataset.attrs["unit"] = "s"
    with pytest.raises(ValueError, match="read-only"):
        history.f["alias"][1] = 0
    assert held[:2].tolist() == [5, 1]


def test_shrinking_then_growing_shows_the_fill_value(history):
    for name, length in [("b", 6), ("c", 10)]:
        with history.stage_version(name) as version:
            version["x"].resize((length,))
    assert history["c"]["x"][:].tolist() == [0, 1, 2, 3, 4, 5, -1, -1, -1, -1]


def test_strings_that_join_alike_stay_apart(history):
    for name, words in [("b", ["ab", "c"]), ("c", ["a", "bc"])]:
        with history.stage_version(name) as version:
            version["s"] = np.array(words, hs.string_dtype())
    assert [history[name]["s"].asstr()[:].tolist() for name in "bc"] == [["ab", "c"], ["a", "bc"]]


def test_a_dataset_of_fill_values_outlives_its_first_version(history):
    with history.stage_version("b") as version:
        version.create_dataset("empty", (5, 3), "f4", fillvalue=2)
    with history.stage_version("c"):
        pass
    hs.delete_versions(history, ["a", "b"])
    with history.stage_version("d"):
        pass
    assert_array_equal(history["d"]["empty"][:], np.full((5, 3), 2))


def test_staged_datasets_move_copy_and_reduce(history):
    with history.stage_version("b") as version:
        assert hs.frames.reduce(version["x"], "sum", axis=0) == 45
        version.copy("x", "copy")
        version.move("x", "deep/moved")
        table = version.create_table("t", data=np.array([(1,), (5,)], [("n", "i4")]))
        with pytest.raises(ValueError, match="cannot be indexed"):
            table.create_index("n")
    assert history["b"]["copy"][:].tolist() == history["b"]["deep/moved"][:].tolist() == list(range(10))
    assert history["b"]["t"].read_where("n > 2")["n"].tolist() == [5]
    assert hs.frames.reduce(history["a"]["x"], "sum", axis=0) == 45


def test_staging_more_than_the_cache_holds(history, configure):
    configure(cache_bytes=1 << 14)
    values = np.random.default_rng(0).random((300, 300))
    with history.stage_version("b") as version:
        version.create_dataset("big", data=values, chunks=(16, 16), compression="gzip")
    with history.stage_version("c") as version:
        version["big"][::7, ::5] = 0
    assert_array_equal(history["b"]["big"][:], values)
    values[::7, ::5] = 0
    assert_array_equal(history["c"]["big"][:], values)


def test_refusals(history):
    with history.stage_version("b") as version:
        version.move("x", "aside")
        with pytest.raises(ValueError, match="modify_metadata"):
            version.create_dataset("x", data=np.arange(3), fillvalue=5)
        version.move("aside", "x")
        with pytest.raises(TypeError, match="scalar"):
            version["y"] = 1
        with pytest.raises(ValueError, match="relative path"):
            version["/y"] = [1]
        version.create_group("g")
    with pytest.raises(TypeError, match="Only datasets"):
        history.get_diff("g", "b", "b")
    assert history["b"]["x"][:].tolist() == list(range(10))
    with pytest.raises(ValueError, match="already"), history.stage_version("a"):
        pass
    with pytest.raises(ValueError, match="reserved"), history.stage_version("c") as version:
        version["versions"] = [1]
    with pytest.raises(ValueError, match="being staged"), history.stage_version("c"):
        del history["a"]
    history.f["_version_data/versions"].attrs["data_version"] = 3
    with pytest.raises(ValueError, match="corrupt"):
        hs.VersionedHDF5File(history.f)


def test_a_read_only_file_without_versions_says_so(path):
    hs.File(path, "w").close()
    with hs.File(path) as file, pytest.raises(ValueError, match="has no versions"):
        hs.VersionedHDF5File(file)


@pytest.mark.parametrize("chunks", [None, (3,)])
def test_diff_and_modify_metadata(history, path, chunks):
    with history.stage_version("b") as version:
        version["x"][5] = -1
    [(region, (old, new))] = history.get_diff("x", "a", "b").items()
    assert (region, old.tolist(), new.tolist()) == ((slice(4, 8, 1),), [4, 5, 6, 7], [4, -1, 6, 7])
    hs.modify_metadata(history, "x", chunks=chunks, dtype="f4", fillvalue=0.5, compression="gzip")
    history.f.close()
    with h5py.File(path) as file:
        assert file["_version_data/x/raw_data"].compression == "gzip"
        assert file["_version_data/versions/a/x"][:].tolist() == list(range(10))
        assert file["_version_data/versions/b/x"][4:7].tolist() == [4, 0.5, 6]


def test_a_link_from_outside_never_shows_other_chunks(history):
    for name in "bc":
        with history.stage_version(name) as version:
            version.require_dataset("long", (100,), "i8", data=np.arange(100), chunks=(1,))
    history.f["alias"] = history["b"]["long"]
    del history["b"]
    for change in (lambda: hs.delete_versions(history, "c"), lambda: hs.modify_metadata(history, "long")):
        with pytest.raises(ValueError, match=r'"long" of the version "c" has a hard link outside'):
            change()
    assert history.f["alias"][:].tolist() == list(range(100))
    del history.f["alias"], history["c"]
    assert history.versions == ["a"]


def test_a_copy_of_a_version_needs_nothing_of_the_history(history, tmp_path):
    with history.stage_version("b") as version:
        version["x"][:] = 7
        version["deep/s"] = np.array([b"one", b""], hs.string_dtype())
    history.f.copy(history["a"]["x"], "plain")
    with hs.File(tmp_path / "other.h5", "w") as other:
        other.copy(history["b"], "whole")
        other.copy(history["b"], "top", shallow=True, without_attrs=True)
    with history.stage_version("c") as version:
        del version["x"]
        history["a"].copy("x", version)
        version["x"][:] += 1
    del history["a"]
    assert history["c"]["x"][:].tolist() == list(range(1, 11))
    assert (history.f["plain"][:].tolist(), history.f["plain"].fillvalue) == (list(range(10)), -1)
    with h5py.File(tmp_path / "other.h5") as other:
        assert (other["whole/x"][:].tolist(), other["whole/deep/s"][:].tolist()) == ([7] * 10, [b"one", b""])
        assert [dict(other[path].attrs) for path in ("whole", "whole/x", "top/x")] == [{}, {"unit": "m"}, {}]
        assert list(other["top/deep"]) == []


def test_stored_chunks_of_text_are_refused(history):
    with history.stage_version("b") as version:
        text = version.create_dataset("s", data=["a", "b"], dtype=hs.string_dtype(), chunks=(1,))
        with pytest.raises(TypeError, match="variable-length"):
            text.id.write_direct_chunk((0,), text.id.read_direct_chunk((1,))[1])
