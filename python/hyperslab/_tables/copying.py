"""Copying a table, sorted or not, into either layout."""

import itertools
from typing import Any

import numpy as np

from .._args.compression import compression_keywords
from .._args.types import Name
from .._core.atomic import create_whole
from .._core.object import copy_attributes
from .._native import Node
from .arrow_stream import Records, Stream
from .column_storage import Storage, storage_of
from .column_table import ColumnTable, create_column_table
from .creation import checked_layout, create_table
from .table import Table

# The attributes that say how a column is stored, which the copy may do in another way.
_COLUMN_LAYOUT = ("CLASS", "KIND", "CATEGORIES", "SEARCH_INDEX_LIST", "valid_min", "valid_max")


def copy_table(
    table: Table | ColumnTable,
    parent: Node,
    name: Name | None,
    rows: slice,
    sortby: str | None,
    with_indexes: bool,
    keywords: dict[str, Any],
) -> Table | ColumnTable:
    options = dict(keywords)
    layout = checked_layout(options.pop("layout", None)) or (
        "rows" if isinstance(table, Table) else "columns"
    )
    title, expected = options.pop("title", ""), options.pop("expectedrows", None)
    count = max(1, len(range(len(table))[rows]))

    def build(group: Node) -> Node:
        copy: Table | ColumnTable
        if isinstance(table, Table) and layout == "rows":
            stored = _storage_keywords(table, options, expected is None)
            copy = create_table(
                group, None, table._row_dtype(), None, title, expected or count, layout, stored
            )
            skipped = set(copy.attrs)
            copy_attributes(table, copy, skipped - {"TITLE"} if "title" not in keywords else skipped)
            copy._append(table._batches(rows) if sortby is None else table._sorted_batches(sortby, rows))
        else:
            source = _stream(table, rows, sortby)
            inherited = table._node.column_storage() if isinstance(table, ColumnTable) else None
            if layout == "rows":
                stored = _codec_keywords(inherited, options)
                copy = create_table(group, None, None, source, title, expected or count, layout, stored)
            else:
                copy = create_column_table(group, None, source, None, title, storage_of(options, inherited))
            copy_attributes(
                table, copy, table._layout_attributes() | ({"TITLE"} if "title" in keywords else set())
            )
            if isinstance(table, ColumnTable) and isinstance(copy, ColumnTable):
                _copy_column_attributes(table, copy)
        for column, kind in table._node.indexes() if with_indexes else ():
            copy._node.create_index(column, kind or "sorted")
        return copy._node

    return (Table if layout == "rows" else ColumnTable)._of(create_whole(parent, name, build))


def _copy_column_attributes(table: ColumnTable, copy: ColumnTable) -> None:
    for link in copy.attrs["column-order"]:
        if link in table.group:
            column = copy.group[link]
            copy_attributes(table.group[link], column, {*column.attrs, *_COLUMN_LAYOUT})


def _stream(table: Table | ColumnTable, rows: slice, sortby: str | None) -> Stream | Records:
    if isinstance(table, ColumnTable):
        return table._in_order(rows, sortby)
    batches = table._batches(rows) if sortby is None else table._sorted_batches(sortby, rows)
    return Records(itertools.chain([np.empty(0, table._row_dtype())], batches), table._meanings())


def _codec_keywords(storage: Storage | None, given: dict[str, Any]) -> dict[str, Any]:
    """Those that give rows the codec of a column table, except as given."""
    if storage is None or "compression" in given:
        return given
    keywords = compression_keywords(storage[1][0])
    return {key: keywords[key] for key in ("compression", "compression_opts")} | given


def _storage_keywords(table: Table, given: dict[str, Any], keeps_chunks: bool) -> dict[str, Any]:
    """Those that store a copy as `table` is stored, except as given."""
    keywords: dict[str, object] = {"fletcher32": table.fletcher32}
    if "compression" not in given:
        keywords |= compression_keywords(table._node.filters())
    return keywords | ({"chunks": table.chunks} if keeps_chunks else {}) | given
