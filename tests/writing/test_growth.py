"""Large groups, attribute sets and chunk indexes, and the reuse of space."""

import sys

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import noise, ramp, read_with
from support.disk import Disk, Write
from support.editing import assert_h5py_can_dismantle
from support.libhdf5 import create_file
from support.processes import peak_kibibytes, run
from support.snapshot import assert_readers_agree
from support.values import assert_same


@pytest.mark.parametrize("track_order", [False, True])
@pytest.mark.parametrize("origin", ["hyperslab", "earliest", "latest"])
@pytest.mark.parametrize(("member", "most"), [("links", 4000), ("attributes", 400)])
def test_members_come_and_go(path, member, most, origin, track_order):
    rng = np.random.default_rng(1)
    unused = [f"näme{number}" + "x" * (number % 50) for number in rng.permutation(most * 2)]
    model = {}

    def members(file):
        return file["group"] if member == "links" else file["group"].attrs

    def change_to(library, count):
        with library.File(path, "r+") as file:
            target = members(file)
            for name in rng.permutation(list(model))[: max(len(model) - count, len(model) // 10)].tolist():
                del target[name], model[name]
            while len(model) < count:
                name = unused.pop()
                model[name] = f"/{len(unused)}"
                target[name] = library.SoftLink(model[name]) if member == "links" else model[name]
        with h5py.File(path) as file:
            target = members(file)
            assert list(target) == (list(model) if track_order else sorted(model))
            read = (lambda name: target.get(name, getlink=True).path) if member == "links" else target.get
            assert {name: read(name) for name in model} == model

    with hs.File(path, "w") if origin == "hyperslab" else h5py.File(path, "w", libver=origin) as file:
        file.create_group("group", track_order=track_order)
    for library, count in [
        (hs, 7),
        (h5py, 40),
        (hs, most),
        (h5py, most),
        (hs, most // 3),
        (hs, 2),
        (h5py, 30),
    ]:
        change_to(library, count)
    assert_readers_agree(path)
    assert_h5py_can_dismantle(path)


@pytest.mark.parametrize("origin", ["hyperslab", "earliest", "latest"])
def test_attributes_of_any_size(path, origin):
    with hs.File(path, "w") if origin == "hyperslab" else h5py.File(path, "w", libver=origin) as file:
        file["x"] = 1
        file["x"].attrs["first"] = 1
    sizes = [10, 5000, 65_500, 80_000, 3_000_000]
    with hs.File(path, "r+") as file:
        for size in sizes:
            file["x"].attrs[str(size)] = noise(size)
    with h5py.File(path) as file:
        assert_same(
            dict(file["x"].attrs), {"first": np.int64(1)} | {str(size): noise(size) for size in sizes}
        )
    assert_readers_agree(path)


@pytest.mark.parametrize("sizes", [(8, 8), (4, 4)], ids=str)
def test_deep_trees_in_any_order(path, sizes):
    with create_file(path, sizes=sizes, narrow_trees=True) as file:
        file.create_dataset("x", (30, 30), "i4", chunks=(1, 1), maxshape=(None, None))
    array = ramp((30, 30))
    with hs.File(path, "r+") as file:
        for count, number in enumerate(np.random.default_rng(0).permutation(900)):
            file["x"][divmod(number, 30)] = number
            file[f"name{number}"] = file["x"]
            if count % 50 == 0:
                file.flush()
        file["x"].resize((17, 11))
    with h5py.File(path, "r+") as file:
        assert len(file) == 901
        assert_same(file["name899"][:], array[:17, :11])
        file["x"].resize((30, 30))
        file["x"][:] = array
    assert_same(read_with(hs, path), array)
    assert_h5py_can_dismantle(path)


@pytest.mark.parametrize("member", ["link", "attribute", "chunk"])
def test_one_addition_writes_little_however_many_there_are(member):
    def add(file, number):
        if member == "link":
            file[f"name{number}"] = number
        elif member == "attribute":
            file.attrs[f"name{number}"] = number
        else:
            file["x"][number] = 1

    disk = Disk()
    with hs.File(disk, "w") as file:
        file.create_dataset("x", (10**6,), "u1", chunks=(1,))
        for number in range(20_000):
            add(file, number)
    disk = Disk(disk.image)
    with hs.File(disk, "r+") as file:
        add(file, 20_000)
    assert 0 < sum(len(change.data) for change in disk.changes if isinstance(change, Write)) < 100_000


@pytest.mark.parametrize("options", [{}, {"chunks": (1 << 16,), "compression": "gzip"}], ids=str)
def test_space_is_reused_after_reopening(path, options):
    with hs.File(path, "w") as file:
        file["kept"] = ramp(1000)
        file["x"] = 0
    for seed in range(20):
        with hs.File(path, "r+") as file:
            del file["x"]
        with hs.File(path, "r+") as file:
            file.create_dataset("x", data=noise(1 << 20, seed=seed), **options)
    assert path.stat().st_size < 4 << 20
    assert_same(read_with(h5py, path), noise(1 << 20, seed=19))
    assert_same(read_with(h5py, path, "kept"), ramp(1000))


def test_space_is_reused_between_commits(path):
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", (1 << 16,), "u1", chunks=(1 << 14,), compression="lzf")
        for seed in range(200):
            dataset[:] = noise(1 << 16, seed=seed)
            file.attrs["note"] = noise(8000, seed=seed)
            file.flush()
    assert path.stat().st_size < 1 << 20
    assert_readers_agree(path)


def test_compressing_zeros_makes_a_much_smaller_file(path, tmp_path):
    with hs.File(tmp_path / "plain.h5", "w") as plain, hs.File(path, "w") as file:
        plain["x"] = np.zeros((1000, 1000))
        file.create_dataset("x", data=plain["x"], compression="gzip")
    assert path.stat().st_size < (tmp_path / "plain.h5").stat().st_size / 50


def write_twice(path, mebibytes, chunked):
    hs.configure(threads=2, cache_bytes=1 << 24)
    piece = noise(1 << 20)
    with hs.File(path, "w") as file:
        dataset = file.create_dataset(
            "x", (mebibytes, 1 << 20), "u1", chunks=(1, 1 << 20) if chunked else None
        )
        for round_number in range(2):
            for row in range(mebibytes):
                dataset[row] = piece + round_number
            file.flush()
    print(peak_kibibytes())


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
@pytest.mark.parametrize("chunked", [False, True])
def test_a_larger_file_needs_no_more_memory(path, chunked):
    small, large = (int(run(write_twice, path, mebibytes, chunked)) for mebibytes in (100, 400))
    with h5py.File(path) as file:
        assert_same(file["x"][399], noise(1 << 20) + 1)
    path.unlink()
    assert large - small < 50 << 10
