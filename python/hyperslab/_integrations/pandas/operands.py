"""Turns a value in a `where` into what a table stores for it."""

import datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._args.types import DType
from .constructors import zone
from .fields import Field
from .values import is_time, time_dtype

_FALSE_WORDS = ("false", "f", "no", "n", "none", "0", "[]", "{}", "")
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class JustAbove(NamedTuple):
    """A value that the column cannot hold. It lies between this stored one and the next."""

    stored: int


def stored_value(field: Field, dtype: DType, value: Any) -> Any:
    """None for a missing value."""
    if value is None:
        raise TypeError(f"Cannot compare {field.name} with None")
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if field.meta == "category":
        code = category_code(field, value)
        return code if code >= 0 else JustAbove(-1)
    if is_time(field.kind):
        return _time(field, dtype, value)
    is_number = not isinstance(
        value, datetime.date | datetime.timedelta | pd.Period | np.datetime64 | np.timedelta64
    )
    match dtype.kind, value:
        case "b", str():
            return value.strip().lower() not in _FALSE_WORDS
        case "f", _ if is_number:
            return np.float64(value)
        case "i", datetime.date() if field.kind == "date" and not isinstance(value, datetime.datetime):
            return value.toordinal()
        case "i", str() if field.period_dtype is not None:
            return stored_value(field, dtype, pd.Period(value, field.period_dtype.freq))
        case "i", pd.Period() if field.period_dtype == pd.PeriodDtype(value.freq):
            return int(value.ordinal)
        case "b" | "i" | "u", _ if is_number:
            return _number(value)
        case "S" | "O", str():
            return field.encoding.encode(value)
        case "O", _ if is_number:
            return value
    raise TypeError(
        f"Cannot compare the {field.period_dtype or field.kind} column {field.name} with {value!r}"
    )


def category_code(field: Field, value: object) -> int:
    """-1 if it is no category."""
    return -1 if field.categories is None else int(pd.Index(field.categories).get_indexer([value])[0])


def _time(field: Field, dtype: DType, value: object) -> object:
    is_number = pd.api.types.is_integer(value) or pd.api.types.is_float(value)
    if field.kind.startswith("datetime"):
        time, tz = pd.Timestamp(str(value) if is_number else value), field.info.get("tz")
        if (is_number or isinstance(value, str)) and time.tzinfo is None and tz is not None:
            time = time.tz_localize(zone(tz))
    else:
        time = pd.Timedelta(value, "s") if is_number else pd.Timedelta(value)
    if time is pd.NaT:
        return None
    if dtype.kind in "Mm":
        return time.asm8
    nanoseconds = int(time.asm8.view(np.int64)) * _NANOSECONDS[time.unit]
    ticks, rest = divmod(nanoseconds, _NANOSECONDS[np.datetime_data(time_dtype(field.kind))[0]])
    return JustAbove(ticks) if rest else ticks


def _number(value: Any) -> int | float:
    try:
        exact = Decimal(value.item() if isinstance(value, np.generic) else value)
    except InvalidOperation:
        raise ValueError(f"Cannot compare an integer column with {value!r}") from None
    is_integer = exact.is_finite() and -(2**63) <= exact < 2**64 and exact == int(exact)
    return int(exact) if is_integer else float(exact)
