"""Checks on files that hyperslab has written."""

import h5py
import hyperslab as hs

from support.snapshot import assert_readers_agree, assert_same_snapshot, snapshot, snapshot_of


def assert_edits_alike(folder, edit, image=None):
    """`edit(file)` has the same effect through both libraries, on new files or on copies of `image`."""
    __tracebackhide__ = True
    ours, theirs = folder / "ours.h5", folder / "theirs.h5"
    for path in (ours, theirs):
        path.write_bytes(image or b"")
    with h5py.File(theirs, "r+" if image else "w") as file:
        edit(file)
    expected = snapshot_of(h5py, theirs, storage=False)
    with hs.File(ours, "r+" if image else "w") as file:
        edit(file)
        assert_same_snapshot(snapshot(file, storage=False), expected)
    assert_same_snapshot(snapshot_of(h5py, ours, storage=False), expected)
    assert_readers_agree(ours)
    assert_h5py_can_dismantle(ours)


def assert_h5py_can_dismantle(path):
    """Deleting makes libhdf5 walk and free every structure, which checks more than reading does."""
    scrap = path.with_suffix(".scrap")
    scrap.write_bytes(path.read_bytes())
    with h5py.File(scrap, "r+") as file:
        file.attrs.clear()
        for name in list(file):
            del file[name]
        file["fresh"] = [1, 2, 3]
    with h5py.File(scrap, "r") as file:
        assert {name: node[:].tolist() for name, node in file.items()} == {"fresh": [1, 2, 3]}
