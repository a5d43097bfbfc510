"""Out of memory, a call raises MemoryError and changes nothing, and the file loses nothing."""

import resource
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401
import hyperslab as hs
import numpy as np
import pytest
from support.processes import run, run_forked

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")

MIB = 1 << 20
# More than the reserve that small allocations fall back on.
SIZE = 44 * MIB
CODECS = {
    "none": {},
    "gzip": {"compression": "gzip", "compression_opts": 1, "shuffle": True, "fletcher32": True},
    "scaleoffset": {"scaleoffset": 0},
    **{name: {"compression": name} for name in ("zstd", "lz4", "lzf", "bitshuffle:lz4", "blosc", "blosc2")},
}


@contextmanager
def room(size):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def with_more_and_more_room(call, state=lambda: None, step=24 * MIB):
    """Calls until it succeeds. Gives the result and the number of failures."""
    before = state()
    for failures in range(100):
        try:
            with room(failures * step):
                return call(), failures
        except MemoryError:
            assert state() == before
    raise AssertionError("it never succeeds")


def use_a_large_chunk(f, codec):
    x = f.create_dataset("x", (0,), "u8", chunks=(SIZE // 8,), maxshape=(None,), **CODECS[codec])
    _, failures = with_more_and_more_room(lambda: x.append([1, 2, 3]), lambda: x.shape)
    assert failures
    with_more_and_more_room(f.flush, lambda: x[:].tolist())
    hs.configure(cache_bytes=0)
    assert with_more_and_more_room(lambda: x[:].tolist())[0] == [1, 2, 3]
    with_more_and_more_room(lambda: x.resize((2,)), lambda: x.shape)
    return lambda g: g["x"][:].tolist() == [1, 2]


def waiting_chunk(f):
    f.create_dataset("x", (SIZE,), "u1", chunks=(SIZE,), **CODECS["gzip"])[5] = 1
    return lambda g: g["x"][4:7].tolist() == [0, 1, 0]


def close(f):
    is_right = waiting_chunk(f)
    assert with_more_and_more_room(f.close, lambda: bool(f))[1]
    return is_right


def end_a_transaction(f):
    block = f.transaction()
    block.__enter__()
    waiting_chunk(f)
    with pytest.raises(MemoryError), room(0):
        block.__exit__(None, None, None)
    return lambda g: "x" not in g


def store_a_large_attribute(f):
    values = np.ones(SIZE, "u1")
    assert with_more_and_more_room(lambda: f.attrs.create("a", values), lambda: list(f.attrs))[1]
    assert with_more_and_more_room(lambda: len(f.attrs["a"]))[0] == SIZE
    return lambda g: g.attrs["a"].all()


def store_a_long_string(f):
    text, x = b"a" * SIZE, f.create_dataset("x", (1,), hs.string_dtype())
    values = np.array([text], x.dtype)
    assert with_more_and_more_room(lambda: x.__setitem__(..., values), lambda: x[0])[1]
    assert with_more_and_more_room(lambda: x[0] == text)[0]
    with_more_and_more_room(lambda: f.copy("x", "y"), lambda: list(f))
    return lambda g: g["y"][0] == text


def read_until_python_has_taken_all(f):
    x, kept = f.create_dataset("x", data=np.array([b"a" * 1000] * 500, hs.string_dtype())), []
    with pytest.raises(MemoryError), room(4 * MIB):
        while True:
            kept.append(x[:])
    return lambda g: len(g["x"][-1]) == 1000


def use_long_indexes(f):
    array = np.arange(16, dtype="u1").reshape(4, 4)
    x = f.create_dataset("x", data=array, chunks=(4, 2))
    rows = np.tile([3, 3, 1], SIZE // 100)
    for key in (rows, 1), (rows, rows):
        values, failures = with_more_and_more_room(partial(x.__getitem__, key))
        assert failures
        assert np.array_equal(values, array[key])
    return lambda g: np.array_equal(g["x"], array)


def sort_a_table(f):
    count = 400_000
    table = f.create_table("t", {"x": np.arange(count)[::-1]})
    small_steps = partial(with_more_and_more_room, step=4 * MIB)
    assert small_steps(lambda: table.create_index("x"), lambda: table._node.indexes())[1]
    assert np.array_equal(small_steps(lambda: table.read_sorted("x"))[0]["x"], np.arange(count))
    assert len(small_steps(lambda: table.read_where("x >= 5"))[0]) == count - 5
    small_steps(lambda: table.remove_rows(0, None, 2), lambda: len(table))
    return lambda g: np.array_equal(g["t"]["x"], np.arange(count)[::-1][1::2])


def append_a_table(f):
    count = 6 * MIB // 8
    table = f.create_table("t", {"x": [1]}, chunks=(count,), compression="lzf")
    source = f.create_table("u", {"x": np.arange(3 * count)})
    assert with_more_and_more_room(lambda: table.append(source), lambda: len(table), step=8 * MIB)[1]
    return lambda g: np.array_equal(g["t"]["x"], [1, *range(3 * count)])


def fill_many_small_chunks(f):
    x, written = f.create_dataset("x", (4000, MIB // 16), "u1", chunks=(1, MIB // 16), compression="lzf"), 0
    with pytest.raises(MemoryError), room(4 * MIB):
        for written in range(len(x)):
            x[written, 0] = 1
    return lambda g: g["x"][: written + 1, 0].tolist() == [1] * written + [0]


CASES = {f"chunk-{codec}": partial(use_a_large_chunk, codec=codec) for codec in CODECS} | {
    case.__name__: case
    for case in (
        close,
        end_a_transaction,
        store_a_large_attribute,
        store_a_long_string,
        read_until_python_has_taken_all,
        use_long_indexes,
        sort_a_table,
        append_a_table,
        fill_many_small_chunks,
    )
}


def try_case(path, case):
    with hs.File(path, "w", sync=False) as f:
        f["earlier"] = 5
        is_right = case(f)
    with h5py.File(path) as g:
        assert g["earlier"][()] == 5
        assert is_right(g)


def try_all(path):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    hs.configure(threads=2)
    for name, case in CASES.items():
        print(name)
        # A child starts with no spare buffers.
        run_forked(partial(try_case, path, case))


def test_running_out_of_memory(path, monkeypatch):
    # So that glibc keeps no room that the limit cannot see.
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", str(MIB))
    assert run(try_all, path).split() == list(CASES)
