"""A walk for reports: it notes what cannot be read, and goes on."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .. import File, Group, HardLink
from .._args.names import as_text
from .output import FILE_ERRORS, explain


@dataclass(slots=True)
class Entry:
    """Has one of: an object, a soft or external link, the path where the object came before, an error."""

    path: str
    depth: int
    item: Any = None
    link: Any = None
    same_as: str | None = None
    error: str | None = None


def entries(file: File, path: str, max_depth: int | None = None) -> Iterator[Entry]:
    """Links are followed on the way to `path`, and only listed below it."""
    start = Entry(posixpath.normpath("/" + path.lstrip("/")), 0, file[path])
    first_paths: dict[tuple[int, int], str] = {}
    stack = [iter([start])]
    while stack:
        entry = next(stack[-1], None)
        if entry is None:
            stack.pop()
            continue
        if entry.item is not None:
            first = first_paths.setdefault(entry.item._node.identity, entry.path)
            if first != entry.path:
                entry.item, entry.same_as = None, first
        if isinstance(entry.item, Group) and entry.depth != max_depth:
            try:
                stack.append(_members(entry, list(entry.item)))
            except FILE_ERRORS as error:
                entry = Entry(entry.path, entry.depth, error=explain(error))
        yield entry


def _members(parent: Entry, names: list[Any]) -> Iterator[Entry]:
    for name in names:
        entry = Entry(f"{parent.path.rstrip('/')}/{as_text(name)}", parent.depth + 1)
        try:
            link = parent.item.get(name, getlink=True)
            if link is None or isinstance(link, HardLink):
                entry.item = parent.item[name]
            else:
                entry.link = link
        except FILE_ERRORS as error:
            entry.error = explain(error)
        yield entry
