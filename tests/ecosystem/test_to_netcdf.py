"""New files. xarray's netcdf4 engine writes the same data, and netCDF-C reads both."""

import io
import subprocess
import warnings

import h5py
import hyperslab as hs
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import oracles

RANDOM = np.random.default_rng(0)
FIELD = RANDOM.normal(280, 10, (6, 4)).astype("f4")
GAPPY = np.where(FIELD > 290, np.nan, FIELD)
TIMES = pd.date_range("2024-02-27", periods=6, freq="18h").values
SKY = np.dtype("u1", metadata={"enum": {"clear": 0, "cloud": 1, "unknown": 255}, "enum_name": "Sky"})
TX = ("time", "x")
ATTRS = {"a": "text", "b": "°C", "c": "", "d": ["a", "é"], "e": 1, "f": np.float32(2), "g": [1.5, 2]}
ATTRS |= {"h": b"bytes", "i": np.array([], "i2"), "j": ["one"], "k": np.arange(2, dtype=">u2")}
PACKED = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32768}

CASES = {
    "numbers": xr.Dataset(
        {
            f"v{code[-2:]}": (TX, FIELD.astype(code) // 3)
            for code in ["i2", "u2", ">i4", "u4", "i8", "u8", "f4", ">f8"]
        }
        | {"i1": ("x", np.int8([-128, 0, 1, 127])), "flag": (TX, FIELD > 280)}
    ),
    "attributes": xr.Dataset({"v": ("x", [1], ATTRS)}, attrs=ATTRS),
    "packed": xr.Dataset(
        {
            "a": (TX, GAPPY, {}, PACKED),
            "b": (TX, FIELD, {}, {"dtype": "i4", "scale_factor": np.float32(0.001), "_FillValue": -1}),
            "c": (TX, GAPPY, {}, {"_FillValue": -999.0}),
            "d": (TX, GAPPY, {}, {"missing_value": -999.0}),
            "e": (TX, GAPPY - 100, {}, {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1}),
            "f": (TX, FIELD.astype("f8"), {}, {"dtype": "f4", "_FillValue": None}),
            "g": (TX, FIELD, {}, {"least_significant_digit": 1, "zlib": True}),
            "raw": ("x", np.int16([1, 2, -1, 4]), {"scale_factor": 0.5, "_FillValue": np.int16(-1)}),
        }
    ),
    "times": xr.Dataset(
        {
            "gap": ("time", np.where(np.arange(6) == 2, np.datetime64("NaT"), TIMES)),
            "days": ("time", TIMES, {}, {"units": "days since 1850-01-01", "dtype": "f8"}),
            "short": ("time", TIMES, {}, {"units": "hours since 2000-01-01", "dtype": "i4"}),
            "span": ("time", TIMES - TIMES[0]),
            "model": ("time", xr.date_range("0001-02-28", periods=6, calendar="360_day", use_cftime=True)),
            "bounds": (
                ("time", "nv"),
                np.stack([TIMES, TIMES + np.timedelta64(1, "h")], 1),
                {},
                {"dtype": "i8"},
            ),
        },
        {"time": ("time", TIMES, {"bounds": "bounds"}, {"units": "hours since 2024-01-01", "dtype": "i8"})},
    ),
    "text": xr.Dataset(
        {
            "text": ("x", ["a", "", "été", "four"]),
            "objects": ("x", np.array(["a", None, "é", "b"], object)),
            "bytes": ("x", np.array([b"a", b"", b"abc", b"ab"])),
            "chars": ("x", ["a", "", "été", "four"], {}, {"dtype": "S1", "char_dim_name": "length"}),
            "filled": ("x", np.array(["a", None, "é", "b"], object), {}, {"_FillValue": "?"}),
            "letters": ("x", np.array([b"a", b"b", b"c", b"d"]), {}, {"_FillValue": b"-"}),
        },
        {"x": ["n", "e", "s", "w"], "code": ("code", [b"ab", b"c"])},
    ),
    "enumerations": xr.Dataset(
        {
            "sky": ("x", np.uint8([0, 1, 1]), {}, {"dtype": SKY}),
            "later": ("x", [0, np.nan, 1], {}, {"dtype": SKY, "_FillValue": 255}),
        }
    ),
    "scalars": xr.Dataset(
        {"n": 1, "f": np.nan, "s": "é", "b": b"ab", "t": TIMES[1], "yes": True, "p": ((), 281.5, {}, PACKED)},
        {"height": 2.0},
    ),
    "empty": xr.Dataset({"v": (("none", "x"), np.zeros((0, 2))), "s": ("none", np.array([], "U1"))}),
    "nothing": xr.Dataset(),
    "unlimited": xr.Dataset({"v": (("x", "time"), FIELD.T), "w": ("y", [1])}, {"time": TIMES}),
    "coordinates": xr.Dataset(
        {"v": (TX, FIELD), "square": (("x", "x2"), np.eye(4))},
        {"lat": (TX, FIELD + 1), "label": ("x", list("abcd")), "alone": ("z", [1, 2])},
    ),
    "names of dimensions": xr.Dataset(
        {"x": ("time", np.arange(6)), "y": (("y", "x"), np.ones((2, 4))), "v": (("x", "y"), np.ones((4, 2)))}
        | {"time": (("x", "time"), FIELD.T)}
    ),
    "storage": xr.Dataset(
        {
            "zlib": (TX, FIELD, {}, {"zlib": True, "complevel": 1, "chunksizes": (4, 3)}),
            "plain": (TX, FIELD, {}, {"compression": "zlib", "shuffle": False, "chunksizes": (6, 4)}),
            "checked": (TX, FIELD, {}, {"fletcher32": True, "zlib": True, "chunksizes": (2, 2)}),
            "stale": (TX, FIELD, {}, {"chunksizes": (9, 9), "original_shape": (9, 9)}),
        }
    ),
}
CASES["unlimited"].encoding["unlimited_dims"] = {"time", "y"}


def described(group):
    """All that netCDF-C tells, but for chunk shapes, which each library chooses for itself."""
    group.set_auto_maskandscale(False)
    group.set_auto_chartostring(False)
    variables = [
        (
            name,
            it.dimensions,
            str(it.datatype),
            repr(it.__dict__),
            it.filters(),
            repr(np.array(it[...]).tolist()),
        )
        for name, it in group.variables.items()
    ]
    dimensions = {name: (len(it), it.isunlimited()) for name, it in group.dimensions.items()}
    children = {name: described(it) for name, it in group.groups.items()}
    return variables, dimensions, repr(group.__dict__), children


def assert_as_netcdf4(data, path, **options):
    theirs = path.with_name("theirs.nc")
    with warnings.catch_warnings(action="ignore"):
        data.to_netcdf(theirs, engine="netcdf4", **options)
    with netCDF4.Dataset(path) as found, netCDF4.Dataset(theirs) as expected:
        for own, other in zip(described(found), described(expected), strict=True):
            assert own == other


@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_file_is_that_of_the_netcdf4_engine(path, case, is_lazy):
    data = CASES[case].chunk(dict.fromkeys(CASES[case].dims, 3)) if is_lazy else CASES[case]
    before = data.copy(deep=True)
    hs.to_netcdf(data, path)
    xr.testing.assert_identical(data, before)
    assert [it.encoding for it in data.variables.values()] == [
        it.encoding for it in before.variables.values()
    ]
    # xarray loses the enumeration of a Dask array, and with some versions of Dask its missing text.
    assert_as_netcdf4(CASES[case] if case in ("enumerations", "text") else data, path)


@pytest.mark.parametrize("case", CASES)
def test_other_programs_read_and_go_on_writing(path, case):
    hs.to_netcdf(CASES[case], path)
    expected = xr.load_dataset(path, engine="netcdf4")
    xr.testing.assert_equal(xr.load_dataset(path, engine="h5netcdf"), expected)
    with netCDF4.Dataset(path, "a") as file:
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        for variable in file.variables.values():
            variable.note = "seen"
            if variable.size and variable.ndim:
                variable[...] = variable[...]
        file.createDimension("new", None)
        file.createVariable("added", "i4", ("new", *file.dimensions.keys() & {"x"}))
        file.createGroup("more")
    xr.testing.assert_equal(xr.load_dataset(path, engine="netcdf4").drop_vars("added"), expected)


def test_ncdump_prints_the_same(path):
    tree = xr.DataTree.from_dict(CASES)
    hs.to_netcdf(tree, path)
    tree.to_netcdf(
        path.with_name("theirs.nc"), engine="netcdf4", unlimited_dims={"/unlimited": ["time", "y"]}
    )
    ours, theirs = (
        subprocess.run([oracles.program("ncdump"), "-n", "x", it], capture_output=True, check=True).stdout
        for it in (path, path.with_name("theirs.nc"))
    )
    assert sorted(ours.decode().splitlines()) == sorted(theirs.decode().splitlines())


def test_a_tree_inherits_dimensions(path):
    tree = xr.DataTree.from_dict(
        {
            "/": xr.Dataset(coords={"time": TIMES}, attrs={"title": "top"}),
            "a": xr.Dataset({"v": (TX, FIELD)}),
            "a/b": xr.Dataset({"w": (TX, FIELD + 1)}).chunk(),
            "c": xr.Dataset({"v": ("x", [1, 2])}),
            "d": None,
        }
    )
    options = {"encoding": {"/a": {"v": {"zlib": True}}}, "unlimited_dims": {"/": ["time"]}}
    hs.to_netcdf(tree, path, **options)
    assert_as_netcdf4(tree, path, **options)
    hs.to_netcdf(tree["a"], path, group="x/y")
    with xr.open_datatree(path, engine="netcdf4") as found:
        xr.testing.assert_equal(found["x/y/b"].to_dataset(), tree["a/b"].to_dataset())


@pytest.mark.parametrize("name", ["zstd", "bzip2", "szip", "blosc_lz4", "blosc_zstd"])
def test_other_codecs_survive_a_round_trip(path, name):
    data = xr.Dataset({"v": ("x", np.arange(4000) // 50)})
    hs.to_netcdf(data, path, encoding={"v": {"compression": name}})
    hs.to_netcdf(xr.load_dataset(path, engine="netcdf4"), path)
    found = xr.load_dataset(path, engine="netcdf4")
    xr.testing.assert_identical(found, data)
    assert found["v"].encoding[name.partition("_")[0]]


def test_automatic_chunks_divide_the_blocks(path):
    data = xr.Dataset({"v": (TX, np.zeros((300, 700)))}).chunk(time=130, x=350)
    hs.to_netcdf(data, path, encoding={"v": {"zlib": True}})
    with h5py.File(path) as file:
        assert np.remainder((130, 350), file["v"].chunks).tolist() == [0, 0]


def test_values_in_memory_are_packed_in_pieces(path, monkeypatch):
    monkeypatch.setattr("hyperslab._integrations.netcdf.writer._PIECE_BYTES", 20)
    data = CASES["packed"].merge(CASES["storage"]).merge(CASES["text"])
    hs.to_netcdf(data, path)
    assert_as_netcdf4(data, path)


def one(values, attrs=None, name="v", **encoding):
    return xr.Dataset({name: ("x", values, attrs, encoding)})


@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (one([280, 700.0], **PACKED), {}, "file.h5:/v: a value would be stored as 42000"),
        (one([280, 700.0], **PACKED).chunk(1), {}, "file.h5:/v: a value would be stored as 42000"),
        (one([-47.68], **PACKED), {}, "fill value"),
        (one([np.nan], dtype="i2"), {}, "without a _FillValue"),
        (one([np.inf], dtype="i2"), {}, "does not fit int16"),
        (one([1e300], dtype="f4"), {}, "does not fit float32"),
        (one(TIMES, units="seconds since 1900-01-01", dtype="i4"), {}, "does not fit int32"),
        (one(TIMES, units="seconds since 1900-01-01", dtype="f4"), {}, "over a second"),
        (one([2], dtype=SKY), {}, "2 is not in the enumeration"),
        (one(np.array(["a\0b"], object)), {}, r"(?<!hyperslab-[0-9a-f]{12})/file.h5:/v: .*NULL"),
        (one([1j]), {}, "no type for complex128"),
        (one([1], name="a/b"), {}, "no name for netCDF"),
        (one([1], name=3), {}, "is a string"),
        (one([1], name="e\u0301"), {}, "NFC"),
        (one([1], {"a": None}), {}, "file.h5:/v: The attribute 'a'"),
        (one([1], {"a": [[1]]}), {}, "2 axes"),
        (one([1], {"CLASS": "x"}), {}, "for itself"),
        (one([1]), {"encoding": {"v": {"zlip": True}}}, "zlip"),
        (one([1]), {"encoding": {"w": {}}}, "no variable"),
        (one([1]), {"encoding": {"v": {"compression": "lzf"}}}, "one of zlib"),
        (one([1]), {"encoding": {"v": {"chunksizes": (2,)}}}, "file.h5:/v: Chunk shape"),
        (one([1]), {"encoding": {"v": {"contiguous": True}}, "unlimited_dims": "x"}, "contiguous"),
        (one([1]), {"unlimited_dims": ["t"]}, "unlimited_dims names"),
        (one([1]), {"mode": "r"}, "mode must be"),
        (one([1]), {"mode": "w", "append_dim": "x"}, "needs the mode"),
        (one([1])["v"], {}, "not DataArray"),
    ],
)
def test_a_refusal_leaves_no_file(path, data, options, message):
    with pytest.raises((TypeError, ValueError, KeyError), match=message):
        hs.to_netcdf(data, path, **options)
    assert list(path.parent.iterdir()) == []


def test_a_file_is_replaced_from_itself_and_only_when_all_went_well(path):
    hs.to_netcdf(one([1.0, 2.0]), path)
    before = path.read_bytes()
    with pytest.raises(FileExistsError):
        hs.to_netcdf(one([3]), path, "w-")
    with pytest.raises(ValueError, match="does not fit"):
        hs.to_netcdf(one([1, 300], dtype="i1").chunk(1), path)
    assert path.read_bytes() == before
    (link := path.with_name("link.nc")).symlink_to(path)
    with xr.open_dataset(path, engine="netcdf4", chunks=1) as lazy:
        hs.to_netcdf(lazy * 2, link)
    assert xr.load_dataset(path, engine="netcdf4")["v"].values.tolist() == [2, 4]


def test_a_file_object(path):
    hs.to_netcdf(CASES["times"], buffer := io.BytesIO())
    path.write_bytes(buffer.getvalue())
    assert_as_netcdf4(CASES["times"], path)
