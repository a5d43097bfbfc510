"""Every short cut of the read path gives what the plain route and NumPy give, and is really taken."""

import threading
import time
from contextlib import contextmanager

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from hyperslab import _native
from hypothesis import given
from hypothesis import strategies as st
from support import strategies
from support.data import counts, ramp
from support.indexing import in_order
from support.values import assert_same

SHAPE = (12, 150, 200)
ARRAY = counts(SHAPE, "f8") + ramp(SHAPE, "f8")
ARRAY[10:] = -1
LAYOUTS = {
    "contiguous": {},
    "small": {"chunks": (2, 10, 32)},
    "small gzip": {"chunks": (2, 10, 32), "compression": "gzip"},
    "unfiltered": {"chunks": (2, 100, 128)},
    "gzip": {"chunks": (1, 150, 200), "compression": "gzip", "shuffle": True},
    "bitshuffle": {"chunks": (1, 150, 200), **hdf5plugin.Bitshuffle()},
    "blosc": {"chunks": (5, 150, 200), "fletcher32": True, **hdf5plugin.Blosc("lz4", 1)},
    "blosc2": {"chunks": (5, 150, 128), **hdf5plugin.Blosc2("lz4", 1)},
}


@contextmanager
def reading(is_plain):
    _native.set_plain_reads(is_plain)
    try:
        yield
    finally:
        _native.set_plain_reads(False)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """`ARRAY` in each layout, with its last rows never written, and in a virtual dataset over them all."""
    path = tmp_path_factory.mktemp("routes") / "file.h5"
    with h5py.File(path, "w") as file:
        for name, options in LAYOUTS.items():
            file.create_dataset(name, SHAPE, "f8", fillvalue=-1, **options)[:10] = ARRAY[:10]
        layout = h5py.VirtualLayout(SHAPE, "f8")
        for number, name in enumerate(LAYOUTS):
            rows = np.s_[:10, number :: len(LAYOUTS)]
            layout[rows] = h5py.VirtualSource(".", name, SHAPE)[rows]
        file.create_virtual_dataset("virtual", layout, fillvalue=-1)
    return path


def work_of(path, is_plain, action):
    """What `action(file)` returns, and the counts of its work."""
    with reading(is_plain), hs.File(path) as file:
        return action(file), file.io_stats()


@pytest.mark.parametrize("name", [*LAYOUTS, "virtual"])
@given(indexes=st.lists(strategies.indexes(SHAPE), min_size=1, max_size=3))
def test_any_reads_agree_with_the_plain_route_and_numpy(stored, name, indexes):
    expected = []
    for index in indexes:
        try:
            expected.append((index, in_order(ARRAY, index)[()]))
        except IndexError:
            continue
    for is_plain in (False, True):
        with reading(is_plain), hs.File(stored) as file:
            # The second round meets what the first has cached.
            for index, values in 2 * expected:
                assert_same(file[name][index], values)
            if is_plain:
                assert file.io_stats()["cache_hits"] == file.io_stats()["blocks_decoded"] == 0


@pytest.mark.parametrize(
    ("name", "indexes", "counter", "fast", "plain"),
    [
        pytest.param("gzip", [np.s_[10:]], "chunks_decoded", 0, 0, id="unwritten"),
        pytest.param("gzip", [np.s_[:]], "chunks_decoded", 10, 10, id="whole"),
        pytest.param("gzip", [(0, 5), (0, 9), (0, 2)], "chunks_decoded", 1, 3, id="cached"),
        pytest.param("bitshuffle", [(3, 0, 0), (3, -1, -1)], "blocks_decoded", 2, 0, id="blocks"),
        pytest.param("blosc2", [(3, 0, 0), (3, 0, 1)], "cache_hits", 1, 0, id="cached blocks"),
    ],
)
def test_a_route_decodes_just_this(stored, name, indexes, counter, fast, plain):
    for is_plain, expected in [(False, fast), (True, plain)]:
        results, work = work_of(stored, is_plain, lambda file: [file[name][index] for index in indexes])
        assert work[counter] == expected
        for index, result in zip(indexes, results, strict=True):
            assert_same(result, ARRAY[index])


@pytest.mark.parametrize(
    ("name", "index", "counter"),
    [
        pytest.param("small", np.s_[:], "reads", id="coalesced"),
        pytest.param("small gzip", np.s_[:], "reads", id="coalesced and decoded"),
        pytest.param("unfiltered", np.s_[:, 7, 7], "bytes_read", id="unfiltered parts"),
        pytest.param("contiguous", np.s_[:, ::70, 7], "bytes_read", id="sparse windows"),
        pytest.param("virtual", np.s_[:, 3, 7], "bytes_read", id="virtual"),
    ],
)
def test_a_route_fetches_less_than_the_plain_one(stored, name, index, counter):
    fast, plain = (work_of(stored, is_plain, lambda file: file[name][index]) for is_plain in (False, True))
    assert_same(fast[0], ARRAY[index])
    assert_same(plain[0], ARRAY[index])
    assert 3 * fast[1][counter] < plain[1][counter]


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_chunk_that_waits_to_be_stored_is_read_from_memory(file, is_plain):
    dataset = file.create_dataset("x", data=ARRAY[0], chunks=SHAPE[1:], compression="gzip")
    dataset[5] = 7
    decoded = file.io_stats()["chunks_decoded"]
    with reading(is_plain):
        assert_same(dataset[4:6], np.stack([ARRAY[0, 4], np.full(200, 7.0)]))
    assert file.io_stats()["chunks_decoded"] == decoded


def test_only_the_fast_route_reads_ahead(stored, configure):
    configure(threads=2)
    _, work = work_of(stored, True, lambda file: [file["gzip"][number] for number in range(5)])
    assert work["chunks_decoded"] == 5
    with hs.File(stored) as file:
        for number in range(2):
            assert_same(file["gzip"][number], ARRAY[number])
        while file.io_stats()["chunks_decoded"] < 4:
            time.sleep(0.001)
        assert_same(file["gzip"][2], ARRAY[2])
        assert file.io_stats()["cache_hits"] == 1


@pytest.mark.parametrize("name", ["bitshuffle", "gzip", "virtual"])
def test_frames_take_the_same_routes(stored, name):
    def sums(file):
        return [
            hs.frames.reduce(hs.frames.Stack(file[name], missing="fill"), "sum", "pixels") for _ in range(2)
        ]

    for is_plain in (False, True):
        results, work = work_of(stored, is_plain, sums)
        np.testing.assert_array_equal(results, 2 * [ARRAY.sum(axis=(1, 2))])
        if is_plain or name == "bitshuffle":
            assert work["cache_hits"] == work["blocks_decoded"] == 0
        else:
            assert work["cache_hits"] > 0


@pytest.mark.parametrize("options", [LAYOUTS["gzip"], LAYOUTS["blosc"]], ids=["gzip", "blosc"])
def test_a_scan_of_shuffled_planes_agrees_with_the_plain_route(path, options):
    rows = np.rec.fromarrays([ramp(200_000, "i8"), counts(200_000)], names="id,n").view(np.ndarray)
    with h5py.File(path, "w") as file:
        file.create_dataset("t", data=rows, **options | {"chunks": (50_000,)})
    for is_plain in (False, True):
        found, _ = work_of(path, is_plain, lambda file: file["t"].read_where("n == 3"))
        assert_same(found, rows[rows["n"] == 3])


def test_a_version_is_read_by_few_mappings_and_from_cached_corners(path):
    array = ramp((20_000, 2), "f8")
    with hs.File(path, "w") as file, hs.VersionedHDF5File(file).stage_version("v") as version:
        version.create_dataset("x", data=array, chunks=(10, 64), maxshape=(None, None))

    def read_thrice(file):
        dataset = hs.VersionedHDF5File(file)["v"]["x"]
        return [dataset[500:510] for _ in range(3)]

    (fast, fast_work), (plain, plain_work) = (work_of(path, way, read_thrice) for way in (False, True))
    np.testing.assert_array_equal(fast + plain, 6 * [array[500:510]])
    assert (fast_work["cache_hits"], plain_work["cache_hits"]) == (1, 0)
    assert fast_work["bytes_read"] + 100_000 < plain_work["bytes_read"]


def write_sources(path, places, **options):
    """A virtual dataset whose source number n is a file of its own, holds n, and appears at `places[n]`."""
    expected = np.full((64, 4096), -1, "i8")
    layout = h5py.VirtualLayout(expected.shape, "i8")
    for number, place in enumerate(places):
        expected[place] = number
        with hs.File(path.with_name(f"{number}.h5"), "w") as file:
            file.create_dataset("x", data=expected[place], chunks=expected[place].shape, **options)
        layout[place] = h5py.VirtualSource(f"{number}.h5", "x", expected[place].shape)
    with h5py.File(path, "w", libver="latest") as file:
        file.create_virtual_dataset("x", layout, fillvalue=-1)
    return expected


@pytest.mark.parametrize(
    ("places", "together"),
    [
        pytest.param([np.s_[:32], np.s_[32:]], True, id="in order"),
        pytest.param([np.s_[:, 2048:], np.s_[:, :2048]], True, id="out of order"),
        pytest.param([np.s_[::2], np.s_[1::2]], True, id="interleaved"),
        pytest.param([np.s_[:33], np.s_[32:]], False, id="overlapping"),
        pytest.param([np.s_[::2], np.s_[1::3]], False, id="interleaved and overlapping"),
    ],
)
def test_sources_are_read_together_unless_they_overlap(path, configure, places, together):
    # A new size makes a new pool, which no earlier read keeps busy.
    configure(threads=7)
    both, threads = threading.Barrier(2 if together else 1), set()

    def decode(data, *_):
        both.wait(60)
        threads.add(threading.get_ident())
        return data

    hs.register_filter(317, decode=decode, encode=lambda data, *_: data, name="meet")
    expected = write_sources(path, places, compression=317)
    with hs.File(path) as file:
        assert_same(file["x"][:], expected)
    assert len(threads) == (2 if together else 1)


@given(places=st.lists(st.tuples(st.slices(64), st.slices(4096)), min_size=2, max_size=5))
def test_the_last_of_overlapping_sources_wins(tmp_path_factory, places):
    places = [tuple(slice(part.start, None, abs(part.step or 1)) for part in place) for place in places]
    path = tmp_path_factory.mktemp("overlap") / "file.h5"
    expected = write_sources(path, [place for place in places if np.empty((64, 4096))[place].size])
    with hs.File(path) as file:
        assert_same(file["x"][:], expected)


def test_workers_keep_the_limit_on_depth(path, configure):
    """At each level the deeper half is the second of two sources, which another thread may take."""
    configure(threads=4)
    width = 50_000
    with h5py.File(path, "w") as file:
        file["0"] = file["row"] = np.ones((1, width))
        for level in range(1, 21):
            layout = h5py.VirtualLayout((level + 1, width), "f8")
            layout[:1] = h5py.VirtualSource(".", "row", (1, width))
            layout[1:] = h5py.VirtualSource(".", str(level - 1), (level, width))
            file.create_virtual_dataset(str(level), layout)
    with hs.File(path) as file:
        assert_same(file["15"][:], np.ones((16, width)))
        with pytest.raises(OSError, match="more than 16 deep"):
            file["20"][:]
