"""Appends, regions and additions, to our files and to netCDF-C's, which reads the results."""

import random
from concurrent.futures import ThreadPoolExecutor

import hyperslab as hs
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support.netcdf import write_random_file

TX = ("time", "x")
TIMES = pd.date_range("2024-02-27", periods=9, freq="6h").values
FIELD = np.random.default_rng(0).integers(-400, 400, (9, 4)) / 4
SKY = np.dtype("u1", metadata={"enum": {"clear": 0, "cloud": 1}, "enum_name": "Sky"})
ALL = xr.Dataset(
    {
        "t": (TX, FIELD.astype("f4"), {"units": "K"}),
        "packed": (("x", "time"), np.where(FIELD > 80, np.nan, FIELD).T),
        "count": ("time", np.arange(9, dtype="i2")),
        "flag": ("time", np.arange(9) % 2 == 0),
        "sky": ("time", np.arange(9, dtype="u1") % 2),
        "note": ("time", [f"é{n}" for n in range(9)]),
        "code": ("time", ["abcd", "é", *"abcdefg"]),
        "span": ("time", TIMES - TIMES[0]),
        "bounds": (("time", "nv"), np.stack([TIMES, TIMES + np.timedelta64(6, "h")], 1)),
        "land": ("x", [0, 1, 1, 0]),
    },
    {"time": ("time", TIMES, {"bounds": "bounds"}), "x": [0.1, 0.2, 0.3, 0.4], "height": 2},
)
ENCODING = {
    "time": {"units": "hours since 2000-01-01", "dtype": "i4"},
    "t": {"zlib": True, "chunksizes": (2, 3)},
    "packed": {"dtype": "i2", "scale_factor": 0.25, "add_offset": 10.0, "_FillValue": -32768},
    "sky": {"dtype": SKY},
    "code": {"dtype": "S1"},
}


def steps(start, stop):
    return ALL.isel(time=slice(start, stop)).copy(deep=True)


def loaded(path, **options):
    return xr.load_dataset(path, engine="netcdf4", **options)


def create(writer, data, path, **options):
    if writer == "hyperslab":
        hs.to_netcdf(data, path, **options)
    else:
        data.to_netcdf(path, engine=writer, **options)


@pytest.fixture
def begun(path):
    create("netcdf4", steps(0, 3), path, encoding=ENCODING, unlimited_dims=["time"])
    return path


@pytest.mark.parametrize("writer", ["hyperslab", "netcdf4", "h5netcdf"])
def test_appends_use_the_encoding_of_the_file(path, writer):
    # h5netcdf makes an enumeration that cannot grow.
    encoding = ENCODING | ({"sky": {}} if writer == "h5netcdf" else {})
    create(writer, steps(0, 3), path, encoding=encoding, unlimited_dims=["time"])
    part = steps(3, 4).transpose("x", ...)
    part["time"].encoding = {"units": "days since 1999-01-01"}
    part["packed"].encoding = {"scale_factor": 7.0}
    hs.to_netcdf(part, path, append_dim="time")
    hs.to_netcdf(steps(4, 4), path, append_dim="time")
    hs.to_netcdf(steps(4, 9).chunk(time=2, x=3), path, append_dim="time", encoding=ENCODING)
    xr.testing.assert_identical(loaded(path), ALL)
    xr.testing.assert_equal(xr.load_dataset(path, engine="h5netcdf"), ALL)
    with netCDF4.Dataset(path, "a") as file:
        file["t"][9] = 5
        file["time"][9] = file["time"][8] + 6
        assert (file["time"].units, file["t"][8:, 0].tolist()) == (
            ENCODING["time"]["units"],
            [FIELD[8, 0], 5],
        )


def test_the_first_append_creates_the_file(path):
    for start in (0, 3, 6):
        hs.to_netcdf(steps(start, start + 3), path, group="a/b", append_dim="time", encoding=ENCODING)
    xr.testing.assert_identical(loaded(path, group="a/b"), ALL)


@pytest.mark.parametrize(
    "times",
    [
        TIMES,
        TIMES.astype("M8[ns]") + np.arange(1, 10),
        TIMES.astype("M8[us]") + np.arange(9) * 7 + 5000,
        xr.date_range("2000-02-30", periods=9, freq="90s", calendar="360_day").values,
    ],
    ids=["hours", "nanoseconds", "microseconds", "360_day"],
)
def test_single_steps_need_no_encoding(path, times):
    data = ALL[["t", "span"]].assign_coords(time=("time", times, {"bounds": "ends"}))
    data["ends"] = ("time", "nv"), np.stack([times, np.roll(times, -1)], 1)
    for step in range(4):
        hs.to_netcdf(data.isel(time=[step]), path, append_dim="time")
    xr.testing.assert_identical(loaded(path), data.isel(time=slice(4)))


def test_values_that_were_not_decoded(begun):
    create("netcdf4", steps(3, 9), other := begun.with_name("other.nc"), encoding=ENCODING | {"code": {}})
    raw = loaded(other, mask_and_scale=False, decode_times=False, decode_timedelta=False)
    raw["bounds"].attrs["units"] = raw["time"].attrs["units"]
    raw["bounds"].attrs["calendar"] = raw["time"].attrs["calendar"]
    hs.to_netcdf(raw, begun, append_dim="time")
    xr.testing.assert_identical(loaded(begun), ALL)


def changed(name, values=None, **attrs):
    part = steps(3, 5)
    variable = part.variables[name]
    return part.assign({name: (variable.dims, variable.values if values is None else values, attrs)})


NOON = xr.date_range("2024-03-01", periods=2, calendar="noleap", use_cftime=True)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (
            changed("time", TIMES[3:5] + np.timedelta64(30, "m")),
            "file.h5:/time: .*not whole numbers of 'hours",
        ),
        (changed("time", [1, 2]), "holds numbers, and the file times"),
        (changed("time", [1, 2], units="days since 2000-01-01"), "has the units 'days since"),
        (changed("time", NOON), "calendar 'noleap'"),
        (changed("x", [0.1, 0.2, 0.3, 0.5]), "file.h5:/x: .*first to differ is 0.5"),
        (changed("height", 10), "file.h5:/height: .*not the file's"),
        (changed("t", units="degC"), "file.h5:/t: the data has the units 'degC', and the file 'K'"),
        (changed("t", np.full((2, 4), "a")), "holds text"),
        (changed("count", [1.5, 2]), "1.5 is no whole number"),
        (changed("count", [1, 40000]).chunk(1), "does not fit int16"),
        (changed("count", [1, np.nan]), "without a _FillValue"),
        (changed("count", TIMES[:2]), "holds times"),
        (changed("flag", [1, 2]), "the file booleans"),
        (changed("sky", [1, 2]), "not in the enumeration"),
        (changed("code", ["a", "ééé"]), "6 bytes, and the file has room for 4"),
        (changed("packed", np.full((4, 2), 1e4)), "does not fit int16"),
        (changed("packed", np.ones((4, 2), "i2"), scale_factor=0.25), "add_offset None"),
        (changed("span", np.array([1, 2], "m8[m]")), "not whole numbers"),
        (steps(3, 5).isel(x=[0, 1]), "along 'x' the data has 2 values, and the file 4"),
        (steps(3, 5).isel(nv=0), "has the dimensions"),
        (steps(3, 5).drop_vars("count"), r"lacks \['/count'\]"),
        (steps(3, 5).assign(more=("time", [1, 2])), "/more does not exist"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mismatch_changes_nothing(begun, part, message):
    before = begun.read_bytes()
    with pytest.raises((ValueError, TypeError), match=message):
        hs.to_netcdf(part.assign_attrs(history="changed"), begun, append_dim="time")
    assert begun.read_bytes() == before


@pytest.mark.parametrize(
    ("part", "options", "message"),
    [
        (ALL[["land"]], {"append_dim": "x"}, "'x' is not unlimited"),
        (xr.Dataset({"v": ("step", [1])}), {"append_dim": "step"}, "no dimension 'step'"),
        (steps(3, 5), {"append_dim": "time", "encoding": {"time": {"dtype": "f8"}}}, "dtype 'float64'"),
        (steps(0, 2), {"region": {"time": slice(0, 2)}}, "/land has no dimension of the region"),
        (steps(0, 2)[["t"]], {"region": {"time": slice(1, 3)}}, "not the file's"),
        (steps(0, 2)[["t"]], {"region": {"time": slice(0, 3)}}, "has 2 values, and its region 3"),
        (steps(2, 4)[["t"]], {"region": "auto"}, "not one run"),
        (ALL[["t"]].isel(time=[0, 2]), {"region": "auto"}, "not one run"),
        (steps(1, 2)[["t"]].drop_vars("time"), {"region": "auto"}, "no coordinate 'time'"),
        (steps(0, 2)[["t"]], {"region": {"time": slice(0, 3, 2)}}, "without a step"),
        (xr.Dataset(coords={"nv": [1]}), {"region": "auto", "mode": "a"}, "part of a coordinate"),
        (steps(0, 2)[["t"]].rename(t="u"), {"region": "auto"}, "adds nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_place_changes_nothing(begun, part, options, message):
    before = begun.read_bytes()
    with pytest.raises(ValueError, match=message):
        hs.to_netcdf(part, begun, **options)
    assert begun.read_bytes() == before


@pytest.mark.parametrize("region", ["auto", {"time": slice(1, None), "x": "auto"}])
def test_a_region(begun, region):
    part = steps(1, 3)[["t", "packed"]].isel(x=slice(1, 3)) + 1
    hs.to_netcdf(part.chunk(1), begun, region=region)
    hs.to_netcdf(part[["t"]].rename(t="new"), begun, "a", region=region)
    expected = steps(0, 3)
    expected["t"][1:, 1:3] += 1
    expected["packed"][1:3, 1:] += 1
    expected["new"] = part["t"]
    xr.testing.assert_equal(loaded(begun), expected)


def test_times_that_floats_only_approach_tell_a_region(path):
    data = xr.Dataset({"v": ("time", np.zeros(50))}, {"time": 63000 + np.arange(50) / 24.0007})
    data["time"].attrs = {"units": "days since 1850-01-01", "calendar": "noleap"}
    create("netcdf4", data, path)
    hs.to_netcdf(loaded(path).isel(time=slice(7, 40)) + 1, path, region="auto")
    assert np.flatnonzero(loaded(path)["v"]).tolist() == list(range(7, 40))


@pytest.mark.parametrize(("mode", "land"), [("a", [5] * 4), ("a-", [0, 1, 1, 0])])
def test_variables_without_the_dimension_and_attributes(begun, mode, land):
    part = steps(3, 4).assign(land=("x", [5] * 4)).assign_attrs(history="later").drop_vars("height")
    hs.to_netcdf(part, begun, mode, append_dim="time")
    found = loaded(begun)
    assert (found["land"].values.tolist(), found.attrs) == (land, {"history": "later"})
    assert "height" in found.coords


def test_threads_take_turns(begun):
    parts = [steps(n, n + 1)[["t"]] * 0 + n for n in range(3)] * 4
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda part: hs.to_netcdf(part, begun, region="auto"), parts))
    assert loaded(begun)["t"].values.tolist() == [[n] * 4 for n in range(3)]


@pytest.mark.parametrize("writer", ["hyperslab", "netcdf4"])
def test_a_tree_grows_along_an_inherited_dimension(path, writer):
    def tree(start, stop):
        part = steps(start, stop).drop_vars("height")
        part["time"].attrs = {}
        return xr.DataTree.from_dict({"/": part[["time"]], "a": part[["t"]], "a/b": part[["count"]]})

    create(writer, tree(0, 3), path, unlimited_dims={"/": ["time"]})
    with pytest.raises(ValueError, match=r"lacks \['/time', '/a/b/count'\]"):
        hs.to_netcdf(tree(3, 9)["a"].to_dataset(inherit=False), path, group="a", append_dim="time")
    hs.to_netcdf(tree(3, 9), path, append_dim="time")
    with xr.open_datatree(path, engine="netcdf4") as found:
        xr.testing.assert_identical(found, tree(0, 9))


def one(values, **encoding):
    return xr.Dataset({"v": ("n", values, {}, encoding)})


def early(calendar):
    return xr.date_range("1200-01-01", periods=1, calendar=calendar, use_cftime=True)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (one(["a"]), one(np.array([None], object)), ["a", ""]),
        (one([b"abc"]), one([b"a\0b"]), [b"abc", b"a\0b"]),
        (one([1.0], dtype="i8", _FillValue=-9), one([np.nan, 3]), [1, -9, 3]),
        (
            one(TIMES[:1], dtype="i4", _FillValue=-1),
            one(np.array(["NaT", "2024-03-01"], "M8[s]")),
            [0, -1, 3],
        ),
        (one(NOON[:1]), one(NOON[1:]).chunk(), [0, 1]),
        (one(TIMES[:1], dtype="i2", scale_factor=0.5, _FillValue=-1), one(TIMES[2:3]), [0, 1]),
        (one(TIMES[:1], dtype="i2", scale_factor=0.5, _FillValue=-1), one(TIMES[1:2]), "over a second"),
        (one(early("proleptic_gregorian")), one(early("standard")), "calendar 'standard'"),
    ],
)
def test_what_an_append_stores(path, first, second, expected):
    create("netcdf4", first, path, unlimited_dims=["n"])
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            hs.to_netcdf(second, path, append_dim="n")
    else:
        hs.to_netcdf(second, path, append_dim="n")
        assert loaded(path, mask_and_scale=False, decode_times=False)["v"].values.tolist() == expected


def test_records(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("n", None)
        record = file.createCompoundType(np.dtype("i1,f8", align=True), "Record")
        file.createVariable("v", record, "n")[:1] = np.array([(1, 2.5)], record.dtype)
    hs.to_netcdf(loaded(path), path, append_dim="n")
    assert loaded(path)["v"].values.tolist() == [(1, 2.5)] * 2


@pytest.mark.parametrize("fill", [-1, False])
def test_variables_that_netcdf_left_short(path, fill):
    with netCDF4.Dataset(path, "w", format="NETCDF4_CLASSIC") as file:
        file.createDimension("n", None)
        file.createVariable("long", "i4", "n")[:] = [1, 2, 3]
        file.createVariable("short", "f4", "n", fill_value=fill)[:1] = [1]
    hs.to_netcdf(
        xr.Dataset({"long": ("n", [4]), "short": ("n", [4])}, attrs={"runs": 2}), path, append_dim="n"
    )
    with pytest.raises(TypeError, match="classic model"):
        hs.to_netcdf(xr.Dataset({"wide": 1}), path, "a")
    with netCDF4.Dataset(path) as file:
        assert (file["long"][:].tolist(), file["short"][:].tolist()) == ([1, 2, 3, 4], [1, None, None, 4])
        assert (file.data_model, file.runs.dtype) == ("NETCDF4_CLASSIC", "i4")


@pytest.mark.parametrize("writer", ["hyperslab", "netcdf4"])
def test_a_dimension_gains_a_coordinate_and_a_variable_a_dimension(path, writer):
    first = xr.Dataset({"v": (("x", "y"), np.ones((2, 3))), "z": ("x", [1, 2])})
    second = xr.Dataset({"w": ("z", [7, 8, 9, 10])}, {"y": [4, 5, 6]})
    create(writer, xr.DataTree.from_dict({"/": first, "g": xr.Dataset({"u": (("y", "k"), np.eye(3))})}), path)
    hs.to_netcdf(second, path, "a")
    with netCDF4.Dataset(path, "a") as file:
        found = {name: it.dimensions for name, it in (file.variables | file["g"].variables).items()}
        assert found == {"v": ("x", "y"), "z": ("x",), "w": ("z",), "y": ("y",), "u": ("y", "k")}
        assert (file["y"][:].tolist(), file["z"][:].tolist()) == ([4, 5, 6], [1, 2])
    with hs.File(path) as file:
        assert file["g/u"].dims[0][0] == file["v"].dims[1][0] == file["y"]


@pytest.mark.parametrize("seed", range(12))
def test_an_addition_leaves_a_random_file_as_it_was(path, seed):
    def layout():
        with netCDF4.Dataset(path) as file:
            for group in (groups := [file]):
                groups += group.groups.values()
            return {
                (group.path, name): [(axis.group().path, axis.name, len(axis)) for axis in it.get_dims()]
                for group in groups
                for name, it in group.variables.items()
            }

    write_random_file(path, random.Random(seed))
    before = layout()
    hs.to_netcdf(xr.Dataset({"new": (("p", "q"), np.eye(5))}, {"q": range(5)}), path, "a")
    axes = [("/", "p", 5), ("/", "q", 5)]
    assert layout() == before | {("/", "new"): axes, ("/", "q"): axes[1:]}
