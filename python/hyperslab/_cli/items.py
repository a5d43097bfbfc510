"""Finding the object that a command is to read."""

from typing import TYPE_CHECKING

import click

from .. import ColumnTable, Dataset, Datatype, File, Group, VersionedHDF5File
from .._core.extras import require

if TYPE_CHECKING:
    from .._integrations.pandas.search import StoreSearch

version_option = click.option(
    "--version", metavar="VERSION", help="Read from this version: a name, a tag, a date or a time."
)


def find_item(file: File, path: str, version: str | None) -> ColumnTable | Group | Dataset | Datatype:
    if version is not None:
        top, path = VersionedHDF5File(file)[version], path.lstrip("/") or "."
    elif path not in file and "_version_data/versions" in file:
        current = VersionedHDF5File(file).current_version
        raise KeyError(f"{file.filename} has no {path!r} outside its versions; try --version {current}")
    else:
        top = file
    item: ColumnTable | Group | Dataset | Datatype = top[path]
    return item


def search_pandas(item: object, condition: str, columns: list[str] | None) -> "StoreSearch | None":
    """None unless pandas has stored a DataFrame or a Series there."""
    if not (isinstance(item, Group) and "pandas_type" in item.attrs):
        return None
    require("pandas", "tables", "A pandas store")
    from .._integrations.pandas.search import StoreSearch

    return StoreSearch(item, condition, columns)
