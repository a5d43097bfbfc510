"""Checks and completes the arguments that describe a new dataset or attribute."""

import math
import operator
import os
from typing import Any, NamedTuple

import numpy as np

from .._core import filters
from .._core.settings import tracks_order
from .._native import Node
from .chunking import choose_chunks
from .compression import build_pipeline
from .dtypes import Empty
from .spaces import UNLIMITED
from .types import Array, DType, MaxShape, Name, Shape
from .values import as_shape, for_dtype, for_new_object, storage_dtype

_IGNORED = frozenset({"rdcc_nslots", "rdcc_nbytes", "rdcc_w0"})
_UNSUPPORTED = frozenset({"track_times", "dcpl", "dapl", "efile_prefix", "virtual_prefix"})


class Contents(NamedTuple):
    dtype: DType
    # The dtype again, or the named type that it came from.
    stored_type: "DType | Node"
    shape: Shape | None
    data: "Array | None"


def resolve_contents(shape: Any, dtype: Any, data: Any) -> Contents:
    named = getattr(dtype, "_node", None)
    if dtype is not None:
        dtype = storage_dtype(dtype)
    if shape is not None:
        shape = as_shape(shape)
    if isinstance(data, Empty):
        if shape is not None:
            raise ValueError("Empty data cannot have a shape")
        dtype, data = storage_dtype(data.dtype) if dtype is None else dtype, None
    elif data is not None:
        data, dtype, own_shape = for_new_object(data, dtype)
        if shape is None or (dtype.shape and shape == data.shape):
            shape = own_shape
        elif math.prod(shape) == math.prod(own_shape):
            data = data.reshape(shape + dtype.shape)
        else:
            raise ValueError(f"Shape {shape} is incompatible with data of shape {own_shape}")
    elif dtype is None:
        if shape is None:
            raise TypeError("One of data, shape or dtype must be specified")
        dtype = np.dtype("f4")
    return Contents(dtype, dtype if named is None else named, shape, data)


def refuse_unsupported(keyword: str, value: Any) -> None:
    """For h5py's keywords whose effect hyperslab cannot have, unless they ask for nothing."""
    if value not in (None, False, ""):
        raise ValueError(f"hyperslab does not support {keyword}={value!r}")


def create_dataset(
    parent: Node,
    name: Name | None,
    contents: Contents,
    *,
    chunks: Any = None,
    maxshape: Any = None,
    compression: Any = None,
    compression_opts: Any = None,
    shuffle: Any = None,
    fletcher32: Any = None,
    scaleoffset: Any = None,
    fillvalue: Any = None,
    fill_time: Any = None,
    track_order: Any = None,
    external: Any = None,
    allow_unknown_filter: bool = False,
    expectedrows: int | None = None,
    **others: Any,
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
    files = _external_files(external)
    pipeline = []
    if shape:
        pipeline = build_pipeline(dtype, compression, compression_opts, shuffle, fletcher32, scaleoffset)
        maxshape = resolve_maxshape(maxshape, shape)
        needs_chunks = bool(pipeline or (maxshape and not files))
        if chunks is False and needs_chunks:
            raise ValueError("Chunked format required for given storage options")
        if chunks is True or (chunks is None and needs_chunks):
            chunks = choose_chunks(shape, maxshape, dtype, expectedrows)
        else:
            chunks = None if chunks is None or chunks is False else _checked_chunks(chunks, maxshape or shape)
        if chunks and files:
            raise ValueError("External storage cannot be chunked or compressed")
        pipeline = [filters.for_new_dataset(entry, dtype, chunks, allow_unknown_filter) for entry in pipeline]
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


def resolve_maxshape(maxshape: Any, shape: Shape) -> MaxShape | None:
    if maxshape is None:
        return None
    if maxshape is True:
        return (None,) * len(shape)
    given = maxshape if np.iterable(maxshape) else (maxshape,)
    limits = tuple(None if limit is None or limit == UNLIMITED else operator.index(limit) for limit in given)
    if len(limits) != len(shape):
        raise ValueError("'maxshape' must have same rank as dataset shape")
    if exceeds(shape, limits):
        raise ValueError(f"maxshape {limits} is smaller than shape {shape}")
    return limits


def exceeds(shape: Shape, limits: MaxShape) -> bool:
    return any(limit is not None and length > limit for length, limit in zip(shape, limits, strict=True))


def _checked_chunks(given: Any, limits: MaxShape) -> Shape:
    chunks = as_shape(given)
    if len(chunks) != len(limits):
        raise ValueError("'chunks' must have same rank as dataset shape")
    if 0 in chunks:
        raise ValueError("All chunk dimensions must be positive")
    if exceeds(chunks, tuple(limit or None for limit in limits)):
        raise ValueError(
            f"Chunk shape must not be greater than data shape in any dimension. {chunks} is not compatible "
            f"with {limits}"
        )
    return chunks


def resolve_fill_value(value: Any, dtype: DType) -> "Array | None":
    if value is None:
        return None
    array = for_dtype(value, dtype)
    if array.size == 1:
        array = array.reshape(())
    elif array.shape != dtype.shape:
        raise ValueError(f"A fill value is one element, not an array of shape {array.shape}")
    return np.broadcast_to(array, dtype.shape).copy()


def _external_files(external: Any) -> list[tuple[bytes, int, int]]:
    if external is None:
        return []
    if isinstance(external, str | bytes | os.PathLike):
        return [(os.fsencode(external), 0, UNLIMITED)]
    entries = list(external)
    if not all(isinstance(entry, tuple) for entry in entries):
        raise TypeError("Each external entry must be a tuple of (name, offset, size)")
    return [
        (os.fsencode(name), operator.index(offset), operator.index(size)) for name, offset, size in entries
    ]
