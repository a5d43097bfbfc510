"""Writing netCDF-4 from xarray, and how many workers the process that commits can keep busy."""

import time
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import hyperslab as hs
import numpy as np
import xarray as xr
from distributed import Client, LocalCluster
from hyperslab._integrations.dask import parcels

from benchmarks import limits
from benchmarks.data import GZIP, signal
from benchmarks.harness import CAN_MEASURE_MEMORY, CORES, peak_memory
from benchmarks.report import Row, mebibytes

FRAME = (512, 512)
BLOCK = (16, *FRAME)
CHUNK = (1, *FRAME)
ENCODING = {"x": {"zlib": True, "complevel": 4, "shuffle": True, "chunksizes": CHUNK}}


def as_dataset(array):
    return xr.Dataset({"x": (("time", "lat", "lon"), array)}, {"time": np.arange(len(array))})


def holds(array, path):
    return np.array_equal(xr.load_dataset(path, engine="netcdf4")["x"], array)


def against_netcdf4(bench, array):
    """Only hyperslab waits for the disk here."""
    for label, source in {"in memory": array, "from Dask": da.from_array(array, BLOCK, name=False)}.items():
        data = as_dataset(source)
        writers = {
            "hyperslab": partial(hs.to_netcdf, data, encoding=ENCODING),
            "netcdf4": partial(data.to_netcdf, engine="netcdf4", encoding=ENCODING),
        }
        workload = f"to_netcdf: {len(array)} MiB {label}, zlib and shuffle"
        yield from bench.writes(
            workload, writers, {"netcdf4": 4}, partial(holds, array), limit=limits.encode_and_write
        )


def repeated(blocks):
    """Each block costs a copy, and no more."""
    one = dask.delayed(signal, pure=True)(BLOCK)
    return da.concatenate(
        [da.from_delayed(dask.delayed(np.copy, pure=False)(one), BLOCK, "f4") for _ in range(blocks)]
    )


def write_lazily(blocks, path):
    hs.to_netcdf(as_dataset(repeated(blocks)), path, encoding=ENCODING)


def memory(bench, folder):
    few, many = 2 * CORES, bench.size(32, 4) * CORES
    ours, less = (peak_memory(write_lazily, blocks, folder / "memory.nc") for blocks in (many, few))
    yield Row(
        f"to_netcdf: memory for {many} blocks of 16 MiB", ours, f"itself, {few} blocks", less, 0.67, mebibytes
    )


def create(file, blocks):
    return file.create_dataset("x", (blocks * BLOCK[0], *FRAME), "f4", chunks=CHUNK, **GZIP)


def ceiling(bench, folder):
    """Rates count the bytes before compression. A ratio is how many workers' threads one file can feed."""
    blocks, values = bench.size(32, 2), signal(BLOCK)
    with hs.File.in_memory() as file:
        template = parcels.template_of(create(file, blocks)._node)
    start = time.process_time()
    made = parcels.pack(0, (0, 0, 0), BLOCK, template, values)
    worker = (time.process_time() - start) * blocks

    def rate(seconds):
        return f"{blocks * values.nbytes / seconds / 2**20:.0f} MiB/s"

    def commit():
        with hs.File(folder / "ceiling.h5", "w") as file:
            dataset = create(file, blocks)
            for number in range(blocks):
                parcels.Parcel(0, (number * BLOCK[0], 0, 0), made.data, made.chunks).write_to(dataset)

    label = f"store, chunks of {len(made.data) / values.nbytes:.0%} of their values"
    least = bench.best_times({"commit": commit}, lambda _: (folder / "ceiling.h5").unlink(missing_ok=True))
    yield Row(f"{label}: writing and syncing", least["commit"], "one worker", worker, None, rate)

    options = {"n_workers": CORES, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster, direct_to_workers=True):
        for count in (CORES, blocks):  # The first makes the workers import.
            with hs.File(folder / "cluster.h5", "w") as file:
                dataset, array, start = create(file, count), repeated(count), time.process_time()
                hs.store(array, dataset)
                busy = time.process_time() - start
                if not np.array_equal(dataset[-BLOCK[0] :], values):
                    raise AssertionError("the cluster wrote wrong values")
    yield Row(f"{label}: CPU to schedule, receive and write", busy, "one worker", worker, None, rate)


def run(bench):
    yield from against_netcdf4(bench, signal((bench.size(256, 16), *FRAME)))
    with bench.scratch() as folder:
        if CAN_MEASURE_MEMORY:
            yield from memory(bench, Path(folder))
        yield from ceiling(bench, Path(folder))
