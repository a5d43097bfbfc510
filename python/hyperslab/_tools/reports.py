"""What the tools that go through a whole file share: sizes, progress and findings."""

import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

from .._args.names import as_text
from .._args.types import Name
from .._core.progress import Progress, counter
from .._core.walk import UNREADABLE, datasets
from .._native import Node

# A path, a part of that object, and what is wrong with it.
Finding: TypeAlias = tuple[Name, str, str]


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


def byte_count(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def byte_counter(progress: Progress | None, start: Node, passes: int = 1) -> Callable[[int], None] | None:
    """What to call with each further amount of bytes, in so many passes over all that is stored."""
    if progress is None:
        return None
    stored = (node for _, node in datasets(start) if _is_stored(node))
    return counter(progress, passes * sum(map(written_bytes, stored)))


def _is_stored(node: Node) -> bool:
    try:
        return node.layout != "virtual"
    except UNREADABLE:
        return False


def records(findings: Iterable[Finding]) -> list[dict[str, str]]:
    return [{"path": as_text(path), "part": part, "cause": cause} for path, part, cause in findings]
