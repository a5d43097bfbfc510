"""A small file of each layout of our own: how it is written, and what it then holds.

The stored copies are never written again. So the values here stay as they are; a new case is a new sample.
"""

import datetime
import io
import tempfile
from pathlib import Path

import hyperslab as hs
import numpy as np
import pandas as pd
import tables

from support.disk import Disk, is_marked, needs_its_journal, replay

FOLDER = Path(__file__).parents[1] / "compatibility" / "files"
CODECS = ["gzip", "lzf", "szip", "zstd", "lz4", "bzip2", "bitshuffle:lz4", "blosc:zstd", "blosc2:lz4"]


def scrambled(count, modulus):
    """Unlike a random generator's values, these are the same in every release of NumPy."""
    return np.arange(count, dtype="i8") * 7919 % modulus


def old_arrays():
    arrays = {f"packed/{name}": scrambled(600, 13).astype("i4").reshape(20, 30) for name in CODECS}
    arrays |= {f"crowd/{number}": np.array(number / 2) for number in range(20)}
    words = np.array([b"", "naïve".encode(), b"long " * 40], object)
    return arrays | {"flat": scrambled(3000, 251), "log": np.arange(50.0), "words": words}


def new_arrays():
    arrays = old_arrays() | {"log": np.arange(90.0), "added": scrambled(40_000, 7)}
    arrays["flat"][100:2000] = -1
    arrays["packed/gzip"][5:9] = 99
    del arrays["crowd/7"]
    return arrays


def _write_old(file):
    for name, array in old_arrays().items():
        group, _, codec = name.partition("/")
        keywords = {"chunks": (8, 16), "compression": codec} if group == "packed" else {}
        if name == "log":
            keywords = {"chunks": (16,), "maxshape": (None,)}
        file.create_dataset(name, data=array, **keywords)
    file.attrs["state"] = "old"


def _write_new(file):
    file["flat"][100:2000] = -1
    file["packed/gzip"][5:9] = 99
    file["log"].append(np.arange(50.0, 90.0))
    file["added"] = new_arrays()["added"]
    del file["crowd/7"]
    file.attrs["state"] = "new"


def _commit_samples(userblock_size):
    """What a kill leaves at each stage of a commit."""
    buffer = io.BytesIO()
    with hs.File(buffer, "w", userblock_size=userblock_size) as file:
        _write_old(file)
    disk = Disk(buffer.getvalue())
    with hs.File(disk, "r+") as file:
        file["scratch"] = np.ones(600_000, "u1")  # Too much to wait in memory, so it needs a reservation.
        del file["scratch"]
        _write_new(file)
    images = [replay(buffer.getvalue(), disk.changes[:count]) for count in range(len(disk.changes) + 1)]
    # The last run of them. An earlier one makes the reservation.
    last = max(number for number, image in enumerate(images) if needs_its_journal(image))
    first = max(number for number in range(last) if not needs_its_journal(images[number])) + 1
    reserved = [image for image in images[:first] if not is_marked(image)][-1]
    assert len(reserved) > len(images[0]) + 10_000
    return {
        "tail-of-data": reserved,
        "tail-with-journal": images[first - 1][:-1],
        "marked": images[first - 1],
        "marked-half-applied": images[(first + last) // 2],
        "tail-after-commit": replay(images[last], disk.changes[-1:]),
        "committed": images[-1],
    }


INDEXES = {"id": "minmax", "tag": "minmax"} | dict.fromkeys(["x", "big", "flag", "time", "name"], "sorted")
_INDEXED_FIRST, _INDEXED_LATER = 9000, 9500


def _fresh_rows():
    count = 9600
    ids, x = np.arange(count), scrambled(count, 1200) / 4 - 20
    x[::1000] = np.nan
    columns = {
        "id": ids,
        "tag": (ids // 500 + 10).astype("S2"),
        "x": x,
        "big": scrambled(count, 600).astype("u8") + np.uint64(2**63),
        "flag": ids % 997 == 0,
        "time": scrambled(count, 300).astype("M8[s]"),
        "name": scrambled(count, 400).astype("S3"),
    }
    return np.rec.fromarrays(list(columns.values()), names=list(columns)).view(np.ndarray)


def table_rows():
    rows = _fresh_rows()
    rows[17] = rows[9599]
    return rows


def _indexed():
    """Sealed. Each sorted index has two runs, and some rows have changed since."""
    buffer, rows = io.BytesIO(), _fresh_rows()
    with hs.File(buffer, "w") as file:
        table = file.create_table("t", rows[:_INDEXED_FIRST], chunks=(500,), compression="gzip")
        for column, kind in INDEXES.items():
            table.create_index(column, kind)
        table.append(rows[_INDEXED_FIRST:_INDEXED_LATER])
        table.reindex_dirty()
        table.append(rows[_INDEXED_LATER:])
        table[17] = rows[9599]
    return buffer.getvalue()


def digest_rows():
    """Only the second block of 4,096 rows has strings with a NUL inside."""
    digests = scrambled(9000, 400).astype("S5")
    digests[5000:5003] = [b"7\0b", b"7\0a", b"\0\0z"]
    return np.rec.fromarrays([digests, digests, np.arange(9000)], names="sorted,minmax,id").view(np.ndarray)


def _indexed_digests():
    """A table that PyTables wrote, with an index of each kind."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        with tables.open_file(path, "w") as file:
            file.create_table("/", "t", digest_rows(), filters=tables.Filters(5))
        with hs.File(path, "r+") as file:
            for kind in ("sorted", "minmax"):
                file["t"].create_index(kind, kind)
        return path.read_bytes()


def version_time(number):
    return datetime.datetime(2024, 1, 1 + number, tzinfo=datetime.UTC)


def version_arrays(number):
    """`still` never changes, and has enough chunks to be shared by a link."""
    x = np.arange(40.0 + 10 * number)
    x[:number] = -number
    words = np.array([b"same", b"v%d" % number], object)
    return {"x": x, "still": scrambled(700, 101), "group/words": words}


VERSIONS_KEPT = [1, 3, 4]


def _history():
    """Five versions, less the first and a middle one."""
    buffer = io.BytesIO()
    with hs.File(buffer, "w") as file:
        history = hs.VersionedHDF5File(file)
        for number in range(5):
            arrays = version_arrays(number)
            with history.stage_version(f"v{number}", timestamp=version_time(number)) as version:
                if number == 0:
                    for name, array in arrays.items():
                        version.create_dataset(name, data=array, chunks=(10,), compression="gzip")
                else:
                    version["x"].resize(arrays["x"].shape)
                    version["x"][:] = arrays["x"]
                    version["group/words"][1] = arrays["group/words"][1]
                version["x"].attrs["number"] = number
        hs.delete_versions(history, ["v0", "v2"])
    return buffer.getvalue()


MANY_CHUNKS = np.arange(2000, dtype="i2")


def _indexed_history():
    """One version, with enough chunks for an index of their hashes."""
    buffer = io.BytesIO()
    with hs.File(buffer, "w") as file, hs.VersionedHDF5File(file).stage_version("v0") as version:
        version.create_dataset("x", data=MANY_CHUNKS, chunks=(10,))
    return buffer.getvalue()


def described_frame():
    """Columns of which a table remembers more than their stored type."""
    times = pd.date_range("2024-03-30", periods=4, freq="12h", tz="Europe/Paris", unit="us")
    sizes = pd.Categorical(["large", "small", "small", "large"], ["small", "large"], ordered=True)
    return pd.DataFrame({"time": times, "size": sizes, "count": pd.array([1, 2, 3, 4], "Int32")})


def _described():
    buffer = io.BytesIO()
    with hs.File(buffer, "w") as file:
        file.create_table("t", described_frame(), layout="rows")
    return buffer.getvalue()


def column_frame():
    """Long enough for bounds, with a column of each form."""
    numbers = np.arange(33_000)
    frame = described_frame().iloc[numbers % 4].set_index("time")
    frame["full"] = pd.arrays.IntegerArray((numbers % 256).astype("u1"), numbers % 1000 == 7)
    frame["flag"] = pd.arrays.BooleanArray(numbers % 3 == 0, numbers % 5 == 0)
    frame["a/b"] = [None, *(f"{number:05}" for number in numbers[1:])]
    frame["nested"] = [None, [], *([{"x": 0.5, "word": "same"}] for _ in numbers[2:])]
    return frame.assign(row=numbers)


def _columns():
    buffer = io.BytesIO()
    with hs.File(buffer, "w") as file:
        file.create_table("t", column_frame(), compression="auto")
    return buffer.getvalue()


def samples():
    """The bytes of each sample, as the installed hyperslab writes it."""
    behind_user_block = {"marked-after-user-block": _commit_samples(512)["marked-half-applied"]}
    others = {"indexed": _indexed(), "history": _history(), "indexed-history": _indexed_history()}
    others |= {"indexed-digests": _indexed_digests(), "described": _described(), "columns": _columns()}
    return _commit_samples(0) | behind_user_block | others
