"""Each frame times a sparse matrix."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _native
from .._args.types import Array, Shape
from ._invalid import Invalid
from ._masking import Rules
from ._part import Part, Reader
from ._run import Output, ProgressOption, run, split
from ._stack import StackLike, as_stack
from ._types import ArrayTarget, Cluster

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

_MOST_BINS = 2**32 - 1


class _Matrix:
    """A matrix in compressed sparse column form, laid out for the kernels of each process that has it."""

    def __init__(self, bins: int, starts: Array, rows: Array, weights: Array) -> None:
        self.bins, self.dtype, self._arguments = bins, weights.dtype, (bins, starts, rows, weights)
        starts, rows = np.ascontiguousarray(starts, np.uint64), np.ascontiguousarray(rows, np.uint32)
        self._projection = _native.Projection(bins, starts, rows, weights, None)

    def __reduce__(self) -> tuple[object, ...]:
        return _Matrix, self._arguments

    def multiply(self, whole: Part, read: Reader) -> Array:
        results, done = np.empty((len(whole), 1, self.bins), self.dtype), 0
        for part in split(whole, 0):
            self._projection.apply(read(part), part.screens(), results[done : done + len(part)])
            done += len(part)
        return results[:, 0]


class Projector:
    """A matrix, prepared once, to apply to the frames of any number of stacks.

    `matrix` has a row for each result and a column for each pixel in C order. It is a SciPy sparse matrix or
    an array; an array may also have the shape (results, *frame_shape). `dtype` is that of the products and
    of the results: "float32" is faster, and good to about seven digits.
    """

    def __init__(self, matrix: "ArrayLike | sparray | spmatrix", *, dtype: DTypeLike = np.float64) -> None:
        dtype = np.dtype(dtype)
        if dtype not in (np.float32, np.float64):
            raise TypeError(f"dtype must be float32 or float64, not {dtype}")
        is_sparse = hasattr(matrix, "tocsc")
        values: sparray = matrix if is_sparse else np.asarray(matrix)
        self._shape: Shape = tuple(values.shape)
        if values.dtype.kind not in "biuf":
            raise TypeError(f"The matrix must hold real numbers, not {values.dtype}")
        if len(self._shape) < 2 or self._shape[0] > _MOST_BINS:
            raise ValueError(f"Expected a matrix of shape (results, pixels), not {self._shape}")
        if is_sparse:
            columns = values.tocsc(copy=True)
            starts, rows, weights = columns.indptr, columns.indices, columns.data
        else:
            flat = values.reshape(len(values), math.prod(self._shape[1:]))
            pixels, rows = np.nonzero(flat.T)
            starts, weights = np.searchsorted(pixels, np.arange(flat.shape[1] + 1)), flat[rows, pixels]
        self._matrix = _Matrix(self._shape[0], starts, rows, np.ascontiguousarray(weights, dtype))

    def __call__(
        self,
        source: StackLike,
        *,
        mask: "ArrayLike | None" = None,
        invalid: Invalid = None,
        raw: bool = False,
        out: ArrayTarget | None = None,
        progress: ProgressOption = None,
        client: Cluster = None,
    ) -> Any:
        """The products, of shape (frames, results).

        What the source's file masks or declares invalid counts as zero, unless `raw`. So do the pixels where
        `mask` is not zero. `invalid` adds a value or a range (least, greatest), and any that is not finite.
        """
        with as_stack(source) as stack:
            pixels = math.prod(stack.frame_shape)
            if self._shape[1:] not in (stack.frame_shape, (pixels,)):
                hint = "; pass its transpose" if self._shape[0] == pixels else ""
                raise ValueError(
                    f"A matrix of shape {self._shape} does not fit frames of shape {stack.frame_shape}, "
                    f"which need a column for each of {pixels} pixels{hint}"
                )
            parts = stack._checked(Rules.from_keywords(raw, mask, invalid, stack.frame_shape))
            matrix = self._matrix
            output = Output(stack, (matrix.bins,), matrix.dtype, out)
            run(parts, matrix.multiply, output.write, matrix.bins * matrix.dtype.itemsize, progress, client)
            return output.target


def project(
    source: StackLike,
    matrix: "ArrayLike | sparray | spmatrix",
    *,
    dtype: DTypeLike = np.float64,
    mask: "ArrayLike | None" = None,
    invalid: Invalid = None,
    raw: bool = False,
    out: ArrayTarget | None = None,
    progress: ProgressOption = None,
    client: Cluster = None,
) -> Any:
    """`matrix @ frame.ravel()` for each frame, as an array of shape (frames, results). See `Projector`."""
    return Projector(matrix, dtype=dtype)(
        source, mask=mask, invalid=invalid, raw=raw, out=out, progress=progress, client=client
    )
