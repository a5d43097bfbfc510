"""Seeded arrays, and small files made of them."""

import io
import math
from contextlib import contextmanager

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np

_WORDS = ["", "a", "two words", "naïve", "日本語", "long " * 60]


def ramp(shape, dtype="i4"):
    """Distinct values that compress well."""
    return np.arange(math.prod(np.atleast_1d(shape))).reshape(shape).astype(dtype)


def counts(shape, dtype="i4", seed=0):
    """Small random numbers, which compress a little."""
    return np.random.default_rng(seed).integers(0, 16, shape).astype(dtype)


def noise(shape, dtype="u1", seed=0):
    """Random bits, which do not compress."""
    size = math.prod(np.atleast_1d(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(seed).bytes(size), dtype).reshape(shape).copy()


def values(shape, dtype, seed=0):
    """Random values of any type that h5py can store."""
    rng = np.random.default_rng(seed)
    array = np.zeros(shape, dtype)
    _fill(array, rng)
    return array


def _fill(array, rng):
    dtype = array.dtype
    if dtype.names is not None:
        for name in dtype.names:
            _fill(array[name], rng)
    elif dtype.kind == "O":
        base = h5py.check_vlen_dtype(dtype)
        for index in np.ndindex(array.shape):
            array[index] = _variable_length_value(base, rng)
    elif members := h5py.check_enum_dtype(dtype):
        array[...] = rng.choice(list(members.values()), array.shape)
    elif dtype.kind == "b":
        array[...] = rng.random(array.shape) < 0.5
    elif dtype.kind == "S":
        array[...] = rng.choice([b"", b"x", b"a b ", b"0123456789abcdef"], array.shape)
    elif dtype.kind in "fc":
        numbers = [0.0, -0.0, np.nan, np.inf, -np.inf, *rng.normal(0, 100, 20)]
        array.real = rng.choice(numbers, array.shape)
        if dtype.kind == "c":
            array.imag = rng.choice(numbers, array.shape)
    else:
        array[...] = np.frombuffer(rng.bytes(array.nbytes), dtype).reshape(array.shape)


def _variable_length_value(base, rng):
    word = _WORDS[rng.integers(len(_WORDS))]
    if base is str:
        return word
    if base is bytes:
        return word.encode("ascii", "replace")
    return values(rng.integers(1, 5), base, rng)


def store(group, name, array, dtype=None, **options):
    """Writes an array whole. `dtype` may be an array type, whose axes then end the array's shape."""
    dtype = array.dtype if dtype is None else dtype
    dataset = group.create_dataset(name, array.shape[: array.ndim - dtype.ndim], dtype, **options)
    if dtype.ndim == 0 and isinstance(dataset, h5py.Dataset):
        dataset.write_direct(array)  # Assignment in h5py guesses wrongly at the shape of some ragged arrays.
    else:
        dataset[...] = array
    return dataset


@contextmanager
def written_by_h5py(path, array, libver="earliest", **options):
    """Gives hyperslab's handle on a dataset "x" that h5py has written."""
    with h5py.File(path, "w", libver=libver) as file:
        file.create_dataset("x", data=array, **options)
    with hs.File(path, "r") as file:
        yield file["x"]


def read_with(library, source, name="x"):
    with library.File(source, "r") as file:
        return file[name][()]


def populate(file):
    """Fills a file with one of nearly everything, through either library."""
    library = h5py if isinstance(file, h5py.File) else hs
    file.attrs["title"] = "naïve"
    file.attrs["numbers"] = ramp((2, 3), ">f4")
    file.attrs["nothing"] = library.Empty("i2")
    file["scalar"] = 2.5
    file["plain"] = ramp((6, 5))
    file.create_dataset("packed", data=ramp((20, 12)), chunks=(6, 5), compression="gzip", shuffle=True)
    file.create_dataset("log", data=ramp(30, "f8"), chunks=(8,), maxshape=(None,), fletcher32=True)
    file.create_dataset("sparse", (9, 9), "u2", chunks=(3, 3), maxshape=(None, None), fillvalue=7)[4, 4] = 1
    file.create_dataset("words", data=_WORDS, dtype=library.string_dtype())
    file["type"] = np.dtype([("id", ">u2"), ("position", "f4", (2,)), ("tag", "S3")])
    file.create_dataset("records", data=values(4, file["type"].dtype), dtype=file["type"])
    crowd = file.create_group("outer/crowd")
    for number in range(10):
        crowd[f"link{number}"] = file["plain"]
        crowd.attrs[f"attribute{number}"] = number
    file["soft"] = library.SoftLink("/outer/crowd")
    file["outer"].attrs["target"] = file["log"].ref
    file["axis"] = ramp(6, "f4")
    file["axis"].make_scale("distance")
    file["plain"].dims[0].attach_scale(file["axis"])


def sample_image(libver):
    """The bytes of a populated file, as h5py writes it."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver=libver) as file:
        populate(file)
    return buffer.getvalue()


def _plugin_filters():
    yield "bzip2", hdf5plugin.BZip2()
    yield "bzip2-1", hdf5plugin.BZip2(1)
    yield "lz4", hdf5plugin.LZ4()
    yield "lz4-blocks", hdf5plugin.LZ4(nbytes=1000)
    yield "zstd", hdf5plugin.Zstd()
    yield "zstd-9", hdf5plugin.Zstd(9)
    for codec in ("none", "lz4", "zstd"):
        yield f"bitshuffle-{codec}", hdf5plugin.Bitshuffle(cname=codec)
        yield f"bitshuffle-{codec}-blocks", hdf5plugin.Bitshuffle(64, cname=codec)
    for shuffle in (0, 1, 2):
        for codec in ("blosclz", "lz4", "lz4hc", "zlib", "zstd"):
            yield f"blosc-{codec}-{shuffle}", hdf5plugin.Blosc(codec, 5, shuffle)
            yield f"blosc2-{codec}-{shuffle}", hdf5plugin.Blosc2(codec, 5, shuffle)
    yield "blosc-snappy", hdf5plugin.Blosc("snappy")
    yield "blosc-level0", hdf5plugin.Blosc(clevel=0)
    yield "blosc2-level0", hdf5plugin.Blosc2(clevel=0)
    yield "blosc2-delta", hdf5plugin.Blosc2(filters=hdf5plugin.Blosc2.DELTA)


# Keywords of `create_dataset` for each lossless filter.
FILTERS = {
    "shuffle": {"shuffle": True},
    "fletcher32": {"fletcher32": True},
    "lzf": {"compression": "lzf"},
    **{f"gzip-{level}": {"compression": "gzip", "compression_opts": level} for level in (0, 1, 9)},
    **{
        f"szip-{coding}-{pixels}": {"compression": "szip", "compression_opts": (coding, pixels)}
        for coding, pixels in [("nn", 8), ("nn", 32), ("ec", 16)]
    },
    **{name: dict(options) for name, options in _plugin_filters()},
}
