"""What the tools that go through a whole file share: opening it, listing it, and telling how far they are."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeAlias

from .. import _names
from .._file import File
from .._native import DamagedFileError, Node
from .._object import DATASET, GROUP

Path: TypeAlias = str | os.PathLike[str]
# Called with the bytes of elements done, and their total.
Progress: TypeAlias = Callable[[int, int], object]


def open_remains(path: Path) -> tuple[File, str | None]:
    """Also opens a file that is cut short or that libhdf5 died with, and then says what is wrong."""
    try:
        return File(path), None
    except (DamagedFileError, BlockingIOError) as error:
        # A writer that is alive holds a lock, and its file is not damaged.
        if isinstance(error, BlockingIOError) and "h5clear" not in str(error):
            raise
        return File(path, swmr=True), str(error.strerror or error).removeprefix(f"{os.fspath(path)}: ")


def objects(start: Node, path: str = "/") -> Iterator[tuple[str, Node]]:
    """Each object that opens, once, under its shortest path through hard links."""
    seen, pending = {start.address}, deque([(path, start)])
    yield path, start
    while pending:
        path, group = pending.popleft()
        links = []
        with suppress(OSError):
            links = group.link_addresses() if group.kind == GROUP else []
        for name, address in links:
            if address is None or address in seen:
                continue
            seen.add(address)
            try:
                found = f"{path.rstrip('/')}/{_names.as_text(name)}", group.get(name)
            except (OSError, KeyError):
                continue
            yield found
            if found[1].kind == GROUP:
                pending.append(found)


def datasets(start: Node, path: str = "/") -> Iterator[tuple[str, Node]]:
    return (found for found in objects(start, path) if found[1].kind == DATASET)


def reporter(progress: Progress | None, root: Node) -> Callable[[int], None] | None:
    """What the engine calls with each further amount."""
    if progress is None:
        return None
    done, total = 0, sum(_written_bytes(node) for _, node in datasets(root))

    def advance(amount: int) -> None:
        nonlocal done
        done = min(total, done + amount)
        progress(done, total)

    return advance


def _written_bytes(node: Node) -> int:
    try:
        if chunks := node.chunks:
            return node.chunk_count() * math.prod(chunks) * node.dtype.itemsize
        return node.storage_size()
    except (OSError, TypeError, ValueError):
        return 0


def findings(rows: Iterable[tuple[str, str, str]]) -> list[dict[str, str]]:
    return [{"path": path, "part": part, "cause": cause} for path, part, cause in rows]
