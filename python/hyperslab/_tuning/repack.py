"""`repack`: a compact copy of a file, stored in another way if that is asked for."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _inventory
from .._file import File
from .._native import Node
from .._remote import is_remote, shown_name
from .._whole_file import whole_file
from . import neighbours, survey, tables
from .plan import Recipe, plan
from .recipes import Wishes
from .sources import Path, open_remains, stored_bytes, stored_size
from .survey import Finding, Progress

# The attributes by which netCDF-4 and PyTables know their files; older netCDF marks only its dimensions.
_OTHER_FORMATS = ("_NCProperties", "_nc3_strict", "_Netcdf4Dimid", "PYTABLES_FORMAT_VERSION")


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

    The report has both files' sizes, the paths that were `changed`, what was `lost`, and `warnings`.
    """
    source, target = os.fsdecode(source), os.fsdecode(target)
    wishes = Wishes(compression, level, shuffle, None if chunks is None else tuple(chunks))
    tuning = dict(auto) if isinstance(auto, Mapping) else {} if auto else None
    if tuning is not None and wishes:
        raise ValueError("auto chooses the compression and the chunks, so they cannot be given too")
    original, fault = open_remains(source) if salvage else (File(source), None)
    with original:
        root, user_block = original._node, stored_bytes(original, 0, original.userblock_size)
        if tuning is not None and _is_of_another_tool(root, user_block):
            tuning.setdefault("portable", True)
        is_slow_to_plan = tuning is not None or sortby is not None
        with whole_file(target, replace=force, inputs=[source, original]) as draft:
            advance = survey.reporter(progress, root, passes=1 + is_slow_to_plan)
            with (
                File(draft, "x", userblock_size=len(user_block), track_order=_tracks_order(root)) as copy,
                File(_beside(draft), "x") as staging,
            ):
                planned: dict[str, Recipe] = {}
                if wishes or is_slow_to_plan or only:
                    planned = plan(
                        root,
                        wishes,
                        tuning=tuning,
                        sortby=sortby,
                        only=[only] if isinstance(only, str) else only,
                        staging=staging._node,
                        advance=advance if is_slow_to_plan else None,
                    )
                lost, nulled, other_files = copy._node.repack(
                    root,
                    recipes=list(planned.values()),
                    without=_stale_indexes(root, planned),
                    salvage=salvage,
                    staging=staging._node,
                    progress=advance,
                    destination=os.path.dirname(os.path.abspath(target)),
                )
                staging.rollback()
                losses = [*lost, *tables.rebuild_indexes(root, copy._node, salvage)]
            warnings: list[Finding] = [
                (path, "its references", "some dangled, and are null") for path in nulled
            ]
            if not is_remote(source):
                warnings += neighbours.left_behind(other_files, source, target)
            with open(draft, "r+b") as file:
                file.write(user_block)
        return {
            "source": shown_name(source),
            "target": target,
            "source_bytes": stored_size(original),
            "target_bytes": os.path.getsize(target),
            "changed": list(planned),
            "fault": fault,
            "lost": survey.records(losses),
            "warnings": survey.records(warnings),
        }


def _beside(draft: str) -> str:
    """Another name in the draft's own folder."""
    folder, name = os.path.split(draft)
    return os.path.join(folder, "staging" if name.lower() != "staging" else "spare")


def _is_of_another_tool(root: Node, user_block: bytes) -> bool:
    def is_marked(node: Node) -> bool:
        try:
            return any(map(node.has_attribute, _OTHER_FORMATS))
        except OSError:
            return False

    return user_block.startswith(b"MATLAB") or any(is_marked(node) for _, node in _inventory.objects(root))


def _tracks_order(root: Node) -> bool:
    try:
        return root.tracks_order
    except OSError:
        return False  # The copy meets the same damage, and tells it.


def _stale_indexes(root: Node, planned: Mapping[str, Recipe]) -> list[int]:
    """The addresses of the groups that would be wrong in the copy."""
    reordered = {recipe.address for recipe in planned.values() if recipe.rows is not None}
    found = [tables.registry_address(root), *tables.pytables_indexes(root, reordered)]
    return [address for address in found if address is not None]
