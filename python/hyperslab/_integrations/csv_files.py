"""CSV through DuckDB, which finds the delimiter and the types. What it would guess, the user must say."""

import codecs
import glob
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from .._core.extras import require

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_DELIMITERS = ",;\t|"
# Left to itself, DuckDB takes rows for comments or titles, and drops them.
_FIXED = {"header": True, "comment": "", "quote": '"', "escape": '"', "hive_partitioning": False}
_MOST_DOUBTS = 4
_TIMES = ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE")
_NUMBER = r"[-+\x{2212}(']?\p{Sc}?\pZ?[-+]?[.,]?\d[\d.,'\x{2019}\pZ]*([eE][-+]?\d+)?[%\p{Sc}]?[-)]?"
_DATE = r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[-. ]+\pL{3,9}[-., ]+\d{2,4}|\pL{3,9} \d\d?, \d{4})([ T,].*)?"
# The patterns whose matches are counted in each column.
_LOOKS = {
    "any": r"(?s).*",
    "mark": r"(?i)|-+|\?|\.|n/?a|n\.a\.|nan|null|none|\\N|#[A-Z/0]+[!?]?",
    "number": _NUMBER,
    "digits": r"\d+",
    "grouped": r"-?\d{1,3}(\.\d{3})*",
    "date": _DATE,
    "year_first": r"\d{4}[-/.].*",
    "nanoseconds": r".*:\d\d\.\d{6}0*[1-9].*",
    "boolean": r"(?i)true|false",
    "several": f"(?s).*[{_DELIMITERS}].*",
}


class CsvFormat(TypedDict):
    encoding: str
    delimiter: str | None
    skip: int | None
    decimal: str | None
    thousands: str | None
    date_format: str | None
    time_format: str | None
    missing: tuple[str, ...]
    # The columns that stay text, whatever they look like.
    text: tuple[str, ...]


class _Column(NamedTuple):
    name: str
    kind: str
    counts: Mapping[str, int]
    # The first cell that is no plain number, and the first of all.
    odd: str | None
    first: str | None


class _Doubt(Exception):
    """What DuckDB has read may not be what the file means."""


@contextmanager
def read_csv(path: str, csv: CsvFormat, batch_values: int) -> Iterator[tuple[object, Iterable[Sized], int]]:
    """The Arrow schema, the batches and the number of rows."""
    duckdb = require("duckdb", "csv", "CSV")
    with tempfile.TemporaryDirectory() as folder:
        plain = os.path.abspath(path)
        limits = {
            "memory_limit": "400MB",
            "threads": 4,
            "temp_directory": folder,
            "autoinstall_known_extensions": False,
        }
        try:
            _refuse_lookalikes(plain, csv["encoding"])
            plain = _in_utf8(plain, csv["encoding"], folder)
            with duckdb.connect(config=limits) as database:
                database.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
                query, width, count = _plan(database, glob.escape(plain), csv)
                stream = database.sql(query).to_arrow_reader(max(1, batch_values // width))
                yield stream.schema, stream, count
        except (duckdb.Error, _Doubt, UnicodeError) as error:
            raise ValueError(f"{path}: {_cause(error).replace(plain, path)}") from None


def _cause(error: Exception) -> str:
    """DuckDB's advice names options that the command lacks."""
    cause = " ".join(re.split(r"\n\s*(Possible|The search|This type|LINE|file =)", str(error))[0].split())
    if isinstance(error, UnicodeError) or re.search("Invalid unicode|utf-16|not utf-8", cause, re.IGNORECASE):
        return "its text is in another encoding; give --encoding, such as cp1252 or utf-16 for Excel's files"
    if "for the Header options" in cause:
        return "it is empty"
    if "Error when sniffing" in cause or "state machine" in cause:
        return "its lines differ in their number of cells or in how they end, or a quote is not closed"
    if "Expected Number of Columns" in cause:
        return f"its rows differ in their number of cells, and --skip leaves out only a title. {cause}"
    return cause


def _refuse_lookalikes(path: str, encoding: str) -> None:
    """For these, DuckDB would name a wrong cause."""
    with open(path, "rb") as file:
        start = file.read(4)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise _Doubt("it is a workbook or an archive; save the sheet as CSV")
    if encoding == "utf-8" and start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise _Doubt("its text is in UTF-16; give --encoding utf-16")


def _in_utf8(path: str, encoding: str, folder: str) -> str:
    try:
        if codecs.lookup(encoding).name == "utf-8":
            return path
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}") from None
    copy = os.path.join(folder, "utf-8.csv")
    with (
        open(path, encoding=encoding, newline="") as source,
        open(copy, "w", encoding="utf-8", newline="") as out,
    ):
        shutil.copyfileobj(source, out)
    return copy


def _literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def _name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def _call(function: str, path: str, options: Mapping[str, object]) -> str:
    given = (f"{_name(key)} = {_literal(value)}" for key, value in options.items() if value is not None)
    return f"{function}({_literal(path)}, {', '.join(given)})"


def _plan(database: "DuckDBPyConnection", path: str, csv: CsvFormat) -> tuple[str, int, int]:
    """The query that gives the rows, and how many columns and rows those have."""
    options: dict[str, object] = _FIXED | {
        "delim": csv["delimiter"],
        "skip": csv["skip"] or 0,
        "decimal_separator": csv["decimal"] or ("," if csv["thousands"] == "." else None),
        "thousands": csv["thousands"],
        "dateformat": csv["date_format"],
        "timestampformat": csv["time_format"],
        "nullstr": ["", *csv["missing"]],
    }
    sniffed = _call("sniff_csv", path, options | {"sample_size": -1})
    [(options["delim"], found, dates, times)] = database.sql(
        f"select Delimiter, Columns, DateFormat, TimestampFormat from {sniffed}"
    ).fetchall()
    options |= {"auto_detect": False, "dateformat": csv["date_format"] or dates}
    options["timestampformat"] = csv["time_format"] or times
    kinds = {column["name"]: column["type"] for column in found}
    if len(kinds) == 1 and csv["delimiter"] is None:
        _find_uneven_row(database, path, options, found[0]["name"])
    if unknown := set(csv["text"]) - kinds.keys():
        raise _Doubt(f"it has no column {min(unknown)!r}, but {', '.join(kinds)}")
    # Spreadsheets save rows and columns that hold nothing.
    is_used = f"where coalesce({', '.join(f'{_name(name)}::varchar' for name in kinds)}) is not null"
    texts = _call("read_csv", path, options | {"columns": dict.fromkeys(kinds, "VARCHAR")})
    count, columns = _survey(database, f"{texts} {is_used}", kinds)
    columns = [it for it in columns if it.counts["any"] or not _is_unnamed(it.name)]
    _check_header(columns, csv)
    kinds |= _checked_kinds(columns, csv, str(options["delim"]))
    cells = [
        f"coalesce({_name(it.name)}, '') as {_name(it.name)}"
        if kinds[it.name] == "VARCHAR"
        else _name(it.name)
        for it in columns
    ]
    rows = _call("read_csv", path, options | {"columns": kinds})
    return f"select {', '.join(cells)} from {rows} {is_used}", len(cells), count


def _find_uneven_row(
    database: "DuckDBPyConnection", path: str, options: dict[str, object], header: str
) -> None:
    """DuckDB reads uneven rows as one column. With the header's delimiter, it fails and names the line."""
    if count := header.count(delimiter := max(_DELIMITERS, key=header.count)):
        columns = dict.fromkeys(map(str, range(count + 1)), "VARCHAR")
        rows = _call("read_csv", path, options | {"delim": delimiter, "columns": columns})
        database.sql(f"select max(columns(*)) from {rows}").fetchall()


def _survey(
    database: "DuckDBPyConnection", texts: str, kinds: Mapping[str, str]
) -> tuple[int, list[_Column]]:
    def facts(name: str, kind: str) -> str:
        cell = f"trim({_name(name)})"
        counts = [
            f"count(*) filter (regexp_full_match({cell}, {_literal(pattern)}))"
            if look in _needed(kind)
            else "0"
            for look, pattern in _LOOKS.items()
        ]
        odd = f"first({_name(name)}) filter ({cell} is not null and try_cast({cell} as double) is null)"
        return f"([{', '.join(counts)}], {odd if kind == 'VARCHAR' else 'null'}, any_value({cell}))"

    [(count, *found)] = database.sql(
        f"select count(*), {', '.join(map(facts, kinds, kinds.values()))} from {texts}"
    ).fetchall()
    return count, [
        _Column(name, kind, dict(zip(_LOOKS, counts, strict=True)), odd, first)
        for (name, kind), (counts, odd, first) in zip(kinds.items(), found, strict=True)
    ]


def _needed(kind: str) -> tuple[str, ...]:
    if kind in _TIMES:
        return ("any", "year_first", "nanoseconds")
    of_text = ("mark", "number", "digits", "date", "boolean", "several")
    return ("any", *{"VARCHAR": of_text, "DOUBLE": ("grouped",), "BOOLEAN": ("boolean",)}.get(kind, ()))


def _is_unnamed(name: str) -> bool:
    """DuckDB numbers the columns that the header does not name."""
    return re.fullmatch(r"column\d+", name) is not None


def _check_header(columns: list[_Column], csv: CsvFormat) -> None:
    if not columns:
        raise _Doubt("it is empty")
    first, *others = columns
    is_split = first.counts["several"] or re.search(f"[{_DELIMITERS}]", first.name)
    if not others and is_split and csv["delimiter"] is None:
        raise _Doubt(
            f"its rows differ in their number of cells from the first, {first.name!r}; "
            "mend them, leave out a title with --skip, or give the --delimiter"
        )
    if csv["skip"] is not None:
        return
    # pandas leaves the index, which is the first column, without a name.
    if any(_is_unnamed(it.name) for it in others) and not all(_is_unnamed(it.name) for it in columns[:2]):
        raise _Doubt("its first row does not name every column; --skip says how many lines to leave out")
    for it in columns:
        if it.kind != "VARCHAR" and re.fullmatch(r"-?\d+(\.\d+|-\d\d-\d\d.*)", it.name):
            raise _Doubt(
                f"its first row must name the columns, and has {it.name!r}; if it does, give --skip 0"
            )


def _checked_kinds(columns: list[_Column], csv: CsvFormat, delimiter: str) -> dict[str, str]:
    """One message names several columns, so that the user can settle them in one more run."""
    kinds, doubts = {}, []
    for column in columns:
        try:
            kinds[column.name] = _checked_kind(column, csv, delimiter)
        except _Doubt as doubt:
            doubts.append(str(doubt))
    if doubts:
        raise _Doubt(". Also, ".join(doubts[:_MOST_DOUBTS]))
    return kinds


def _checked_kind(column: _Column, csv: CsvFormat, delimiter: str) -> str:
    name, kind, counts, odd, first = column

    def doubt(what: str, example: str | None, remedy: str) -> _Doubt:
        as_text = f"give --text {shlex.quote(name)} to keep it as text"
        return _Doubt(f"the column {name!r} {what} {example!r}; {remedy}, or {as_text}")

    if name in csv["text"] or (kind.startswith("TIME") and kind not in _TIMES):
        return "VARCHAR"
    if kind in _TIMES:
        if (
            counts["year_first"] < counts["any"]
            and not csv["date_format" if kind == "DATE" else "time_format"]
        ):
            option, clock = ("--date-format", "") if kind == "DATE" else ("--time-format", " %H:%M")
            mark = next((it for it in first or "" if it in "-/."), "/")
            forms = " or ".join(repr(it.replace("/", mark) + clock) for it in ("%d/%m/%Y", "%m/%d/%Y"))
            raise doubt("has dates such as", first, f"give {option}, such as {forms}")
        if counts["nanoseconds"] and kind != "TIMESTAMP":
            raise doubt("has both nanoseconds and zones, as in", first, "import it from Parquet")
        return "TIMESTAMP_NS" if counts["nanoseconds"] else kind
    if kind == "BOOLEAN":  # To DuckDB, a column of F and T is one too.
        return kind if counts["boolean"] == counts["any"] else "VARCHAR"
    if kind == "DOUBLE" and delimiter == ";" and counts["grouped"] == counts["any"]:
        if not (csv["decimal"] or csv["thousands"]):
            raise doubt("has points that may group thousands, as in", first, "give --decimal or --thousands")
    elif kind == "VARCHAR" and counts["digits"] < counts["any"]:
        if odd is None and counts["number"] and not (csv["decimal"] == "," or csv["thousands"]):
            return "DOUBLE"  # An infinity is enough for DuckDB to choose text.
        for look in ("date", "number", "boolean"):
            if counts[look] and 2 * counts[look] >= counts["any"] - counts["mark"]:
                what = f"seems to hold {look}s, but DuckDB cannot read all, such as"
                raise doubt(what, odd or first, _remedy(look, odd or first or ""))
    return {"HUGEINT": "UBIGINT", "BIGNUM": "VARCHAR"}.get(kind, kind)


def _remedy(look: str, cell: str) -> str:
    if look == "date":
        return "give --date-format, --time-format or --missing"
    if look == "boolean" or re.fullmatch(_LOOKS["mark"], cell.strip()):
        return "give --missing with the mark for no value"
    if re.fullmatch(r"[-+]?[\d.,'\u2019\s\xa0\u202f]+", cell, re.ASCII):
        return "give --decimal, --thousands or --missing"
    return "save plain numbers, without units or totals; give --missing if this marks no value"
