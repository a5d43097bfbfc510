"""Runs workloads, prints their rows, and puts those in docs/benchmarks.csv and on the benchmark page."""

import argparse
import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from hyperslab import _native

from benchmarks import page, results, workloads
from benchmarks.harness import CORES, Bench
from benchmarks.report import HEADER

PEERS = [
    "h5py",
    "hdf5plugin",
    "tables",
    "bitshuffle",
    "blosc2",
    "b2h5py",
    "h5netcdf",
    "versioned-hdf5",
    "icechunk",
    "pandas",
    "xarray",
    "zarr",
    "zarrs",
    "tensorstore",
    "duckdb",
    "polars",
    "pyFAI",
]


def parse_arguments():
    names = [module.name for module in pkgutil.iter_modules(workloads.__path__)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(names)} (default: all)")
    parser.add_argument(
        "--quick", action="store_true", help="small data and one repeat; ratios are a hint, and not saved"
    )
    parser.add_argument("--no-save", action="store_true", help="only print the rows")
    parser.add_argument(
        "--only", default="", metavar="PATTERN", help="in workloads of many jobs, run those that match"
    )
    cache = Path(tempfile.gettempdir()) / "hyperslab-benchmarks"
    parser.add_argument(
        "--data", type=Path, default=cache, help="folder for generated data (default: %(default)s)"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    arguments.names = arguments.names or names
    return arguments


def main():
    arguments = parse_arguments()
    if _native.DEBUG_BUILD:
        sys.exit("This is a debug build of hyperslab; run scripts/setup benchmarks for a release build.")
    os.environ.setdefault("BLOSC_NTHREADS", str(CORES))  # The Blosc plugins use one thread otherwise.
    bench = Bench(arguments.data, arguments.quick, arguments.only)
    print(f"{CORES} cores, {platform.machine()}; " + ", ".join(f"{name} {version(name)}" for name in PEERS))
    print("A ratio is the other cost over hyperslab's, so more is better.")
    print(f"\n{HEADER}", flush=True)
    verdicts = []
    for name in arguments.names:
        rows = []
        for row in importlib.import_module(f"{workloads.__name__}.{name}").run(bench):
            print(row, flush=True)
            rows.append(row)
        verdicts += [row.met for row in rows]
        if rows and not (arguments.quick or arguments.no_save):
            results.update(name, rows, is_complete=not arguments.only)
            page.write()
    print(f"\n{verdicts.count(True)} targets met, {verdicts.count(False)} missed.")


if __name__ == "__main__":
    main()
