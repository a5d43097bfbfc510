"""Hash tables, their indexes, and the values that lie outside the chunks."""

from contextlib import suppress

import h5py
import hyperslab as hs
import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
TEXT = hs.string_dtype()


def commit(path, name, change, library=hs, previous=None):
    """Opens, commits once and closes. Returns the number of slots of "x" and the bytes read."""
    with (hs if library is hs else h5py).File(path, "a") as file:
        with library.VersionedHDF5File(file).stage_version(name, previous) as version:
            change(version)
        read = file.io_stats()["bytes_read"] if library is hs else None
        return len(file["_version_data/x/raw_data"]), read


def create(values):
    return lambda version: version.create_dataset("x", data=values, chunks=(1,))


def assign(values):
    return lambda version: version["x"].__setitem__(slice(len(values)), values)


def delete(path, names, library=hs):
    with (hs if library is hs else h5py).File(path, "a") as file:
        library.delete_versions(file, names)


def test_a_commit_does_not_read_the_hash_table(path):
    commit(path, "many", create(np.arange(1, 20_001)))
    commit(path, "few", create([1, 2]), previous="")
    slots, read = commit(path, "next", assign([12_345, -1]))
    assert slots == 20_001
    assert read < 20_000 * 48 / 5


def test_every_chunk_is_found_again_as_the_index_grows_and_slots_are_reused(path):
    values, rng = np.arange(1, 1201), np.random.default_rng(0)
    commit(path, "start", create(values[:50]))
    for start in range(50, 1200, 50):
        assert commit(path, str(start), assign(values[start : start + 50]))[0] == start + 50
    delete(path, [str(start) for start in range(50, 1100, 100)])
    for number in range(11):
        assert commit(path, f"reuse{number}", assign(-values[50 * number :][:50]))[0] == 1200
    with hs.File(path) as file:
        stored = file["_version_data/x/raw_data"][:]
    assert len(set(stored) - {0}) == 1200
    shuffled = rng.permutation(stored)
    assert commit(path, "all", create(shuffled), previous="")[0] == 1200
    with h5py.File(path) as file:
        assert_array_equal(file["_version_data/versions/all/x"][:], shuffled)


def test_the_index_stays_right_when_the_other_library_appends_and_deletes(path, peer):
    commit(path, "a", create(np.arange(1, 201)))
    assert commit(path, "b", assign(np.arange(201, 211)), peer)[0] == 210
    assert commit(path, "c", assign(np.arange(210, 150, -1)))[0] == 210
    delete(path, ["a", "b"], peer)
    slots, _ = commit(path, "d", assign(np.arange(210, 100, -1)))
    assert slots == 150
    delete(path, ["c"], peer)
    with hs.File(path) as file:
        assert hs.VersionedHDF5File(file)["d"]["x"][:].tolist() == [*range(210, 100, -1), *range(111, 201)]


@pytest.mark.parametrize("damage", ["wrong", "missing"])
def test_rebuild_hashtables(history, path, damage):
    with history.stage_version("b") as version:
        version["s"] = np.array(["ab", "c"], TEXT)
    tables = {name: history.f[f"_version_data/{name}/hash_table"][:] for name in "xs"}
    for name, rows in tables.items():
        if damage == "missing":
            del history.f[f"_version_data/{name}/hash_table"]
        else:
            history.f[f"_version_data/{name}/hash_table"][:] = np.zeros_like(rows)
    history.data_version_identifier = 1
    history.rebuild_object_dtype_hashtables()
    assert history.data_version_identifier == 4
    assert_array_equal(history.f["_version_data/s/hash_table"][:], tables["s"])
    history.rebuild_hashtables()
    assert_array_equal(history.f["_version_data/x/hash_table"][:], tables["x"])


def words(seed, count=2000):
    return np.array([f"{seed}:{number:050}".encode() for number in range(count)], TEXT)


def test_deleting_frees_text(history, path):
    sizes = []
    for number in range(12):
        with history.stage_version(str(number)) as version:
            if number % 3:
                version["s"][:1500] = words(number, 1500)
            else:
                version["s"] = words(number)
        hs.delete_versions(history, set(history) - {str(number)})
        sizes.append(path.stat().st_size)
    assert max(sizes[6:]) < 1.2 * max(sizes[:4])
    history.f.close()
    with h5py.File(path) as file:
        assert file["_version_data/versions/11/s"][:].tolist() == [*words(11, 1500), *words(9)[1500:]]


def test_text_that_is_stored_already_takes_no_room(history, path):
    sizes = []
    for number in range(8):
        with history.stage_version(str(number)) as version:
            version["s"] = words(0)
        sizes.append(path.stat().st_size)
    # One staged copy's room may stay, for the next.
    assert sizes[-1] - sizes[1] < 2000 * 72


def ragged(seed):
    array = np.empty(7, hs.vlen_dtype("i4"))
    array[:] = [np.arange(seed, seed + (seed + at) % 4, dtype="i4") for at in range(7)]
    return array


def records(seed):
    dtype = [("n", "i2"), ("s", TEXT), ("pair", TEXT, (2,))]
    return np.array([(at % 2, b"s" * (seed + at), (b"a" * seed, b"")) for at in range(7)], dtype)


def as_lists(array):
    columns = [array[name] for name in array.dtype.names] if array.dtype.names else [array]
    return [[np.asarray(value).tolist() for value in column] for column in columns]


@pytest.mark.parametrize("make", [ragged, records, lambda seed: words(seed, 7)])
def test_variable_length_values_survive_the_versions_that_they_came_from(history, path, make):
    with history.stage_version("b") as version:
        version.create_dataset("v", data=make(1), chunks=(3,))
        version.copy("v", "twin")
    with history.stage_version("c") as version:
        version["v"][2:5] = make(2)[2:5]
        version.copy("v", "copy")
    with history.stage_version("d") as version:
        version["v"][:] = make(1)
    assert history.f["_version_data/v/raw_data"].id.get_num_chunks() == 5
    with pytest.raises(ZeroDivisionError), history.stage_version("failed", "c") as version:
        version["v"][3:4] = make(3)[3:4]
        version.copy("v", "other")
        raise ZeroDivisionError
    with history.stage_version("e", "c") as version:
        del version["v"]
    hs.modify_metadata(history, "copy", chunks=(2,))
    hs.delete_versions(history, ["b", "c", "d"])
    history.f.close()
    mixed = make(1)
    mixed[2:5] = make(2)[2:5]
    for library in (hs, h5py):
        with library.File(path) as file:
            version = file["_version_data/versions/e"]
            assert [as_lists(version[name][:]) for name in ("twin", "copy")] == [
                as_lists(make(1)),
                as_lists(mixed),
            ]


@pytest.mark.parametrize("make", [ragged, records])
def test_the_other_library_continues_types_that_it_lacks_but_cannot_delete(history, path, peer, make):
    with history.stage_version("b") as version:
        version["v"] = make(1)
    history.f.close()
    commit(path, "c", assign([5]), peer)
    with pytest.raises(KeyError):
        delete(path, ["a", "b"], peer)
    assert hs.verify(path)["damage"] == []
    delete(path, ["a", "b"])
    with h5py.File(path) as file:
        version = peer.VersionedHDF5File(file)["c"]
        assert (version["x"][:2].tolist(), as_lists(version["v"][:])) == ([5, 1], as_lists(make(1)))


def test_references_are_refused(history):
    with history.stage_version("b") as version, pytest.raises(TypeError, match="references"):
        version.create_dataset("r", (2,), [("to", hs.ref_dtype)])


@pytest.mark.parametrize("is_discarded", [False, True])
@pytest.mark.parametrize("gone", [(0, 1), (1, 4), (0, 7, 2), (0, 5)])
def test_removing_rows_leaves_the_text_of_other_versions(history, path, gone, is_discarded):
    rows = records(1)
    with history.stage_version("b") as version:
        version.create_table("t", data=rows, chunks=(2,))
    with suppress(ZeroDivisionError), history.stage_version("c") as version:
        version["t"].remove_rows(*gone)
        if is_discarded:
            raise ZeroDivisionError
    assert as_lists(history["b"]["t"][:]) == as_lists(rows)
    if not is_discarded:
        hs.delete_version(history, "b")
        rows = np.delete(rows, slice(*gone))
    history.f.close()
    with h5py.File(path) as file:
        assert as_lists(file["_version_data/versions"]["b" if is_discarded else "c"]["t"][:]) == as_lists(
            rows
        )


@pytest.mark.parametrize("rebuild", ["rebuild_hashtables", "rebuild_object_dtype_hashtables"])
def test_the_other_library_cannot_forget_free_slots(path, peer, rebuild):
    commit(path, "a", create(words(0, 3)))
    commit(path, "b", assign(words(1, 1)))
    delete(path, ["a"])
    with h5py.File(path, "r+") as file, pytest.raises(KeyError):
        getattr(peer.VersionedHDF5File(file), rebuild)()
    commit(path, "c", assign(words(2, 2)), peer)
    with h5py.File(path, "r+") as file:
        assert file["_version_data/versions/b/x"][:].tolist() == [*words(1, 1), *words(0, 3)[1:]]
        peer.delete_versions(file, ["b"])
        assert file["_version_data/versions/c/x"][:].tolist() == [*words(2, 2), words(0, 3)[2]]


def test_the_padding_of_a_fill_value_does_not_count(path):
    rows = np.array([(1, 2.0), (3, 4.0)], np.dtype("i1,f8", align=True))
    fill = np.frombuffer(b"\7padding" + bytes(8), rows.dtype).reshape(())
    commit(path, "a", lambda version: version.create_dataset("x", data=rows, chunks=(1,), fillvalue=fill))
    with h5py.File(path, "r+") as file:
        # versioned-hdf5 leaves whatever was in memory there.
        group = file["_version_data/versions/a"]
        old, plist = group["x"], group["x"].id.get_create_plist()
        plist.set_fill_value(np.frombuffer(b"\7garbage" + bytes(8), rows.dtype))
        del group["x"]
        h5py.Dataset(h5py.h5d.create(group.id, b"x", old.id.get_type(), old.id.get_space(), plist))
        group["x"].attrs.update(old.attrs)
    commit(path, "b", lambda version: version["x"].resize((3,)))
    commit(path, "c", lambda version: version.__setitem__("x", version["x"][::-1]))
    with h5py.File(path) as file:
        assert file["_version_data/versions/c/x"][:].tolist() == [(7, 0.0), (3, 4.0), (1, 2.0)]


def replace(group, name, make):
    attributes, rows = dict(group[name].attrs), group[name][:]
    del group[name]
    make(name, rows).attrs.update(attributes)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data["__log__"].attrs.create("state", "text"),
        lambda data: data["x/hash_table"].attrs.create("__indexed__", "text"),
        lambda data: replace(data, "__log__", lambda name, rows: data.create_dataset(name, data=rows)),
        lambda data: replace(data, "__log__", lambda name, _: data.create_group(name)),
        lambda data: replace(data, "x/__hash_index__", lambda name, _: data.create_group(name)),
    ],
)
def test_an_unreadable_index_is_made_again(path, damage):
    commit(path, "a", create(np.arange(1, 201)))
    commit(path, "b", assign([-1]))
    with h5py.File(path, "r+") as file:
        damage(file["_version_data"])
    with hs.File(path) as file:
        history = hs.VersionedHDF5File(file)
        assert (history[-1], history[np.datetime64("2200")]) == (history["a"], history["b"])
    assert commit(path, "c", assign([150, -2]))[0] == 202
    with hs.File(path) as file:
        assert [hs.VersionedHDF5File(file)[-n]["x"][0] for n in range(3)] == [150, -1, 1]


def test_a_new_dtype_drops_no_fraction(history):
    with history.stage_version("b") as version:
        version["y"] = [1.0, 2.5]
    with pytest.raises(ValueError, match=r"2\.5"):
        hs.modify_metadata(history, "y", dtype="i4")
    assert history["b"]["y"][:].tolist() == [1, 2.5]


def test_equal_chunks_are_stored_once_behind_a_lossy_filter(history):
    for name in "bc":
        with history.stage_version(name, "a") as version:
            version.create_dataset("y", data=np.arange(1, 9) / 3, chunks=(4,), scaleoffset=1)
    assert len(history.f["_version_data/y/raw_data"]) == 8
