"""Which datasets hold the frames of a file, an entry or a data group."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..._core.dataset import Dataset
from ..._core.group import Group
from ..._core.links import ExternalLink, SoftLink
from .fields import attribute, broken_link, declared, numbers, optional, place, subgroups, text, texts

NUMBERED = re.compile(r"data_(\d+)")
_DATA_FILE = re.compile(r"data_\d{6}")


@dataclass(frozen=True)
class Member:
    """One dataset of a signal."""

    name: str
    # None if its link leads nowhere.
    dataset: Dataset | None
    # The rows before it and in it, unless files are missing and nothing tells how many they held.
    first: int | None
    length: int | None


@dataclass(frozen=True)
class Signal:
    """One dataset, or an Eiger's data files in order."""

    group: Group
    names: tuple[str, ...]

    def first(self) -> Group | Dataset | None:
        return optional(self.group, self.names[0])

    def members(self) -> list[Member]:
        found = [self.group.get(name) for name in self.names]
        datasets = [member if isinstance(member, Dataset) else None for member in found]
        # Every data file but the last is full.
        full = max((_rows(dataset) for dataset in datasets[:-1] if dataset is not None), default=None)
        members: list[Member] = []
        first: int | None = 0
        start = None if datasets[0] is None else image_number(datasets[0])
        for name, dataset in zip(self.names, datasets, strict=True):
            if members and dataset is not None and (number := image_number(dataset)) is not None:
                number -= 1 if start is None else start
                first = number if first is None else max(first, number)
            length = full if dataset is None else _rows(dataset)
            members.append(Member(name, dataset, first, length))
            first = None if first is None or length is None else first + length
        return members

    def absence(self, name: str) -> tuple[str, str]:
        """What a member lacks, and that as a sentence."""
        link = self.group.get(name, getlink=True)
        if not isinstance(link, SoftLink | ExternalLink):
            raise ValueError(f"{place(self.group)} has no dataset {name}; name the one that holds the frames")
        lacking = link.filename if isinstance(link, ExternalLink) else str(link.path)
        return lacking, broken_link(self.group, name, link)


def image_number(dataset: Dataset) -> int | None:
    """That of its first frame, as an Eiger counts them: from 1."""
    return int(numbers(dataset, "image_nr_low")[0]) if "image_nr_low" in dataset.attrs else None


def _rows(dataset: Dataset) -> int:
    return math.prod((dataset.shape or ())[:1])


def find_signal(start: Group) -> Signal:
    """Follows `default` as far as it leads, and the usual names and classes from there."""
    signal = _search(start, set())
    if signal is None:
        raise ValueError(f"{place(start)} has no frames; name the dataset that holds them")
    return signal


def _search(group: Group, seen: set[Group]) -> Signal | None:
    if group in seen:
        return None
    seen.add(group)
    nx_class = attribute(group, "NX_class")
    if nx_class == "NXdata" and (signal := _declared_signal(group)):
        return signal
    default = attribute(group, "default")
    if default not in ("", "."):
        chosen = declared(group, default)
        if isinstance(chosen, Dataset):
            return _series(group, default)
        if chosen is None:
            raise ValueError(
                f"{place(group)} has no {default}, which is its default; name the frames' dataset"
            )
        if chosen not in seen:
            # Other data must not stand in for a default that has none.
            return _search(chosen, seen)

    def first_in(children: Iterator[Group]) -> Signal | None:
        return next(filter(None, (_search(child, seen) for child in children)), None)

    if nx_class in ("NXdata", "NXdetector"):
        return _declared_signal(group) or _undeclared_signal(group)
    return (
        first_in(_usual_children(group))
        or _declared_signal(group)
        or _undeclared_signal(group)
        or first_in(_detectors(group))
    )


def _usual_children(group: Group) -> Iterator[Group]:
    yield from (child for _, child in subgroups(group, "NXentry", usual="entry"))
    if isinstance(optional(group, "data"), Group):
        yield group["data"]
    for nx_class in ("NXdata", "NXsubentry"):
        yield from (child for _, child in subgroups(group, nx_class))


def _detectors(entry: Group) -> Iterator[Group]:
    for _, instrument in subgroups(entry, "NXinstrument", usual="instrument"):
        yield from (detector for _, detector in subgroups(instrument, "NXdetector", usual="detector"))


def _numbered(group: Group) -> tuple[str, ...]:
    others = texts(group.attrs.get("auxiliary_signals"))
    found = (match for name in map(text, group) if (match := NUMBERED.fullmatch(name)) and name not in others)
    return tuple(match[0] for match in sorted(found, key=lambda match: int(match[1])))


def _series(group: Group, name: str) -> Signal:
    """An Eiger declares its first data file as the signal, and means them all."""
    files = tuple(filter(_DATA_FILE.fullmatch, _numbered(group))) if _DATA_FILE.fullmatch(name) else ()
    return Signal(group, files if files[:1] == (name,) else (name,))


def _declared_signal(group: Group) -> Signal | None:
    """By the group's `signal`, or as before 2014 by the least `signal` among its fields."""
    name = attribute(group, "signal")
    if name and (name in group or not name.isdecimal()):
        is_stand_in = name == "data" and name not in group and _numbered(group)
        return Signal(group, _numbered(group)) if is_stand_in else _series(group, name)
    ranks = {}
    for name in group:
        member = optional(group, name)
        if isinstance(member, Dataset) and "signal" in member.attrs:
            rank = attribute(member, "signal")
            ranks[name] = (int(rank) if rank.isdecimal() else 0) or math.inf
    return _series(group, text(min(ranks, key=ranks.__getitem__))) if ranks else None


def _undeclared_signal(group: Group) -> Signal | None:
    if "data" in group and not isinstance(optional(group, "data"), Group):
        return Signal(group, ("data",))
    return Signal(group, names) if (names := _numbered(group)) else None


def numbered_series(group: Group) -> Signal:
    """The group's data files, whether or not it declares another signal."""
    return Signal(group, _numbered(group))
