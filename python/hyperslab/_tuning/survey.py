"""What the tools that go through a whole file share: listing it, and telling how far they are."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from .. import _names
from .._aliases import Name
from .._native import Node
from .._object import DATASET, GROUP

# Called with the work done, and its total.
Progress: TypeAlias = Callable[[int, int], object]
# A path, a part of that object, and what is wrong with it.
Finding: TypeAlias = tuple[Name, str, str]

# What an object raises that is damaged, or of a kind that cannot be read.
UNREADABLE = (OSError, KeyError, TypeError, ValueError)


def objects(
    start: Node, path: str | None = None, failures: dict[str, str] | None = None
) -> Iterator[tuple[str, Node]]:
    """Each object once, under its shortest path through hard links. `failures` gets those that fail."""
    failures = {} if failures is None else failures
    seen, pending = {start.address}, deque([(path or _names.as_text(start.path or "/"), start)])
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
    return f"{path.rstrip('/')}/{_names.as_text(name)}"


def written_bytes(node: Node) -> int:
    """The size of the elements, without the chunks that were never written. It is 0 if that is not known."""
    try:
        count = 0 if node.shape is None else math.prod(node.shape)
        if chunks := node.chunks:
            count = min(count, node.chunk_count() * math.prod(chunks))
        elif node.layout == "contiguous" and not node.storage_size():
            count = 0
        return count * node.dtype.itemsize
    except UNREADABLE:
        return 0


def reporter(progress: Progress | None, start: Node, passes: int = 1) -> Callable[[int], None] | None:
    """What to call with each further amount of bytes, in so many passes over all that is stored."""
    if progress is None:
        return None
    stored = (node for _, node in datasets(start) if _is_stored(node))
    done, total = 0, passes * sum(map(written_bytes, stored))

    def advance(amount: int) -> None:
        nonlocal done
        done = min(total, done + amount)
        progress(done, total)

    return advance


def _is_stored(node: Node) -> bool:
    try:
        return node.layout != "virtual"
    except UNREADABLE:
        return False


def records(findings: Iterable[Finding]) -> list[dict[str, str]]:
    return [{"path": _names.as_text(path), "part": part, "cause": cause} for path, part, cause in findings]
