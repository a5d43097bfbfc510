"""Reads what pandas' `to_hdf` and `HDFStore` write. Only this module loads without pandas."""

import sys
from collections import ChainMap
from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from typing import Any

from numpy.typing import ArrayLike

from ..._args.types import FileLike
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
    """
    require("pandas", "pandas", "read_hdf")
    from . import selection, store

    caller = sys._getframe(1)
    variables = ChainMap(caller.f_locals, caller.f_globals)
    with nullcontext(path) if isinstance(path, Group) else File(path, "r") as group:
        request = selection.Request(where, variables, columns, slice(start, stop))
        return in_one_commit(group._node, lambda: store.read(group, key, request))
