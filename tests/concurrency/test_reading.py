"""Threads, fork, pickling and Ctrl-C."""

import io
import multiprocessing
import operator
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import counts, ramp, sample_image, written_by_h5py
from support.processes import run, run_forked
from support.snapshot import assert_same_snapshot, snapshot, snapshot_of
from support.values import assert_same

ARRAY = counts((64, 8192))
PACKED = {"chunks": (4, 4096), "compression": "gzip", "compression_opts": 1}


@pytest.mark.parametrize("in_memory", [False, True])
def test_threads_share_a_dataset(path, configure, in_memory):
    configure(threads=4, cache_bytes=300_000)

    def read(seed):
        for start, length in np.random.default_rng(seed).integers(0, 64, (20, 2)):
            assert_same(dataset[start : start + length, seed::3], ARRAY[start : start + length, seed::3])

    source = io.BytesIO() if in_memory else path
    with written_by_h5py(source, ARRAY, **PACKED) as dataset, ThreadPoolExecutor(6) as pool:
        list(pool.map(read, range(6)))


def test_threads_browse_one_file(path, libver):
    path.write_bytes(sample_image(libver))
    expected = snapshot_of(h5py, path)
    with hs.File(path, node_cache_slots=3) as file, ThreadPoolExecutor(6) as pool:
        for facts in pool.map(snapshot, [file] * 12):
            assert_same_snapshot(facts, expected)


def test_threads_that_want_one_chunk_decode_it_once(path):
    together = threading.Barrier(6)

    def read(row):
        together.wait()
        assert_same(dataset[row, :5], ARRAY[row, :5])

    with written_by_h5py(path, ARRAY, **PACKED | {"chunks": ARRAY.shape}) as dataset:
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(read, range(6)))
        assert dataset.file.io_stats()["chunks_decoded"] == 1


def test_fork_while_other_threads_read(path, configure):
    configure(threads=3, cache_bytes=300_000)
    stop = threading.Event()

    def read():
        assert_same(dataset.file["x"][:], ARRAY)
        assert_same(dataset[9, 5:50], ARRAY[9, 5:50])

    def keep_reading():
        while not stop.is_set():
            read()

    with written_by_h5py(path, ARRAY, **PACKED) as dataset, ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(keep_reading) for _ in range(2)]
        try:
            for _ in range(15):
                run_forked(read)
        finally:
            stop.set()
        for reader in readers:
            reader.result()


def test_pickled_handles_outlive_their_file(path, tmp_path, monkeypatch):
    path.write_bytes(sample_image("latest"))
    monkeypatch.chdir(tmp_path)
    with hs.File(path.name) as file:
        pickled = pickle.dumps((file, file["outer"], file["packed"]))
    monkeypatch.chdir(tmp_path.parent)
    file, group, dataset = pickle.loads(pickled)
    assert (file.attrs["title"], list(group), dataset.name) == ("naïve", ["crowd"], "/packed")
    assert_same(dataset[:], ramp((20, 12)))


def test_datasets_travel_to_worker_processes(path):
    context = multiprocessing.get_context("spawn")
    with written_by_h5py(path, ARRAY, **PACKED) as dataset, ProcessPoolExecutor(1, context) as pool:
        assert_same(list(pool.map(operator.getitem, [dataset] * 3, range(3))), list(ARRAY[:3]))


def test_writable_handles_do_not_pickle(path):
    with hs.File(path, "w") as file, pytest.raises((TypeError, pickle.PicklingError)):
        pickle.dumps(file.create_dataset("x", data=[1]))


def interrupt_a_long_read(path):
    hs.configure(threads=2)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with hs.File(path) as file:
        dataset = file["x"]
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            dataset[:, -1]
        print(file.io_stats()["chunks_decoded"])
        assert dataset[5, 5] == 0


def test_ctrl_c_stops_a_long_read(path):
    chunk_count, width = 5000, 1 << 23
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", (chunk_count, width), "u1", chunks=(1, width), compression=32015)
        dataset[0] = np.zeros(width, "u1")
        _, stored = dataset.id.read_direct_chunk((0, 0))
        for row in range(1, chunk_count):
            dataset.id.write_direct_chunk((row, 0), stored)
    assert int(run(interrupt_a_long_read, path)) < chunk_count
