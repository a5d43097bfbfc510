"""The walk through everything below a group. It follows hard links only, and meets each object once."""

import posixpath
from collections import deque
from collections.abc import Callable, Iterator

from .._args.names import as_text, decode_name, encode_name
from .._args.types import Name
from .._native import Node
from .object import DATASET, GROUP

# What an object raises that is damaged, or of a kind that cannot be read.
UNREADABLE = (OSError, KeyError, TypeError, ValueError)


def _raise(path: str, error: Exception) -> None:
    raise error


def walk(
    start: Node,
    every_link: bool = False,
    *,
    breadth_first: bool = False,
    by_name: bool = True,
    max_depth: int | None = None,
    enters: Callable[[Node], bool] | None = None,
    on_error: Callable[[str, Exception], None] = _raise,
) -> Iterator[tuple[Name, Node | None]]:
    """Gives each object's relative path and node. With `every_link`, the other links come with None.

    Unless `by_name`, links come in their group's own order. `on_error` gets the path of what cannot be read.
    If it returns, the walk goes on. `enters` can keep it out of a group below `start`.
    """
    seen = {start.address}
    # The group at the right end is the one being walked.
    groups: deque[tuple[str, Node, Iterator[tuple[Name, int | None]]]] = deque()
    schedule = groups.appendleft if breadth_first else groups.append
    links_of = Node.link_addresses if by_name else _in_own_order
    try:
        if start.kind == GROUP and max_depth != 0:
            schedule(("", start, iter(links_of(start))))
    except UNREADABLE as error:
        on_error("", error)
    while groups:
        prefix, group, links = groups[-1]
        for name, address in links:
            path = prefix + (name if isinstance(name, str) else as_text(name))
            shown = path if path.isascii() else decode_name(encode_name(path))
            if address is None or address in seen:
                if every_link:
                    yield shown, None
                continue
            seen.add(address)
            try:
                node = group.get(name)
                yield shown, node
                goes_deeper = node.kind == GROUP and (max_depth is None or path.count("/") + 1 < max_depth)
                if goes_deeper and (enters is None or enters(node)):
                    schedule((path + "/", node, iter(links_of(node))))
                    break
            except UNREADABLE as error:
                on_error(path, error)
        else:
            groups.pop()


def _in_own_order(group: Node) -> list[tuple[Name, int | None]]:
    addresses = dict(group.link_addresses())
    return [(name, addresses[name]) for name in group.link_names()]


def objects(
    start: Node, path: str | None = None, failures: dict[str, str] | None = None
) -> Iterator[tuple[str, Node]]:
    """`start` and what can be read below it, each under its shortest path. `failures` gets the others."""
    top = path or as_text(start.path or "/")

    def note(below: str, error: Exception) -> None:
        if failures is not None:
            failures[joined(top, below)] = str(error)

    yield top, start
    for below, node in walk(start, breadth_first=True, on_error=note):
        if node is not None:
            yield joined(top, below), node


def datasets(start: Node, failures: dict[str, str] | None = None) -> Iterator[tuple[str, Node]]:
    return (found for found in objects(start, failures=failures) if found[1].kind == DATASET)


def absolute(path: str) -> str:
    """A path from the root, in its plainest spelling."""
    return posixpath.normpath("/" + path.lstrip("/"))


def joined(path: str, below: Name) -> str:
    return f"{path.rstrip('/')}/{as_text(below)}" if below else path
