"""Keeps an output from replacing what it is made from, however either is spelt."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, TypeAlias

from .._args.urls import is_remote
from .._native import Handle, Node
from . import hooks
from .file import File, is_hdf5
from .inventory import UNREADABLE, joined, objects
from .object import DATASET, GROUP, HLObject
from .opening import source_of

# What `File` takes; or an open object, which stands for its file and all the files that this names.
Input: TypeAlias = str | os.PathLike[str] | IO[bytes] | HLObject

_LOCAL_SCHEME = re.compile(r"^(file|local):(//)?")
_PREFIX_VARIABLES = ("HDF5_EXT_PREFIX", "HDF5_VDS_PREFIX", "HDF5_EXTFILE_PREFIX")
_COMPARED_BYTES = 4096


def refuse_inputs(output: str, inputs: Iterable[Input]) -> None:
    if not os.path.isfile(output):
        return
    for item in inputs:
        if _is_output(item, output):
            raise ValueError(f"{output} is the input itself; write to another name, and rename the result")
        if isinstance(item, HLObject) and (user := _user_of(output, item._node.handle)):
            raise ValueError(f"{output} holds the data of {user}, so it must stay")


def _is_same(path: str, output: str) -> bool:
    return os.path.isfile(path) and os.path.samefile(path, output)


def _is_output(item: Input, output: str) -> bool:
    if isinstance(item, str | bytes | os.PathLike):
        return any(_is_same(path, output) for path in _local_paths(os.fsdecode(item)))
    if isinstance(item, HLObject):
        handle = item._node.handle
        if (remote := source_of(handle)) is not None and isinstance(remote, hooks.remote.RemoteFile):
            return _may_serve(remote, output)
        return _is_same(handle.path or item.file.filename, output)
    with suppress(AttributeError, OSError, ValueError):  # Not every file object has a descriptor.
        return os.path.samestat(os.fstat(item.fileno()), os.stat(output))
    return False


def _local_paths(name: str) -> list[str]:
    """fsspec chains URLs, as in `zip://scan.h5::file://~/all.zip`, and a link without a scheme is local."""
    if not is_remote(name):
        return [name]
    return [os.path.expanduser(_LOCAL_SCHEME.sub("", link)) for link in name.split("::")]


def _may_serve(remote: "hooks.remote.RemoteFile", output: str) -> bool:
    """A server may have the very file, which its URL does not show. So the same size and ends count."""
    size = os.path.getsize(output)
    if remote.size != size:
        return False
    with open(output, "rb") as local:
        for offset in (0, max(0, size - _COMPARED_BYTES)):
            local.seek(offset)
            expected = local.read(_COMPARED_BYTES)
            if b"".join(data[a:b] for data, a, b in remote.pieces(offset, len(expected))) != expected:
                return False
    return True


def _user_of(output: str, handle: Handle) -> str | None:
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

    user = search(handle.root(), handle.path or _local_paths(handle.filename)[-1])
    while user is None and pending and handle.options["follow_external"]:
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
