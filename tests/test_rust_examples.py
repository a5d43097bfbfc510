"""What the Rust API's examples write is right by h5py, PyTables and versioned-hdf5."""

import os
import shutil
import subprocess
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np
import pytest
import tables
from support import oracles
from support.scales import assert_h5py_can_detach_all, attachments
from support.values import assert_same

CARGO = os.environ.get("CARGO", "cargo")
pytestmark = pytest.mark.skipif(not shutil.which(CARGO), reason="needs cargo")


def run_example(name, path):
    """Returns what it prints. With these arguments, cargo uses what `scripts/test` has built."""
    command = [CARGO, "test", "--workspace", "--locked", "--quiet", "--example", name]
    environment = os.environ | {"EXAMPLE_FILE": str(path)}
    result = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert hs.verify(path)["ok"]
    return result.stdout


def test_arrays(path):
    assert "[126, 3126, 6126, 9126] at [0, 0.75, 1.5, 2.25]" in run_example("arrays", path)
    number, y, x = np.ogrid[:10, :48, :64]
    with h5py.File(path) as file:
        scan, frames = file["scan"], file["scan/frames"]
        assert_same(frames[:], (1000 * number + x * y).astype("u2"))
        assert (frames.maxshape, frames.fillvalue) == ((None, 48, 64), 65535)
        assert (frames.compression, frames.shuffle, frames.dims[0].label) == ("gzip", True, "time")
        assert_same(frames.dims[0]["seconds"][:], np.arange(10) / 4)
        assert (scan.attrs["sample"], list(scan.attrs["centre"])) == ("\u03b1-quartz", [23.5, 31.5])
        assert list(scan["operators"].asstr()) == ["Ada", "Émilie"]
        assert_same(scan["shutter"][:], np.array([True, False, True]))
    assert attachments(path) == [("/scan/frames", 0, "/scan/times")]
    assert_h5py_can_detach_all(path)


def test_tables(path):
    printed = run_example("tables", path)
    ids, condition = np.arange(20_000, dtype="u8"), "(energy > 1249) & (detector == b'north') & is_valid"
    with tables.open_file(path) as file:
        events = file.root.events
        assert_same(events.col("id"), ids)
        assert_same(events.col("energy"), (ids * 7919 % 10_000 / 8).astype("f4"))
        assert_same(events.col("position"), np.stack([ids, np.full(len(ids), -0.5)], axis=1))
        assert events.col("detector").tolist() == [(b"north", b"south", b"east")[it % 3] for it in ids]
        assert_same(events.col("is_valid"), ids % 10 != 1)
        found = events.read_where(condition)["id"].tolist()
    assert [int(line.split()[0]) for line in printed.splitlines()] == found != []
    with hs.File(path) as file:
        assert file["events"].indexes == {"energy": "sorted"}


def test_versions(path):
    run_example("versions", path)
    prices = np.arange(5000.0)
    with h5py.File(path) as file:
        history = oracles.package("versioned_hdf5").VersionedHDF5File(file)
        assert_same(history["monday"]["prices"][:], prices)
        prices[:2] = -1, -2
        assert_same(history[-1]["prices"][:], prices)
        assert_same(history[history.current_version]["prices"][:], np.append(prices, 0.25))
        assert history[np.datetime64("2999-01-01T00:00")].name.endswith("wednesday")
        assert len(file["_version_data/prices/raw_data"]) == 7 * 1000
