"""Runs a job over a stack, part by part, here or on a cluster."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from .._args.types import Array, Shape
from .._core.progress import Progress, counter, progress_bar
from .._core.settings import configure
from . import _cluster
from ._part import Part, Reader, boxes
from ._stack import Stack
from ._types import ArrayTarget, Cluster

# A bar or none, or a function. By default a terminal shows a bar.
ProgressOption: TypeAlias = bool | Progress | None
_T = TypeVar("_T")

# The kernels take eight frames at a time.
_BATCH = 8
# Decoded bytes for each thread in one part. Frames that stay compressed take no more memory in a longer part.
_FUSED_BYTES = 1 << 30
_DECODED_BYTES = 8 << 20
# A live reader starts again if a commit gets in its way, so its parts are short.
_LIVE_BYTES = 128 << 20
_RESULT_BYTES = 8 << 20
_MOST_FRAMES = 1 << 15
# A cluster's parts do not depend on its size, so that its results do not either.
_CLUSTER_BYTES = 4 << 30
_CLUSTER_PARTS = 32


def split(part: Part, result_bytes: int) -> Iterator[Part]:
    """Parts that keep all threads busy in bounded memory. `result_bytes` is for each frame."""
    threads = configure()["threads"]
    result_bytes += part.frame_bytes if part.screen.varies else 0
    size = (_LIVE_BYTES if part.is_live else _FUSED_BYTES) if part.is_fused else _DECODED_BYTES
    frames = threads * size // part.frame_bytes
    frames = max(min(frames, _RESULT_BYTES // max(result_bytes, 1), _MOST_FRAMES), 2 * threads)
    return part.split(math.ceil(frames / _BATCH) * _BATCH)


def run(
    wholes: Sequence[Part],
    job: Callable[[Part, Reader], _T],
    collect: Callable[[range, _T], None],
    result_bytes: int,
    progress: ProgressOption,
    client: Cluster,
) -> None:
    """Passes each part's places in the stack and its result to `collect`, in order.

    A cluster's parts are long, so a job must `split` its part before it reads.
    """
    if client is None:
        reader = Reader()
        parts = (part for whole in wholes for part in split(whole, result_bytes))
        results = ((part, job(part, reader)) for part in parts)
    else:
        results = _cluster.run(client, job, _cluster_parts(wholes, result_bytes))
    done = 0
    with closing(results), frame_counter(progress, sum(map(len, wholes))) as advance:
        for part, result in results:
            collect(range(done, done + len(part)), result)
            done += len(part)
            advance(len(part))


def _cluster_parts(wholes: Sequence[Part], result_bytes: int) -> Iterator[Part]:
    total = sum(map(len, wholes))
    for whole in wholes:
        most = min(_CLUSTER_BYTES // whole.frame_bytes, 8 * _RESULT_BYTES // max(result_bytes, 1))
        yield from whole.split(_BATCH * max(1, min(most, total // _CLUSTER_PARTS) // _BATCH))


class Output:
    """Where the results for each frame go."""

    def __init__(
        self, stack: Stack, shape: Shape, dtype: DTypeLike, out: ArrayTarget | None, name: str = "out"
    ) -> None:
        self._scan_shape = stack.scan_shape
        self.target: ArrayTarget = np.empty(stack.scan_shape + shape, dtype) if out is None else out
        check_out(self.target, stack.scan_shape + shape, dtype, name)

    def write(self, places: range, results: Array) -> None:
        for key, rows, box in boxes(self._scan_shape, places):
            self.target[key] = results[rows].reshape(box + results.shape[1:])


def check_out(out: ArrayTarget, shape: Shape, dtype: DTypeLike, name: str = "out") -> None:
    if not hasattr(out, "shape"):
        raise TypeError(f"{name} must be a dataset or an array, not {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"{name} has the shape {out.shape}, and the results have the shape {shape}")
    # A dataset checks the range of its values. An array would wrap them, and both cut fractions.
    rule: Literal["safe", "same_kind"] = "safe" if out.dtype.kind in "iub" else "same_kind"
    is_checked = not isinstance(out, np.ndarray) and np.dtype(dtype).kind != "f"
    if not is_checked and not np.can_cast(dtype, out.dtype, rule):
        raise TypeError(
            f"{name} has the type {out.dtype}, which cannot hold results of type {np.dtype(dtype)}"
        )


@contextmanager
def frame_counter(progress: ProgressOption, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes each further number of frames."""
    if progress is None or (progress and not callable(progress)):
        with progress_bar("{task.completed}/{task.total} frames", always=bool(progress)) as bar:
            yield counter(bar, total)
    else:
        yield counter(progress or None, total)
