"""`hyperslab ls`."""

import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import TypedDict

import click
import numpy as np

from .. import ColumnTable, Empty, ExternalLink, File, VersionedHDF5File
from .._args.names import as_text
from .._args.types import MaxShape, Name, Shape
from .._core.dataset import Dataset
from .._core.group import Group
from .._core.links import SoftLink, read_link
from .._core.object import DATASET, GROUP, HLObject
from .._core.walk import absolute, joined, walk
from .._native import Node, describe_filter
from .._tools.tables import REGISTRY
from .._versions.committed import CommittedDataset
from .._versions.export import layout_attributes
from .items import find_item, version_option
from .output import FILE_ERRORS, explain, json_option, plain, say, say_json, shortened
from .type_names import column_types, type_name

_LONGEST_VALUE = 70


class Record(TypedDict, total=False):
    """An object or a link, as --json shows it."""

    path: str
    kind: str
    error: str
    file: str
    target: str
    members: int
    pandas_type: str
    rows: int
    columns: dict[str, str]
    versions: int
    current: str
    shape: Shape | None
    dimensions: list[str | None]
    maxshape: MaxShape | None
    dtype: str
    layout: str
    chunks: Shape | None
    filters: list[str]
    attrs: dict[str, object]


@click.command()
@click.argument("file", type=click.Path())
@click.argument("path", default="/")
@click.option("-a", "--attrs", is_flag=True, help="Show attributes too, with long values cut short.")
@click.option("-A", "--full-attrs", is_flag=True, help="Show attributes in full.")
@click.option("-d", "--depth", type=click.IntRange(min=0), help="Go at most this many levels down.")
@click.option("--raw", is_flag=True, help="List the parts of column tables, indexes and histories too.")
@version_option
@json_option
def ls(
    file: str,
    path: str,
    attrs: bool,
    full_attrs: bool,
    depth: int | None,
    raw: bool,
    version: str | None,
    as_json: bool,
) -> None:
    """List the groups, datasets, tables and links in FILE, from PATH down.

    \b
    Example:
      hyperslab ls scan.h5 /entry --depth 2 --attrs
    """
    records: list[Record] = []
    failed: set[str] = set()
    top, attrs = absolute(path), attrs or full_attrs

    def add(below: Name, record: Record) -> None:
        name = joined(top, below)
        if name in failed:  # A damaged group fails when it is described, and again when it is listed.
            return
        if "error" in record:
            failed.add(name)
        if as_json:
            records.append(Record(path=name) | record)
        else:
            _show(name, record, as_text(below).count("/") + bool(below), full_attrs)

    def add_failure(below: Name, error: Exception) -> None:
        add(below, {"kind": "unreadable", "error": explain(error)})

    with File(file) as opened:
        start = (opened[path] if version is None else find_item(opened, path, version))._node
        first_paths = {start.address: top}
        describer = _Describer(opened, start, attrs, raw, is_version=version is not None)
        add("", describer.record(start))
        for below, node in walk(
            start,
            every_link=True,
            by_name=False,
            max_depth=depth if describer.enters(start) else 0,
            enters=describer.enters,
            on_error=add_failure,
        ):
            if node is None:
                add(below, _link(start, below, first_paths))
            else:
                first_paths[node.address] = joined(top, below)
                add(below, describer.record(node))
    if as_json:
        say_json({"file": file, "objects": records})
    if failed:
        raise click.ClickException(f"{len(failed)} of the objects could not be read")


def _link(group: Node, path: Name, first_paths: dict[int, str]) -> Record:
    """One that leads to no new object."""
    try:
        link = read_link(group, path)
        if isinstance(link, ExternalLink):
            return {"kind": "external link", "file": link.filename, "target": as_text(link.path)}
        if isinstance(link, SoftLink):
            return {"kind": "soft link", "target": as_text(link.path)}
        return {"kind": "hard link", "target": first_paths[group.get(path).address]}
    except FILE_ERRORS as error:
        return {"kind": "unreadable", "error": explain(error)}


class _Describer:
    """Unless `raw`, a group that stands for a table, an index or a history is one entry."""

    def __init__(self, file: File, start: Node, with_attributes: bool, raw: bool, is_version: bool) -> None:
        self._file, self._start, self._with_attributes, self._raw = file, start, with_attributes, raw
        self._is_version = is_version and not raw
        self._dimensions = _Dimensions(start if is_version else file._node)
        self._folded: set[int] = set()

    def enters(self, group: Node) -> bool:
        return group.address not in self._folded

    def record(self, node: Node) -> Record:
        record: Record = {"kind": "unreadable"}
        try:
            record |= self._properties(node)
            if self._with_attributes:
                record |= _attributes(HLObject._of(node), self._hidden_attributes(node, record))
        except FILE_ERRORS as error:
            record["error"] = explain(error)
        return record

    def _hidden_attributes(self, node: Node, record: Record) -> Collection[str]:
        if record["kind"] == "table":
            return ColumnTable._of(node)._layout_attributes()
        if self._is_version and node.kind in (GROUP, DATASET):
            return layout_attributes(Group._of(node) if node.kind == GROUP else Dataset._of(node))
        return ()

    def _properties(self, node: Node) -> Record:
        if node.kind == GROUP:
            return self._group(node)
        if node.kind != DATASET:
            return {"kind": "type", "dtype": type_name(node.dtype)}
        stored = CommittedDataset._of(node)._store()._node if self._is_version else node
        return {
            "kind": "dataset",
            "shape": node.shape,
            "dimensions": [self._dimensions.name(node, axis) for axis in range(len(node.shape or ()))],
            "maxshape": node.shape if self._is_version else node.maxshape,
            "dtype": type_name(node.dtype),
            "layout": stored.layout,
            "chunks": stored.chunks,
            "filters": [describe_filter(entry) for entry in stored.filters()],
        }

    def _group(self, node: Node) -> Record:
        record: Record = {"kind": "group", "members": node.link_count()}
        # What cannot be read as a whole is listed part by part.
        with suppress(*FILE_ERRORS):
            if not self._raw and (whole := self._whole(node)):
                self._folded.add(node.address)
                return whole
            if "pandas_type" in (attrs := Group._of(node).attrs):
                record["pandas_type"] = str(plain(attrs["pandas_type"]))
        return record

    def _whole(self, node: Node) -> Record | None:
        if node.is_column_table:
            table = ColumnTable._of(node)
            return {"kind": "table", "rows": len(table), "columns": column_types(table)}
        if node.address == self._start.address:  # Whoever names an index or a history wants its parts.
            return None
        path = as_text(node.path or "")
        if path == "/_version_data":
            history = VersionedHDF5File(self._file)
            return {"kind": "history", "versions": len(history.versions), "current": history.current_version}
        is_pytables = "/_i_" in path and Group._of(node).attrs.get("CLASS") == b"TINDEX"
        return {"kind": "index"} if is_pytables or path == f"/{REGISTRY}" else None


def _attributes(item: HLObject, hidden: Collection[str]) -> Record:
    """One that cannot be read does not hide the others."""
    values, problems = {}, []
    for name in item.attrs:
        try:
            if name not in hidden:
                values[as_text(name)] = item.attrs[name]
        except FILE_ERRORS as error:
            problems.append(explain(error))
    return {"attrs": values, "error": "; ".join(problems)} if problems else {"attrs": values}


class _Dimensions:
    """Names axes. Asking each scale for its path would search the tree again, so one walk serves all."""

    def __init__(self, root: Node) -> None:
        self._unseen = walk(root, on_error=lambda path, error: None)
        self._names: dict[int, str] = {}

    def name(self, node: Node, axis: int) -> str | None:
        """The axis' label, or else the name of its first scale, as in netCDF."""
        # A reference to a scale that is gone is no reason not to list the dataset.
        with suppress(*FILE_ERRORS):
            if label := node.axis_label(axis):
                return as_text(label)
            if axis == 0 and node.is_scale:
                return as_text(node.path or "").rpartition("/")[2]
            for reference in node.axis_scales(axis):
                return self._name_at(node.dereference(reference).address)
        return None

    def _name_at(self, address: int) -> str | None:
        while address not in self._names and (found := next(self._unseen, None)):
            path, node = found
            if node is not None:
                self._names[node.address] = as_text(path).rpartition("/")[2]
        return self._names.get(address)


def _show(path: str, record: Record, depth: int, in_full: bool) -> None:
    indent = "  " * depth
    name = path.rpartition("/")[2] if depth else path
    if record["kind"] in ("group", "history", "index"):
        name = name.rstrip("/") + "/"
    problem = [f"ERROR: {record['error']}"] if "error" in record else []
    say("  ".join([indent + name, *_details(record), *problem]))
    for key, value in record.get("attrs", {}).items():
        is_array = isinstance(value, np.ndarray | np.floating)
        text = (
            "(empty)"
            if isinstance(value, Empty)
            else repr(plain(shortened(np.asarray(value)) if is_array else value))
        )
        if len(text) > _LONGEST_VALUE and not in_full:
            text = text[: _LONGEST_VALUE - 3] + "..."
        say(f"{indent}  @{key} = {text}")
    say(*(f"{indent}  {column}: {kind}" for column, kind in record.get("columns", {}).items()))


def _details(record: Record) -> list[str]:
    match record["kind"]:
        case "group" if "pandas_type" in record:
            return [f"pandas {record['pandas_type']}"]
        case "table":
            return [f"({record['rows']})", "column table"]
        case "index":
            return ["indexes"]
        case "history" if record["versions"]:
            return [f"history; list the current version with --version {shlex.quote(record['current'])}"]
        case "history":
            return ["history, without versions"]
        case "hard link":
            return [f"same as {record['target']}"]
        case "soft link":
            return [f"-> {record['target']}"]
        case "external link":
            return [f"-> {record['file']}:{record['target']}"]
        case "type":
            return [f"type {record['dtype']}"]
        case "dataset":
            details = [_extent(record["shape"], record["dimensions"]), record["dtype"]]
            if record["maxshape"] != record["shape"]:
                details.append(f"max {_extent(record['maxshape'])}")
            if record["chunks"]:
                details.append(f"chunks {_extent(record['chunks'])}")
            if record["layout"] == "virtual":
                details.append("virtual")
            return details + ([" + ".join(record["filters"])] if record["filters"] else [])
    return []


def _extent(shape: tuple[int | None, ...] | None, names: Sequence[str | None] = ()) -> str:
    if not shape:
        return "empty" if shape is None else "scalar"
    lengths = ["unlimited" if length is None else str(length) for length in shape]
    named = [f"{name}: {length}" if name else length for name, length in zip_longest(names, lengths)]
    return f"({', '.join(named)})"
