"""Azimuthal integration and reductions of Eiger 4M stacks, from the file to the result."""

import threading
from functools import cache, partial

import bslz4_to_sparse
import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
from matplotlib.figure import Figure
from pyFAI.integrator.azimuthal import AzimuthalIntegrator

from benchmarks import limits
from benchmarks.data import EIGER_4M, detector_frames, thread_pool
from benchmarks.harness import CAN_MEASURE_MEMORY, CORES, peak_memory
from benchmarks.report import Row, against_peers, mebibytes
from benchmarks.workloads.read_frames import decode

PYFAI = "direct chunks, bitshuffle and pyFAI's CSC engine"
BSLZ4 = "bslz4-to-sparse"
INVALID = 2**32 - 1
DISTINCT_FRAMES = 40
SAME = 0.9


def geometry():
    return AzimuthalIntegrator(
        0.1626, 0.0963, 0.0864, 0.0046, 0.0011, detector="Eiger4M", wavelength=0.92e-10
    )


def with_invalid_pixels(count):
    """The gaps between modules, and one pixel in a thousand that differs from frame to frame."""
    random, gaps = np.random.default_rng(0), geometry().detector.mask != 0
    for frame in detector_frames(count):
        frame[gaps] = frame.ravel()[random.integers(0, frame.size, frame.size // 1000)] = INVALID
        yield frame


def sparse_frames(count):
    random = np.random.default_rng(0)
    return (random.poisson(0.01, EIGER_4M).astype("u4") for _ in range(count))


def build(frames, count, path):
    """Repeats a few stored chunks, which is much faster than compressing each."""
    with h5py.File(path, "w") as file:
        options = {"chunks": (1, *EIGER_4M), **hdf5plugin.Bitshuffle()}
        dataset = file.create_dataset("x", (count, *EIGER_4M), "u4", **options)
        for first, frame in enumerate(frames(min(count, DISTINCT_FRAMES))):
            dataset[first] = frame
            dataset.flush()
            _, chunk = dataset.id.read_direct_chunk((first, 0, 0))
            for number in range(first + DISTINCT_FRAMES, count, DISTINCT_FRAMES):
                dataset.id.write_direct_chunk((number, 0, 0), chunk)


def on_dataset(function, path):
    with hs.File(path) as file:
        return function(file["x"])


def on_threads(function, path, count):
    with h5py.File(path, "r") as file, thread_pool() as pool:
        return np.array(list(pool.map(partial(function, file["x"]), range(count))))


class Peers:
    """Both apply the matrix that hyperslab does. bslz4-to-sparse knows no invalid pixels."""

    def __init__(self, bins):
        integrator = geometry()
        self.valid = (integrator.mask == 0).astype("u1")
        options = {"unit": "q_nm^-1", "split": "full", "algo": "CSC"}
        self.engine = integrator.setup_sparse_integrator(EIGER_4M, bins, integrator.mask, **options)
        self.solid_angle = integrator.solidAngleArray(EIGER_4M).astype("f4")
        self.normalisation = self.integrate(np.zeros(EIGER_4M, "u4")).normalization
        self.own = threading.local()

    def integrate(self, frame):
        return self.engine.integrate_ng(frame, dummy=INVALID, delta_dummy=1.5, solidangle=self.solid_angle)

    def pyfai(self, dataset, number):
        return self.integrate(decode(dataset, number)).intensity

    def bslz4(self, dataset, number):
        if not hasattr(self.own, "product"):
            self.own.product = bslz4_to_sparse.chunk2sparseCSC(self.valid, self.engine, dataset.dtype)
        sums = self.own.product(dataset.id.read_direct_chunk((number, 0, 0))[1], 2**31 - 1)[2]
        return np.divide(sums, self.normalisation, out=np.zeros_like(sums), where=self.normalisation != 0)


@cache
def frame_limit(path, count):
    return 1 / count * (limits.read(path) + limits.decode(path))


def compare(bench, label, path, count, ours, peers, targets):
    """The peers get fewer frames, to save time."""
    some = min(count, max(DISTINCT_FRAMES, 2 * CORES))
    actions = {name: partial(on_threads, peers[name], path, some) for name in targets}
    expected = on_dataset(ours, path)[:some]
    for name, action in actions.items():
        np.testing.assert_allclose(action(), expected, rtol=1e-5, err_msg=f"{label}: {name}")
    times = bench.best_times({"hyperslab": partial(on_dataset, ours, path)} | actions)
    costs = {name: time / (count if name == "hyperslab" else some) for name, time in times.items()}
    yield from against_peers(f"Eiger 4M, {label}, a frame", costs, targets, limit=frame_limit(path, count))


def curves(integrator):
    return lambda dataset: integrator(dataset, progress=False).intensity


def scaling(bench, path, count, ours):
    def on(threads):
        previous = hs.configure(threads=threads)
        on_dataset(ours, path)
        hs.configure(**previous)

    counts = sorted({CORES, *(2**power for power in range(CORES.bit_length()))})
    times = bench.best_times({threads: partial(on, threads) for threads in counts})
    for threads in counts[1:]:
        label, target = f"Eiger 4M, 1,000 bins, {threads} threads, a frame", 1.8 if threads == 2 else None
        limit = CORES / threads * frame_limit(path, count)
        yield Row(
            label, times[threads] / count, "itself on one thread", times[1] / count, target, limit=limit
        )
    figure = Figure(figsize=(4.5, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(counts, [count / times[1] * threads for threads in counts], ":", color="gray", label="linear")
    axes.plot(counts, [count / times[threads] for threads in counts], "o-", label="measured")
    axes.set(xlabel="threads", ylabel="frames/s", xticks=counts, ylim=(0, None), title="Eiger 4M, 1,000 bins")
    axes.legend()
    figure.savefig(bench.folder / "frames-scaling.png")


def integrate_with(integrator, path):
    with hs.File(path) as file, hs.File(path.with_suffix(".curves"), "w", sync=False) as results:
        integrator(file["x"], out=results.create_dataset("x", (len(file["x"]), 1000), "f4"), progress=False)
    path.with_suffix(".curves").unlink()


def run(bench):
    count = bench.size(200, 16)
    kinds = {"dense": detector_frames, "invalid": with_invalid_pixels, "sparse": sparse_frames}
    paths = {name: bench.data(f"stack-{name}-{count}", partial(build, kinds[name], count)) for name in kinds}
    for bins in (4000, 1000):
        integrator, peer = hs.frames.Integrator(geometry(), bins), Peers(bins)
        ours, peers = curves(integrator), {PYFAI: peer.pyfai, BSLZ4: peer.bslz4}
        targets = {PYFAI: 8, BSLZ4: 3} if bins == 1000 else dict.fromkeys(peers)
        yield from compare(bench, f"{bins:,} bins", paths["dense"], count, ours, peers, targets)
    yield from compare(bench, "1,000 bins, invalid pixels", paths["invalid"], count, ours, peers, {PYFAI: 8})
    yield from compare(bench, "1,000 bins, sparse", paths["sparse"], count, ours, peers, dict.fromkeys(peers))
    yield from scaling(bench, paths["dense"], count, ours)

    for operation in ("sum", "var"):
        numpy = {
            "direct chunks, bitshuffle and NumPy": lambda *frame, name=operation: getattr(
                decode(*frame), name
            )()
        }
        ours = partial(hs.frames.reduce, operation=operation, axis="pixels", progress=False)
        yield from compare(
            bench, f"{operation} of each", paths["dense"], count, ours, numpy, dict.fromkeys(numpy)
        )

    if CAN_MEASURE_MEMORY:
        long = bench.data(f"stack-sparse-{10 * count}", partial(build, sparse_frames, 10 * count))
        less, more = (peak_memory(integrate_with, integrator, path) for path in (paths["sparse"], long))
        yield Row(
            f"Integrate {10 * count:,} frames: memory", more, f"itself on {count}", less, SAME, mebibytes
        )
