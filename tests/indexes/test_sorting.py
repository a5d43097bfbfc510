"""Reading and copying in the order of a column."""

import hyperslab as hs
import numpy as np
import pytest
import tables
from support.indexes import ROW, check_table, indexed_table, make_rows
from support.tables import DTYPE, assert_same_rows, random_rows

SLICES = [np.s_[:], np.s_[::-1], np.s_[:5], np.s_[-5:], np.s_[70_000:140_000:7], np.s_[150_000:9:-65_537]]
SLICES += [np.s_[9:2], np.s_[: 10**30 : 10**30]]


def in_order(rows, name):
    return rows[np.argsort(rows[name], kind="stable")]


@pytest.mark.parametrize("state", ["no index", "indexed", "changed"])
def test_slices_of_the_order(file, state):
    table, rows = indexed_table(file, count=200_000)
    if state == "no index":
        table.remove_index("x")
    elif state == "changed":
        table[::50] = rows[::50] = make_rows(4000, 1)
        table[77] = rows[77] = (0, np.nan, b"")
    expected = in_order(rows, "x")
    for part in SLICES:
        bounds = {"start": part.start, "stop": part.stop, "step": part.step}
        assert_same_rows(table.read_sorted("x", **bounds), expected[part])
    assert_same_rows(np.array(list(table.itersorted("x", step=-3)), ROW), expected[::-3])
    assert np.array_equal(table.read_sorted("x", field="id"), expected["id"])
    assert next(table.itersorted("x", columns=["name"])).item() == (expected["name"][0],)


def test_the_ends_of_an_indexed_order_take_little_reading(file):
    table, rows = indexed_table(file, count=500_000)
    file.flush()
    before = file.io_stats()["bytes_read"]
    assert_same_rows(table.read_sorted("x", start=-3), in_order(rows, "x")[-3:])
    assert file.io_stats()["bytes_read"] - before < rows.nbytes / 20


def test_an_iterator_outlasts_its_index(file):
    table, rows = indexed_table(file, count=200_000)
    ordered = table.itersorted("x", step=50)
    first = next(ordered)
    table.remove_index("x")
    file.flush()
    indexed_table(file, "u", 200_000)
    assert_same_rows(np.array([first, *ordered], ROW), in_order(rows, "x")[::50])


@pytest.mark.parametrize("sortby", [None, "x"])
def test_a_copy_of_a_slice(file, monkeypatch, sortby):
    for name in ("rows.BATCH_BYTES", "sorting.BATCH_BYTES", "sorting._GATHER_BYTES"):
        monkeypatch.setattr(f"hyperslab._tables.{name}", 50_000)
    table, rows = indexed_table(file, count=40_000)
    expected = rows if sortby is None else in_order(rows, sortby)
    for number, part in enumerate([*SLICES, np.s_[9000:31_000:7], np.s_[-9000:100:-3], np.s_[::5000]]):
        copy = table.copy(file, str(number), start=part.start, stop=part.stop, step=part.step, sortby=sortby)
        assert_same_rows(copy.read(), expected[part])
    with pytest.raises(ValueError, match="zero"):
        table.copy(file, "u", step=0, sortby=sortby)
    assert "u" not in file


def test_a_sorted_copy_by_every_type(file):
    rows = random_rows(np.random.default_rng(0), 30_000)
    table = file.create_table("t", rows)
    for name in DTYPE.names:
        assert_same_rows(table.copy(file, name, sortby=name).read(), in_order(rows, name))


@pytest.mark.parametrize("threads", [1, 3])
def test_sorting_through_a_temporary_file(file, configure, threads):
    configure(cache_bytes=300_000, threads=threads)
    table, rows = indexed_table(file, count=400_000)
    check_table(table, rows)
    assert_same_rows(table.copy(file, "u", sortby="name").read(), in_order(rows, "name"))


def test_a_failed_sort_leaves_nothing(file, configure, monkeypatch, tmp_path):
    table = file.create_table("t", make_rows(30_000))
    configure(cache_bytes=0)
    for variable in ("TMPDIR", "TMP"):
        monkeypatch.setenv(variable, str(tmp_path / "missing"))
    with pytest.raises(OSError, match="temporary file"):
        table.create_index("x")
    with pytest.raises(OSError, match="temporary file"):
        table.copy(file, "u", sortby="x")
    with pytest.raises(KeyError):
        table.copy(file, "u", sortby="absent")
    file.flush()
    assert list(file) == ["t"]


def test_a_copy_keeps_storage_attributes_and_indexes(file, tmp_path):
    table, rows = indexed_table(file, compression="blosc2:zstd", title="runs")
    table.attrs["unit"] = "keV"
    with hs.File(tmp_path / "other.h5", "w") as other:
        copy = table.copy(other, "u", sortby="x", propindexes=True)
        assert (copy.chunks, copy.filter_ids, copy.indexes) == (table.chunks, table.filter_ids, table.indexes)
        check_table(copy, in_order(rows, "x"))
        plain = table.copy(other, "v", compression=None, chunks=(77,))
        assert (plain.chunks, plain.filter_ids, plain.indexes) == ((77,), (), {})
        assert_same_rows(plain.read(), rows)
    with tables.open_file(tmp_path / "other.h5") as other:
        assert (other.root.u.title, other.root.u.attrs.unit) == ("runs", "keV")
        assert_same_rows(other.root.u.read(), in_order(rows, "x"))


def test_a_sorted_copy_of_strings_of_variable_length(file, tmp_path):
    texts = [str(number * 7919 % 10_000) for number in range(10_000)]
    table = file.create_table("t", np.array([(text,) for text in texts], [("text", hs.string_dtype())]))
    with hs.File(tmp_path / "other.h5", "w") as other:
        assert table.copy(other, "u", sortby="text").col("text").tolist() == sorted(map(str.encode, texts))
