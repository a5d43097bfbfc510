"""`verify`: reading all of a file to find what is damaged."""

import os
from typing import TypedDict

from .._args.types import PathLike
from .._args.urls import shown_name
from .._core.file import File
from .._core.progress import Progress
from . import tables
from .inputs import open_even_if_damaged, stored_bytes
from .reports import Finding, byte_counter, records

# The superblock's version follows its signature. Its high bit is set while a commit is applied.
_VERSION_AT, _COMMIT_MARK = 8, 0x80
_INTERRUPTED = "a commit was interrupted, so other libraries refuse the file until `hyperslab recover`"

# The links that dangle on purpose in a history lead here. They keep versioned-hdf5 from doing harm.
_GUARD = '"/_version_data/__tmp__/__nothing__"'


class Verification(TypedDict):
    file: str
    ok: bool
    objects: int
    chunks: int
    bytes: int
    unchecked: int
    damage: list[dict[str, str]]
    warnings: list[dict[str, str]]


def verify(path: PathLike, *, progress: Progress | None = None) -> Verification:
    """Reads every structure, chunk and table index of a file. `progress` is as for `repack`.

    In the report, `ok` says that `damage` is empty. `warnings` has what is allowed but suspect, and the
    `unchecked` parts that could not be read here. Each finding has a `path`, a `part` and a `cause`.
    """
    name = os.fsdecode(path)
    file, fault = open_even_if_damaged(name)
    damage: list[Finding] = [] if fault is None else [("/", "the file", fault)]
    with file:
        root = file._node
        objects, chunks, size, unchecked, found, suspect = root.verify(byte_counter(progress, root))
        damage += [*found, *tables.column_damage(root), *tables.index_damage(root)]
        warnings: list[Finding] = [("/", "the file", _INTERRUPTED)] if _is_in_commit(file) else []
    return {
        "file": shown_name(name),
        "ok": not damage,
        "objects": objects,
        "chunks": chunks,
        "bytes": size,
        "unchecked": unchecked,
        "damage": records(damage),
        "warnings": records([*warnings, *(it for it in suspect if _GUARD not in it[2])]),
    }


def _is_in_commit(file: File) -> bool:
    return any(byte & _COMMIT_MARK for byte in stored_bytes(file, file.userblock_size + _VERSION_AT, 1))
