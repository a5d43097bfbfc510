"""`hyperslab query`."""

import csv
import json
import os
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, TextIO

import click
import numpy as np

from .. import File, Table, _names
from .._aliases import Array, DType
from .._extras import require
from .._native import Search
from .._table import arrow
from .._table.columns import chosen, leaves
from .output import plain, printable, progress, say, say_json, say_table, whole_file

_SHOWN_ROWS = 20
_LONG_ROWS = 20_000_000
_CELLS_AT_ONCE = 1 << 18


@click.command()
@click.argument("file", type=click.Path())
@click.argument("table")
@click.argument("condition")
@click.option("-c", "--columns", help="The columns to give, separated by commas.")
@click.option("-n", "--limit", type=click.IntRange(0), help="Stop after this many rows.")
@click.option("--count", is_flag=True, help="Print only the number of matching rows.")
@click.option("--csv", "as_csv", is_flag=True, help="Print every row as CSV.")
@click.option("--json", "as_json", is_flag=True, help="Print every row as JSON.")
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Write a .csv or .parquet file.")
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
def query(
    file: str,
    table: str,
    condition: str,
    columns: str | None,
    limit: int | None,
    count: bool,
    as_csv: bool,
    as_json: bool,
    output: str | None,
    force: bool,
) -> None:
    """Find the rows of TABLE in FILE that satisfy CONDITION.

    Without --limit or an output format, it shows the first 20 and says how many there are.

    \b
    Examples:
      hyperslab query run.h5 events "energy > 50 and not flagged"
      hyperslab query run.h5 events "10 <= pixel < 20" -c time,energy -o hits.parquet
    """
    if (count or as_json) + as_csv + (output is not None) > 1:
        raise click.UsageError("Choose one of --csv, --output, and --count or --json.")
    with File(file) as opened:
        source = opened[table]
        if not isinstance(source, Table):
            raise TypeError(f"{file}:{table} is not a table (a one-dimensional dataset of records)")
        paths = chosen(None, None if columns is None else columns.split(","))
        try:
            search = source._search(condition, None, slice(None), paths, limit)
        except (SyntaxError, NameError, TypeError) as error:
            raise click.ClickException("\n".join(map(printable, str(error).split("\n")))) from None
        if count:
            say_json({"count": search.count()}) if as_json else say(str(search.count()))
        elif as_json:
            _print_json(_batches(search))
        elif as_csv:
            _write_csv(sys.stdout, search.dtype, _batches(search))
        elif output is not None:
            _export(search, output, source=file, replace=force)
        elif limit is not None:
            _show(search.records(), None)
        else:
            _show(source.read_where(condition, columns=paths, limit=_SHOWN_ROWS), search)


def _batches(search: Search) -> Iterator[Array]:
    with progress(search.rows_left, "Searching", is_long=search.rows_left > _LONG_ROWS) as advance:
        while True:
            records, rest = search.step()
            advance(search.rows_left - rest.rows_left)
            if not len(records):
                return
            yield records
            search = rest


def _header(dtype: DType) -> list[str]:
    return [path for path, _ in leaves(np.empty(0, dtype))]


def _rows(records: Array) -> Iterator[tuple[Any, ...]]:
    """As Python's objects, which are large, so only a few exist at once."""
    step = max(1, _CELLS_AT_ONCE // len(_header(records.dtype)))
    for start in range(0, len(records), step):
        yield from zip(*(_cells(values) for _, values in leaves(records[start : start + step])), strict=True)


def _cells(values: Array) -> list[Any]:
    cells: list[Any] = (values.astype(str) if values.dtype.kind in "Mm" else values).tolist()
    return cells if values.ndim == 1 and values.dtype.kind in "biufMm" else list(map(_cell, cells))


def _cell(value: Any) -> Any:
    return _names.as_text(value) if isinstance(value, bytes) else plain(value)


def _show(records: Array, search: Search | None) -> None:
    rows = [
        [f"{cell:.10g}" if isinstance(cell, float) else str(cell) for cell in row] for row in _rows(records)
    ]
    say_table([_header(records.dtype), *rows])
    total = len(records) if search is None or len(records) < _SHOWN_ROWS else search.count()
    shown = "" if total == len(records) else f"the first {len(records)} of "
    say(f"({shown}{total:,} row{'' if total == 1 else 's'})")


def _print_json(batches: Iterator[Array]) -> None:
    separator = "[\n"
    for records in batches:
        header = _header(records.dtype)
        for row in _rows(records):
            sys.stdout.write(f"{separator}  {json.dumps(dict(zip(header, plain(row), strict=True)))}")
            separator = ",\n"
    sys.stdout.write("[]\n" if separator == "[\n" else "\n]\n")


def _write_csv(out: TextIO, dtype: DType, batches: Iterator[Array]) -> None:
    # The writer quotes only the line breaks that its own terminator has.
    lines = SimpleNamespace(write=lambda line: out.write(line.removesuffix("\r\n") + "\n"))
    writer = csv.writer(lines, lineterminator="\r\n")
    writer.writerow(map(_inert, _header(dtype)))
    for records in batches:
        writer.writerows(map(_inert, row) for row in _rows(records))


def _inert(cell: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _write_parquet(path: str, dtype: DType, batches: Iterator[Array]) -> None:
    parquet = require("pyarrow.parquet", "tables", "Parquet")
    reader = arrow.reader(dtype, batches)
    with parquet.ParquetWriter(path, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)


def _export(search: Search, path: str, *, source: str, replace: bool) -> None:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in (".csv", ".parquet"):
        raise ValueError(f"{path}: the output's name must end in .csv or .parquet")
    if os.path.exists(path) and os.path.samefile(path, source):
        raise ValueError(f"{path} is the file that is being read")
    with whole_file(path, replace=replace) as draft:
        if suffix == ".parquet":
            _write_parquet(draft, search.dtype, _batches(search))
        else:
            with open(draft, "w", encoding="utf-8", errors="surrogateescape", newline="") as out:
                _write_csv(out, search.dtype, _batches(search))
