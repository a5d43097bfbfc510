"""What the whole process sees: imports, memory and Ctrl-C."""

import signal
import sys

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
from support.processes import PATIENCE_SECONDS, run, started


def use_without_extras():
    assert "hyperslab.frames" not in sys.modules
    sys.modules.update(dict.fromkeys(["scipy", "pyFAI", "dask", "distributed", "matplotlib"]))
    assert hs.frames.project(np.ones((1, 2, 2)), np.ones((1, 4))) == 4


def test_sums_need_no_extras():
    run(use_without_extras)


def reduce_for_hours(path):
    with hs.File(path) as file:
        stack = hs.frames.Stack(file["x"], missing="fill")
        try:
            hs.frames.reduce(stack, "max", progress=lambda done, total: print("running"))
        except KeyboardInterrupt:
            print(hs.frames.reduce(stack[:2], "max").max())


def test_ctrl_c(path):
    with h5py.File(path, "w") as file:
        options = {"chunks": (1, 32, 32), "fillvalue": 7, **hdf5plugin.Bitshuffle()}
        file.create_dataset("x", (10**12, 32, 32), "u1", **options)
    with started(reduce_for_hours, path) as child:
        assert child.stdout.readline() == "running\n"
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=PATIENCE_SECONDS)[0].split()[-1] == "7"
