"""Translates pandas' `where` into a condition on the stored values. Nothing is evaluated by Python."""

import ast
import datetime
import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd

from .._aliases import DType
from .fields import Field
from .values import is_time, time_dtype

_LONGEST = 65_536
_OPERATORS = {
    **{ast.Eq: "==", ast.In: "==", ast.NotEq: "!=", ast.NotIn: "!="},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}
_CONSTRUCTORS: dict[str, Any] = {
    "Timestamp": pd.Timestamp,
    "Timedelta": pd.Timedelta,
    "datetime": datetime.datetime,
}
_NAMED = {"inf": math.inf, "Inf": math.inf}
# In pandas, & and | bind less tightly than comparisons, = compares, and @ may mark a variable.
_RESPELLED = {"&": " and ", "|": " or ", "=": "==", "@": ""}
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[<>!=]=|[&|=@]""")
_FALSE_WORDS = ("false", "f", "no", "n", "none", "0", "[]", "{}", "")


class Where:
    """`condition` and `condvars` choose rows. Terms on `columns` choose labels, through `keeps`."""

    def __init__(
        self, terms: Sequence[str], fields: Mapping[str, Field], dtype: DType, variables: Mapping[str, Any]
    ) -> None:
        self._fields = fields
        self._dtype = dtype
        self._variables = variables
        self._label_tests: list[tuple[bool, list[Any]]] = []
        self.condvars: dict[str, Any] = {}
        text = " & ".join(f"({term})" for term in terms)
        if len(text) > _LONGEST:
            raise ValueError(f"where is longer than {_LONGEST} characters; put long lists in variables")
        try:
            tree = ast.parse(_TOKEN.sub(lambda token: _RESPELLED.get(token[0], token[0]), text), mode="eval")
            self.condition = self._test(tree.body, required=True)
        except (RecursionError, MemoryError):
            raise ValueError("where is nested too deeply") from None

    def keeps(self, label: Any) -> bool:
        return all((label in labels) == wanted for wanted, labels in self._label_tests)

    def _test(self, node: ast.expr, required: bool) -> str:
        match node:
            case ast.BoolOp(ast.And(), parts):
                return "(" + " and ".join(self._test(part, required) for part in parts) + ")"
            case ast.BoolOp(ast.Or(), parts):
                return "(" + " or ".join(self._test(part, False) for part in parts) + ")"
            case ast.UnaryOp(ast.Invert() | ast.Not(), operand):
                return f"(not {self._test(operand, False)})"
            case ast.Compare(ast.Name(name), [operator], [right]) if type(operator) in _OPERATORS:
                value = self._value(right)
                values = list(value) if pd.api.types.is_list_like(value) else [value]
                return self._comparison(name, _OPERATORS[type(operator)], values, required)
        raise ValueError(f"where needs a column compared with a value, not: {ast.unparse(node)}")

    def _comparison(self, name: str, operator: str, values: list[Any], required: bool) -> str:
        is_order = operator not in ("==", "!=")
        if name == "columns" and name not in self._fields:
            if is_order or not required:
                raise ValueError("In where, columns takes only == and !=, joined to the rest by &")
            self._label_tests.append((operator == "==", values))
            return "True"
        if name not in self._fields:
            known = ", ".join([*self._fields, "columns"])
            raise ValueError(f"where names {name!r}, which is not an axis or a data column: {known}")
        if is_order and len(values) != 1:
            raise ValueError(f"In where, {name} {operator} needs one value, not {len(values)}")
        field, variable = self._fields[name], f"value{len(self.condvars)}"
        stored = [self._stored(field, value, is_order) for value in values]
        if len(stored) != 1:
            self.condvars[variable] = stored
            return (
                f"(`{name}` {'in' if operator == '==' else 'not in'} {variable})"
                if stored
                else str(operator == "!=")
            )
        self.condvars[variable] = stored[0]
        if operator in ("<", "<=") and is_time(field.kind):  # NaT is stored as the least integer.
            return f"(`{name}` {operator} {variable} and `{name}` != {pd.NaT.value})"
        return f"(`{name}` {operator} {variable})"

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), operand):
                return -self._value(operand)
            case ast.List(items) | ast.Tuple(items):
                return [self._value(item) for item in items]
            case ast.Name(name):  # As in pandas, a word that names no variable is text.
                return self._variables.get(name, _NAMED.get(name, name))
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments, []) if name in _CONSTRUCTORS:
                return _CONSTRUCTORS[name](*map(self._value, arguments))
        raise ValueError(f"where cannot evaluate {ast.unparse(node)}; put the value in a variable")

    def _stored(self, field: Field, value: Any, is_order: bool) -> Any:
        if value is None:
            raise TypeError(f"Cannot compare {field.name} with None")
        if field.meta == "category":
            return _code(field, value, is_order)
        if is_time(field.kind):
            return _ticks(field.kind, value)
        match self._dtype[field.name].kind:
            case "b":
                return value.strip().lower() not in _FALSE_WORDS if isinstance(value, str) else bool(value)
            case "f":
                return np.float64(value)
            case "i" | "u":
                return _number(value)
            case "S" if isinstance(value, str):
                return field.encoding.encode(value)
        raise TypeError(f"Cannot compare the {field.kind} column {field.name} with {value!r}")


def _code(field: Field, value: Any, is_order: bool) -> int:
    if is_order and not field.info.get("ordered"):
        raise TypeError(f"The categories of {field.name} have no order: use == or !=")
    code = -1 if field.categories is None else int(pd.Index(field.categories).get_indexer([value])[0])
    if code < 0 and is_order:
        raise TypeError(f"{value!r} is not a category of {field.name}")
    return code if code >= 0 else -2  # No row has -2; -1 is a missing value.


def _ticks(kind: str, value: Any) -> int:
    is_number = pd.api.types.is_integer(value) or pd.api.types.is_float(value)
    if kind.startswith("datetime"):
        time = pd.Timestamp(str(value) if is_number else value)
    else:
        time = pd.Timedelta(value, "s") if is_number else pd.Timedelta(value)
    return int(time.as_unit(np.datetime_data(time_dtype(kind))[0]).asm8.view(np.int64))


def _number(value: Any) -> int | float:
    if isinstance(value, datetime.date):
        return value.toordinal()
    if isinstance(value, pd.Period):
        return int(value.ordinal)
    try:
        exact = Decimal(value.item() if isinstance(value, np.generic) else value)
    except InvalidOperation:
        raise ValueError(f"Cannot compare an integer column with {value!r}") from None
    is_integer = exact.is_finite() and -(2**63) <= exact < 2**64 and exact == int(exact)
    return int(exact) if is_integer else float(exact)
