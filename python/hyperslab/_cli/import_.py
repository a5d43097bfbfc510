"""`hyperslab import`."""

import os
from contextlib import ExitStack
from typing import Unpack

import click

from .. import ColumnTable, File, Table
from .._args.dtypes import check_string_dtype
from .._args.types import StorageOptions
from .._core.progress import progress_bar
from .._integrations.csv_files import CsvFormat
from .._integrations.table_files import read_table_file
from .._tools.whole_file import whole_file
from .output import json_option, say_result
from .type_names import column_types


@click.command("import")
@click.argument("source", type=click.Path(exists=True, dir_okay=False))
@click.argument("file", type=click.Path(dir_okay=False))
@click.argument("table")
@click.option("--compression", help="The codec of a new table, such as zstd or gzip.")
@click.option("--encoding", default="utf-8", help="Of CSV, if it is not UTF-8: such as cp1252 or utf-16.")
@click.option("--delimiter", help="What separates the cells, if the reader gets it wrong.")
@click.option("--skip", type=click.IntRange(0), help="How many lines come before the header.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--thousands", help="What separates thousands in numbers.")
@click.option("--date-format", help="Of dates that are not in ISO 8601, such as %d/%m/%Y.")
@click.option("--time-format", help="The same for dates with a time, such as '%d/%m/%Y %H:%M'.")
@click.option("--missing", multiple=True, metavar="TEXT", help="A mark for no value. May be repeated.")
@click.option("--text", multiple=True, metavar="COLUMN", help="Keep this column as text. May be repeated.")
@json_option
def import_(
    source: str, file: str, table: str, compression: str | None, as_json: bool, **csv: Unpack[CsvFormat]
) -> None:
    """Make TABLE in FILE from a Parquet or CSV file, or append to it.

    SOURCE may be larger than memory. All of its rows are added, or none. The first row of CSV names the
    columns.

    \b
    Examples:
      hyperslab import events.parquet run.h5 events
      hyperslab import prices.csv shop.h5 prices --decimal , --date-format %d.%m.%Y
    """
    with ExitStack() as stack:
        # A failure must not leave a new, empty file.
        path = file if os.path.lexists(file) else stack.enter_context(whole_file(file, replace=False))
        opened = stack.enter_context(File(path, "a"))
        stack.enter_context(opened.transaction())
        target = opened.get(table)
        if target is not None and not isinstance(target, Table | ColumnTable):
            raise TypeError(f"{file}:{table} exists, and is not a table")
        if target is not None and compression is not None:
            raise ValueError(f"{file}:{table} exists; `hyperslab repack` changes its compression")
        before = 0 if target is None else len(target)
        if target is not None:
            csv["text"] += tuple(name for name in target.colnames if check_string_dtype(target.dtype[name]))
        with progress_bar("Importing") as progress, read_table_file(source, csv, progress) as (stream, count):
            if target is None:
                storage: StorageOptions = {} if compression is None else {"compression": compression}
                target = opened.create_table(table, data=stream, expectedrows=count or None, **storage)
            else:
                target.append(stream)
        types = column_types(target)
        report = {"table": target.name, "added": len(target) - before, "rows": len(target), "columns": types}
    unit = "row" if report["added"] == 1 else "rows"
    added = f"Added {report['added']:,} {unit} to {file}:{report['table']}, which now has {report['rows']:,}"
    say_result(as_json, report, [added, *(f"  {name}: {kind}" for name, kind in types.items())])
