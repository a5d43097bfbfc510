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
            old = file["written"]
            assert old.compression == "unknown" and h5py.h5z.filter_avail(hdf5plugin.ZFP_ID)
            file.create_dataset("again", data=old[:], compression=old.compression)
    """)
    with h5py.File(tmp_path / "a.h5") as file:
        for name, source in {"zfp read": "zfp", "sz read": "sz", "written": "sz", "again": "sz"}.items():
            np.testing.assert_array_equal(file[name][:], file[source][:])
        assert file["written"].filter_ids == file["again"].filter_ids == (hdf5plugin.ZFP_ID,)


@pytest.mark.skipif(
    sys.platform == "win32", reason="a module there does not lead to its libraries' functions"
)
def test_versioned_hdf5_whose_compiled_code_calls_libhdf5(stand_in, tmp_path):
    versioned = pytest.importorskip("versioned_hdf5")
    first = np.arange(70).reshape(10, 7)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        history = versioned.VersionedHDF5File(file)
        for version, offset in {"old": 100, "a": 0}.items():
            with history.stage_version(version, prev_version="") as group:
                group.create_dataset("x", data=first + offset, chunks=(4, 3), fillvalue=-1)
                group.create_dataset("same", data=np.array([b"ab", b"c"]), fillvalue=b"z")
    stand_in("""
        import h5py, versioned_hdf5
        assert [n for n in range(65536) if h5py.h5z.filter_avail(n)][:3] == [1, 2, 3]
        with h5py.File("a.h5", "r+") as file:
            with versioned_hdf5.VersionedHDF5File(file).stage_version("b") as group:
                group["x"].resize((13, 7))
                group["x"][5] += 1000
                assert len(group["x"]) == 13
            with versioned_hdf5.VersionedHDF5File(file).stage_version("c") as group:
                group["same"].resize((3,))
                assert list(group["same"].dataset.asstr()[:]) == ["ab", "c", "z"]
            versioned_hdf5.delete_versions(file, ["old"])
    """)
    second = np.concatenate([first, np.full((3, 7), -1)])
    second[5] += 1000
    with h5py.File(tmp_path / "a.h5") as file:
        history = versioned.VersionedHDF5File(file)
        assert sorted(history.versions) == ["a", "b", "c"]
        for version, expected in {"a": first, "b": second, "c": second}.items():
            np.testing.assert_array_equal(history[version]["x"][:], expected)
        assert history["c"]["same"][:].tolist() == [b"ab", b"c", b"z"]
