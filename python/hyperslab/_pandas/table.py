"""pandas' table format: a group whose dataset `table` has a field for the index, one for each data column
and one for each block of other columns. A MultiIndex is stored as data columns, named in `levels`.
"""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._aliases import Array
from .._group import Group
from .._table import Table
from .fields import Field
from .values import Encoding, assemble, attribute
from .where import Where


class Request(NamedTuple):
    where: Any = None
    variables: Mapping[str, Any] = {}
    columns: Sequence[Hashable] | None = None
    rows: slice = slice(None)


def read_table(group: Group, request: Request) -> Any:
    table, info = group["table"], attribute(group, "info") or {}
    (axis, index_name), *others = attribute(group, "index_cols")
    if axis != 0 or others:
        raise ValueError(f"{group.name} is a transposed table or a panel, which read_hdf does not support")
    index = _field(group, index_name, info, is_index=True)
    fields = [_field(group, name, info) for name in attribute(group, "values_cols")]
    data_columns = attribute(group, "data_columns") or []
    searchable = {
        field.name: field for field in [index, *fields] if field is index or field.name in data_columns
    }
    levels = attribute(group, "levels")
    levels = levels if isinstance(levels, list) else []
    labels = _labels(attribute(group, "non_index_axes")[0][1], info.get(1, {}))
    frame = _frame(table, index, fields, searchable, labels, levels, request)
    if levels:
        frame = frame.set_index(levels)
    if attribute(group, "pandas_type") == "series_table":
        series = frame.iloc[:, 0]
        return series.rename(None) if series.name == "values" else series
    if levels:
        frame.index.names = [None if re.fullmatch(r"level_\d+", str(name)) else name for name in levels]
    return frame


def read_plain_table(table: Table, request: Request) -> Any:
    """A table that pandas did not write: every field is a data column, and rows are numbered from 0."""
    encoding, dtype = Encoding(table), table.read(0, 0).dtype
    if nested := [name for name in table.colnames if dtype[name].names or dtype[name].shape]:
        raise ValueError(f"{table.name} has nested or array columns, {nested}; use its to_pandas()")
    fields = {
        name: Field(name, [name], dtype[name].name, encoding, {}, missing_text="nan")
        for name in table.colnames
    }
    return _frame(table, None, list(fields.values()), fields, pd.Index(table.colnames), [], request)


def _field(group: Group, name: str, info: dict[Any, Any], is_index: bool = False) -> Field:
    table = group["table"]
    kind, meta = attribute(table, f"{name}_kind"), attribute(table, f"{name}_meta")
    categories = None
    if f"meta/{name}/meta" in group:
        categories, meta = read_table(group[f"meta/{name}/meta"], Request()), "category"
    if is_index:
        missing = attribute(table, f"{name}_nan_rep", "nan") or None
        return Field(name, [], kind, Encoding(group), info.get(name, {}), meta, categories, missing)
    levels = attribute(group, "levels")
    is_level = isinstance(levels, list) and name in levels
    if attribute(group, "data_col_nan_rep") or (is_level and attribute(group, "mi_level_nan_rep")):
        missing = attribute(table, f"{name}_nan_rep")
    else:
        missing = attribute(group, "nan_rep")
        missing = "nan" if missing is None else missing
    dtype = attribute(table, f"{name}_dtype")
    return Field(name, list(kind), dtype, Encoding(group), info.get(name, {}), meta, categories, missing)


def _labels(labels: list[Any], info: dict[str, Any]) -> Any:
    index = pd.MultiIndex.from_tuples(labels) if info.get("type") == "MultiIndex" else pd.Index(labels)
    return index if info.get("names") is None else index.set_names(info["names"])


def _frame(
    table: Table,
    index: Field | None,
    fields: list[Field],
    searchable: Mapping[str, Field],
    labels: Any,
    levels: list[Any],
    request: Request,
) -> Any:
    where = request.where
    if isinstance(where, str):
        where = [where] if where.strip() else None
    if isinstance(where, list | tuple) and where and all(isinstance(term, str) for term in where):
        where = Where(where, searchable, table.read(0, 0).dtype, request.variables)

    # For each label, the fields and the places in them where its columns are. Labels may repeat.
    places: dict[Any, list[tuple[Field, int]]] = {}
    for field in fields:
        for place, label in enumerate(field.labels):
            places.setdefault(_hashable(label), []).append((field, place))
    sources = [places[_hashable(label)].pop(0) for label in labels]
    positions = list(range(len(labels)))
    if request.columns is not None:
        wanted = pd.Index([*levels, *request.columns]).unique()
        positions = [position for position in labels.get_indexer_for(wanted) if position >= 0]
    if isinstance(where, Where):
        positions = [
            position for position in positions if labels[position] in levels or where.keeps(labels[position])
        ]

    chosen = [sources[position] for position in positions]
    names = [index.name if index else fields[0].name, *(field.name for field, _ in chosen)]
    records = _records(table, where, request.rows, list(dict.fromkeys(names)))
    columns = []
    for field, place in chosen:
        values = records[field.name]
        columns.append(field.column(values[:, place] if values.ndim > 1 else values))
    rows = index.index(records[index.name]) if index else pd.RangeIndex(len(records))
    return assemble(columns, labels[positions], rows)


def _hashable(label: Any) -> Any:
    """NaN as a label must equal itself."""
    return None if pd.api.types.is_scalar(label) and pd.isna(label) else label


def _records(table: Table, where: Any, rows: slice, names: list[str]) -> Array:
    if where is None:
        return table.read(rows.start, rows.stop, columns=names)
    if isinstance(where, Where):
        return table.read_where(
            where.condition, where.condvars, start=rows.start, stop=rows.stop, columns=names
        )
    span, numbers = range(len(table))[rows], np.asarray(where)
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "biu"):
        raise TypeError("where must be a condition, or a list of conditions, row numbers or booleans")
    if numbers.dtype == bool:
        if len(numbers) != len(span):
            raise ValueError(f"where has {len(numbers)} booleans for {len(span)} rows")
        numbers = span.start + np.flatnonzero(numbers)
    if ((numbers < span.start) | (numbers >= span.stop)).any():
        raise ValueError(f"The row numbers in where must be at least {span.start} and below {span.stop}")
    return table.read_coordinates(numbers.astype(np.int64), columns=names)
