"""Editing a copy of each public file has the effect that it has through h5py, and keeps all else."""

import shutil

import h5py
import hyperslab as hs
import numpy as np
from support.corpus import FILES, each_file, needs_corpus
from support.data import ramp
from support.snapshot import assert_same_snapshot, snapshot_of
from support.values import assert_same

NEW = "~added"


def spread(items):
    return items[:: len(items) // 3 + 1]


def holds_plain_numbers(dataset):
    kinds = (h5py.h5t.INTEGER, h5py.h5t.FLOAT)
    if dataset.id.get_type().get_class() not in kinds or dataset.is_virtual or dataset.external:
        return False
    properties = dataset.id.get_create_plist()
    filters = {properties.get_filter(number)[0] for number in range(properties.get_nfilters())}
    lossless = {1, 2, 3, 4, 5, 307, 32000, 32001, 32004, 32008, 32015, 32026}
    return 0 < (dataset.size or 0) < 1 << 24 and filters <= lossless and dataset.id.get_type().get_size() <= 8


def choose_targets(path):
    """A few groups and datasets from all over the file, and those datasets whose values can be set."""
    groups, datasets = [], []

    def sort(name, info):
        if info.type != h5py.h5o.TYPE_NAMED_DATATYPE and name.isascii():
            (groups if info.type == h5py.h5o.TYPE_GROUP else datasets).append(name.decode())

    with h5py.File(path, "r") as file:
        h5py.h5o.visit(file.id, sort, info=True)
        numeric = [name for name in spread(datasets) if holds_plain_numbers(file[name])]
    return ["/", *spread(groups)], spread(datasets), numeric


def edit(file, groups, datasets, numeric):
    for name in groups:
        file[name].create_dataset(NEW, data=ramp(99), chunks=(10,), compression="gzip")
        file[name].attrs[NEW] = "text"
    for name in datasets:
        file[name].attrs[NEW] = ramp(3)
    for name in numeric:
        file[name][(-1,) * file[name].ndim] = 1


@each_file
def test_edit(original, path):
    shutil.copyfile(original, path)
    targets = choose_targets(path)
    try:
        file = hs.File(path, "r+")
    except OSError:
        assert path.read_bytes() == original.read_bytes()
        return
    with file:
        edit(file, *targets)
    edited = snapshot_of(h5py, path)

    with h5py.File(path, "r+") as file:
        file[NEW][:5] = -1
        file.create_group("~by h5py").attrs["a"] = 1
    with hs.File(path) as file:
        assert_same(file[NEW][4:6], np.array([-1, 5], "i4"))
        assert file["~by h5py"].attrs["a"] == 1

    shutil.copyfile(original, path)
    with h5py.File(path, "r+") as file:
        edit(file, *targets)
    assert_same_snapshot(edited, snapshot_of(h5py, path))


@needs_corpus
def test_few_files_are_refused(path):
    refused = []
    for original in FILES:
        shutil.copyfile(original, path)
        try:
            hs.File(path, "r+").close()
        except OSError as error:
            refused.append(f"{original.name}: {error}")
    assert len(refused) < 0.05 * len(FILES), "\n".join(refused)
