"""`repack` by the names of dimensions. netCDF-C reads the copy, and goes on writing it."""

import h5py
import hyperslab as hs
import netCDF4
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner
from hyperslab._cli.repack import repack as command

VALUES = np.arange(6 * 4 * 5, dtype="f4").reshape(6, 4, 5)


@pytest.fixture
def source(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "source.nc", "w") as file:
        for name, size in zip(("time", "lat", "lon"), VALUES.shape, strict=True):
            file.createDimension(name, size)
        file.createVariable("time", "i4", ["time"])[:] = range(6)
        file.createVariable("t", "f4", ["time", "lat", "lon"])[:] = VALUES
        file.createVariable("turned", "f4", ["lon", "lat", "time"], zlib=True, chunksizes=(2, 2, 2))[:] = (
            VALUES.T
        )
        file.createVariable("mask", "f4", ["lat", "lon"])[:] = VALUES[0]
        # A coordinate of two axes, to which no scale can be attached.
        file.createVariable("lat", "f4", ["lat", "time"])[:] = VALUES[..., 0].T
        file.createGroup("below").createVariable("u", "f4", ["time"])[:] = VALUES[:, 0, 0]
    return path


@pytest.mark.parametrize("dimension", ["time", "/time", "lon"])
def test_netcdf_appends_along_a_dimension_that_was_made_unlimited(source, tmp_path, dimension):
    hs.repack(source, copy := tmp_path / "copy.nc", unlimited=dimension)
    name = dimension.lstrip("/")
    with netCDF4.Dataset(source) as old, netCDF4.Dataset(copy, "a") as new:
        assert [key for key, it in new.dimensions.items() if it.isunlimited()] == [name]
        for path in ("time", "t", "turned", "mask", "lat", "below/u"):
            np.testing.assert_array_equal(new[path][:], old[path][:])
        new["t"][np.s_[6] if name == "time" else np.s_[:, :, 5]] = 7
    with h5py.File(copy) as file:
        padding = [(0, int(axis == name)) for axis in ("time", "lat", "lon")]
        np.testing.assert_array_equal(file["t"][:], np.pad(VALUES, padding, constant_values=7))
        assert file["turned"].maxshape == {"time": (5, 4, None), "lon": (None, 4, 6)}[name]
        assert file["lat"].maxshape == {"time": (4, None), "lon": (4, 6)}[name]
        assert file["turned"].chunks == (2, 2, 2)


def test_to_netcdf_appends_to_the_copy(tmp_path):
    data = xr.Dataset({"t": (("time", "lat", "lon"), VALUES)}, {"time": np.arange(6)})
    data.isel(time=slice(4)).to_netcdf(source := tmp_path / "source.nc", engine="netcdf4")
    copy = tmp_path / "copy.nc"
    result = CliRunner().invoke(
        command, [str(source), str(copy), "--unlimited", "time", "--chunks", "time=8, lat=:"]
    )
    assert result.exit_code == 0, result.output
    hs.to_netcdf(data.isel(time=slice(4, None)), copy, append_dim="time")
    assert (found := xr.load_dataset(copy, engine="netcdf4")).identical(data)
    assert found["t"].encoding["chunksizes"] == (8, 4, 5)


def test_chunks_by_name_follow_each_datasets_own_order(source, tmp_path):
    report = hs.repack(source, copy := tmp_path / "copy.nc", chunks={"time": 1, "lat": None})
    assert sorted(report["changed"]) == ["/below/u", "/lat", "/mask", "/t", "/turned"]
    with netCDF4.Dataset(copy) as file:
        chunks = {name: it.chunking() for name, it in file.variables.items()}
        np.testing.assert_array_equal(file["turned"][:], VALUES.T)
    assert chunks == {
        "time": "contiguous",
        "t": [1, 4, 5],
        "turned": [2, 4, 1],
        "mask": [4, 5],
        "lat": [4, 1],
    }


def test_an_axis_without_a_name_goes_by_its_number(path, tmp_path):
    with h5py.File(path, "w") as file:
        file["x"], file["y"], file["scalar"] = VALUES, VALUES[0, 0], 1
    hs.repack(path, copy := tmp_path / "copy.h5", unlimited=1)
    with h5py.File(copy, "r+") as file:
        assert (file["x"].maxshape, file["y"].maxshape) == ((6, None, 5), (5,))
        file["x"].resize(5, axis=1)
        np.testing.assert_array_equal(file["x"][:], np.pad(VALUES, [(0, 0), (0, 1), (0, 0)]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unlimited": "tim"}, r"'tim'.*'lat', 'lon', 'time'"),
        ({"chunks": {"level": 1}}, "'level'"),
        ({"unlimited": 3}, "dimension 3"),
        ({"unlimited": "time", "only": "t"}, "/time too"),
        ({"unlimited": 0}, "would keep its limit"),
    ],
)
def test_what_cannot_be_done_leaves_no_output(source, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        hs.repack(source, copy := tmp_path / "copy.nc", **options)
    assert not copy.exists()
