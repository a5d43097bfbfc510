"""Reading from HTTP and S3 servers that take 20 ms over each request."""

import multiprocessing
import os
from contextlib import contextmanager
from functools import partial

import fsspec
import h5py
import hyperslab as hs
import numpy as np

from benchmarks import limits
from benchmarks.data import GZIP, signal, write_array
from tests.support.servers import AWS_ENVIRONMENT, Server, address

DELAY_SECONDS = 0.02
FRAME = (512, 512)
# The loopback interface is so fast that large blocks suit h5py best, even for scattered reads.
H5PY_CACHE = {"cache_type": "blockcache", "block_size": 16 << 20}


def serve(folder, pipe):
    with Server(folder, DELAY_SECONDS) as server:
        pipe.send(server.server_port)
        pipe.recv()


@contextmanager
def served(serve, *arguments):
    """The server has a process of its own, or it would compete for the readers' interpreter."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(*arguments, theirs))
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()


def with_hyperslab(url, options, index):
    with hs.File(url, storage_options=options) as file:
        yield file["x"][index]


def with_h5py(url, options, index):
    system, path = fsspec.core.url_to_fs(url, **options)
    with system.open(path, **H5PY_CACHE) as opened, h5py.File(opened) as file:
        yield file["x"][index]


def run(bench):
    os.environ.update(AWS_ENVIRONMENT)
    frames = bench.size(256, 32)
    path = bench.data(
        "remote", lambda path: write_array(h5py, path, signal((frames, *FRAME)), chunks=(1, 256, 256), **GZIP)
    )
    # An index, the share of the chunks that it touches, and the share of the values that it gives.
    reads = {
        f"all of {frames} MiB": (np.s_[:], 1, 1),
        "every eighth frame": (np.s_[::8], 1 / 8, 1 / 8),
        "one pixel's series": (np.s_[:, 9, 9], 1 / 4, 0),
    }
    round_trips = limits.Limit("two round trips", 2 * DELAY_SECONDS)
    chunks, result = limits.read(path) + limits.decode(path), limits.new_pages(frames << 20)
    with served(serve, path.parent) as port:
        for scheme in ("http", "s3"):
            url, options = address(port, scheme, path.name)
            for label, (index, touched, given) in reads.items():
                readers = {
                    "hyperslab": partial(with_hyperslab, url, options, index),
                    "h5py: 16 MiB blocks": partial(with_h5py, url, options, index),
                }
                limit = round_trips + touched * chunks + given * result
                workload = f"{scheme.upper()} at 20 ms, gzip: {label}"
                yield from bench.reads(workload, readers, {"h5py": 5}, limit=limit)
