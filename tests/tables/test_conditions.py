"""The language, against NumPy."""

import datetime

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support import oracles
from support.tables import COMPARISONS, Conditions, random_rows


def check(table, text, mask, variables=None):
    assert table.get_where_list(text, variables).tolist() == np.flatnonzero(mask).tolist(), text


@pytest.mark.parametrize("seed", range(6))
@oracles.needs("numpy", 2)
def test_random_conditions_equal_numpy(file, seed):
    random = np.random.default_rng(seed)
    rows = random_rows(random, 2500)
    table, conditions = file.create_table("t", rows), Conditions(random, rows)
    for _ in range(300):
        check(table, *conditions.condition())


ONE_ARGUMENT = (
    "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh exp expm1 log log2 log10"
)
ONE_ARGUMENT += " log1p sqrt abs ceil floor trunc round sign signbit real imag conj copy ones_like"
TWO_ARGUMENTS = "arctan2 hypot fmod copysign nextafter maximum minimum"


@pytest.mark.parametrize("kind", ["f4", "f8", "i4"])
def test_every_function(file, kind):
    x = np.array([-1e9, -2.5, -1, -0.3, 0, 1e-9, 0.5, 1, 1.5, 7, 1e9]).astype(kind)
    if kind != "i4":
        x = np.append(x, np.array([np.nan, np.inf, -np.inf, np.finfo(kind).max], kind))
    x, y = (grid.ravel() for grid in np.meshgrid(x, x))
    with np.errstate(all="ignore"):
        calls = {f"{name}(x)": getattr(np, name)(x) for name in ONE_ARGUMENT.split()}
        calls |= {f"{name}(x, y)": getattr(np, name)(x, y) for name in TWO_ARGUMENTS.split()}
        calls |= {
            "fmod(x, 999) ** 3": np.fmod(x, 999) ** 3,
            "x ** 0.5": x**0.5,
            "abs(x) ** 1.5": abs(x) ** 1.5,
            "-x ** 2": -(x**2.0),
        }
    for text, values in calls.items():
        table = file.create_table(None, {"x": x, "y": y, "z": values.astype("f8")})
        close = f"{text} == z or abs({text} - z) < abs(z) * {1e-6 if kind == 'f4' else 1e-14}"
        assert table.count_where(f"{close} or isnan({text}) and isnan(z)") == len(x), text


def test_integers_compare_exactly(file):
    big = [0, 2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**63 + 1, 2**64 - 1]
    table = file.create_table("t", {"u": np.array(big, "u8")})
    for bound in [-1, 2.0**53, 2**53 + 1, 2.0**63, 2**63 + 1, 2.0**64, 2**64, 10**30, 10**400, np.int64(-5)]:
        exact = bound.item() if isinstance(bound, np.generic) else bound
        check(table, "u > x", [value > exact for value in big], {"x": bound})
        check(table, "u == x", [value == exact for value in big], {"x": bound})
    check(table, "u == 2**63 + 1", [value == 2**63 + 1 for value in big])


@oracles.needs("numpy", 2)
def test_python_numbers_take_the_column_type_and_numpy_scalars_keep_theirs(file):
    columns = {"x": np.array([0.1, 0.2], "f4")}
    table = file.create_table("t", columns)
    for value in [0.1, np.float32(0.1), np.float64(0.1), np.array(0.1)]:
        check(table, "x == v", columns["x"] == value, {"v": value})


def test_lists(file):
    numbers = np.arange(5000)
    table = file.create_table("t", {"n": numbers, "s": numbers.astype("S4")})
    wanted = np.random.default_rng(0).choice(20_000, 3000)
    for items in [wanted, wanted.tolist(), set(wanted.tolist()), wanted.astype("f8")]:
        check(table, "n in items", np.isin(numbers, wanted), {"items": items})
    check(table, "s not in items", ~np.isin(numbers, wanted), {"items": wanted.astype(str)})
    check(table, "n in items", numbers % 7 == 0, {"items": range(0, 5000, 7)})
    check(table, "n in (3,) or n in [] or 7 in (n, n + 1)", np.isin(numbers, [3, 6, 7]))


def test_one_value_in_brackets_is_a_list(file):
    table = file.create_table("t", {"s": ["AB", "A", "B", ""], "n": [1, 2, 3, 4]})
    for text in ["s in ('AB')", "s in (word)", "s in (words)", "n in (1)", "not s not in (('AB'))"]:
        check(table, text, [True, False, False, False], {"word": "AB", "words": ["AB"]})
    check(table, "'A' in (s)", [True, True, False, False])
    with pytest.raises(TypeError, match="one string, not a list"):
        table.where("s in word", {"word": "AB"})


@pytest.mark.parametrize("dtype", [hs.string_dtype(), hs.string_dtype("utf-8", 8)])
def test_strings(file, dtype):
    words = ["", "ant", "anteater", "bee", "café", "it's"] * 500
    rows = list(zip(words, reversed(words), strict=True))
    table = file.create_table("t", [("a", dtype), ("b", dtype)], rows)
    for text, test in {
        "a == 'café'": lambda a, b: a == "café",
        r"a == b'caf\xc3\xa9' or a == 'it\'s'": lambda a, b: a in ("café", "it's"),
        "'ant' <= a < 'b'": lambda a, b: "ant" <= a < "b",
        "a > b": lambda a, b: a > b,
        "contains(a, 'te')": lambda a, b: "te" in a,
        "a in b": lambda a, b: a in b,
        "a in ('', 'bee')": lambda a, b: a in ("", "bee"),
        "a != 'anteaters'": lambda a, b: True,
    }.items():
        check(table, text, [test(*row) for row in rows])


@pytest.mark.parametrize("padding", ["STR_NULLPAD", "STR_NULLTERM", "STR_SPACEPAD"])
@pytest.mark.parametrize("size", [1, 5, 8, 9, 12])
@oracles.needs("numpy", 2)
def test_fixed_strings_of_any_length_and_padding_compare_as_h5py_reads_them(path, size, padding):
    random = np.random.default_rng(size)
    stored = random.choice(np.array([0, 32, 97, 255], "u1"), (3000, size), p=[0.05, 0.05, 0.85, 0.05])
    stored[0] = 255
    text, record = h5py.h5t.C_S1.copy(), h5py.h5t.create(h5py.h5t.COMPOUND, size)
    text.set_size(size)
    text.set_strpad(getattr(h5py.h5t, padding))
    record.insert(b"s", 0, text)
    with h5py.File(path, "w") as file:
        dataset = h5py.h5d.create(file.id, b"t", record, h5py.h5s.create_simple((len(stored),)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, stored, record)
        words = file["t"]["s"]
    with hs.File(path) as file:
        for word in words[:12]:
            for bound in [word, word[:8], word[:-1], word + b"\0", word + b"a"]:
                for symbol, test in COMPARISONS.items():
                    check(file["t"], f"s {symbol} x", test(words, bound), {"x": bound})
        check(file["t"], "s in x", np.isin(words, words[:99]), {"x": words[:99]})


def test_nested_array_and_oddly_named_columns(file):
    dtype = [("pos", [("x", "f4"), ("y z", "i2")]), ("grid", "i4", (2, 3)), ("a`b", "u1"), ("in", "u1")]
    rows = np.zeros(50, dtype)
    rows["pos"]["x"] = rows["pos"]["y z"] = rows["a`b"] = rows["in"] = np.arange(50)
    rows["grid"] = np.arange(300).reshape(50, 2, 3)
    table = file.create_table("t", rows)
    for text in [
        "pos.x > 40",
        "`pos/x` > 40",
        "pos.`y z` > 40",
        "`a``b` > 40",
        "`in` > 40",
        "grid[1, -1] > 245",
    ]:
        check(table, text, np.arange(50) > 40)


def test_a_variable_hides_a_column_unless_it_is_quoted(file):
    table = file.create_table("t", {"x": np.arange(5)})
    check(table, "`x` > x", np.arange(5) > 2, {"x": 2, "unused": object()})


def test_complex_columns(file):
    z = np.array([0, 1, 1j, 3 + 4j, -2 - 0.5j, 1 + 8j])
    table = file.create_table("t", {"z": z})
    check(table, "z == 3 + 4j", z == 3 + 4j)
    check(table, "conj(z) != w", z.conj() != -1j, {"w": -1j})
    check(table, "abs(z) == 5", abs(z) == 5)
    check(table, "real(z * z - 1) < imag(z / complex(1, 2))", (z * z - 1).real < (z / (1 + 2j)).imag)
    check(table, "real(z / (4 - 1j)) > 0.1", (z / (4 - 1j)).real > 0.1)


def test_times(file):
    when = np.array(["1969-12-31T23:59:59", "2024-02-29", "2024-02-29T00:00:01", "NaT"], "M8[s]")
    table = file.create_table("t", {"when": when, "other": when[::-1], "span": when - when[1]})
    for bound in ["2024-02-29", "2024-02-29T00:00:00.5", "1969-12-31 23:59:59"]:
        for symbol, test in [
            ("<", np.less),
            ("==", np.equal),
            ("!=", np.not_equal),
            (">=", np.greater_equal),
        ]:
            mask = test(when, np.datetime64(bound))
            check(table, f"when {symbol} '{bound}'", mask)
            check(table, f"when {symbol} x", mask, {"x": np.datetime64(bound)})
            check(table, f"when {symbol} x", mask, {"x": datetime.datetime.fromisoformat(bound)})
            check(table, f"when {symbol} other", test(when, when[::-1]))
    check(table, "when >= x", when >= np.datetime64("2024-02"), {"x": np.datetime64("2024-02")})
    check(table, "when != x", [True] * 4, {"x": np.datetime64("NaT")})
    check(table, "isnan(when)", np.isnat(when))
    check(table, "span > x", [False, False, True, False], {"x": datetime.timedelta(milliseconds=1)})


@pytest.mark.parametrize(
    ("text", "error", "words", "place"),
    [
        ("(energy > 1) & (enrgy < 2)", NameError, "nearest is 'energy'", "enrgy"),
        ("sqr(energy) > 1", NameError, "nearest is 'sqrt'", "sqr"),
        ("energy > 1 & count < 2", SyntaxError, "brackets", "&"),
        ("energy = 1", SyntaxError, "==", "="),
        ("énergie > 1 $", SyntaxError, "no meaning", "$"),
        ("__import__('os') > 1", NameError, "no function", "__import__"),
        ("count > 1 and energy", TypeError, "true or false", "energy"),
        ("energy > 'high'", TypeError, "a number with a string", ">"),
    ],
)
def test_an_error_points_at_its_place(file, text, error, words, place):
    table = file.create_table("t", [("energy", "f8"), ("count", "i4")])
    with pytest.raises(error, match=words) as caught:
        table.where(text)
    _, line, carets = str(caught.value).split("\n")
    assert line.strip() == text
    assert "".join(char for char, mark in zip(line, carets, strict=False) if mark == "^") == place


def test_no_text_or_variable_gives_anything_but_a_result_or_a_clear_error(file):
    random = np.random.default_rng(0)
    table = file.create_table("t", random_rows(random, 10))
    words = "n0 n9 n10 n13 flag name v ( ) ( ) [ ] , . + - * / // % ** << >> & | ^ ~ < =="
    words += " and not in 0 1 -1 1e308 1j"
    words = [*words.split(), "'é'", "`", "where(", "abs(", "complex(", "2**127", "True", "é"]
    loop = []
    loop.append(loop)
    values = [
        None,
        2**200,
        -(2**127),
        [[1]],
        loop,
        "x",
        np.zeros((2, 2)),
        np.float16(1),
        np.timedelta64(1, "Y"),
    ]
    outcomes = set()
    for _ in range(20_000):
        text = " ".join(random.choice(words, random.integers(1, 8))) + random.choice(["", " > n4"])
        try:
            outcomes.add(type(table.count_where(text, {"v": values[random.integers(len(values))]})))
        except (SyntaxError, NameError, TypeError, OverflowError) as error:
            outcomes.add(type(error))
    assert outcomes - {OverflowError} == {int, SyntaxError, NameError, TypeError}
