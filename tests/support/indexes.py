"""A table with indexes, and the checks that they give NumPy's answers."""

import numpy as np

from .tables import assert_same_rows

REGISTRY = "_p_hyperslab_indexes"
ROW = np.dtype([("id", "i8"), ("x", "f8"), ("name", "S6")])
SEAL_BYTES = 37
# No generated row has it.
RARE = 7e7


def make_rows(count, seed=0, first=0):
    random = np.random.default_rng(seed)
    rows = np.zeros(count, ROW)
    rows["id"] = np.arange(first, first + count)
    rows["x"] = random.integers(0, 50_000, count)
    rows["name"] = random.integers(0, 50_000, count).astype("S6")
    return rows


def indexed_table(group, name="t", count=30_000, **keywords):
    rows = make_rows(count)
    table = group.create_table(name, rows, **({"chunks": (1000,)} | keywords))
    table.create_index("x")
    table.create_index("id", "minmax")
    return table, rows


def uses_index(table, condition, **keywords):
    return table.explain(condition, **keywords).startswith("Test")


def check_table(table, rows):
    x, ids = rows["x"], rows["id"]
    for condition, expected in {
        f"x == {RARE}": x == RARE,
        "100 <= x < 140": (x >= 100) & (x < 140),
        "x == 0": x == 0,
        "~(x < 49990)": ~(x < 49990),
        "id < 0": ids < 0,
        "(x < 9) | (12000 < id < 12010)": (x < 9) | ((ids > 12000) & (ids < 12010)),
    }.items():
        assert np.array_equal(table.get_where_list(condition), np.flatnonzero(expected)), condition
        assert table.count_where(condition) == expected.sum(), condition
    assert_same_rows(table.read_sorted("x"), rows[np.argsort(x, kind="stable")])
    assert table._node.verify_indexes() == []


def is_sealed(path):
    """For a file without a user block."""
    return path.read_bytes().endswith(b"HSLABCR\x01" + bytes(SEAL_BYTES))
