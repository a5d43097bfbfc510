"""Runs a test's helper function in another process."""

import json
import os
import re
import signal
import subprocess
import sys
import traceback
import warnings
from contextlib import contextmanager
from pathlib import Path

PATIENCE_SECONDS = 120
_LAUNCHER = """
import json, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs start with it ignored.
folder, script, function, arguments = sys.argv[1:]
sys.path.insert(0, folder)
runpy.run_path(script)[function](*json.loads(arguments))
"""


@contextmanager
def started(function, *arguments, stderr=None):
    """A new interpreter that calls a module-level function, with text pipes. Paths arrive as strings."""
    script = function.__code__.co_filename
    command = [sys.executable, "-u", "-c", _LAUNCHER, Path(__file__).parents[1], script, function.__name__]
    command.append(json.dumps(arguments, default=str))
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, text=True
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def run(function, *arguments):
    """Gives what the function printed, once its interpreter has ended well."""
    with started(function, *arguments, stderr=subprocess.PIPE) as child:
        output, errors = child.communicate(timeout=PATIENCE_SECONDS)
    assert child.returncode == 0, f"exit status {child.returncode} after: {output[-500:]}{errors}"
    assert "Exception in thread" not in errors, errors
    return output


def run_forked(function):
    """Calls a function in a forked child, and fails if it raises, crashes or hangs."""
    with forked(function):
        pass


@contextmanager
def forked(function):
    """Like `run_forked`, but it forks at the start of the block and calls at its end."""
    wait, go = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(PATIENCE_SECONDS)
            os.read(wait, 1)
            function()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    try:
        yield
    finally:
        os.write(go, b"x")
        status = os.waitpid(pid, 0)[1]
        os.close(wait)
        os.close(go)
    assert os.waitstatus_to_exitcode(status) == 0


def kill_self():
    os.kill(os.getpid(), signal.SIGKILL)


def peak_kibibytes():
    """On Linux. `ru_maxrss` would start at the peak of the parent, which hides any growth below that."""
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1])
