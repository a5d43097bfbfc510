"""Stacks of which only the absent chunks tell what was never written, such as a detector's lost frames."""

import numpy as np

from .._args.types import Shape
from .._core.dataset import Dataset
from .._core.iteration import count_chunks
from .._core.walk import UNREADABLE
from .._native import Node


def has_unmarked_gaps(node: Node) -> bool:
    try:
        shape, chunks = node.shape or (), node.chunks
        if chunks is None or len(shape) < 3 or _declares_its_fill_value(Dataset._of(node)):
            return False
        return 0 < node.chunk_count() < count_chunks(shape, chunks)
    except UNREADABLE:
        return False


def _declares_its_fill_value(dataset: Dataset) -> bool:
    if "_FillValue" not in dataset.attrs:
        return False
    declared, fill = np.ravel(dataset.attrs["_FillValue"]), np.ravel(dataset.fillvalue)
    is_float = declared.dtype.kind == fill.dtype.kind == "f"
    return dataset.dtype.kind not in "iuf" or np.array_equal(declared, fill, equal_nan=is_float)


def hides_gaps(node: Node, new: Shape) -> bool:
    """Whether a chunk of the shape `new` would join elements that were written with some that were not."""
    if new == node.chunks or not has_unmarked_gaps(node):
        return False
    shape, old = node.shape or (), node.chunks or ()
    starts = Dataset._of(node).chunk_table()["start"].astype(np.uint64)
    for axis, (length, extent, new_extent) in enumerate(zip(shape, old, new, strict=True)):
        # Each face of a stored chunk that lies inside a new one must have a stored chunk on both sides.
        ends = starts.copy()
        ends[:, axis] += np.uint64(extent)
        below, above = (
            np.unique(faces[(faces[:, axis] % new_extent != 0) & (faces[:, axis] < length)], axis=0)
            for faces in (starts, ends)
        )
        if not np.array_equal(below, above):
            return True
    return False
