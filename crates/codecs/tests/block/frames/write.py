"""Writes, with python-blosc2, the frames that frames.rs reads."""

from pathlib import Path

import blosc2
import numpy as np
from blosc2 import Codec, Filter


def save(name, container):
    (Path(__file__).parent / f"{name}.b2frame").write_bytes(container.to_cframe())


def ramp(count):
    return np.arange(count, dtype="<u4") // 5


def flat(data, chunk=1024, **cparams):
    cparams = {"typesize": 4, "blocksize": 512, "nthreads": 1, **cparams}
    return blosc2.SChunk(chunksize=chunk, data=data.tobytes(), cparams=cparams)


def filtered(*filters):
    return flat(ramp(600), codec=Codec.BLOSCLZ, filters=filters, filters_meta=[0] * len(filters))


save("bitshuffle", filtered(Filter.BITSHUFFLE))
save("delta", filtered(Filter.DELTA, Filter.SHUFFLE))
save("bytedelta", filtered(Filter.SHUFFLE, Filter.BYTEDELTA))
save("dictionary", flat(ramp(8192), chunk=32768, blocksize=4096, codec=Codec.ZSTD, use_dict=True))
save("aligned", blosc2.asarray(ramp(600).reshape(20, 30), chunks=(12, 16), blocks=(6, 8)))
save("ragged", blosc2.asarray(ramp(600).reshape(20, 30), chunks=(11, 17), blocks=(6, 8)))
save("nans", blosc2.nans((20, 30), "<f4", chunks=(12, 16), blocks=(6, 8)))
save("sevens", blosc2.full((20, 30), 7, "<u4", chunks=(12, 16), blocks=(6, 8)))
save("zeros", flat(np.zeros(600, "<u4")))
