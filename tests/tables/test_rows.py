"""The quick ways in and out of a table give what the general ones do."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
import tables
from support.tables import assert_same_rows

TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">i4", "?", "S3"]
VALUES = [0, 1, -1, 127, 128, 256, -129, 2**31, 2**32, 2**53 + 1, 2**63, -(2**63), 2**64 - 1, 2**64, 10**400]
VALUES += [True, False, 0.1, -0.0, 2.5, 1e39, 3.4028235e38, np.nan, -np.inf, None, 1j]
VALUES += [
    b"",
    b"abc",
    b"abcd",
    b"a\0c",
    "ab",
    "é",
    "7",
    np.int8(-3),
    np.uint64(2**63),
    np.float32(0.1),
    np.True_,
]


def outcome(table, rows):
    try:
        table.append(rows)
    except (TypeError, ValueError, OverflowError) as error:
        return type(error)
    return table[-1:].tobytes()


@pytest.mark.parametrize("kind", TYPES)
def test_tuples_are_stored_as_by_the_general_conversion(file, monkeypatch, kind):
    table = file.create_table("t", np.dtype([("n", "u1"), ("x", kind)]))
    rows = [[(7, value)] for value in VALUES] + [[(7,)], [(7, 1, 1)], [(7, 1), 1]]
    quick = [outcome(table, row) for row in rows]
    plain = b"abc" if kind == "S3" else 1
    assert quick[VALUES.index(plain)] == np.array((7, plain), table.dtype).tobytes()
    monkeypatch.setattr("hyperslab._tables.conversion.pack_records", lambda *_: None)
    assert dict(zip(map(repr, rows), quick, strict=True)) == {repr(row): outcome(table, row) for row in rows}


def test_plain_rows_against_numpy_and_pytables(path):
    dtype = np.dtype([("flag", "?"), ("n", "i4"), ("x", "f4"), ("name", "S3")])
    tuples = [(number % 3 == 0, -number, number / 7, str(number).encode()) for number in range(200)]
    rows = np.array(tuples, dtype)
    with hs.File(path, "w") as file:
        table = file.create_table("t", dtype, tuples[:100], chunks=(16,))
        table.append(rows[100:].repeat(2)[::2])
        table[5] = rows[5] = (True, 1, 2.5, b"new")
        for part in (np.s_[:], np.s_[150:3:-7], np.s_[5:5], np.s_[:: 10**30], np.s_[-3:]):
            assert_same_rows(table.read(part.start, part.stop, part.step), rows[part])
        for places in ([9, 2, 2, 199], [-1, 0], np.arange(200)[::-9], np.uint8([3]), rows["flag"].tolist()):
            assert_same_rows(table.read_coordinates(places), rows[places])
        for places in ([200], [0, -201]):
            with pytest.raises(IndexError):
                table.read_coordinates(places)
    with tables.open_file(path) as file:
        assert_same_rows(file.root.t.read(), rows)


def test_any_byte_but_zero_is_true_and_results_own_their_dtype(path):
    with hs.File(path, "w") as file:
        file.create_table("t", {"flag": [False, True, False]})
    with h5py.File(path, "r+") as file:
        file["t"].id.write_direct_chunk((0,), bytes([0, 1, 2]).ljust(file["t"].chunks[0], b"\0"))
    with hs.File(path) as file:
        file["t"].read().dtype.names = ("renamed",)
        assert file["t"].read()["flag"].view("u1").tolist() == [0, 1, 1]
