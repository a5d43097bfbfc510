"""Which datasets a repack stores anew, and how."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._args.types import Filter, Shape
from .._core.dataset import Dataset
from .._core.walk import datasets
from .._native import DamagedFileError, MissingFilterError, Node
from . import recipes, tables
from .access_patterns import as_patterns, fits, parse_access
from .dimensions import axes_named, scales_by_axis
from .recipes import StorageChange
from .reports import written_bytes
from .sample import can_sample
from .trial import TuneReport
from .tune import TuneOptions, check_options, tune
from .unwritten import has_unmarked_gaps, hides_gaps

_SMALLEST_TUNED_BYTES = 64 << 10


class Recipe(NamedTuple):
    source: Node
    chunks: Shape
    # None keeps them.
    filters: list[Filter] | None
    # A table to take the rows from.
    rows: Node | None
    # The axes that lose their limit.
    unlimited: list[int]


@dataclass
class Plan:
    # By path.
    recipes: dict[str, Recipe] = field(default_factory=dict)
    # Of each dataset that was tuned with plugins too: its cost without them, and with them.
    costs: list[tuple[float, float]] = field(default_factory=list)

    def plugin_gain(self) -> float | None:
        """How many times less the tuned datasets would cost with plugins. None if none was tried."""
        return sum(cost for cost, _ in self.costs) / sum(map(min, self.costs)) if self.costs else None


def plan(
    root: Node,
    change: StorageChange,
    *,
    tuning: TuneOptions | None,
    sortby: str | None,
    unlimited: Sequence[str | int],
    only: Sequence[str] | None,
    fill_missing: bool,
    remade: Collection[str],
    staging: Node,
    advance: Callable[[int], None] | None,
) -> Plan:
    """`tuning` has the keywords of `tune`, if that is to choose. Sorted rows go to `staging`.

    The tables at the paths `remade` are left out.
    """
    chosen = _chosen(root, only)
    is_sorted_elsewhere = any(tables.has_column(root.get(path), sortby) for path in remade)
    chosen = [found for found in chosen if not any(f"{found[0]}/".startswith(f"{path}/") for path in remade)]
    names = [*unlimited, *(change.chunks if isinstance(change.chunks, Mapping) else ())]
    everything = (_chosen(root, None) if only else chosen) if names else []
    axes = scales_by_axis(everything)
    _check_dimensions(names, [axes[node.address] for _, node in chosen] if names else [])
    growing = _growing(unlimited, chosen, everything, axes)
    if isinstance(change.chunks, Sequence) and not any(change.chunks_for(*found, []) for found in chosen):
        raise ValueError(f"No dataset can take chunks of {len(change.chunks)} dimensions")
    sortable = [found for found in chosen if not recipes.has_fixed_chunks(found[0])]
    to_sort = {path for path, node in sortable if sortby is not None and tables.has_column(node, sortby)}
    if sortby is not None and not to_sort and not is_sorted_elsewhere:
        raise ValueError(f"No table has a column {sortby!r}")
    if tuning is not None:
        _check_tuning(tuning, [node.shape or () for _, node in chosen])
    planned = Plan()
    indexed = tables.pytables_indexes(root) if tuning is not None else {}
    for path, node in chosen:
        if advance is not None:
            advance(0)
        if tuning is not None:
            change = StorageChange()
            if report := _tuned(path, node, tuning):
                if report["plugin"]:
                    planned.costs.append((report["recommended"]["cost"], report["plugin"]["cost"]))
                change = _recommended(report, keep_chunks=node.address in indexed or has_unmarked_gaps(node))
        storage, rows = change.storage(path, node, axes.get(node.address, []), growing.get(path, [])), None
        if storage is not None and not fill_missing and hides_gaps(node, storage[0]):
            raise ValueError(
                f"{node.handle.filename}: {path} is only partly written, and in chunks of {storage[0]} the "
                "rest would pass for data. Choose chunks that keep the two apart, or store the fill value "
                "there with fill_missing=True or --fill-missing"
            )
        if sortby is not None and path in to_sort:
            rows = tables.sorted_copy(path, node, sortby, staging)
            chunks = node.chunks or recipes.fitted(rows.chunks or (), node.shape or (), node.maxshape or ())
            storage = storage or (chunks, None)
        if storage is not None:
            planned.recipes[path] = Recipe(node, *storage, rows, growing.get(path, []))
        if advance is not None:
            advance(written_bytes(node))
    return planned


def _chosen(root: Node, only: Sequence[str] | None) -> list[tuple[str, Node]]:
    changeable = [found for found in datasets(root) if recipes.can_change(*found)]
    if not only:
        return changeable
    allowed = set()
    for path in only:
        start = root.get(path)
        if start.identity[0] != root.identity[0]:
            raise ValueError(f"{path} is in another file, {start.handle.filename}; repack that one")
        allowed |= {node.address for _, node in datasets(start)}
    return [found for found in changeable if found[1].address in allowed]


def _check_dimensions(names: Sequence[str | int], datasets: list[list[set[str]]]) -> None:
    for name in names:
        if not any(axes_named(axes, name) for axes in datasets):
            known = sorted({scale.rpartition("/")[2] for axes in datasets for it in axes for scale in it})
            raise ValueError(f"No dataset has the dimension {name!r}; those with names are {known}")


def _growing(
    names: Sequence[str | int],
    chosen: list[tuple[str, Node]],
    everything: list[tuple[str, Node]],
    axes: Mapping[int, list[set[str]]],
) -> dict[str, list[int]]:
    """By path, the axes that are to lose their limit."""
    growing = {}
    for path, node in chosen if names else ():
        named = {axis for name in names for axis in axes_named(axes[node.address], name)}
        limited = [axis for axis in sorted(named) if (node.maxshape or ())[axis] is not None]
        if limited and not recipes.has_fixed_chunks(path):
            growing[path] = limited
    nodes = dict(everything)
    scales = {it for path, found in growing.items() for at in found for it in axes[nodes[path].address][at]}
    for path, node in everything:
        for axis, (own, limit) in enumerate(zip(axes[node.address], node.maxshape or (), strict=True)):
            if limit is not None and axis not in growing.get(path, ()) and (shared := own & scales):
                raise ValueError(
                    f"{path} has the dimension {min(shared)} too, and would keep its limit. "
                    "Name the dimension, and leave none of its datasets out"
                )
    return growing


def _check_tuning(tuning: TuneOptions, shapes: list[Shape]) -> None:
    check_options(tuning)
    for pattern in as_patterns(tuning.get("access")):
        if shapes and not any(fits(pattern, shape) for shape in shapes):
            parse_access(pattern, max(shapes, key=len))


def _tuned(path: str, node: Node, tuning: TuneOptions) -> TuneReport | None:
    """`tune`'s report, for those of the accesses that fit this dataset."""
    dataset = Dataset._of(node)
    is_large = written_bytes(node) >= _SMALLEST_TUNED_BYTES
    if recipes.has_fixed_chunks(path) or not (is_large and can_sample(dataset)):
        return None
    access = [pattern for pattern in as_patterns(tuning.get("access")) if fits(pattern, dataset.shape)]
    try:
        return tune(dataset, **tuning | {"access": access})
    except (DamagedFileError, MissingFilterError):
        return None  # Its chunks are copied as they are.


def _recommended(report: TuneReport, keep_chunks: bool) -> StorageChange:
    keywords = report["recommended"]["keywords"]
    chunks = None if keep_chunks else keywords["chunks"]
    return StorageChange(
        keywords["compression"] or "none", keywords["compression_opts"], keywords["shuffle"], chunks
    )
