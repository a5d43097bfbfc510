"""`repack`: a compact copy of a file, stored in another way if that is asked for."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .._aliases import Filter, Shape
from .._file import File
from .._native import Node
from .._units import byte_count
from .._whole_file import whole_file
from . import recipes, survey, tables
from .survey import Path, Progress

Recipe = tuple[int, Shape, list[Filter] | None, Node | None]

# The attributes by which netCDF-4 and PyTables know their files.
_OTHER_FORMATS = ("_NCProperties", "PYTABLES_FORMAT_VERSION")


def repack(
    source: Path,
    target: Path,
    *,
    compression: Any = None,
    level: Any = None,
    shuffle: bool | str | None = None,
    chunks: Sequence[int | None] | None = None,
    sortby: str | None = None,
    auto: bool | Mapping[str, Any] = False,
    only: str | Sequence[str] | None = None,
    salvage: bool = False,
    force: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Copies the file `source` to `target` without its dead space. What is not asked for stays as it was.

    `compression`, `level` and `shuffle` are as for `create_dataset`; "none" removes compression. `chunks`
    applies to each dataset of its rank, where None is a whole axis. `sortby` orders each table that has that
    column. `auto` applies `tune`'s choice, and may be a dict of its keywords. `only` limits these changes to
    what lies at or below some paths. `salvage` goes on past damage. `force` replaces an existing `target`.
    `progress` is called with the bytes done and their total.

    The report has both files' sizes, the paths that were `changed`, and what was `lost`.
    """
    source, target = os.fsdecode(source), os.fsdecode(target)
    tuning = dict(auto) if isinstance(auto, Mapping) else {} if auto else None
    original, fault = survey.open_remains(source) if salvage else (File(source), None)
    with original:
        _check_target(source, target, force)
        root, user_block = original._node, _user_block(source, original.userblock_size)
        if tuning is not None and (
            user_block.startswith(b"MATLAB") or any(map(root.has_attribute, _OTHER_FORMATS))
        ):
            tuning.setdefault("portable", True)
        wishes = recipes.Wishes(compression, level, shuffle, chunks, tuning)
        with whole_file(target, replace=force) as draft:
            with (
                File(draft, "x", userblock_size=len(user_block), track_order=_tracks_order(root)) as copy,
                File(f"{draft}.staging", "x") as staging,
            ):
                planned = _plan(root, wishes, sortby, only, staging._node)
                stale = [tables.pytables_index(root, path) for path, recipe in planned.items() if recipe[3]]
                stale.append(tables.address_of(root, tables.REGISTRY))
                lost = copy._node.repack(
                    root,
                    recipes=list(planned.values()),
                    without=[address for address in stale if address is not None],
                    salvage=salvage,
                    staging=staging._node,
                    progress=survey.reporter(progress, root),
                )
                lost += tables.rebuild_indexes(root, copy._node, salvage)
                staging.rollback()
            with open(draft, "r+b") as file:
                file.write(user_block)
    return {
        "source": source,
        "target": target,
        "source_bytes": os.path.getsize(source),
        "target_bytes": os.path.getsize(target),
        "changed": list(planned),
        "fault": fault,
        "lost": survey.findings(lost),
    }


def _check_target(source: str, target: str, force: bool) -> None:
    if not os.path.exists(target):
        return
    if os.path.samefile(source, target):
        raise ValueError(f"{target} is the input itself; repack to another name, and rename the result")
    if os.path.isdir(target):
        raise IsADirectoryError(f"{target} is a directory")
    if not force:
        size = byte_count(os.path.getsize(target))
        raise FileExistsError(f"{target} exists ({size}); -f or force=True would overwrite it")


def _user_block(path: str, size: int) -> bytes:
    with open(path, "rb") as file:
        return file.read(size)


def _tracks_order(root: Node) -> bool:
    try:
        return root.tracks_order
    except OSError:
        return False  # The copy meets the same damage, and tells it.


def _plan(
    root: Node, wishes: recipes.Wishes, sortby: str | None, only: str | Sequence[str] | None, staging: Node
) -> dict[str, Recipe]:
    starts = [] if only is None else [root.get(path) for path in ([only] if isinstance(only, str) else only)]
    if not wishes and sortby is None:
        return {}
    allowed = {node.identity for start in starts for _, node in survey.datasets(start)}
    planned: dict[str, Recipe] = {}
    has_rank = has_column = False
    for path, node in survey.datasets(root):
        if path.startswith(f"/{tables.REGISTRY}/") or (starts and node.identity not in allowed):
            continue
        if not recipes.can_change(node):
            continue
        has_rank |= wishes.rechunks(path, node)
        storage, rows = recipes.choose(path, node, wishes), None
        if sortby in tables.columns(node) and sortby and not recipes.has_fixed_chunks(path):
            has_column, rows = True, tables.sorted_copy(path, node, sortby, staging)
            storage = storage or (node.chunks or rows.chunks or (), None)
        if storage is not None:
            planned[path] = node.address, *storage, rows
    if wishes.chunks is not None and not has_rank:
        raise ValueError(f"No dataset can take chunks of {len(wishes.chunks)} dimensions")
    if sortby is not None and not has_column:
        raise ValueError(f"No table has a column {sortby!r}")
    return planned
