"""Tables with queries: one-dimensional datasets of records, and groups with a dataset for each column."""

from .column_table import ColumnTable
from .copying import copy_table
from .creation import create_table
from .matches import Matches
from .table import Table

__all__ = ["ColumnTable", "Matches", "Table", "copy_table", "create_table"]
