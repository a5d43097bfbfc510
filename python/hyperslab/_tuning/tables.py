"""Tables in a repack and a check: their order and their indexes."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from .._aliases import DType
from .._chunking import choose_chunks
from .._compression import build_pipeline
from .._dtypes import check_ref_dtype, check_vlen_dtype
from .._native import Node, SortedRecords
from .._table import Table, sorting
from .survey import datasets

# Indexes are filed in this group by their table's address, so a copy needs its own.
REGISTRY = "_p_hyperslab_indexes"


def columns(node: Node) -> tuple[str, ...]:
    """Of a table. Any other dataset has none."""
    with suppress(OSError, TypeError, ValueError):
        if len(node.shape or ()) == 1:
            return node.dtype.names or ()
    return ()


def tables_with_registry(root: Node) -> Iterator[tuple[str, Node]]:
    """The tables that may have an index."""
    if address_of(root, REGISTRY) is not None:
        yield from (found for found in datasets(root) if columns(found[1]))


def address_of(root: Node, path: str) -> int | None:
    with suppress(OSError, KeyError):
        link = root.link(path)
        return link if isinstance(link, int) else None
    return None


def pytables_index(root: Node, table_path: str) -> int | None:
    """The address of the group in which PyTables keeps its own indexes of a table."""
    parent, name = posixpath.split(table_path)
    return address_of(root, posixpath.join(parent, f"_i_{name}"))


def sorted_copy(path: str, table: Node, column: str, staging: Node) -> Node:
    """The rows in order, with exactly the table's stored type."""
    dtype = table.dtype
    if _holds_references(dtype):
        raise ValueError(f"{path} cannot be sorted, as it has a column of references")
    chunks = choose_chunks(table.shape or (), (None,), dtype, None)
    filters = build_pipeline(dtype, "lz4", None, None, False, None)
    copy = staging.create_dataset(None, table, (0,), None, maxshape=(None,), chunks=chunks, filters=filters)
    Table._of(copy)._append(sorting.batches(SortedRecords(table, column), dtype.itemsize))
    return copy


def _holds_references(dtype: DType) -> bool:
    if dtype.names is not None:
        return any(_holds_references(dtype[name].base) for name in dtype.names)
    item = check_vlen_dtype(dtype)
    return check_ref_dtype(dtype) is not None or (item not in (None, str, bytes) and _holds_references(item))


def rebuild_indexes(source: Node, target: Node, salvage: bool) -> Iterator[tuple[str, str, str]]:
    """Gives each table of `target` the indexes that it has in `source`. A salvage yields those that fail."""
    for path, table in tables_with_registry(source):
        try:
            for column, kind in table.indexes():
                target.get(path).create_index(column, kind or "sorted")
        except (OSError, KeyError) as error:
            if not salvage:
                raise
            yield path, "its indexes", str(error)
