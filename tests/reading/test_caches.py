"""Laziness and caching, by counting work rather than timing it."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import counts, ramp, read_with, sample_image, written_by_h5py
from support.snapshot import assert_readers_agree
from support.values import assert_same


def work(file, counter, action):
    before = file.io_stats()[counter]
    action()
    return file.io_stats()[counter] - before


@pytest.fixture(scope="module", params=["earliest", "latest"])
def crowded(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("crowded") / "file.h5"
    with h5py.File(path, "w", libver=request.param) as file:
        for number in range(6000):
            file[f"leaf{number}"] = np.full(100, number)
    return path


def touch(file, count):
    for number in range(count):
        assert file[f"leaf{number}"].shape == (100,)


def test_opening_and_one_leaf_read_little(crowded):
    with hs.File(crowded) as file:
        assert file.io_stats()["reads"] <= 4
        assert file.io_stats()["nodes_loaded"] <= 1
        assert file["leaf4321"][0] == 4321
        assert 1 <= file.io_stats()["nodes_loaded"] <= 2
        assert file.io_stats()["bytes_read"] < crowded.stat().st_size / 10


def test_listing_names_loads_no_children(crowded):
    with hs.File(crowded) as file:
        assert len(list(file)) == 6000
        assert file.io_stats()["nodes_loaded"] <= 1


@pytest.mark.parametrize(("slots", "least", "most"), [(1000, 0, 0), (16, 150, 400), (0, 200, 400)])
def test_node_cache_is_bounded(crowded, slots, least, most):
    with hs.File(crowded, node_cache_slots=slots) as file:
        touch(file, 200)
        assert least <= work(file, "nodes_loaded", lambda: touch(file, 200)) <= most


def test_unbounded_node_cache_warns(crowded):
    with hs.File(crowded, node_cache_slots=-50) as file:
        with pytest.warns(hs.PerformanceWarning):
            touch(file, 200)
        assert work(file, "nodes_loaded", lambda: touch(file, 200)) == 0


def test_answers_do_not_depend_on_caches_or_threads(path, libver, configure):
    path.write_bytes(sample_image(libver))
    for threads in (1, 5):
        configure(threads=threads, cache_bytes=0)
        assert_readers_agree(path, node_cache_slots=0, metadata_cache_bytes=0)


def test_configure_gives_the_previous_settings(configure):
    configure(threads=3, cache_bytes=12345)
    assert configure(threads=1) == {"threads": 3, "cache_bytes": 12345}
    assert configure() == {"threads": 1, "cache_bytes": 12345}


def test_a_slice_decodes_only_its_chunks(path):
    with written_by_h5py(path, ramp((100, 100)), chunks=(10, 10), compression="gzip") as dataset:
        assert work(dataset.file, "chunks_decoded", lambda: dataset[15:25, 35:45]) == 4
        assert work(dataset.file, "chunks_decoded", lambda: dataset[::90, 99]) == 2


def test_a_cached_chunk_needs_no_read(path):
    with written_by_h5py(path, ramp((100, 100)), chunks=(100, 100), compression="gzip") as dataset:
        dataset[3, 3]
        assert work(dataset.file, "reads", lambda: dataset[50, 50:60]) == 0
        assert work(dataset.file, "cache_hits", lambda: dataset[7, 7]) == 1


@pytest.mark.parametrize("cache_bytes", [1 << 28, 1 << 10])
def test_row_by_row_decodes_each_chunk_once(path, configure, cache_bytes):
    configure(cache_bytes=cache_bytes)
    array = counts((12, 30, 717), ">f4")
    with written_by_h5py(path, array, chunks=(4, 30, 717), compression="gzip") as dataset:
        for index in np.ndindex(12, 30):
            assert_same(dataset[index], array[index])
        assert dataset.file.io_stats()["chunks_decoded"] == 3


def test_a_scan_does_not_empty_the_cache(path, configure):
    configure(cache_bytes=1 << 21)
    with written_by_h5py(path, ramp((200, 16384)), chunks=(1, 16384), compression="lzf") as dataset:
        for column in range(5):
            dataset[0, column]
        dataset[1:]
        assert work(dataset.file, "chunks_decoded", lambda: dataset[0, 9]) == 0


@pytest.mark.parametrize("options", [{}, {"chunks": (5000, 4), "compression": "lzf"}], ids=str)
def test_many_listed_rows_cost_about_one_scan(path, options):
    array = ramp((200_000, 4))
    rows = np.random.default_rng(0).integers(0, 200_000, 50_000)
    with written_by_h5py(path, array, **options) as dataset:
        assert_same(dataset[rows], array[rows])
        stats = dataset.file.io_stats()
    assert stats["chunks_decoded"] <= 40
    assert stats["reads"] < 500
    assert 0 < stats["bytes_read"] < 2 * path.stat().st_size


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
@pytest.mark.parametrize("library", [h5py, hs])
def test_small_neighbouring_chunks_share_reads(path, library, options):
    data = np.arange(300_000, dtype="i4").reshape(-1, 100)
    with library.File(path, "w") as file:
        dataset = file.create_dataset("x", data.shape, "i4", chunks=(3, 30), fillvalue=-1, **options)
        dataset[:1000], dataset[1200:] = data[:1000], data[1200:]
        dataset[501:504] = data[501:504] = 7
    data[1000:1200] = -1
    assert_same(read_with(h5py, path), data)
    with hs.File(path) as file:
        assert_same(file["x"][:], data)
        assert file.io_stats()["reads"] < file["x"].id.get_num_chunks() / 5
        assert_same(file["x"][::-1, 1:], data[::-1, 1:])


def test_an_unfiltered_chunk_is_cached_only_once_that_pays(path):
    data = np.arange(40_000, dtype="f8").reshape(200, 200)
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", data=data, chunks=(100, 100))
        file.flush()
        assert work(file, "bytes_read", lambda: dataset[5, 5]) < 10_000
        for sign in (1, -1, 2):
            dataset[:] = sign * data
            file.flush()
            for row in range(200):
                assert_same(dataset[row], sign * data[row])
    with hs.File(path) as file:
        dataset = file["x"]
        assert work(file, "reads", lambda: [dataset[row] for row in range(200)]) < 100


def test_a_modest_dataset_that_is_read_again_is_cached(path):
    data = np.arange(500_000, dtype="f8")
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=data, chunks=(50_000,), compression="lzf")
    with hs.File(path) as file:
        decoded = [work(file, "chunks_decoded", lambda: assert_same(file["x"][:], data)) for _ in range(3)]
    assert decoded == [10, 10, 0]


@pytest.mark.parametrize("ending", ["flush", "rollback"])
def test_a_cached_unfiltered_chunk_does_not_outlive_its_space(path, ending):
    addresses = []
    with hs.File(path, "w") as file:
        for number in range(6):
            data = np.full((4, 512 >> number % 2), number, "f8")
            dataset = file.create_dataset("x", data=data, chunks=data.shape)
            addresses.append(dataset.id.get_chunk_info(0).byte_offset)
            hits = work(file, "cache_hits", lambda: [file["x"][1, column] for column in range(20)])
            assert hits > 0
            assert_same(dataset[2], data[2])
            del dataset, file["x"]
            getattr(file, ending)()
    assert len(set(addresses)) < len(addresses)
