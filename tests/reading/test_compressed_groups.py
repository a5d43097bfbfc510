"""Groups whose links lie in a compressed heap."""

import sys

import h5py
import hyperslab as hs
import pytest
from h5py import h5g, h5p
from support.libhdf5 import call
from support.processes import peak_kibibytes, run


def write_group(path, count):
    properties = h5p.create(h5p.GROUP_CREATE)
    call("H5Pset_deflate", properties, 1)
    with h5py.File(path, "w", libver="latest") as file:
        group = h5py.Group(h5g.create(file.id, b"group", gcpl=properties))
        for number in range(count):
            group.id.links.create_soft(b"%d" % number, b"/x" * 100)
        group["huge"] = h5py.SoftLink("/y" * 4000)


def targets(library, path):
    with library.File(path, "r") as file:
        return {name: file["group"].get(name, getlink=True).path for name in file["group"]}


def test_reading_and_editing(path):
    write_group(path, 40)
    expected = targets(h5py, path)
    assert targets(hs, path) == expected
    with hs.File(path, "r+") as file:
        file["group/new"] = hs.SoftLink("/z")
    assert targets(h5py, path) == expected | {"new": "/z"}


def list_and_print_growth(path):
    with hs.File(path) as file:
        before = peak_kibibytes()
        print(len(list(file["group"])), peak_kibibytes() - before)


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_a_listing_holds_each_block_once(path):
    write_group(path, 6000)
    count, kibibytes = map(int, run(list_and_print_growth, path).split())
    assert count == 6001
    assert kibibytes < 30_000
