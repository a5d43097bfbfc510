"""Sorting a table moves its records and changes none."""

import hyperslab as hs
import numpy as np
import tables
from support.values import assert_same


def test_sorting_keeps_what_follows_a_nul(path, tmp_path):
    rows = np.array([(2, b"a\0b"), (3, b"\0\0c"), (1, b"d")], [("key", "i4"), ("digest", "S4")])
    with tables.open_file(path, "w") as file:
        file.create_table("/", "t", rows)
    hs.repack(path, tmp_path / "sorted.h5", sortby="key")
    with tables.open_file(tmp_path / "sorted.h5") as file:
        assert_same(file.root.t[:], rows[[2, 0, 1]])
