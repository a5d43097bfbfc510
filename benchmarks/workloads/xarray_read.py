"""Loading a compressed netCDF-4 variable through xarray."""

from functools import partial

import xarray as xr

from benchmarks import limits
from benchmarks.data import signal


def build(steps, path):
    variables = {"t2m": (("time", "lat", "lon"), signal((steps, 512, 512)))}
    encoding = {"t2m": {"zlib": True, "complevel": 4, "shuffle": True, "chunksizes": (1, 512, 512)}}
    xr.Dataset(variables).to_netcdf(path, engine="h5netcdf", encoding=encoding)


def load(path, engine):
    with xr.open_dataset(path, engine=engine) as dataset:
        yield dataset["t2m"].values


def run(bench):
    steps = bench.size(1024, 32)
    path = bench.data("netcdf", partial(build, steps))
    readers = {engine: partial(load, path, engine) for engine in ("hyperslab", "h5netcdf")}
    limit = limits.read(path) + limits.decode(path, "t2m") + limits.new_pages(steps << 20)
    yield from bench.reads(
        f"xarray: load {steps} MiB, gzip and shuffle", readers, {"h5netcdf": 3}, limit=limit
    )
