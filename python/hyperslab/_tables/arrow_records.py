"""A batch of a column table as NumPy's records, without pyarrow."""

import json
import re
from decimal import Decimal
from typing import cast

import numpy as np

from .._args.dtypes import string_dtype, vlen_dtype
from .._args.types import Array
from .._args.values import from_columns
from .._native import ArrowColumn
from .column_metadata import PANDAS_NOTES, Meaning, Meanings

_NAME = re.compile(r"(\w+)(?:\(([^,)]+)(?:, (.*))?\))?")
_TIMES = {"Timestamp": "M", "Duration": "m", "Time32": "m", "Time64": "m"}


def to_records(batch: ArrowColumn) -> Array:
    """A null is NaN, NaT or None. If one is in a column that has none of these, the result is masked."""
    values, mask = _values(batch)
    return values if mask is None else np.ma.MaskedArray(values, mask)


def meanings_of(column: ArrowColumn, path: str = "") -> Meanings:
    """The zones of its times."""
    match column.contents():
        case "records", fields:
            parts = (meanings_of(part, f"{path}/{name}" if path else name) for name, _, part in fields)
            return {path: meaning for part in parts for path, meaning in part.items()}
        case ("coded", _, part) | ("lists", _, _, part):
            return meanings_of(part, path)
        case "values", kind, _ if kind.startswith("Timestamp"):
            return {path: Meaning(zone=(_parsed(kind)[2] or "").strip('"'))}
    return {}


def _parsed(kind: str) -> tuple[str, str, str | None]:
    name, first, second = cast("re.Match[str]", _NAME.fullmatch(kind)).groups()
    return name, first, second


def _values(column: ArrowColumn, is_complex: bool = False) -> tuple[Array, "Array | None"]:
    """The values, and a mask of their shape and fields if one is needed."""
    count, mask = len(column), None
    match column.contents():
        case "values", kind, memory:
            values = _plain(kind, memory)
        case "strings", is_text, items:
            values = np.fromiter(items, object, count).view(string_dtype("utf-8" if is_text else "ascii"))
        case "coded", codes, labels:
            known = _values(labels)[0]
            values = known[codes] if len(known) else np.zeros(count, known.dtype)
        case "lists", starts, size, items:
            values, mask = _values(items)
            if size is not None:
                shape = (count, size, *values.shape[1:])
                values, mask = values.reshape(shape), None if mask is None else mask.reshape(shape)
            else:
                whole = values if mask is None else np.ma.MaskedArray(values, mask)
                rows = np.split(whole, starts[1:-1])
                values, mask = np.fromiter(rows, object, count).view(vlen_dtype(values.dtype)), None
        case _, fields:
            # NumPy calls a field without a name after its place.
            names: list[str] = [name for name, _, _ in fields]
            unnamed = "f" + str(names.index("") if "" in names else 0)
            while unnamed in names:
                unnamed += "_"
            parts = {name or unnamed: _values(part, _is_complex(dict(notes))) for name, notes, part in fields}
            values = from_columns({name: part for name, (part, _) in parts.items()}, (count,))
            if is_complex:
                values = values.view(f"c{values.itemsize}")
            elif marked := {name: part for name, (_, part) in parts.items() if part is not None}:
                mask = np.ma.make_mask_none(values.shape, values.dtype)
                for name, part in marked.items():
                    cast(Array, mask)[name] = part
    if (nulls := column.nulls()) is None:
        return values, mask
    if values.dtype.kind in "fcMmO":
        values[nulls] = {"f": np.nan, "c": np.nan, "O": None}.get(values.dtype.kind, "NaT")
        return values, mask
    mask = np.ma.make_mask_none(values.shape, values.dtype) if mask is None else mask
    mask[nulls] = True
    return values, mask


def _is_complex(notes: dict[str, str]) -> bool:
    return bool(json.loads(notes.get(PANDAS_NOTES, "{}")).get("type") == "complex")


def _plain(kind: str, memory: Array) -> Array:
    name, first, second = _parsed(kind)
    if name in _TIMES or name.startswith("Date"):
        unit = {"Date32": "D", "Date64": "ms"}.get(name, first).replace("µ", "u")
        ticks = memory.view(np.int32 if name.endswith("32") else np.int64).astype(np.int64, copy=False)
        return ticks.view(f"{_TIMES.get(name, 'M')}8[{unit}]")
    if name.startswith("Decimal"):
        items, exponent = memory.view(f"V{int(name[7:]) // 8}").tolist(), -int(second or 0)
        decimals = (Decimal(f"{int.from_bytes(item, 'little', signed=True)}E{exponent}") for item in items)
        return np.fromiter(decimals, object, len(items))
    if name in ("FixedSizeBinary", "Interval"):
        return memory.view("V" + {"YearMonth": "4", "DayTime": "8", "MonthDayNano": "16"}.get(first, first))
    return memory.view(bool if name == "Boolean" else name.lower())
