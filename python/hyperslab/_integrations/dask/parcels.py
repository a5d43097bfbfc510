"""What a task sends to the process that commits: a block's compressed chunks, or else its values."""

import io
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..._args.compression import BITSHUFFLE, as_options, as_stored
from ..._args.types import Array, Shape
from ..._core import transfer
from ..._core.dataset import Dataset
from ..._native import Handle, Node, is_builtin_filter


@dataclass
class Parcel:
    """`target` numbers the dataset, and `start` is the block's place in it."""

    target: int
    start: Shape
    # The values; or the bytes of a file that holds them, and its table of chunks. Gone once they are written.
    data: Array | None
    chunks: Array | None = None

    def write_to(self, dataset: Dataset) -> None:
        data, self.data = self.data, None
        if data is None:
            return
        if self.chunks is None:
            box = (slice(start, start + size) for start, size in zip(self.start, data.shape, strict=True))
            dataset[tuple(box)] = data
            return
        for *start, mask, offset, size in self.chunks.tolist():
            dataset.write_chunk(np.add(start, self.start).tolist(), data[offset : offset + size], mask)


def pack(target: int, start: Shape, shape: Shape, template: bytes | None, block: object) -> Parcel:
    """The task. With a `template`, the block is whole chunks."""
    values = np.asanyarray(block)
    if values.shape != shape:
        raise ValueError(f"The block at {start} has the shape {values.shape}, but its array declares {shape}")
    if template is not None:
        # The dataset itself refuses such values again, and its error names it.
        with suppress(TypeError, ValueError, OverflowError):
            return Parcel(target, start, *_compressed(template, values))
    return Parcel(target, start, values)


def _compressed(template: bytes, values: Array) -> tuple[Array, Array]:
    image = io.BytesIO(template)
    handle = Handle(image, "r+", sync=False)
    try:
        node = handle.root().get("block")
        node.resize(values.shape)
        transfer.write(node, ..., values)
        chunks = node.chunk_table()
    finally:
        handle.close()
    return np.frombuffer(image.getvalue(), np.uint8), chunks


def template_of(node: Node) -> bytes | None:
    """A file with an empty dataset that stores a chunk as this one does, if any process can do that."""
    filters, dtype = node.filters(), node.dtype
    # Objects lie outside their chunk, and a write to records may keep some of their fields.
    if not filters or dtype.kind in "OV" or not all(is_builtin_filter(entry[0]) for entry in filters):
        return None
    image, rank = io.BytesIO(), len(node.shape or ())
    handle = Handle(image, "w", sync=False)
    try:
        twin = handle.root().create_dataset(
            "block",
            node,
            (0,) * rank,
            None,
            maxshape=(None,) * rank,
            chunks=node.chunks,
            filters=[as_options(as_stored(entry)) for entry in filters],
            fill_value=np.asarray(node.fill_value(), dtype) if node.has_fill_value else None,
        )
        is_alike = list(map(_settings, twin.filters())) == list(map(_settings, filters))
    except (OSError, ValueError):
        return None
    finally:
        handle.close()
    return image.getvalue() if is_alike else None


def _settings(entry: tuple[int, bool, tuple[int, ...], bytes]) -> tuple[int, ...]:
    """Without the version of the library that made the dataset."""
    number, is_optional, params, _ = entry
    return number, is_optional, *params[2 * (number == BITSHUFFLE) :]
