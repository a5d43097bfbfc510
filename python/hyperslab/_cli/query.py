"""`hyperslab query`."""

import csv
import json
import os
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import TextIO

import click
import numpy as np

from .. import File, Table
from .._args.types import Array, DType
from .._core.extras import require
from .._core.progress import progress_bar
from .._native import Search
from .._tables.arrow_stream import Batch
from .._tables.column_metadata import PLAIN, Meaning, Meanings
from .._tables.columns import chosen, leaves
from .._tables.matches import batches_of
from .._tools.whole_file import whole_file
from .output import force_option, plain, printable, say, say_result, say_table

_SHOWN_ROWS = 20
_CELLS_AT_ONCE = 1 << 18
_CALENDAR_UNITS = {"Y": "years", "M": "months", "generic": "units"}
_SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60}
_DIGITS = {"ms": 3, "us": 6, "ns": 9, "ps": 12, "fs": 15, "as": 18}
_Cells = Callable[[Array, Meaning], list[object]]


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
@force_option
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
            total = search.count()
            say_result(as_json, {"count": total}, [str(total)])
        elif as_json:
            _print_json(search, source._meanings())
        elif as_csv:
            _write_csv(sys.stdout, search, source._meanings())
        elif output is not None:
            _export(search, source, output, opened=opened, replace=force)
        elif limit is not None:
            _show(search.records(), source._meanings(), None)
        else:
            _show(source.read_where(condition, columns=paths, limit=_SHOWN_ROWS), source._meanings(), search)


def _batches(search: Search) -> Iterator[Array]:
    with progress_bar("Searching") as progress:
        yield from batches_of(search, progress)


def _header(dtype: DType) -> list[str]:
    return [path for path, _ in leaves(np.empty(0, dtype))]


def _rows(records: Array, meanings: Meanings, cells: _Cells) -> Iterator[tuple[object, ...]]:
    """As Python's objects, which are large, so only a few exist at once."""
    step = max(1, _CELLS_AT_ONCE // len(_header(records.dtype)))
    for start in range(0, len(records), step):
        columns = leaves(records[start : start + step])
        yield from zip(*(cells(values, meanings.get(path, PLAIN)) for path, values in columns), strict=True)


def _cells(values: Array, meaning: Meaning) -> list[object]:
    """A missing time is None."""
    is_time = values.dtype.kind in "Mm"
    shown = np.where(np.isnat(values), np.array(None), _time_texts(values, meaning)) if is_time else values
    cells: list[object] = shown.tolist()
    return cells if values.ndim == 1 and values.dtype.kind in "biufMm" else list(map(plain, cells))


def _time_texts(values: Array, meaning: Meaning) -> Array:
    values = values.astype(values.dtype.newbyteorder("="))
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, timezone="UTC" if meaning.zone else "naive")
    unit, count = np.datetime_data(values.dtype)
    texts = [_duration_text(ticks * count, unit) for ticks in values.view(np.int64).ravel().tolist()]
    return np.array(texts, object).reshape(values.shape)


def _duration_text(ticks: int, unit: str) -> str:
    """Days and a time after them. NumPy cuts its own text short, and pandas rounds a large count."""
    if unit in _CALENDAR_UNITS:
        return f"{ticks} {_CALENDAR_UNITS[unit]}"
    digits = _DIGITS.get(unit, 0)
    seconds, fraction = divmod(ticks * _SECONDS.get(unit, 1), 10**digits)
    days, seconds = divmod(seconds, _SECONDS["D"])
    text = f"{days} days {seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{text}.{fraction:0{digits}}" if digits else text


def _csv_cells(values: Array, meaning: Meaning) -> list[object]:
    """Whatever is missing is None, which leaves its cell empty."""
    cells = _cells(values, meaning)
    if values.ndim == 1 and values.dtype.kind == "f":
        return [cell if cell == cell else None for cell in cells]
    return list(map(_without_formula, cells)) if values.dtype.kind in "OSV" else cells


def _show(records: Array, meanings: Meanings, search: Search | None) -> None:
    rows = [
        [f"{cell:.10g}" if isinstance(cell, float) else "NaT" if cell is None else str(cell) for cell in row]
        for row in _rows(records, meanings, _cells)
    ]
    say_table([_header(records.dtype), *rows])
    total = len(records) if search is None or len(records) < _SHOWN_ROWS else search.count()
    shown = "" if total == len(records) else f"the first {len(records)} of "
    say(f"({shown}{total:,} row{'' if total == 1 else 's'})")


def _print_json(search: Search, meanings: Meanings) -> None:
    separator, header = "[\n", _header(search.dtype)
    for records in _batches(search):
        for row in _rows(records, meanings, _cells):
            sys.stdout.write(f"{separator}  {json.dumps(dict(zip(header, map(plain, row), strict=True)))}")
            separator = ",\n"
    sys.stdout.write("[]\n" if separator == "[\n" else "\n]\n")


def _write_csv(out: TextIO, search: Search, meanings: Meanings) -> None:
    # The writer quotes only the line breaks that its own terminator has.
    lines = SimpleNamespace(write=lambda line: out.write(line.removesuffix("\r\n") + "\n"))
    writer = csv.writer(lines, lineterminator="\r\n")
    writer.writerow(map(_without_formula, _header(search.dtype)))
    for records in _batches(search):
        writer.writerows(_rows(records, meanings, _csv_cells))


def _without_formula(cell: object) -> object:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _write_parquet(path: str, search: Search, meanings: Meanings) -> None:
    pa, parquet = (require(name, "tables", "Parquet") for name in ("pyarrow", "pyarrow.parquet"))
    with parquet.ParquetWriter(path, pa.table(Batch(np.empty(0, search.dtype), meanings)).schema) as writer:
        for records in _batches(search):
            writer.write_table(pa.table(Batch(records, meanings)))


def _export(search: Search, source: Table, path: str, *, opened: File, replace: bool) -> None:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in (".csv", ".parquet"):
        raise ValueError(f"{path}: the output's name must end in .csv or .parquet")
    with whole_file(path, replace=replace, inputs=[opened, source]) as draft:
        if suffix == ".parquet":
            _write_parquet(draft, search, source._meanings())
        else:
            with open(draft, "w", encoding="utf-8", errors="surrogateescape", newline="") as out:
                _write_csv(out, search, source._meanings())
