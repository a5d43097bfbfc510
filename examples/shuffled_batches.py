"""Shuffled batches for training, read by worker processes.

Reading rows in a random order would decode a whole chunk for each row. Instead the chunks are shuffled and
dealt into windows, and a worker reads one window and shuffles its rows. So a chunk is decoded once an epoch.

    python examples/shuffled_batches.py FILE DATASET [DATASET ...]
"""

import multiprocessing
import sys
from collections import deque
from concurrent.futures import ProcessPoolExecutor

import hyperslab as hs
import numpy as np

CONTIGUOUS_RUN_ROWS = 256


class Loader:
    """Batches of the same rows of several datasets, which are open read-only.

    The order depends on the seed and the epoch, not on the number of workers. A larger `window_chunks`
    mixes better; at most `workers + 2` windows are held at once.
    """

    def __init__(self, datasets, batch_size, *, workers=2, window_chunks=32, seed=0):
        if len({len(dataset) for dataset in datasets}) != 1:
            raise ValueError("The datasets must have the same number of rows")
        if min(batch_size, workers, window_chunks) < 1:
            raise ValueError("batch_size, workers and window_chunks must be positive")
        self.datasets = datasets
        self.batch_size = batch_size
        self.workers = workers
        self.window_chunks = window_chunks
        self.seed = seed
        # The processes already fill the cores, so each decodes on one thread.
        self.pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), use_one_thread)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.pool.shutdown(cancel_futures=True)

    def epoch(self, number):
        """Yields every row once, in tuples with an array for each dataset. The last batch may be short."""
        rest = None
        for window in self.windows(number):
            if rest is not None:
                window = [np.concatenate(pair) for pair in zip(rest, window, strict=True)]
            end = len(window[0]) - len(window[0]) % self.batch_size
            for start in range(0, end, self.batch_size):
                yield tuple(array[start : start + self.batch_size] for array in window)
            rest = [array[end:] for array in window]
        if rest is not None and len(rest[0]):
            yield tuple(rest)

    def windows(self, epoch):
        random = np.random.default_rng([self.seed, epoch])
        largest = max(self.datasets, key=lambda dataset: dataset.nbytes)
        run = largest.chunks[0] if largest.chunks else CONTIGUOUS_RUN_ROWS
        starts = random.permutation(np.arange(0, len(largest), run))
        pending = deque()
        for first in range(0, len(starts), self.window_chunks):
            rows = (starts[first : first + self.window_chunks, np.newaxis] + np.arange(run)).ravel()
            rows = random.permutation(rows[rows < len(largest)])
            pending.append(self.pool.submit(read_rows, self.datasets, rows))
            if len(pending) > self.workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def use_one_thread():
    hs.configure(threads=1)


def read_rows(datasets, rows):
    """Datasets arrive pickled, as a path and a name. A list of rows may be in any order."""
    return [dataset[rows] for dataset in datasets]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with hs.File(sys.argv[1]) as file, Loader([file[name] for name in sys.argv[2:]], 64) as loader:
        sizes = [len(batch[0]) for batch in loader.epoch(0)]
    print(f"{sum(sizes)} rows in {len(sizes)} batches")
