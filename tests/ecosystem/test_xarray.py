import gc
import importlib.metadata
import io
import pickle
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import h5netcdf
import h5py
import hyperslab as hs
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hyperslab._integrations.xarray import HyperslabBackend as Engine
from support import oracles
from support.netcdf import assert_equals_netcdf4

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::xarray.SerializationWarning")
RANDOM = np.random.default_rng(0)
WEATHER = xr.Dataset(
    {
        "t": (("time", "y", "x"), RANDOM.normal(size=(6, 5, 4)).round(2), {"units": "°C", "range": [1, 2]}),
        "station": ("x", np.array(["a", "é", "", "long"], object)),
        "code": ("x", np.array([b"ab", b"c", b"", b"d"])),
        "flag": ("y", [True, False, True, True, False]),
        "title": ((), "one"),
    },
    {"time": pd.date_range("2020", periods=6), "x": [1.5, 2, 3, 4], "height": 2},
    {"history": "", "names": ["a", "bc"], "nothing": np.array([], "i4")},
)


@pytest.fixture
def weather(path):
    packed = {"zlib": True, "chunksizes": (2, 5, 2), "dtype": "i2", "scale_factor": 0.01, "_FillValue": -999}
    tree = xr.DataTree.from_dict(
        {"/": WEATHER, "a/b": xr.Dataset({"u": (("x", "z"), np.ones((4, 2)))}), "c": None}
    )
    tree.to_netcdf(path, engine="h5netcdf", encoding={"/": {"t": packed}}, unlimited_dims={"/": ["time"]})
    return path


def assert_same_dimensions_as_h5netcdf(path, **options):
    ours, theirs = (xr.open_groups(path, engine=engine, **options) for engine in (Engine, "h5netcdf"))
    assert list(ours) == list(theirs)
    for name in theirs:
        with ours[name], theirs[name]:
            xr.testing.assert_identical(ours[name], theirs[name])


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"decode_cf": False}, marks=oracles.needs("xarray", 2026)),
        {"group": "a"},
        {"drop_variables": ["t"]},
        {"chunks": {}},
    ],
)
def test_groups_and_trees_equal_netcdf4(weather, options):
    assert_equals_netcdf4(weather, **options)
    with (
        xr.open_datatree(weather, engine=Engine, **options) as ours,
        xr.open_datatree(weather, engine="netcdf4", **options) as theirs,
    ):
        xr.testing.assert_identical(ours, theirs)


@pytest.mark.parametrize("phony_dims", ["access", "sort"])
def test_plain_hdf5_gets_phony_dimensions(path, phony_dims):
    with h5py.File(path, "w") as file:
        file["a"], file["b"], file["g/c"], file["h/d"] = (
            np.eye(3),
            np.ones((2, 3)),
            np.ones((3, 4)),
            np.ones(5),
        )
        file["s"] = np.arange(2)
        file["s"].make_scale()
    assert_equals_netcdf4(path)
    assert_same_dimensions_as_h5netcdf(path, phony_dims=phony_dims)
    options = {"group": "/h", "phony_dims": phony_dims}
    with (
        xr.open_dataset(path, engine=Engine, **options) as ours,
        xr.open_dataset(path, engine="h5netcdf", **options) as theirs,
    ):
        xr.testing.assert_identical(ours, theirs)


def test_links_that_dangle_or_lead_back_are_left_out(path):
    with h5py.File(path, "w") as file:
        file["g/x"], file["g/up"], file["g/gone"] = [1], file, h5py.SoftLink("/nowhere")
    with xr.open_datatree(path, engine=Engine) as tree:
        assert tree.groups == ("/", "/g") and list(tree["g"]) == ["x"]


@pytest.mark.parametrize("stored_rows", [6, 4, 0])
def test_indexing_also_past_the_end_of_a_short_variable(path, stored_rows):
    expected = np.arange(30).reshape(6, 5)
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"time": None, "x": 5}
        file.resize_dimension("time", 6)
        file.create_variable("v", ("time", "x"), data=expected, fillvalue=-1)
        file.create_variable("longest", ("time",), data=range(6))
    with h5py.File(path, "r+") as file:
        file["v"].resize(stored_rows, 0)
    expected[stored_rows:] = -1
    expected = xr.DataArray(expected, dims=("time", "x"))
    points = xr.DataArray([4, 0, 4], dims="p")
    keys = [1, -1, slice(None), slice(None, None, -2), slice(2, 2), [4, 0, 0], [], points]
    with xr.open_dataset(path, engine=Engine, decode_cf=False, cache=False) as dataset:
        for first in keys:
            for second in keys:
                xr.testing.assert_equal(dataset["v"][first, second], expected[first, second])


def test_values_are_read_on_demand(weather):
    with hs.File(weather) as file:
        start = file["t"].chunk_info((5, 0, 0)).byte_offset
    with open(weather, "r+b") as raw:
        raw.seek(start)
        raw.write(b"damage")
    with xr.open_dataset(weather, engine=Engine) as dataset:
        xr.testing.assert_allclose(dataset["t"][:4], WEATHER["t"][:4])
        with pytest.raises(hs.DamagedFileError):
            dataset.load()


def test_closing_frees_the_file_and_later_reads_reopen_it(weather):
    with xr.open_datatree(weather, engine=Engine) as tree:
        copy = pickle.dumps(tree.to_dataset())
    with h5py.File(weather, "r+"):
        pass
    xr.testing.assert_allclose(tree["t"], WEATHER["t"])
    xr.testing.assert_allclose(pickle.loads(copy)["t"], WEATHER["t"])


@pytest.mark.parametrize("opener", [xr.open_dataset, xr.open_datatree])
@pytest.mark.parametrize("group", [None, "a/b", "absent"])
def test_the_lock_goes_without_garbage_collection(weather, opener, group):
    gc.disable()
    try:
        with pytest.raises(OSError, match="no group") if group == "absent" else nullcontext() as _failure:
            opener(weather, engine=Engine, group=group).close()
        h5py.File(weather, "w").close()
    finally:
        gc.enable()


@pytest.mark.parametrize("later", [[7], [1.5, 2.5, 3.5], [[1, 2, 3]] * 3])
def test_a_variable_that_was_replaced_is_not_padded_or_cast(path, later):
    with h5py.File(path, "w") as file:
        file["v"] = [1, 2, 3]
    with xr.open_dataset(path, engine=Engine) as dataset:
        variable = dataset["v"]
    with h5py.File(path, "w") as file:
        file["v"] = later
    with pytest.raises(hs.FileChangedError, match="/v has changed"):
        variable.load()


@pytest.mark.parametrize("change", ["append", "packing", "times", "delete"])
def test_new_values_are_not_decoded_by_old_metadata(weather, change):
    with xr.open_dataset(weather, engine=Engine) as dataset:
        variable = dataset["t"]
    with h5py.File(weather, "r+") as file:
        file["t"].attrs["comment"] = "edited"
        for name in ("t", "time"):
            file[name].resize(8, 0)
        if change == "packing":
            file["t"].attrs["scale_factor"] = 0.1
        elif change == "times":
            file["time"][:] += 1
        elif change == "delete":
            del file["t"]
    with nullcontext() if change == "append" else pytest.raises(hs.FileChangedError):
        xr.testing.assert_allclose(variable[-2:], WEATHER["t"][-2:])


def test_files_of_the_netcdf_library(path):
    with netCDF4.Dataset(path, "w") as file:
        for name, size in {"time": None, "x": 3, "letters": 4}.items():
            file.createDimension(name, size)
        file.createVariable("long", ">f4", ("time", "x"), endian="big", zlib=True)[:4] = 1.5
        file.createVariable("short", "i2", ("time",), fill_value=-1)[:2] = 3
        file.createVariable("text", str, ("time",))[0] = "é"
        file.createVariable("word", "S1", ("time", "letters"))[:] = b"a"
        kind = file.createEnumType("u1", "Sky", {"clear": 0, "cloud": 1})
        file.createVariable("sky", kind, ("x",))[:] = np.array([0, 1, 0], "u1")
        days = file.createVariable("day", "i4", ("x",))
        days.units, days.calendar, days[:] = "days since 2000-01-01", "360_day", [1, 30, 59]
        inner = file.createGroup("inner")
        inner.createDimension("x", 2)
        inner.createVariable("x", "f4", ("x", "letters"))[:] = 2
        inner.setncattr_string("names", ["a", "é"])
    for group in (None, "inner"):
        ours, theirs = (xr.load_dataset(path, engine=engine, group=group) for engine in (Engine, "netcdf4"))
        xr.testing.assert_identical(ours, theirs)


def test_threads_read_while_xarray_evicts_their_files(weather):
    with xr.set_options(file_cache_maxsize=1), ThreadPoolExecutor(4) as pool:
        variables = [xr.open_dataset(weather, engine=Engine, cache=False)["t"] for _ in range(3)]
        for values in pool.map(np.asarray, variables * 50):
            np.testing.assert_allclose(values, WEATHER["t"])


def test_sources_and_errors(weather):
    for source in (weather.read_bytes(), io.BytesIO(weather.read_bytes())):
        xr.testing.assert_allclose(xr.load_dataset(source, engine=Engine), WEATHER)
    assert Engine().guess_can_open(weather) and not Engine().guess_can_open(__file__)
    with pytest.raises(OSError, match="no group 'nope'"):
        xr.open_dataset(weather, engine=Engine, group="a/nope")
    with pytest.raises(ValueError, match="phony_dims"):
        xr.open_dataset(weather, engine=Engine, phony_dims="nope")
    with pytest.raises(TypeError, match="nope"):
        xr.open_dataset(weather, engine=Engine, file_options={"nope": 1})


def test_the_entry_point_names_the_backend():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    target = project["entry-points"]["xarray.backends"]["hyperslab"]
    assert importlib.metadata.EntryPoint("hyperslab", target, "xarray.backends").load() is Engine
