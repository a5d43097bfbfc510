"""Writes pandas' table format, which `table.py` describes."""

import pickle
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._args.dtypes import string_dtype
from ..._args.types import Array, DType
from ..._core.group import Group
from ..._core.object import HLObject, copy_attributes
from ..._tables import Table
from ..._tables.column_metadata import naming
from . import stored_columns
from .stored_columns import Stored, as_text
from .table import stored_field
from .values import attribute

# Records are put together in batches that stay in the processor's cache.
_BATCH_BYTES = 1 << 20
_INDEX_KINDS = {"b": "bool", "i": "integer", "u": "integer", "f": "float"}
# By a field's name, the values of its columns. A block has a list of them, and any other field one.
Fields = dict[str, Array | list[Array]]


def _set(item: HLObject, attributes: Mapping[str, object]) -> None:
    """As PyTables does: text has a fixed length, and what is neither that nor a number is a pickle."""
    for name, value in attributes.items():
        if isinstance(value, str):
            item.attrs.create(name, value.encode(), dtype=string_dtype("utf-8", len(value.encode())))
        else:
            item.attrs[name] = value if isinstance(value, int) else np.bytes_(pickle.dumps(value, 0))


def _flat(value: pd.DataFrame | pd.Series) -> tuple[pd.DataFrame, list[Hashable]]:
    """A frame with a plain index, and the labels of the columns that a MultiIndex has become."""
    frame = (
        value.to_frame("values" if value.name is None else value.name)
        if isinstance(value, pd.Series)
        else value
    )
    levels: list[Hashable] = []
    if isinstance(frame.index, pd.MultiIndex):
        levels = [f"level_{at}" if name is None else name for at, name in enumerate(frame.index.names)]
        frame = frame.reset_index(names=levels)
    if not frame.columns.is_unique or frame.columns.empty:
        raise ValueError("A frame needs at least one column, and no two with the same name")
    return frame, levels


def create(
    parent: Group,
    value: pd.DataFrame | pd.Series,
    data_columns: Sequence[str] | bool | None,
    options: dict[str, Any],
) -> Group:
    """A group without a name."""
    (frame, levels), is_series = _flat(value), isinstance(value, pd.Series)
    chosen = (
        frame.columns
        if data_columns is True or is_series
        else [data_columns]
        if isinstance(data_columns, str)
        else data_columns or []
    )
    searchable = list(dict.fromkeys([*reversed(levels), *chosen]))
    for label in searchable:
        if label not in frame.columns or not isinstance(label, str) or label == "index" or "/" in label:
            raise ValueError(
                f"A data column must be a column whose name is text, is not 'index' and has no '/': {label!r}"
            )
    columns, mark = _stored(frame)
    # pandas appends only to the blocks that it would make itself.
    blocks: dict[object, list[Hashable]] = {}
    for label, dtype in frame.dtypes.items():
        if label not in searchable:
            blocks.setdefault(dtype if isinstance(dtype, np.dtype) else (label,), []).append(label)
    labels = {f"values_block_{at}": some for at, some in enumerate(blocks.values())} | {
        str(it): [it] for it in searchable
    }
    index = columns[_INDEX]
    fields: Fields = {"index": index.values}
    fields |= {
        name: columns[name].values if name in searchable else [columns[it].values for it in some]
        for name, some in labels.items()
    }

    group = parent.create_group(None)
    table = group.create_table("table", _record_type(fields), expectedrows=max(len(frame), 10_000), **options)
    table._append(_records(fields, table._row_dtype()))
    _set(table, _index_attributes(frame.index, index, mark))
    info: dict[object, object] = {
        1: {"names": list(frame.columns.names), "type": type(frame.columns).__name__}
    }
    named = {"index_name": frame.index.name, "freq": getattr(frame.index, "freq", None)}
    info["index"] = dict(index.info) | {key: value for key, value in named.items() if value is not None}
    for name, some in labels.items():
        first, dtype = columns[some[0]], table.dtype[name].base
        _set(
            table,
            {
                f"{name}_kind": some,
                f"{name}_dtype": dtype.name if dtype.kind == "S" else first.kind,
                f"{name}_meta": first.meta,
            },
        )
        info[name] = dict(first.info)
        if first.meta == "category":
            categories = frame[some[0]].cat.categories
            group[f"meta/{name}/meta"] = create(
                group, pd.Series(categories, dtype=categories.dtype).rename(None), None, {}
            )
    shape = "series" if is_series else "frame"
    _set(
        group,
        {"CLASS": "GROUP", "VERSION": "1.0", "pandas_version": "0.15.2", "pandas_type": f"{shape}_table"},
    )
    _set(group, {"table_type": f"appendable_{'multi' if levels else ''}{shape}", "levels": levels or 1})
    _set(
        group,
        {"index_cols": [(0, "index")], "values_cols": list(labels), "data_columns": searchable, "info": info},
    )
    _set(
        group,
        {
            "non_index_axes": [(1, frame.columns.tolist())],
            "nan_rep": mark,
            "encoding": "UTF-8",
            "errors": "strict",
        },
    )
    return group


_INDEX = object()


def _stored(frame: pd.DataFrame) -> tuple[dict[Hashable, Stored], str]:
    """The columns and the index, and what stands for missing text in them."""
    given, texts, columns = {_INDEX: frame.index, **dict(frame.items())}, {}, {}
    for label, column in given.items():
        with naming("index" if label is _INDEX else str(label)):
            if (text := as_text(column)) is None:
                columns[label] = stored_columns.stored(column)
            else:
                texts[label] = text
    mark = stored_columns.unused_mark(text.strings for text in texts.values())
    for label, text in texts.items():
        with naming("index" if label is _INDEX else str(label)):
            dtype = given[label].dtype
            columns[label] = Stored(
                text.encoded(mark, None), "string", str(dtype) if isinstance(dtype, pd.StringDtype) else None
            )
    return columns, mark


def _index_attributes(index: pd.Index, stored: Stored, mark: str) -> dict[str, object]:
    if stored.meta == "category" or index.dtype.kind == "c":
        raise TypeError(f"pandas' table format cannot hold an index of {index.dtype}; a column table can")
    kind = "integer" if isinstance(index, pd.PeriodIndex) else _INDEX_KINDS.get(index.dtype.kind, stored.kind)
    return {"index_kind": kind} | ({"index_nan_rep": mark} if kind == "string" else {})


def _record_type(fields: Fields, least: DType | None = None) -> DType:
    """With `least`, it is that type, with room for longer text."""
    parts = []
    for name, values in fields.items():
        dtype = np.result_type(*values) if isinstance(values, list) else values.dtype
        if least is not None:
            dtype = np.result_type(dtype, least[name].base) if dtype.kind == "S" else least[name].base
        parts.append((name, dtype, (len(values),) if isinstance(values, list) else ()))
    return np.dtype(parts)


def _records(fields: Fields, dtype: DType) -> Iterator[Array]:
    count, step = len(fields["index"]), max(1024, _BATCH_BYTES // dtype.itemsize)
    for first in range(0, count, 16 * step):
        records = np.empty(min(16 * step, count - first), dtype)
        for start in range(0, len(records), step):
            part, rows = records[start : start + step], slice(first + start, first + start + step)
            for name, values in fields.items():
                for target, column in (
                    zip(part[name].T, values, strict=True)
                    if isinstance(values, list)
                    else [(part[name], values)]
                ):
                    target[...] = column[rows]
        yield records


def append(group: Group, value: pd.DataFrame | pd.Series) -> None:
    """The file is locked."""
    if attribute(group, "pandas_type") not in ("frame_table", "series_table") or attribute(
        group, "index_cols"
    ) != [(0, "index")]:
        raise ValueError(
            f"{group.name} is not a frame or a series in pandas' table format, so nothing can be appended"
        )
    (frame, _), table, info = _flat(value), group["table"], attribute(group, "info") or {}
    labels, dtype = attribute(group, "non_index_axes")[0][1], table._row_dtype()
    if set(labels) != set(frame.columns):
        raise ValueError(f"The rows have the columns {list(frame.columns)}, and {group.name} has {labels}")
    fields: Fields = {}
    marks: dict[str, object] = {}
    for name in dtype.names:
        field = stored_field(group, name, info, is_index=name == "index")
        columns = {name: frame.index} if name == "index" else {label: frame[label] for label in field.labels}
        arrays, mark = [], field.missing_text
        for label, column in columns.items():
            with naming(str(label)):
                if dtype[name].base.kind != "S":
                    arrays.append(stored_columns.fitted(column, field, dtype[name].base))
                elif (text := as_text(column)) is None:
                    raise TypeError(f"The table has text, not {column.dtype}")
                else:
                    if mark is None and (text.codes < 0).any():
                        # Since pandas 3.1, a column gets its mark with its first missing value.
                        old = field.encoding.decode(np.unique(table.col(name)), None)
                        others = (it.dropna().astype(str) for it in columns.values())
                        mark = marks[f"{name}_nan_rep"] = stored_columns.unused_mark([old, *others])
                    arrays.append(text.encoded(mark, field.encoding))
        fields[name] = arrays if dtype[name].shape else arrays[0]
    wide = _record_type(fields, dtype)
    target = table if wide.itemsize == dtype.itemsize else _widened(group, table, wide)
    target._append_whole(_Batches(_records(fields, target._row_dtype())))
    _set(target, marks)
    if target != table:
        del group["table"]
        group["table"] = target
    # That of periods is their type.
    freq = None if isinstance(frame.index, pd.PeriodIndex) else info.get("index", {}).get("freq")
    if freq is not None and freq != getattr(frame.index, "freq", None):
        _set(group, {"info": info | {"index": info["index"] | {"freq": None}}})


class _Batches:
    """What a table takes for another table."""

    def __init__(self, batches: Iterator[Array]) -> None:
        self._batches = lambda: batches


def _widened(group: Group, table: Table, dtype: DType) -> Table:
    """A copy without a name, which has room for longer text."""
    keywords = {
        "compression": table.compression,
        "compression_opts": table.compression_opts,
        "shuffle": table.shuffle,
    }
    copy: Table = group.create_table(None, dtype, table, expectedrows=max(len(table), 10_000), **keywords)
    copy_attributes(table, copy, list(copy.attrs))
    _set(
        copy,
        {
            f"{name}_dtype": dtype[name].base.name
            for name in (dtype.names or ())[1:]
            if dtype[name].base.kind == "S"
        },
    )
    return copy
