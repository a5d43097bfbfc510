"""Reads the rows and columns of a table that the caller asked for."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._args.types import Array
from ..._tables import ColumnTable, Table
from .fields import Field
from .values import Part, assemble, typed
from .where import Where


class Request(NamedTuple):
    where: object = None
    variables: Mapping[str, object] = {}
    columns: Sequence[Hashable] | None = None
    rows: slice = slice(None)


class Layout(NamedTuple):
    """How a table's fields make a frame. Without an `index`, rows are numbered from 0."""

    index: Field | None  # type: ignore[assignment]
    fields: list[Field]
    searchable: Mapping[str, Field]
    labels: pd.Index
    # The labels of the columns that hold a MultiIndex.
    levels: list[Hashable]


def select(table: Table, layout: Layout, request: Request) -> pd.DataFrame:
    where = parsed(table, layout.searchable, request)
    positions = _positions(layout, request.columns, where)
    sources = _sources(layout)
    # By the field's name: for each of its columns in the result, the place in the field.
    chosen: dict[str, dict[int, int]] = {}
    for target, position in enumerate(positions):
        name, place = sources[position]
        chosen.setdefault(name, {})[target] = place
    names = [(layout.index or layout.fields[0]).name, *chosen]
    records = _records(table, where, request.rows, list(dict.fromkeys(names)))
    parts = [
        part
        for field in layout.fields
        if field.name in chosen
        for part in _parts(field, records[field.name], chosen[field.name])
    ]
    rows = layout.index.index(records[layout.index.name]) if layout.index else pd.RangeIndex(len(records))
    return assemble(parts, layout.labels[positions], rows)


def _parts(field: Field, values: Array, places: dict[int, int]) -> list[Part]:
    matrix = values if values.ndim > 1 else values[:, np.newaxis]
    if field.holds_numbers(values.dtype):
        return [Part(list(places), typed(matrix[:, list(places.values())], field.kind))]
    return [Part([target], field.column(matrix[:, place])) for target, place in places.items()]


def parsed(table: Table | ColumnTable, searchable: Mapping[str, Field], request: Request) -> object:
    """A `Where`; None for all rows; or else what should be row numbers or booleans."""
    where = request.where
    is_text_array = isinstance(where, np.ndarray) and where.dtype.kind == "U"
    if not (isinstance(where, str | list | tuple) or is_text_array):
        return where
    terms = list(_flattened([where]))
    if not all(isinstance(term, str) for term in terms):
        return where
    texts = [text for text in map(str, terms) if text.strip()]
    return Where(texts, searchable, table.read(0, 0).dtype, request.variables) if texts else None


def _flattened(items: Iterable[object]) -> Iterator[object]:
    for item in items:
        if isinstance(item, list | tuple | np.ndarray):
            yield from _flattened(item)
        else:
            yield item


def _positions(layout: Layout, columns: Sequence[Hashable] | None, where: object) -> list[int]:
    labels, levels = layout.labels, layout.levels
    positions = list(range(len(labels)))
    if columns is not None:
        wanted = pd.Index([*levels, *columns]).unique()
        positions = [position for position in labels.get_indexer_for(wanted) if position >= 0]
    if isinstance(where, Where):
        return [at for at in positions if labels[at] in levels or where.keeps(labels[at])]
    return positions


def _sources(layout: Layout) -> list[tuple[str, int]]:
    """For each column, the name of its field and its place in that. Labels may repeat."""
    places: dict[Hashable, list[tuple[str, int]]] = {}
    for field in layout.fields:
        for place, label in enumerate(field.labels):
            places.setdefault(_hashable(label), []).append((field.name, place))
    return [places[_hashable(label)].pop(0) for label in layout.labels]


def _hashable(label: Hashable) -> Hashable:
    """NaN as a label must equal itself."""
    return None if pd.api.types.is_scalar(label) and pd.isna(label) else label


def _records(table: Table, where: object, rows: slice, names: list[str]) -> Array:
    if where is None:
        return table.read(rows.start, rows.stop, columns=names)
    if isinstance(where, Where):
        return table.read_where(
            where.condition, where.condvars, start=rows.start, stop=rows.stop, columns=names
        )
    return table.read_coordinates(matching_rows(table, where, rows), columns=names)


def matching_rows(table: Table | ColumnTable, where: object, rows: slice) -> "range | Array":
    span = range(len(table))[rows]
    if where is None:
        return span
    if isinstance(where, Where):
        return table.get_where_list(where.condition, where.condvars, start=rows.start, stop=rows.stop)
    numbers = np.asarray(where)
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "biu"):
        raise TypeError("where must be a condition, or a list of conditions, row numbers or booleans")
    if numbers.dtype == bool:
        if len(numbers) != len(span):
            raise ValueError(f"where has {len(numbers)} booleans for {len(span)} rows")
        numbers = span.start + np.flatnonzero(numbers)
    if ((numbers < span.start) | (numbers >= span.stop)).any():
        raise ValueError(f"The row numbers in where must be at least {span.start} and below {span.stop}")
    return numbers.astype(np.int64)
