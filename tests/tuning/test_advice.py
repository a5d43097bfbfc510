"""The commands that `inspect` and `tune` print do what they say, when pasted into a shell."""

import os
import shutil
import subprocess

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from hyperslab._tools.search import codecs

RAMP = np.arange(1 << 19, dtype="i8").reshape(512, 1024)
NOISE = np.random.default_rng(0).integers(0, 1 << 63, (64, 1024))
ROWS = {"chunks": (32, 1024)}

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def follow(advice):
    [line] = [line for line in advice.splitlines() if line.startswith("  hyperslab repack ")]
    script = f"hyperslab() {{ printf '%s\\0' \"$@\"; }}\n{line}"
    words = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout
    run(*os.fsdecode(words).split("\0")[:-1])


def storage(dataset):
    properties = dataset.id.get_create_plist()
    return dataset.chunks, [properties.get_filter(n)[:3:2] for n in range(properties.get_nfilters())]


@pytest.mark.parametrize(
    ("kind", "data", "options"),
    [
        ("uncompressed", RAMP, {}),
        ("missing-shuffle", RAMP, ROWS | {"compression": 1}),
        ("missing-shuffle", RAMP, ROWS | dict(hdf5plugin.Blosc(shuffle=0))),
        ("incompressible", NOISE, ROWS | {"compression": 1}),
        ("tiny-chunks", NOISE, {"chunks": (1, 16)}),
        ("large-chunks", RAMP, {"chunks": (512, 512), "compression": 1, "shuffle": True}),
        ("dead-space", NOISE, {}),
    ],
)
def test_a_remedy_ends_its_finding_and_changes_nothing_else(kind, data, options):
    with h5py.File("scan.h5", "w") as file:
        file["gone"] = NOISE if kind == "dead-space" else 0
        file.create_dataset("x", data=data, **options)
        before = storage(file.create_dataset("other", data=NOISE[:4], chunks=(2, 512), compression=2))
        del file["gone"]
    assert [finding["kind"] for finding in hs.inspect("scan.h5")["findings"]] == [kind]
    follow(run("inspect", "scan.h5"))
    assert hs.inspect("repacked.h5")["findings"] == hs.diff("scan.h5", "repacked.h5") == []
    with h5py.File("repacked.h5") as file:
        assert storage(file["other"]) == before


@pytest.mark.parametrize("name", [b"it's $(echo a) `echo b`; *", b"two\nlines \\ '\xff", "größe".encode()])
def test_the_recommendation_reaches_a_dataset_of_any_name(name):
    with h5py.File("-my scan.h5", "w") as file:
        file[name] = RAMP[:16]
    advice = run("tune", "--portable", "--goal", "size", "--", "-my scan.h5")
    follow(advice)
    with h5py.File("repacked.h5") as file:
        copy = file[name]
        keywords = f"compression='gzip', compression_opts={copy.compression_opts}, shuffle={copy.shuffle}"
        assert f"chunks={copy.chunks}, {keywords}" in advice


def test_each_codec_has_options_that_give_it():
    with h5py.File("scan.h5", "w") as file:
        file.create_dataset("x", data=RAMP[:2], chunks=(1, 1024), **hdf5plugin.Bitshuffle())
    for codec in codecs(8, portable=False):
        run("repack", "scan.h5", "repacked.h5", *codec.repack_options())
        with hs.File("repacked.h5", "r+") as file:
            file.create_dataset("model", data=RAMP[:2], chunks=(1, 1024), **codec._asdict())
        with h5py.File("repacked.h5") as file:
            found, expected = storage(file["x"]), storage(file["model"])
        # Chunks that are copied as they are keep the plugin's own version number.
        assert found == expected or codec.compression == "bitshuffle:lz4", codec
        assert [number for number, _ in found[1]] == [number for number, _ in expected[1]]
        os.remove("repacked.h5")


def test_no_command_is_offered_that_would_fail():
    with hs.File("scan.h5", "w") as file, hs.VersionedHDF5File(file).stage_version("a") as version:
        version.create_dataset("x", data=np.arange(20_000), chunks=(100,))
    findings = hs.inspect("scan.h5")["findings"]
    assert [it["repack_options"] for it in findings if it["kind"] == "tiny-chunks"] == [None]
    assert "cannot apply" in run("tune", "scan.h5", "--portable")
