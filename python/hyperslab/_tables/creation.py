"""New tables. Those of rows are laid out and labelled as PyTables does its own."""

import itertools
import operator
from typing import Any

import numpy as np

from .._args.keywords import resolve_contents
from .._args.types import DType, Name
from .._args.values import storage_dtype
from .._core import creation
from .._core.atomic import create_whole
from .._native import Node, table_chunks
from . import column_metadata, conversion
from .column_metadata import Described, Meaning, Meanings
from .column_storage import storage_of
from .column_table import create_column_table
from .columns import steps
from .table import Table

# The bindings store a dtype with this note as a bitfield, which is PyTables' boolean.
_BOOLEAN = np.dtype(bool, metadata={"bitfield": True})


def create_table(
    parent: Node,
    name: Name | None,
    dtype: Any,
    data: object,
    title: str,
    expectedrows: int | None,
    layout: str | None,
    options: dict[str, Any],
) -> Any:
    if data is None and dtype is None:
        raise TypeError("A table needs a dtype or data")
    if data is None and not isinstance(dtype, np.dtype | list | str) and not _describes_dtype(dtype):
        dtype, data = None, dtype
    if expectedrows is not None and operator.index(expectedrows) < 1:
        raise ValueError(f"expectedrows must be at least 1, not {expectedrows}")
    if (checked_layout(layout) or _usual_layout(dtype, data)) == "columns":
        record = None if dtype is None else storage_dtype(np.dtype(dtype))
        return create_column_table(parent, name, data, record, title, storage_of(options))
    return _create_rows(parent, name, dtype, data, title, expectedrows, options)


def checked_layout(layout: str | None) -> str | None:
    if layout not in (None, "rows", "columns"):
        raise ValueError(f"A table's layout is 'rows' or 'columns', not {layout!r}")
    return layout


def _usual_layout(dtype: object, data: object) -> str:
    """A dtype describes records, and so do the rows of a `Table`."""
    is_stream = hasattr(data, "__arrow_c_stream__") and not hasattr(data, "_batches")
    return "columns" if dtype is None and (hasattr(data, "iloc") or is_stream) else "rows"


def _create_rows(
    parent: Node,
    name: Name | None,
    dtype: Any,
    data: object,
    title: str,
    expectedrows: int | None,
    options: dict[str, Any],
) -> Table:
    batches = iter(()) if data is None else conversion.batches(data)
    first = list(itertools.islice(batches, 1))
    if first and isinstance(first[0], Described):
        conversion.for_table(first[0], None if dtype is None else np.dtype(dtype).names, {}, np.arange)
    row = _stored_dtype(conversion.natural_dtype(first[0]) if dtype is None else np.dtype(dtype))
    if not row.names:
        raise TypeError(f"A table's dtype must have fields, and {row} has none")
    known = _kept_meanings(conversion.meanings_of(data, first[0]), row, dtype is None) if first else {}
    records = [conversion.as_records(first.pop(), row)] if first else []

    defaults: dict[str, Any] = {"maxshape": (None,)}
    if options.get("chunks") in (None, True):
        known_rows = max([_known_length(data), *map(len, records)])
        options = options | {"chunks": table_chunks(row, expectedrows, known_rows)}
    compression = options.get("compression")
    # Filters given by number or as hdf5plugin's objects keep their own choice.
    if isinstance(compression, str) and not row.hasobject:
        defaults["shuffle"] = True
    contents = resolve_contents((0,), row, None)

    def build(group: Node) -> Node:
        table = Table._of(creation.create_dataset(group, None, contents, **(defaults | options)))
        table._node.label_table(title.encode())
        column_metadata.store(table, known)
        table._append(itertools.chain(records or [np.empty(0, row)], batches))
        return table._node

    return Table._of(create_whole(parent, name, build))


def _describes_dtype(value: object) -> bool:
    return isinstance(value, dict) and "names" in value and "formats" in value


def _kept_meanings(given: Meanings, row: DType, is_own_type: bool) -> Meanings:
    """A dtype that the caller names replaces the categories and pandas' types."""
    return {
        path: meaning if is_own_type else Meaning(meaning.zone, is_index=meaning.is_index)
        for path, meaning in given.items()
        if steps(row, path)
    }


def _known_length(data: object) -> int:
    return len(data) if isinstance(data, Table) else int(getattr(data, "num_rows", 0))


def _stored_dtype(dtype: DType) -> DType:
    """Packed, with PyTables' booleans."""
    if dtype.subdtype is not None:
        return np.dtype((_stored_dtype(dtype.base), dtype.shape))
    if dtype.names is not None:
        return np.dtype([(name, _stored_dtype(dtype[name])) for name in dtype.names])
    return _BOOLEAN if dtype.kind == "b" else storage_dtype(dtype)
