"""Tables as sources of DuckDB and Polars, which hand a query's columns and filter to our scan.

Of a filter, the scan takes what it is sure to judge alike. The whole filter then runs on what that leaves.
"""

from typing import TYPE_CHECKING

from ..._core.extras import require
from ..._tables.queries import Queries

if TYPE_CHECKING:
    import duckdb
    import polars as pl


def _module(name: str, method: str) -> None:
    try:
        __import__(name)
    except ImportError as error:
        raise ImportError(f"{method} needs {name}: run pip install {name}", name=name) from error


def to_duckdb(table: Queries, connection: "duckdb.DuckDBPyConnection | None") -> "duckdb.DuckDBPyRelation":
    _module("duckdb", "to_duckdb")
    require("pyarrow.dataset", "tables", "to_duckdb")
    from .duckdb_source import relation

    return relation(table, connection)


def to_polars(table: Queries) -> "pl.LazyFrame":
    _module("polars", "to_polars")
    from .polars_source import lazy_frame

    return lazy_frame(table)
