"""A table as a dataset of pyarrow's, the kind of source that DuckDB passes columns and filters to."""

from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset

from ..._tables.arrow_types import without_views
from ..._tables.queries import Queries
from .expressions import Tree, columns_of, tree_of
from .filters import EVERY_ROW, MIRRORED, Tests, joined

_SYMBOLS = {
    "less": "<",
    "less_equal": "<=",
    "equal": "==",
    "not_equal": "!=",
    "greater_equal": ">=",
    "greater": ">",
}
_JOINS = {"and": "and", "and_kleene": "and", "or": "or", "or_kleene": "or"}


def relation(table: Queries, connection: duckdb.DuckDBPyConnection | None) -> duckdb.DuckDBPyRelation:
    return (duckdb if connection is None else connection).from_arrow(_Source(table))


def _read(stream: object) -> pa.Table:
    """pyarrow has no kernels that pick from string views, so columns that have them are cast."""
    table = pa.RecordBatchReader.from_stream(stream).read_all()
    return table.cast(pa.schema(field.with_type(without_views(field.type)) for field in table.schema))


class _Source(pyarrow.dataset.Dataset):  # type: ignore[misc]
    """DuckDB uses only its schema and its scanner."""

    def __init__(self, table: Queries) -> None:
        self._table = table
        self._schema = _read(next(table.where(EVERY_ROW, stop=0)._streams(True))).schema

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def __repr__(self) -> str:
        return repr(self._table)

    def scanner(
        self, columns: list[str] | None = None, filter: pc.Expression | None = None, **_: object
    ) -> "_Scanner":
        names = self._schema.names if columns is None else list(columns)
        tree, tests = None if filter is None else tree_of(filter), Tests(self._table)
        condition = EVERY_ROW if tree is None else tests.checked(self._condition(tree, tests))
        tested = [] if filter is None else self._schema.names if tree is None else list(columns_of(tree))
        needed = list(dict.fromkeys(names + tested)) or self._schema.names[:1]
        streams = self._table.where(condition, tests.variables, columns=needed)._streams(True)
        schema = pa.schema(map(self._schema.field, names or needed))

        def batches() -> Iterator[pa.RecordBatch]:
            for stream in streams:
                found = _read(stream)
                if filter is not None:
                    found = pyarrow.dataset.dataset(found).to_table(filter=filter, use_threads=False)
                yield from found.select(schema.names).cast(schema).to_batches(122_880)

        return _Scanner(pa.RecordBatchReader.from_batches(schema, batches()))

    def _condition(self, tree: Tree, tests: Tests) -> str:
        match tree:
            case (name, terms, _) if name in _JOINS:
                return joined(_JOINS[name], [self._condition(term, tests) for term in terms])
            case (name, [pa.Scalar() as value, str(column)], _) if name in _SYMBOLS:
                return self._compare(column, MIRRORED[_SYMBOLS[name]], value, tests)
            case (name, [str(column), pa.Scalar() as value], _) if name in _SYMBOLS:
                return self._compare(column, _SYMBOLS[name], value, tests)
            case ("is_null", [str(column)], options) if not options["nan_is_null"].as_py():
                return tests.test(column, "{0} is null")
            case ("is_valid", [str(column)], _):
                return tests.test(column, "{0} is not null")
            case ("is_nan", [str(column)], _):
                return tests.test(column, "isnan({0})")
            case ("is_in", [str(column)], options) if not (values := options["value_set"].values).null_count:
                if self._is_like(column, values.type) and not pa.types.is_floating(values.type):
                    return tests.test(column, "{0} in {1}", list(map(_value, values)))
        return EVERY_ROW

    def _is_like(self, column: str, kind: pa.DataType) -> bool:
        """Whether no cast comes between the column and a value of this type."""
        own = self._schema.field(column).type
        own = own.value_type if pa.types.is_dictionary(own) else own
        return any(is_kind(own) and is_kind(kind) for is_kind in _FAMILIES)

    def _compare(self, column: str, symbol: str, value: pa.Scalar, tests: Tests) -> str:
        # To DuckDB, categories are text without an order of its own.
        has_order = symbol not in ("==", "!=") and getattr(self._schema.field(column).type, "ordered", False)
        if has_order or not value.is_valid or not self._is_like(column, value.type):
            return EVERY_ROW
        return tests.test(column, f"{{0}} {symbol} {{1}}", _value(value))


_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_FAMILIES = (
    *(pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean),
    *(pa.types.is_timestamp, pa.types.is_date, pa.types.is_duration, _TEXT.__contains__),
)


def _value(scalar: pa.Scalar) -> object:
    kind = scalar.type
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return np.array(scalar.value, f"{'M' if pa.types.is_timestamp(kind) else 'm'}8[{kind.unit}]")[()]
    return np.float64(scalar.as_py()) if pa.types.is_floating(kind) else scalar.as_py()


class _Scanner:
    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self._reader = reader

    def to_reader(self) -> pa.RecordBatchReader:
        return self._reader
