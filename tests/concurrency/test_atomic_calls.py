"""Another thread sees a call whole or not at all, and a call that fails undoes only its own work."""

import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import h5py
import hyperslab as hs
import numpy as np
import pytest
from hyperslab._integrations import arrow
from support.oracles import package
from support.processes import PATIENCE_SECONDS
from support.snapshot import assert_readers_agree

ROW = np.dtype([("x", "i1")])


def rows(*values):
    return np.array([(value,) for value in values], ROW)


def sample():
    f = hs.File.in_memory()
    f["g/a"], f["g/b"], f["s"] = 1, 2, [0, 1, 2]
    f.attrs["n"] = np.int8(1)
    f.create_dataset("d", data=np.arange(6).reshape(3, 2), maxshape=(None, None))
    f.create_table("t", rows(1, 2, 3))
    f.create_table("u", rows(4, 5))
    return f


def state(f):
    def describe(name, member):
        values = member[()].tolist() if isinstance(member, hs.Dataset) else None
        scales = [(axis.label, len(axis)) for axis in member.dims] if name == "d" else None
        found[name] = values, scales, {key: np.size(value) for key, value in member.attrs.items()}

    found = {"/": {key: repr(value) for key, value in f.attrs.items()}}
    f.visititems(describe)
    return found


def set_label(f, axis):
    f["d"].dims[axis].label = f"axis {axis}"


def visited(f):
    names = []
    f.visititems(lambda name, _: names.append(name))
    return names


# A call, and another thread's call that gets in its way.
RACES = {
    "require_group": (lambda f: f.require_group("n/m").name,) * 2,
    "require_dataset": (lambda f: f.require_dataset("n", (2,), "i4").name,) * 2,
    "setdefault": (lambda f: int(f.attrs.setdefault("m", 1)), lambda f: int(f.attrs.setdefault("m", 2))),
    "pop": (lambda f: int(f.attrs.pop("n", -1)),) * 2,
    "clear": (lambda f: f["g"].clear(), lambda f: f["g"].move("b", "c")),
    "items": (lambda f: [(k, type(v)) for k, v in f["g"].items()], lambda f: f["g"].clear()),
    "visit": (visited, lambda f: f.move("u", "g/u")),
    "copy": (lambda f: f.copy("s", "n"), lambda f: f.copy("d", "n")),
    "modify": (lambda f: f.attrs.modify("n", 5), lambda f: f.attrs.create("n", [0.5, 1.5])),
    "resize": (lambda f: f["d"].resize(5, 0), lambda f: f["d"].resize(4, 1)),
    "write": (lambda f: f["d"].__setitem__([-1, 0], 9), lambda f: f["d"].resize((2, 2))),
    "read": (lambda f: f["d"][[-1, 0]].tolist(), lambda f: f["d"].resize((2, 2))),
    "label": (lambda f: set_label(f, 0), lambda f: set_label(f, 1)),
    "attach_scale": (
        lambda f: f["d"].dims[0].attach_scale(f["s"]),
        lambda f: f["d"].dims[1].attach_scale(f["s"]),
    ),
    "create_table": (lambda f: len(f.create_table("n", rows(1, 2))), lambda f: f["n"][:].tolist()),
    "copy_table": (lambda f: len(f["t"].copy(f, "n")), lambda f: f["n"][:].tolist()),
    "remove_row": (lambda f: f["t"].remove_row(-1),) * 2,
    "modify_rows": (lambda f: f["t"].modify_rows(-1, rows=rows(9)), lambda f: f["t"].remove_row(0)),
}


def outcome(call, f):
    try:
        return call(f)
    except Exception as error:
        return type(error)


def overtaken(pool, first, second, step):
    """Starts `second` in another thread as `first` enters the engine for the `step`th time."""

    def pause(frame, event, function):
        is_native = event == "c_call" and "hyperslab" in type(getattr(function, "__self__", 0)).__module__
        if is_native and next(steps) == step:
            jobs.append(pool.submit(outcome, second, f))
            wait(jobs, timeout=0.01)  # It may be waiting for `first`.

    with sample() as f:
        steps, jobs = itertools.count(), []
        sys.setprofile(pause)
        try:
            result = outcome(first, f)
        finally:
            sys.setprofile(None)
        return (result, jobs[0].result(PATIENCE_SECONDS), state(f)) if jobs else None


@pytest.mark.parametrize("race", RACES)
def test_two_calls_act_as_one_after_the_other(race):
    first, second = RACES[race]
    with sample() as f, sample() as g:
        late = outcome(second, g)
        serial = [(outcome(first, f), outcome(second, f), state(f)), (outcome(first, g), late, state(g))]
    for results in zip(*(order[:2] for order in serial), strict=True):
        assert not all(isinstance(result, type) for result in results), "a call fails in both orders"
    with ThreadPoolExecutor(1) as pool:
        for step in itertools.count():
            if (found := overtaken(pool, first, second, step)) is None:
                break
            assert found in serial, f"at step {step}"
    assert step > 1


def test_a_flush_waits_for_a_change_to_the_history():
    def delete(f):
        with hs.VersionedHDF5File(f).stage_version("v"):
            pass
        is_staged.set()
        hs.delete_versions(f, "v")

    def write_and_flush(f):
        f["mine"] = 1
        return f.flush() if is_staged.is_set() else None

    with ThreadPoolExecutor(1) as pool:
        for step in itertools.count():
            is_staged = threading.Event()
            if (found := overtaken(pool, delete, write_and_flush, step)) is None:
                break
            assert found[:2] == (None, None)
            assert "mine" in found[2]
    assert step > 1


def stream(*batches):
    """An Arrow stream. A function among the batches runs in another thread, which the stream waits for."""
    pa = package("pyarrow")
    schema = pa.schema([("x", pa.int64())])

    def produce():
        for batch in batches:
            if callable(batch):
                thread = threading.Thread(target=batch, daemon=True)
                thread.start()
                thread.join(PATIENCE_SECONDS)
            else:
                yield pa.record_batch({"x": batch}, schema)

    return pa.RecordBatchReader.from_batches(schema, produce())


@pytest.mark.parametrize("memory", [0, 1 << 20])
def test_a_stream_is_appended_whole_or_not_at_all(path, monkeypatch, memory):
    def add_and_commit():
        table.append(rows(7))
        f.flush()
        with h5py.File(path, locking=False) as committed:
            seen.append(committed["t"]["x"].tolist())

    monkeypatch.setattr(arrow, "_MEMORY_BYTES", memory)
    with hs.File(path, "w") as f:
        table, seen = f.create_table("t", rows(0)), []
        with pytest.raises((ValueError, OverflowError), match="1000"):
            table.append(stream([1, 1], add_and_commit, [2], [1000]))
        table.append(stream([3], [4], add_and_commit, [5, 6]))
    assert seen == [[0, 7], [0, 7, 7]]
    with h5py.File(path) as f:
        assert (f["t"]["x"].tolist(), f["t"].attrs["NROWS"]) == ([0, 7, 7, 3, 4, 5, 6], 7)


def test_a_table_that_cannot_be_filled_leaves_nothing_and_takes_nothing(path):
    with hs.File(path, "w") as f:
        f["earlier"] = 1
        with pytest.raises((ValueError, OverflowError), match="a/b/t"):
            f.create_table("a/b/t", ROW, stream([1], [1000]))
        with pytest.raises((ValueError, OverflowError), match="1000"):
            f.create_table("t", ROW, stream([1], lambda: f.create_dataset("t", data=5), [1000]))
    with h5py.File(path) as f:
        assert {name: member[()] for name, member in f.items()} == {"earlier": 1, "t": 5}
    assert_readers_agree(path)


def test_a_table_is_created_through_an_external_link(path, tmp_path):
    hs.File(tmp_path / "other.h5", "w").close()
    with hs.File(path, "w") as f:
        f["link"] = hs.ExternalLink("other.h5", "/")
        f.create_table("link/g/t", rows(1, 2)).file.flush()
    with h5py.File(tmp_path / "other.h5") as f:
        assert f["g/t"]["x"].tolist() == [1, 2]


def test_lazy_data_may_read_the_file_in_other_threads():
    class Lazy:
        def __array__(self, dtype=None, copy=None):
            return pool.submit(lambda: f["s"][:]).result(PATIENCE_SECONDS)

    with sample() as f, ThreadPoolExecutor(1) as pool:
        f.require_dataset("a", (3,), "i8", data=Lazy())
        f.setdefault("b", Lazy())
        f.attrs.modify("c", Lazy())
        f.attrs.modify("c", Lazy())
        f["t"].append({"x": Lazy()})
        for values in f["a"][:], f["b"][:], f.attrs["c"], f["t"]["x"][3:]:
            assert values.tolist() == [0, 1, 2]


def test_a_write_that_one_virtual_source_refuses_changes_none(path):
    with h5py.File(path, "w") as f:
        f["x"] = [1, 2]
        f.create_dataset("y", (2,), "i8", compression=300, allow_unknown_filter=True)
        with f.build_virtual_dataset("v", (4,), "i8") as layout:
            layout[:2], layout[2:] = h5py.VirtualSource(f["x"]), h5py.VirtualSource(f["y"])
    with hs.File(path, "r+") as f:
        f["earlier"] = 1
        with pytest.raises(hs.MissingFilterError):
            f["v"][:] = 0
    with h5py.File(path) as f:
        assert (f["x"][:].tolist(), f["earlier"][()]) == ([1, 2], 1)
