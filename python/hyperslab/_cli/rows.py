"""Rows as a printed table, CSV or JSON."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import TextIO, TypeAlias

import numpy as np

from .._args.types import Array
from .._tables.column_metadata import PLAIN, Meaning, Meanings
from .._tables.columns import leaves
from .output import plain, say_table, shortened

_CELLS_AT_ONCE = 1 << 18
_CALENDAR_UNITS = {"Y": "years", "M": "months", "generic": "units"}
_SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60}
_DIGITS = {"ms": 3, "us": 6, "ns": 9, "ps": 12, "fs": 15, "as": 18}
_Cells = Callable[[Array, Meaning], list[object]]
# The name, the values and the meaning of each column of some rows.
Columns: TypeAlias = list[tuple[str, Array, Meaning]]


def columns_of(records: Array, meanings: Meanings) -> Columns:
    return [(path, values, meanings.get(path, PLAIN)) for path, values in leaves(records)]


def _header(columns: Columns) -> list[str]:
    return [name for name, *_ in columns]


def _rows(columns: Columns, cells: _Cells) -> Iterator[tuple[object, ...]]:
    """As Python's objects, which are large, so only a few exist at once."""
    step = max(1, _CELLS_AT_ONCE // len(columns))
    for start in range(0, len(columns[0][1]), step):
        yield from zip(
            *(cells(values[start : start + step], meaning) for _, values, meaning in columns), strict=True
        )


def plain_cells(values: Array, meaning: Meaning) -> list[object]:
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
    cells = plain_cells(shortened(values), meaning)
    if values.ndim == 1 and values.dtype.kind == "f":
        return [cell if cell == cell else None for cell in cells]
    return list(map(_without_formula, cells)) if values.dtype.kind in "OSV" else cells


def _shown_cells(values: Array, meaning: Meaning) -> list[object]:
    missing = "NaT" if values.dtype.kind in "Mm" else "None"
    cells = plain_cells(shortened(values), meaning)
    return [
        f"{cell:.10g}" if isinstance(cell, float) else missing if cell is None else cell for cell in cells
    ]


def _exact_cells(values: Array, meaning: Meaning) -> list[object]:
    """A float gets as many digits as its own type needs."""
    return list(values) if values.ndim == 1 and values.dtype.kind == "f" else _shown_cells(values, meaning)


def show(batches: Iterable[Columns | None], *, exact: bool = False) -> int:
    """Returns the number of rows. None stands for rows that are left out. There is at least one batch."""
    rows: list[list[str]] = []
    for columns in batches:
        if columns is None:
            rows.append(["..."] * len(rows[0]))
        else:
            rows += [_header(columns)] * (not rows) + [
                list(map(str, row)) for row in _rows(columns, _exact_cells if exact else _shown_cells)
            ]
    say_table(rows)
    return len(rows) - 1


def print_json(batches: Iterable[Columns]) -> None:
    separator = "[\n"
    for columns in batches:
        header = _header(columns)
        for row in _rows(columns, plain_cells):
            sys.stdout.write(f"{separator}  {json.dumps(dict(zip(header, map(plain, row), strict=True)))}")
            separator = ",\n"
    sys.stdout.write("[]\n" if separator == "[\n" else "\n]\n")


def write_csv(out: TextIO, batches: Iterable[Columns]) -> None:
    """There is at least one batch, which may have no rows."""
    # The writer quotes only the line breaks that its own terminator has.
    lines = SimpleNamespace(write=lambda line: out.write(line.removesuffix("\r\n") + "\n"))
    writer = csv.writer(lines, lineterminator="\r\n")
    for number, columns in enumerate(batches):
        if number == 0:
            writer.writerow(map(_without_formula, _header(columns)))
        writer.writerows(_rows(columns, _csv_cells))


def _without_formula(cell: object) -> object:
    """Keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
