"""Going through a file's objects, past those that cannot be read."""

from collections import deque
from collections.abc import Iterator

from .._args.names import as_text
from .._args.types import Name
from .._native import Node
from .object import DATASET, GROUP

# What an object raises that is damaged, or of a kind that cannot be read.
UNREADABLE = (OSError, KeyError, TypeError, ValueError)


def objects(
    start: Node, path: str | None = None, failures: dict[str, str] | None = None
) -> Iterator[tuple[str, Node]]:
    """Each object once, under its shortest path through hard links. `failures` gets those that fail."""
    failures = {} if failures is None else failures
    seen, pending = {start.address}, deque([(path or as_text(start.path or "/"), start)])
    yield pending[0]
    while pending:
        path, group = pending.popleft()
        try:
            links = group.link_addresses() if group.kind == GROUP else []
        except UNREADABLE as error:
            failures[path] = str(error)
            continue
        for name, address in links:
            if address is None or address in seen:
                continue
            seen.add(address)
            child = joined(path, name)
            try:
                node = group.get(name)
            except UNREADABLE as error:
                failures[child] = str(error)
                continue
            yield child, node
            if node.kind == GROUP:
                pending.append((child, node))


def datasets(start: Node, failures: dict[str, str] | None = None) -> Iterator[tuple[str, Node]]:
    return (found for found in objects(start, failures=failures) if found[1].kind == DATASET)


def joined(path: str, name: Name) -> str:
    return f"{path.rstrip('/')}/{as_text(name)}"
