"""Integer arithmetic in conditions, against Python's integers."""

import math
import operator
import random

import numpy as np
import pytest

KINDS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
CONSTANTS = [0, 1, -1, 2, 3, -7, 31, 63, 200, 2**15, 2**31, 2**32 - 1, 2**63 - 1, -(2**63), 2**64 - 1]
OPERATORS = {
    **{"({} + {})": operator.add, "({} - {})": operator.sub, "({} * {})": operator.mul},
    **{"({} & {})": operator.and_, "({} | {})": operator.or_, "({} ^ {})": operator.xor},
    "({} // {})": lambda a, b: a // b if b else 0,
    "({} % {})": lambda a, b: a % b if b else 0,
    "({} << {} % 70)": lambda a, b: a << b % 70,
    "({} >> {} % 70)": lambda a, b: a >> b % 70,
    "({} ** ({} % 70))": lambda a, b: a ** (b % 70),
    "minimum({}, {})": min,
    "where({1} > 0, {0}, {1})": lambda a, b: a if b > 0 else b,
    "(-{0} + 0 * {1})": lambda a, b: -a,
    "(abs({0}) + 0 * {1})": lambda a, b: abs(a),
}


def expression(rng, columns, depth):
    """Text, its value in each row, and whether all values on the way there fit int64."""
    if depth == 0:
        name = rng.choice(KINDS)
        return name, columns[name], [value < 2**63 for value in columns[name]]
    sides = [expression(rng, columns, depth - 1), expression(rng, columns, rng.randrange(depth))]
    if rng.random() < 0.3:
        constant, count = rng.choice(CONSTANTS), len(sides[0][1])
        sides[1] = f"({constant})", [constant] * count, [constant < 2**63] * count
    (a, x, p), (b, y, q) = rng.sample(sides, 2)
    form = rng.choice(list(OPERATORS))
    values = list(map(OPERATORS[form], x, y))
    fits = [all(both) and -(2**63) <= value < 2**63 for value, *both in zip(values, p, q, strict=True)]
    return form.format(a, b), values, fits


@pytest.mark.parametrize("seed", range(3))
def test_random_expressions_are_exact_or_raise(file, seed):
    rng, columns = random.Random(seed), {}
    for kind in KINDS:
        info = np.iinfo(kind)
        choices = [info.min, info.max, info.max - 1, math.isqrt(info.max) + 1, *range(max(info.min, -3), 5)]
        columns[kind] = rng.choices(choices, k=20)
    table = file.create_table("t", {kind: np.array(values, kind) for kind, values in columns.items()})
    refusals = 0
    for _ in range(250):
        text, values, fits = expression(rng, columns, rng.choice([1, 1, 2]))
        for row, value in enumerate(values):
            test = f"{text} == v and not {text} > v and {text} < above"
            try:
                assert table.count_where(test, {"v": value, "above": value + 1}, row, row + 1) == 1, (
                    text,
                    row,
                )
            except OverflowError:
                assert not fits[row], (text, row)
                refusals += 1
        if all(fits):
            expected = [row for row, value in enumerate(values) if value > values[0]]
            assert table.get_where_list(f"{text} > v", {"v": values[0]}).tolist() == expected, text
    assert refusals


def test_unsigned_values_of_64_bits_mix_with_signed_ones(file):
    table = file.create_table("t", {"u": np.array([0, 2**63, 2**64 - 1], "u8"), "i": [-1, -1, -1]})
    for text, rows in {
        "u - 1 < 0": [0],
        "u + i == 2**64 - 2": [2],
        "u + i in (-1, 2**63 - 1)": [0, 1],
        "u - 1 > 2.0**63": [2],
        "u // 2 * 2 == u": [0, 1],
        "u & i == u": [0, 1, 2],
        "~u == 0": [2],
    }.items():
        assert table.get_where_list(text).tolist() == rows, text


@pytest.mark.parametrize(
    "text", ["n * n > 0", "n + 2**70 > 0", "2 ** n > 0", "n << 40 > 0", "-least > 0", "v * v > n"]
)
def test_a_result_past_64_bits_raises(file, text):
    table = file.create_table("t", {"n": [2**40], "least": [-(2**63)]})
    with pytest.raises(OverflowError, match=r":/t: .*64 bits in row 0"):
        table.count_where(text, {"v": np.int64(2**40)})


@pytest.mark.parametrize("indexed", [False, True])
def test_only_a_row_that_depends_on_an_overflow_raises(file, indexed):
    numbers = np.arange(50_000)
    numbers[33_333] = 2**40
    table = file.create_table("t", {"n": numbers})
    if indexed:
        table.create_index("n")
    for text, count in {
        "n * n < 100 and n < 10**6": 10,
        "n * n < 100 or n > 10**6": 11,
        "not (n * n >= 100 or n > 10**6)": 10,
        "where(n < 10**6, n * n, 0) < 100": 11,
        "((n * n < 100) & (n < 10**6)) * 2 == 2": 10,
    }.items():
        assert table.count_where(text) == count, text
    for text in ["n * n < 100 and n > 5", "n * n < 100 or n < 5", "where(n * n > 0, 1, 2) == 1"]:
        with pytest.raises(OverflowError, match="row 33333"):
            table.count_where(text)
