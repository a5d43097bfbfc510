"""Editing a copy of each public file keeps all that was there, and h5py finds the edit."""

import shutil

import h5py
import hyperslab as hs
from support.corpus import FILES, each_file, needs_corpus
from support.data import ramp
from support.snapshot import assert_same_snapshot, snapshot_of
from support.values import assert_same

NEW = "~added"
# h5py fails or crashes when it adds to the root of these, also as they were published.
BEYOND_H5PY = {
    "h5diff_types.h5",
    "superblock-extension.hdf5",
    "test_attribute_with_creation_order.hdf5",
    "utf8-fixed-length.hdf5",
    "var-length-strings-reused.hdf5",
}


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


def last(dataset):
    return (-1,) * dataset.ndim


def without_additions(facts):
    listings = ("keys", "attrs")
    return {
        (path, aspect): [name for name in fact if name != NEW]
        if isinstance(fact, list) and aspect in listings
        else fact
        for (path, aspect), fact in facts.items()
        if NEW not in path + aspect
    }


@each_file
def test_edit(original, path):
    shutil.copyfile(original, path)
    before = snapshot_of(h5py, path)
    groups, datasets, numeric = choose_targets(path)
    try:
        file = hs.File(path, "r+")
    except OSError:
        assert path.read_bytes() == original.read_bytes()
        return
    with file:
        for name in groups:
            file[name].create_dataset(NEW, data=ramp(99), chunks=(10,), compression="gzip")
        for name in groups + datasets:
            file[name].attrs[NEW] = name
        overwritten = {name: file[name][last(file[name])] for name in numeric}
        for name in numeric:
            file[name][last(file[name])] = 1

    with h5py.File(path, "r") as file:
        for name in groups:
            assert_same(file[name][NEW][:], ramp(99))
        assert [file[name].attrs[NEW] for name in groups + datasets] == groups + datasets
        assert [file[name][last(file[name])] for name in numeric] == [1] * len(numeric)
    with hs.File(path, "r+") as file:
        for name, value in overwritten.items():
            file[name][last(file[name])] = value
    assert_same_snapshot(without_additions(snapshot_of(h5py, path)), before, where_readable=True)

    if original.name not in BEYOND_H5PY:
        with h5py.File(path, "r+") as file:
            file[NEW][:5] = -1
            file.create_group("~by h5py").attrs["a"] = 1
        with hs.File(path) as file:
            assert file[NEW][4:6].tolist() == [-1, 5]
            assert file["~by h5py"].attrs["a"] == 1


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
