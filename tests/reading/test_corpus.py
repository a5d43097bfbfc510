"""Public files from many writers read as they do in h5py."""

import h5py
import hyperslab as hs
from support.corpus import each_file
from support.snapshot import assert_same_snapshot, snapshot_of


@each_file
def test_reads_as_h5py_does(original, monkeypatch):
    monkeypatch.chdir(original.parent)  # libhdf5 looks for external raw data in the working directory.
    found = snapshot_of(hs, original, strict=False)
    assert_same_snapshot(found, snapshot_of(h5py, original), where_readable=True)
