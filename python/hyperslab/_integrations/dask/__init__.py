"""Datasets as Dask arrays, and tables as Dask DataFrames."""

from .collections import to_array, to_dataframe
from .identity import mark, token

__all__ = ["mark", "to_array", "to_dataframe", "token"]
