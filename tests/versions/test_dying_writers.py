"""What another library left half done does not make a later version wrong."""

import subprocess
import sys

import h5py
import hyperslab as hs
import numpy as np
import pytest

# As versioned-hdf5 does when it deletes versions: the chunks move first, and the hashes follow.
MOVE_A_CHUNK = """
import h5py, os, sys
raw = h5py.File(sys.argv[1], "r+")["_version_data/y/raw_data"]
raw[:4] = raw[4:8]
raw.flush()
os._exit(0)
"""


@pytest.mark.parametrize(("count", "dtype"), [(8, "i8"), (800, "i8"), (8, h5py.string_dtype())], ids=str)
def test_a_chunk_is_shared_only_if_it_is_what_its_hash_says(history, path, peer, count, dtype):
    values = np.arange(1, count + 1)
    values = values if dtype == "i8" else values.astype("S").astype(object)
    with history.stage_version("b") as version:
        version.create_dataset("y", data=values, dtype=dtype, chunks=(4,))
    history.f.close()
    subprocess.run([sys.executable, "-c", MOVE_A_CHUNK, path], check=True)
    with hs.File(path, "r+") as file:
        history = hs.VersionedHDF5File(file)
        assert history["b"]["y"][0] == values[4]
        for name in "cd":
            with history.stage_version(name) as version:
                version["y"][:] = values
        assert len(file["_version_data/y/raw_data"]) == count + 4
    with h5py.File(path, "r+") as file:
        history = peer.VersionedHDF5File(file)
        with history.stage_version("e") as version:
            version["y"][:4] = values[:4]
        for name in "cde":
            assert history[name]["y"][:].tolist() == values.tolist()
