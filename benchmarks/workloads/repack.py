"""Repacking a file, against h5repack and ptrepack. Each runs as a command, so its start counts."""

import compileall
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np

from benchmarks import limits
from benchmarks.data import holds, signal, write_array
from benchmarks.harness import CAN_MEASURE_MEMORY, peak_memory
from benchmarks.report import Row, mebibytes

HYPERSLAB = [sys.executable, "-m", "hyperslab", "repack"]
# The system's, or else the one that scripts/setup installs.
H5REPACK = shutil.which("h5repack") or str(Path(sys.prefix, "oracles", "bin", "h5repack"))
PTREPACK = [sys.executable, "-c", "from tables.scripts.ptrepack import main; main()"]
FRAME = (256, 256)
CACHE_BYTES = 32 << 20
CACHES_ALLOWED = 4
RECHUNKINGS = {
    "to zstd": {"compression": "zstd", "level": 1},
    "frames to time series": {"chunks": (None, 8, 8)},
}


def command(words, source, target):
    subprocess.run([*words, str(source), str(target)], check=True, stdout=subprocess.DEVNULL)


def against_peers(bench):
    size = bench.size(512, 32)
    array = signal(size << 18)
    source = bench.data("repack", partial(write_array, h5py, array=array, chunks=(1 << 18,)))
    # As installing does, and has done for PyTables.
    compileall.compile_dir(Path(hs.__file__).parent, quiet=1)
    start = limits.measure(
        "Python with NumPy", lambda: subprocess.run([sys.executable, "-c", "import numpy"], check=True)
    )
    start += limits.read(source)
    cases = {
        "to gzip and shuffle": (
            4,
            {
                "hyperslab": [*HYPERSLAB, "--compression", "gzip", "--level", "4", "--shuffle"],
                "h5repack": [H5REPACK, "-f", "SHUF", "-f", "GZIP=4"],
                "ptrepack": [*PTREPACK, "--complib=zlib", "--complevel=4", "--shuffle=1"],
            },
            lambda path: start + limits.encode_and_write(path),
        ),
        "compacting only": (
            1,
            {"hyperslab": HYPERSLAB, "h5repack": [H5REPACK], "ptrepack": PTREPACK},
            lambda path: start + limits.write(path.parent, path.stat().st_size),
        ),
    }
    for label, (target, commands, limit) in cases.items():
        writers = {
            name: partial(command, words, source)
            for name, words in commands.items()
            if shutil.which(words[0])
        }
        targets = {name: target for name in writers if name != "hyperslab"}
        check = partial(holds, array=array)
        yield from bench.writes(f"Repack {size} MiB, {label}", writers, targets, check, limit=limit)


def repack_in_small_cache(source, target, options):
    hs.configure(cache_bytes=CACHE_BYTES)
    hs.repack(source, target, **options)


def memory(bench):
    frame = signal(FRAME)
    size = bench.size(1024, 160)
    steps = np.arange((size << 20) // frame.nbytes, dtype="f4")
    with bench.scratch() as folder:
        source, target = Path(folder, "frames.h5"), Path(folder, "copy.h5")
        with hs.File(source, "w", sync=False) as file:
            frames = file.create_dataset(
                "x", (len(steps), *FRAME), "f4", chunks=(1, *FRAME), compression="lz4"
            )
            for number, step in enumerate(steps):
                frames[number] = frame + step
        for label, options in RECHUNKINGS.items():
            peak = peak_memory(repack_in_small_cache, source, target, options)
            with h5py.File(target) as file:
                if not np.array_equal(file["x"][:, -1, -1], frame[-1, -1] + steps):
                    raise AssertionError(f"Repacking {label} wrote wrong values")
            target.unlink()
            bound = f"{CACHES_ALLOWED} times a cache of {CACHE_BYTES >> 20} MiB"
            yield Row(
                f"Repack {size:,} MiB, {label}: memory",
                peak,
                bound,
                CACHES_ALLOWED * CACHE_BYTES,
                1,
                mebibytes,
            )


def run(bench):
    yield from against_peers(bench)
    if CAN_MEASURE_MEMORY:
        yield from memory(bench)
