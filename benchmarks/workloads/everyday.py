"""The first things that a new user tries, against h5py and against the array stores."""

import shutil
from functools import partial
from pathlib import Path

import blosc2
import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import tensorstore as ts
import zarr

from benchmarks.data import LIBRARIES, holds, open_unsynced, signal, write_array
from benchmarks.harness import CAN_MEASURE_MEMORY, CORES, peak_memory
from benchmarks.report import Row, against_peers, mebibytes

CHUNK = (16, 128, 128)
BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
BLOSC = {"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "typesize": 4, "blocksize": 0}
# The keywords for hyperslab, the codecs for Zarr, and the parameters for python-blosc2.
CODECS = {
    "plain": ({}, [BYTES], {"clevel": 0}),
    "Blosc LZ4": (
        {"compression": hdf5plugin.Blosc("lz4", 5)},
        [BYTES, {"name": "blosc", "configuration": BLOSC}],
        {"codec": blosc2.Codec.LZ4, "clevel": 5},
    ),
    "zstd": (
        {"compression": "zstd", "compression_opts": 3},
        [BYTES, {"name": "zstd", "configuration": {"level": 3, "checksum": False}}],
        {"codec": blosc2.Codec.ZSTD, "clevel": 2, "filters": [blosc2.Filter.NOFILTER]},
    ),
}
READS = {"all": np.s_[:], "one map": np.s_[37], "one series": np.s_[:, 70, 200]}


def stack(maps):
    return signal((maps, 512, 512))


def strings(count):
    return np.array([f"sample {number} of the run" for number in range(count)], h5py.string_dtype())


def assign(library, path, value):
    with open_unsynced(library, path, "r+") as file:
        file["x"][...] = value


def fill(path, shape, value, **options):
    with hs.File(path, "w", sync=False) as file:
        file.create_dataset("x", shape, "f4", **options)[...] = value


def read_index(library, path, index):
    with library.File(path, "r") as file:
        yield file["x"][index]


def tensorstore_of(path, **options):
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}
    return ts.open(spec | options | {"context": {"file_io_sync": False}}).result()


def write_tensorstore(path, array, codecs):
    grid = {"name": "regular", "configuration": {"chunk_shape": list(CHUNK)}}
    metadata = {"shape": list(array.shape), "data_type": "float32", "chunk_grid": grid, "codecs": codecs}
    store = tensorstore_of(path, metadata=metadata, create=True)
    store.write(array, can_reference_source_data_indefinitely=True).result()


def read_tensorstore(path, index):
    yield tensorstore_of(path)[index].read().result()


def read_zarrs(path, index):
    with zarr.config.set({"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"}):
        yield zarr.open_array(path, mode="r")[index]


def read_blosc2(path, index):
    yield blosc2.open(str(path), mode="r", dparams={"nthreads": CORES})[index]


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def write_named(name, path, array):
    write_array(LIBRARIES[name], path, array)


def assign_named(name, path, array):
    assign(LIBRARIES[name], path, array)


def read_named(name, path, index):
    return read_index(LIBRARIES[name], path, index)


def compare(bench, workload, jobs, targets, before=lambda name: None):
    """Times each job, and gives the memory that ours and the first peer's need in a new process."""
    yield from against_peers(workload, bench.best_times(jobs, before), targets)
    yield from memory_of(workload, jobs, targets, before)


def memory_of(workload, jobs, targets, before=lambda name: None):
    if CAN_MEASURE_MEMORY:
        peer = next(iter(targets))
        peaks = {name: (before(name), peak_memory(jobs[name]))[1] for name in ("hyperslab", peer)}
        yield Row(f"{workload}: memory", peaks["hyperslab"], peer, peaks[peer], None, mebibytes)


def require(is_right, workload):
    if not is_right:
        raise AssertionError(f"{workload}: the values are wrong")


def against_h5py(bench, folder, array):
    paths = {name: folder / f"{name}.h5" for name in LIBRARIES}
    size = f"{array.nbytes >> 20} MiB"
    for workload, job, value, target, before in [
        (f'`f["x"] = array`, {size}, new file', write_named, array, 1, lambda name: remove(paths[name])),
        ("The same over an existing file", write_named, array + 1, 0.9, lambda name: None),
        ("`ds[...] = array`, contiguous", assign_named, array + 2, 0.6, lambda name: None),
    ]:
        if bench.wants(workload):
            jobs = {name: partial(job, name, path, value) for name, path in paths.items()}
            for name in (name for name, path in paths.items() if not path.exists()):
                write_named(name, paths[name], array)
            yield from compare(bench, workload, jobs, {"h5py": target}, before)
            require(all(holds(path, value) for path in paths.values()), workload)


def scalars(bench, folder, array):
    path = folder / "filled.h5"
    for label, options in {"contiguous": {}, "chunked": {"chunks": CHUNK}}.items():
        if bench.wants(workload := f"`ds[...] = 3`, {label}"):
            values = {"our array": array, "hyperslab": 3}
            jobs = {name: partial(fill, path, array.shape, it, **options) for name, it in values.items()}
            yield from compare(bench, workload, jobs, {"our array": 1}, lambda _: remove(path))
            jobs["hyperslab"]()
            require(holds(path, np.broadcast_to(3, array.shape)), workload)


def texts(bench, folder):
    values = strings(bench.size(1_000_000, 10_000))
    paths = {name: folder / f"strings-{name}.h5" for name in LIBRARIES}
    if bench.wants(workload := f"Write {len(values):,} strings"):
        jobs = {name: partial(write_named, name, path, values) for name, path in paths.items()}
        yield from compare(bench, workload, jobs, {"h5py": 3}, lambda name: remove(paths[name]))
        require(all(holds(path, values.astype("S").astype("O")) for path in paths.values()), workload)
        readers = {name: partial(read_named, name, paths["h5py"], ...) for name in LIBRARIES}
        workload = f"Read {len(values):,} strings"
        yield from bench.reads(workload, readers, {"h5py": 3}, summarise=lambda read: next(read).tolist())
        yield from memory_of(workload, readers, {"h5py": 3})


def write_chunks(path, array, options):
    write_array(hs, path, array, chunks=CHUNK, **options)


def against_stores(bench, folder, array, codec):
    options, codecs, parameters = CODECS[codec]
    paths = {"hyperslab": folder / "chunks.h5", "tensorstore": folder / "chunks.zarr"}
    jobs = {
        "hyperslab": partial(write_chunks, paths["hyperslab"], array, options),
        "tensorstore": partial(write_tensorstore, paths["tensorstore"], array, codecs),
    }
    yield from compare(
        bench, f"Write chunks, {codec}", jobs, {"tensorstore": 1.2}, lambda it: remove(paths[it])
    )
    require(holds(paths["hyperslab"], array), codec)
    packed = folder / "chunks.b2nd"
    blosc2.asarray(array, chunks=CHUNK, urlpath=str(packed), mode="w", cparams=parameters)
    for label, index in READS.items():
        readers = {
            "hyperslab": partial(read_named, "hyperslab", paths["hyperslab"], index),
            "Zarr: tensorstore": partial(read_tensorstore, paths["tensorstore"], index),
            "Zarr: zarrs": partial(read_zarrs, paths["tensorstore"], index),
            "python-blosc2": partial(read_blosc2, packed, index),
        }
        workload = f"Read {codec}, {label}"
        yield from bench.reads(workload, readers, {"Zarr": 1.2, "python-blosc2": None})
        yield from memory_of(workload, readers, {"Zarr: tensorstore": None})


def run(bench):
    array = stack(bench.size(256, 48))
    with bench.scratch() as name:
        folder = Path(name)
        yield from against_h5py(bench, folder, array)
        yield from scalars(bench, folder, array)
        yield from texts(bench, folder)
        for codec in filter(bench.wants, CODECS):
            yield from against_stores(bench, folder, array, codec)
