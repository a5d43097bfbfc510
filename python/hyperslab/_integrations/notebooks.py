"""The collapsible view that notebooks show. It has no script, and reads no dataset's values."""

import html
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from .._args.names import as_text
from .._args.types import Name
from .._core.dataset import Dataset
from .._core.group import Group
from .._core.links import ExternalLink, SoftLink
from .._core.object import HLObject
from .._tables import ColumnTable

_MOST_IN_LIST = 100
_MOST_IN_ALL = 2000
_DEEPEST = 16
_LONGEST_TEXT = 200
_LARGEST_ATTRIBUTE = 10_000
_STYLE = (
    "<style>.hyperslab{font-family:monospace}.hyperslab summary{cursor:pointer;display:list-item}"
    ".hyperslab details>:not(summary){margin-left:1.5em}.hyperslab span{opacity:.7}</style>"
)


def render(item: HLObject) -> str:
    body = _Page().item(repr(item), item, 0) if item else _escape(repr(item))
    return f'<div class="hyperslab">{_STYLE}{body}</div>'


class _Page:
    def __init__(self) -> None:
        self._lines = 0
        self._first_paths: dict[HLObject, str] = {}

    def item(self, label: Name, item: HLObject, depth: int) -> str:
        if item in self._first_paths:
            return _line(label, f"same as {self._first_paths[item]}")
        self._first_paths[item] = item.name
        summary = _summary(item) if depth else ""
        if depth > _DEEPEST or self._lines > _MOST_IN_ALL:
            return _line(label, f"{summary} …")
        lines = [_line(*fact) for fact in _storage(item)] if isinstance(item, Dataset) else []
        lines += self._listed(item.attrs, partial(_attribute, item), "attributes")
        if isinstance(group := item.group if isinstance(item, ColumnTable) else item, Group):
            lines += self._listed(group, partial(self._member, group, depth + 1), "members")
        if not lines:
            return _line(label, summary)
        opening = "<details>" if depth else '<details open="open">'
        return f"{opening}{_line(label, summary, 'summary')}{''.join(lines)}</details>"

    def _member(self, group: Group, depth: int, name: Name) -> str:
        link = group.get(name, getlink=True)
        if isinstance(link, SoftLink):
            return _line(name, f"→ {as_text(link.path)}")
        if isinstance(link, ExternalLink):
            return _line(name, f"→ {link.filename}:{as_text(link.path)}")
        return self.item(name, group[name], depth)

    def _listed(self, mapping: Iterable[Name], show: Callable[[Name], str], noun: str) -> Iterator[str]:
        names = list(mapping)
        self._lines += min(len(names), _MOST_IN_LIST)
        for name in names[:_MOST_IN_LIST]:
            try:
                yield show(name)
            except (OSError, KeyError, TypeError, ValueError) as error:
                yield _line(name, f"cannot be read: {error}")
        if len(names) > _MOST_IN_LIST:
            yield _line("…", f"{len(names) - _MOST_IN_LIST:,} more {noun}")


def _summary(item: HLObject) -> str:
    if isinstance(item, ColumnTable):
        return f"table of {len(item):,} rows"
    if isinstance(item, Group):
        return f"group of {len(item):,}"
    if isinstance(item, Dataset):
        return f"{'empty' if item.shape is None else item.shape} {item.dtype}"
    return f"type {item._node.dtype}"


def _storage(dataset: Dataset) -> Iterator[tuple[str, str]]:
    yield "size", f"{dataset.nbytes:,} bytes"
    yield "layout", f"chunks of {dataset.chunks}" if dataset.chunks else dataset._node.layout
    if dataset.maxshape != dataset.shape:
        yield "maxshape", str(dataset.maxshape)
    if dataset.filter_ids:
        filters = zip(dataset.filter_names, dataset.filter_ids, strict=True)
        yield "filters", ", ".join(name or str(number) for name, number in filters)


def _attribute(item: HLObject, name: Name) -> str:
    shape, dtype = item._node.attribute_info(name)
    if math.prod(shape or ()) > _LARGEST_ATTRIBUTE:
        text = f"{shape} {dtype}"
    else:
        value = item.attrs[name]
        with np.printoptions(threshold=20):
            text = as_text(value) if isinstance(value, bytes) else str(value)
    return _line("@" + as_text(name), text)


def _line(label: Name, note: str, tag: str = "div") -> str:
    return f"<{tag}>{_escape(label)} <span>{_escape(note)}</span></{tag}>"


def _escape(name: Name) -> str:
    text = as_text(name)
    if len(text) > _LONGEST_TEXT:
        text = text[:_LONGEST_TEXT] + "…"
    # Bytes that are not UTF-8 would break the notebook's JSON.
    return html.escape(text.encode(errors="backslashreplace").decode())
