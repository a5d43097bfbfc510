"""`hs.repack`, judged by h5py."""

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.data import counts, ramp, sample_image
from support.editing import assert_h5py_can_dismantle
from support.libhdf5 import call, create_file
from support.snapshot import assert_same_snapshot, snapshot_of
from support.values import assert_same


def assert_same_contents(target, source, *, storage=False):
    __tracebackhide__ = True
    assert_same_snapshot(
        snapshot_of(h5py, target, storage=storage), snapshot_of(h5py, source, storage=storage)
    )


def write(path, data, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=data, **options)


def filters_of(path, name="x"):
    with h5py.File(path) as file:
        properties = file[name].id.get_create_plist()
        found = map(properties.get_filter, range(properties.get_nfilters()))
        return {number: params for number, _, params, _ in found}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "blosc2:zstd"},
        {"compression": "none"},
        {"chunks": (3,)},
        {"shuffle": "bit"},
        {"auto": True},
    ],
    ids=str,
)
def test_contents_and_input_stay(path, target, libver, options):
    path.write_bytes(image := sample_image(libver))
    assert hs.repack(path, target, **options)["lost"] == []
    assert_same_contents(target, path, storage=not options)
    assert_h5py_can_dismantle(target)
    assert path.read_bytes() == image
    assert {found.name for found in path.parent.iterdir()} == {path.name, target.name, "target.scrap"}


def test_dead_space_goes_and_chunks_stay_as_stored(path, target):
    with h5py.File(path, "w") as file:
        file["dead"] = np.ones(1 << 20, "u1")
        kept = file.create_dataset("x", (20,), "u1", chunks=(10,), compression=999, allow_unknown_filter=True)
        kept.id.write_direct_chunk((10,), b"only its author knows")
        del file["dead"]
    report = hs.repack(path, target)
    assert report["target_bytes"] == target.stat().st_size < 10_000 < report["source_bytes"]
    with h5py.File(target) as file:
        assert file["x"].id.get_num_chunks() == 1
        assert file["x"].id.read_direct_chunk((10,)) == (0, b"only its author knows")


def test_contiguous_zeros_compress(path, target):
    write(path, np.zeros((500, 1000)))
    assert hs.repack(path, target, compression="gzip")["changed"] == ["/x"]
    assert target.stat().st_size < path.stat().st_size / 50
    assert_same_contents(target, path)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"level": 9}, {2: (4,), 1: (9,), 3: ()}),
        ({"shuffle": False}, {1: (2,), 3: ()}),
        ({"compression": "zstd"}, {2: (4,), 32015: (3,), 3: ()}),
        ({"compression": "none"}, {3: ()}),
        ({"chunks": (7,)}, {2: (4,), 1: (2,), 3: ()}),
    ],
    ids=str,
)
def test_what_is_not_asked_for_stays(path, target, options, expected):
    write(path, counts(1000), chunks=(100,), compression=2, shuffle=True, fletcher32=True)
    hs.repack(path, target, **options)
    assert filters_of(target) == expected
    assert_same_contents(target, path)


@pytest.mark.parametrize(
    "stored",
    [hdf5plugin.Bitshuffle(), hdf5plugin.Blosc(), hdf5plugin.Blosc2(), hdf5plugin.LZ4(),
     {"compression": "szip"}, {"compression": "lzf"}],
    ids=lambda stored: str(stored["compression"]),
)  # fmt: skip
def test_rechunking_keeps_the_codec(path, target, stored):
    write(path, counts((60, 80)), chunks=(10, 80), **stored)
    hs.repack(path, target, chunks=(None, 16))
    assert filters_of(target).keys() == filters_of(path).keys()
    assert_same_contents(target, path)
    with h5py.File(target) as file:
        assert file["x"].chunks == (60, 16)
        assert file["x"].id.get_storage_size() < file["x"].nbytes * 0.8


def test_rechunking_does_not_round_twice(path, target):
    write(path, np.random.default_rng(0).normal(size=1000), chunks=(100,), scaleoffset=2)
    hs.repack(path, target, chunks=(77,))
    assert_same_contents(target, path)


@settings(max_examples=40)
@given(st.data())
def test_any_chunks_to_any_other(tmp_path_factory, data):
    path, target = (tmp_path_factory.mktemp("any") / name for name in ("a.h5", "b.h5"))
    shape = data.draw(st.lists(st.integers(1, 40), min_size=1, max_size=3))
    old, new = (tuple(data.draw(st.integers(-(-extent // 8), extent)) for extent in shape) for _ in range(2))
    box = tuple(slice(data.draw(st.integers(0, extent - 1) | st.just(0)), None) for extent in shape)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", shape, "i8", chunks=old, fillvalue=-5)[box] = ramp(tuple(shape))[box]
    before = hs.configure(cache_bytes=data.draw(st.sampled_from([0, 1 << 24])))
    try:
        hs.repack(path, target, chunks=new, compression="lzf", fill_missing=True)
    finally:
        hs.configure(**before)
    assert_same_contents(target, path)


def test_frames_to_series_decode_each_frame_once(path, target, configure):
    decoded = []
    hs.register_filter(411, lambda data, _: decoded.append(1) or data, lambda data, _: data)
    frames = counts((64, 64, 64))
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=frames, chunks=(1, 64, 64), compression=411)
    configure(cache_bytes=frames.nbytes // 16)
    hs.repack(path, target, chunks=(None, 4, 4))
    assert len(decoded) == len(frames)
    with h5py.File(target) as file:
        assert_same(file["x"][:], frames)


def test_a_vast_sparse_dataset_stays_sparse(path, target):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (1 << 30, 1 << 20), "i2", chunks=(10, 10), fillvalue=3)[1 << 29, 5:25] = 1
    hs.repack(path, target, chunks=(20, 20), compression="gzip")
    with h5py.File(target) as file:
        assert file["x"].id.get_num_chunks() == 2
        assert file["x"][1 << 29, :30].tolist() == [3] * 5 + [1] * 20 + [3] * 5
    assert hs.diff(path, target) == []
    assert hs.verify(target)["chunks"] == 2


def test_only_and_auto(path, target):
    with h5py.File(path, "w") as file:
        file["g/x"] = file["y"] = counts((50, 40, 40))
    assert hs.repack(path, target, auto={"goal": "size", "portable": True}, only="g")["changed"] == ["/g/x"]
    assert 1 in filters_of(target, "g/x")
    assert filters_of(target, "y") == {}
    assert_same_contents(target, path)


@pytest.mark.parametrize("kind", ["paged", "shared messages"])
def test_a_file_that_cannot_be_edited_becomes_one_that_can(path, target, kind):
    paged = {"fs_strategy": "page", "fs_persist": True}
    with (
        h5py.File(path, "w", **paged) if kind == "paged" else create_file(path, shared_messages=True) as file
    ):
        for name in "ab":
            file.create_dataset(name, data=ramp(50), compression="gzip").attrs["note"] = "shared"
    with pytest.raises(OSError, match="repack"):
        hs.File(path, "r+")
    hs.repack(path, target)
    assert_same_contents(target, path, storage=True)
    with hs.File(target, "r+") as file:
        file["c"] = 1


def test_objects_that_only_references_name_survive(path, target):
    with hs.File(path, "w") as file:
        file["unlinked"] = ramp(4)
        file.attrs["pointer"] = file["unlinked"].ref
    with h5py.File(path, "r+") as file:
        call("H5Oincr_refcount", file["unlinked"].id)
        del file["unlinked"]
    hs.repack(path, target)
    with h5py.File(target) as file:
        assert list(file) == []
        assert_same(file[file.attrs["pointer"]][:], ramp(4))


def test_existing_files_are_safe(path, target):
    write(path, ramp(5))
    image = path.read_bytes()
    target.write_bytes(b"precious")
    with pytest.raises(FileExistsError, match=r"target.h5 exists \(8 B\).*would overwrite"):
        hs.repack(path, target)
    for mistake, message in (
        ({"compression": "zip"}, "zip"),
        ({"chunks": (2, 2)}, "2 dimensions"),
        ({"chunks": (0,)}, "from 1"),
        ({"sortby": "x"}, "column"),
        ({"auto": True, "level": 1}, "auto"),
    ):
        with pytest.raises(ValueError, match=message):
            hs.repack(path, target, force=True, **mistake)
    assert target.read_bytes() == b"precious"
    (alias := path.with_name("alias.h5")).symlink_to(path)
    with pytest.raises(ValueError, match="the input itself"):
        hs.repack(path, alias, force=True)
    hs.repack(path, target, force=True)
    assert_same_contents(target, path)
    assert path.read_bytes() == image


def test_progress_rises_and_can_stop_the_work(path, target):
    write(path, np.zeros(20 << 20, "u1"))
    calls = []
    hs.repack(path, target, compression="lz4", progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert calls[-1] == (20 << 20, 20 << 20)
    target.unlink()
    with pytest.raises(ZeroDivisionError):
        hs.repack(path, target, salvage=True, progress=lambda *_: 1 / 0)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (hdf5plugin.Bitshuffle(), {"compression": "gzip"}, {2: (4,), 1: (4,)}),
        (hdf5plugin.Blosc(shuffle=2), {"compression": "gzip"}, {2: (4,), 1: (4,)}),
        (hdf5plugin.Bitshuffle(cname="zstd", clevel=9), {"level": 7}, {32008: (3, 7)}),
        (hdf5plugin.Bitshuffle(cname="zstd", clevel=9), {"shuffle": True}, {32008: (3, 9)}),
        (hdf5plugin.Bitshuffle(cname="zstd", clevel=9), {"shuffle": False}, {32015: (9,)}),
        (hdf5plugin.Blosc("zstd", 2, shuffle=0), {"level": 7}, {32001: (7, 0, 5)}),
        (hdf5plugin.Blosc("zstd", 2, shuffle=0), {"shuffle": "bit"}, {32001: (2, 2, 5)}),
    ],
)
def test_codecs_with_a_shuffle_of_their_own(path, target, stored, options, expected):
    write(path, counts(1000), chunks=(500,), **stored)
    hs.repack(path, target, **options)
    found = filters_of(target)
    assert {number: params[-len(expected[number]) :] for number, params in found.items()} == expected
    assert_same_contents(target, path)


def test_auto_uses_each_access_where_it_fits_and_leaves_what_it_cannot_read(path, target):
    with h5py.File(path, "w") as file:
        file["cube"], file["line"] = counts((50, 40, 40)), counts(30_000)
        odd = file.create_dataset(
            "odd", (1 << 17,), "u1", chunks=(1 << 17,), compression=999, allow_unknown_filter=True
        )
        odd.id.write_direct_chunk((0,), b"only its author knows")
    for name, mistake in (("access", "0,0,0,0"), ("access", "rows"), ("goal", "beauty")):
        with pytest.raises(ValueError, match=mistake):
            hs.repack(path, target, auto={name: mistake})
    calls = []
    report = hs.repack(
        path, target, auto={"access": ":,0,0", "portable": True}, progress=lambda *it: calls.append(it)
    )
    assert report["changed"] == ["/cube", "/line"]
    assert calls == sorted(calls) != []
    with h5py.File(target) as file:
        assert file["cube"].chunks[0] == 50


def test_sorting_by_a_nested_column_keeps_chunks_within_the_table(path, target):
    rows = np.array([((2, 0), 1), ((1, 0), 2)], [("a", [("b", "i4"), ("c", "i4")]), ("n", "i2")])
    write(path, rows)
    hs.repack(path, target, sortby="a/b")
    with h5py.File(target) as file:
        assert (file["x"]["n"].tolist(), file["x"].chunks) == ([2, 1], (2,))
