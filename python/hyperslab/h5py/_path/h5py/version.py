"""The releases that hyperslab imitates. Libraries choose what to call by them."""

import sys
from typing import NamedTuple

import numpy as np
from hyperslab._native import __version__ as hyperslab_version

__all__ = ["hyperslab_version"]


class _Version(NamedTuple):
    major: int
    minor: int
    bugfix: int
    pre: str | None = None
    post: int | None = None
    dev: int | None = None


version, version_tuple = "3.16.0", _Version(3, 16, 0)
hdf5_version, hdf5_version_tuple = "2.0.0", (2, 0, 0)
hdf5_built_version_tuple = hdf5_version_tuple
api_version, api_version_tuple = "1.8", (1, 8)
info = f"""\
hyperslab {hyperslab_version} stands in for h5py {version} and HDF5 {hdf5_version}
Python {sys.version}
NumPy {np.__version__}
"""
