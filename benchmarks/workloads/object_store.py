"""A paged file against a Zarr store, both on moto's S3 with 30 ms added to each request."""

import os
from functools import cache, partial

import fsspec
import hyperslab as hs
import numpy as np
import zarr
from moto.s3.models import FakeKey

from benchmarks.data import signal
from benchmarks.workloads.everyday import CHUNK, READS, memory_of
from benchmarks.workloads.remote import served, with_hyperslab
from tests.support.object_store import object_store
from tests.support.servers import AWS_ENVIRONMENT, BUCKET, address


def serve(pipe):
    # moto reads all of an object from the disk for each range of it, which no real store does.
    FakeKey.value = FakeKey.value.getter(cache(FakeKey.value.fget))
    with object_store(0.03) as store:
        pipe.send(store.port)
        pipe.recv()


def with_zarr(url, options, index, concurrency):
    with zarr.config.set({"async.concurrency": concurrency}):
        yield zarr.open_array(url, mode="r", zarr_format=3, storage_options=options)[index]


def run(bench):
    os.environ.update(AWS_ENVIRONMENT)
    array = signal((bench.size(128, 48), 512, 512))
    with served(serve) as port:
        (ours, options), (theirs, _) = (address(port, "s3", name) for name in ("x.h5", "x.zarr"))
        options["config_kwargs"]["max_pool_connections"] = 32
        fsspec.filesystem("s3", **options).call_s3("create_bucket", Bucket=BUCKET)
        with hs.File(ours, "w", fs_strategy="page", storage_options=options) as file:
            file.create_dataset("x", data=array, chunks=CHUNK, compression="zstd")
        codec = zarr.codecs.ZstdCodec(level=3)
        zarr.create_array(theirs, data=array, chunks=CHUNK, compressors=codec, storage_options=options)
        for label, index in READS.items():
            readers = {"hyperslab": partial(with_hyperslab, ours, options, index)}
            readers["zarr"] = partial(with_zarr, theirs, options, index, 10)
            readers["zarr: 32 at once"] = partial(with_zarr, theirs, options, index, 32)
            np.testing.assert_array_equal(next(readers["hyperslab"]()), array[index])
            workload = f"S3 at 30 ms, zstd, {array.nbytes >> 20} MiB: {label}"
            yield from bench.reads(workload, readers, {"zarr": 1})
            yield from memory_of(workload, readers, {"zarr": None})
