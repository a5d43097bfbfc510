"""A cluster of processes on this machine."""

import os
import signal
from functools import partial

import hyperslab as hs
import numpy as np
import pytest
from distributed import Client, LocalCluster
from support import oracles
from support.frames import SHAPE, counts, geometry, with_peaks, write, write_master
from support.values import assert_close

oracles.package("pyFAI")


@pytest.fixture(scope="module")
def client():
    quiet = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **quiet) as cluster, Client(cluster) as client:
        yield client


def test_workers_give_the_same_results(client, tmp_path):
    frames = counts(50)
    frames[::3, 4] = 2**32 - 1
    master = write_master(tmp_path, frames, per_file=20)
    here, there = (hs.frames.integrate(master, error_model="poisson", client=c) for c in (None, client))
    np.testing.assert_array_equal(there.intensity, here.intensity)
    np.testing.assert_array_equal(there.sigma, here.sigma)
    for operation, axis in [("sum", 0), ("mean", 0), ("min", 0), ("max", 0), ("var", 0), ("mean", (1, 2))]:
        here, there = (
            hs.frames.reduce(master, operation, axis, invalid=2**32 - 1, client=c) for c in (None, client)
        )
        assert_close(there, here, rtol=1e-13)
    results = hs.frames.map(lambda frame: (frame[0, 0], os.getpid()), master, client=client)
    assert [value for value, _ in results] == frames[:, 0, 0].tolist()
    assert os.getpid() not in {process for _, process in results}


@pytest.mark.parametrize("count", [1, 20])
def test_masks_reach_the_workers(client, tmp_path, count):
    frames, mask = counts(20), np.random.default_rng(0).random((count, *SHAPE)) < 0.1
    master = write_master(tmp_path, frames, per_file=12, mask=mask)
    expected = np.where(mask, 0, frames).sum((1, 2))
    np.testing.assert_array_equal(hs.frames.reduce(master, "sum", "pixels", client=client), expected)
    with hs.File(master) as file:
        view = file["entry/data/data_000002"].astype("f4")
        np.testing.assert_array_equal(hs.frames.reduce(view, "sum", "pixels", client=client), expected[12:])


def test_failures_reach_the_caller(client, path):
    with (
        hs.File(write(path, np.arange(20).reshape(20, 1, 1))) as file,
        pytest.raises(ZeroDivisionError, match="in frame 13"),
    ):
        hs.frames.map(lambda frame: 1 / (frame.item() - 13), file["x"], client=client)
    # Another file, since a cancelled task may still be reading that one.
    other = write(path.with_name("other.h5"), counts())
    with hs.File(other, "r+") as file, pytest.raises(TypeError, match="open for writing"):
        hs.frames.reduce(file["x"], "sum", client=client)
    with pytest.raises(TypeError, match="ndarray"):
        hs.frames.reduce(counts(), "sum", client=client)


def test_a_worker_is_killed_midway(client, path):
    frames, integrator = counts(160), hs.frames.Integrator(geometry(SHAPE), 100)
    victims = [next(iter(client.run(os.getpid).values()))]

    def kill(done, total):
        if victims and done > total / 4:
            os.kill(victims.pop(), signal.SIGKILL)

    with hs.File(write(path, frames)) as file:
        result = integrator(file["x"], client=client, progress=kill)
    assert not victims
    np.testing.assert_array_equal(result.intensity, integrator(frames).intensity)


def test_every_average_runs_on_the_workers(client, tmp_path):
    master, monitor = write_master(tmp_path, with_peaks(30), per_file=20), np.arange(1, 31)
    integrator = hs.frames.Integrator(master, 30, error_model="poisson")
    several = hs.frames.MultiIntegrator([master, geometry(rot1=0.2)], 30, error_model="azimuthal")
    for call in (
        partial(integrator, master, variance=master, monitor=monitor),
        partial(integrator.medfilt, master),
        partial(several, [master, master], monitor=[monitor, None]),
        partial(integrator.sigma_clip, master, cutoff_pick=4),
    ):
        here, there = call(), call(client=client)
        np.testing.assert_array_equal([there.intensity, there.sigma], [here.intensity, here.sigma])
    np.testing.assert_array_equal(there.peaks[29], here.peaks[29])
