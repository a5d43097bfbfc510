"""Each program prints the same under hyperslab as under h5py, and h5py finds the same in the files."""

import subprocess
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))


def stored_type(typeid):
    found = [typeid.get_class(), str(typeid.dtype)]
    if isinstance(typeid, h5py.h5t.TypeStringID):
        found += [typeid.get_cset(), typeid.get_strpad()]
    if isinstance(typeid, h5py.h5t.TypeEnumID):
        found += map(typeid.get_member_name, range(typeid.get_nmembers()))
    return found


def contents(path):
    found = {}

    def note(name, item):
        for key, value in item.attrs.items():
            found[name, key] = stored_type(item.attrs.get_id(key).get_type()), repr(value)
        if isinstance(item, h5py.Dataset):
            storage = item.shape, item.maxshape, item.chunks, item.filter_ids
            found[name] = stored_type(item.id.get_type()), storage, repr(np.asarray(item[()]).tolist())

    with h5py.File(path) as file:
        note("/", file)
        file.visititems(note)
    return found


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_same_as_h5py(program, tmp_path):
    results = []
    for name, launcher in {"ours": ["-m", "hyperslab.h5py"], "theirs": []}.items():
        (folder := tmp_path / name).mkdir()
        done = subprocess.run(
            [sys.executable, *launcher, program], cwd=folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        results.append((done.stdout.splitlines(), contents(folder / "out.h5")))
    (our_lines, our_file), (their_lines, their_file) = results
    assert their_lines and their_file
    assert our_lines == their_lines
    assert our_file == their_file


def test_zfp_and_sz_are_read_and_written(stand_in, tmp_path):
    data = np.linspace(0, 1, 4096).reshape(64, 64)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("zfp", data=data, **hdf5plugin.Zfp(accuracy=2**-10))
        file.create_dataset("sz", data=data, **hdf5plugin.SZ(absolute=1e-3))
    stand_in("""
        import h5py, hdf5plugin
        with h5py.File("a.h5", "r+") as file:
            file["zfp read"], file["sz read"] = file["zfp"][:], file["sz"][:]
            file.create_dataset("written", data=file["sz"][:], compression=hdf5plugin.Zfp(reversible=True))
    """)
    with h5py.File(tmp_path / "a.h5") as file:
        for name, source in {"zfp read": "zfp", "sz read": "sz", "written": "sz"}.items():
            np.testing.assert_array_equal(file[name][:], file[source][:])
        assert file["written"].filter_ids == (hdf5plugin.ZFP_ID,)
