"""The kinds of link, as values to assign to a group's name or to get from `Group.get`."""

import os

from .._args.types import Name, PathLike
from .._native import Node


class HardLink:
    """A name of an object itself. To make one, assign the object."""

    __slots__ = ()


class SoftLink:
    """A path in the same file, looked up at each use."""

    __slots__ = ("_path",)

    def __init__(self, path: PathLike) -> None:
        self._path: Name = path if isinstance(path, bytes) else str(path)

    @property
    def path(self) -> Name:
        """The target's path."""
        return self._path

    def __repr__(self) -> str:
        return f'<SoftLink to "{self._path!s}">'


class ExternalLink:
    """A path in another file, looked up at each use."""

    __slots__ = ("_filename", "_path")

    def __init__(self, filename: PathLike, path: Name) -> None:
        self._filename = os.fsdecode(filename)
        self._path = path

    @property
    def filename(self) -> str:
        """The other file."""
        return self._filename

    @property
    def path(self) -> Name:
        """The target's path in that file."""
        return self._path

    def __repr__(self) -> str:
        return f'<ExternalLink to "{self._path!s}" in file "{self._filename}">'


def read_link(group: Node, path: Name) -> HardLink | SoftLink | ExternalLink:
    link = group.link(path)
    if link is None:
        raise TypeError(f"Unknown link type at {path!r}")
    if isinstance(link, int):
        return HardLink()
    return SoftLink(*link) if len(link) == 1 else ExternalLink(*link)
