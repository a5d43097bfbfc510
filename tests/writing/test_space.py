"""Under a repeated edit a file's size levels off, and no value that is in use loses its space."""

import io
import itertools
import tracemalloc

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import noise
from support.editing import assert_h5py_can_dismantle

TEXT = h5py.string_dtype()
COUNT = 3000


def words(rng, count):
    return np.array(["w" * length for length in rng.integers(0, 120, count)], TEXT)


def fill(file, rng):
    file.create_dataset("flat", data=words(rng, COUNT))
    file.create_dataset("grown", data=words(rng, COUNT), chunks=(200,), maxshape=(None,), compression="gzip")
    file.create_table("table", {"n": np.arange(COUNT), "word": words(rng, COUNT)}, chunks=(500,))
    file["numbers"] = noise(1 << 20)


def one_string(file, rng):
    for _ in range(30):
        file["flat"][rng.integers(COUNT)] = words(rng, 1)[0]


def scattered_strings(file, rng):
    file["flat"][np.sort(rng.choice(COUNT, 300, replace=False))] = words(rng, 300)


def all_strings(file, rng):
    file["grown"][...] = words(rng, COUNT)


def shrink_and_append(file, rng):
    file["grown"].resize((COUNT - 650,))
    file["grown"].append(words(rng, 650))


def delete_and_create(file, rng):
    del file["flat"]
    file["flat"] = words(rng, COUNT)


def rolling_table(file, rng):
    file["table"].remove_rows(0, 1000, 2)
    file["table"].append({"n": np.arange(500), "word": words(rng, 500)})


def one_column(file, rng):
    file["table"][:, "n"] = rng.integers(9, size=COUNT)
    file["table"][::2, "word"] = words(rng, COUNT // 2)


def attribute(file, rng):
    file.attrs["words"] = words(rng, 500)


def all_numbers(file, rng):
    file["numbers"][...] = rng.integers(256)


EDITS = [one_string, all_strings, shrink_and_append, delete_and_create, rolling_table, one_column]
EDITS += [attribute, all_numbers, scattered_strings]


@pytest.mark.parametrize("pause", ["none", "flush", "close"])
@pytest.mark.parametrize("edit", EDITS)
def test_the_size_levels_off(path, edit, pause):
    rng, sizes = np.random.default_rng(0), []
    file = hs.File(path, "w", sync=False)
    fill(file, rng)
    for _ in range(3):
        for _ in range(20):
            edit(file, rng)
            if pause == "flush":
                file.flush()
            elif pause == "close":
                file.close()
                file = hs.File(path, "r+", sync=False)
        file.flush()
        sizes.append(path.stat().st_size)
    file.close()
    live = hs.repack(path, path.with_name("compact.h5"))["target_bytes"]
    assert max(sizes) < 1.7 * live
    assert sizes[2] < 1.05 * max(sizes[:2])
    assert hs.verify(path)["damage"] == []


@pytest.mark.parametrize("seed", range(4))
def test_values_outlive_the_edits_of_both_libraries(path, seed):
    rng, model = np.random.default_rng(seed), {}
    for turn in range(24):
        library = h5py if turn % 4 == 2 else hs
        with library.File(path, "a") as file:
            for _ in range(8):
                name, action = f"d{rng.integers(3)}", rng.integers(5)
                if name not in file:
                    model[name] = np.full((30, 9), "unset", TEXT)
                    file.create_dataset(
                        name, (30, 9), TEXT, chunks=(7, 4), maxshape=(30, 9), fillvalue="unset"
                    )
                elif action == 0:
                    del file[name], model[name]
                elif action == 1:
                    shape, old = (rng.integers(5, 31), rng.integers(2, 10)), model[name]
                    file[name].resize(shape)
                    kept = tuple(map(slice, np.minimum(shape, old.shape)))
                    model[name] = np.full(shape, "unset", TEXT)
                    model[name][kept] = old[kept]
                else:
                    part = np.s_[rng.integers(4) :: rng.integers(1, 4), rng.integers(2) :]
                    new = words(rng, model[name][part].size).reshape(model[name][part].shape)
                    file[name][part] = model[name][part] = new
        expected = {name: it.tolist() for name, it in model.items()}
        with hs.File(path) as file:
            assert {name: it.asstr()[...].tolist() for name, it in file.items()} == expected
        # libhdf5 writes to the heap when it reads such a fill value.
        with h5py.File(io.BytesIO(path.read_bytes()), "r+") as file:
            found = {name: it.asstr()[...].tolist() for name, it in file.items()}
        assert found == expected
    assert_h5py_can_dismantle(path)


def test_threads_that_fill_chunks_with_text_lose_none(path, configure):
    configure(threads=4)
    with hs.File(path, "w", sync=False) as file:
        for _ in range(1500):
            dataset = file.create_dataset("x", (8, 8), TEXT, chunks=(1, 8), fillvalue="unset")
            dataset[:, :2] = "first"
            dataset[:, 1:3] = "second"
            assert dataset.asstr()[:].tolist() == [["first", "second", "second", *["unset"] * 5]] * 8
            del file["x"]


@pytest.mark.parametrize("library", [h5py, hs])
def test_a_copy_of_a_stored_chunk_keeps_its_values(path, library):
    with library.File(path, "w") as file:
        first = file.create_dataset("a", data=["x", "y"], dtype=TEXT, chunks=(2,))
        second = file.create_dataset("b", (2,), TEXT, chunks=(2,))
        second.id.write_direct_chunk((0,), first.id.read_direct_chunk((0,))[1])
    with hs.File(path, "r+") as file:
        file["a"][0] = "changed"
        del file["a"]
        file["c"] = ["p", "q"]
    with h5py.File(path) as file:
        assert file["b"].asstr()[:].tolist() == ["x", "y"]


def test_the_size_levels_off_though_another_library_adds_to_the_file(path):
    values = np.array(["x" * 96] * 1000, TEXT)
    with hs.File(path, "w") as file:
        file["x"] = values
    first = path.stat().st_size
    for number in range(20):
        with hs.File(path, "r+", sync=False) as file:
            file["x"][:] = values
        with h5py.File(path, "r+") as file:
            file[f"n{number}"] = [number]
    assert path.stat().st_size < 3 * first


def test_a_log_that_is_opened_for_each_line(path):
    with hs.File(path, "w") as file:
        file.create_dataset("log", (0,), TEXT, maxshape=(None,))
    sizes = []
    for number in range(301):
        with hs.File(path, "a", sync=False) as file:
            file["log"].append(f"line {number}")
        sizes.append(path.stat().st_size)
    assert sizes[-1] - sizes[5] < 300 * 60


def test_a_small_edit_finds_the_space_of_a_large_file(path):
    """The first holes are h5py's, of which no list is stored."""
    with h5py.File(path, "w") as file:
        for number in range(3000):
            file[f"g/{number}"] = noise(300)
        for number in range(0, 3000, 2):
            del file[f"g/{number}"]
    before, added = path.stat().st_size, itertools.count()
    while path.stat().st_size < 1.3 * before and next(added) < 700:
        with hs.File(path, "r+", sync=False) as file:
            file.create_dataset(f"new/{next(added)}", data=noise(300))
            file["g"].attrs["pad"] = noise(3000)
    assert path.stat().st_size < 1.3 * before


def test_a_stored_list_is_dropped_once_another_library_has_added_to_the_file(path):
    with hs.File(path, "w") as file:
        file["a"], file["hole"], file["b"] = noise(5000), noise(50_000), noise(5000)
        file.flush()
        del file["hole"]
    for library, name in (h5py, "c"), (hs, "d"), (h5py, "e"), (hs, "f"):
        with library.File(path, "r+") as file:
            file[name] = noise(20_000, seed=ord(name))
    with h5py.File(path) as file:
        assert all(np.array_equal(file[name], noise(20_000, seed=ord(name))) for name in "cdef")
        assert file["f"].id.get_offset() < file["b"].id.get_offset()


def test_an_array_that_is_replaced_whole_is_written_once(path):
    values = noise(2 << 20)
    with hs.File(path, "w") as file:
        file["x"] = values
        file.flush()
        offset = file["x"].id.get_offset()
        file["x"][...] = 1
        assert file["x"].id.get_offset() != offset
        file.rollback()
        np.testing.assert_array_equal(file["x"], values)
        file["x"][::-1] = values
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["x"][...], values[::-1])


@pytest.mark.parametrize("options", [{}, {"chunks": (100, 300)}])
@pytest.mark.parametrize("small", [np.int64(3), np.arange(2000.0), np.arange(1000, dtype="i2")[:, None]])
def test_a_broadcast_view_is_not_copied(file, small, options):
    view = np.broadcast_to(small, (1000, 2000))
    tracemalloc.start()
    made = file.create_dataset("made", data=view, **options)
    assigned = file.create_dataset("assigned", view.shape, "f4", **options)
    assigned[...] = view
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < view.nbytes / 10
    assert made.dtype == view.dtype and np.array_equal(made, view) and np.array_equal(assigned, view)
    with pytest.raises(TypeError, match="broadcast"):
        assigned[:500, :1000] = view


def test_a_table_with_two_names_is_searched_for_once(path):
    with hs.File(path, "w", sync=False) as file:
        for number in range(2000):
            file.create_group(f"g{number // 50}/{number}")
        file["z/z/z/alias"] = file.create_table("t", {"x": [1]})
    with hs.File(path, "r+", sync=False) as file:
        file["t"].append([(2,)])
        before = file.io_stats()["reads"]
        file["t"].append([(3,)])
        assert file.io_stats()["reads"] - before < before / 20
