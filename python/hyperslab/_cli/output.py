"""How every command prints."""

import json
import math
import os
import shlex
import sys
from collections.abc import Iterable, Sequence

import click
import numpy as np

from .._args.names import as_text
from .._args.types import Array
from .._args.urls import shown_name

# What a bad file, path or name can raise.
FILE_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force_option = click.option("--force", is_flag=True, help="Replace the output file if it exists.")

# What is printed in place of each of the command's URLs that has a password or a query.
_shown_urls: dict[str, str] = {}


def hide_secrets_of(arguments: Sequence[str]) -> None:
    words = [word.partition("=")[2] if word.startswith("--") else word for word in arguments]
    _shown_urls.clear()
    for word in sorted(words, key=len, reverse=True):
        if shown_name(word) != word:
            _shown_urls[word] = shown_name(word)


def printable(text: str) -> str:
    """Escapes whatever could move the cursor, or cannot be encoded. Names in a file are not to be trusted."""
    for url, shown in _shown_urls.items():
        text = text.replace(url, shown)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def explain(error: BaseException) -> str:
    if isinstance(error, KeyError) and error.args:
        return str(error.args[0])
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def _shown(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def say(*lines: str) -> None:
    for line in lines:
        click.echo(_shown(line))


def say_result(as_json: bool, report: object, lines: Iterable[str]) -> None:
    """The report for --json, and else the lines."""
    if as_json:
        say_json(report)
    else:
        say(*lines)


def say_json(report: object) -> None:
    click.echo(json.dumps(plain(report), indent=2, allow_nan=False))


def plain(value: object) -> object:
    """Only what JSON has. It lacks NaN and the infinities, so they become strings."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "Mm":
        value = value.astype(str)  # Nanoseconds would become a bare number.
    if isinstance(value, np.floating):
        value = float(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return as_text(value)
    if isinstance(value, str):
        return _shown_urls.get(value, value)
    return value if value is None or isinstance(value, int) else str(value)


def shortened(values: Array) -> Array:
    """Narrow floats as the doubles with the fewest digits that stand for them: 1.1, not 1.100000023841858."""
    is_narrow = values.dtype.kind == "f" and values.dtype.itemsize < 8
    return values.astype(str).astype(np.float64) if is_narrow else values


def say_table(rows: Sequence[Sequence[str]], left_aligned: int = 1) -> None:
    """Below a row of headings. The first columns are aligned left, the others right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table, columns = Table(box=None, pad_edge=False), list(zip(*rows, strict=True))
    for number, column in enumerate(columns):
        table.add_column(
            Text(_shown(column[0])), justify="left" if number < left_aligned else "right", no_wrap=True
        )
    if len(rows) > 1:
        # rich takes long over each cell, so a column is one cell of many lines.
        table.add_row(*(Text("\n".join(map(_shown, column[1:]))) for column in columns))
    # A line that is wrapped or cut could not be parsed or pasted.
    Console(width=sys.maxsize).print(table)


def finding_lines(label: str, findings: Sequence[dict[str, str]]) -> list[str]:
    return [f"{label} {finding['path']}, {finding['part']}: {finding['cause']}" for finding in findings]


def gain_in_words(gain: float, goal: str) -> str:
    better = {"read": "as fast to read", "write": "as fast to write", "size": "smaller"}[goal]
    return f"{gain:.2f} times {better}" + ("" if gain > 1 else ", so no gain")


def repack_command(file: str, options: Sequence[str]) -> str:
    """On one line, to be pasted into a POSIX shell."""
    source = os.path.join(os.curdir, file) if file.startswith("-") else shown_name(file)
    target = "repacked-again.h5" if os.path.basename(file) == "repacked.h5" else "repacked.h5"
    return "  " + " ".join(map(_shell_word, ["hyperslab", "repack", source, target, *options]))


def _shell_word(word: str) -> str:
    """What `say` would escape is spelt in octal bytes, which the shell turns back."""
    if _shown(word) == word:
        return shlex.quote(word)
    letters = (chr(byte) if bytes([byte]).isalnum() else f"\\{byte:03o}" for byte in os.fsencode(word))
    return f"$'{''.join(letters)}'"
