"""pandas' fixed format: an array for each axis, and one for each block of columns of one type.

A series has `index` and `values`. A frame has `axis0` (columns), `axis1` (rows), and `block<n>_items` and
`block<n>_values`. A MultiIndex is `<axis>_level<n>` and `<axis>_label<n>`. An array of objects is one
pickle. An empty array is a dummy element with its true `shape` and `value_type` in attributes.
"""

import math

import numpy as np
import pandas as pd

from ... import _native
from ..._args.types import Array
from ..._core import transfer
from ..._core.dataset import Dataset
from ..._core.extras import require
from ..._core.group import Group
from .objects import loads
from .pickles import Texts
from .values import (
    TEXT,
    ColumnValues,
    Encoding,
    Part,
    assemble,
    attribute,
    categorical,
    is_time,
    periods,
    time_index,
    typed,
)

_ALL = slice(None)


def read_series(group: Group, rows: slice) -> pd.Series:
    dataset = group["values"]
    values = _texts(dataset, rows) if _is_text(dataset) else _column(dataset, _array(dataset, rows))
    return pd.Series(values, _axis(group, "index", rows), name=attribute(group, "name"), copy=False)


def read_frame(group: Group, rows: slice) -> pd.DataFrame:
    labels, index = _axis(group, "axis0", _ALL), _axis(group, "axis1", rows)
    parts: list[Part] = []
    for number in range(attribute(group, "nblocks")):
        positions = labels.get_indexer(_axis(group, f"block{number}_items", _ALL)).tolist()
        parts += _parts(group[f"block{number}_values"], positions, rows)
    return assemble(parts, labels, index)


def _parts(block: Dataset, positions: list[int], rows: slice) -> list[Part]:
    if _is_text(block):
        return [Part(positions, _texts(block, rows))]
    kind = attribute(block, "value_type")
    if attribute(block, "transposed") or (kind and block.ndim == 1):
        columns = np.atleast_2d(_array(block, rows).T)
    else:
        columns = np.atleast_2d(_array(block, _ALL))[:, rows]
    if not kind and columns.dtype != object:
        return [Part(positions, typed(columns.T, ""))]
    return [Part([at], _column(block, column)) for at, column in zip(positions, columns, strict=True)]


def _is_text(dataset: Dataset) -> bool:
    return bool(dataset.dtype == object and attribute(dataset, "value_type") in ("str", "string"))


def _texts(dataset: Dataset, rows: slice) -> ColumnValues:
    dtype = pd.api.types.pandas_dtype(attribute(dataset, "value_type"))
    is_arrow = getattr(dtype, "storage", None) == "pyarrow"
    texts = loads(dataset[0].tobytes(), pack_texts=is_arrow)
    if not isinstance(texts, Texts):
        return pd.array(np.ravel(texts)[rows], dtype=dtype)
    arrow = require("pyarrow", "tables", "This text")
    buffers = [arrow.py_buffer(each) for each in (texts.present, texts.offsets, texts.utf8)]
    return dtype.__from_arrow__(arrow.Array.from_buffers(arrow.large_string(), texts.count, buffers)[rows])


def _array(dataset: Dataset, rows: slice) -> Array:
    shape = attribute(dataset, "shape")
    if shape is not None and math.prod(shape) == 0:
        kind = attribute(dataset, "value_type")
        return np.empty(shape, np.int64 if is_time(kind) or kind.startswith("period") else kind)
    if dataset.dtype == object:
        return np.asarray(loads(dataset[0].tobytes()))[rows]
    values: Array = transfer.read(dataset._node.with_whole_strings(), rows)
    # Only the stored type tells PyTables' booleans from bytes.
    return values.astype(_native.row_dtype(dataset._node, None), copy=False)


def _column(dataset: Dataset, values: Array) -> ColumnValues:
    if values.dtype == object:
        return values
    return typed(values, attribute(dataset, "value_type") or "", attribute(dataset, "tz"))


def _axis(group: Group, name: str, rows: slice) -> pd.Index:
    if attribute(group, f"{name}_variety") != "multi":
        return _index(group, name, rows)
    numbers = range(attribute(group, f"{name}_nlevels"))
    levels = [_index(group, f"{name}_level{number}", _ALL) for number in numbers]
    codes = [_array(group[f"{name}_label{number}"], rows) for number in numbers]
    return pd.MultiIndex(levels, codes, names=[level.name for level in levels])


def _index(group: Group, name: str, rows: slice) -> pd.Index:
    dataset = group[name]
    values, kind, freq = _array(dataset, rows), attribute(dataset, "kind"), attribute(dataset, "freq")
    if kind == "category":
        categories = _axis(group, f"{name}_categories", _ALL)
        index = pd.Index(categorical(values, categories, attribute(dataset, "ordered")))
    elif kind == "string":
        index = pd.Index(Encoding(group).decode(values, attribute(dataset, "nan_rep", "nan") or None), TEXT)
    elif kind == "object":
        index = pd.Index(values, object, tupleize_cols=False)
    elif attribute(dataset, "index_class") == "period":
        index = periods(values, freq)
    elif is_time(kind):
        index = time_index(values, kind, attribute(dataset, "tz"), freq)
    elif kind in ("integer", "float", "bool", "date"):
        index = pd.Index(typed(values, kind))
    else:
        raise ValueError(f"{dataset.name} is an index of the unknown kind {kind!r}")
    index.name = attribute(dataset, "name")
    return index
