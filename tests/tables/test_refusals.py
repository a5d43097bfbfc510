"""Rows that would be stored as something else."""

from decimal import Decimal

import hyperslab as hs
import numpy as np
import pytest


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        ([(None, 1.0)], TypeError, "missing value"),
        ([(np.nan, 1.0)], TypeError, "missing value"),
        ([(b"a", np.complex64(1j))], TypeError, "complex"),
        ([1, 2], ValueError, "must be a tuple"),
        (np.array([1, 2]), ValueError, "must be a tuple"),
        ([(b"a", 1e300)], ValueError, "1e300"),
        ({"s": [b"a"], "x": [1e300]}, ValueError, "1e300"),
        ({"s": [b"a"], "x": np.ma.masked_equal([1.0], 1.0)}, ValueError, "(?i)masked"),
    ],
)
def test_nothing_is_appended(path, rows, error, message):
    with hs.File(path, "w") as file:
        table = file.create_table("t", np.dtype([("s", "S8"), ("x", "f4")]))
        with pytest.raises(error, match=message):
            table.append(rows)
        assert len(table) == 0


@pytest.mark.parametrize("kind", ["i8", ">u2", "?"])
@pytest.mark.parametrize("value", [0.5, np.float32(1.25), np.longdouble(0.5), 1e-300, Decimal("0.5")])
def test_a_fraction_is_refused_and_a_whole_float_is_not(file, kind, value):
    table = file.create_table("t", [("n", kind)], [(0,), (0,)])
    dataset = file.create_dataset("d", (0,), kind, maxshape=(None,))
    for write in [
        lambda x: table.append([(0,), (x,)]),
        lambda x: table.append({"n": np.array([0, x])}),
        lambda x: table.modify_rows(0, rows=[(x,)]),
        lambda x: table.modify_coordinates([1, 0], {"n": [0, x]}),
        lambda x: table.modify_column(0, column=[x], colname="n"),
        lambda x: table.__setitem__((0, "n"), x),
        lambda x: file.create_table(None, [("n", kind)], [(x,)]),
        lambda x: dataset.append([0, x]),
    ]:
        write(1.0)
        before = table.read().tolist(), dataset[:].tolist()
        with pytest.raises(ValueError, match=r"fraction|bool"):
            write(value)
        assert (table.read().tolist(), dataset[:].tolist()) == before


def test_fractions_in_nested_array_and_ragged_columns(file):
    dtype = [("pos", [("x", "i4")]), ("pair", "i4", (2,)), ("ragged", hs.vlen_dtype("i4"))]
    table = file.create_table("t", dtype, [((1.0,), [2.0, 3.0], np.array([4.0, 5.0]))])
    for row in [((1.5,), [2, 3], [4, 5]), ((1,), [2, 3.5], [4, 5]), ((1,), [2, 3], [4, 5.5])]:
        with pytest.raises(ValueError, match="fraction"):
            table.append([row])
    with pytest.raises(ValueError, match="fraction"):
        file.create_table("u", [("n", "i8")], {"n": [2**60 + 1, 0.5]})
    assert len(table) == 1


def test_assignment_to_an_array_and_a_lenient_file_drop_fractions_as_numpy_does(path):
    with hs.File(path, "w") as file:
        file["plain"], file["records"] = [0], np.zeros(1, [("n", "i4")])
        file["plain"][0], file["records"][0] = 1.5, (2.5,)
        assert (file["plain"][0], file["records"][0]["n"]) == (1, 2)
    with hs.File(path, "w", strict=False) as file:
        assert file.create_table("t", [("n", "i4")], [(1.5,)]).col("n").tolist() == [1]


@pytest.mark.parametrize("value", [2, None, "False"])
def test_only_truth_values_become_booleans(file, value):
    table = file.create_table("t", [("flag", "?")], [(1,), (False,)])
    for rows in ([(value,)], {"flag": [value]}):
        with pytest.raises((TypeError, ValueError)):
            table.append(rows)
    assert table.col("flag").tolist() == [True, False]


@pytest.mark.parametrize(("kind", "value"), [("V2", b"abc"), ("c8", 1e300j)])
def test_opaque_and_complex_values_must_fit(file, kind, value):
    with pytest.raises(ValueError, match=r"bytes|float32"):
        file.create_table("t", [("x", kind)], [(value,)])


def test_a_list_of_records_is_matched_by_name(file):
    table = file.create_table(
        "t", [("a", "i4"), ("b", "i4")], list(np.array([(1, 2)], [("b", "i4"), ("a", "i4")]))
    )
    assert table.read().tolist() == [(2, 1)]
