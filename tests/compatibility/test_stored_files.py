"""The files that each release wrote keep opening whole, and can be carried on."""

import lzma
from functools import cache

import h5py
import hyperslab as hs
import numpy as np
import pandas as pd
import pytest
from support import layouts
from support.disk import is_marked, needs_its_journal

pytestmark = pytest.mark.filterwarnings("error")  # An index that cannot be read only warns.
RELEASES = sorted(folder.name for folder in layouts.FOLDER.iterdir())
_todays_samples = cache(layouts.samples)


@pytest.fixture(params=[*RELEASES, "today"])
def copy_of(request, path):
    def copy(sample):
        if request.param == "today":
            image = _todays_samples()[sample]
        else:
            image = lzma.decompress((layouts.FOLDER / request.param / f"{sample}.h5.xz").read_bytes())
        path.write_bytes(image)
        return image

    return copy


def assert_holds(group, arrays):
    names = []
    group.visititems(lambda name, item: names.append(name) if hasattr(item, "shape") else None)
    assert sorted(names) == sorted(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(group[name][...], array, name, strict=True)


def assert_sound(path):
    assert hs.verify(path)["damage"] == []


COMMITS = pytest.mark.parametrize(
    ("sample", "state", "recovery"),
    [
        ("tail-of-data", "old", "trimmed"),
        ("tail-with-journal", "old", "trimmed"),
        ("marked", "new", "finished"),
        ("marked-half-applied", "new", "finished"),
        ("marked-after-user-block", "new", "finished"),
        ("tail-after-commit", "new", "trimmed"),
        ("committed", "new", "clean"),
    ],
)
ARRAYS = {"old": layouts.old_arrays(), "new": layouts.new_arrays()}


@COMMITS
def test_each_stage_of_a_commit_reads_and_recovers(path, copy_of, sample, state, recovery):
    image = copy_of(sample)
    assert needs_its_journal(image) <= (recovery == "finished") <= is_marked(image)
    for swmr in (False, True):
        with hs.File(path, swmr=swmr) as file:
            assert file.attrs["state"] == state
            assert_holds(file, ARRAYS[state])
    assert path.read_bytes() == image
    assert hs.recover(path) == recovery
    with h5py.File(path) as file:
        assert_holds(file, ARRAYS[state])


@COMMITS
def test_each_stage_of_a_commit_is_carried_on(path, copy_of, sample, state, recovery):
    copy_of(sample)
    arrays = ARRAYS[state] | {"more": np.arange(5000)}
    arrays |= {name: array + 1 for name, array in arrays.items() if name.startswith("packed")}
    arrays["log"] = np.append(arrays["log"], [0.5] * 20)
    del arrays["flat"]
    with hs.File(path, "r+") as file:
        del file["flat"]
        file.flush()
        file["more"] = arrays["more"]
        file["log"].append([0.5] * 20)
        for dataset in file["packed"].values():
            dataset[:] += 1
    with h5py.File(path) as file:
        assert_holds(file, arrays)
    assert_sound(path)


def test_a_live_reader_notices_the_next_commit(path, copy_of):
    copy_of("committed")
    with hs.File(path, swmr=True) as live:
        assert live["log"][0] == 0
        with hs.File(path, "r+") as file:
            file["log"][0] = 5
        assert live["log"][0] == 5


def assert_indexes_answer(table, rows):
    assert table.indexes == layouts.INDEXES
    last = rows[9599]
    for column in layouts.INDEXES:
        value = True if column == "flag" else last[column]
        condition, variables = f"{column} == value", {"value": value}
        assert table.will_query_use_indexing(condition, variables) == {column}
        found = table.get_where_list(condition, variables)
        assert found.tolist() == np.flatnonzero(rows[column] == value).tolist(), column
        order = np.argsort(rows[column], kind="stable")
        assert table.read_sorted(column, field="id").tolist() == rows["id"][order].tolist(), column


def test_indexes_answer_once_they_are_checked(path, copy_of):
    copy_of("indexed")
    with hs.File(path) as file:
        assert file["t"].get_where_list("id == 600").tolist() == [600]
    with hs.File(path) as file:
        assert file["t"].get_where_list("id == 600").tolist() == [600]
        assert file.io_stats()["chunks_decoded"] < len(layouts.table_rows()) // file["t"].chunks[0]
        assert file["t"][:].tobytes() == layouts.table_rows().tobytes()
        assert_indexes_answer(file["t"], layouts.table_rows())
    assert_sound(path)


@pytest.mark.parametrize("library", [hs, h5py], ids=lambda library: library.__name__)
def test_indexes_are_carried_on(path, copy_of, library):
    copy_of("indexed")
    rows = layouts.table_rows()
    rows[5000] = rows[9599]
    with library.File(path, "r+") as file:
        file["t"][5000:5001] = rows[5000:5001].view(file["t"].dtype)
    with hs.File(path, "r+") as file:
        assert_indexes_answer(file["t"], rows)
        file["t"].append(rows[-700:])
        file["t"].reindex_dirty()
    with hs.File(path) as file:
        assert_indexes_answer(file["t"], np.concatenate([rows, rows[-700:]]))
    assert_sound(path)


def assert_digests_found(table, rows):
    for column in ("sorted", "minmax"):
        for value in (b"7", b"7\0a", b"\0\0z", b""):
            expected = np.flatnonzero(rows[column] == value).tolist()
            assert table.get_where_list(f"{column} == value", {"value": value}).tolist() == expected
            assert table.count_where(f"{column} == value", {"value": value}) == len(expected)
    assert (
        table.read_sorted("sorted", field="id").tolist() == np.argsort(rows["sorted"], kind="stable").tolist()
    )


@pytest.mark.parametrize("copy_of", [*RELEASES[1:], "today"], indirect=True)
def test_indexes_of_strings_with_nuls_answer_and_are_carried_on(path, copy_of):
    """Before 0.3.0 their keys ended at the NUL."""
    copy_of("indexed-digests")
    rows = layouts.digest_rows()
    assert_sound(path)
    with hs.File(path, "r+") as file:
        assert_digests_found(file["t"], rows)
        file["t"].modify_column(3, column=[b"7\0a"], colname="sorted")
        rows["sorted"][3] = b"7\0a"
        assert_digests_found(file["t"], rows)
        file["t"].reindex_dirty()
    with hs.File(path) as file:
        assert file["t"].count_where("sorted == value", {"value": b"7\0a"}) == 2
        assert file.io_stats()["chunks_decoded"] == 0
        assert_digests_found(file["t"], rows)
    assert_sound(path)


@pytest.mark.parametrize("copy_of", [*RELEASES[3:], "today"], indirect=True)
def test_a_table_remembers_its_zones_and_categories(path, copy_of):
    copy_of("described")
    with hs.File(path) as file:
        pd.testing.assert_frame_equal(file["t"].to_pandas(), layouts.described_frame())


@pytest.mark.parametrize("copy_of", [*RELEASES[3:], "today"], indirect=True)
def test_a_column_table_keeps_its_values_and_its_bounds(path, copy_of):
    copy_of("columns")
    frame = layouts.column_frame()
    with hs.File(path, "r+") as file:
        assert file["t"].explain("row == 5").startswith("Test 4,096 of")
        file["t"].append(frame[:9])
        pd.testing.assert_frame_equal(file["t"].to_pandas(), pd.concat([frame, frame[:9]]))
    assert_sound(path)


def assert_versions(path, numbers):
    with hs.File(path) as file, h5py.File(path) as plain:
        history = hs.VersionedHDF5File(file)
        assert history.versions == [f"v{number}" for number in numbers]
        assert history.current_version == f"v{numbers[-1]}"
        for place, number in enumerate(numbers, 1 - len(numbers)):
            for key in (f"v{number}", place, layouts.version_time(number)):
                assert history[key]["x"].attrs["number"] == number
                assert_holds(history[key], layouts.version_arrays(number))
            assert_holds(plain[f"_version_data/versions/v{number}"], layouts.version_arrays(number))
    assert_sound(path)


def test_a_history_with_deletions_reads_and_is_carried_on(path, copy_of):
    copy_of("history")
    assert_versions(path, layouts.VERSIONS_KEPT)
    with hs.File(path, "r+") as file:
        history = hs.VersionedHDF5File(file)
        with history.stage_version("v5", timestamp=layouts.version_time(5)) as version:
            for name, array in layouts.version_arrays(5).items():
                version[name].resize(array.shape)
                version[name][:] = array
            version["x"].attrs["number"] = 5
        hs.delete_versions(history, ["v1"])
    assert_versions(path, [3, 4, 5])


@pytest.mark.parametrize("copy_of", [*RELEASES[1:], "today"], indirect=True)  # The first had no such index.
def test_the_index_of_hashes_finds_stored_chunks(path, copy_of):
    copy_of("indexed-history")
    rolled = np.roll(layouts.MANY_CHUNKS, 10)
    with hs.File(path, "r+") as file:
        assert "_version_data/x/__hash_index__" in file
        with hs.VersionedHDF5File(file).stage_version("v1") as version:
            version["x"][:] = rolled
    with h5py.File(path) as file:
        assert file["_version_data/x/raw_data"].shape == rolled.shape
        assert_holds(file["_version_data/versions/v0"], {"x": layouts.MANY_CHUNKS})
        assert_holds(file["_version_data/versions/v1"], {"x": rolled})
    assert_sound(path)
