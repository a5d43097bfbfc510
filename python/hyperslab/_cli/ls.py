"""`hyperslab ls`."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import TypedDict

import click

from .. import ExternalLink, File
from .._args.dtypes import check_enum_dtype, check_ref_dtype, check_string_dtype, check_vlen_dtype
from .._args.names import as_text
from .._args.types import DType, MaxShape, Name, Shape
from .._core.attributes import AttributeManager
from .._core.links import SoftLink, read_link
from .._core.object import DATASET, GROUP, HLObject
from .._core.walk import absolute, joined, walk
from .._native import Node, describe_filter
from .output import FILE_ERRORS, explain, json_option, plain, say, say_json

_LONGEST_VALUE = 70


class Record(TypedDict, total=False):
    """An object or a link, as --json shows it."""

    path: str
    kind: str
    error: str
    file: str
    target: str
    members: int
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
@json_option
def ls(file: str, path: str, attrs: bool, full_attrs: bool, depth: int | None, as_json: bool) -> None:
    """List the groups, datasets and links in FILE, from PATH down.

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
        start, dimensions = opened[path]._node, _Dimensions(opened._node)
        first_paths = {start.address: top}
        add("", _object(start, attrs, dimensions))
        for below, node in walk(start, every_link=True, by_name=False, max_depth=depth, on_error=add_failure):
            if node is None:
                add(below, _link(start, below, first_paths))
            else:
                first_paths[node.address] = joined(top, below)
                add(below, _object(node, attrs, dimensions))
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


def _object(node: Node, with_attributes: bool, dimensions: "_Dimensions") -> Record:
    record: Record = {"kind": "unreadable"}
    try:
        record |= _properties(node, dimensions)
        if with_attributes:
            record |= _attributes(HLObject._of(node).attrs)
    except FILE_ERRORS as error:
        record["error"] = explain(error)
    return record


def _attributes(attrs: AttributeManager) -> Record:
    """One that cannot be read does not hide the others."""
    values, problems = {}, []
    for name in attrs:
        try:
            values[as_text(name)] = plain(attrs[name])
        except FILE_ERRORS as error:
            problems.append(explain(error))
    return {"attrs": values, "error": "; ".join(problems)} if problems else {"attrs": values}


def _properties(node: Node, dimensions: "_Dimensions") -> Record:
    if node.kind == GROUP:
        return {"kind": "group", "members": node.link_count()}
    if node.kind != DATASET:
        return {"kind": "type", "dtype": type_name(node.dtype)}
    return {
        "kind": "dataset",
        "shape": node.shape,
        "dimensions": [dimensions.name(node, axis) for axis in range(len(node.shape or ()))],
        "maxshape": node.maxshape,
        "dtype": type_name(node.dtype),
        "layout": node.layout,
        "chunks": node.chunks,
        "filters": [describe_filter(entry) for entry in node.filters()],
    }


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


def type_name(dtype: DType) -> str:
    if dtype.names is not None:
        return "{" + ", ".join(f"{name}: {type_name(dtype[name])}" for name in dtype.names) + "}"
    if dtype.subdtype is not None:
        return f"{type_name(dtype.base)}{list(dtype.shape)}"
    if text := check_string_dtype(dtype):
        return (
            f"string({text.encoding})" if text.length is None else f"string({text.encoding}, {text.length})"
        )
    if (base := check_vlen_dtype(dtype)) is not None:
        return f"vlen({type_name(base)})"
    if reference := check_ref_dtype(dtype):
        return reference.__name__
    name = dtype.name if dtype.byteorder != ">" else f"big-endian {dtype.name}"
    return name if check_enum_dtype(dtype) is None else f"enum({name})"


def _show(path: str, record: Record, depth: int, in_full: bool) -> None:
    indent = "  " * depth
    name = path.rpartition("/")[2] if depth else path
    if record["kind"] == "group":
        name = name.rstrip("/") + "/"
    problem = [f"ERROR: {record['error']}"] if "error" in record else []
    say("  ".join([indent + name, *_details(record), *problem]))
    for key, value in record.get("attrs", {}).items():
        text = repr(value)
        if len(text) > _LONGEST_VALUE and not in_full:
            text = text[: _LONGEST_VALUE - 3] + "..."
        say(f"{indent}  @{key} = {text}")


def _details(record: Record) -> list[str]:
    match record["kind"]:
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
