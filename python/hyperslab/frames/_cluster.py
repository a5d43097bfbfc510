"""Runs parts on the workers of a Dask cluster."""

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from .._core.dataset import Dataset
from .._core.views import View
from ._part import Origin, Part, Reader

if TYPE_CHECKING:
    from distributed import Client, Future

# How many parts wait or run for each of the cluster's threads.
_AHEAD = 2
_T = TypeVar("_T")


def run(
    client: "Client", job: Callable[[Part, Reader], _T], parts: Iterator[Part]
) -> Generator[tuple[Part, _T]]:
    """Each part with its result, in order. Only a few results wait at any time."""
    import cloudpickle

    # The job is the result of a task, not scattered data, so that it outlives any workers. Jobs and parts
    # travel as bytes, so that the scheduler neither imports hyperslab nor opens the file.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, cloudpickle.dumps(job), pure=False)
    pending: deque[tuple[Part, Future[_T]]] = deque()
    try:
        for part in parts:
            if not isinstance(part.array, Dataset | View):
                raise TypeError(f"Workers need a hyperslab dataset to open, not {type(part.array).__name__}")
            # What workers need of its master file is in the screen.
            sent = pickle.dumps(replace(part, origin=Origin()))
            pending.append((part, client.submit(_work_on_frames, shared, sent, pure=False)))
            while len(pending) > _AHEAD * max(1, sum(client.nthreads().values())):
                yield _finish(pending)
        while pending:
            yield _finish(pending)
    finally:
        client.cancel([shared, *(future for _, future in pending)])


def _finish(pending: "deque[tuple[Part, Future[_T]]]") -> tuple[Part, _T]:
    result = pending[0][1].result()
    return pending.popleft()[0], result


def _work_on_frames(job: Callable[[Part, Reader], _T], part: bytes) -> _T:
    opened = pickle.loads(part)
    # Otherwise a failure's traceback would keep the file open, and locked against writers.
    with Dataset._of(opened.array._node).file:
        return job(opened, Reader())
