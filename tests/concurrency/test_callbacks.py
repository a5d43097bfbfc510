"""Python code that the engine calls may do anything: collect garbage, raise, or come back to the file."""

import gc
import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import hyperslab as hs
import pytest
from support.callbacks import ARRAY, CallingBack, filter_calling, write_sample
from support.data import read_with
from support.values import assert_same


def opened(path, through, hook, mode="r+"):
    """A file whose dataset `y` cannot be read or written without a call of `hook`."""
    write_sample(path)
    file = hs.File(CallingBack(path.read_bytes()) if through == "file object" else path, mode)
    if through == "file object":
        file._source.hook = hook
    else:
        filter_calling(hook)
    return file


@pytest.fixture(autouse=True)
def no_cache(configure):
    configure(threads=3, cache_bytes=0)
    yield
    filter_calling(None)


@pytest.mark.parametrize("through", ["file object", "filter"])
def test_garbage_collection_in_a_callback_commits_other_files(path, tmp_path, through):
    forgotten = []

    def hook():
        if forgotten:
            forgotten.clear()
            gc.collect()

    with opened(path, through, hook) as file:
        dataset = file["y"]
        cycle = [hs.File(tmp_path / "other.h5", "w"), hs.File(path, "r+")]
        cycle[0]["x"] = 5
        cycle.append(cycle)
        forgotten.append(cycle)
        del cycle
        dataset[:] = -ARRAY
        assert_same(dataset[:], -ARRAY)
    assert read_with(h5py, tmp_path / "other.h5") == 5


def test_a_file_object_that_reads_its_own_file_is_refused(path):
    refusals = []

    def hook():
        if is_ready and not refusals:
            with pytest.raises(ValueError, match="inside its file object") as refusal:
                other[0]
            refusals.append(refusal)

    is_ready = False
    with opened(path, "file object", hook, "r") as file:
        dataset, other, is_ready = file["y"], file["x"], True
        assert_same(dataset[:], ARRAY)
        assert_same(other[:], ARRAY)
    assert refusals


@pytest.mark.parametrize("through", ["file object", "filter"])
def test_an_exception_in_a_callback_comes_out_as_itself(path, through):
    def hook():
        if is_failing:
            raise ZeroDivisionError

    is_failing = False
    with opened(path, through, hook, "r") as file:
        dataset, is_failing = file["y"], True
        with pytest.raises(ZeroDivisionError):
            dataset[:]
        is_failing = False
        assert_same(dataset[:], ARRAY)


def test_threads_take_turns_at_a_slow_file_object(path):
    with opened(path, "file object", lambda: time.sleep(0), "r") as file, ThreadPoolExecutor(4) as pool:
        for values in pool.map(lambda name: file[name][:], "xyxyxyxy"):
            assert_same(values, ARRAY)


def test_a_file_inside_a_dataset_of_another(path):
    class Member(io.RawIOBase):
        position = 0

        def seek(self, offset, whence=0):
            self.position = offset + (0, self.position, len(stored))[whence]
            return self.position

        def read(self, size):
            data = stored[self.position : self.position + size].tobytes()
            self.position += len(data)
            return data

    write_sample(path)
    with hs.File(io.BytesIO(), "w") as outer:
        stored = outer.create_dataset("inner", data=bytearray(path.read_bytes()), chunks=(4096,))
        with hs.File(Member()) as inner:
            assert_same(inner["x"][:], ARRAY)


@pytest.mark.parametrize("use", ["close", "write", "read"])
def test_a_filter_that_comes_back_to_its_file_is_refused_on_every_thread(path, use):
    refused = set()
    together = threading.Barrier(2, timeout=30)

    def hook():
        if len(refused) < 2:
            together.wait()
            with pytest.raises(ValueError, match="from inside"):
                {"close": file.close, "write": lambda: other.resize((1, 1)), "read": lambda: other[0]}[use]()
            refused.add(threading.get_ident())
            together.wait()

    hs.configure(threads=2)
    with opened(path, "filter", hook) as file:
        dataset, other = file["y"], file["x"]
        if use == "read":
            dataset[:] = ARRAY
        assert_same(dataset[:], ARRAY)
    assert len(refused) == 2
