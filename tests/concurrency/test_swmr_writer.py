"""`swmr_mode = True`: libhdf5 follows our writer, whatever moment it looks or the writer dies."""

import contextlib
import io
import itertools
import random
import select
import shutil
import sys
import time

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import ramp
from support.processes import PATIENCE_SECONDS, started
from support.values import assert_same

# The largest shape, the chunks, and the axes that grow.
LAYOUTS = {
    "rows": ((None, 3), (4, 2), [0]),
    "columns": ((3, None), (2, 4), [1]),
    "bounded": ((2000, 64), (3, 2), [0]),
    "small": ((2000, 3), (50, 3), [0]),
    "both": ((None, None), (2, 2), [0, 1]),
    # Each row skips 4,096 entries of the index, so that its blocks are paged from row 32 on.
    "sparse": ((None, 8192), (1, 2), [0]),
}
NAMES = [f"{layout}-{codec}" for layout in LAYOUTS for codec in ("plain", "gzip")]
RECORD = np.dtype([(name, "i4") for name in "abcdef"])
MAKERS = pytest.mark.parametrize("maker", [hs, h5py], ids=["ours", "h5py's"])


def expected(shape):
    """No value is the fill value."""
    rows, columns = np.indices(shape, "i4")
    return rows * 10_000 + columns + 1


def shape_at(name, length):
    axes = LAYOUTS[name.split("-")[0]][2]
    if len(axes) == 2:
        return length, 3 + length // 8
    return (length, 3) if axes == [0] else (3, length)


def prepare(library, path, length):
    with library.File(path, "w", libver="latest") as file:
        for name in NAMES:
            layout, codec = name.split("-")
            maxshape, chunks, _ = LAYOUTS[layout]
            options = {
                "maxshape": maxshape,
                "chunks": chunks,
                "compression": "gzip" if codec == "gzip" else None,
            }
            file.create_dataset(name, data=expected(shape_at(name, length)), **options)


def grow(file, length):
    for name in NAMES:
        dataset = file[name]
        (rows, columns), values = dataset.shape, expected(shape_at(name, length))
        dataset.resize(values.shape)
        dataset[rows:] = values[rows:]
        dataset[:rows, columns:] = values[:rows, columns:]
    file.flush()


def checked_length(datasets):
    """The least length that the datasets show, all of whose values must be right."""
    lengths = []
    for name, dataset in zip(NAMES, datasets, strict=True):
        dataset.refresh()
        values = dataset[...]
        np.testing.assert_array_equal(values, expected(values.shape), name)
        lengths.append(values.shape[name.startswith("columns")])
    return min(lengths)


def length_in(library, source, **options):
    with library.File(source, "r", **options) as file:
        return checked_length([file[name] for name in NAMES])


def assert_sound(path, length):
    """The file is an ordinary one again, which both libraries can go on writing."""
    assert length_in(h5py, path) == length_in(hs, path) == length
    report = hs.verify(path)
    assert (report["damage"], report["warnings"]) == ([], [])
    with h5py.File(path, "r+") as file:
        grow(file, length + 9)
    with hs.File(path, "r+", sync=False) as file:
        grow(file, length + 14)
    assert length_in(h5py, path) == length + 14


def swmr_writer(source, mode="r+", **options):
    file = hs.File(source, mode, libver="latest", **{"sync": False} | options)
    file.swmr_mode = True
    return file


def follow(library, path):
    """Prints each new length until its input ends. It opens the file anew every few rounds."""
    rng, shown = random.Random(0), None
    while not select.select([sys.stdin], [], [], 0)[0]:
        with sys.modules[library].File(path, "r", swmr=True) as file:
            datasets = [file[name] for name in NAMES]
            for _ in range(rng.randrange(1, 8)):
                if (length := checked_length(datasets)) != shown:
                    print(shown := length)


def wait_for(reader, length):
    while (line := reader.stdout.readline()) and int(line) < length:
        pass
    assert line, "the reader has failed"


@pytest.mark.parametrize(
    ("maker", "first", "reader", "sync"),
    [(hs, 0, "h5py", False), (h5py, 5, "h5py", True), (hs, 5, "hyperslab", False)],
)
def test_a_reader_in_another_process_sees_only_right_values(path, maker, first, reader, sync):
    prepare(maker, path, first)
    rng, length = random.Random(1), first
    with swmr_writer(path, sync=sync) as file, started(follow, reader, path) as follower:
        wait_for(follower, first)
        for step in range(1, 41):
            grow(file, length := length + rng.randrange(1, 5))
            if step % 10 == 0:
                wait_for(follower, length)
        grow(file, length := length + 1)
        file.close()
        wait_for(follower, length)
        follower.communicate(timeout=PATIENCE_SECONDS)
        assert follower.returncode == 0
    assert_sound(path, length)


class Recording(io.RawIOBase):
    """A file object that logs its changes."""

    def __init__(self, image):
        self.bytes, self.log = io.BytesIO(image), []
        self.seek, self.tell, self.readinto = self.bytes.seek, self.bytes.tell, self.bytes.readinto

    def readable(self):
        return True

    writable = seekable = readable

    def write(self, data):
        self.log.append((self.tell(), bytes(data)))
        return self.bytes.write(data)

    def truncate(self, size):
        self.log.append((size, None))
        return self.bytes.truncate(size)


@pytest.mark.parametrize(("maker", "first"), [(hs, 0), (hs, 29), (h5py, 0), (h5py, 29)])
def test_every_single_write_leaves_a_file_that_can_be_followed(path, tmp_path, maker, first):
    prepare(maker, path, first)
    recording = Recording(path.read_bytes())
    with swmr_writer(recording) as file:
        path.write_bytes(recording.bytes.getvalue())
        recording.log.clear()
        for length in (first + 3, first + 5):
            grow(file, length)
    seen = []
    with open(path, "r+b", buffering=0) as disk, h5py.File(path, swmr=True) as reader:
        datasets = [reader[name] for name in NAMES]
        for number, (offset, data) in enumerate(recording.log):
            disk.seek(offset)
            disk.truncate() if data is None else disk.write(data)
            seen.append(checked_length(datasets))
            if number % 8 == 0:
                hs.recover(copy := shutil.copy(path, tmp_path / "copy.h5"))
                assert length_in(h5py, copy) == length_in(hs, path, swmr=True) >= seen[-1]
    assert seen == sorted(seen)
    assert set(seen) == {first, first + 3, first + 5}


def grow_for_ever(path):
    with swmr_writer(path) as file:
        for length in itertools.count(len(file["rows-plain"]) + 1):
            grow(file, length)
            print(length)


@MAKERS
def test_a_kill_loses_no_flushed_append(path, maker):
    prepare(maker, path, 25)
    rng = random.Random(2)
    for recovers in (False, True, True):
        with started(grow_for_ever, path) as writer:
            reported = [writer.stdout.readline()]
            time.sleep(rng.uniform(0, 0.05))
            writer.kill()
            reported += writer.stdout.readlines()
        last = int([line for line in reported if line.endswith("\n")][-1])
        length = length_in(hs, path)
        assert length in (last, last + 1)
        assert not hs.verify(path)["damage"]
        # Otherwise the next writer does.
        if recovers:
            assert hs.recover(path) != "clean"
            assert length_in(h5py, path) == length
    assert_sound(path, length)


def try_to_open(path):
    for library, mode in itertools.product((hs, h5py), ("r", "r+", "w")):
        # libhdf5 empties a file before it asks for the lock.
        if (library, mode) not in [(h5py, "w"), (hs, "r")]:
            with pytest.raises(OSError, match=r"open|lock"):
                library.File(path, mode)
    with pytest.raises(BlockingIOError):
        hs.recover(path)
    print("refused")


def test_no_other_writer_is_let_in(path):
    prepare(hs, path, 5)
    with swmr_writer(path) as file, started(try_to_open, path) as other:
        assert other.stdout.readline() == "refused\n"
        grow(file, 6)
    assert_sound(path, 6)


def read_without_following(path):
    with hs.File(path) as file:
        print(len(file["rows-gzip"][:]))
        sys.stdin.readline()
        for name in NAMES:
            with contextlib.suppress(hs.FileChangedError):
                assert_same(file[name][:], expected(shape_at(name, 5)))
    print("done")


def test_a_reader_that_does_not_follow_gets_the_old_values_or_an_error(path):
    prepare(hs, path, 5)
    with swmr_writer(path) as file, started(read_without_following, path) as other:
        assert other.stdout.readline() == "5\n"
        for name in NAMES:
            file[name][...] = 0
        grow(file, 9)
        assert other.communicate("\n", PATIENCE_SECONDS)[0] == "done\n"


def test_our_reader_keeps_its_commit_through_appends_and_the_close(path):
    prepare(hs, path, 8)
    with swmr_writer(path) as file, hs.File(path, swmr=True) as live:
        grow(file, 12)
        with live.snapshot():
            dataset = live["rows-gzip"]
            assert len(dataset.id.read_direct_chunk((0, 0))[1]) > 0
            file.close()
            assert_same(live["bounded-plain"][...], expected((12, 3)))


def begin_transaction(file):
    with file.transaction():
        file["log"].append([9])


REFUSED = {
    "group": lambda file: file.create_group("new"),
    "dataset": lambda file: file.create_dataset("new", data=[1]),
    "link": lambda file: file.__setitem__("new", file["log"]),
    "delete": lambda file: file.__delitem__("log"),
    "move": lambda file: file.move("log", "new"),
    "copy": lambda file: file.copy("log", "new"),
    "attribute": lambda file: file["log"].attrs.__setitem__("unit", 2),
    "no attribute": lambda file: file["log"].attrs.__delitem__("unit"),
    "scale": lambda file: file["log"].make_scale(),
    "shrink": lambda file: file["log"].resize((1,)),
    "strings": lambda file: file["words"].__setitem__(0, "longer"),
    "more strings": lambda file: file["words"].resize((5,)),
    "index": lambda file: file["table"].create_index("a"),
    "indexed table": lambda file: file["indexed"].append(np.zeros(1, RECORD)),
    "remove rows": lambda file: file["table"].remove_rows(0, 1),
    "transaction": begin_transaction,
    "rollback": lambda file: file.rollback(),
    "again": lambda file: setattr(file, "swmr_mode", True),
}


@pytest.mark.parametrize("change", REFUSED)
def test_anything_else_is_refused_and_changes_nothing(path, change):
    with hs.File(path, "w", libver="latest", sync=False) as file:
        file.create_dataset("log", data=ramp(3), maxshape=(None,)).attrs["unit"] = 1
        file.create_dataset("words", data=["a"], dtype=hs.string_dtype(), maxshape=(None,))
        file.create_table("table", data=np.ones(3, RECORD))
        file.create_table("indexed", data=np.ones(3, RECORD)).create_index("a")
        file.swmr_mode = True
        before = path.read_bytes()
        with pytest.raises(RuntimeError, match="SWMR mode"):
            REFUSED[change](file)
        file.flush()
        assert path.read_bytes() == before
        file["log"].append([3])
    with h5py.File(path) as file:
        assert_same(file["log"][:], ramp(4))
    assert not hs.verify(path)["damage"]


def test_the_mode_needs_the_latest_format_and_no_open_transaction(path):
    for libver in (None, "earliest", "v108", ("earliest", "latest")):
        with hs.File(path, "w", libver=libver) as file:
            with pytest.raises(RuntimeError, match="libver"):
                file.swmr_mode = True
            assert not file.swmr_mode
    with hs.File(path, "w", libver=("v110", "latest")) as file:
        with file.transaction(), pytest.raises(RuntimeError, match="transaction"):
            file.swmr_mode = True
        file["x"] = 1
        file.swmr_mode = True
        with h5py.File(path, swmr=True) as reader:
            assert reader["x"][()] == 1
    h5py.File(path, "w", libver="earliest").close()
    with hs.File(path, "r+", libver="latest") as file:
        with pytest.raises(RuntimeError, match="repack"):
            file.swmr_mode = True
        file["x"] = 1


@MAKERS
def test_overwrites_and_direct_chunks_reach_a_reader(path, maker):
    with maker.File(path, "w", libver="latest", userblock_size=512) as file:
        file["contiguous"], file["scalar"] = np.zeros(50_000, "i4"), 0
        file.create_dataset("single", data=np.zeros(50, "i4"), chunks=(50,), compression="gzip")
        file.create_dataset("large", data=np.zeros(600_000, "i4"), chunks=(200_000,))
        file.create_dataset("direct", (0, 4), "i4", chunks=(1, 4), maxshape=(None, 4))
        # These take the header into a second block.
        file["direct"].attrs.update({f"note{number}": np.zeros(40) for number in range(6)})
    sizes = []
    with swmr_writer(path) as file, h5py.File(path, swmr=True) as reader:
        datasets = dict(reader)
        for step in range(1, 4):
            for name in ("contiguous", "scalar", "single", "large"):
                file[name][...] = step
            file["direct"].resize(step, axis=0)
            file["direct"].id.write_direct_chunk((step - 1, 0), ramp((step, 4))[-1].tobytes())
            file.flush()
            for name, dataset in datasets.items():
                dataset.refresh()
                assert np.all(dataset[...] == (ramp((step, 4)) if name == "direct" else step))
            sizes.append(path.stat().st_size)
    assert sizes[-1] - sizes[0] < 2000
    assert not hs.verify(path)["damage"]


@pytest.mark.parametrize("columns", [["a"], list("abcdef")], ids=["attributes in the header", "in a heap"])
def test_a_table_grows_with_its_row_count(path, columns):
    rows = ramp(60).view(RECORD)[columns].astype([(name, "i4") for name in columns])
    with hs.File(path, "w", libver="latest", sync=False) as file:
        table = file.create_table("table", data=rows[:1])
        file.swmr_mode = True
        for count in range(2, 11):
            table.append(rows[count - 1 : count])
            file.flush()
            with h5py.File(path, swmr=True) as reader:
                assert_same(reader["table"][:], rows[:count])
                assert reader["table"].attrs["NROWS"] == count
    assert not hs.verify(path)["damage"]


@pytest.mark.parametrize(
    "options",
    [
        {"chunks": (1, 1), "maxshape": (None, 1)},
        {"chunks": (256, 1), "maxshape": (None, 1)},
        {"chunks": (256, 1), "maxshape": (None, 1), "compression": "gzip"},
        {"chunks": (4, 1), "maxshape": (None, None)},
    ],
    ids=str,
)
def test_tiny_flushed_appends_take_no_more_room_than_with_libhdf5(tmp_path, options):
    sizes = []
    for library, extra in ((hs, {"sync": False}), (h5py, {})):
        with library.File(path := tmp_path / library.__name__, "w", libver="latest", **extra) as file:
            dataset = file.create_dataset("log", (0, 1), "i8", **options)
            file.swmr_mode = True
            for row in range(400):
                dataset.resize(row + 1, axis=0)
                dataset[row] = row
                dataset.flush()
        sizes.append(path.stat().st_size)
    assert sizes[0] < 1.2 * sizes[1] + 2000
