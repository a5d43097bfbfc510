"""What makes a file slow or large, in plain words, each with its remedy."""

import itertools
import math
from collections.abc import Iterator
from typing import TypedDict

from .._args.types import Shape
from .._core.dataset import Dataset
from .._core.iteration import count_chunks
from .._native import choose_chunks
from .codecs import Codec, codec_of
from .recipes import repack_options
from .reports import byte_count
from .sample import Sample, can_sample
from .trial import Setting, store


class Advice(TypedDict, total=False):
    """A finding of `inspect`. The keys after `repack_options` go with some kinds."""

    path: str
    kind: str
    message: str
    remedy: str
    repack_options: list[str] | None
    gain: float
    chunks: Shape
    rdcc_nbytes: int
    rdcc_nslots: int


# The default of libhdf5 1.x.
_LIBHDF5_CACHE_BYTES = 1 << 20
_LARGEST_ADVISED_CACHE = 1 << 30
_TINY_CHUNK_BYTES = 4 << 10
_FEWEST_TINY_CHUNKS = 100
# Less than this is not worth anyone's attention.
_NOTABLE_BYTES = 64 << 10
_NOTABLE_UNUSED_SHARE = 0.1
_SAMPLE_BYTES = 2 << 20
_TRIAL_BYTES = 1 << 20
_USEFUL_RATIO = 1.05
_USEFUL_SHUFFLE = 1.15
_TEMPTING_RATIO = 2


def about_space(size: int, unused: int | None) -> Iterator[Advice]:
    if unused is not None and unused >= max(_NOTABLE_BYTES, size * _NOTABLE_UNUSED_SHARE):
        message = f"{byte_count(unused)}, {unused / size:.0%} of the file, is not in use."
        yield Advice(kind="dead-space", message=message, remedy="Make a copy without it.", repack_options=[])


def about_chunks(path: str, dataset: Dataset, count: int) -> Iterator[Advice]:
    chunks = dataset.chunks
    if chunks is None or not count:
        return
    size = math.prod(chunks) * dataset.dtype.itemsize
    # libhdf5 reads part of an unfiltered chunk straight from the file.
    if size > _LIBHDF5_CACHE_BYTES and dataset.filter_ids:
        across = count_chunks(dataset.shape[1:], chunks[1:])
        held = max(1, min(across, _LARGEST_ADVISED_CACHE // size))
        cache = Advice(rdcc_nbytes=held * size, rdcc_nslots=_prime_from(max(521, 100 * held)))
        keywords = ", ".join(f"{key}={value}" for key, value in cache.items())
        advice = Advice(
            kind="large-chunks",
            message=f"Chunks of {byte_count(size)} do not fit libhdf5's default cache "
            "(1 MiB; 8 MiB from version 2), so it decodes a whole chunk again for every partial read.",
            remedy=f"In h5py, open the file with {keywords}; or use smaller chunks.",
            repack_options=repack_options(path, dataset._node, chunks=_part_of_a_chunk(dataset)),
        )
        yield advice | cache
    if size < _TINY_CHUNK_BYTES and count >= _FEWEST_TINY_CHUNKS:
        better = choose_chunks(dataset.shape, None, dataset.dtype, None)
        yield Advice(
            kind="tiny-chunks",
            message=f"It has {count:,} chunks of only {byte_count(size)}. Each costs a look-up and a read.",
            remedy="Use larger chunks. `hyperslab tune` fits them to the way it is read.",
            repack_options=repack_options(path, dataset._node, chunks=better),
            chunks=better,
        )


def _prime_from(least: int) -> int:
    return next(n for n in itertools.count(least) if all(n % d for d in range(2, math.isqrt(n) + 1)))


def _part_of_a_chunk(dataset: Dataset) -> Shape:
    """One that fits libhdf5's cache, and suits the reads that the whole does."""
    chunks = tuple(map(min, dataset.chunks or dataset.shape, dataset.shape))
    is_small = math.prod(chunks) * dataset.dtype.itemsize <= _LIBHDF5_CACHE_BYTES
    return chunks if is_small else choose_chunks(chunks, None, dataset.dtype, None)


def about_compression(path: str, dataset: Dataset, stored: int, ratio: float | None) -> Iterator[Advice]:
    if ratio is None or stored < _NOTABLE_BYTES or not can_sample(dataset) or dataset.external:
        return

    def options(*words: str) -> list[str] | None:
        return repack_options(path, dataset._node, others=words)

    codec = codec_of(dataset._node.filters())
    if dataset.compression is None:
        if codec is not None and stored >= _SAMPLE_BYTES:
            plain, packed = _sizes(dataset, Codec(), Codec("gzip", 1, True))
            if plain >= _TEMPTING_RATIO * packed:
                yield Advice(
                    kind="uncompressed",
                    message="It is not compressed. "
                    f"A sample became {plain / packed:.1f} times smaller with gzip.",
                    remedy="Compress it. `hyperslab tune` compares the codecs.",
                    repack_options=options("--compression", "gzip", "--shuffle"),
                    gain=plain / packed,
                )
        return
    if codec is not None and dataset.dtype.itemsize > 1 and not codec.is_shuffled:
        without, with_it = _sizes(dataset, codec, codec._replace(shuffle=True))
        if without >= _USEFUL_SHUFFLE * with_it:
            yield Advice(
                kind="missing-shuffle",
                message=f"It is compressed without a shuffle. "
                f"With one, a sample became {without / with_it:.1f} times smaller.",
                remedy="Write such data with shuffle=True.",
                repack_options=options("--shuffle"),
                gain=without / with_it,
            )
            return
    if ratio < _USEFUL_RATIO:
        yield Advice(
            kind="incompressible",
            message=f"It does not compress (ratio {ratio:.2f}), so the filter only costs time.",
            remedy="Store it plain, or ask `hyperslab tune` for a codec that does better.",
            repack_options=options("--compression", "none"),
        )


def _sizes(dataset: Dataset, *codecs: Codec) -> list[int]:
    """What one sample takes with each codec."""
    chunks = _part_of_a_chunk(dataset)
    stack = Sample(dataset, _SAMPLE_BYTES).stack(chunks, _TRIAL_BYTES)
    return [store(stack, Setting(chunks, codec))[1] for codec in codecs]
