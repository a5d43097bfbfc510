"""`inspect`: how a file is stored, and what is wrong with that."""

import os
from typing import Any

from .._args import compression
from .._core import inventory
from .._core.dataset import Dataset
from .._core.file import File
from .._core.inventory import UNREADABLE
from . import findings, survey
from .sources import opened
from .survey import Progress


def inspect(source: Any, path: str | None = None, *, progress: Progress | None = None) -> dict[str, Any]:
    """Reports each dataset's layout, chunks, filters and ratio, the file's use of space, and findings.

    `source` is a file, a group or a dataset, open or by name, and `path` leads on from it. `progress` is as
    for `repack`. Only a whole file that is not being written has `space`. Each finding has a `kind`, a
    `path`, a `message`, a `remedy`, and the `repack_options` that apply it, or None if none do.
    """
    with opened(source, path) as item:
        file, advance = item.file, survey.reporter(progress, item._node)
        failures: dict[str, str] = {}
        found: list[findings.Finding] = []
        datasets = []
        for name, node in sorted(inventory.datasets(item._node, failures), key=lambda it: it[0].split("/")):
            datasets.append(_describe(name, Dataset._of(node), found))
            if advance is not None:
                advance(survey.written_bytes(node))
        datasets += ({"path": name, "error": error} for name, error in failures.items())
        space = None
        if item == file and file.mode == "r":
            space = _space(file, datasets)
            found += ({"path": "/"} | new for new in findings.about_space(space["total"], space["unused"]))
        return {"file": file.filename, "space": space, "datasets": datasets, "findings": found}


def _describe(path: str, dataset: Dataset, found: list[findings.Finding]) -> dict[str, Any]:
    node, place = dataset._node, {"path": path}
    record: dict[str, Any] = dict(place)
    try:
        stored, count = node.storage_size(), node.chunk_count() if dataset.chunks else None
        # The chunks of variable-length values hold only pointers.
        ratio = survey.written_bytes(node) / stored if stored and not dataset.dtype.hasobject else None
        record |= {
            "shape": dataset.shape,
            "dtype": str(dataset.dtype),
            "layout": "external" if dataset.external else node.layout,
            "chunks": dataset.chunks,
            "chunk_count": count,
            "filters": [compression.describe(entry) for entry in node.filters()],
            "bytes": dataset.nbytes,
            "stored_bytes": stored,
            "ratio": ratio,
        }
        found += (place | new for new in findings.about_chunks(path, dataset, count or 0))
        found += (place | new for new in findings.about_compression(path, dataset, stored, ratio))
    except UNREADABLE as error:
        record["error"] = str(error)
    return record


def _space(file: File, datasets: list[dict[str, Any]]) -> dict[str, Any]:
    handle, used, user_block = file._node.handle, file._node.used_bytes(), file.userblock_size
    total = max(handle.size(), 0 if handle.path is None else os.path.getsize(handle.path))
    data = sum(record.get("stored_bytes", 0) for record in datasets if record.get("layout") != "external")
    unused = None if used is None else max(0, total - user_block - used)
    return {
        "total": total,
        "data": data,
        "metadata": max(0, total - user_block - data - (unused or 0)),
        "unused": unused,
        "user_block": user_block,
    }
