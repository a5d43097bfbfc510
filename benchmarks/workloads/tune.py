"""`tune`'s recommendation against a full sweep on all of the data, and its time on a large file.

Every setting is written to a real file and read from it. Its cost is what `tune` estimates from samples:
the size, or the CPU time over the usable cores plus the time to move the bytes at the default bandwidth.
"""

import itertools
import math
import time
from pathlib import Path

import hyperslab as hs
import numpy as np
from hyperslab._tools.access_patterns import candidate_chunks, parse_access
from hyperslab._tools.codecs import Codec
from hyperslab._tools.search import GOALS, codecs
from hyperslab._tools.trial import Setting, elapsed
from hyperslab._tools.tune import BANDWIDTH

from benchmarks.data import GZIP, signal, write_array
from benchmarks.report import Row, mebibytes, seconds

ALLOWANCE = 1.15
MOST_READS, READING_SECONDS = 16, 0.01
# A sweep's best is partly luck, so its leaders and the recommendation are measured again, in turns.
LEADERS, ROUNDS = 4, 3
SECONDS_ALLOWED = 10


def counts(size, random):
    radius = np.hypot(*np.indices((512, 512)) - 256)
    return random.poisson(100 / (1 + (radius / 25) ** 2), (size >> 20, 512, 512)).astype("u4")


def climate(size, random):
    day, latitude, longitude = np.ogrid[: size // (4 * 90 * 180), :90, :180]
    field = 270 + 30 * np.sin(latitude / 29) + 8 * np.sin(day / 58) + 3 * np.cos(longitude / 9)
    return (field + random.normal(0, 0.3, field.shape)).round(1).astype("f4")


def events(size, random):
    rows = np.empty(size // 24, [("time", "i8"), ("sensor", "u2"), ("kind", "S6"), ("value", "f8")])
    rows["time"] = random.integers(1, 2000, len(rows)).cumsum()
    rows["sensor"] = random.integers(0, 300, len(rows))
    rows["kind"] = random.choice([b"start", b"stop", b"sample"], len(rows), p=[0.05, 0.05, 0.9])
    rows["value"] = random.normal(20, 5, len(rows)).round(2)
    return rows


def labels(size, random):
    coarse = random.integers(0, 40, (size >> 20, 16, 16), "u1")
    coarse[random.random(coarse.shape) < 0.6] = 0
    volume = coarse.repeat(16, 0).repeat(16, 1).repeat(16, 2)
    return np.where(random.random(volume.shape, "f4") < 0.02, np.uint8(41), volume)


DATA = {
    "detector counts": (counts, "frames"),
    "climate field": (climate, "series"),
    "event table": (events, "whole"),
    "label volume": (labels, "0:32,0:32,0:32"),
}


def measure(path, array, setting, access):
    """The cost for each goal."""
    count = math.prod(-(-length // chunk) for length, chunk in zip(array.shape, setting.chunks, strict=True))
    path.unlink(missing_ok=True)
    started = time.process_time()
    write_array(hs, path, array, **setting.keywords())
    size = path.stat().st_size
    write = elapsed(time.process_time() - started, count, size, count, BANDWIDTH)

    random, reads = np.random.default_rng(0), []
    extents = list(map(len, access.ranges))
    while len(reads) < MOST_READS and sum(reads) < READING_SECONDS:
        starts = random.integers(0, np.subtract(array.shape, extents) + 1)
        key = tuple(map(slice, starts, starts + extents))
        with hs.File(path) as file:
            dataset = file["x"]
            dataset.id.get_num_chunks()
            before, started = file.io_stats(), time.process_time()
            values = dataset[key]
            taken, after = time.process_time() - started, file.io_stats()
        if not np.array_equal(values, array[key]):
            raise AssertionError(f"{setting} read wrong values")
        moved = (after[name] - before[name] for name in ("bytes_read", "reads"))
        reads.append(elapsed(taken, access.chunks_touched(array.shape, setting.chunks), *moved, BANDWIDTH))
    return {"size": size, "write": write, "read": np.mean(reads)}


def against_sweep(name, array, pattern, folder):
    source, path = Path(folder, "source.h5"), Path(folder, "trial.h5")
    write_array(hs, source, array, **GZIP)
    access = parse_access(pattern, array.shape)
    shapes = candidate_chunks(array.shape, array.itemsize, [access])
    shapes += candidate_chunks(array.shape, array.itemsize, [parse_access("whole", array.shape)])
    settings = itertools.starmap(
        Setting, itertools.product(dict.fromkeys(shapes), codecs(array.itemsize, False))
    )
    sweep = {setting: measure(path, array, setting, access) for setting in settings}
    for goal in GOALS:
        report = hs.tune(source, goal=goal, access=pattern if goal == "read" else None, plugins=True)
        keywords = report["recommended"]["keywords"]
        chosen = Setting(keywords.pop("chunks"), Codec(**keywords))
        costs = dict.fromkeys([chosen, *sorted(sweep, key=lambda s: sweep[s][goal])[:LEADERS]], math.inf)
        for _, setting in itertools.product(range(1 if goal == "size" else ROUNDS), costs):
            costs[setting] = min(costs[setting], measure(path, array, setting, access)[goal])
        best = min(costs, key=costs.get)
        aim = f"read {pattern}" if goal == "read" else goal
        yield Row(
            f"tune, {name}, {aim}: {chosen.codec} {chosen.chunks}",
            costs[chosen],
            f"best of {len(sweep)}: {best.codec} {best.chunks}",
            costs[best],
            1 / ALLOWANCE,
            mebibytes if goal == "size" else seconds,
        )


def write_large(path, frames):
    """Stores a few different chunks over and over, which is far quicker than compressing each."""
    with hs.File.in_memory() as scratch, hs.File(path, "w", sync=False) as file:
        options = {"chunks": (1, 1000, 1000), **GZIP}
        few = scratch.create_dataset("x", data=signal((16, 1000, 1000)), **options)
        dataset = file.create_dataset("x", (frames, 1000, 1000), "f4", **options)
        for number in range(frames):
            dataset.write_chunk((number, 0, 0), few.read_chunk((number % 16, 0, 0)))


def run(bench):
    with bench.scratch() as folder:
        for name, (make, pattern) in DATA.items():
            array = make(bench.size(12, 2) << 20, np.random.default_rng(0))
            yield from against_sweep(name, array, pattern, folder)
        path, frames = Path(folder, "large.h5"), bench.size(2500, 100)
        write_large(path, frames)
        started = time.perf_counter()
        hs.tune(path, access=["frames", "series"])
        taken = time.perf_counter() - started
        yield Row(f"tune {frames * 4 / 1000:g} GB of gzip frames", taken, "the limit", SECONDS_ALLOWED, 1)
