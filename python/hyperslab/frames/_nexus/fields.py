"""Groups by class, and fields and attributes as the many NeXus writers store them."""

from collections.abc import Iterator

import numpy as np

from ..._args.types import Array
from ..._core.dataset import Dataset
from ..._core.group import Group
from ..._core.links import ExternalLink, SoftLink


def texts(value: object) -> list[str]:
    """A string or an array of strings, each as `str` or as `bytes`."""
    items = [] if value is None else np.ravel(np.asarray(value, object)).tolist()
    return [
        (item.decode(errors="replace") if isinstance(item, bytes) else str(item)).strip() for item in items
    ]


def text(value: object) -> str:
    return next(iter(texts(value)), "")


def attribute(member: Group | Dataset, name: str) -> str:
    """As text, which is empty if there is no such attribute."""
    return text(member.attrs.get(name))


def place(member: Group | Dataset) -> str:
    return f"{member.file.filename}:{member.name}"


def optional(group: Group, name: str) -> Group | Dataset | None:
    """For a search, which passes over what does not open."""
    try:
        found = group.get(name)
    except OSError:
        return None
    return found if isinstance(found, Group | Dataset) else None


def declared(group: Group, name: str) -> Group | Dataset | None:
    """None if the group has no such member. A link that leads nowhere is an error."""
    found = group.get(name)
    if isinstance(found, Group | Dataset):
        return found
    link = group.get(name, getlink=True)
    if isinstance(link, SoftLink | ExternalLink):
        raise FileNotFoundError(broken_link(group, name, link))
    return None


def broken_link(group: Group, name: str, link: SoftLink | ExternalLink) -> str:
    target = f"{link.path!s} in {link.filename}" if isinstance(link, ExternalLink) else str(link.path)
    return f"{place(group)}: {name} links to {target}, which is missing"


def field(group: Group, *paths: str) -> Dataset | None:
    """The first of these that the group has."""
    return next((found for path in paths if isinstance(found := declared(group, path), Dataset)), None)


def subgroups(group: Group, *nx_classes: str, usual: str = "") -> Iterator[tuple[str, Group]]:
    """The one with the usual name, whatever its class, and then the others of these classes."""
    if usual and isinstance(found := declared(group, usual), Group):
        yield usual, found
    for name in group:
        child = None if name == usual else optional(group, name)
        if isinstance(child, Group) and attribute(child, "NX_class") in nx_classes:
            yield text(name), child


def most_rows(dataset: Dataset) -> int | None:
    """The length that its first axis can reach; None if that is unlimited."""
    return (dataset.maxshape or (1,))[0]


def can_grow(dataset: Dataset) -> bool:
    return bool(dataset.shape) and most_rows(dataset) != dataset.shape[0]


def numbers(source: Dataset, name: str | None = None) -> Array:
    """The values of a field, or of one of its attributes, along one axis."""
    try:
        values = np.ravel(source[()] if name is None else source.attrs[name])
        return values if values.dtype.kind in "iuf" else values.astype(float)
    except (TypeError, ValueError):
        raise ValueError(f"{place(source)}{'' if name is None else '@' + name} is not a number") from None


def number(source: Dataset) -> float:
    """A value that may be repeated, as for each frame. An integer stays exact."""
    values = np.unique(numbers(source))
    if values.size != 1:
        raise ValueError(f"{place(source)} has {values.size} different values, and only one can be used")
    value: float = values[0].item()
    return value
