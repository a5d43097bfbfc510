"""A mistake raises the class of exception that h5py raises."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import sample_image

MISTAKES = {
    "missing name": (KeyError, lambda f: f["absent"]),
    "missing parent": (KeyError, lambda f: f["absent/child"]),
    "child of a dataset": (KeyError, lambda f: f["plain/child"]),
    "number as a name": (TypeError, lambda f: f[3]),
    "missing attribute": (KeyError, lambda f: f.attrs["absent"]),
    "index too large": (IndexError, lambda f: f["plain"][6]),
    "index too small": (IndexError, lambda f: f["packed"][0, -13]),
    "listed index too large": (IndexError, lambda f: f["packed"][[1, 25]]),
    "too many indexes": (ValueError, lambda f: f["plain"][0, 0, 0]),
    "two ellipses": (ValueError, lambda f: f["plain"][..., ...]),
    "zero step": (ValueError, lambda f: f["plain"][::0]),
    "float index": (TypeError, lambda f: f["plain"][1.5]),
    "mask of the wrong length": (TypeError, lambda f: f["plain"][np.ones(4, bool)]),
    "field of numbers": (ValueError, lambda f: f["plain"]["name"]),
    "missing field": (ValueError, lambda f: f["records"]["absent"]),
    "slice of a scalar": (ValueError, lambda f: f["scalar"][:]),
    "length of a scalar": (TypeError, lambda f: len(f["scalar"])),
    "iteration over a scalar": (TypeError, lambda f: list(f["scalar"])),
    "numbers as text": (TypeError, lambda f: f["plain"].asstr()),
    "chunks of a contiguous dataset": (TypeError, lambda f: f["plain"].iter_chunks()),
    "read_direct into the wrong shape": (TypeError, lambda f: f["plain"].read_direct(np.empty((2, 2), "i4"))),
    "read_direct into a strided array": (
        TypeError,
        lambda f: f["plain"].read_direct(np.empty((6, 10), "i4")[:, ::2]),
    ),
    "missing scale": (KeyError, lambda f: f["plain"].dims[0]["absent"]),
    "missing axis": (IndexError, lambda f: f["plain"].dims[2]),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes(path, name):
    path.write_bytes(sample_image("earliest"))
    error, mistake = MISTAKES[name]
    for library in (h5py, hs):
        with library.File(path) as file, pytest.raises(error):
            mistake(file)


def test_files_that_cannot_be_opened(path, tmp_path):
    with pytest.raises(FileNotFoundError, match=path.name):
        hs.File(path)
    with pytest.raises(IsADirectoryError):
        hs.File(tmp_path)
    with pytest.raises(ValueError, match="mode"):
        hs.File(path, "rw")


def test_use_after_close(path):
    path.write_bytes(sample_image("earliest"))
    with hs.File(path) as file:
        dataset, attributes = file["packed"], file.attrs
        dataset[0]
    file.close()
    for use in (lambda: file["plain"], lambda: list(file), lambda: dataset[0], lambda: attributes["title"]):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_named_errors_are_os_errors():
    for error in (hs.DamagedFileError, hs.MissingFilterError, hs.FileChangedError):
        assert issubclass(error, OSError)
        assert not issubclass(error, KeyError)
