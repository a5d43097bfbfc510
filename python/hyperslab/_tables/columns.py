"""Columns by name, where "/" leads into a nested record."""

from collections.abc import Iterator, Sequence

from .._args.types import Array, DType

Columns = Sequence[str] | None


def chosen(field: str | None, columns: Columns) -> list[str] | None:
    """The paths that PyTables' `field` or our `columns` asks for."""
    if field is not None:
        if columns is not None:
            raise TypeError("Give field or columns, not both")
        return [field]
    if columns is None:
        return None
    paths = [columns] if isinstance(columns, str) else list(columns)
    if not paths or len(set(paths)) < len(paths):
        raise ValueError(f"columns must name at least one column, and none twice: {paths}")
    return paths


def quoted(path: str) -> str:
    """For a condition."""
    return "`" + path.replace("`", "``") + "`"


def steps(dtype: DType, path: str) -> list[str] | None:
    """The names that lead to a field. A name may itself hold a slash."""
    names = dtype.names or ()
    if path in names:
        return [path]
    for name in names:
        if path.startswith(name + "/") and (rest := steps(dtype[name], path[len(name) + 1 :])):
            return [name, *rest]
    return None


def leaves(records: Array, prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Every column that is not itself a record, with its path."""
    for name in records.dtype.names or ():
        if records.dtype[name].names:
            yield from leaves(records[name], f"{prefix}{name}/")
        else:
            yield prefix + name, records[name]
