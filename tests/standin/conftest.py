import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def run(tmp_path):
    """Runs a script in the test's folder, and gives what it prints. This process keeps the real h5py."""

    def run_script(code, *launcher, check=True):
        (tmp_path / "script.py").write_text(textwrap.dedent(code))
        command = [sys.executable, *launcher, "script.py"]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ, capture_output=True, text=True, timeout=300
        )
        assert not check or done.returncode == 0, done.stderr
        return done.stdout if check else done

    return run_script


@pytest.fixture
def stand_in(run):
    return lambda code: run(code, "-m", "hyperslab.h5py")
