"""A beamline's reduction of Eiger 4M scans: curves without outliers, the whole command, and a live scan."""

import json
import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
from pyFAI.worker import Worker

from benchmarks.data import EIGER_4M, detector_frames
from benchmarks.harness import CORES
from benchmarks.report import Row, against_peers
from benchmarks.workloads.frames import INVALID, build, geometry, on_dataset, on_threads
from benchmarks.workloads.read_frames import decode

BINS = 1000
PYFAI = "direct chunks, bitshuffle and pyFAI"
LATENCY_SECONDS = 0.1
FRAME_SECONDS = 0.1
SAME = 0.9


def with_peaks(count):
    """Each frame has noise and 500 Bragg peaks of its own."""
    random, gaps = np.random.default_rng(0), geometry().detector.mask != 0
    background = next(detector_frames(1)) + 1.0
    for _ in range(count):
        frame = random.poisson(background).astype("u4")
        for row, column in random.integers(0, EIGER_4M, (500, 2)):
            frame[row : row + 3, column : column + 3] += np.uint32(10 ** random.uniform(1, 4))
        frame[gaps] = INVALID
        yield frame


def outlier_proof(bench, path, count, integrator):
    """pyFAI runs on all cores in both of its ways: by OpenMP, and with an integrator for each thread."""
    some = min(count, 2 * CORES)
    for label, ours, name, keywords in (
        ("sigma clipping", integrator.sigma_clip, "sigma_clip", {"error_model": "azimuthal"}),
        ("median", integrator.medfilt, "medfilt1d_ng", {}),
    ):
        if not bench.wants(label):
            continue
        idle = [geometry() for _ in range(CORES)]

        def theirs(dataset, number, name=name, keywords=keywords, idle=idle):
            own = idle.pop(0)
            curve = getattr(own, name)(decode(dataset, number), BINS, **keywords)
            idle.append(own)
            return curve.intensity

        def in_turn(theirs=theirs):
            with h5py.File(path) as file:
                return [theirs(file["x"], number) for number in range(some)]

        actions = {
            "hyperslab": partial(on_dataset, partial(ours, progress=False), path),
            f"{PYFAI}: OpenMP": in_turn,
            f"{PYFAI}: threads": partial(on_threads, theirs, path, some),
        }
        np.testing.assert_allclose(actions["hyperslab"]().intensity[:some], in_turn(), rtol=1e-4)
        times = bench.best_times(actions)
        costs = {name: taken / (count if name == "hyperslab" else some) for name, taken in times.items()}
        yield from against_peers(f"Eiger 4M, {label}, a frame", costs, {PYFAI: 5})


def commands(bench, path, count):
    """From the start of the process to its end. pyFAI gets its fastest method with the same splitting."""
    with bench.scratch() as name:
        folder = Path(name)
        with h5py.File(folder / "scan_master.h5", "w") as file:
            file["entry/data/data_000001"] = h5py.ExternalLink(path.resolve(), "/x")
        geometry().save(str(folder / "a.poni"))
        lines = {
            "hyperslab": f"hyperslab integrate scan_master.h5 --poni a.poni -n {BINS} -o ours.nxs --force"
        }
        for algorithm in ("csr", "csc"):
            worker = Worker(
                geometry(), EIGER_4M, (1, BINS), unit="q_nm^-1", method=("full", algorithm, "cython")
            )
            (folder / f"{algorithm}.json").write_text(json.dumps(worker.get_config(), default=str))
            options = f"--no-gui --delete -j {algorithm}.json -o theirs.h5 scan_master.h5"
            lines[f"pyFAI-integrate: {algorithm.upper()}"] = f"pyFAI.app.integrate {options}"
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        times = bench.best_times(
            {it: partial(run, [sys.executable, "-m", *lines[it].split()]) for it in lines}
        )
        with h5py.File(folder / "ours.nxs") as ours, h5py.File(folder / "theirs.h5") as theirs:
            data = theirs[theirs.attrs["default"]]
            data = data[data.attrs["default"]]
            np.testing.assert_allclose(ours["entry/data/I"], data[data.attrs["signal"]], rtol=1e-5)
    yield from against_peers(f"The command on {count} frames", times, {"pyFAI-integrate": 5})


def write_live(source, path, count):
    """Gives the time at which each frame was flushed."""
    with h5py.File(source) as file, h5py.File(path, "w", libver="latest") as live:
        options = {"maxshape": (count, *EIGER_4M), "chunks": (1, *EIGER_4M), **hdf5plugin.Bitshuffle()}
        dataset, times = live.create_dataset("data", (0, *EIGER_4M), "u4", **options), []
        live.swmr_mode = True
        for number in range(count):
            time.sleep(FRAME_SECONDS)
            dataset.resize(number + 1, 0)
            dataset.id.write_direct_chunk((number, 0, 0), file["x"].id.read_direct_chunk((number, 0, 0))[1])
            dataset.flush()
            times.append(time.time())
    return times


def following(bench, path, count, integrator):
    expected, some = on_dataset(partial(integrator, progress=False), path).intensity, min(count, 40)
    with bench.scratch() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        written = pool.submit(write_live, path, Path(folder, "live.h5"), some)
        with hs.File(Path(folder, "curves.h5"), "w") as file:
            out = file.create_dataset("x", (0, BINS), "f4", maxshape=(None, BINS), chunks=(1, BINS))
            came = [
                time.time()
                for part in integrator.follow(Path(folder, "live.h5"), out=out)
                for _ in part.frames
            ]
            np.testing.assert_array_equal(out, expected[:some])
        delays = np.subtract(came, written.result())
    for label, delay in (("median", np.median(delays)), ("longest", delays.max())):
        yield Row(f"From a frame to its committed curve, {label}", delay, "the goal", LATENCY_SECONDS, 1)

    def catch_up():
        with hs.File(path, swmr=True) as file:
            return np.concatenate([part.intensity for part in integrator.follow(file["x"])])

    np.testing.assert_array_equal(catch_up(), expected)
    batch = partial(on_dataset, partial(integrator, progress=False), path)
    times = bench.best_times({"hyperslab": catch_up, "itself on a finished scan": batch})
    yield from against_peers("Catching up, a frame", times, {"itself on a finished scan": SAME}, per=count)


def run(bench):
    count, integrator = bench.size(100, 4), hs.frames.Integrator(geometry(), BINS)
    path = bench.data(f"stack-peaks-{count}", partial(build, with_peaks, count))
    yield from outlier_proof(bench, path, count, integrator)
    if bench.wants("following"):
        yield from following(bench, path, count, integrator)
    if bench.wants("command"):
        yield from commands(bench, path, count)
