"""`inspect`."""

import json
import re
import subprocess

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from support import oracles

RAMP = np.arange(1 << 19, dtype="i8").reshape(512, 1024)
NOISE = np.random.default_rng(0).integers(0, 1 << 63, RAMP.shape)
GZIP = {"compression": "gzip", "compression_opts": 1}
ROWS = {"chunks": (32, 1024)}


def write(path, data, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=data, **options)


@pytest.mark.parametrize(
    ("data", "options", "kinds"),
    [
        (RAMP, ROWS | GZIP | {"shuffle": True}, []),
        (RAMP, ROWS | dict(hdf5plugin.Blosc()), []),
        (RAMP, ROWS | dict(hdf5plugin.Bitshuffle()), []),
        (NOISE, {}, []),
        (NOISE, {"chunks": RAMP.shape}, []),
        (RAMP, {}, ["uncompressed"]),
        (RAMP, ROWS | GZIP, ["missing-shuffle"]),
        (RAMP, ROWS | dict(hdf5plugin.Zstd()), ["missing-shuffle"]),
        (RAMP, ROWS | dict(hdf5plugin.Blosc(shuffle=0)), ["missing-shuffle"]),
        (NOISE, ROWS | GZIP, ["incompressible"]),
        (NOISE[:64], {"chunks": (1, 16)}, ["tiny-chunks"]),
        (RAMP, GZIP | {"chunks": (512, 512), "shuffle": True}, ["large-chunks"]),
    ],
)
def test_findings(path, data, options, kinds):
    write(path, data, **options)
    report = hs.inspect(path)
    assert [finding["kind"] for finding in report["findings"]] == kinds
    assert all(finding["path"] == "/x" and finding["remedy"] for finding in report["findings"])
    with h5py.File(path) as file:
        [record], stored = report["datasets"], file["x"].id.get_storage_size()
        assert (record["chunks"], record["stored_bytes"]) == (file["x"].chunks, stored)
        assert record["ratio"] == data.nbytes / stored


def test_the_advised_cache_makes_libhdf5_read_each_chunk_once(path):
    write(path, RAMP, chunks=(512, 512), shuffle=True, **GZIP)
    [finding] = hs.inspect(path)["findings"]

    def reads(**cache):
        calls = []

        class Counting(type(path.open("rb", 0))):
            def readinto(self, buffer):
                calls.append(len(buffer))
                return super().readinto(buffer)

        with Counting(path) as raw, h5py.File(raw, **cache) as file:
            dataset = file["x"]
            dataset[0]
            calls.clear()
            dataset[1], dataset[2]
        return len(calls)

    assert reads(rdcc_nbytes=1 << 20) > 0
    assert reads(rdcc_nbytes=finding["rdcc_nbytes"], rdcc_nslots=finding["rdcc_nslots"]) == 0


def test_space_agrees_with_h5stat(path):
    with h5py.File(path, "w") as file:
        file["gone"] = NOISE
        file.create_dataset("group/kept", data=NOISE, **ROWS)
        del file["gone"]
    report = hs.inspect(path)
    text = subprocess.check_output([oracles.program("h5stat"), "-S", path], text=True)
    labels = {
        "metadata": "File metadata",
        "data": "Raw data",
        "unused": "Unaccounted space",
        "total": "Total space",
    }
    expected = {key: int(re.search(rf"{label}: (\d+)", text)[1]) for key, label in labels.items()}
    assert report["space"] == expected | {"user_block": 0}
    assert [finding["kind"] for finding in report["findings"]] == ["dead-space"]


@pytest.mark.parametrize("options", [{}, {"fs_strategy": "page", "fs_persist": True}], ids=str)
def test_unused_space_is_what_a_repack_saves(path, options):
    with h5py.File(path, "w", **options) as file:
        file["gone"], file["kept"] = NOISE[:32], NOISE[:32]
        file["references"] = [file["kept"].ref]
        file["text"] = ["old" * 100] * 1000
        file["text"][:] = "new" * 100
        del file["gone"]
    space, report = hs.inspect(path)["space"], hs.repack(path, path.with_name("copy.h5"))
    assert space["unused"] == pytest.approx(report["source_bytes"] - report["target_bytes"], rel=0.15)


def test_every_kind_of_dataset(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["scalar"], file["null"], file["type"] = 1, h5py.Empty("f4"), np.dtype("i2")
        file["again"], file["dangling"] = file["scalar"], h5py.SoftLink("/nowhere")
        file.create_dataset("empty", (0, 3), "f4", maxshape=(None, 3), **GZIP)
        file.create_dataset("text", data=["a"] * 9, **GZIP)
        file.create_dataset("sparse", (10**6, 1024), "i8", **ROWS, **GZIP)[64:96] = NOISE[:32]
        file["references"] = [file["text"].ref]
    report = hs.inspect(path)
    ratios = {record["path"]: record["ratio"] for record in report["datasets"]}
    assert len(ratios) == 6
    assert ratios["/sparse"] == pytest.approx(1, abs=0.02)
    assert ratios["/text"] is ratios["/empty"] is ratios["/null"] is None
    assert report["space"]["user_block"] == 512
    with hs.File(path) as file:
        assert hs.inspect(file) == report
        assert hs.inspect(file["sparse"]) == hs.inspect(path, "sparse")


def test_the_command(path):
    write(path, RAMP, **ROWS, **GZIP)
    text = CliRunner().invoke(main, ["inspect", str(path)]).output
    assert all(words in text for words in ("gzip(1)", "(32, 1024)", "missing-shuffle", "Remedy:", "unused"))
    report = json.loads(CliRunner().invoke(main, ["inspect", str(path), "--json"]).output)
    assert report["space"]["total"] == path.stat().st_size

    with h5py.File(path, "r+") as file:
        for row in range(0, 512, 32):
            file["x"].id.write_direct_chunk((row, 0), b"damage" * 9000)
    result = CliRunner().invoke(main, ["inspect", str(path)])
    assert result.exit_code == 1
    assert "/x  ERROR" in result.output
