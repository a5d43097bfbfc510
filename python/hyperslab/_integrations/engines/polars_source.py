"""A table as an I/O source of Polars'."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from ..._tables.queries import Queries
from .filters import EVERY_ROW, MIRRORED, Tests, joined

_SYMBOLS = {"Lt": "<", "LtEq": "<=", "Eq": "==", "NotEq": "!=", "GtEq": ">=", "Gt": ">"}
_JOINS = {"And": "and", "LogicalAnd": "and", "Or": "or", "LogicalOr": "or"}
_BETWEEN = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}


def lazy_frame(table: Queries) -> pl.LazyFrame:
    schema = pl.DataFrame(next(table.where(EVERY_ROW, stop=0)._streams(False))).schema

    def scan(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _batch_rows: int | None
    ) -> Iterator[pl.DataFrame]:
        names, tests = schema.names() if columns is None else columns, Tests(table)
        condition = (
            EVERY_ROW if predicate is None else tests.checked(_Translator(schema, tests).condition(predicate))
        )
        needed = list(dict.fromkeys(names + ([] if predicate is None else predicate.meta.root_names())))
        # With a filter, the limit is on the rows before it.
        found = table.where(condition, tests.variables, stop=limit, columns=needed or schema.names()[:1])
        for stream in found._streams(False):
            frame = pl.DataFrame(stream)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame.select(frame[name] for name in names) if names else frame

    return register_io_source(scan, schema=schema)


class _Translator:
    def __init__(self, schema: pl.Schema, tests: Tests) -> None:
        self._schema = schema
        self._tests = tests

    def condition(self, predicate: pl.Expr) -> str:
        try:
            return self._of(json.loads(predicate.meta.serialize(format="json")))
        except (pl.exceptions.PolarsError, RecursionError):
            return EVERY_ROW

    def _of(self, tree: object) -> str:
        match tree:
            case {"Column": str(column)}:
                return self._tests.test(column, "{0}")
            case {"BinaryExpr": {"op": str(name), "left": left, "right": right}} if name in _JOINS:
                return joined(_JOINS[name], [self._of(left), self._of(right)])
            case {"BinaryExpr": {"op": str(name), "left": {"Column": str(column)}, "right": value}} if (
                name in _SYMBOLS
            ):
                return self._compare(column, _SYMBOLS[name], value)
            case {"BinaryExpr": {"op": str(name), "left": value, "right": {"Column": str(column)}}} if (
                name in _SYMBOLS
            ):
                return self._compare(column, MIRRORED[_SYMBOLS[name]], value)
            case {"Function": {"input": [{"Column": str(column)}, *values], "function": function}}:
                return self._call(column, function, values)
        return EVERY_ROW

    def _call(self, column: str, function: object, values: list[Any]) -> str:
        match function:
            case {"Boolean": "IsNull"}:
                return self._tests.test(column, "{0} is null")
            case {"Boolean": "IsNotNull"}:
                return self._tests.test(column, "{0} is not null")
            case {"Boolean": {"IsBetween": {"closed": str(closed)}}} if closed in _BETWEEN:
                return joined("and", list(map(self._compare, [column] * 2, _BETWEEN[closed], values)))
            case {"Boolean": {"IsIn": {"nulls_equal": False}}} if not self._schema[column].is_float():
                if (items := self._values(column, values[0], is_list=True)) is not None:
                    return self._tests.test(column, "{0} in {1}", items)
            case {"StringExpr": "StartsWith"}:
                if start := self._values(column, values[0]):
                    return self._tests.test(column, "startswith({0}, {1})", *start)
        return EVERY_ROW

    def _compare(self, column: str, symbol: str, literal: object) -> str:
        own, values = self._schema[column], self._values(column, literal)
        if not values or (symbol not in ("==", "!=") and isinstance(own, pl.Categorical | pl.Enum)):
            return EVERY_ROW
        if not own.is_float():
            return self._tests.test(column, f"{{0}} {symbol} {{1}}", *values)
        # To Polars, NaN equals itself and is greater than any number.
        nan = " or isnan({0})" if ">" in symbol else ""
        return (
            EVERY_ROW
            if np.isnan(values[0])
            else self._tests.test(column, f"({{0}} {symbol} {{1}}{nan})", *values)
        )

    def _values(self, column: str, tree: object, is_list: bool = False) -> list[Any] | None:
        """Those of a constant that has the column's type, so that no cast comes between them."""
        literal = pl.Expr.deserialize(json.dumps(tree).encode(), format="json")
        if not literal.meta.is_literal():
            return None
        values, own = pl.select(literal).to_series(), self._schema[column]
        values = values.explode() if is_list and values.dtype == pl.List else values
        is_text = all(isinstance(kind, pl.String | pl.Categorical | pl.Enum) for kind in (own, values.dtype))
        if not (is_text or values.dtype == own or (own.is_integer() and values.dtype.is_integer())):
            return None
        if not is_list and len(values) != 1:
            return None
        values = values.drop_nulls()
        is_numpy = values.dtype.is_float() or isinstance(values.dtype, pl.Datetime | pl.Duration)
        return None if values.dtype == pl.Time else list(values.to_numpy()) if is_numpy else values.to_list()
