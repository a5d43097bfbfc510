"""Runs tasks on any of Dask's schedulers, and hands each parcel to the calling thread as it is made."""

import time
import uuid
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import dask
from dask.callbacks import Callback
from dask.core import flatten

from .parcels import Parcel

# The key of a block, and what makes its parcel.
Task = tuple[Hashable, Callable[[object], Parcel]]
_Graph = Mapping[Any, object]
_Receiver = Callable[[Parcel], None]
# Processes may die this often in a row without a parcel.
_MOST_DEATHS = 3
# How many parcels may wait to be written, for each thread of a cluster.
_AHEAD = 2
_PAUSE = 0.005
_sent: WeakKeyDictionary[object, set[Any]] = WeakKeyDictionary()


class Scheduler:
    """The one that `compute` would use for these arrays."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self._get = dask.base.get_scheduler(collections=arrays)  # type: ignore[no-untyped-call]
        self.is_in_process = self._get in (dask.threaded.get, dask.local.get_sync)

    def run(self, arrays: Sequence[Any], tasks: Sequence[Task], receive: _Receiver) -> None:
        # Together, so that they share their common parts. The tasks come after, and are fused with nothing.
        graph = dask.highlevelgraph.HighLevelGraph.merge(*(array.__dask_graph__() for array in arrays))
        keys = [key for array in arrays for key in flatten(array.__dask_keys__())]  # type: ignore[no-untyped-call]
        blocks = dict(arrays[0].__dask_optimize__(graph, keys))
        client = getattr(self._get, "__self__", None)
        if hasattr(client, "scheduler_info"):
            _on_cluster(client, blocks, tasks, receive)
        else:
            _locally(self._get, blocks, tasks, receive)


def _named(tasks: Sequence[Task]) -> dict[tuple[str, int], Task]:
    name = f"hyperslab-store-{uuid.uuid4().hex}"
    return {(name, number): task for number, task in enumerate(tasks)}


def _locally(get: Callable[..., Any], blocks: _Graph, tasks: Sequence[Task], receive: _Receiver) -> None:
    left = {key: (pack, block) for key, (block, pack) in _named(tasks).items()}

    def after_task(key: Any, result: object, *_: object) -> None:
        if isinstance(result, Parcel) and result.data is not None:
            receive(result)
            left.pop(key, None)

    # The scheduler starts no task while it runs this, which bounds the parcels that wait.
    callbacks = [*Callback.active, (None, None, None, after_task, None)]
    deaths = 0
    while True:
        before = len(left)
        try:
            # A scheduler that has no callbacks leaves all of the writing to here.
            for parcel in get({**blocks, **left}, list(left), callbacks=callbacks, chunksize=1):
                receive(parcel)
            return
        except BrokenProcessPool:
            deaths = deaths + 1 if len(left) == before else 1
            if deaths == _MOST_DEATHS:
                raise


def _on_cluster(client: Any, blocks: _Graph, tasks: Sequence[Task], receive: _Receiver) -> None:
    import cloudpickle
    from distributed import as_completed

    packing = {key: (partial(_when_room, key, pack), block) for key, (block, pack) in _named(tasks).items()}
    try:
        futures = client.get({**blocks, **packing}, list(packing), sync=False)
    except RuntimeError:
        # Dask hides why it cannot pickle a source, such as the file that is being written.
        cloudpickle.dumps(blocks)
        raise
    try:
        # Each result is fetched by itself: waiting for one that was lost must not hold up the others.
        for future, parcel in as_completed(futures, loop=client.loop, with_results=True):
            receive(parcel if isinstance(parcel, Parcel) else future.result())
            future.release()
    except BaseException:
        client.cancel(futures)
        raise


def _when_room(key: tuple[str, int], pack: Callable[[object], Parcel], block: object) -> Parcel:
    """Keeps a worker from running ahead of the writing. It forgets a task once its parcel is written."""
    from distributed import get_worker

    worker = get_worker()
    sent = _sent.setdefault(worker, set())
    while True:
        sent.difference_update([other for other in sent.copy() if other not in worker.state.tasks])
        if sum(other[0] == key[0] and other != key for other in sent.copy()) < _AHEAD * worker.state.nthreads:
            sent.add(key)
            return pack(block)
        time.sleep(_PAUSE)
