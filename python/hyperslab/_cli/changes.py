"""What differs between two versions, for `hyperslab versions --diff`."""

import itertools
import re
from collections.abc import Iterator
from typing import TypeAlias, TypedDict

import numpy as np

from .. import ColumnTable, Dataset, Group, Table
from .._args.dtypes import check_vlen_dtype
from .._args.names import as_text
from .._args.types import Array, Shape
from .._tables.column_metadata import PLAIN, Meaning
from .._tools.compare import Comparer, are_comparable, describe_type
from .._versions.comparison import regions_to_compare, rows_to_compare
from .._versions.export import layout_attributes
from .output import plain, shortened
from .rows import columns_of, plain_cells
from .type_names import column_types

_EXACT = Comparer(0, 0, lambda first, second: first == second)
# Attributes that only repeat a table's shape and columns.
_LABELS = re.compile(r"NROWS|FIELD_\d+_(NAME|FILL)")
_COLUMN_LABELS = re.compile(r"NROWS|CLASS|KIND|column-order|hyperslab_.*")
_Data: TypeAlias = Dataset | ColumnTable
_Member: TypeAlias = Group | _Data
# The values of each column in a region. An array without columns has one, whose name is None.
_Columns: TypeAlias = dict[str | None, tuple[Array, Meaning]]


class Value(TypedDict, total=False):
    """An element, some columns of a row, or an attribute. One that a version lacks has no side for it."""

    index: Shape
    attribute: str
    old: object
    new: object


class Change(TypedDict):
    changes: list[str]
    # How many of the elements that both versions have differ.
    count: int
    values: list[Value]


def members(version: Group) -> dict[str, Group | Dataset]:
    found: dict[str, Group | Dataset] = {".": version}
    version.visititems(found.__setitem__)
    return found


def compare(old: Group, new: Group, limit: int) -> dict[str, Change]:
    """By path, with up to `limit` changed values of each dataset, and as many that are added or removed."""
    olds, news = members(old), members(new)
    tables = tuple(
        f"{path}/" for side in (olds, news) for path, it in side.items() if isinstance(it, ColumnTable)
    )
    found = {}
    for path in sorted(olds | news):
        if not path.startswith(tables):
            found[path] = _change(olds.get(path), news.get(path), limit)
        elif path in olds and path in news:  # The table compares the values of its parts.
            values = _changed_attributes(olds[path], news[path], _COLUMN_LABELS)
            found[path] = Change(changes=["attributes"] * bool(values), count=0, values=values)
    return {path: change for path, change in found.items() if change["changes"]}


def _change(old: _Member | None, new: _Member | None, limit: int) -> Change:
    change = Change(changes=[], count=0, values=[])
    if old is None or new is None:
        change["changes"].append("added" if old is None else "removed")
    elif any(isinstance(old, kind) != isinstance(new, kind) for kind in (Dataset, ColumnTable)):
        change["changes"].append("replaced")
    else:
        if isinstance(old, _Data) and isinstance(new, _Data):
            change = _data_change(old, new, limit)
        labels = (
            _COLUMN_LABELS if isinstance(new, ColumnTable) else _LABELS if isinstance(new, Table) else None
        )
        if values := _changed_attributes(old, new, labels):
            change["changes"].append("attributes")
            change["values"] += values
    return change


def _changed_attributes(old: _Member, new: _Member, labels: re.Pattern[str] | None) -> list[Value]:
    def read(member: _Member) -> dict[str, Array]:
        skipped = () if isinstance(member, ColumnTable) else layout_attributes(member)
        names = (key for key in member.attrs if key not in skipped)
        kept = (key for key in names if not (labels and labels.fullmatch(as_text(key))))
        return {as_text(key): np.asarray(member.attrs[key]) for key in kept}

    def exact(array: "Array | None") -> object:
        return None if array is None else (array.dtype, array.shape, repr(array.tolist()))

    olds, news, found = read(old), read(new), []
    for key in olds | news:
        if exact(olds.get(key)) != exact(news.get(key)):
            found.append(value := Value(attribute=key))
            if key in olds:
                value["old"] = plain(olds[key])
            if key in news:
                value["new"] = plain(news[key])
    return found


def _data_change(old: _Data, new: _Data, limit: int) -> Change:
    before, after = old.shape or (), new.shape or ()
    changes = _type_changes(old, new) + [f"shape {before} to {after}"] * (before != after)
    if old.ndim != new.ndim:
        return Change(changes=changes, count=0, values=[])
    count, values = _changed_values(old, new, limit)
    if count:
        changes.append(f"{count:,} {'row' if new.dtype.names else 'value'}{'s' * (count > 1)} changed")
    common = tuple(map(min, before, after))
    values += [Value(index=at, old=_element(old, at)) for at in _beyond(common, before, limit)]
    values += [Value(index=at, new=_element(new, at)) for at in _beyond(common, after, limit)]
    return Change(changes=changes, count=count, values=values)


def _type_changes(old: _Data, new: _Data) -> list[str]:
    if not (old.dtype.names and new.dtype.names):
        before, after = describe_type(old.dtype), describe_type(new.dtype)
        return [f"type {before} to {after}"] * (before != after)
    olds, news = _column_types(old), _column_types(new)
    return [
        *(f"column {name} removed" for name in olds if name not in news),
        *(f"column {name} {olds[name]} to {it}" for name, it in news.items() if olds.get(name, it) != it),
        *(f"column {name} added" for name in news if name not in olds),
    ]


def _column_types(data: _Data) -> dict[str, str]:
    if isinstance(data, ColumnTable):
        return column_types(data)
    return {name: describe_type(data.dtype[name]) for name in data.dtype.names or ()}


def _regions(old: _Data, new: _Data) -> Iterator[tuple[slice, ...]]:
    if isinstance(old, ColumnTable) and isinstance(new, ColumnTable):
        yield from rows_to_compare(old, new)
    elif isinstance(old, Dataset) and isinstance(new, Dataset):
        yield from regions_to_compare(old, new)


def _changed_values(old: _Data, new: _Data, limit: int) -> tuple[int, list[Value]]:
    """Of the elements and the columns that both have."""
    count, first = 0, list[Value]()
    for region in _regions(old, new):
        before, after = _read(old, region), _read(new, region)
        masks = {
            name: _unequal(before[name][0], values, new.ndim)
            for name, (values, _) in after.items()
            if name in before and _are_comparable(before[name][0], values, new.ndim)
        }
        if not masks:
            break
        places = np.argwhere(np.logical_or.reduce(list(masks.values())))
        count += len(places)
        for place in map(tuple, places[:limit].tolist()):
            index = tuple(part.start + at for part, at in zip(region, place, strict=True))
            if len(first) >= limit and index > first[limit - 1]["index"]:
                break
            changed = [name for name, mask in masks.items() if mask[place]]
            # With its fewest digits, a float32 could look like the float64 that it differs from.
            exact = any(before[name][0].dtype != after[name][0].dtype for name in changed)
            was, now = (_shown({name: it[name] for name in changed}, place, exact) for it in (before, after))
            first.append(Value(index=index, old=was, new=now))
        first = sorted(first, key=lambda value: value["index"])[:limit]
    return count, first


def _are_comparable(old: Array, new: Array, rank: int) -> bool:
    both_times = old.dtype.kind == new.dtype.kind and old.dtype.kind in "Mm"
    return old.shape[rank:] == new.shape[rank:] and (both_times or are_comparable(old.dtype, new.dtype))


def _unequal(old: Array, new: Array, rank: int) -> Array:
    """A missing value equals only another."""
    a, b = np.ma.getdata(old), np.ma.getdata(new)
    if a.dtype.kind in "Mm":
        mask = (a != b) & ~(np.isnat(a) & np.isnat(b))
    elif isinstance(check_vlen_dtype(a.dtype), np.dtype):  # A list may be missing, and so may its items.
        mask = np.array([plain(x) != plain(y) for x, y in zip(a.flat, b.flat, strict=True)]).reshape(a.shape)
    else:
        mask = _EXACT.unequal(a, b)
    gone_a, gone_b = np.ma.getmask(old), np.ma.getmask(new)
    mask = mask & ~(gone_a & gone_b) | (gone_a ^ gone_b)
    return np.asarray(mask.any(axis=tuple(range(rank, mask.ndim))))


def _beyond(common: Shape, shape: Shape, limit: int) -> list[Shape]:
    """The first elements of `shape` that are not in `common`."""

    def past(axis: int) -> Iterator[Shape]:
        axes = [*map(range, common[:axis]), range(common[axis], shape[axis]), *map(range, shape[axis + 1 :])]
        return itertools.islice(itertools.product(*(numbers[:limit] for numbers in axes)), limit)

    return sorted(itertools.chain.from_iterable(map(past, range(len(shape)))))[:limit]


def _read(data: _Data, region: tuple[slice, ...]) -> _Columns:
    if isinstance(data, Table | ColumnTable):
        columns = columns_of(data.read(region[0].start, region[0].stop), data._meanings())
    elif data.dtype.names:
        columns = columns_of(data[region], {})
    else:
        return {None: (data[region], PLAIN)}
    return {name: (_with_nulls(data, name, region[0], it), meaning) for name, it, meaning in columns}


def _with_nulls(data: _Data, name: str, rows: slice, values: Array) -> Array:
    """NumPy's floats do not tell a null from NaN."""
    if (
        isinstance(data, ColumnTable)
        and name in data.colnames
        and values.dtype.kind == "f"
        and values.ndim == 1
    ):
        [(_, _, column)] = data._batch(range(len(data))[rows], [name], True).contents()[1]
        if (nulls := column.nulls()) is not None:
            return np.ma.MaskedArray(values, nulls)
    return values


def _element(data: _Data, index: Shape) -> object:
    return _shown(_read(data, tuple(slice(at, at + 1) for at in index)), (0,) * len(index), exact=False)


def _shown(columns: _Columns, place: Shape, exact: bool) -> object:
    cells = {}
    for name, (values, meaning) in columns.items():
        one = values[place[:-1]][place[-1] : place[-1] + 1]
        cells[name] = plain(plain_cells(one if exact else shortened(one), meaning)[0])
    return cells.get(None, cells)
