"""Filters that are not built in, through libhdf5's plugins."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from support.data import noise, read_with
from support.values import assert_same

WALK = np.random.default_rng(0).normal(size=(70, 90)).cumsum(axis=1)
PLUGINS = {
    "zfp-reversible": (hdf5plugin.Zfp(reversible=True), "f8"),
    "zfp-accuracy": (hdf5plugin.Zfp(accuracy=0.01), "f4"),
    "zfp-rate": (hdf5plugin.Zfp(rate=12), "f4"),
    "sz-absolute": (hdf5plugin.SZ(absolute=0.1), "f4"),
    "sz-pointwise": (hdf5plugin.SZ(), "f8"),
    "sz3": (hdf5plugin.SZ3(absolute=0.1), "f4"),
    "sperr": (hdf5plugin.Sperr(absolute=0.1), "f8"),
    "fcidecomp": (hdf5plugin.FciDecomp(), "u2"),
}
WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
import hyperslab
with hyperslab.File(sys.argv[1], "a") as file:
    for name in list(file):
        file[f"read/{name}"] = file[name][()]
        file[name][...] = file[name][()][::-1]
"""


def write(library, path, names, chunks=(32, 40)):
    with library.File(path, "w") as file:
        for name in names:
            options, dtype = PLUGINS[name]
            file.create_dataset(name, data=(WALK + 100).astype(dtype), chunks=chunks, **options)


@pytest.mark.parametrize("name", PLUGINS)
def test_plugins_give_what_they_give_h5py(path, tmp_path, name):
    write(h5py, path, [name])
    write(hs, tmp_path / "ours.h5", [name])
    expected = read_with(h5py, path, name)
    assert_same(read_with(hs, path, name), expected)
    assert_same(read_with(h5py, tmp_path / "ours.h5", name), expected)


def check_without(modules, path, names, **environment):
    # Whole chunks, as lossy values depend on what a rewrite leaves beyond the dataset's edge.
    write(h5py, path, names, chunks=(35, 30))
    expected = {name: read_with(h5py, path, name) for name in names}
    theirs = shutil.copy(path, path.with_name("theirs.h5"))
    subprocess.run([sys.executable, "-c", WITHOUT, path, *modules], check=True, env=os.environ | environment)
    for name in names:
        assert_same(read_with(h5py, path, f"read/{name}"), expected[name])
        with h5py.File(theirs, "a") as file:
            file[name][...] = expected[name][::-1]
        assert_same(read_with(h5py, path, name), read_with(h5py, theirs, name))


@pytest.mark.skipif(sys.platform == "win32", reason="the plugins link to h5py's libhdf5")
def test_chunks_are_read_and_written_without_h5py(path):
    check_without(["h5py"], path, list(PLUGINS))


def test_plugins_are_found_on_the_plugin_path(path, tmp_path):
    folder = tmp_path / "plugins"
    folder.mkdir()
    (folder / "libbroken.so").write_text("not a library")
    shutil.copy(next(Path(hdf5plugin.PLUGIN_PATH).glob("*zfp*")), folder)
    search_path = os.pathsep.join([str(tmp_path / "missing"), "", str(folder)])
    check_without(["hdf5plugin"], path, ["zfp-rate"], HDF5_PLUGIN_PATH=search_path)


def test_a_chunk_that_an_optional_plugin_declines_is_stored_as_it_is(path):
    values = noise((32, 40), "u2")
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=values, chunks=values.shape, **hdf5plugin.FciDecomp())
    with h5py.File(path) as file:
        assert file["x"].id.read_direct_chunk((0, 0)) == (1, values.tobytes())


def test_a_chunk_that_a_plugin_cannot_decode_raises(path):
    write(h5py, path, ["fcidecomp"])
    with h5py.File(path, "a") as file:
        file["fcidecomp"].id.write_direct_chunk((0, 0), bytes(100))
    with pytest.raises(OSError, match="filter 32018 cannot decode"):
        read_with(hs, path, "fcidecomp")


def test_reading_does_not_wait_for_h5py(path):
    write(h5py, path, ["zfp-rate"])
    with h5py.File(path) as file, ThreadPoolExecutor(1) as pool:
        # h5py holds its global lock while it visits.
        found = file.visit(lambda name: [pool.submit(read_with, hs, path, name).result(120)])
    assert_same(found[0], read_with(h5py, path, "zfp-rate"))


def test_sz_shares_no_state_with_h5py_on_another_thread(path):
    names = ["sz-absolute", "sz-pointwise"]
    write(h5py, path, names)
    expected = {name: read_with(h5py, path, name) for name in names}

    def check(library, name):
        for _ in range(100):
            assert_same(read_with(library, path, name), expected[name])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check, [hs, h5py], names))
