"""Finds a pandas object in a file, and picks the reader for its format."""

import pandas as pd

from ..._args.names import as_text
from ..._args.types import Name
from ..._core.group import Group
from ..._core.object import HLObject
from ..._tables import ColumnTable, Table
from . import fixed
from .selection import Request
from .table import read_column_table, read_plain_table, read_table
from .values import attribute


def read(root: Group, key: str | None, request: Request) -> pd.DataFrame | pd.Series:
    item = root[_only_key(root) if key is None else key]
    try:
        return _read(item, request)
    except (LookupError, AttributeError, RecursionError) as error:
        raise ValueError(
            f"{item.name} in {root.file.filename} is not as pandas writes it: {error!r}"
        ) from error


def _read(item: Group, request: Request) -> pd.DataFrame | pd.Series:
    if isinstance(item, ColumnTable):
        return read_column_table(item, request)
    kind = attribute(item, "pandas_type")
    if kind in ("frame_table", "series_table"):
        return read_table(item, request)
    if kind in ("frame", "series"):
        if request.where is not None or request.columns is not None:
            raise TypeError(f"{item.name} is in the fixed format, which takes neither where nor columns")
        return (fixed.read_frame if kind == "frame" else fixed.read_series)(item, request.rows)
    table = item.get("table") if isinstance(item, Group) else item
    if kind is None and isinstance(table, Table):
        return read_plain_table(table, request)
    raise TypeError(f"{item.name} is not a DataFrame, a Series or a table")


def _only_key(root: Group) -> str:
    keys: list[str] = []

    def note(name: Name, item: HLObject) -> None:
        path = as_text(name)
        # The walk is depth first, so an object's own parts directly follow it.
        is_part = keys and path.startswith((f"{keys[-1]}/meta/", f"{keys[-1]}/table"))
        if not is_part and ("pandas_type" in item.attrs or isinstance(item, Table | ColumnTable)):
            keys.append(path)

    if "pandas_type" in root.attrs:
        return "."
    root.visititems(note)
    if len(keys) != 1:
        found = f"these: {', '.join(keys[:20])}" if keys else "no pandas object"
        raise ValueError(
            f"read_hdf needs a key unless there is one object; {root.file.filename} holds {found}"
        )
    return keys[0]
