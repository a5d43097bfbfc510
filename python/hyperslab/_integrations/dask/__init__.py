"""Datasets as Dask arrays, tables as Dask DataFrames, and Dask arrays into datasets."""

from .collections import to_array, to_dataframe
from .identity import mark, token
from .storing import store

__all__ = ["mark", "store", "to_array", "to_dataframe", "token"]
