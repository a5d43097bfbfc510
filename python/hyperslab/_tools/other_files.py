"""The other files that external links, virtual datasets and external storage name."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from .._args.urls import is_remote
from .._core.file import File, is_hdf5
from .._core.object import DATASET, GROUP
from .._core.walk import UNREADABLE, joined, objects
from .._native import Handle, Node
from .reports import Finding

_LOCAL_SCHEME = re.compile(r"^(file|local):(//)?")
_PREFIX_VARIABLES = ("HDF5_EXT_PREFIX", "HDF5_VDS_PREFIX", "HDF5_EXTFILE_PREFIX")


def local_paths(name: str) -> list[str]:
    """fsspec chains URLs, as in `zip://scan.h5::file://~/all.zip`, and a link without a scheme is local."""
    if not is_remote(name):
        return [name]
    return [os.path.expanduser(_LOCAL_SCHEME.sub("", link)) for link in name.split("::")]


def user_of(output: str, handle: Handle) -> str | None:
    """An object that takes data from `output`, also by way of other files."""
    seen: set[str] = set()
    pending: list[str] = []

    def search(root: Node, holder: str) -> str | None:
        for name, path in _named_files(root).items():
            for place in places(name, holder):
                if os.path.samefile(place, output):
                    return f"{root.handle.filename}:{path}"
                if (real := os.path.realpath(place)) not in seen:
                    seen.add(real)
                    pending.append(place)
        return None

    user = search(handle.root(), handle.path or local_paths(handle.filename)[-1])
    while user is None and pending and handle.options["follow_external"] and not handle.remote:
        with suppress(*UNREADABLE):
            if is_hdf5(place := pending.pop()):
                with File(place, swmr=True) as file:
                    user = search(file._node, place)
    return user


def _named_files(root: Node) -> dict[str, str]:
    """Each file that an external link, a virtual dataset or external storage names, with one such path."""
    found = {}
    for path, node in objects(root):
        with suppress(*UNREADABLE):
            for name, user in _names_in(node, path):
                found[os.fsdecode(name)] = user
    return found


def _names_in(node: Node, path: str) -> Iterator[tuple[bytes, str]]:
    if node.kind == GROUP:
        for name, address in node.link_addresses():
            match None if address is not None else node.link(name):
                case (bytes(file), _):
                    yield file, joined(path, name)
    elif node.kind == DATASET and node.layout == "virtual":
        yield from ((mapping[0], path) for mapping in node.virtual_mappings())
    elif node.kind == DATASET:
        yield from ((name, path) for name, _, _ in node.external_files())


def places(name: str, holder: str, *, from_here: bool = True) -> list[str]:
    """The files that a name in the file `holder` may lead to, the likeliest first.

    `from_here` adds those in the working directory.
    """
    folder = os.path.dirname(holder)
    prefixes = (os.environ.get(variable, "").split(os.pathsep) for variable in _PREFIX_VARIABLES)
    folders = [
        prefix.replace("${ORIGIN}", folder or os.curdir) for some in prefixes for prefix in some if prefix
    ]
    folders += [folder, *[""] * from_here, os.path.dirname(os.path.realpath(holder))]
    found = [os.path.join(start, end) for start in folders for end in (name, os.path.basename(name))]
    if "%" in name:
        # In the name of a virtual source, %b is any number.
        patterns = (
            "%".join(part.replace("%b", "[0-9]*") for part in glob.escape(it).split("%%")) for it in found
        )
        found += [match for pattern in patterns for match in sorted(glob.glob(pattern))]
    return [place for place in dict.fromkeys(found) if os.path.isfile(place)]


def left_behind(users: Mapping[bytes, bytes], source: str, target: str) -> Iterator[Finding]:
    """The files that a copy cannot find. `users` has the path of an object that uses each name."""
    for stored, path in users.items():
        name = os.fsdecode(stored)
        before, after = (places(name, holder, from_here=False) for holder in (source, target))
        if before and not (after and os.path.samefile(before[0], after[0])):
            yield path, f"the file {name!r}", "its name does not lead to the same file from the copy's folder"
