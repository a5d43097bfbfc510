"""`inspect`: how a file is stored, and what is wrong with that."""

import os
from typing import TypedDict

from .._args.types import Shape
from .._core.dataset import Dataset
from .._core.file import File
from .._core.progress import Progress
from .._core.walk import UNREADABLE, datasets
from .._native import describe_filter
from . import advice
from .advice import Advice
from .inputs import Input, opened
from .reports import byte_counter, written_bytes


class DatasetRecord(TypedDict, total=False):
    path: str
    shape: Shape | None
    dtype: str
    layout: str
    chunks: Shape | None
    chunk_count: int | None
    filters: list[str]
    bytes: int
    stored_bytes: int
    ratio: float | None
    error: str


class Space(TypedDict):
    total: int
    data: int
    metadata: int
    unused: int | None
    user_block: int


class Inspection(TypedDict):
    file: str
    space: Space | None
    datasets: list[DatasetRecord]
    findings: list[Advice]


def inspect(source: Input, path: str | None = None, *, progress: Progress | None = None) -> Inspection:
    """Reports each dataset's layout, chunks, filters and ratio, the file's use of space, and findings.

    `source` is a file, a group or a dataset, open or by name, and `path` leads on from it. `progress` is as
    for `repack`. Only a whole file that is not being written has `space`. Each finding has a `kind`, a
    `path`, a `message`, a `remedy`, and the `repack_options` that apply it, or None if none do.

    The findings are:

    - `large-chunks`: a filtered chunk is above 1 MiB, the cache of libhdf5 1.x.
    - `tiny-chunks`: 100 or more chunks are below 4 KiB.
    - `missing-shuffle`: a sample is at least 1.15 times smaller with a shuffle.
    - `incompressible`: a dataset has a compressor, and a ratio below 1.05.
    - `uncompressed`: one of 2 MiB or more has none, and gzip halves a sample.
    - `dead-space`: a tenth of the file, and 64 KiB or more, is unused.

    A finding's `repack_options` apply its remedy, and are None where a repack cannot help. Variable-length
    values count as metadata. Where damage or a missing filter hides part of the file, `unused` is None.
    """
    with opened(source, path) as item:
        file, advance = item.file, byte_counter(progress, item._node)
        failures: dict[str, str] = {}
        found: list[Advice] = []
        described = []
        for name, node in sorted(datasets(item._node, failures), key=lambda it: it[0].split("/")):
            described.append(_describe(name, Dataset._of(node), found))
            if advance is not None:
                advance(written_bytes(node))
        described += ({"path": name, "error": error} for name, error in failures.items())
        space = None
        if item == file and file.mode == "r":
            space = _space(file, described)
            found += (Advice(path="/") | new for new in advice.about_space(space["total"], space["unused"]))
        return {"file": file.filename, "space": space, "datasets": described, "findings": found}


def _describe(path: str, dataset: Dataset, found: list[Advice]) -> DatasetRecord:
    node, place, record = dataset._node, Advice(path=path), DatasetRecord(path=path)
    try:
        stored, count = node.storage_size(), node.chunk_count() if dataset.chunks else None
        # The chunks of variable-length values hold only pointers.
        ratio = written_bytes(node) / stored if stored and not dataset.dtype.hasobject else None
        record |= {
            "shape": dataset.shape,
            "dtype": str(dataset.dtype),
            "layout": "external" if dataset.external else node.layout,
            "chunks": dataset.chunks,
            "chunk_count": count,
            "filters": [describe_filter(entry) for entry in node.filters()],
            "bytes": dataset.nbytes,
            "stored_bytes": stored,
            "ratio": ratio,
        }
        found += (place | new for new in advice.about_chunks(path, dataset, count or 0))
        found += (place | new for new in advice.about_compression(path, dataset, stored, ratio))
    except UNREADABLE as error:
        record["error"] = str(error)
    return record


def _space(file: File, datasets: list[DatasetRecord]) -> Space:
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
