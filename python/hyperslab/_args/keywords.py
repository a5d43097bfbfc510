"""Checks and completes the arguments that describe a new dataset or attribute."""

import math
import operator
import os
from typing import NamedTuple

import numpy as np

from .._native import Node
from .dtypes import Empty
from .types import UNLIMITED, Array, DType, DTypeLike, External, MaxShape, MaxShapeLike, Shape, ShapeLike
from .values import as_shape, for_dtype, for_new_object, storage_dtype


class Contents(NamedTuple):
    dtype: DType
    # The dtype again, or the named type that it came from.
    stored_type: DType | Node
    shape: Shape | None
    data: Array | None


def resolve_contents(shape: ShapeLike | None, dtype: DTypeLike | None, data: object) -> Contents:
    element = None if dtype is None else storage_dtype(dtype)
    lengths = None if shape is None else as_shape(shape)
    array = None
    if isinstance(data, Empty):
        if lengths is not None:
            raise ValueError("Empty data cannot have a shape")
        element = storage_dtype(data.dtype) if element is None else element
    elif data is not None:
        array, element, own_shape = for_new_object(data, element)
        if lengths is None or (element.shape and lengths == array.shape):
            lengths = own_shape
        elif math.prod(lengths) == math.prod(own_shape):
            array = array.reshape(lengths + element.shape)
        else:
            raise ValueError(f"Shape tuple is incompatible with data: {lengths} for {own_shape}")
    elif element is None:
        if lengths is None:
            raise TypeError("One of data, shape or dtype must be specified")
        element = np.dtype("f4")
    return Contents(element, getattr(dtype, "_node", element), lengths, array)


def refuse_unsupported(keyword: str, value: object) -> None:
    """For h5py's keywords whose effect hyperslab cannot have, unless they ask for nothing."""
    if keyword == "track_times" and value not in (None, False, True):
        raise TypeError(f"track_times must be True, False or None, not {value!r}")
    if value not in (None, False, ""):
        raise ValueError(f"hyperslab does not support {keyword}={value!r}")


def resolve_maxshape(maxshape: MaxShapeLike | None, shape: Shape) -> MaxShape | None:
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


def resolve_chunks(given: ShapeLike, limits: MaxShape) -> Shape:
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


def resolve_fill_value(value: object, dtype: DType) -> Array | None:
    if value is None:
        return None
    array = for_dtype(value, dtype)
    if array.size == 1:
        array = array.reshape(())
    elif array.shape != dtype.shape:
        raise ValueError(f"A fill value is one element, not an array of shape {array.shape}")
    return np.broadcast_to(array, dtype.shape).copy()


def resolve_external(external: External | None) -> list[tuple[bytes, int, int]]:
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
