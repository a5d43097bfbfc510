"""The datasets that hold the chunks of all versions at one path: one for each type that it has had."""

import posixpath
from typing import Any

from .._args.compression import compression_keywords
from .._core.dataset import Dataset
from .._core.group import Group
from .._native import History

FILTER_KEYWORDS = frozenset({"compression", "compression_opts", "shuffle", "fletcher32", "scaleoffset"})


def find_stores(group: Group, path: str) -> dict[int, Dataset]:
    """By number, oldest first. `path` starts at the top of a version, and `group` is any of the file."""
    return {
        number: Dataset._of(node) for number, node in History.stores(group._node, posixpath.normpath(path))
    }


def storage_keywords(store: Dataset) -> dict[str, Any]:
    """The keywords of `create_dataset` that give the store's chunks, filters and fill value."""
    return compression_keywords(store._node.filters()) | {
        "chunks": store.chunks,
        "fletcher32": store.fletcher32,
        "scaleoffset": store.scaleoffset,
        "fillvalue": None if store.dtype.hasobject else store.fillvalue,
    }
