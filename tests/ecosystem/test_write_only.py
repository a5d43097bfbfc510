"""New files in file objects that cannot be read."""

import gzip
import io

import fsspec
import h5py
import hyperslab as hs
import numpy as np
import pytest
from fsspec.spec import AbstractBufferedFile

VALUES = np.arange(200_000)


def fill(file):
    file.create_dataset("x", data=VALUES, chunks=(1000,), maxshape=(None,))
    file.flush()
    file["x"][5] = file["x"][-1]


def check(image):
    with h5py.File(io.BytesIO(image)) as file:
        assert (file["x"][5], file["x"][6:].tolist()) == (VALUES[-1], VALUES[6:].tolist())


class Stream:
    """It takes only part of a large write."""

    def __init__(self):
        self.taken = bytearray()

    def write(self, data):
        self.taken += data[:100_000]
        return len(data[:100_000])


@pytest.mark.parametrize(
    ("opener", "mode"), [(open, "wb"), (open, "ab"), (io.FileIO, "w"), (fsspec.open, "wb"), (gzip.open, "wb")]
)
def test_what_opens_a_path(path, opener, mode):
    with opener(path, mode) as target, hs.File(target, "w") as file:
        fill(file)
    check(gzip.decompress(path.read_bytes()) if opener is gzip.open else path.read_bytes())


def test_one_that_can_seek_has_each_commit(path):
    with open(path, "wb") as target, hs.File(target, "w") as file:
        fill(file)
        file.flush()
        check(path.read_bytes())


def test_an_upload():
    class Upload(AbstractBufferedFile):
        def _upload_chunk(self, final=False):
            parts.append(self.buffer.getvalue())

    parts = []
    with Upload(fsspec.filesystem("memory"), "x.h5", "wb") as target, hs.File(target, "w") as file:
        fill(file)
    check(b"".join(parts))


@pytest.mark.parametrize("ending", ["close", "another object", "in a transaction", "forgotten"])
def test_a_stream_gets_the_closed_file_once(ending):
    file = hs.File(stream := Stream(), "w")
    fill(file)
    assert not stream.taken
    if ending == "in a transaction":
        with file.transaction():
            file.close()
    elif ending == "forgotten":
        del file
    else:
        (file if ending == "close" else file["x"].file).close()
    check(image := bytes(stream.taken))
    file = None
    assert stream.taken == image


def test_refusals(path):
    with open(path, "wb") as target:
        target.write(b"old")
        for mode in ("r", "r+", "a"):
            with pytest.raises(io.UnsupportedOperation, match="can only take a new file"):
                hs.File(target, mode)
        with pytest.raises(FileExistsError):
            hs.File(target, "x")
    assert path.read_bytes() == b"old"
    with open(path, "ab") as target:
        file = hs.File(target, "w")
    with pytest.raises(ValueError, match="closed file"):
        file.close()
    with open(path, "w") as target, pytest.raises(TypeError):
        hs.File(target, "w")
