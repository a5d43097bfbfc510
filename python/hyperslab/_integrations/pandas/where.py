"""Translates pandas' `where` into a condition on the stored values. Python's `eval` is never used."""

import ast
import datetime
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._args.types import DType
from .comparisons import Column
from .fields import Field

_LONGEST = 65_536
_OPERATORS: dict[type[ast.cmpop], str] = {
    **{ast.Eq: "==", ast.In: "==", ast.NotEq: "!=", ast.NotIn: "!="},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}
_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.In: ast.NotIn,
    ast.NotEq: ast.Eq,
    ast.NotIn: ast.In,
}
_CONSTRUCTORS: dict[str, Callable[..., object]] = {
    "Timestamp": pd.Timestamp,
    "Timedelta": pd.Timedelta,
    "datetime": datetime.datetime,
    "date": datetime.date,
    "timedelta": datetime.timedelta,
}
_NAMED = {"inf": math.inf, "Inf": math.inf}
# In pandas, & and | bind less tightly than comparisons, = compares, and @ may mark a variable.
_RESPELLED = {"&": " and ", "|": " or ", "=": "==", "@": ""}
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[<>!=]=|[&|=@]""")


class Where:
    """`condition` and `condvars` choose rows. Terms on `columns` choose labels, through `keeps`."""

    def __init__(
        self, terms: Sequence[str], fields: Mapping[str, Field], dtype: DType, variables: Mapping[str, object]
    ) -> None:
        self._fields = fields
        self._dtype = dtype
        self._variables = variables
        self._label_tests: list[tuple[bool, list[object]]] = []
        self.condvars: dict[str, object] = {}
        text = " & ".join(f"({term})" for term in terms)
        if len(text) > _LONGEST:
            raise ValueError(f"where is longer than {_LONGEST} characters; put long lists in variables")
        try:
            tree = ast.parse(_TOKEN.sub(lambda token: _RESPELLED.get(token[0], token[0]), text), mode="eval")
            self.condition = self._test(tree.body, required=True)
        except (RecursionError, MemoryError):
            raise ValueError("where is nested too deeply") from None
        except (LookupError, AttributeError) as error:
            raise ValueError(f"where names a value that does not exist: {error}") from error

    def keeps(self, label: object) -> bool:
        return all((label in labels) == wanted for wanted, labels in self._label_tests)

    def _test(self, node: ast.expr, required: bool) -> str:
        match node:
            case ast.BoolOp(ast.And(), parts):
                return "(" + " and ".join(self._test(part, required) for part in parts) + ")"
            case ast.BoolOp(ast.Or(), parts):
                return "(" + " or ".join(self._test(part, False) for part in parts) + ")"
            case ast.UnaryOp(
                ast.Invert() | ast.Not(), ast.Compare(ast.Name("columns"), [operator], [right])
            ) if type(operator) in _OPPOSITES and "columns" not in self._fields:
                return self._comparison("columns", _OPPOSITES[type(operator)], right, required)
            case ast.UnaryOp(ast.Invert() | ast.Not(), operand):
                return f"(not {self._test(operand, False)})"
            case ast.Compare(ast.Name(name), [operator], [right]) if type(operator) in _OPERATORS:
                return self._comparison(name, type(operator), right, required)
        raise ValueError(f"where needs a column compared with a value, not: {ast.unparse(node)}")

    def _comparison(self, name: str, operator: type[ast.cmpop], right: ast.expr, required: bool) -> str:
        symbol, value = _OPERATORS[operator], self._value(right)
        is_order, is_list = symbol not in ("==", "!="), pd.api.types.is_list_like(value)
        values = list(value.ravel() if isinstance(value, np.ndarray) else value if is_list else [value])
        if name == "columns" and name not in self._fields:
            if is_order or not required:
                raise ValueError("In where, columns takes only == and !=, joined to the rest by &")
            self._label_tests.append((symbol == "==", values))
            return "True"
        if name not in self._fields:
            known = ", ".join([*self._fields, "columns"])
            raise ValueError(f"where names {name!r}, which is not an axis or a data column: {known}")
        if isinstance(right, ast.Name) and right.id in self._fields and right.id not in self._variables:
            raise ValueError(f"where cannot compare two columns; if {right.id} is text, put it in quotes")
        if is_order and len(values) != 1:
            raise ValueError(f"In where, {name} {symbol} needs one value, not {len(values)}")
        column = Column(self._fields[name], self._dtype[self._fields[name].name], self._variable)
        if is_order or not (is_list or operator in (ast.In, ast.NotIn)):
            return column.compare(symbol, values[0])
        return column.is_in(values) if symbol == "==" else f"(not {column.is_in(values)})"

    def _variable(self, value: object) -> str:
        name = f"value{len(self.condvars)}"
        while name in self._dtype.fields:  # type: ignore[operator]
            name += "_"
        self.condvars[name] = value
        return name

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
            case ast.Attribute(owner, name) if not name.startswith("_"):
                return getattr(self._value(owner), name)
            case ast.Subscript(owner, key):
                return self._value(owner)[self._value(key)]
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments, []) if name in _CONSTRUCTORS:
                return _CONSTRUCTORS[name](*map(self._value, arguments))
        raise ValueError(f"where cannot evaluate {ast.unparse(node)}; put the value in a variable")
