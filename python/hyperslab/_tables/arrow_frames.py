"""A DataFrame as an Arrow table, and back exactly.

What Arrow's type does not say of a column is noted in its field's metadata, as JSON.
"""

import datetime
import itertools
import json
import numbers
from collections.abc import Collection, Hashable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_object_dtype

from .._args.types import Array
from .._args.zones import ZONE_NAME, zone_name
from .arrow_types import Values, whole, without_views
from .column_metadata import FROM_NUMPY, PANDAS_NOTES, PANDAS_TYPE, naming, notes_of

Notes = dict[str, Any]
_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
_OBJECT = np.dtype(object)
_MISSING = {"nan": np.nan, "NaT": pd.NaT, "<NA>": pd.NA}
# The objects of one column must be of one of these. A subclass comes before its base.
_FAMILIES = (
    *(str, bytes, (bool, np.bool_), Decimal, (datetime.timedelta, np.timedelta64), numbers.Real),
    *((datetime.datetime, np.datetime64), datetime.date, datetime.time, (list, tuple, np.ndarray), dict),
)


def from_frame(data: pd.DataFrame | pd.Series) -> pa.Table:
    """The index comes first, even the default one: whether that is needed depends on the table."""
    frame = data.to_frame() if isinstance(data, pd.Series) else data
    names = [str(label) for label in frame.columns]
    if len(set(names)) < len(names):
        raise ValueError("Two columns have the same name")
    columns = []
    for level, label in enumerate(frame.index.names):
        values, is_only = frame.index.get_level_values(level), frame.index.nlevels == 1
        name = "index" if is_only and "index" not in names else f"level_{level}"
        name = name if label is None else str(label)
        while name in names:
            name += "_"
        names.insert(level, name)
        notes = {"index": level, "label": _as_json(label)}
        notes |= (
            {"freq": freq}
            if isinstance(values, pd.DatetimeIndex | pd.TimedeltaIndex) and (freq := values.freqstr)
            else {}
        )
        columns.append(from_column(name, values, notes))
    for name, (label, series) in zip(names[len(columns) :], frame.items(), strict=True):
        columns.append(
            from_column(name, series, {} if isinstance(label, str) else {"label": _as_json(label)})
        )
    labels = {"names": _as_json(tuple(frame.columns.names)), "object": is_object_dtype(frame.columns)}
    is_usual = labels == {"names": [None], "object": is_object_dtype(pd.Index(["a"]))}
    schema = pa.schema(
        [field for field, _ in columns], None if is_usual else {PANDAS_NOTES: json.dumps(labels)}
    )
    return pa.Table.from_arrays([array for _, array in columns], schema=schema)


def from_column(name: str, column: object, more: Notes) -> tuple[pa.Field, Values]:
    """Of a Series, an Index, one of pandas' arrays, or a list of its periods or intervals."""
    dtype = getattr(column, "dtype", None)
    with naming(name):
        series = pd.Series(column, dtype=object if dtype == _OBJECT else None, copy=False)
        array, notes = _from_series(series)
    metadata = {PANDAS_NOTES: json.dumps(notes | more)} if notes or more else {}
    if isinstance(series.dtype, np.dtype | pd.DatetimeTZDtype) and series.dtype.kind in "fMm":
        metadata[FROM_NUMPY] = ""
    return pa.field(name, array.type, metadata=metadata or None), array


def from_objects(items: list[object]) -> Values:
    return _from_objects(_objects(items))[0]


def _as_json(label: object) -> object:
    if isinstance(label, tuple):
        return list(map(_as_json, label))
    if isinstance(label, pd.Timestamp):
        return {"time": label.isoformat(), "unit": label.unit, "zone": label.tz and zone_name(label.tz)}
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float | None) else str(label)


def _as_label(stored: object) -> Any:
    if isinstance(stored, dict):
        time = pd.Timestamp(stored["time"]).as_unit(stored["unit"])
        return time.tz_convert(_checked_zone(stored["zone"])) if stored["zone"] else time
    return tuple(map(_as_label, stored)) if isinstance(stored, list) else stored


def _checked_zone(name: str) -> str:
    if not ZONE_NAME.fullmatch(name):
        raise ValueError(f"{name!r} is not the name of a time zone")
    return name


def _from_series(series: pd.Series) -> tuple[Values, Notes]:
    dtype, values = series.dtype, series.array
    if isinstance(dtype, pd.CategoricalDtype):
        labels, notes = _from_series(pd.Series(dtype.categories, dtype=dtype.categories.dtype))
        codes = pa.array(values.codes, mask=values.codes < 0)
        return pa.DictionaryArray.from_arrays(codes, whole(labels), ordered=bool(dtype.ordered)), {
            "categories": notes
        } if notes else {}
    if isinstance(dtype, pd.ArrowDtype):
        return pa.array(values), {"type": "arrow"}
    if isinstance(dtype, pd.StringDtype):
        notes = {"type": "string" if dtype.na_value is pd.NA else "str", "storage": dtype.storage}
        return pa.array(values).cast(pa.large_string()), notes
    if isinstance(values, _MASKED):
        return pa.array(values), {"type": str(dtype)}
    if isinstance(dtype, pd.PeriodDtype):
        return pa.array(values.asi8, mask=values.isna()), {"type": str(dtype)}
    if isinstance(dtype, pd.IntervalDtype):
        ends = [_from_series(pd.Series(end))[0] for end in (values.left, values.right)]
        pairs = pa.StructArray.from_arrays(ends, ["left", "right"], mask=pa.array(values.isna()))
        return pairs, {"type": "interval", "closed": dtype.closed}
    if isinstance(dtype, pd.DatetimeTZDtype):
        utc = pa.array(values.tz_convert("UTC").tz_localize(None).to_numpy())
        return utc.view(pa.timestamp(dtype.unit, zone_name(dtype.tz))), {}
    if dtype == _OBJECT:
        return _from_objects(series)
    plain = series.to_numpy()
    if plain.dtype.kind == "c":
        return pa.StructArray.from_arrays([plain.real, plain.imag], ["r", "i"]), {"type": "complex"}
    if plain.dtype.hasobject:
        raise TypeError(f"A table cannot hold the type {dtype}")
    return pa.array(plain.astype(plain.dtype.newbyteorder("="), copy=False)), {}


def _from_objects(series: pd.Series) -> tuple[Values, Notes]:
    values, missing = series.to_numpy(), series.isna().to_numpy()
    classes = set(map(type, values[~missing]))
    if classes in ({pd.Period}, {pd.Interval}):
        spans = pd.Series(pd.array(_with_none(values, missing)))
        if spans.dtype != _OBJECT:
            return _from_series(spans)
    families = {next((family for family in _FAMILIES if issubclass(it, family)), None) for it in classes}
    if None in families or len(families) > 1:
        raise TypeError(
            f"A column cannot hold these objects: {', '.join(sorted(it.__name__ for it in classes))}"
        )
    notes: Notes = {"type": "arrays" if np.ndarray in classes else "object"}
    if missing.any() and (mark := str(values[missing.argmax()])) in _MISSING:
        notes["missing"] = mark
    if classes & {pd.Timestamp, pd.Timedelta, np.datetime64, np.timedelta64}:
        # Arrow would cut them to microseconds.
        times = pd.Series(values[~missing]).infer_objects()
        if times.dtype == _OBJECT:
            raise TypeError("The times of a column must all be in one zone")
        return _from_series(times.set_axis(np.flatnonzero(~missing)).reindex(range(len(values))))[0], notes
    if len({time.tzinfo is None for time in values[~missing]} if classes & {datetime.datetime} else ()) > 1:
        raise TypeError("Some of the times have a zone, and some have none")
    if classes & {datetime.time} and any(time.tzinfo for time in values[~missing]):
        raise TypeError("A time of day cannot have a zone")
    if dict in families and len(set(map(frozenset, values[~missing]))) > 1:
        raise TypeError("The dicts of a column must all have the same keys")
    array = pa.array(values, mask=missing, from_pandas=False)
    if np.ndarray not in classes and pa.types.is_nested(array.type) and _has_times(array.type):
        return _with_exact_times(values, missing, array), notes
    # Later rows may need more room than these.
    if pa.types.is_decimal128(array.type):
        return array.cast(pa.decimal128(38, array.type.scale)), notes
    roomy = {pa.null(): pa.large_string(), pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
    return array.cast(roomy.get(array.type, array.type)), notes


def _with_none(values: Array, missing: Array) -> list[Any]:
    return list(np.where(missing, np.array(None), values))


def _has_times(kind: pa.DataType) -> bool:
    parts = (kind.field(number).type for number in range(kind.num_fields))
    return pa.types.is_temporal(kind) or any(map(_has_times, parts))


def _with_exact_times(values: Array, missing: Array, array: pa.Array) -> pa.Array:
    """Makes the parts of lists or dicts anew, as Arrow has cut their times to microseconds or to days."""

    def part(items: list[object], old: pa.Array) -> pa.Array:
        return whole(from_objects(items)) if _has_times(old.type) else old

    if pa.types.is_list(array.type):
        items = part(list(itertools.chain.from_iterable(values[~missing])), array.values)
        return pa.ListArray.from_arrays(array.offsets, items, mask=pa.array(missing))
    names, rows = array.type.names, _with_none(values, missing)
    parts = [part([row and row[name] for row in rows], array.field(name)) for name in names]
    return pa.StructArray.from_arrays(parts, names, mask=pa.array(missing))


def to_frame(table: pa.Table, index: Collection[str], *, with_labels: bool = True) -> pd.DataFrame:
    """The columns named in `index` become the index."""
    columns, labels, levels = [], [], []
    for field, array in zip(table.schema, table.columns, strict=True):
        with naming(field.name):
            notes = notes_of(field)
            values = _to_series(array, notes)
            label = _as_label(notes.get("label", field.name))
        if field.name in index:
            levels.append((notes["index"], _as_index(values, label, notes.get("freq"))))
        else:
            columns.append(values)
            labels.append(label if with_labels and "index" not in notes else field.name)
    frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(table)), copy=False)
    notes = notes_of(table.schema) if with_labels else {}
    names = list(map(_as_label, notes.get("names", [None])))
    if len(names) > 1 and labels and all(isinstance(it, tuple) and len(it) == len(names) for it in labels):
        frame.columns = pd.MultiIndex.from_tuples(labels, names=names)
    else:
        frame.columns = pd.Index(
            labels, object if notes.get("object") else None, name=names[0], tupleize_cols=False
        )
    if levels:
        ordered = [level for _, level in sorted(levels, key=lambda pair: pair[0])]
        frame.index = ordered[0] if len(ordered) == 1 else pd.MultiIndex.from_arrays(ordered)
    return frame


def _as_index(values: pd.Series, label: Hashable, freq: str | None) -> pd.Index:
    index = pd.Index(values, dtype=values.dtype, tupleize_cols=False).rename(label)
    if freq is not None:
        # These rows may not have it.
        with suppress(ValueError):
            index = type(index)(index, freq=freq)
    return index


def _objects(items: list[object]) -> pd.Series:
    return pd.Series(np.fromiter(items, object, len(items)), dtype=object, copy=False)


def _to_series(array: pa.ChunkedArray, notes: Notes) -> pd.Series:
    kind, named = array.type, notes.get("type", "")
    _checked_zone(getattr(kind, "tz", None) or "UTC")
    if named == "arrow":
        return pd.Series(pd.arrays.ArrowExtensionArray(array), copy=False)
    if pa.types.is_dictionary(kind):
        chunks = array.chunks or [pa.array([], kind)]
        # A table's categories only ever grow, so the last batch has all.
        labels = _to_series(pa.chunked_array([chunks[-1].dictionary]), notes.get("categories", {}))
        codes = np.concatenate([chunk.indices.cast(pa.int32()).fill_null(-1).to_numpy() for chunk in chunks])
        return pd.Series(
            pd.Categorical.from_codes(codes, pd.Index(labels, dtype=labels.dtype), kind.ordered), copy=False
        )
    if named in ("str", "string"):
        # pandas before 2.3 has no text whose missing value is NaN.
        with suppress(TypeError):
            dtype = pd.StringDtype(notes["storage"], *([np.nan] if named == "str" else []))
            return pd.Series(dtype.__from_arrow__(array), copy=False)
    if named == "object":
        is_text = pa.types.is_large_string(kind) or pa.types.is_large_binary(kind)
        series = _objects(array.to_numpy().tolist() if is_text else array.to_pylist())
        if "missing" in notes:
            series[array.is_null().to_numpy()] = _MISSING[notes["missing"]]
        return series
    if named.startswith("period["):
        ordinals = np.array(array.fill_null(pd.NaT.value).to_numpy())
        return pd.Series(
            pd.arrays.PeriodArray(ordinals, pd.PeriodDtype.construct_from_string(named)), copy=False
        )
    if named == "interval":
        left, right = (_to_series(part, {}) for part in array.flatten())
        if array.null_count and left.dtype.kind in "iu":
            left, right = left.astype(float), right.astype(float)
        return pd.Series(pd.arrays.IntervalArray.from_arrays(left, right, notes["closed"]), copy=False)
    if named == "complex":
        real, imaginary = (part.to_numpy() for part in array.flatten())
        return pd.Series(np.column_stack([real, imaginary]).view(f"c{2 * real.itemsize}")[:, 0], copy=False)
    if array.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        named = nullable_type(np.dtype(kind.to_pandas_dtype()))
    if PANDAS_TYPE.fullmatch(named):
        dtype = pd.api.types.pandas_dtype(named)
        values = np.array(array.fill_null(pa.scalar(False).cast(kind)).to_numpy(), dtype.numpy_dtype)
        return pd.Series(
            dtype.construct_array_type()(values, np.array(array.is_null().to_numpy())), copy=False
        )
    if pa.types.is_nested(kind):
        # In two steps, as categories that are views cannot be looked up.
        array = array.cast(without_views(kind)).cast(without_views(kind, keeps_codes=False))
    series = array.to_pandas(integer_object_nulls=True).rename(None)
    if zone := getattr(kind, "tz", None):
        # pandas' own object for that zone, which pyarrow may not have chosen.
        series = series.dt.tz_convert(zone)
    # Without a copy, the values would be Arrow's, which cannot be changed.
    return (
        series.copy()
        if array.num_chunks == 1 and not array.null_count and series.dtype.kind in "iufMm"
        else series
    )


def nullable_type(dtype: np.dtype[Any]) -> str:
    """pandas' name for integers or booleans that may be missing."""
    return "boolean" if dtype.kind == "b" else dtype.name.title().replace("Uint", "UInt")
