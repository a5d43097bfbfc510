"""Ctrl-C stops a command or a run over frames, and leaves no draft, no thread and an unchanged input."""

import gc
import itertools
import os
import signal
import sys
import threading
from contextlib import contextmanager

import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from hyperslab._tools.whole_file import whole_file
from hypothesis import settings
from support.frames import SHAPE, counts, geometry
from support.processes import PATIENCE_SECONDS, started

# Thirty times as many with --hypothesis-profile=thorough.
MOMENTS = settings().max_examples // 16
PACKAGE = os.path.dirname(hs.__file__)
INTEGRATE = "integrate in.h5 x --poni in.poni -n 20 -o out --force"

# A step may be in a finalizer, where Python drops the exception.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


class CtrlC(KeyboardInterrupt):
    """pytest would take the plain one for its own."""


class Steps:
    """Counts the places in hyperslab's own code where Python looks for a signal, and raises at one."""

    def __init__(self, chosen=None):
        self.chosen, self.count, self.has_stopped = chosen, 0, False

    def _step(self, frame, event, argument):
        if event in ("call", "c_return") and frame.f_code.co_filename.startswith(PACKAGE):
            self.count += 1
            if self.count == self.chosen:
                self.has_stopped = True
                raise CtrlC

    def _dropped(self, unraisable):
        self.has_stopped = False

    @contextmanager
    def taken(self):
        previous, sys.unraisablehook = sys.unraisablehook, self._dropped
        sys.setprofile(self._step)
        try:
            yield
        finally:
            sys.setprofile(None)
            sys.unraisablehook = previous


def moments(work):
    """Spread over a run that has nothing left to import."""
    work(Steps())
    work(whole := Steps())
    return [Steps(1 + whole.count * (2 * moment + 1) // (2 * MOMENTS)) for moment in range(MOMENTS)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with hs.File("in.h5", "w") as file:
        file.create_dataset("x", data=counts(3), chunks=(1, *SHAPE), compression="gzip")
        file.create_table("table", {"a": np.arange(50)[::-1]}).create_index("a")
    (tmp_path / "out").write_bytes(b"old")
    return tmp_path


def files_in(folder):
    return {entry.name: entry.is_file() and entry.read_bytes() for entry in folder.iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        "repack in.h5 out -f --compression lz4 --sortby a",
        "repack in.h5 out -f --salvage",
        "verify in.h5",
        "diff in.h5 in.h5",
        "tune in.h5 table --portable",
        INTEGRATE,
    ],
)
def test_a_command(folder, command):
    if command == INTEGRATE:
        geometry().save("in.poni")
    before = files_in(folder)

    def run(steps):
        (folder / "out").write_bytes(b"old")
        with steps.taken():
            result = CliRunner().invoke(main, command.split())
        return result.exit_code, result.stderr.strip()

    for steps in (trials := moments(run)):
        assert run(steps) == ((1, "Aborted!") if steps.has_stopped else (0, ""))
        after = files_in(folder)
        assert after | {"out": b"old"} == before
        assert after["out"] == b"old" or hs.verify("out")["objects"] > 2
    assert any(steps.has_stopped for steps in trials)


@pytest.mark.parametrize(
    "job",
    [
        lambda frames: hs.frames.reduce(frames, "max"),
        lambda frames: hs.frames.map(np.sum, frames),
        lambda frames: hs.frames.project(frames, np.ones((2, np.prod(SHAPE)))),
    ],
    ids=["reduce", "map", "project"],
)
def test_a_run_over_frames(folder, job):
    with hs.File("in.h5") as file:
        expected, threads = job(file["x"]), set(threading.enumerate())

        def run(steps):
            try:
                with steps.taken():
                    job(file["x"])
            except CtrlC:
                return True
            return False

        for steps in (trials := moments(run)):
            assert run(steps) == steps.has_stopped
            for thread in set(threading.enumerate()) - threads:
                gc.collect()  # A pool that was interrupted on its way out ends with its last reference.
                thread.join(PATIENCE_SECONDS)
                assert not thread.is_alive()
            np.testing.assert_array_equal(job(file["x"]), expected)
    assert any(steps.has_stopped for steps in trials)


@pytest.mark.parametrize("call", ["mkdir", "unlink", "rmdir"])
@pytest.mark.parametrize("is_second", [False, True])
def test_while_the_draft_comes_and_goes(path, monkeypatch, call, is_second):
    """Deleting a large draft takes long enough for Ctrl-C to be pressed again."""
    original, calls = getattr(os, call), itertools.count()

    def interrupted(*arguments, **keywords):
        original(*arguments, **keywords)
        if not next(calls):
            raise CtrlC

    def write():
        with whole_file(str(path), replace=False) as draft:
            for name in (draft, f"{draft}.more"):
                with open(name, "wb") as file:
                    file.write(b"new")
            if is_second:
                raise CtrlC

    monkeypatch.setattr(os, call, interrupted)
    with pytest.raises(CtrlC):
        write()
    assert files_in(path.parent) == ({} if is_second or call == "mkdir" else {path.name: b"new"})


def integrate_with_endless_setup():
    from hyperslab.frames import _integrate

    def endless(*arguments, **keywords):
        print("building")
        sum(itertools.repeat(0))  # Like pyFAI's compiled loops, this never looks for a signal.

    _integrate.StackIntegrator = endless
    main(INTEGRATE.split())


@pytest.mark.skipif(sys.platform == "win32", reason="this uses POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_while_pyfai_builds_its_matrix(folder, number):
    before = files_in(folder)
    with started(integrate_with_endless_setup) as child:
        assert child.stdout.readline() == "building\n"
        child.send_signal(number)
        assert child.wait(PATIENCE_SECONDS) == -number
    assert files_in(folder) == before
