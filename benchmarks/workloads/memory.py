"""Memory does not grow with the file, in reading or in writing."""

from pathlib import Path

import hyperslab as hs

from benchmarks.data import signal
from benchmarks.harness import CAN_MEASURE_MEMORY, CORES, peak_memory
from benchmarks.report import Row, mebibytes

CHUNK_BYTES = 1 << 20
CACHE_BYTES = 32 << 20
CHUNKS_A_THREAD = 4
COLUMN_STEP = 1000
SAME_MEMORY = 0.9
LAYOUTS = {"contiguous": {}, "LZ4 chunks": {"chunks": (1, CHUNK_BYTES // 4), "compression": "lz4"}}


def write_and_overwrite(path, rows, options):
    hs.configure(cache_bytes=CACHE_BYTES)
    row = signal(CHUNK_BYTES // 4)
    with hs.File(path, "w", sync=False) as file:
        dataset = file.create_dataset("x", (rows, len(row)), "f4", **options)
        for _ in range(2):
            for number in range(rows):
                dataset[number] = row
            file.flush()
            row += 1


def read(path):
    hs.configure(cache_bytes=CACHE_BYTES)
    with hs.File(path, "r") as file:
        yield from file["x"]
        yield file["x"][:, ::COLUMN_STEP]


def run(bench):
    if not CAN_MEASURE_MEMORY:
        return
    small = bench.size(128, 16)
    for layout, options in LAYOUTS.items():
        with bench.scratch() as folder:
            path = Path(folder, "file.h5")
            less, more = (
                peak_memory(write_and_overwrite, path, rows, options) for rows in (small, small * 10)
            )
            reading = peak_memory(read, path)
        label = f"{small * 10:,} MiB, {layout}: memory"
        yield Row(
            f"Write and overwrite {label}", more, f"itself with {small} MiB", less, SAME_MEMORY, mebibytes
        )
        bound = CACHE_BYTES + CHUNKS_A_THREAD * CORES * CHUNK_BYTES
        results = CHUNK_BYTES + small * 10 * CHUNK_BYTES // COLUMN_STEP
        yield Row(
            f"Read {label} beyond the results",
            reading - results,
            f"the cache and {CHUNKS_A_THREAD} chunks a thread",
            bound,
            1,
            mebibytes,
        )
