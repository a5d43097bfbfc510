"""Tables in a repack and a check: their layout, their order and their indexes."""

import posixpath
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from .._args.compression import FLETCHER32, build_pipeline
from .._args.dtypes import holds_references
from .._args.names import as_text
from .._core.object import GROUP
from .._core.walk import UNREADABLE, absolute, objects, walk
from .._native import DamagedFileError, Node, SortedRecords, choose_chunks
from .._tables import ColumnTable, Table, copy_table, sorting
from .._tables.column_storage import Storage, storage_of
from .._tables.columns import steps
from .._tables.creation import checked_layout
from .._tables.reading import BATCH_BYTES
from .reports import Finding

# Indexes are filed in this group of the root by their table's address, so a copy needs its own.
REGISTRY = "_p_hyperslab_indexes"


def _is_table(node: Node) -> bool:
    with suppress(*UNREADABLE):
        return node.is_table
    return False


def has_column(node: Node, column: str | None) -> bool:
    dtype = ColumnTable._of(node).dtype if _is_column_table(node) else node.dtype if _is_table(node) else None
    return column is not None and dtype is not None and steps(dtype, column) is not None


def registry_address(root: Node) -> int | None:
    with suppress(*UNREADABLE):
        link = root.link(REGISTRY)
        return link if isinstance(link, int) else None
    return None


def _tables_with_registry(root: Node) -> Iterator[tuple[str, Node]]:
    """The tables that may have an index."""
    if registry_address(root) is not None:
        yield from _tables(root)


def _tables(root: Node) -> Iterator[tuple[str, Node]]:
    return (found for found in objects(root) if _is_column_table(found[1]) or _is_table(found[1]))


def _is_column_table(node: Node) -> bool:
    with suppress(*UNREADABLE):
        return node.kind == GROUP and node.is_column_table
    return False


def to_remake(
    root: Node, layout: str | None, sortby: str | None, only: Sequence[str] | None
) -> dict[str, Table | ColumnTable]:
    """The tables that a repack builds anew: those that change their layout, and sorted column tables."""
    places = (
        [root.get(path) for path in only or ["/"]] if checked_layout(layout) or sortby is not None else []
    )
    found: dict[int, tuple[str, Table | ColumnTable]] = {}
    for place in places:
        for path, node in _tables(place):
            path = as_text(node.path or path)
            # A history and pandas know their tables by their layout.
            if (
                path == "/"
                or path.startswith("/_version_data/")
                or root.get(posixpath.dirname(path)).has_attribute("pandas_type")
            ):
                continue
            if node.kind != GROUP:
                found |= {node.address: (path, Table._of(node))} if layout == "columns" else {}
            elif layout == "rows" or has_column(node, sortby):
                found[node.address] = path, ColumnTable._of(node)
    return dict(found.values())


def remake(
    tables: Mapping[str, Table | ColumnTable],
    source: Node,
    target: Node,
    sortby: str | None,
    keywords: Mapping[str, object],
) -> None:
    """Makes these tables of `source` in `target`, under all of their links."""
    copies = {}
    for path, table in tables.items():
        order = sortby if has_column(table._node, sortby) else None
        copies[table._node.address] = copy_table(
            table, target, path, slice(None), order, True, dict(keywords)
        )._node
    for link, node in walk(source, every_link=True) if tables else ():
        if (
            node is None
            and isinstance(address := source.link(link), int)
            and address in copies
            and not target.contains(link)
        ):
            target.link_hard(link, copies[address])


def keep_codec(target: Node, only: Sequence[str] | None, keywords: Mapping[str, object]) -> None:
    """A column table makes new datasets as it grows. They are to get the repack's compression too."""
    if "compression" not in keywords:
        return
    options = {key: value for key, value in keywords.items() if key != "layout"}
    for place in only or ["/"]:
        for path, node in objects(target.get(place), place) if target.contains(place) else ():
            # All versions of a dataset are stored alike.
            if (
                _is_column_table(node)
                and not absolute(path).startswith("/_version_data/")
                and (old := _storage(node))
            ):
                checks = any(it[0] == FLETCHER32 for it in old[1][0])
                node.set_column_pipelines(storage_of(options | {"fletcher32": checks})[1])


def _storage(table: Node) -> Storage | None:
    with suppress(*UNREADABLE):
        return table.column_storage()
    return None


def pytables_indexes(root: Node) -> dict[int, list[Node]]:
    """By a table's address, the groups in which PyTables keeps its indexes, beside any of its links."""
    found: dict[int, list[Node]] = {}
    for _, group in objects(root):
        with suppress(*UNREADABLE):
            listed = group.link_addresses() if group.kind == GROUP else []
            links = {as_text(name): address for name, address in listed}
            for name, address in links.items():
                if address is not None and links.get(f"_i_{name}") is not None:
                    found.setdefault(address, []).append(group.get(f"_i_{name}"))
    return found


def bound_to_chunks(groups: Iterable[Node]) -> Iterator[Node]:
    """The indexes in these groups that name a row by its chunk. Only a full one has the row's number."""
    for group in groups:
        for _, node in objects(group):
            if node.kind == GROUP and _is_index(node) and not _is_full(node):
                yield node


def _is_index(group: Node) -> bool:
    with suppress(*UNREADABLE):
        return group.has_attribute("slicesize")
    return True


def _is_full(index: Node) -> bool:
    with suppress(*UNREADABLE):
        return index.get("indices").dtype.itemsize == 8
    return False


def sorted_copy(path: str, table: Node, column: str, staging: Node) -> Node:
    """The rows in order, with exactly the table's stored type."""
    dtype = table.dtype
    if holds_references(dtype):
        raise ValueError(f"{path} cannot be sorted, as it has a column of references")
    if table.has_attribute("DIMENSION_LIST") or table.has_attribute("REFERENCE_LIST"):
        raise ValueError(
            f"{path} cannot be sorted, as its rows go with those of a dimension scale or its users"
        )
    chunks = choose_chunks(table.shape or (), (None,), dtype, None)
    filters = build_pipeline(dtype, "lz4", None, None, False, None)
    copy = staging.create_dataset(None, table, (0,), None, maxshape=(None,), chunks=chunks, filters=filters)
    records = SortedRecords(table, column)
    if dtype.hasobject:
        target = copy.with_whole_strings() if table.has_nuls_inside else copy
        Table._of(target)._append(sorting.batches(records, dtype.itemsize))
    else:
        # As they are stored, with any padding and whatever follows a NUL.
        while records.move_to(copy, max(1, BATCH_BYTES // dtype.itemsize)):
            pass
    return copy


def rebuild_indexes(source: Node, target: Node, salvage: bool, remade: Collection[str]) -> Iterator[Finding]:
    """Gives each table of `target` the indexes that it has in `source`. A salvage yields those that fail."""
    for path, table in _tables_with_registry(source):
        try:
            for column, kind in () if path in remade else table.indexes():
                target.get(path).create_index(column, kind or "sorted")
            if _is_column_table(table) and path not in remade:
                target.get(path).keep_bounds()
        except (OSError, KeyError) as error:
            # The system's errors, such as a full disk, are not the source's fault.
            if not salvage or getattr(error, "errno", None):
                raise
            yield path, "its indexes", str(error)


def index_damage(root: Node) -> Iterator[Finding]:
    for path, table in _tables_with_registry(root):
        try:
            causes = table.verify_indexes()
        except OSError as error:
            causes = [str(error)]
        yield from ((path, "its indexes", cause) for cause in causes)


def column_damage(root: Node) -> Iterator[Finding]:
    """What only a column table's own rules forbid, such as a code without a category."""
    for path, node in objects(root):
        if _is_column_table(node):
            try:
                deque(ColumnTable._of(node).where("True")._streams(True), 0)
            except DamagedFileError as error:
                yield path, "its columns", str(error)
            except UNREADABLE:
                pass  # The check of its datasets tells what cannot be read here.
