"""`hyperslab dump`."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from functools import partial

import click
import numpy as np

from .. import ColumnTable, Dataset, File, Table
from .._args.types import Array
from .._tables.column_metadata import PLAIN
from . import rows
from .items import find_item, search_pandas, version_option
from .output import json_option, plain, say

# As in NumPy, up to this many values are shown in full.
_MOST_SHOWN = 1000
_EDGE_ROWS = 10
_BLOCK_VALUES = 1 << 18
# For each axis, the numbers that a slice takes, or the one that drops the axis.
_Axes = list[range | int]


# An index such as -5: is no option.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("file", type=click.Path())
@click.argument("path")
@click.argument("index", default="")
@click.option("--all", "in_full", is_flag=True, help="Print every value, however many there are.")
@version_option
@json_option
def dump(file: str, path: str, index: str, in_full: bool, version: str | None, as_json: bool) -> None:
    """Print the values of the dataset, table or pandas object at PATH in FILE.

    INDEX selects as in NumPy, with numbers, slices and "...". Of many values, only the first and the last
    few along each axis are read and shown, unless you pass --all or --json.

    \b
    Examples:
      hyperslab dump scan.h5 /entry/data/data 0,100:110,::2
      hyperslab dump run.h5 events -5:
    """
    with File(file) as opened:
        if not index and path.endswith("]") and "[" in path and path not in opened:
            path, _, index = path.rpartition("[")
        item = find_item(opened, path, version)
        if (store := search_pandas(item, "True", None)) is not None:
            _dump_rows(store.columns_at, _parse(index, (store.stored_rows(),))[0], in_full, as_json)
            return
        if not isinstance(item, Dataset | ColumnTable):
            raise TypeError(f"{file}:{path} has no values of its own; `hyperslab ls` shows what is in it")
        axes = _parse(index, item.shape or ())
        if item.shape is None:
            say("null" if as_json else "(empty)")
        elif isinstance(item, Table | ColumnTable):
            _dump_rows(partial(_table_rows, item), axes[0], in_full, as_json)
        elif as_json:
            sys.stdout.writelines(_json_pieces(item, axes))
            sys.stdout.write("\n")
        elif in_full or _size(axes) <= _MOST_SHOWN:
            for block in _blocks(axes):
                heading = [_index_text(block)] * (block is not axes)
                say(*heading, *_lines(_read(item, block), threshold=sys.maxsize))
        else:
            edge = 3 if len(axes) <= 4 else 1
            say(*_lines(_corners(item, axes, edge), threshold=0, edgeitems=edge))


def _parse(text: str, shape: tuple[int, ...]) -> _Axes:
    items = (
        [item.strip() for item in text.strip(" []").removesuffix(",").split(",")] if text.strip(" []") else []
    )
    at = items.index("...") if "..." in items else len(items)
    before, after = items[:at], items[at + 1 :]
    if (spare := len(shape) - len(before) - len(after)) < 0:
        raise ValueError(f"The index {text!r} has too many parts for the shape {shape}")
    axes: _Axes = []
    for item, length in zip([*before, *":" * spare, *after], shape, strict=True):
        try:
            bounds = (int(part) if part.strip() else None for part in item.split(":"))
            axes.append(range(length)[slice(*bounds)] if ":" in item else range(length)[int(item)])
        except IndexError:
            raise ValueError(f"The index {item} is out of range for an axis of length {length}") from None
        except (TypeError, ValueError):
            raise click.UsageError(f"{text!r} is not an option, nor an index such as 0,:,10:20") from None
    return axes


def _size(axes: _Axes) -> int:
    return math.prod(len(axis) for axis in axes if isinstance(axis, range))


def _slice(numbers: range) -> slice:
    return (
        slice(numbers.start, None if numbers.stop < 0 else numbers.stop, numbers.step)
        if numbers
        else slice(0)
    )


def _read(dataset: Dataset, axes: _Axes) -> Array:
    values: Array = dataset[(*(axis if isinstance(axis, int) else _slice(axis) for axis in axes), ...)]
    return values


def _corners(dataset: Dataset, axes: _Axes, edge: int) -> Array:
    """The ends of each long axis, with one element between them that NumPy will print as "..."."""
    numbers = [[axis] if isinstance(axis, int) else axis for axis in axes]
    ends = [[*it[:edge], it[0], *it[-edge:]] if len(it) > 2 * edge else list(it) for it in numbers]
    values: Array = dataset[np.ix_(*ends)]
    return values[tuple(0 if isinstance(axis, int) else slice(None) for axis in axes)]


def _parts(axes: _Axes) -> Iterator[_Axes]:
    """Cut along the first slice: into runs that are small enough, or else into its single numbers."""
    at, numbers = next((at, axis) for at, axis in enumerate(axes) if isinstance(axis, range))
    step = _BLOCK_VALUES // _size(axes[at + 1 :])
    parts = (numbers[start : start + step] for start in range(0, len(numbers), step)) if step else numbers
    return ([*axes[:at], part, *axes[at + 1 :]] for part in parts)


def _blocks(axes: _Axes) -> Iterator[_Axes]:
    if _size(axes) <= _BLOCK_VALUES:
        yield axes
    else:
        for part in _parts(axes):
            yield from _blocks(part)


def _index_text(axes: _Axes) -> str:
    def text(axis: range) -> str:
        return f"{axis.start}:{'' if axis.stop < 0 else axis.stop}" + f":{axis.step}" * (axis.step != 1)

    return f"[{', '.join(str(axis) if isinstance(axis, int) else text(axis) for axis in axes)}]:"


def _json_pieces(dataset: Dataset, axes: _Axes) -> Iterator[str]:
    if _size(axes) <= _BLOCK_VALUES:
        yield json.dumps(plain(_read(dataset, axes)))
        return
    for number, part in enumerate(_parts(axes)):
        yield ", " if number else "["
        if sum(isinstance(axis, int) for axis in part) > sum(isinstance(axis, int) for axis in axes):
            yield from _json_pieces(dataset, part)
        else:
            yield json.dumps(plain(_read(dataset, part)))[1:-1]
    yield "]"


def _lines(values: Array, threshold: int, edgeitems: int = 3) -> list[str]:
    def text(value: object) -> str:
        return repr(plain(value))

    return np.array2string(
        values,
        max_line_width=100,
        floatmode="unique",
        threshold=threshold,
        edgeitems=edgeitems,
        formatter={"object": text, "numpystr": text},
    ).split("\n")


def _table_rows(table: Table | ColumnTable, numbers: Array) -> rows.Columns:
    return rows.columns_of(table.read_coordinates(numbers), table._meanings())


def _dump_rows(
    columns_at: Callable[[Array], rows.Columns], axis: range | int, in_full: bool, as_json: bool
) -> None:
    numbers = range(axis, axis + 1) if isinstance(axis, int) else axis

    def read(part: range) -> rows.Columns:
        chosen = np.arange(part.start, part.stop, part.step)
        columns = columns_at(chosen)
        return columns if as_json else [("#", chosen, PLAIN), *columns]

    step = max(1, _BLOCK_VALUES // len(read(range(0))))
    batches = (read(numbers[start : start + step]) for start in range(0, len(numbers) or 1, step))
    if as_json:
        rows.print_json(batches)
    elif in_full or len(numbers) <= 5 * _EDGE_ROWS:
        for batch in batches:
            rows.show([batch], exact=True)
    else:
        rows.show([read(numbers[:_EDGE_ROWS]), None, read(numbers[-_EDGE_ROWS:])], exact=True)
