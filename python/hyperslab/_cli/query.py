"""`hyperslab query`."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Protocol

import click
import numpy as np

from .. import ColumnTable, File, Table
from .._args.types import Array
from .._core.extras import require
from .._core.progress import Progress, progress_bar
from .._tables.columns import chosen
from .._tables.matches import batches_of
from .._tools.whole_file import whole_file
from . import rows
from .items import find_item, search_pandas, version_option
from .output import force_option, printable, say, say_result

_SHOWN_ROWS = 20


class _Search(Protocol):
    """The rows that satisfy a condition. Each iterator gives at least one batch, which may be empty."""

    def count(self, limit: int | None) -> int: ...
    def columns(self, limit: int | None, progress: Progress | None) -> Iterator[rows.Columns]: ...
    def arrow(self, limit: int | None, progress: Progress | None) -> Iterator[object]: ...


class _TableSearch:
    def __init__(self, table: Table | ColumnTable, condition: str, paths: list[str] | None) -> None:
        self._table, self._condition, self._paths = table, condition, paths
        table.where(condition, columns=paths)  # A faulty condition fails here.

    def count(self, limit: int | None) -> int:
        return self._table.count_where(self._condition, limit=limit)

    def _records(self, limit: int | None, progress: Progress | None) -> Iterator[Array]:
        search = self._table._search(self._condition, None, slice(None), self._paths, limit)
        yield np.empty(0, search.dtype)
        yield from batches_of(search, progress)

    def columns(self, limit: int | None, progress: Progress | None) -> Iterator[rows.Columns]:
        meanings = self._table._meanings()
        return (rows.columns_of(records, meanings) for records in self._records(limit, progress))

    def arrow(self, limit: int | None, progress: Progress | None) -> Iterator[object]:
        return self._table.where(self._condition, columns=self._paths, limit=limit)._streams(False, progress)


@click.command()
@click.argument("file", type=click.Path())
@click.argument("table")
@click.argument("condition", default="True")
@click.option("-c", "--columns", help="The columns to give, separated by commas.")
@click.option("-n", "--limit", type=click.IntRange(0), help="Stop after this many rows.")
@version_option
@click.option("--count", is_flag=True, help="Print only the number of matching rows.")
@click.option("--csv", "as_csv", is_flag=True, help="Print every row as CSV.")
@click.option("--json", "as_json", is_flag=True, help="Print every row as JSON.")
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Write a .csv or .parquet file.")
@force_option
def query(
    file: str,
    table: str,
    condition: str,
    columns: str | None,
    limit: int | None,
    version: str | None,
    count: bool,
    as_csv: bool,
    as_json: bool,
    output: str | None,
    force: bool,
) -> None:
    """Find the rows of TABLE in FILE that satisfy CONDITION, or else all.

    TABLE may also be the key of a pandas store. Without --limit or an output format, it shows the first
    20 and says how many there are.

    \b
    Examples:
      hyperslab query run.h5 events "energy > 50 and not flagged"
      hyperslab query run.h5 events "10 <= pixel < 20" -c time,energy -o hits.parquet
    """
    if (count or as_json) + as_csv + (output is not None) > 1:
        raise click.UsageError("Choose one of --csv, --output, and --count or --json.")
    with File(file) as opened, progress_bar("Searching") as progress:
        source = find_item(opened, table, version)
        search = _search(source, f"{file}:{table}", condition, columns)
        if count:
            total = search.count(limit)
            say_result(as_json, {"count": total}, [str(total)])
        elif as_json:
            rows.print_json(search.columns(limit, progress))
        elif as_csv:
            rows.write_csv(sys.stdout, search.columns(limit, progress))
        elif output is not None:
            suffix = os.path.splitext(output)[1].lower()
            if suffix not in (".csv", ".parquet"):
                raise ValueError(f"{output}: the output's name must end in .csv or .parquet")
            with whole_file(output, replace=force, inputs=[opened, source]) as draft:
                if suffix == ".parquet":
                    _write_parquet(draft, search.arrow(limit, progress))
                else:
                    with open(draft, "w", encoding="utf-8", errors="surrogateescape", newline="") as out:
                        rows.write_csv(out, search.columns(limit, progress))
        else:
            shown = rows.show(search.columns(_SHOWN_ROWS if limit is None else limit, None))
            total = search.count(None) if limit is None and shown == _SHOWN_ROWS else shown
            part = "" if total == shown else f"the first {shown} of "
            say(f"({part}{total:,} row{'' if total == 1 else 's'})")


def _search(source: object, place: str, condition: str, columns: str | None) -> _Search:
    paths = chosen(None, None if columns is None else columns.split(","))
    try:
        if isinstance(source, Table | ColumnTable):
            return _TableSearch(source, condition, paths)
        if (search := search_pandas(source, condition, paths)) is not None:
            return search
    except (SyntaxError, NameError, TypeError) as error:
        raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None
    raise TypeError(f"{place} is not a table or a pandas object")


def _write_parquet(path: str, batches: Iterator[object]) -> None:
    pa, parquet = (require(name, "tables", "Parquet") for name in ("pyarrow", "pyarrow.parquet"))
    with ExitStack() as stack:
        writer = None
        for batch in map(pa.table, batches):
            writer = writer or stack.enter_context(parquet.ParquetWriter(path, batch.schema))
            if len(batch):
                writer.write_table(batch)
