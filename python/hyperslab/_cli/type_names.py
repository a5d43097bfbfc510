"""Types in words."""

from .. import ColumnTable, Table
from .._args.dtypes import check_enum_dtype, check_ref_dtype, check_string_dtype, check_vlen_dtype
from .._args.types import DType
from .._native import ArrowColumn
from .._tables.arrow_records import meanings_of, to_records


def type_name(dtype: DType) -> str:
    if dtype.names is not None:
        return "{" + ", ".join(f"{name}: {type_name(dtype[name])}" for name in dtype.names) + "}"
    if dtype.subdtype is not None:
        return f"{type_name(dtype.base)}{list(dtype.shape)}"
    if text := check_string_dtype(dtype):
        return (
            f"string({text.encoding})" if text.length is None else f"string({text.encoding}, {text.length})"
        )
    if (base := check_vlen_dtype(dtype)) is not None:
        return f"vlen({type_name(base)})"
    if reference := check_ref_dtype(dtype):
        return reference.__name__
    name = dtype.name if dtype.byteorder != ">" else f"big-endian {dtype.name}"
    return name if check_enum_dtype(dtype) is None else f"enum({name})"


def column_types(table: Table | ColumnTable) -> dict[str, str]:
    """What the columns hold, which in a column table is not how they are stored."""
    dtype = table._row_dtype()
    names = {name: type_name(dtype[name]) for name in dtype.names or ()}
    if isinstance(table, ColumnTable):
        _, fields = table._batch(range(0), None).contents()
        names |= {name: _arrow_name(column) for name, _, column in fields if dtype[name].kind != "c"}
    return names


def _arrow_name(column: ArrowColumn) -> str:
    match column.contents():
        case "records", fields:
            return "{" + ", ".join(f"{name}: {_arrow_name(part)}" for name, _, part in fields) + "}"
        case "coded", _, labels:
            return f"category({_arrow_name(labels)})"
        case "lists", _, size, items:
            return f"list({_arrow_name(items)})" if size is None else f"{_arrow_name(items)}[{size}]"
        case "strings", is_text, _:
            return "string(utf-8)" if is_text else "bytes"
        case "values", kind, _ if kind.startswith("Decimal"):
            return f"decimal({kind.partition('(')[2]}"
    name, meaning = type_name(to_records(column).dtype), meanings_of(column).get("")
    return f"{name[:-1]}, {meaning.zone}]" if meaning and meaning.zone else name
