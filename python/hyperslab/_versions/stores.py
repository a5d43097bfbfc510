"""The dataset that holds the chunks of all versions at one path."""

import posixpath
from typing import Any

from .._args.compression import compression_keywords
from .._core.dataset import Dataset
from .._core.group import Group

FILTER_KEYWORDS = frozenset({"compression", "compression_opts", "shuffle", "fletcher32", "scaleoffset"})


def find_store(group: Group, path: str) -> Dataset | None:
    """`path` starts at the top of a version, and `group` is any group of the file."""
    store = Group._of(group._node).get(posixpath.join("/_version_data", path, "raw_data"))
    return store if isinstance(store, Dataset) else None


def storage_keywords(store: Dataset) -> dict[str, Any]:
    """The keywords of `create_dataset` that give the store's chunks, filters and fill value."""
    return compression_keywords(store._node.filters()) | {
        "chunks": store.chunks,
        "fletcher32": store.fletcher32,
        "scaleoffset": store.scaleoffset,
        "fillvalue": None if store.dtype.hasobject else store.fillvalue,
    }
