"""Reaches every module that has unsafe code, on data small enough for valgrind. Every result is compared,
which is how valgrind notices bytes that were never written."""

import os
import tempfile
from pathlib import Path

import hyperslab as hs
import numpy as np

COUNTS = np.arange(11 * 37 * 45).reshape(11, 37, 45) * 7 % 23
INDEXES = [np.s_[...], np.s_[3], np.s_[::-2, 5:, ::3], np.s_[[7, 0, 7], 1], np.s_[2, 3, 4], np.s_[:0]]


def same(found: np.ndarray, expected: np.ndarray) -> None:
    assert np.shape(found) == np.shape(expected) and np.array_equal(found, expected)


def codecs(path: Path) -> None:
    """The vector shuffles and the C libraries, with threads that share one result."""
    names = ["gzip", "lz4", "zstd", "bitshuffle:lz4", "bitshuffle:zstd", "blosc:lz4hc", "blosc2:lz4"]
    big = np.tile(COUNTS.astype("f8"), (4, 1, 1))
    with hs.File(path, "w") as file:
        for name, dtype in zip(names, ["u1", "<i2", ">f8", "u4", "u2", "c16", "f4"], strict=True):
            file.create_dataset(name, data=COUNTS.astype(dtype), chunks=(6, 20, 45), compression=name)
        file.create_dataset("odd", data=COUNTS.astype("S3"), chunks=(6, 20, 45), shuffle=True)
        file.create_dataset("blocks", data=big, chunks=big.shape, compression="blosc2:lz4")
    with hs.File(path) as file:
        for index in INDEXES:
            for name in names:
                same(file[name][index], COUNTS[index])
            same(file["odd"][index], COUNTS.astype("S3")[index])
            same(file["blocks"][index], big[index])


def buffers(path: Path) -> None:
    """New arrays, lent arrays, scalars, conversions and fill values."""
    padded = np.dtype([("a", "u1"), ("b", ">f8"), ("c", "S5")], align=True)
    # Padding is stored as it is given, and `np.array` would leave it unwritten.
    records = np.zeros(2, padded)
    records["a"], records["b"], records["c"] = [1, 3], [2.5, 4.5], [b"x", b"yz"]
    with hs.File(path, "w") as file:
        file.create_dataset("sparse", (9, 9), ">i4", chunks=(4, 4), fillvalue=7)[0, :2] = [1, 2]
        file.create_dataset("unwritten", (5,), "f4")
        file["records"], file.attrs["wide"] = records, np.arange(40.0)
        transposed = np.arange(370 * 371).reshape(370, 371).T
        same(file.create_dataset("transposed", data=transposed)[:], transposed)
    with hs.File(path) as file:
        expected, out = np.full((9, 9), 7), np.empty((9, 9), "f4")
        expected[0, :2] = [1, 2]
        file["sparse"].read_direct(out)
        for found in (out, file["sparse"][:], file["sparse"].astype("f2")[:]):
            same(found, expected)
        same(file["unwritten"][:], np.zeros(5))
        same(file["records"][:], records)
        same(file["records"]["c", "a"]["c"], records["c"])
        same(file["records"][1], records[1])
        same(file.attrs["wide"], np.arange(40.0))


def objects(path: Path) -> None:
    """Variable-length values and references, also at offsets that are not aligned."""
    words = [b"", b"one", b"two" * 99]
    rows = np.array(list(enumerate(words)), [("n", "u1"), ("text", hs.string_dtype())])
    with hs.File(path, "w") as file:
        file.create_dataset("words", data=words, dtype=hs.string_dtype())
        file.create_dataset("lists", (3,), hs.vlen_dtype("i2"))[1] = np.arange(5)
        file.create_dataset("links", (2,), hs.ref_dtype)[0] = file["words"].ref
        file["rows"] = rows
    with hs.File(path) as file:
        assert list(file["words"][:]) == list(file["rows"][:]["text"]) == words
        assert file["words"].asstr()[1] == "one"
        assert [list(item) for item in file["lists"][:]] == [[], [0, 1, 2, 3, 4], []]
        assert file[file["links"][0]].name == "/words"


def kernels(path: Path) -> None:
    """The vector code of conditions and of frames."""
    rows = np.rec.fromarrays([COUNTS.ravel(), COUNTS.ravel() / 3], dtype=[("n", "i4"), ("x", "f8")])
    matrix = (COUNTS[:3].reshape(3, -1) > 15).astype("f8")
    with hs.File(path, "w") as file:
        table = file.create_table("table", data=rows, compression="blosc2:lz4")
        file.create_dataset("frames", data=COUNTS.astype("u4"), compression="bitshuffle:lz4")
        file.flush()
        assert table.count_where("(n > 3) & (x * 2 < n - 2)") == np.sum(
            (rows.n > 3) & (rows.x * 2 < rows.n - 2)
        )
        for dtype in ("f4", "f8"):
            same(hs.frames.project(file["frames"], matrix, dtype=dtype), COUNTS.reshape(11, -1) @ matrix.T)
        same(hs.frames.reduce(file["frames"], "max"), COUNTS.max(0))
        same(hs.frames.reduce(file["frames"], "sum", axis="pixels", invalid=0), COUNTS.sum((1, 2)))


def processes(path: Path) -> None:
    """The handler that runs in a forked child."""
    with hs.File(path, "w") as file:
        file["x"] = COUNTS[0]
    with hs.File(path) as file:
        if not (child := os.fork()):
            os._exit(0 if np.array_equal(file["x"][:], COUNTS[0]) else 1)
        assert os.waitpid(child, 0)[1] == 0


if __name__ == "__main__":
    hs.configure(threads=2)
    with tempfile.TemporaryDirectory() as folder:
        for stop in (codecs, buffers, objects, kernels, processes):
            stop(Path(folder, f"{stop.__name__}.h5"))
