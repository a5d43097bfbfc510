"""The user's function on each frame."""

from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from .._args.types import Array, DType
from ._part import Part, Reader, boxes
from ._run import ProgressOption, frame_counter, run
from ._stack import Stack, StackLike, as_stack
from ._threads import Function, results_of
from ._types import ArrayTarget, Cluster

# Small results are written several at a time.
_BLOCK_BYTES = 4 << 20
_MOST_UNWRITTEN = 1024


def map(
    function: Function,
    source: StackLike,
    *,
    out: ArrayTarget | None = None,
    progress: ProgressOption = None,
    client: Cluster = None,
) -> Any:
    """A list of `function(frame)` for each frame, computed in threads; or `out`, filled with them.

    The function gets the stored values, and may change or keep its frame. An exception stops the run, with a
    note naming the frame.
    """
    with as_stack(source) as stack:
        parts = stack._checked()
        results: list[object] = []
        writer = None if out is None else _Writer(stack, out)
        keep = results.append if writer is None else writer.add

        def collect(_: range, batch: list[object]) -> None:
            for result in batch:
                keep(result)

        try:
            if client is not None:
                frame_bytes = int(np.prod(stack.frame_shape)) * stack.dtype.itemsize
                run(parts, partial(_map_part, function, stack.dtype), collect, frame_bytes, progress, client)
            else:
                calls = results_of(function, stack.dtype, parts)
                with closing(calls), frame_counter(progress, len(stack)) as advance:
                    for result in calls:
                        keep(result)
                        advance(1)
        finally:
            if writer is not None:
                writer.flush()
        return results if out is None else out


def _map_part(function: Function, dtype: DType, part: Part, _: Reader) -> list[object]:
    return list(results_of(function, dtype, [part]))


def _check_fits(values: Array, out: ArrayTarget) -> None:
    """A dataset refuses integers that it cannot hold, but an array would wrap them. Both cut fractions."""
    if out.dtype.kind in "biu" and values.dtype.kind == "f" and np.any(values != np.trunc(values)):
        raise TypeError(f"Results that are not whole numbers do not fit out, of type {out.dtype}")
    is_cut = out.dtype.kind in "SU" or (values.dtype.kind == "c" and out.dtype.kind in "biuf")
    if is_cut and not np.can_cast(values.dtype, out.dtype):
        raise TypeError(f"Results of type {values.dtype} do not fit out, of type {out.dtype}")
    if isinstance(out, np.ndarray) and out.dtype.kind in "iu" and values.dtype.kind in "iuf" and values.size:
        limits, low, high = np.iinfo(out.dtype), values.min().item(), values.max().item()
        if not limits.min <= low <= high <= limits.max:
            raise OverflowError(f"Results from {low} to {high} do not fit out, of type {out.dtype}")


class _Writer:
    def __init__(self, stack: Stack, out: ArrayTarget) -> None:
        self._scan_shape, self._out = stack.scan_shape, out
        shape = getattr(out, "shape", None)
        if shape is None or shape[: len(self._scan_shape)] != self._scan_shape:
            raise ValueError(f"out must have a shape that starts with {self._scan_shape}, not {shape}")
        self._shape = shape[len(self._scan_shape) :]
        self._unwritten: list[Array] = []
        self._written = 0

    def add(self, value: object) -> None:
        result = np.asarray(value)
        if result.shape != self._shape:
            number = self._written + len(self._unwritten)
            raise ValueError(f"Result {number} has the shape {result.shape}, and out needs {self._shape}")
        if self._unwritten and self._unwritten[0].dtype != result.dtype:
            self.flush()
        self._unwritten.append(result)
        if len(self._unwritten) >= min(_MOST_UNWRITTEN, _BLOCK_BYTES / max(result.nbytes, 1)):
            self.flush()

    def flush(self) -> None:
        results, self._unwritten = self._unwritten, []
        places = range(self._written, self._written + len(results))
        for key, rows, box in boxes(self._scan_shape, places):
            values = np.stack(results[rows]).reshape(box + self._shape)
            _check_fits(values, self._out)
            self._out[key] = values
        self._written = places.stop
