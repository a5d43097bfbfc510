"""Seeds for the targets of the filters, in the layout that targets/filters/mod.rs describes.

Usage: python fuzz/seeds/filters.py CORPUS_FOLDER
"""

import hashlib
import io
import itertools
import struct
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import hyperslab
import numpy as np

ROOT = Path(__file__).parents[2]
DECODE, ENCODE, ENCODE_FROM_OPTIONS = 0, 1, 129
#: Each filter's target, and its place in that target's list.
TARGETS = {
    2: ("blosc", 1),
    3: ("lz", 3),
    4: ("szip", 0),
    5: ("nbit", 0),
    6: ("scale_offset", 0),
    305: ("lz", 1),
    32000: ("lz", 0),
    32001: ("blosc", 0),
    32004: ("lz", 2),
    32008: ("bitshuffle", 0),
    32026: ("blosc2", 0),
}
#: A filter, its parameters, a stored chunk, and the data in it.
Chunk = tuple[int, tuple[int, ...], bytes, bytes]


def save(corpus: Path, filter_id: int, task: int, size: int, params: tuple[int, ...], body: bytes) -> None:
    target, place = TARGETS[filter_id]
    seed = bytes([place, task, *size.to_bytes(3, "little"), len(params)])
    seed += struct.pack(f"<{len(params)}I", *params) + body
    (corpus / target).mkdir(parents=True, exist_ok=True)
    (corpus / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def arrays() -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    yield rng.poisson(0.1, 700).astype("u1")
    yield rng.poisson(3, (13, 21)).astype(">i2")
    yield (np.arange(280, dtype="<u4") // 5).reshape(5, 7, 8)
    yield np.round(rng.normal(size=(9, 15)), 1).astype("<f4")
    yield np.linspace(0, 1, 137).astype(">f8")


def settings(data: np.ndarray) -> Iterator[dict[str, Any]]:
    yield from [{"shuffle": True}, {"fletcher32": True}, {"compression": "lzf"}]
    yield from [{"scaleoffset": 2 if data.dtype.kind == "f" else 0, "fillvalue": fill} for fill in (0, 3)]
    for options in [("nn", 8), ("ec", 32), ("nn", 6)]:
        yield {"compression": "szip", "compression_opts": options}
    yield from [hdf5plugin.LZ4(nbytes=size) for size in (0, 200)]
    for name, elements in itertools.product(["none", "lz4", "zstd"], [0, 64]):
        yield hdf5plugin.Bitshuffle(nelems=elements, cname=name)
    for name, shuffle in itertools.product(["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"], range(3)):
        yield hdf5plugin.Blosc(cname=name, shuffle=shuffle)
        if name != "snappy":
            yield hdf5plugin.Blosc2(cname=name, filters=shuffle)
    yield hdf5plugin.Blosc2(filters=hdf5plugin.Blosc2.DELTA)
    yield {"compression": 32026, "compression_opts": (0, 256, 0, 0, 5, 1, 1)}


def first_chunks(source: Any) -> Iterator[Chunk]:
    with h5py.File(source) as file:
        for dataset in file.values():
            filter_id, _, params, _ = dataset.id.get_create_plist().get_filter(0)
            stored = dataset.id.read_direct_chunk((0,) * dataset.ndim)[1]
            yield filter_id, params, stored, dataset[...].tobytes()


def written_by(library: Any) -> Iterator[Chunk]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "seeds.h5"
        with library.File(path, "w") as file:
            cases = ((data, keywords) for data in arrays() for keywords in settings(data))
            for number, (data, keywords) in enumerate(cases):
                file.create_dataset(str(number), data=data, chunks=data.shape, **keywords)
        yield from first_chunks(path)


def nbit_chunks() -> Iterator[Chunk]:
    def number(base: Any, precision: int, offset: int) -> Any:
        datatype = base.copy()
        datatype.set_precision(precision)
        datatype.set_offset(offset)
        return datatype

    short, long = number(h5py.h5t.STD_U16LE, 10, 3), number(h5py.h5t.STD_I64BE, 59, 2)
    record = h5py.h5t.create(h5py.h5t.COMPOUND, 24)
    record.insert(b"pair", 0, h5py.h5t.array_create(short, (2,)))
    record.insert(b"text", 5, h5py.h5t.py_create("S3"))
    record.insert(b"long", 16, long)
    source = io.BytesIO()
    with h5py.File(source, "w") as file:
        for name, datatype in enumerate([short, long, record, h5py.h5t.array_create(record, (2,))]):
            creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            creation.set_chunk((9,))
            creation.set_filter(h5py.h5z.FILTER_NBIT)
            dataset = h5py.h5d.create(file.id, b"%d" % name, datatype, h5py.h5s.create_simple((9,)), creation)
            raw = np.resize(np.array([24, 8], "u1"), 9 * datatype.get_size())
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, raw, datatype)
    yield from first_chunks(source)


def main(corpus: Path) -> None:
    for filter_id, params, stored, data in [*written_by(h5py), *written_by(hyperslab), *nbit_chunks()]:
        save(corpus, filter_id, DECODE, len(data), params, stored)
        save(corpus, filter_id, ENCODE, 0, params, data)
    for frame in (ROOT / "crates/codecs/tests/block/frames").glob("*.b2frame"):
        save(corpus, 32026, DECODE, 1 << 15, (), frame.read_bytes())
    options = {4: (32, 8), 5: (), 6: (2, 0), 305: (), 32001: (), 32008: (0, 2), 32026: ()}
    for (filter_id, given), (number, data) in itertools.product(options.items(), enumerate(arrays())):
        save(corpus, filter_id, ENCODE_FROM_OPTIONS + 4 * number, 0, given, data.tobytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
