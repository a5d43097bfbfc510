"""The same code of anndata, pynwb and xarray, in a process with h5py and in one where hyperslab stands in.

The code cannot pass `sync=False`, so here hyperslab waits for the disk and h5py does not.
"""

import importlib.util
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import hyperslab.h5py
import numpy as np

from benchmarks.data import signal
from benchmarks.harness import digest
from benchmarks.report import against_peers

CHANNELS = 64


@cache
def cells(mebibytes):
    """Sparse counts of 2,048 genes in each cell, out of 32,768."""
    import anndata
    import pandas as pd
    from scipy import sparse

    # This anndata cannot write the strings of pandas 3, with either library.
    pd.options.future.infer_string = False
    rng, rows, genes = np.random.default_rng(0), mebibytes * 64, 2048
    columns = (np.arange(genes) * 16 + rng.integers(16, size=(rows, genes))).astype("i4").ravel()
    counts = (1 + rng.poisson(1.5, rows * genes)).astype("f4")
    matrix = sparse.csr_matrix((counts, columns, np.arange(rows + 1) * genes), shape=(rows, genes * 16))
    return anndata.AnnData(matrix)


def write_h5ad(mebibytes, path):
    cells(mebibytes).write_h5ad(path, compression="gzip")


def read_h5ad(path):
    import anndata

    matrix = anndata.read_h5ad(path).X
    return matrix.data, matrix.indices


@cache
def voltages(mebibytes):
    return signal(((mebibytes << 19) // CHANNELS, CHANNELS), "i2")


def write_nwb(mebibytes, path):
    import pynwb

    recording = pynwb.NWBFile("a recording", "one", datetime(2020, 1, 1, tzinfo=UTC))
    data = pynwb.H5DataIO(voltages(mebibytes), compression="gzip", shuffle=True, chunks=(8192, CHANNELS))
    recording.add_acquisition(pynwb.TimeSeries(name="probe", data=data, unit="V", rate=30_000.0))
    with pynwb.NWBHDF5IO(path.with_suffix(".nwb"), "w") as io:
        io.write(recording)
    path.with_suffix(".nwb").rename(path)


def read_nwb(path):
    import pynwb

    with pynwb.NWBHDF5IO(path, "r") as io:
        return [io.read().acquisition["probe"].data[:]]


@cache
def weather(mebibytes):
    import xarray as xr

    return xr.Dataset({"t2m": (("time", "lat", "lon"), signal((mebibytes, 512, 512)))})


def write_netcdf(mebibytes, path):
    encoding = {"t2m": {"zlib": True, "complevel": 4, "shuffle": True, "chunksizes": (1, 512, 512)}}
    weather(mebibytes).to_netcdf(path, engine="h5netcdf", encoding=encoding)


def read_netcdf(path):
    import xarray as xr

    return [xr.load_dataset(path, engine="h5netcdf")["t2m"].values]


JOBS = {
    "anndata": ("a gzip .h5ad", write_h5ad, read_h5ad),
    "pynwb": ("a gzip NWB recording", write_nwb, read_nwb),
    "xarray": ("zlib netCDF through h5netcdf", write_netcdf, read_netcdf),
}


def stands_in():
    import h5py

    return hasattr(h5py, "__hyperslab__")


def summary(read, path):
    return digest(read(path))


def read_and_drop(read, path):
    read(path)


def call(process, function, *arguments):
    return process.submit(function, *arguments).result()


def compare(bench, processes, package, mebibytes):
    what, write, read = JOBS[package]
    path = bench.data(f"standin-{package}", partial(call, processes["h5py"], write, mebibytes))
    expected = call(processes["h5py"], summary, read, path)
    with bench.scratch() as folder:
        # This untimed pass also makes the data, and imports the library.
        call(processes["hyperslab"], write, mebibytes, Path(folder, "first.h5"))
        call(processes["h5py"], write, mebibytes, Path(folder, "second.h5"))
    if call(processes["hyperslab"], summary, read, path) != expected:
        raise AssertionError(f"{package}: hyperslab and h5py read different values")
    yield from bench.writes(
        f"{package}: write {what}, {mebibytes} MiB",
        {name: partial(call, process, write, mebibytes) for name, process in processes.items()},
        {"h5py": 3},
        lambda written: call(processes["h5py"], summary, read, written) == expected,
    )
    times = bench.best_times(
        {name: partial(call, it, read_and_drop, read, path) for name, it in processes.items()}
    )
    yield from against_peers(f"{package}: read {what}, {mebibytes} MiB", times, {"h5py": 3})


def run(bench):
    spawn = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(1, spawn, hyperslab.h5py.install) as ours,
        ProcessPoolExecutor(1, spawn) as theirs,
    ):
        assert call(ours, stands_in) and not call(theirs, stands_in)
        for package in filter(bench.wants, JOBS):
            if importlib.util.find_spec(package) is None:
                print(f"standin: {package} is not installed, so its rows are missing", file=sys.stderr)
            else:
                yield from compare(bench, {"hyperslab": ours, "h5py": theirs}, package, bench.size(256, 4))
