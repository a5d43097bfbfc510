"""A column of a DataFrame as pandas' table format stores it."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._args.types import Array
from .fields import Field
from .values import Encoding, time_dtype


class Stored(NamedTuple):
    values: Array
    # What the attributes `_dtype`, `_meta` and `info` say of it.
    kind: str
    meta: str | None = None
    info: Mapping[str, object] = MappingProxyType({})


class Text(NamedTuple):
    """Each row's position among the different strings, or -1."""

    codes: Array
    strings: list[str]

    def encoded(self, missing: str | None, encoding: Encoding | None) -> Array:
        if missing in self.strings:
            raise ValueError(f"The table has {missing!r} for missing text, so it cannot hold that text")
        encode = str.encode if encoding is None else encoding.encode
        known = [*map(encode, self.strings), *([encode(missing or "")] if (self.codes < 0).any() else [])]
        if any(item.endswith(b"\0") for item in known):
            raise ValueError("pandas' format cannot hold text that ends in a NUL")
        return np.array(known, bytes)[self.codes]


def as_text(column: pd.Series | pd.Index) -> Text | None:
    if column.dtype != object and not isinstance(column.dtype, pd.StringDtype):
        return None
    codes, strings = pd.factorize(column)
    strings = strings.tolist()
    if not all(isinstance(item, str) for item in strings):
        raise TypeError("pandas' table format holds no objects but text")
    return Text(codes, strings)


def unused_mark(texts: Iterable[Iterable[str]]) -> str:
    """For missing text."""
    taken, mark = {text for some in texts for text in some if text.startswith("nan")}, "nan"
    while mark in taken:
        mark += "_"
    return mark


def stored(column: pd.Series | pd.Index) -> Stored:
    """Of anything but text."""
    dtype, values = column.dtype, column.array
    if isinstance(dtype, pd.CategoricalDtype):
        return Stored(values.codes, values.codes.dtype.name, "category", {"ordered": dtype.ordered})
    if isinstance(dtype, pd.PeriodDtype):
        return Stored(values.asi8, str(dtype))
    if isinstance(dtype, pd.DatetimeTZDtype):
        # As pandas does, so that it finds the same zone when it appends.
        name = getattr(dtype.tz, "key", None) or getattr(dtype.tz, "zone", None)
        is_named = (
            isinstance(column, pd.Series)
            and name not in (None, "UTC")
            and pd.DatetimeTZDtype(tz=name).tz == dtype.tz
        )
        return Stored(values.asi8, f"datetime64[{dtype.unit}]", None, {"tz": name if is_named else dtype.tz})
    if not isinstance(dtype, np.dtype) or dtype.kind not in "biufcMm":
        raise TypeError(f"pandas' table format cannot hold the type {dtype}; a column table can")
    plain = column.to_numpy()
    return Stored(plain.view(np.int64) if dtype.kind in "Mm" else plain, dtype.name)


def fitted(column: pd.Series | pd.Index, field: Field, dtype: np.dtype[np.generic]) -> Array:
    """The values to append to a field that holds `dtype` and no text."""
    if field.meta == "category":
        codes = pd.Index([] if field.categories is None else field.categories).get_indexer(column)
        if ((codes < 0) & np.asarray(column.notna())).any():
            raise ValueError("A value is not among the stored categories")
        return np.asarray(codes)
    own: Any = field.period_dtype or (
        time_dtype(field.kind) if field.kind.startswith(("datetime", "timedelta")) else dtype
    )
    if own.kind in "Mm" and column.dtype.kind == own.kind:
        if (getattr(column.dtype, "tz", None) is None) != (field.info.get("tz") is None):
            raise ValueError("Either these times or the table's have no zone")
        return np.asarray(column.array.as_unit(np.datetime_data(own)[0], round_ok=False).asi8)
    if column.dtype == own and field.kind != "date":
        return stored(column).values
    values = np.asarray(column)
    if (
        own.kind in "iuf"
        and field.kind != "date"
        and isinstance(column.dtype, np.dtype)
        and values.dtype.kind in "iuf"
    ):
        with np.errstate(invalid="ignore", over="ignore"):
            cast = values.astype(own)
            if (
                np.array_equal(cast.astype(values.dtype), values, equal_nan=True)
                and ((cast < 0) == (values < 0)).all()
            ):
                return cast
    raise TypeError(
        f"The table has {field.period_dtype or field.kind}, which cannot hold these {column.dtype} values"
    )
