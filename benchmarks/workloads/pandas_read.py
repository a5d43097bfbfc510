"""Reading frames that pandas wrote."""

from functools import partial

import hyperslab as hs
import numpy as np
import pandas as pd

from benchmarks import limits


def orders(rows):
    """A text column whose values all differ, one whose values repeat, and numbers."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "order": [f"order-{number}" for number in random.integers(0, 10**12, rows)],
            "city": random.choice(["Zürich", "Lagos", "São Paulo", "Osaka"], rows),
            "price": random.uniform(0, 100, rows),
            "items": random.integers(1, 9, rows),
        }
    )


def read(library, path, **options):
    yield library.read_hdf(path, "orders", **options)


def summary(frames):
    return [
        (list(frame.dtypes.items()), pd.util.hash_pandas_object(frame).to_numpy().tobytes())
        for frame in frames
    ]


def run(bench):
    rows = bench.size(1_000_000, 20_000)
    fixed = bench.data("pandas_fixed", lambda path: orders(rows).to_hdf(path, key="orders"))
    table = bench.data(
        "pandas_table",
        lambda path: orders(rows).to_hdf(path, key="orders", format="table", data_columns=["price"]),
    )
    cases = {
        "fixed format": (fixed, {}, 1),
        "table format": (table, {}, 1),
        "table format, 1% by where": (table, {"where": "price > 99"}, 0.01),
    }
    for label, (path, options, share) in cases.items():
        readers = {
            "hyperslab": partial(read, hs, path, **options),
            "pandas": partial(read, pd, path, **options),
        }
        size = int(share * path.stat().st_size)
        yield from bench.reads(
            f"read_hdf: {rows:,} rows with text, {label}",
            readers,
            {"pandas": 1},
            summarise=summary,
            limit=limits.read(path, size) + limits.new_pages(size),
        )
