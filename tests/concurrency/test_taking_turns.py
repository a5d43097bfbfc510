"""Independent processes wait for a file's lock."""

import multiprocessing
import sys
import threading

import h5py
import hyperslab as hs
import pytest
import xarray as xr
from support import processes

forks = pytest.mark.skipif(sys.platform != "linux", reason="it forks")


def in_four_processes(work):
    context = multiprocessing.get_context("fork")
    start = context.Barrier(4)
    workers = [context.Process(target=lambda n=n: (start.wait(), work(n))) for n in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 4


@forks
def test_no_turn_is_lost_not_even_the_one_that_creates(path):
    def count(_):
        for _ in range(5):
            with hs.File(path, "a", timeout=100, sync=False) as file:
                file.attrs["turns"] = file.attrs.get("turns", 0) + 1

    in_four_processes(count)
    with h5py.File(path) as file:
        assert file.attrs["turns"] == 20


@forks
def test_appends_to_netcdf(path):
    write = hs.to_netcdf
    in_four_processes(lambda n: write(xr.Dataset({"v": ("n", [n, n])}), path, append_dim="n", timeout=100))
    assert sorted(xr.load_dataset(path, engine="netcdf4")["v"].values) == [0, 0, 1, 1, 2, 2, 3, 3]


def hold(path):
    with hs.File(path, "a") as file:
        print("open")
        input()
        file["late"] = 1


def test_the_errors_and_a_reader_that_waits(path):
    with processes.started(hold, path) as child:
        child.stdout.readline()
        with pytest.raises(BlockingIOError, match=r"elsewhere\. With timeout=SECONDS"):
            hs.File(path, "a")
        with pytest.raises(BlockingIOError, match=r"elsewhere\. The timeout of 0.01 s has passed"):
            hs.File(path, "w", timeout=0.01)
        threading.Timer(0.05, print, kwargs={"file": child.stdin, "flush": True}).start()
        with hs.File(path, timeout=100) as file:
            assert "late" in file
    for timeout in (-1, float("nan")):
        with pytest.raises(ValueError, match="timeout must be"):
            hs.File(path, timeout=timeout)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a lock")
@pytest.mark.parametrize(("library", "mode", "purpose"), [(hs, "r", "reading"), (h5py, "a", "writing")])
def test_the_error_tells_of_this_process(path, library, mode, purpose):
    hs.File(path, "w").close()
    with (
        library.File(path, mode),
        pytest.raises(BlockingIOError, match=f"process has it open for {purpose}.*timeout"),
    ):
        hs.File(path, "a")
