"""Writes docs/api.md from the signatures and docstrings."""

import re
import textwrap
from pathlib import Path

import click

from support.surface import commands, public_names

PAGE = Path(__file__).parents[2] / "docs" / "api.md"
_INTRODUCTION = """# API reference

Every name is in `hyperslab`. A heading such as `Dataset.dims[]` stands for what that expression gives.
`scripts/update_api.py` writes this page from the docstrings.
"""
# The first pattern that fits a name decides its section, and its place there.
_SECTIONS = {
    "Files": r"File$ is_hdf5 recover configure get_config File\.root",
    "Groups and attributes": r"HLObject$ Group AttributeManager$ \w+Link",
    "Datasets": r"Dataset$ Dataset\.(?!id|virtual|chunk_info) MultiBlockSlice Empty register_filter",
    "Virtual datasets": r"Virtual UNLIMITED Dataset\.virtual_sources\(\)\[\]$",
    "Types and references": r"Datatype \w*Reference HLObject\.regionref (?!check)\w+_dtype check_",
    "Tables": r"Table read_hdf",
    "Frames": r"frames$ frames\.",
    "Versions": r"Versioned delete_version modify_metadata",
    "Looking after files": r"inspect tune repack verify diff",
    "Errors and warnings": r"\w+Error \w+Warning",
    "Low-level objects": r"HLObject\. File\. Dataset\.id Dataset\. AttributeManager\.",
    "Other names": r"(?!_)",
}


def _place(name):
    for title, patterns in _SECTIONS.items():
        for rank, pattern in enumerate(patterns.split()):
            if re.match(pattern, name.path):
                return title, rank
    return None, 0


def page():
    names = public_names()
    classes = {name.cls: name.path for name in names if name.cls}
    parts = [_INTRODUCTION]
    for title in _SECTIONS:
        chosen = sorted((name for name in names if _place(name)[0] == title), key=_place)
        if chosen:
            parts.append(f"## {title}\n")
            parts.append("".join(_item(name.path, name) for name in chosen if not name.members))
            parts += [_class(name, classes) for name in chosen if name.members]
    parts += ["## Commands\n", "Each has `--help`.\n", "".join(map(_command, list(commands().items())[1:]))]
    return "\n".join(filter(None, parts))


def _item(label, name):
    first, _, rest = (f"`{label}{name.signature}`" + (f": {name.doc}" if name.doc else "")).partition("\n")
    return f"- {first}\n" + (rest and textwrap.indent(rest, "  ") + "\n")


def _class(name, classes):
    base = next((base for base in name.cls.__mro__[1:] if base in classes), object)
    # Python's protocols, and the methods that every mapping has, need no words.
    members = [it for it in name.members if it.short[0] != "_" and it.owner.__module__ != "collections.abc"]
    members = [it for it in members if it.owner not in base.__mro__]
    parts = [f"### `{name.path}`\n", name.signature and f"`{name.path}{name.signature}`\n", f"{name.doc}\n"]
    notes = [f"It has all that `{classes[base]}` has."] if base in classes else []
    if fields := [f"`{it.short}`" for it in members if it.is_field]:
        notes.append(f"Attributes: {', '.join(fields)}.")
    parts.append(notes and " ".join(notes) + "\n")
    parts.append("".join(_item(it.short, it) for it in members if not it.is_field))
    return "\n".join(filter(None, parts))


def _command(item):
    words, command = item
    arguments = command.collect_usage_pieces(click.Context(command))[1:]
    options = [it for it in command.params if isinstance(it, click.Option)]
    flags = ", ".join(f"`{max(option.opts, key=len)}`" for option in options)
    return f"- `{' '.join([words, *arguments])}`: {command.get_short_help_str(200)} Options: {flags}.\n"
