"""What differs between two versions, for `hyperslab versions --diff`."""

import itertools
import re
from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from .. import Dataset, Group, Table
from .._args.types import Array, Name, Shape
from .._tools.compare import Comparer, are_comparable, describe_type
from .._versions.comparison import regions_to_compare
from .._versions.export import layout_attributes
from .output import plain

_EXACT = Comparer(0, 0, lambda first, second: first == second)


class Value(TypedDict, total=False):
    """An element, or some columns of a row. One that a version lacks has no side for it."""

    index: Shape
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
    found = {path: _change(olds.get(path), news.get(path), limit) for path in sorted(olds | news)}
    return {path: change for path, change in found.items() if change["changes"]}


def _change(old: Group | Dataset | None, new: Group | Dataset | None, limit: int) -> Change:
    change = Change(changes=[], count=0, values=[])
    if old is None or new is None:
        change["changes"].append("added" if old is None else "removed")
    elif isinstance(old, Dataset) != isinstance(new, Dataset):
        change["changes"].append("replaced")
    else:
        if isinstance(old, Dataset) and isinstance(new, Dataset):
            change = _dataset_change(old, new, limit)
        if _attributes(old) != _attributes(new):
            change["changes"].append("attributes")
    return change


def _attributes(member: Group | Dataset) -> dict[Name, object]:
    skipped = layout_attributes(member)
    if isinstance(member, Table):  # PyTables' labels only repeat the shape and the columns.
        skipped += tuple(filter(re.compile(r"NROWS|FIELD_\d+_(NAME|FILL)").fullmatch, map(str, member.attrs)))
    arrays = {key: np.asarray(value) for key, value in member.attrs.items() if key not in skipped}
    return {key: (array.dtype, array.shape, repr(array.tolist())) for key, array in arrays.items()}


def _dataset_change(old: Dataset, new: Dataset, limit: int) -> Change:
    changes = _type_changes(old, new) + [f"shape {old.shape} to {new.shape}"] * (old.shape != new.shape)
    if old.ndim != new.ndim:
        return Change(changes=changes, count=0, values=[])
    count, values = _changed_values(old, new, limit)
    if count:
        changes.append(f"{count:,} {'row' if new.dtype.names else 'value'}{'s' * (count > 1)} changed")
    common = tuple(map(min, old.shape, new.shape))
    values += [Value(index=at, old=_element(old, at)) for at in _beyond(common, old.shape, limit)]
    values += [Value(index=at, new=_element(new, at)) for at in _beyond(common, new.shape, limit)]
    return Change(changes=changes, count=count, values=values)


def _type_changes(old: Dataset, new: Dataset) -> list[str]:
    if not (old.dtype.names and new.dtype.names):
        before, after = describe_type(old.dtype), describe_type(new.dtype)
        return [f"type {before} to {after}"] * (before != after)
    olds, news = ({name: describe_type(it.dtype[name]) for name in it.dtype.names or ()} for it in (old, new))
    return [
        f"column {name} "
        + (
            "added"
            if name not in olds
            else "removed"
            if name not in news
            else f"{olds[name]} to {news[name]}"
        )
        for name in olds | news
        if olds.get(name) != news.get(name)
    ]


def _changed_values(old: Dataset, new: Dataset, limit: int) -> tuple[int, list[Value]]:
    """Of the elements and the columns that both have."""
    shared = [name for name in new.dtype.names or () if name in (old.dtype.names or ())]
    names = [name for name in shared if are_comparable(old.dtype[name], new.dtype[name])]
    if not (names or are_comparable(old.dtype, new.dtype)):
        return 0, []
    count, first = 0, list[Value]()
    for region in regions_to_compare(old, new):
        before, after = _read(old, region), _read(new, region)
        pairs = [(before[name], after[name]) for name in names] or [(before, after)]
        masks = [_EXACT.unequal(*pair) for pair in pairs]
        masks = [np.asarray(mask.any(axis=tuple(range(new.ndim, mask.ndim)))) for mask in masks]
        places = np.argwhere(np.logical_or.reduce(masks))
        count += len(places)
        for place in map(tuple, places[:limit].tolist()):
            index = tuple(part.start + at for part, at in zip(region, place, strict=True))
            if len(first) >= limit and index > first[limit - 1]["index"]:
                break
            changed = [name for name, mask in zip(names, masks, strict=False) if mask[place]]
            first.append(
                Value(index=index, old=_shown(before[place], changed), new=_shown(after[place], changed))
            )
        first = sorted(first, key=lambda value: value["index"])[:limit]
    return count, first


def _beyond(common: Shape, shape: Shape, limit: int) -> list[Shape]:
    """The first elements of `shape` that are not in `common`."""

    def past(axis: int) -> Iterator[Shape]:
        axes = [*map(range, common[:axis]), range(common[axis], shape[axis]), *map(range, shape[axis + 1 :])]
        return itertools.islice(itertools.product(*(numbers[:limit] for numbers in axes)), limit)

    return sorted(itertools.chain.from_iterable(map(past, range(len(shape)))))[:limit]


def _read(dataset: Dataset, region: tuple[slice, ...]) -> Array:
    values: Array = (
        dataset.read(region[0].start, region[0].stop) if isinstance(dataset, Table) else dataset[region]
    )
    return values


def _element(dataset: Dataset, index: Shape) -> object:
    values = _read(dataset, tuple(slice(at, at + 1) for at in index))
    return _shown(values[(0,) * len(index)], list(dataset.dtype.names or ()))


def _shown(element: object, columns: list[str]) -> object:
    if columns and isinstance(element, np.void):
        return {name: plain(element[name]) for name in columns}
    return plain(element)
