"""pandas' table format: a group whose dataset `table` has a field for the index, one for each data column
and one for each block of other columns. A MultiIndex is stored as data columns, named in `levels`.
"""

import re
from collections.abc import Hashable

import pandas as pd

from ..._args.types import DType
from ..._core.group import Group
from ..._tables import ColumnTable, Table, column_metadata
from ..._tables.column_metadata import PLAIN, Meaning
from ..._tables.dataframes import to_column
from .fields import Field, PlainField
from .selection import Layout, Request, matching_rows, parsed, select
from .values import Encoding, attribute


def read_table(group: Group, request: Request) -> pd.DataFrame | pd.Series:
    table, info = group["table"], attribute(group, "info") or {}
    (axis, index_name), *others = attribute(group, "index_cols")
    if axis != 0 or others:
        raise ValueError(f"{group.name} is a transposed table or a panel, which read_hdf does not support")
    index = stored_field(group, index_name, info, is_index=True)
    fields = [stored_field(group, name, info) for name in attribute(group, "values_cols")]
    data_columns = attribute(group, "data_columns") or []
    searchable = {
        field.name: field for field in [index, *fields] if field is index or field.name in data_columns
    }
    levels = attribute(group, "levels")
    levels = levels if isinstance(levels, list) else []
    labels = _labels(attribute(group, "non_index_axes")[0][1], info.get(1, {}))
    frame = select(table, Layout(index, fields, searchable, labels, levels), request)
    if levels:
        frame = frame.set_index(levels)
    if attribute(group, "pandas_type") == "series_table":
        series = frame.iloc[:, 0]
        return series.rename(None) if series.name == "values" else series
    if levels:
        frame.index.names = [None if re.fullmatch(r"level_\d+", str(name)) else name for name in levels]
    return frame


def read_plain_table(table: Table, request: Request) -> pd.DataFrame:
    """A table that pandas did not write: every field is a data column, and rows are numbered from 0."""
    encoding, dtype = Encoding(table), table.read(0, 0).dtype
    if nested := [name for name in table.colnames if dtype[name].names or dtype[name].shape]:
        raise ValueError(f"{table.name} has nested or array columns, {nested}; use its to_pandas()")
    known = column_metadata.load(table)
    fields = {
        name: _plain_field(name, dtype[name], encoding, known.get(name, PLAIN)) for name in table.colnames
    }
    return select(table, Layout(None, list(fields.values()), fields, pd.Index(table.colnames), []), request)


def read_column_table(table: ColumnTable, request: Request) -> pd.DataFrame:
    """Every column is a data column, and so is each level of the index."""
    empty, dtype, meanings = table._plain_frame(range(0), None), table.dtype, table._meanings()
    index, fields = table._index_names(), {}
    for name, column in empty.items():
        categories = getattr(column.dtype, "categories", None)
        zone = meanings.get(name, PLAIN).zone
        info: dict[str, object] = {"tz": zone or None, "ordered": getattr(column.dtype, "ordered", False)}
        kind = str(column.dtype) if isinstance(column.dtype, pd.PeriodDtype) else dtype[name].name
        fields[name] = PlainField(name, [name], kind, Encoding(table), info, categories=categories)
    searchable = ({"index": fields[index[0]]} if len(index) == 1 else {}) | fields
    where = parsed(table, searchable, request)
    names = table.colnames if request.columns is None else dict.fromkeys(map(str, request.columns))
    keeps = getattr(where, "keeps", lambda _: True)
    names = [name for name in names if name in fields and name not in index and keeps(name)]
    frame = table._frame(
        matching_rows(table, where, request.rows), names or (None if index else table.colnames[:1])
    )
    return frame if names else frame.iloc[:, :0]


def _plain_field(name: str, dtype: DType, encoding: Encoding, meaning: Meaning) -> Field:
    info: dict[str, object] = {"tz": meaning.zone or None, "ordered": meaning.ordered}
    categories = None
    if meaning.categories is not None:
        categories = pd.Categorical(to_column(name, meaning.category_values(), meaning)).categories
    return PlainField(name, [name], dtype.name, encoding, info, categories=categories, meaning=meaning)


def stored_field(
    group: Group, name: str, info: dict[object, dict[str, object]], is_index: bool = False
) -> Field:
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


def _labels(labels: list[Hashable], info: dict[str, object]) -> pd.Index:
    index = pd.MultiIndex.from_tuples(labels) if info.get("type") == "MultiIndex" else pd.Index(labels)
    return index if info.get("names") is None else index.set_names(info["names"])
