"""Opening and browsing PyTables files of 3,000 arrays, laid out as levels x groups x arrays."""

from functools import partial

import hyperslab as hs
import numpy as np
import tables

from benchmarks import limits
from benchmarks.data import LIBRARIES
from benchmarks.harness import CAN_MEASURE_MEMORY, peak_memory
from benchmarks.report import against_peers, mebibytes

TREES = [(3, 1, 1000), (3, 10, 100), (30, 10, 10)]
OPENINGS = 200


def leaf_paths(levels, groups, arrays):
    """Each level's groups hang from the first group of the level above."""
    return [
        f"{'/group0' * level}/group{group}/array{array}"
        for level in range(levels)
        for group in range(groups)
        for array in range(arrays)
    ]


def build(leaves, path):
    with tables.open_file(path, "w") as file:
        for number, leaf in enumerate(leaves):
            where, name = leaf.rsplit("/", 1)
            file.create_array(where, name, np.arange(4), "A leaf", createparents=True).attrs.number = number


def open_and_close(name, path):
    for _ in range(OPENINGS):
        LIBRARIES[name].File(path, "r").close()
    return ()


def open_one_leaf(name, path, leaf):
    for _ in range(OPENINGS):
        with LIBRARIES[name].File(path, "r") as file:
            yield file[leaf].shape


def walk(library, group):
    for node in group.values():
        if isinstance(node, library.Group):
            yield from walk(library, node)
        else:
            yield node


def browse(name, path, leaves, with_attributes):
    """Visits the given leaves, or all of them, for their shapes and perhaps all their attributes."""
    if name == "PyTables":
        with tables.open_file(path) as file:
            for leaf in map(file.get_node, leaves) if leaves else file.walk_nodes("/", "Leaf"):
                keys = leaf.attrs._f_list("all") if with_attributes else []
                attributes = {key: leaf.attrs[key] for key in keys}
                yield leaf._v_pathname, leaf.shape, len(attributes), attributes.get("number")
        return
    with LIBRARIES[name].File(path, "r") as file:
        for leaf in map(file.__getitem__, leaves) if leaves else walk(LIBRARIES[name], file):
            attributes = dict(leaf.attrs.items()) if with_attributes else {}
            yield leaf.name, leaf.shape, len(attributes), attributes.get("number")


def page_reads(path, leaves, with_attributes):
    """The system calls for as many pages as hold these leaves' metadata."""
    with hs.File(path, "r") as file:
        for leaf in map(file.__getitem__, leaves):
            list(leaf.attrs.items() if with_attributes else leaf.shape)
        return limits.system_calls(path, file.io_stats()["bytes_read"] // 4096 + 1)


def run(bench):
    everyone = [*LIBRARIES, "PyTables"]
    for levels, groups, arrays in bench.size(TREES, [(3, 10, 10)]):
        tree, leaves = f"{levels}x{groups}x{arrays}", leaf_paths(levels, groups, arrays)
        path = bench.data(f"tree-{tree}", partial(build, leaves))
        readers = {name: partial(open_and_close, name, path) for name in LIBRARIES}
        limit = OPENINGS * limits.system_calls(path, 1)
        yield from bench.reads(f"{tree}: open and close", readers, {"h5py": 4}, per=OPENINGS, limit=limit)
        readers = {name: partial(open_one_leaf, name, path, leaves[len(leaves) // 2]) for name in LIBRARIES}
        limit = OPENINGS * page_reads(path, [leaves[len(leaves) // 2]], False)
        yield from bench.reads(f"{tree}: open one leaf", readers, {"h5py": 6}, per=OPENINGS, limit=limit)
        for extent, chosen in (("all", None), ("a tenth", leaves[::10])):
            for with_attributes in (False, True):
                label = f"{tree}: browse {extent}{' with attributes' * with_attributes}, a leaf"
                readers = {name: partial(browse, name, path, chosen, with_attributes) for name in everyone}
                targets = {"h5py": 20, "PyTables": 20}
                count, limit = len(chosen or leaves), page_reads(path, chosen or leaves, with_attributes)
                yield from bench.reads(label, readers, targets, per=count, summarise=sorted, limit=limit)
        if CAN_MEASURE_MEMORY:
            peaks = {name: peak_memory(browse, name, path, None, True) for name in everyone}
            label = f"{tree}: browse all with attributes, memory"
            yield from against_peers(label, peaks, {"h5py": 4, "PyTables": 4}, show=mebibytes)
