"""Datasets as Dask arrays, and tables as Dask DataFrames."""

from .collections import to_array, to_dataframe
from .identity import token

__all__ = ["to_array", "to_dataframe", "token"]
