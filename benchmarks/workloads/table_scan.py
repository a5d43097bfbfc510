"""A selective query without an index: PyTables on the same file, and DuckDB and Polars on Parquet."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import duckdb
import hyperslab as hs
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet

from benchmarks import limits
from benchmarks.harness import CAN_MEASURE_MEMORY, CORES, peak_memory
from benchmarks.report import Row, mebibytes
from benchmarks.tables_data import (
    CODECS,
    CONDITION,
    ROW,
    batches,
    bounds,
    large_table,
    open_with_pytables,
    write_with_pytables,
)

HITS = 1000
MEMORY_BOUND = 250_000_000
# Parquet's compression, and the targets.
RIVALS = {
    "uncompressed": ("none", {"PyTables": 8, "Parquet": 2}),
    "Blosc2 LZ4": ("snappy", {"PyTables": 8, "Parquet": 1.3}),
    "Blosc2 zstd": ("zstd", {"PyTables": 12, "Parquet": None}),
    "zlib": ("gzip", {"PyTables": 12, "Parquet": None}),
}


def write_parquet(path, count, compression):
    schema = pa.schema([(name, pa.from_numpy_dtype(ROW[name])) for name in ROW.names])
    # No value repeats often, so dictionaries would only slow the readers down.
    options = {"compression": compression, "use_dictionary": False}
    level = 1 if compression in ("zstd", "gzip") else None
    with pyarrow.parquet.ParquetWriter(path, schema, compression_level=level, **options) as writer:
        for rows in batches(count):
            writer.write_table(pa.table({name: rows[name] for name in ROW.names}))


def with_hyperslab(path, variables):
    with hs.File(path) as file:
        rows = file["t"].read_where(CONDITION, variables)
    return [rows[name] for name in ROW.names]


def with_pytables(path, variables):
    with open_with_pytables(path) as file:
        rows = file.root.t.read_where(CONDITION, variables)
    return [rows[name] for name in ROW.names]


def with_duckdb(database, path, variables):
    condition = CONDITION.replace("&", "and").replace("|", "or").replace("3.1", "3.1::double")
    for name, value in variables.items():
        condition = condition.replace(name, str(value))
    columns = database.sql(f"select * from read_parquet('{path}') where {condition}").fetchnumpy()
    return [np.asarray(columns[name]) for name in ROW.names]


def with_polars(path, variables):
    col1, col2, col3, col4 = map(pl.col, ROW.names)
    lim1, lim2, lim3, lim4, lim5 = variables.values()
    ranges = ((col4 >= lim1) & (col4 < lim2)) | ((col2 > lim3) & (col2 < lim4))
    frame = (
        pl.scan_parquet(path, glob=False).filter(ranges & (col1 + 3.1 * col2 + col3 * col4 > lim5)).collect()
    )
    return [frame[name].to_numpy() for name in ROW.names]


def run(bench):
    count = bench.size(20_000_000, 1_000_000)
    variables = bounds(count, HITS)
    database = duckdb.connect(config={"threads": CORES})
    for codec, (compression, targets) in RIVALS.items():
        write = partial(write_with_pytables, pieces=batches(count), count=count, filters=CODECS[codec][1])
        with ThreadPoolExecutor(1) as pool:
            write_beside = partial(write_parquet, count=count, compression=compression)
            beside = pool.submit(bench.data, f"parquet-{compression}", write_beside)
            path, parquet = bench.data(f"table-{codec}", write), beside.result()
        readers = {
            "hyperslab": partial(with_hyperslab, path, variables),
            "PyTables": partial(with_pytables, path, variables),
            f"Parquet: DuckDB, {compression}": partial(with_duckdb, database, parquet, variables),
            f"Parquet: Polars, {compression}": partial(with_polars, parquet, variables),
        }
        yield from bench.reads(f"Scan {count:,} rows, {codec}", readers, targets, limit=limits.read(path))
    if CAN_MEASURE_MEMORY:
        count *= 10
        path = large_table(bench, count)
        used = peak_memory(with_hyperslab, path, bounds(count, HITS))
        yield Row(f"Scan {count:,} rows: added memory", used, "the bound", MEMORY_BOUND, 1, mebibytes)
