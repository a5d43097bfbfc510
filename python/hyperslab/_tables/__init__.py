"""Tables: one-dimensional datasets of records, with queries."""

from .creation import create_table
from .matches import Matches
from .table import Table

__all__ = ["Matches", "Table", "create_table"]
