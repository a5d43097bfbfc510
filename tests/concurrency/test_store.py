"""Dask arrays into one file, from threads, processes and a cluster."""

import io
import multiprocessing
import os
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import dask
import dask.array as da
import h5py
import hyperslab as hs
import numpy as np
import pytest
import xarray as xr
from dask.diagnostics import ProgressBar
from distributed import Client, LocalCluster
from hyperslab._integrations.dask import parcels
from hyperslab._integrations.dask.alignment import aligned
from support import processes

VALUES = np.random.default_rng(0).integers(0, 100, (23, 17))


@pytest.fixture
def like_processes():
    """On any executor the tasks compress, and this one starts at once."""
    with ThreadPoolExecutor(2) as pool, dask.config.set(scheduler=pool):
        yield


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def target_in(file, **options):
    options = {"chunks": (4, 5), "compression": "gzip", "shuffle": True, "fillvalue": 7} | options
    return file.create_dataset("x", VALUES.shape, options.pop("dtype", "i2"), **options)


def stored(file):
    path = file.filename
    file.close()
    with h5py.File(path) as oracle:
        return oracle["x"][...]


@pytest.mark.parametrize("seed", range(12))
def test_any_blocks_into_any_region(file, like_processes, seed):
    chance = np.random.default_rng(seed)
    target = target_in(file, chunks=tuple(chance.integers(1, 9, 2)), maxshape=(None, 17))
    region = tuple(slice(chance.integers(6), chance.choice([length, 12])) for length in VALUES.shape)
    array = da.from_array(VALUES[region], tuple(chance.integers(3, 12, 2).tolist()))
    hs.store(array, target, region=region)
    target.resize(30, axis=0)
    expected = np.full((30, 17), 7)
    expected[region] = VALUES[region]
    np.testing.assert_array_equal(stored(file), expected)


@pytest.mark.parametrize("codec", ["gzip", "szip", "lzf", "zstd", "blosc:zstd", "blosc2", "bitshuffle:lz4"])
def test_the_tasks_compress(file, like_processes, codec):
    target = target_in(file, compression=codec, fletcher32=True, dtype=">f4")
    hs.store(da.from_array(VALUES, (7, 6)), target)
    assert file.io_stats()["chunks_encoded"] == 0
    np.testing.assert_array_equal(stored(file), VALUES)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (VALUES, {}),
        (VALUES, {"scaleoffset": 0, "chunks": (4, 5)}),
        (VALUES > 50, {"compression": "gzip"}),
        (VALUES.astype("S2"), {"compression": "gzip"}),
        (VALUES.astype("S2").astype(h5py.string_dtype()), {"compression": "gzip"}),
        (VALUES.astype("i2,f4"), {"compression": "gzip"}),
        (np.array(3.5), {}),
        (np.zeros((0, 3)), {}),
    ],
)
def test_other_types_and_layouts_of_h5py(path, like_processes, values, options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", values.shape, values.dtype, **options)
    file = hs.File(path, "r+")
    hs.store(da.from_array(values, 9), file["x"])
    np.testing.assert_array_equal(stored(file), values)


def test_on_threads_each_chunk_is_compressed_once(file):
    with ProgressBar(out=(bar := io.StringIO())):
        hs.store(da.from_array(VALUES, (3, 7)), target_in(file))
    assert (file.io_stats()["chunks_encoded"], "100%" in bar.getvalue()) == (6 * 4, True)
    np.testing.assert_array_equal(stored(file), VALUES)


def test_thin_blocks_do_not_become_the_whole_array():
    blocks = aligned(((1,) * 1000, (400,), (400,)), (0, 0, 0), (1000, 4, 4), (1000, 400, 400))
    assert np.prod([max(sizes) for sizes in blocks]) <= 2 * 400 * 400
    assert all(size % 4 == 0 for sizes in blocks for size in sizes)


def spoilt(how):
    """The last block is what `how` makes of it."""
    array = da.from_array(VALUES, (4, 17))
    return array.map_blocks(lambda block: how(block) if len(block) == 3 else block, meta=array._meta)


@pytest.mark.parametrize(
    ("array", "error", "message"),
    [
        (spoilt(lambda block: 1 // 0), ZeroDivisionError, "by zero"),
        (spoilt(lambda block: block + 40000), (ValueError, OverflowError), "file.h5:/x"),
        (spoilt(lambda block: np.ma.masked_less(block, 50)), ValueError, "file.h5:/x: masked"),
        (spoilt(lambda block: block[:1]), ValueError, r"has the shape \(1, 17\)"),
        (da.ones((23, 1)), ValueError, r"its place has \(23, 17\)"),
    ],
)
def test_a_failure_leaves_the_old_values(file, like_processes, array, error, message):
    target = target_in(file)
    with pytest.raises(error, match=message):
        hs.store(array, target)
    assert (stored(file) == 7).all()


def test_memory_is_a_few_blocks(path):
    block = 1 << 20
    array = da.arange(40 * block // 8, chunks=block // 8, dtype="f8") % 100
    encoding = {"v": {"zlib": True, "complevel": 1, "chunksizes": (50_000,), "dtype": "f4"}}
    hs.to_netcdf(xr.Dataset({"v": ("x", array[:10])}), path)  # The imports are not measured.
    tracemalloc.start()
    try:
        with dask.config.set(num_workers=2):
            hs.to_netcdf(xr.Dataset({"v": ("x", array)}), path, encoding=encoding)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 12 * block
    with h5py.File(path) as file:
        assert file["v"][-1] == (len(array) - 1) % 100


def deadly(marker):
    """The first worker to reach the last block dies; without a marker, every one does."""

    def die_once(block):
        if marker is None or not marker.exists():
            if marker:
                marker.touch()
            os._exit(1)
        return block

    return spoilt(die_once)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="spawning takes long")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_processes_that_die(file, tmp_path):
    target = target_in(file)
    with dask.config.set({"scheduler": "processes", "num_workers": 2, "multiprocessing.context": "fork"}):
        hs.store(deadly(tmp_path / "died"), target)
        with pytest.raises(BrokenProcessPool):
            hs.store(deadly(None) + 1, target)
    assert ((tmp_path / "died").exists(), file.io_stats()["chunks_encoded"]) == (True, 0)
    np.testing.assert_array_equal(stored(file), VALUES)


def test_a_cluster_writes_netcdf_and_fails_whole(path, cluster):
    times = np.arange(23).astype("M8[D]").astype("M8[ns]")
    data = xr.Dataset({"v": (("time", "x"), VALUES / 4), "s": ("time", list("é" * 23))}, {"time": times})
    encoding = {
        "v": {"zlib": True, "chunksizes": (4, 5), "dtype": "i2", "scale_factor": 0.25, "_FillValue": -1}
    }
    with dask.config.set(scheduler=cluster):
        for part in (slice(10), slice(10, None)):
            hs.to_netcdf(data.isel(time=part).chunk(time=7), path, append_dim="time", encoding=encoding)
        with pytest.raises(ZeroDivisionError):
            hs.to_netcdf(data.assign(v=(("time", "x"), spoilt(lambda _: 1 // 0))), path, append_dim="time")
    xr.testing.assert_identical(xr.load_dataset(path, engine="netcdf4"), data)


def test_a_cluster_says_why_it_cannot_read_the_file_that_is_written(file, cluster):
    source = file.create_dataset("source", data=VALUES).to_dask()
    with dask.config.set(scheduler=cluster), pytest.raises(TypeError, match="open for writing"):
        hs.store(source + 1, target_in(file))


def test_an_unknown_shape_is_refused(file):
    array = da.from_array(VALUES)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        hs.store(array[array[:, 0] >= 0], target_in(file))


def test_a_cluster_waits_for_a_slow_disk(file, cluster, monkeypatch):
    waiting, write = [], parcels.Parcel.write_to

    def slowly(parcel, dataset):
        time.sleep(0.3 if len(waiting) < 3 else 0)
        waiting.append(
            sum("hyperslab-store" in str(key) for keys in cluster.has_what().values() for key in keys)
        )
        write(parcel, dataset)

    monkeypatch.setattr(parcels.Parcel, "write_to", slowly)
    with dask.config.set(scheduler=cluster):
        hs.store(da.from_array(VALUES, (4, 5)), target_in(file))
    assert (len(waiting), max(waiting) <= 2 * 2) == (24, True)
    np.testing.assert_array_equal(stored(file), VALUES)


def test_a_worker_of_a_cluster_dies(file, cluster, tmp_path):
    with dask.config.set(scheduler=cluster):
        hs.store(deadly(tmp_path / "died"), target_in(file))
    assert ((tmp_path / "died").exists(), file.io_stats()["chunks_encoded"]) == (True, 0)
    np.testing.assert_array_equal(stored(file), VALUES)


@pytest.mark.parametrize("options", [{}, {"append_dim": "x"}])
def test_a_kill_leaves_the_old_file(path, options):
    hs.to_netcdf(old := xr.Dataset({"v": ("x", [1.0])}), path, unlimited_dims="x")

    def kill_late(block):
        seen.append(None)
        return processes.kill_self() if len(seen) == 4 else block

    def write():
        with dask.config.set(scheduler="sync"):
            array = da.ones(1 << 20, chunks=1 << 18).map_blocks(kill_late, meta=np.ones(0))
            hs.to_netcdf(xr.Dataset({"v": ("x", array)}), path, **options)

    seen = []
    with pytest.raises(AssertionError, match="-9"):
        processes.run_forked(write)
    xr.testing.assert_identical(xr.load_dataset(path, engine="netcdf4"), old)
