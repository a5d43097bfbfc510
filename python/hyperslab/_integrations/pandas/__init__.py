"""Reads and writes pandas' own formats. Only this module loads without pandas."""

import sys
from collections import ChainMap
from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from typing import Any, Unpack

from numpy.typing import ArrayLike

from ..._args.types import FileLike, StorageOptions
from ..._core.atomic import in_one_commit
from ..._core.extras import require
from ..._core.file import File
from ..._core.group import Group


def read_hdf(
    path: FileLike | Group,
    key: str | None = None,
    *,
    where: "ArrayLike | None" = None,
    columns: Sequence[Hashable] | None = None,
    start: int | None = None,
    stop: int | None = None,
) -> Any:
    """The DataFrame or Series that `pandas.read_hdf` gives, without running any pickle.

    `path` is anything that `File` opens, or an open group. `key` may be left out if there is one object.
    `where` and `columns` need the table format. `where` is a condition in pandas' syntax, which may name
    the caller's variables; or a list of conditions, of row numbers or of booleans.

    A condition compares the index, one of its levels or a data column with a literal, a list, a variable, or
    a call of `Timestamp`, `Timedelta`, `datetime`, `date` or `timedelta`. Any other word is text. It gives
    the rows that the same comparison gives in memory, where pandas compares the stored values. So a missing
    value passes only `!=`, a time is never cut to the column's unit, and a list works like `isin`. Text
    without a zone is a time in the column's zone, and a `Timestamp` without one is in UTC.

    Unlike in pandas, an index of dates comes back as dates, and text keeps the dtype that was written.
    Transposed tables and iterators are not supported.

    Pickles are parsed as data. They may hold Python's plain values, containers, `Decimal` and times; NumPy's
    scalars and arrays, except records; pandas' scalars and date offsets; and time zones. Any other type
    raises `ValueError`, and so does a pickle that nests over 32 deep or expands far beyond its size.
    """
    require("pandas", "pandas", "read_hdf")
    from . import selection, store

    caller = sys._getframe(1)
    variables = ChainMap(caller.f_locals, caller.f_globals)
    with nullcontext(path) if isinstance(path, Group) else File(path, "r") as group:
        request = selection.Request(where, variables, columns, slice(start, stop))
        return in_one_commit(group._node, lambda: store.read(group, key, request))


def to_hdf(
    frame: Any,
    path: FileLike | Group,
    key: str,
    append: bool = False,
    data_columns: Sequence[str] | bool | None = None,
    **kwds: Unpack[StorageOptions],
) -> None:
    """Writes a DataFrame or a Series in pandas' table format, which `pandas.read_hdf` reads and queries.

    `path` is a file, which is created if need be, or an open group. What has the name `key` is replaced,
    unless `append` adds rows to it. `data_columns` are the columns that `where` can name, or True for all.
    They and the other keywords, which are those of `create_table`, count only for a new table.
    """
    pandas = require("pandas", "pandas", "to_hdf")
    from . import writing

    if not isinstance(frame, pandas.DataFrame | pandas.Series):
        raise TypeError(f"to_hdf writes a DataFrame or a Series, not a {type(frame).__name__}")
    with nullcontext(path) if isinstance(path, Group) else File(path, "a") as group, group._node.exclusive():
        if append and key in group:
            writing.append(group[key], frame)
            return
        stored = writing.create(Group._of(group._node), frame, data_columns, dict(kwds))
        if key in group:
            del group[key]
        group[key] = stored
