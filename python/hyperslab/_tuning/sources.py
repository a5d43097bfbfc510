"""What `inspect` and `tune` may be given."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._dataset import Dataset
from .._file import File
from .._object import DATASET, GROUP, HLObject
from .._walk import walk


@contextmanager
def opened(source: Any, path: str | None) -> Iterator[Any]:
    """The object at `path` in `source`, which is an open object or anything that `File` opens."""
    if isinstance(source, HLObject):
        start: Any = source
        yield start if path is None else start[path]
    else:
        with File(source) as file:
            yield file[path or "/"]


def datasets_in(item: HLObject) -> Iterator[Dataset]:
    """Each once, through hard links only."""
    if isinstance(item, Dataset):
        yield item
    elif item._node.kind == GROUP:
        yield from (
            Dataset._of(node) for _, node in walk(item._node) if node is not None and node.kind == DATASET
        )
