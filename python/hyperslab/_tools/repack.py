"""`repack`: a compact copy of a file, stored in another way if that is asked for."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, TypedDict

from .._args.types import Compression, CompressionOptions, PathLike
from .._args.urls import is_remote, shown_name
from .._core.file import File
from .._core.opening import DEFAULT_PAGE_SIZE
from .._core.progress import Progress
from .._native import Node
from . import tables
from .codecs import Shuffle
from .inputs import open_even_if_damaged, stored_bytes, stored_size
from .other_files import left_behind
from .plan import Plan, Recipe, plan
from .plugin_needs import plugin_warnings
from .recipes import Chunks, StorageChange
from .reports import Finding, byte_counter, records
from .tune import TuneOptions
from .unwritten import hides_gaps
from .whole_file import whole_file, whole_upload


class RepackReport(TypedDict):
    source: str
    target: str
    source_bytes: int
    target_bytes: int
    changed: list[str]
    plugin_gain: float | None
    fault: str | None
    lost: list[dict[str, str]]
    warnings: list[dict[str, str]]


def repack(
    source: PathLike,
    target: PathLike,
    *,
    compression: Compression | None = None,
    level: CompressionOptions | None = None,
    shuffle: Shuffle = None,
    chunks: Chunks | None = None,
    unlimited: str | int | Sequence[str | int] = (),
    sortby: str | None = None,
    layout: Literal["rows", "columns"] | None = None,
    auto: bool | TuneOptions = False,
    only: str | Sequence[str] | None = None,
    fill_missing: bool = False,
    salvage: bool = False,
    cloud: bool = False,
    force: bool = False,
    progress: Progress | None = None,
) -> RepackReport:
    """Copies the file `source` to `target` without its dead space. What is not asked for stays as it was.

    `compression`, `level` and `shuffle` are as for `create_dataset`; "none" removes compression. `chunks`
    applies to each dataset of its rank, where None is a whole axis; or it is a dict by the names of
    dimensions. `unlimited` takes the limit off dimensions, by name or by the number of their axis.
    `sortby` orders each table that has that column, and `layout` stores each table by rows or by columns.
    `auto` applies `tune`'s choice, and may be a dict of its keywords. `only` limits these changes to what
    lies at or below some paths. `fill_missing` allows chunks that store a stack's unwritten frames as the
    fill value. `salvage` goes on past damage. `cloud` keeps the metadata together, as `fs_strategy="page"`
    does. `target` may be a URL, and `force` replaces an existing one. `progress` is called with the bytes
    done and their total.

    The report has both files' sizes, the paths that were `changed`, what was `lost`, and `warnings`.
    After `auto`, `plugin_gain` is what `auto={"plugins": True}` would gain for the goal, as a factor.

    - The target is never the source, a file that the source takes data from, or one that is open for writing.
    - Memory stays within a small multiple of the chunk cache. Between very unlike chunk shapes, and for
      sorting, the data passes through a temporary file beside the target.
    - Datasets under 4 kB without chunks are not compressed. Rechunking replaces scale-offset, n-bit and
      plugins' filters by gzip, so that nothing is rounded twice.
    - Histories and PyTables' indexes keep their chunk shapes. Sorting or rechunking a table leaves out the
      PyTables indexes that no longer fit.
    - In a partly written stack, only the absent chunks show which frames are missing. Chunks that would hide
      that are refused, unless you pass `fill_missing`.
    - A reference to a deleted object that is no longer intact becomes null. Modification times and header
      messages of unknown kinds are not copied.
    """
    source, target = os.fsdecode(source), os.fsdecode(target)
    chunks = chunks if chunks is None or isinstance(chunks, Mapping) else tuple(chunks)
    change = StorageChange(compression, level, shuffle, chunks)
    unlimited = [unlimited] if isinstance(unlimited, str | int) else unlimited
    tuning = auto if isinstance(auto, Mapping) else TuneOptions() if auto else None
    if tuning is not None and change:
        raise ValueError("auto chooses the compression and the chunks, so they cannot be given too")
    original, fault = open_even_if_damaged(source) if salvage else (File(source), None)
    with original:
        root, user_block = original._node, stored_bytes(original, 0, original.userblock_size)
        is_slow_to_plan = tuning is not None or sortby is not None
        page_size = DEFAULT_PAGE_SIZE if cloud else None if salvage else original._handle.page_size
        output = whole_upload if is_remote(target) else whole_file
        with output(target, replace=force, inputs=[source, original]) as draft:
            advance = byte_counter(progress, root, passes=1 + is_slow_to_plan)
            with (
                File(
                    draft,
                    "x",
                    sync=False,
                    userblock_size=len(user_block),
                    track_order=_tracks_order(root),
                    fs_strategy="page" if page_size else None,
                    fs_page_size=page_size,
                ) as copy,
                File(_beside(draft), "x", sync=False) as staging,
            ):
                planned, remade = (
                    Plan(),
                    tables.to_remake(root, layout, sortby, [only] if isinstance(only, str) else only),
                )
                if change or is_slow_to_plan or only or unlimited:
                    planned = plan(
                        root,
                        change,
                        tuning=tuning,
                        sortby=sortby,
                        unlimited=unlimited,
                        only=[only] if isinstance(only, str) else only,
                        fill_missing=fill_missing,
                        remade=remade,
                        staging=staging._node,
                        advance=advance if is_slow_to_plan else None,
                    )
                stale = _stale_indexes(root, planned.recipes, remade)
                without = [group.address for groups in stale.values() for group in groups]
                without += [table._node.address for table in remade.values()]
                if (registry := tables.registry_address(root)) is not None:
                    without.append(registry)
                lost, nulled, other_files = copy._node.repack(
                    root,
                    recipes=[
                        (it.source.address, it.chunks, it.filters, it.rows, it.unlimited)
                        for it in planned.recipes.values()
                    ],
                    without=without,
                    salvage=salvage,
                    staging=staging._node,
                    progress=advance,
                    destination=os.path.dirname(os.path.abspath(target)),
                )
                staging.rollback()
                keywords = {
                    "layout": layout,
                    "compression_opts": level,
                    "shuffle": shuffle,
                    "compression": compression,
                }
                keywords = {
                    key: None if value == "none" else value
                    for key, value in keywords.items()
                    if value is not None
                }
                tables.keep_codec(copy._node, [only] if isinstance(only, str) else only, keywords)
                tables.remake(remade, root, copy._node, sortby, keywords)
                losses = [*lost, *tables.rebuild_indexes(root, copy._node, salvage, remade)]
                # Before the last commit, as a later write would break the indexes' seal.
                with open(draft, "r+b") as file:
                    file.write(user_block)
            warnings = list(_consequences(planned.recipes, stale))
            warnings += ((path, "its references", "some dangled, and are null") for path in nulled)
            target_bytes = os.path.getsize(draft)
            if not (is_remote(source) or is_remote(target)):
                warnings += left_behind(other_files, source, target)
        return {
            "source": shown_name(source),
            "target": shown_name(target),
            "source_bytes": stored_size(original),
            "target_bytes": target_bytes,
            "changed": [*planned.recipes, *remade],
            "plugin_gain": planned.plugin_gain(),
            "fault": fault,
            "lost": records(losses),
            "warnings": records(warnings),
        }


def _beside(draft: str) -> str:
    """Another name in the draft's own folder."""
    folder, name = os.path.split(draft)
    return os.path.join(folder, "staging" if name.lower() != "staging" else "spare")


def _tracks_order(root: Node) -> bool:
    try:
        return root.tracks_order
    except OSError:
        return False  # The copy meets the same damage, and tells it.


def _stale_indexes(
    root: Node, recipes: Mapping[str, Recipe], remade: Collection[str]
) -> dict[str, list[Node]]:
    """By the table's path, the indexes of PyTables' that would be wrong in the copy."""
    indexes = tables.pytables_indexes(root) if recipes or remade else {}
    stale = {path: indexes.get(root.get(path).address, []) for path in remade}
    for path, recipe in recipes.items():
        groups = indexes.get(recipe.source.address, [])
        if recipe.rows is not None:
            stale[path] = groups
        elif recipe.chunks != recipe.source.chunks:
            stale[path] = list(tables.bound_to_chunks(groups))
    return {path: groups for path, groups in stale.items() if groups}


def _consequences(recipes: Mapping[str, Recipe], stale: Collection[str]) -> Iterator[Finding]:
    """What the copy's readers will notice."""
    for path in (path for path in stale if path not in recipes):
        yield path, "PyTables' indexes", "they do not fit the new layout, and are left out"
    for path, recipe in recipes.items():
        if path in stale:
            change = "chunks" if recipe.rows is None else "order"
            yield path, "PyTables' indexes", f"they do not fit the new {change}, and are left out"
        if hides_gaps(recipe.source, recipe.chunks):
            cause = "in a new chunk that has data, it is stored as the fill value"
            yield path, "what was never written", cause
    changes = {
        path: (it.source.filters(), it.filters) for path, it in recipes.items() if it.filters is not None
    }
    yield from plugin_warnings(changes)
