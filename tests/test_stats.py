"""`hyperslab stats` leaves out the values that a dataset declares as missing."""

import json

import h5py
import netCDF4
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main


def stats(path):
    done = CliRunner().invoke(main, ["stats", str(path), "--json"], catch_exceptions=False)
    records = json.loads(done.stdout)["datasets"]
    return {
        it["path"][1:]: (it["count"], it.get("fill", 0), it["min"], it["max"], it["mean"]) for it in records
    }


def expected(values):
    kept = values.compressed().astype("f8")
    return values.size, values.size - kept.size, kept.min(), kept.max(), pytest.approx(kept.mean())


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("fill", [None, 0, 50])
def test_netcdf_masks_the_same_values(path, dtype, fill):
    values = np.random.default_rng(0).integers(0, 100, (30, 300))
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("y", 200), file.createDimension("x", 300)
        for name, options in {"flat": {"contiguous": True}, "sparse": {"chunksizes": (7, 64)}}.items():
            variable = file.createVariable(name, dtype, ("y", "x"), fill_value=fill, **options)
            variable[:30] = values
            variable.missing_value = np.array([7, 99], dtype)
    with netCDF4.Dataset(path) as file:
        wanted = {name: expected(variable[:]) for name, variable in file.variables.items()}
    assert {name: found for name, found in stats(path).items() if name in wanted} == wanted


@pytest.mark.parametrize(
    ("data", "declared", "wanted"),
    [
        (np.array([1e20, 1, 3], ">f4"), 1e20, (3, 1, 1, 3, 2)),
        (np.array([np.nan, 1, 3], "f2"), np.nan, (3, 1, 1, 3, 2)),
        (np.array([-0.0, 0.0, 3]), 0, (3, 2, 3, 3, 3)),
        (np.array([5, 5], ">i2"), 5.0, (2, 2, None, None, None)),
        (np.array([0, 255], "u1"), [-9999, 9999], (2, 0, 0, 255, 127.5)),
        (np.array([0, 1], "i4"), [0.5, np.nan], (2, 0, 0, 1, 0.5)),
        (np.array([0, 1], "i4"), "none", (2, 0, 0, 1, 0.5)),
    ],
    ids=str,
)
def test_a_declared_value_of_another_type(path, data, declared, wanted):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=data).attrs["missing_value"] = declared
    assert stats(path)["x"] == wanted


def test_the_datasets_own_fill_value_counts_unless_it_is_zero(path):
    with h5py.File(path, "w") as file:
        for name, fill in {"marked": -1, "counts": 0}.items():
            file.create_dataset(name, (10,), "i4", chunks=(4,), fillvalue=fill)[:2] = [4, 6]
    assert stats(path) == {"marked": (10, 8, 4, 6, 5), "counts": (10, 0, 0, 6, 1)}
    assert CliRunner().invoke(main, ["stats", str(path), "marked"]).stdout.split()[:12] == [
        *("dataset", "count", "fill", "min", "max", "mean"),
        *("/marked", "10", "8", "4", "6", "5"),
    ]
