"""`hs.diff`."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import ramp

TEXT = h5py.string_dtype()
RECORD = np.dtype([("n", "i2"), ("v", "f4", (2,)), ("s", TEXT)])


def ragged(*rows):
    array = np.empty(len(rows), h5py.vlen_dtype("f8"))
    array[:] = [np.array(row, "f8") for row in rows]
    return array


def compare(first, second, **options):
    """`first` and `second` fill a file each."""
    with hs.File.in_memory() as a, hs.File.in_memory() as b:
        first(a), second(b)
        return hs.diff(a, b, **options)


def holding(value, **options):
    return lambda file: file.create_dataset("x", data=value, **options)


@pytest.mark.parametrize("place", ["dataset", "attribute"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.array([1, 2**63 + 1], "u8"), np.array([1, 2**63 + 2], "u8")),
        (np.array([np.nan, np.nan]), np.array([np.nan, 1])),
        (np.array([np.inf, np.inf]), np.array([np.inf, -np.inf])),
        (np.array([1j, 2j]), np.array([1j, 3j])),
        (np.array([True, True]), np.array([True, False])),
        (np.array([b"a", b"b"]), np.array([b"a", b"c"])),
        (np.array([b"a", b"b"], "V1"), np.array([b"a", b"c"], "V1")),
        (np.array(["a", "b"], TEXT), np.array(["a", "bc"], TEXT)),
        (ragged([np.nan], [1, 2]), ragged([np.nan], [1, 2, 3])),
        (np.array([(1, (2, 3), "a")] * 2, RECORD), np.array([(1, (2, 3), "a"), (1, (2, 4), "a")], RECORD)),
    ],
    ids=lambda array: str(array.dtype)[:9],
)
def test_the_one_unequal_element_is_found(place, first, second):
    def having(value):
        return holding(value) if place == "dataset" else lambda file: file.attrs.create("x", value)

    assert compare(having(first), having(first)) == []
    [found] = compare(having(first), having(second))
    assert (found["kind"], found["count"], found["index"]) == ("values", 1, (1,))
    assert (found["path"], found["attribute"]) == (("/x", None) if place == "dataset" else ("/", "x"))
    [found] = compare(having(first[1:].reshape(())), having(second[1:].reshape(())))
    assert (found["count"], found["index"]) == (1, ())


def test_storage_does_not_count():
    assert (
        compare(holding(ramp((9, 9), "<i4")), holding(ramp((9, 9), ">i4"), chunks=(2, 5), compression=1))
        == []
    )


@pytest.mark.parametrize("tolerances", [{}, {"rtol": 0.005, "atol": 0.005}], ids=str)
def test_tolerances_act_as_in_numpy(tolerances):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(2200, 1000))
    b = a + rng.normal(0, 0.01, a.shape) * (rng.random(a.shape) < 0.001)
    unequal = np.argwhere(~np.isclose(a, b, **{"rtol": 0, "atol": 0} | tolerances))
    [found] = compare(holding(a, chunks=(2200, 30)), holding(b), **tolerances)
    assert (found["count"], found["index"]) == (len(unequal), tuple(unequal[0]))


def test_structure():
    def fill(file, other):
        file["kind"] = np.dtype("i4") if other else 1
        file["shape"] = ramp(3 + other)
        file["type"] = ramp(3, "f8" if other else "i4")
        file["link"] = hs.SoftLink("/shape" if other else "/type")
        file["only"] = file["loop"] = file
        file.attrs["reference"] = file["type" if other else "shape"].ref
        file.attrs["region"] = file["type"].regionref[other:]
        file.attrs["same"] = file["type"].regionref[1:]
        file.create_dataset("fill", (1 << 40,), "i4", chunks=(10,), fillvalue=other)[:10] = 1
        if other:
            del file["only"]
            file.attrs["added"] = 1

    found = compare(lambda file: fill(file, 0), lambda file: fill(file, 1))
    assert {(it["attribute"] or it["path"], it["kind"]) for it in found} == {
        *(("added", "attribute"), ("reference", "values"), ("region", "values"), ("/fill", "values")),
        *(("/kind", "object"), ("/shape", "shape"), ("/type", "type"), ("/link", "link"), ("/only", "link")),
    }


def test_what_cannot_be_read_is_not_equal(damaged):
    found = {(it["path"], it["attribute"], it["kind"]) for it in hs.diff(damaged, damaged, "g")}
    assert found == {
        ("/g/gone", None, "unreadable"),
        ("/g/kept", "note", "unreadable"),
        ("/g/packed", None, "unreadable"),
    }


@pytest.mark.parametrize(
    "values",
    [
        np.array([True, False]),
        np.array([0, 1], h5py.enum_dtype({"off": 0, "on": 1})),
        np.array([complex(np.nan, 1), complex(np.nan, 9)]),
    ],
    ids=["bool", "enum", "half NaN"],
)
def test_no_tolerance_hides_these(values):
    assert compare(holding(values), holding(values.copy()), atol=1) == []
    assert compare(holding(values), holding(values[::-1]), atol=1)[0]["count"] == 2


def test_only_the_root_has_a_registry_of_indexes():
    first, second = (lambda file, n=n: file.create_dataset("g/_p_hyperslab_indexes", data=n) for n in (1, 2))
    assert [found["kind"] for found in compare(first, second)] == ["values"]


@pytest.mark.parametrize("length", [1001, 10**12])
def test_what_neither_has_written_is_counted_whole(length):
    def sparse(file, fill):
        file.create_dataset("x", (length, 7), "i1", chunks=(10, 4), fillvalue=fill)[:3] = 5

    [found] = compare(lambda file: sparse(file, 1), lambda file: sparse(file, 2))
    assert (found["count"], found["index"]) == ((length - 3) * 7, (3, 0))
