"""Conditions on stored values that give the rows which a comparison gives in memory."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from ..._args.types import DType
from ..._tables.columns import quoted
from .fields import Field
from .operands import JustAbove, category_code, stored_value
from .values import is_time

_EXACT_IN_FLOAT = 2.0**53


class Column:
    """`variable` gives a value a name in the condition."""

    def __init__(self, field: Field, dtype: DType, variable: Callable[[object], str]) -> None:
        self._field = field
        self._dtype = dtype
        self._variable = variable
        self._name = quoted(field.name)

    def compare(self, symbol: str, value: object) -> str:
        """A missing value, on either side, passes only `!=`."""
        field, subject = self._field, self._name
        if symbol == "!=":
            return f"(not {self.compare('==', value)})"
        stored = stored_value(field, self._dtype, value)
        if stored is None:
            return "False"
        if symbol != "==" and (field.meta == "category" or field.categories is not None):
            return self._compare_categories(symbol, value)
        is_text = isinstance(stored, bytes) and isinstance(value, str)
        if symbol != "==" and is_text and not field.encoding.keeps_order(str(value)):
            raise ValueError(
                f"The encoding of {field.name} does not keep the order of {value!r}: use == or !="
            )
        if isinstance(stored, JustAbove):
            if symbol == "==":
                return "False"
            symbol, stored = "<=" if "<" in symbol else ">", stored.stored
        elif self._dtype.kind == "f" and not isinstance(value, np.generic):
            stored = float(stored)  # Python's number takes the column's precision.
        elif self._dtype.kind in "iu" and isinstance(value, float) and abs(value) >= _EXACT_IN_FLOAT:
            subject += " * 1.0"
        return f"({subject} {symbol} {self._variable(stored)} and not {self._missing()})"

    def is_in(self, values: Iterable[object]) -> str:
        """As in `isin`, a missing value in the list finds the missing rows."""
        stored = [stored_value(self._field, self._dtype, value) for value in values]
        present = [value for value in stored if value is not None and not isinstance(value, JustAbove)]
        join = "or" if any(value is None for value in stored) else "and not"
        return f"({self._name} in {self._variable(present)} {join} {self._missing()})"

    def _compare_categories(self, symbol: str, value: object) -> str:
        field = self._field
        if not field.info.get("ordered"):
            raise TypeError(f"The categories of {field.name} have no order: use == or !=")
        if (code := category_code(field, value)) < 0:
            raise TypeError(f"{value!r} is not a category of {field.name}")
        # By those below, since a plain table can have further values, which come last.
        below = self.is_in(pd.Index(field.categories)[: code + (symbol in ("<=", ">"))].dropna())
        return below if "<" in symbol else f"(not {below} and not {self._missing()})"

    def _missing(self) -> str:
        field = self._field
        marks: list[int | bytes] = []
        if field.meta == "category":
            is_missing = pd.isna([] if field.categories is None else field.categories)
            marks = [-1, *np.flatnonzero(is_missing).tolist()]
        elif self._dtype.kind in "fMm":
            return f"({self._name} is null or isnan({self._name}))"
        elif is_time(field.kind) or field.period_dtype is not None:
            marks = [pd.NaT.value]
        elif self._dtype.kind == "S" and field.missing_text is not None:
            marks = [field.encoding.encode(field.missing_text)]
        return f"({self._name} is null or {self._name} in {self._variable(marks)})"
