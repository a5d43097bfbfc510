"""PyTables marks its strings as ending at a NUL, but stores any bytes in them."""

import h5py
import hyperslab as hs
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tables
from support.tables import assert_same_rows

DTYPE = np.dtype([("id", "i4"), ("s", "S9"), ("inner", [("s", "S3")]), ("pair", "S2", (2,))])


@pytest.fixture
def rows(path):
    letters = np.frombuffer(b"\0\0ab", "u1")
    rows = np.random.default_rng(0).choice(letters, 6000 * DTYPE.itemsize).view(DTYPE)
    rows["id"] = np.arange(len(rows))
    with tables.open_file(path, "w") as file:
        file.create_table("/", "t", rows)
    return rows


def read_by_pytables(path, name):
    with tables.open_file(path) as file:
        return file.root[name].read()


def test_a_tables_methods_read_every_byte(path, rows):
    with hs.File(path) as file:
        table = file["t"]
        assert_same_rows(table.read(), rows)
        assert_same_rows(table.read_coordinates([-1, 3]), rows[[-1, 3]])
        assert table.col("inner/s").tolist() == rows["inner"]["s"].tolist()
        assert table.read(field="pair").tolist() == rows["pair"].tolist()
        assert table.read_where("id > 5", field="s").tolist() == rows["s"][6:].tolist()
        assert pa.table(table)["s"].to_pylist() == rows["s"].tolist()


@pytest.mark.parametrize("kind", [None, "sorted", "minmax"])
def test_conditions_and_orders_see_every_byte(path, rows, kind):
    with hs.File(path, "r+") as file:
        table = file["t"]
        if kind:
            table.create_index("s", kind)
        for value in [b"", b"a", *rows["s"][:10]]:
            for sign, compare in {"==": np.equal, "<": np.less, ">=": np.greater_equal}.items():
                expected = np.flatnonzero(compare(rows["s"], value)).tolist()
                assert table.get_where_list(f"s {sign} value", {"value": value}).tolist() == expected
                assert table.count_where(f"s {sign} value", {"value": value}) == len(expected)
        assert_same_rows(table.read_sorted("s"), rows[np.argsort(rows["s"], kind="stable")])
    assert hs.verify(path)["damage"] == []


def test_changes_and_copies_keep_every_byte(path, rows):
    with hs.File(path, "r+") as file:
        table = file["t"]
        table.append(rows[:50])
        table.modify_rows(0, rows=rows[100:110])
        table.modify_column(20, column=[b"\0x"], colname="s")
        table[30:40] = table.read(30, 40)
        table[41] = table.read(41, 42)[0]
        table[:, "s"] = table.col("s")
        table.copy(file, "copy")
        table.copy(file, "ordered", sortby="s")
        file.copy("t", "plain")
    expected = np.concatenate([rows[100:110], rows[10:], rows[:50]])
    expected["s"][20] = b"\0x"
    for name in ("t", "copy", "plain"):
        assert_same_rows(read_by_pytables(path, name), expected)
    assert_same_rows(read_by_pytables(path, "ordered"), expected[np.argsort(expected["s"], kind="stable")])


def test_every_way_to_read_gives_every_byte(path, rows):
    with hs.File(path) as file:
        table, out = file["t"], np.zeros_like(rows)
        table.read_direct(out)
        for found in [table[:], np.asarray(table), np.array(list(table)), table.oindex[:], out]:
            assert_same_rows(found, rows)
        for found in [table["s"], table.fields("s")[:], table.astype([("s", "S12")])[:]["s"]]:
            assert found.tolist() == rows["s"].tolist()


def test_arrays_and_attributes_keep_every_byte(path, tmp_path):
    words = np.array([b"a\0b", b"\0\0c"])
    with tables.open_file(path, "w") as file:
        file.create_array("/", "plain", words).attrs.digest = words
        file.create_carray("/", "chunked", obj=words)
        file.create_earray("/", "growing", obj=words[:1])
        file.create_vlarray("/", "ragged", tables.StringAtom(3)).append(words)
        file.root._v_attrs.digest = words[0]
    with hs.File(path, "r+") as file:
        file["growing"].append(words[1:])
    hs.repack(path, tmp_path / "repacked", compression="gzip", chunks=(1,))
    for source in (path, tmp_path / "repacked"):
        with hs.File(source) as file:
            for found in [*(file[name][:] for name in ("plain", "chunked", "growing")), file["ragged"][0]]:
                assert found.tolist() == words.tolist()
            assert file["plain"].asstr()[0] == "a\0b"
            assert [file.attrs["digest"], file["plain"].attrs["digest"][1]] == words.tolist()
        assert read_by_pytables(source, "growing").tolist() == words.tolist()


def test_a_nul_ends_a_string_in_other_tables(path, rows):
    with h5py.File(path) as file:
        cut = file["t"][:]
    assert cut["s"].tolist() == [text.partition(b"\0")[0] for text in rows["s"]]
    with hs.File(path, "r+") as file:
        table = file["t"]
        table.create_index("s")
        assert_same_rows(table[:], rows)
        table.attrs["VERSION"] = np.bytes_("3.0")  # As in the tables of libhdf5's own library.
        assert_same_rows(table[:], cut)
        assert_same_rows(table.read(), cut)
        assert table.count_where("s == 'a'") == np.count_nonzero(cut["s"] == b"a")


def test_diff_sees_every_byte(path, rows):
    with hs.File(path, "r+") as file:
        table = file["t"]
        table.modify_column(0, column=[b"a\0b"], colname="s")
        copy = table.copy(file, "copy")
        assert [found for found in hs.diff(table, copy) if found["attribute"] is None] == []
        file.copy("t", "other")
        file["other"].modify_column(0, column=[b"a\0c"], colname="s")
        assert [found["count"] for found in hs.diff(table, file["other"])] == [1]


def test_a_sorted_repack_keeps_every_byte_beside_variable_length_text(path, tmp_path):
    marked, row = h5py.h5t.C_S1.copy(), h5py.h5t.create(h5py.h5t.COMPOUND, 12)
    marked.set_size(4)
    row.insert(b"s", 0, marked)
    row.insert(b"text", 4, h5py.h5t.py_create(h5py.string_dtype(), logical=True))
    with h5py.File(path, "w") as file:
        h5py.h5d.create(file.id, b"t", row, h5py.h5s.create_simple((2,)))
        file["t"].attrs.update(CLASS=np.bytes_("TABLE"), VERSION=np.bytes_("2.7"))
    rows = [(b"a\0c", b"one"), (b"a\0b", b"two")]
    with hs.File(path, "r+") as file:
        file["t"].modify_rows(rows=rows)
    hs.repack(path, tmp_path / "sorted", sortby="s")
    with hs.File(tmp_path / "sorted") as file:
        assert file["t"].read().tolist() == rows[::-1]


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_text_that_pandas_wrote(path, layout):
    frame = pd.DataFrame({"text": ["a\0b", "a", "\0c"]}, index=["x\0y", "x", "\0z"])
    frame.to_hdf(path, key="frame", format=layout)
    found = hs.read_hdf(path, "frame")
    pd.testing.assert_frame_equal(found, pd.read_hdf(path, "frame"))
    assert found.index.tolist() == frame.index.tolist()
