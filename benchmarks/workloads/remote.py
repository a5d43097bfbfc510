"""Reading from HTTP and S3 servers that take 20 ms over each request."""

import multiprocessing
import os
from contextlib import contextmanager
from functools import partial

import fsspec
import h5py
import hyperslab as hs
import numpy as np

from benchmarks.data import GZIP, signal, write_array
from tests.support.servers import AWS_ENVIRONMENT, Server, address

DELAY_SECONDS = 0.02
FRAME = (512, 512)
# h5py gets the better of fsspec's default cache and one that suits scattered reads.
CACHES = {"h5py": {}, "h5py: 256 KiB blocks": {"cache_type": "blockcache", "block_size": 256 << 10}}


def serve(folder, pipe):
    with Server(folder, DELAY_SECONDS) as server:
        pipe.send(server.server_port)
        pipe.recv()


@contextmanager
def served(folder):
    """The server has a process of its own, or it would compete for the readers' interpreter."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(folder, theirs))
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()


def with_hyperslab(url, options, index):
    with hs.File(url, storage_options=options) as file:
        yield file["x"][index]


def with_h5py(url, options, index, cache):
    system, path = fsspec.core.url_to_fs(url, **options)
    with system.open(path, **cache) as opened, h5py.File(opened) as file:
        yield file["x"][index]


def run(bench):
    os.environ.update(AWS_ENVIRONMENT)
    frames = bench.size(256, 32)
    path = bench.data(
        "remote", lambda path: write_array(h5py, path, signal((frames, *FRAME)), chunks=(1, 256, 256), **GZIP)
    )
    indexes = {
        f"all of {frames} MiB": np.s_[:],
        "every eighth frame": np.s_[::8],
        "one pixel's series": np.s_[:, 9, 9],
    }
    with served(path.parent) as port:
        for scheme in ("http", "s3"):
            url, options = address(port, scheme, path.name)
            for label, index in indexes.items():
                readers = {"hyperslab": partial(with_hyperslab, url, options, index)}
                readers |= {
                    name: partial(with_h5py, url, options, index, cache) for name, cache in CACHES.items()
                }
                yield from bench.reads(f"{scheme.upper()} at 20 ms, gzip: {label}", readers, {"h5py": 5})
