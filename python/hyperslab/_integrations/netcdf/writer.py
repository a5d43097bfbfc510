"""Opens the file, writes the values and commits once."""

import math
import os
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..._args.types import FileLike, Shape
from ..._args.urls import is_remote
from ..._core.dataset import Dataset
from ..._core.file import File
from ..._core.opening import is_file_object
from ..._core.waiting import when_unlocked
from ..._native import __version__
from ..._tools.whole_file import check_output, whole_file
from ..dask.storing import Write, write_all
from .editor import Editor, Placed
from .request import Request

# Values that are not Dask's are loaded and packed in pieces of about this size.
_PIECE_BYTES = 32 << 20


def write(request: Request, target: FileLike, timeout: float | None) -> None:
    mode = request.mode.removesuffix("-")
    if is_file_object(target) or is_remote(target):
        return _fill(File(target, mode, track_order=True), request)
    name = os.path.expanduser(os.fsdecode(target))  # type: ignore[arg-type]
    path = os.path.realpath(name)
    if mode == "x" and os.path.exists(path):
        raise FileExistsError(f"{name} exists; mode='w' would replace it")
    if mode in ("w", "x") or (mode == "a" and not os.path.exists(path)):
        # Under another name until it is whole, so the data may come lazily from the file that it replaces.
        try:
            when_unlocked(partial(check_output, path, replace=mode == "w"), path, timeout)
            with whole_file(path, replace=mode == "w") as draft:
                return _fill_draft(draft, request, name)
        except FileExistsError:
            # Another process may have been first.
            if mode != "a" or not os.path.exists(path):
                raise
    return _fill(File(name, "r+", timeout=timeout, track_order=True), request)


def _fill_draft(draft: str, request: Request, name: str) -> None:
    """Errors get the name that the caller knows."""
    try:
        # A file that syncs has the disk write while it compresses.
        _fill(File(draft, "w", track_order=True), request)
    except Exception as error:
        error.args = tuple(it.replace(draft, name) if isinstance(it, str) else it for it in error.args)
        raise


def _fill(file: File, request: Request) -> None:
    with file.transaction():
        # This waits for the transaction's end, and no other thread's transaction can get in between.
        file.close()
        if not (len(file) or len(file.attrs)):
            file.attrs["_NCProperties"] = np.bytes_(f"version=2,hyperslab={__version__}")
        lazy = []
        for placed in Editor(file, request).place():
            dataset = Dataset._of(placed.dataset._node.with_whole_strings())
            if hasattr(placed.encoded.source._data, "__dask_graph__"):
                lazy.append(Write(_packed(placed), dataset, placed.start))
            else:
                _write_pieces(placed, dataset)
        if lazy:
            write_all(lazy)


def _packed(placed: Placed) -> Any:
    array, packer = placed.encoded.source.data, placed.encoded.packer
    meta = np.empty((0,) * len(placed.start), packer.dtype.newbyteorder("="))
    if packer.width is None:
        return array.map_blocks(packer, meta=meta)
    return array.map_blocks(packer, meta=meta, chunks=(*array.chunks, packer.width), new_axis=array.ndim)


def _write_pieces(placed: Placed, dataset: Dataset) -> None:
    encoded, _, start = placed
    rank = encoded.source.ndim
    for box in _pieces(start, encoded.shape, dataset.chunks, encoded.source.dtype.itemsize, rank):
        own = tuple(slice(part.start - at, part.stop - at) for part, at in zip(box, start, strict=True))
        dataset[box] = encoded.packer(encoded.source[own[:rank]].values)


def _pieces(
    start: Shape, shape: Shape, chunks: Shape | None, itemsize: int, rank: int
) -> Iterator[tuple[slice, ...]]:
    """Boxes of whole chunks. Only the first `rank` axes are cut."""
    if 0 in shape:
        return iter(())
    steps = list(chunks or (1,) * len(shape))
    for axis in reversed(range(len(shape))):
        room = max(1, _PIECE_BYTES // max(1, itemsize * math.prod(map(min, steps, shape))))
        steps[axis] *= room if axis < rank else shape[axis]
    axes = (
        [
            slice(max(at, first), min(at + step, first + size))
            for at in range(first - first % step, first + size, step)
        ]
        for first, size, step in zip(start, shape, steps, strict=True)
    )
    return product(*axes)
