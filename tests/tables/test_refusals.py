"""Rows that would be stored as something else."""

import hyperslab as hs
import numpy as np
import pytest


@pytest.mark.parametrize(
    "rows",
    [
        [(None, 1.0)],
        [(b"a", 1e300)],
        {"s": [b"a"], "x": [1e300]},
        {"s": [b"a"], "x": np.ma.masked_equal([1.0], 1.0)},
    ],
    ids=["None", "overflow in a tuple", "overflow in a column", "masked"],
)
def test_nothing_is_appended(path, rows):
    with hs.File(path, "w") as file:
        table = file.create_table("t", np.dtype([("s", "S8"), ("x", "f4")]))
        with pytest.raises((TypeError, ValueError)):
            table.append(rows)
        assert len(table) == 0
