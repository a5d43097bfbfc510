"""`inspect`: how a file is stored, and what is wrong with that."""

import os
from typing import Any

from .. import _compression
from .._dataset import Dataset
from .._file import File
from . import findings
from .sample import written_bytes
from .sources import datasets_in, opened


def inspect(source: Any, path: str | None = None) -> dict[str, Any]:
    """Reports each dataset's layout, chunks, filters and ratio, the file's use of space, and findings.

    `source` is a file, a group or a dataset, open or by name, and `path` leads on from it. Each finding has
    a `kind`, a `path`, a `message` and a `remedy`. Only a whole file that is not being written has `space`.
    """
    with opened(source, path) as item:
        file = item.file
        found: list[findings.Finding] = []
        datasets = [_describe(dataset, found) for dataset in datasets_in(item)]
        space = None
        if item == file and file.mode == "r":
            space = _space(file, datasets)
            found += ({"path": "/"} | new for new in findings.about_space(space["total"], space["unused"]))
        return {"file": file.filename, "space": space, "datasets": datasets, "findings": found}


def _describe(dataset: Dataset, found: list[findings.Finding]) -> dict[str, Any]:
    node, place = dataset._node, {"path": dataset.name}
    record = dict(place)
    try:
        stored, count = node.storage_size(), node.chunk_count() if dataset.chunks else None
        # The chunks of variable-length values hold only pointers.
        ratio = written_bytes(dataset) / stored if stored and not dataset.dtype.hasobject else None
        record |= {
            "shape": dataset.shape,
            "dtype": str(dataset.dtype),
            "layout": "external" if dataset.external else node.layout,
            "chunks": dataset.chunks,
            "chunk_count": count,
            "filters": [_compression.describe(entry) for entry in node.filters()],
            "bytes": dataset.nbytes,
            "stored_bytes": stored,
            "ratio": ratio,
        }
        found += (place | new for new in findings.about_chunks(dataset, count or 0))
        found += (place | new for new in findings.about_compression(dataset, stored, ratio))
    except (OSError, TypeError, ValueError) as error:
        record["error"] = str(error)
    return record


def _space(file: File, datasets: list[dict[str, Any]]) -> dict[str, Any]:
    handle = file._node.handle
    end, unused = handle.space()
    total = end if handle.path is None else max(end, os.path.getsize(handle.path))
    data = sum(record.get("stored_bytes", 0) for record in datasets if record.get("layout") != "external")
    user_block = handle.userblock_size
    return {
        "total": total,
        "data": data,
        "metadata": max(0, end - user_block - data - (unused or 0)),
        "unused": None if unused is None else unused + total - end,
        "user_block": user_block,
    }
