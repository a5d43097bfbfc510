"""The arrays of low-level transfers, which libhdf5 takes as plain memory."""

import math

import numpy as np
from hyperslab._args.types import Array, Shape

from .h5t import TypeID


def as_elements(array: Array, mtype: TypeID | None, shape: Shape) -> Array:
    """A view of the start of the array's memory, as `shape` elements of `mtype` or else of its own type."""
    if not isinstance(array, np.ndarray) or not array.flags.c_contiguous:
        raise TypeError("Array must be C-contiguous")
    flat = array.reshape(-1)
    if mtype is not None:
        dtype = mtype._exact
        shape += dtype.shape
        if not (array.dtype.hasobject or dtype.hasobject):
            flat = np.frombuffer(flat.view(np.uint8), dtype.base, array.nbytes // dtype.base.itemsize)
    if flat.size < math.prod(shape):
        raise ValueError(
            f"An array of {array.nbytes} bytes is too small for {shape} elements of {flat.dtype}"
        )
    return flat[: math.prod(shape)].reshape(shape)
