"""Column tables against Parquet with zstd in Polars and DuckDB, on trades and on TPC-H's lineitem."""

import datetime
import subprocess
import sysconfig
from functools import partial
from pathlib import Path

import duckdb
import hyperslab as hs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from benchmarks.harness import CAN_MEASURE_MEMORY, drain, peak_memory
from benchmarks.report import Row, against_peers, mebibytes

OPEN = datetime.datetime(2024, 3, 4, 14, 30, tzinfo=datetime.UTC)
# The keywords of `create_table`, the share of the speed targets that counts, and the target for the size.
SETTINGS = {"auto": ({"compression": "auto"}, 1, 0.9), "default filters": ({}, 0.5, 1.05)}
# A condition of ours, the same in SQL, and the target.
TRADE_QUERIES = {
    "five minutes": (
        "time >= '2024-03-04 12:00' and time < '2024-03-04 12:05'",
        "time >= '2024-03-04 17:00:00Z' and time < '2024-03-04 17:05:00Z'",
        2,
    ),
    "a rare symbol": ("symbol == 'S1900'", "symbol = 'S1900'", 1.2),
    "two numbers": ("price > 400 and size >= 2000", "price > 400 and size >= 2000", 1.2),
}
TRADE_GROUPS = "select symbol, count(*), max(price), sum(size) from t group by symbol order by symbol"
ITEM_QUERIES = {
    "a range of orders": (
        "1000000 <= l_orderkey < 1010000",
        "l_orderkey >= 1000000 and l_orderkey < 1010000",
        2,
    ),
    "a date and two numbers": (
        "l_shipdate in '1994-03' and l_discount == 0.06 and l_quantity < 24",
        "l_shipdate between '1994-03-01' and '1994-03-31' and l_discount = 0.06 and l_quantity < 24",
        1.2,
    ),
}
ITEM_GROUPS = """
    select l_returnflag, l_linestatus, sum(l_quantity),
        sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), count(*)
    from t where l_shipdate <= '1998-09-02' group by all order by all
"""


def trades(count):
    """A day of 2,000 symbols, a few of which have most trades. Each has a price that wanders."""
    rng, symbols = np.random.default_rng(0), 2000
    weights = 1 / np.arange(1, symbols + 1)
    symbol = rng.choice(symbols, count, p=weights / weights.sum())
    price = (rng.uniform(5, 500, symbols)[symbol] * np.exp(rng.normal(0, 3e-6, count).cumsum())).round(2)
    since = (np.sort(rng.random(count)) * 6.5 * 3600e9).astype(np.int64) + int(OPEN.timestamp()) * 10**9
    venues = pl.Series(["NYSE", "NASDAQ", "ARCA", "BATS", "IEX", "EDGX"])
    return pl.DataFrame(
        {
            "time": pl.Series(since).cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone("America/New_York"),
            "symbol": pl.Series([f"S{number}" for number in range(symbols)])[symbol],
            "price": price,
            "size": (100 * rng.geometric(0.3, count)).astype(np.int32),
            "venue": venues[rng.choice(6, count, p=[0.3, 0.3, 0.15, 0.1, 0.1, 0.05])],
            "bid": (price - 0.01 * rng.integers(0, 4, count)).round(2),
            "ask": (price + 0.01 * rng.integers(0, 4, count)).round(2),
            "sequence": np.arange(count),
        }
    )


def lineitem(scale, folder):
    generator = Path(sysconfig.get_path("scripts"), "tpchgen-cli")
    subprocess.run(
        [generator, "parquet", "-s", str(scale), "--tables=lineitem", f"--output-dir={folder}"],
        check=True,
        capture_output=True,
    )
    return pl.read_parquet(Path(folder, "lineitem.parquet"))


def write(path, frame, options):
    with hs.File(path, "w", sync=False) as file:
        file.create_table("t", frame, **options)


def read(path, condition="True"):
    with hs.File(path) as file:
        return pl.DataFrame(file["t"].where(condition))


def group(path, query, connection):
    with hs.File(path) as file:
        return file["t"].to_duckdb(connection).query("t", query).fetchall()


def compare(bench, title, frame, queries, groups, folder):
    parquet, connection = Path(folder, "peer.parquet"), duckdb.connect()
    paths = {setting: Path(folder, f"{number}.h5") for number, setting in enumerate(SETTINGS)}

    def rows(job, ours, peer, theirs, target, before=lambda name: None):
        times = bench.best_times({name: partial(ours, name) for name in SETTINGS} | {peer: theirs}, before)
        for name, (_, share, _) in SETTINGS.items():
            yield Row(f"{title}, {name}: {job}", times[name], peer, times[peer], target * share)

    def check(job, is_same):
        if not all(map(is_same, SETTINGS)):
            raise AssertionError(f"{title}: {job} gave other values than its peer")

    yield from rows(
        "write",
        lambda name: write(paths[name], frame, SETTINGS[name][0]),
        "Polars",
        lambda: frame.write_parquet(parquet, compression="zstd"),
        1.2,
        lambda name: paths.get(name, parquet).unlink(missing_ok=True),
    )
    for name, (*_, target) in SETTINGS.items():
        sizes = [path.stat().st_size for path in (paths[name], parquet)]
        yield Row(f"{title}, {name}: file size", sizes[0], "Parquet", sizes[1], 1 / target, mebibytes)
    check("read all", lambda name: read(paths[name]).equals(frame))
    yield from rows("read all", lambda name: read(paths[name]), "Polars", lambda: pl.read_parquet(parquet), 1)
    for job, (condition, sql, target) in queries.items():

        def theirs(sql=sql):
            return connection.sql(f"select * from '{parquet}' where {sql}").pl()

        def ours(name, condition=condition):
            return read(paths[name], condition)

        check(job, lambda name, ours=ours, theirs=theirs: ours(name).equals(theirs().cast(frame.schema)))
        yield from rows(job, ours, "DuckDB", theirs, target)

    def on_parquet():
        return connection.read_parquet(str(parquet)).query("t", groups).fetchall()

    check("a group-by", lambda name: group(paths[name], groups, connection) == on_parquet())
    yield from rows(
        "DuckDB's group-by", lambda name: group(paths[name], groups, connection), "DuckDB", on_parquet, 0.8
    )


def counters(start, count):
    numbers = np.arange(start, start + count)
    return pa.table({"sequence": numbers, "size": (numbers % 97).astype(np.int32)})


def scan(path):
    hs.configure(cache_bytes=16 << 20)  # Or what grows would be the chunk cache, up to its own bound.
    with hs.File(path) as file:
        drain(pa.RecordBatchReader.from_stream(file["t"].where("size < 50")))


def growth(bench, folder):
    """Each append is a commit. They are enough for the bounds to be brought up to date in between."""
    counts, appends = {"long": bench.size(10**8, 10**7), "short": 10**6}, bench.size(200, 20)
    paths = {name: Path(folder, f"{name}.h5") for name in counts}
    for name, count in counts.items():
        batches = (counters(start, 10**6).to_batches()[0] for start in range(0, count, 10**6))
        write(
            paths[name],
            pa.RecordBatchReader.from_batches(counters(0, 0).schema, batches),
            {"compression": "auto"},
        )

    def append(path):
        with hs.File(path, "r+", sync=False) as file:
            table = file["t"]
            for _ in range(appends):
                table.append(counters(len(table), 1000))
                file.flush()

    times = bench.best_times({name: partial(append, path) for name, path in paths.items()})
    title, other = f"a column table of {counts['long']:,} rows", "itself at 1,000,000 rows"
    yield Row(f"Append 1,000 rows to {title}", times["long"] / appends, other, times["short"] / appends, 0.8)
    if CAN_MEASURE_MEMORY:
        write(paths["short"], counters(0, counts["long"] // 4), {"compression": "auto"})
        peaks = {name: peak_memory(scan, path) for name, path in paths.items()}
        yield Row(
            f"Memory of a scan of {title}, cache of 16 MiB",
            peaks["long"],
            "itself at a quarter",
            peaks["short"],
            0.8,
            mebibytes,
        )


def to_hdf(bench, folder):
    frame = trades(bench.size(2_000_000, 100_000)).to_pandas()
    paths, options = (
        {name: Path(folder, f"{name}.h5") for name in ("ours", "theirs")},
        {"data_columns": ["symbol", "price"]},
    )
    theirs = partial(frame.to_hdf, paths["theirs"], key="t", format="table", **options)
    actions = {"hyperslab": partial(hs.to_hdf, frame, paths["ours"], "t", **options), "pandas": theirs}
    actions["pandas without indexes"] = partial(theirs, index=False)
    times = bench.best_times(
        actions, lambda name: paths["ours" if name == "hyperslab" else "theirs"].unlink(missing_ok=True)
    )
    pd.testing.assert_frame_equal(*(pd.read_hdf(path, where="price > 400") for path in paths.values()))
    yield from against_peers(
        f"`to_hdf` of {len(frame):,} trades", times, {"pandas": 5, "pandas without indexes": 5}
    )


def run(bench):
    with bench.scratch() as folder:
        if bench.wants("trades"):
            count = bench.size(10_000_000, 1_000_000)
            yield from compare(bench, f"{count:,} trades", trades(count), TRADE_QUERIES, TRADE_GROUPS, folder)
        if bench.wants("lineitem"):
            frame = lineitem(bench.size(1, 0.2), folder)
            yield from compare(bench, f"{len(frame):,} line items", frame, ITEM_QUERIES, ITEM_GROUPS, folder)
        if bench.wants("growth"):
            yield from growth(bench, folder)
        if bench.wants("to_hdf"):
            yield from to_hdf(bench, folder)
