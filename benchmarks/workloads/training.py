"""Shuffled samples from automatic chunks, beyond the cache, against chunks that were chosen by hand."""

from functools import partial

import hyperslab as hs
import numpy as np
from scipy.ndimage import uniform_filter

from benchmarks.data import read_indexes, signal, write_array
from benchmarks.report import against_peers, mebibytes

SAMPLES = 2000


def images(count, side):
    """Smooth colours with a little noise, which gzip shrinks about as it does photographs."""
    rng = np.random.default_rng(0)
    smooth = uniform_filter(rng.integers(256, size=(count, side, side, 3), dtype="u1"), (0, 9, 9, 0))
    return smooth + rng.integers(4, size=smooth.shape, dtype="u1")


def beyond_the_cache(path, indexes):
    previous = hs.configure(cache_bytes=4 << 20)
    try:
        yield from read_indexes(hs, path, indexes)
    finally:
        hs.configure(**previous)


def compare(bench, label, data, compression):
    per_mebibyte = max(1, (1 << 20) // data[0].nbytes)
    layouts = {"hyperslab": None, "chunks by hand: 1 sample": 1, "chunks by hand: 1 MiB": per_mebibyte}
    label = f"{label}, {compression}"
    with bench.scratch() as folder:
        paths = {name: f"{folder}/{number}.h5" for number, name in enumerate(layouts)}
        sizes = {}
        for name, samples in layouts.items():
            write_array(
                hs, paths[name], data, chunks=samples and (samples, *data.shape[1:]), compression=compression
            )
            with hs.File(paths[name]) as file:
                sizes[name] = file.id.get_filesize()
        shuffled = np.random.default_rng(0).integers(len(data), size=bench.size(SAMPLES, 100)).tolist()
        readers = {name: partial(beyond_the_cache, path, shuffled) for name, path in paths.items()}
        del readers["chunks by hand: 1 MiB"]
        yield from bench.reads(
            f"{label}: a random sample", readers, {"chunks by hand": 1 / 3}, per=len(shuffled)
        )
        batches = [np.s_[start : start + 1024] for start in range(0, len(data), 1024)]
        readers = {name: partial(beyond_the_cache, path, batches) for name, path in paths.items()}
        yield from bench.reads(f"{label}: all in order", readers, {"chunks by hand": 1 / 1.1})
        yield from against_peers(f"{label}: file size", sizes, {"chunks by hand": 1 / 1.1}, show=mebibytes)


def run(bench):
    count = bench.size(20_000, 2048)
    stacks = {
        "32x32 images": images(count, 32),
        "64x64 images": images(count // 2, 64),
        "Vectors of 768 floats": signal((count * 2, 768)),
    }
    for label, data in stacks.items():
        for compression in ("gzip", "zstd"):
            yield from compare(bench, label, data, compression)
