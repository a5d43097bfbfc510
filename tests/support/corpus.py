"""Public HDF5 files, kept outside the project. HYPERSLAB_CORPUS names their folder."""

import os
from pathlib import Path

import h5py
import pytest

ROOT = Path(os.environ.get("HYPERSLAB_CORPUS", Path(__file__).parents[3] / "shared" / "corpus")).resolve()
FILES = sorted(path for path in ROOT.rglob("*") if path.is_file() and h5py.is_hdf5(path))

needs_corpus = pytest.mark.skipif(not FILES, reason="no public HDF5 files: set HYPERSLAB_CORPUS")


def each_file(test):
    """Runs a test once for each public file, passed as `original`."""
    names = [str(path.relative_to(ROOT)) for path in FILES]
    return needs_corpus(pytest.mark.parametrize("original", FILES or [None], ids=names or None)(test))
