"""Turns a value in a `where` into what a table stores for it."""

import datetime
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd

from .._aliases import DType
from .fields import Field
from .values import is_time, time_dtype

_FALSE_WORDS = ("false", "f", "no", "n", "none", "0", "[]", "{}", "")
# No row has this code; -1 is a missing value.
_NO_CATEGORY = -2


def stored_value(field: Field, dtype: DType, value: Any, is_order: bool) -> Any:
    if value is None:
        raise TypeError(f"Cannot compare {field.name} with None")
    if field.meta == "category":
        return _code(field, value, is_order)
    if is_time(field.kind):
        return _ticks(field.kind, value)
    match dtype.kind, value:
        case "b", str():
            return value.strip().lower() not in _FALSE_WORDS
        case "b", _:
            return bool(value)
        case "f", _:
            return np.float64(value)
        case "i", datetime.date() if field.kind == "date" and not isinstance(value, datetime.datetime):
            return value.toordinal()
        case "i", pd.Period() if field.period_dtype == pd.PeriodDtype(value.freq):
            return int(value.ordinal)
        case "i" | "u", _ if not isinstance(
            value, datetime.date | pd.Period | np.datetime64 | np.timedelta64
        ):
            return _number(value)
        case "S", str():
            return field.encoding.encode(value)
    raise TypeError(
        f"Cannot compare the {field.period_dtype or field.kind} column {field.name} with {value!r}"
    )


def _code(field: Field, value: Any, is_order: bool) -> int:
    if is_order and not field.info.get("ordered"):
        raise TypeError(f"The categories of {field.name} have no order: use == or !=")
    code = -1 if field.categories is None else int(pd.Index(field.categories).get_indexer([value])[0])
    if code < 0 and is_order:
        raise TypeError(f"{value!r} is not a category of {field.name}")
    return code if code >= 0 else _NO_CATEGORY


def _ticks(kind: str, value: Any) -> int:
    is_number = pd.api.types.is_integer(value) or pd.api.types.is_float(value)
    if kind.startswith("datetime"):
        time = pd.Timestamp(str(value) if is_number else value)
    else:
        time = pd.Timedelta(value, "s") if is_number else pd.Timedelta(value)
    return int(time.as_unit(np.datetime_data(time_dtype(kind))[0]).asm8.view(np.int64))


def _number(value: Any) -> int | float:
    try:
        exact = Decimal(value.item() if isinstance(value, np.generic) else value)
    except InvalidOperation:
        raise ValueError(f"Cannot compare an integer column with {value!r}") from None
    is_integer = exact.is_finite() and -(2**63) <= exact < 2**64 and exact == int(exact)
    return int(exact) if is_integer else float(exact)
