"""`hyperslab ls`."""

from typing import Any

import click

from .. import (
    Dataset,
    Datatype,
    ExternalLink,
    File,
    check_enum_dtype,
    check_ref_dtype,
    check_string_dtype,
    check_vlen_dtype,
)
from .._args.compression import describe
from .._args.types import DType
from .output import FILE_ERRORS, explain, json_option, plain, say, say_json
from .tree import Entry, entries

_LONGEST_VALUE = 70


@click.command()
@click.argument("file", type=click.Path())
@click.argument("path", default="/")
@click.option("-a", "--attrs", is_flag=True, help="Show attributes too.")
@click.option("-d", "--depth", type=click.IntRange(min=0), help="Go at most this many levels down.")
@json_option
def ls(file: str, path: str, attrs: bool, depth: int | None, as_json: bool) -> None:
    """List the groups, datasets and links in FILE, from PATH down.

    \b
    Example:
      hyperslab ls scan.h5 /entry --depth 2 --attrs
    """
    records = []
    failures = 0
    with File(file) as opened:
        for entry in entries(opened, path, depth):
            record = _record(entry, attrs)
            failures += "error" in record
            if as_json:
                records.append(record)
            else:
                _show(record, entry.depth)
    if as_json:
        say_json({"file": file, "objects": records})
    if failures:
        raise click.ClickException(f"{failures} of the objects could not be read")


def _record(entry: Entry, with_attributes: bool) -> dict[str, Any]:
    record: dict[str, Any] = {"path": entry.path}
    if entry.error is not None:
        return record | {"kind": "unreadable", "error": entry.error}
    if entry.same_as is not None:
        return record | {"kind": "hard link", "target": entry.same_as}
    if isinstance(entry.link, ExternalLink):
        return record | {
            "kind": "external link",
            "file": entry.link.filename,
            "target": plain(entry.link.path),
        }
    if entry.link is not None:
        return record | {"kind": "soft link", "target": plain(entry.link.path)}
    try:
        record |= _properties(entry.item)
        if with_attributes:
            record |= _attributes(entry.item.attrs)
    except FILE_ERRORS as error:
        record.setdefault("kind", "unreadable")
        record["error"] = explain(error)
    return record


def _attributes(attrs: Any) -> dict[str, Any]:
    """One that cannot be read does not hide the others."""
    values, problems = {}, []
    for name in attrs:
        try:
            values[name] = attrs[name]
        except FILE_ERRORS as error:
            problems.append(explain(error))
    return {"attrs": plain(values)} | ({"error": "; ".join(problems)} if problems else {})


def _properties(item: Any) -> dict[str, Any]:
    if isinstance(item, Datatype):
        return {"kind": "type", "dtype": _type_name(item.dtype)}
    if not isinstance(item, Dataset):
        return {"kind": "group", "members": len(item)}
    return {
        "kind": "dataset",
        "shape": item.shape,
        "maxshape": item.maxshape,
        "dtype": _type_name(item.dtype),
        "layout": item._node.layout,
        "chunks": item.chunks,
        "filters": [describe(entry) for entry in item._node.filters()],
    }


def _type_name(dtype: DType) -> str:
    if dtype.names is not None:
        return "{" + ", ".join(f"{name}: {_type_name(dtype[name])}" for name in dtype.names) + "}"
    if dtype.subdtype is not None:
        return f"{_type_name(dtype.base)}{list(dtype.shape)}"
    if text := check_string_dtype(dtype):
        return (
            f"string({text.encoding})" if text.length is None else f"string({text.encoding}, {text.length})"
        )
    if (base := check_vlen_dtype(dtype)) is not None:
        return f"vlen({_type_name(base)})"
    if reference := check_ref_dtype(dtype):
        return reference.__name__
    name = dtype.name if dtype.byteorder != ">" else f"big-endian {dtype.name}"
    return name if check_enum_dtype(dtype) is None else f"enum({name})"


def _show(record: dict[str, Any], depth: int) -> None:
    indent = "  " * depth
    name = record["path"].rpartition("/")[2] if depth else record["path"]
    if record["kind"] == "group":
        name = name.rstrip("/") + "/"
    problem = [f"ERROR: {record['error']}"] if "error" in record else []
    say("  ".join([indent + name, *_details(record), *problem]))
    for key, value in record.get("attrs", {}).items():
        text = repr(value)
        if len(text) > _LONGEST_VALUE:
            text = text[: _LONGEST_VALUE - 3] + "..."
        say(f"{indent}  @{key} = {text}")


def _details(record: dict[str, Any]) -> list[str]:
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
            details = [_extent(record["shape"]), record["dtype"]]
            if record["maxshape"] != record["shape"]:
                details.append(f"max {_extent(record['maxshape'])}")
            if record["chunks"]:
                details.append(f"chunks {_extent(record['chunks'])}")
            if record["layout"] == "virtual":
                details.append("virtual")
            return details + ([" + ".join(record["filters"])] if record["filters"] else [])
    return []


def _extent(shape: tuple[int | None, ...] | None) -> str:
    if not shape:
        return "empty" if shape is None else "scalar"
    return "(" + ", ".join("unlimited" if length is None else str(length) for length in shape) + ")"
