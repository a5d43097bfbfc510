"""Creates a dataset from h5py's keywords."""

import operator
from collections.abc import Callable
from typing import Literal

from .._args.compression import build_pipeline
from .._args.keywords import (
    Contents,
    refuse_unsupported,
    resolve_chunks,
    resolve_external,
    resolve_fill_value,
    resolve_maxshape,
)
from .._args.types import (
    Compression,
    CompressionOptions,
    DType,
    External,
    FillTime,
    MaxShape,
    MaxShapeLike,
    Name,
    Shape,
    ShapeLike,
)
from .._native import Node, choose_chunks
from . import filters
from .settings import tracks_order

_IGNORED = frozenset({"rdcc_nslots", "rdcc_nbytes", "rdcc_w0"})
_UNSUPPORTED = frozenset({"track_times", "dcpl", "dapl", "efile_prefix", "virtual_prefix"})


def create_dataset(
    parent: Node,
    name: Name | None,
    contents: Contents,
    choose: Callable[[Shape, MaxShape | None, DType, int | None, bool], Shape] = choose_chunks,
    /,
    *,
    chunks: ShapeLike | None = None,
    maxshape: MaxShapeLike | None = None,
    compression: Compression | None = None,
    compression_opts: CompressionOptions | None = None,
    shuffle: bool | Literal["bit"] | None = None,
    fletcher32: bool | None = None,
    scaleoffset: int | None = None,
    fillvalue: object = None,
    fill_time: FillTime | None = None,
    track_order: bool | None = None,
    external: External | None = None,
    allow_unknown_filter: bool = False,
    expectedrows: int | None = None,
    **others: object,
) -> Node:
    for keyword, value in others.items():
        if keyword in _UNSUPPORTED:
            refuse_unsupported(keyword, value)
        elif keyword not in _IGNORED:
            raise TypeError(f"create_dataset() got an unexpected keyword argument {keyword!r}")
    if fill_time not in (None, "alloc", "never", "ifset"):
        raise ValueError(f"fill_time must be 'alloc', 'never' or 'ifset', not {fill_time!r}")
    if track_order not in (None, True, False):
        raise TypeError("track_order must be either True or False")
    if expectedrows is not None and operator.index(expectedrows) < 1:
        raise ValueError(f"expectedrows must be at least 1, not {expectedrows}")

    dtype, shape = contents.dtype, contents.shape
    files = resolve_external(external)
    pipeline = []
    if shape:
        pipeline = build_pipeline(dtype, compression, compression_opts, shuffle, fletcher32, scaleoffset)
        maxshape = resolve_maxshape(maxshape, shape)
        needs_chunks = bool(pipeline or (maxshape and not files))
        if chunks is False and needs_chunks:
            raise ValueError("Chunked format required for given storage options")
        if chunks is True or (chunks is None and needs_chunks):
            chunks = choose(shape, maxshape, dtype, expectedrows, bool(pipeline))
        else:
            chunks = None if chunks is None or chunks is False else resolve_chunks(chunks, maxshape or shape)
        if chunks and files:
            raise ValueError("External storage cannot be chunked or compressed")
        pipeline = [
            filters.for_new_dataset(entry, dtype, chunks or (), allow_unknown_filter) for entry in pipeline
        ]
    else:
        kind = "Empty" if shape is None else "Scalar"
        if any((chunks, compression, compression_opts, shuffle, fletcher32, scaleoffset is not None)):
            raise TypeError(f"{kind} datasets don't support chunk/filter options")
        if maxshape:
            raise TypeError(f"{kind} datasets cannot be extended")
        chunks = maxshape = None
    return parent.create_dataset(
        name,
        contents.stored_type,
        shape,
        contents.data,
        maxshape=maxshape,
        chunks=chunks,
        filters=pipeline,
        fill_value=resolve_fill_value(fillvalue, dtype),
        fill_time=fill_time,
        track_order=tracks_order(track_order),
        external=files,
    )
