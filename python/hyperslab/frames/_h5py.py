"""h5py's datasets as sources. h5py reads the frames, and we open the file again for what it declares."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from .._core.dataset import Dataset
from .._core.file import File
from .._core.iteration import count_chunks
from ._nexus import Link, find_signal
from ._part import Origin, Part

if TYPE_CHECKING:
    import h5py


def h5py_dataset(array: object) -> "h5py.Dataset | None":
    """The dataset of h5py's that the array is, or is a view of; else None."""
    h5py, dataset = sys.modules.get("h5py"), getattr(array, "_dset", array)
    return dataset if h5py is not None and isinstance(dataset, h5py.Dataset) else None


def origin_of(theirs: "h5py.Dataset", opened: list[File]) -> Origin:
    """The files that it opens are added to `opened`."""
    masters = list(_possible_masters(theirs))
    try:
        if theirs.name is None:
            raise OSError("it has no name")
        opened.append(_reopen(theirs.file))
        dataset = opened[-1][theirs.name]
    except (OSError, KeyError) as error:
        return Origin(obstacle=f"h5py's dataset {theirs.file.filename}: {theirs.name} ({error})")
    for master in masters:
        with suppress(OSError, ValueError):  # It has no signal, so it is no master file.
            opened.append(_reopen(master))
            signal = find_signal(opened[-1])
            for member in (members := signal.members()):
                if member.dataset is not None and _is_same(member.dataset, dataset):
                    last, link = members[-1], Link(signal.group, member.name)
                    rows = None if last.first is None or last.length is None else last.first + last.length
                    return Origin(member.dataset, link, first_row=member.first, rows=rows)
            opened.pop().close()
    return Origin(dataset, rows=theirs.shape[0])


def _possible_masters(theirs: "h5py.Dataset") -> Iterator["h5py.File"]:
    """h5py forgets the external link that led to a dataset. Its sign is that nobody opened the file."""
    h5py = sys.modules["h5py"]
    files = h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE)
    if all(file.fileno != theirs.id.fileno for file in files):
        yield from map(h5py.File, files)


def _is_same(one: Dataset, other: Dataset) -> bool:
    is_at_same_place = one._node.address == other._node.address
    return is_at_same_place and os.path.samefile(one.file.filename, other.file.filename)


def _reopen(file: "h5py.File") -> File:
    if file.driver != "sec2":
        raise OSError(f"its file has the driver {file.driver}")
    if not os.path.samestat(os.fstat(file.id.get_vfd_handle()), os.stat(file.filename)):
        raise OSError("its file has been replaced")
    if file.mode != "r":
        file.flush()
    return File(file.filename, swmr=file.mode != "r" or file.swmr_mode)


def catch_up(parts: list[Part]) -> None:
    """Takes in what h5py has written since the stack was made."""
    for origin, array in {part.origin: part.array for part in parts}.items():
        if origin.dataset is not None and (theirs := h5py_dataset(array)) is not None:
            if theirs.file.mode != "r":
                theirs.file.flush()
            origin.dataset.refresh()


def is_all_stored(array: object) -> bool:
    """Whether h5py can tell that no frame is missing."""
    theirs = h5py_dataset(array)
    if theirs is None or theirs.is_virtual:
        return False
    if theirs.chunks is None:
        return bool(theirs.id.get_storage_size())
    return bool(theirs.id.get_num_chunks() >= count_chunks(theirs.shape, theirs.chunks))
