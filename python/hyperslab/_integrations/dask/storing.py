"""Writes Dask arrays to datasets: the workers compute and compress, and this process commits."""

import io
import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, product
from typing import TYPE_CHECKING, NamedTuple

from ..._args.types import Shape
from ..._core.dataset import Dataset
from ..._core.extras import require
from .alignment import aligned, is_whole
from .parcels import pack, template_of

if TYPE_CHECKING:
    import dask.array as da

    from .schedulers import Task


class Write(NamedTuple):
    array: "da.Array"
    dataset: Dataset
    start: Shape


def store(source: object, target: Dataset, *, region: slice | Sequence[slice] | None = None) -> None:
    """Computes a Dask array into a dataset of the same shape, or into the slices `region` of a larger one.

    It runs on the scheduler that `compute` would use. The workers compress, and need no access to the file.
    The call is one transaction, so a failure leaves the dataset as it was.
    """
    array = require("dask.array", "dask", "store").asanyarray(source)
    if not isinstance(target, Dataset):
        raise TypeError(f"The target must be a hyperslab dataset, not {type(target).__name__}")
    if target.file.mode == "r":
        raise io.UnsupportedOperation(f"{target.file.filename}:{target.name}: the file is read-only")
    with target.file.transaction():
        write_all([Write(array, target, _start_of(array.shape, target, region))])


def _start_of(shape: Shape, target: Dataset, region: slice | Sequence[slice] | None) -> Shape:
    place = f"{target.file.filename}:{target.name}"
    if target.shape is None or target.dtype.subdtype:
        raise TypeError(f"{place}: Dask has no equivalent of an empty dataset or of an array type")
    if any(map(math.isnan, shape)):
        raise ValueError(f"{place}: the array's shape is unknown; call its compute_chunk_sizes() first")
    parts = [] if region is None else list(region) if isinstance(region, Sequence) else [region]
    if len(parts) > target.ndim or not all(isinstance(it, slice) and it.step in (None, 1) for it in parts):
        raise ValueError(f"{place}: a region has at most one slice for each axis, and no steps, not {region}")
    parts += [slice(None)] * (target.ndim - len(parts))
    ranges = [range(length)[part] for part, length in zip(parts, target.shape, strict=True)]
    if (room := tuple(map(len, ranges))) != shape:
        raise ValueError(f"{place}: the array has the shape {shape}, and its place has {room}")
    return tuple(each.start for each in ranges)


def write_all(writes: Sequence[Write]) -> None:
    """In one computation. It belongs inside a transaction."""
    from .schedulers import Scheduler

    if not (writes := [_rechunked(write) for write in writes if write.array.size]):
        return
    arrays = [write.array for write in writes]
    scheduler = Scheduler(arrays)
    # The engine's own threads compress what is computed in this process.
    tasks = [task for job in enumerate(writes) for task in _tasks(*job, not scheduler.is_in_process)]
    scheduler.run(arrays, tasks, lambda parcel: parcel.write_to(writes[parcel.target].dataset))


def _rechunked(write: Write) -> Write:
    array, dataset, start = write
    if dataset.chunks is None:
        return write
    blocks = aligned(array.chunks, start, dataset.chunks, dataset.shape)
    return write._replace(array=array.rechunk(blocks))  # type: ignore[no-untyped-call]


def _tasks(number: int, write: Write, compresses: bool) -> Iterator["Task"]:
    array, dataset, origin = write
    template = template_of(dataset._node) if compresses else None
    chunks, shape = dataset.chunks or (), dataset.shape
    starts = (
        list(accumulate(sizes[:-1], initial=at)) for sizes, at in zip(array.chunks, origin, strict=True)
    )
    positions = product(*map(range, array.numblocks))
    for position, start, sizes in zip(positions, product(*starts), product(*array.chunks), strict=True):
        fitting = template if template and is_whole(start, sizes, chunks, shape) else None
        yield (array.name, *position), partial(pack, number, start, sizes, fitting)
