"""Appending batches of rows to a compressed table."""

from functools import partial

import hyperslab as hs
import numpy as np

from benchmarks import limits
from benchmarks.tables_data import CODECS, ROW, batches, open_with_pytables, write_with_pytables

BATCH_ROWS = 100_000


def write(path, pieces, count, options):
    with hs.File(path, "w", sync=False) as file:
        table = file.create_table("t", ROW, expectedrows=count, **options)
        for rows in pieces:
            table.append(rows)


def holds(path, pieces):
    with open_with_pytables(path) as file:
        return file.root.t.read().tobytes() == np.concatenate(pieces).tobytes()


def run(bench):
    count = bench.size(5_000_000, 500_000)
    pieces = list(batches(count, BATCH_ROWS))
    for codec, (options, filters) in CODECS.items():
        if filters is not None:
            writers = {
                "hyperslab": partial(write, pieces=pieces, count=count, options=options),
                "PyTables": partial(write_with_pytables, pieces=pieces, count=count, filters=filters),
            }
            label = f"Append {count:,} rows by {BATCH_ROWS:,}, {codec}"
            check, limit = partial(holds, pieces=pieces), partial(limits.encode_and_write, name="t")
            yield from bench.writes(label, writers, {"PyTables": 2}, check, limit=limit)
