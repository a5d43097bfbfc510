"""A multiprocessing worker that ends normally commits the files that it left open, and only its own."""

import subprocess
import sys

import h5py
import pytest
from support.processes import PATIENCE_SECONDS

PROGRAM = """
import multiprocessing, sys, threading
from concurrent.futures import ProcessPoolExecutor

method, when = sys.argv[1:]
if when == "early":
    import hyperslab
kept = []

def write(name):
    import hyperslab
    kept.append(hyperslab.File(name, "w"))
    kept[-1]["x"] = 5

def write_in_a_thread_that_outlives_the_task(name):
    def finish():
        threading.main_thread().join()
        kept[-1]["x"][()] = 5
    write(name)
    kept[-1]["x"][()] = 0
    threading.Thread(target=finish).start()

def write_and_exit(name):
    write(name)
    sys.exit()

if __name__ == "__main__":
    if when == "early":
        write("parent.h5")
        kept[0].flush()
        kept[0]["x"][()] = 0
    context = multiprocessing.get_context(method)
    for task in write_in_a_thread_that_outlives_the_task, write_and_exit:
        process = context.Process(target=task, args=(task.__name__ + ".h5",))
        process.start()
        process.join()
    pool = context.Pool(1)
    pool.apply(write, ("pool.h5",))
    pool.close()
    pool.join()
    with ProcessPoolExecutor(1, context) as executor:
        executor.submit(write, "executor.h5").result()
    if when == "early":
        kept[0].rollback()
"""


@pytest.mark.parametrize(
    ("method", "imported"), [("fork", "early"), ("fork", "late"), ("forkserver", "early"), ("spawn", "late")]
)
def test_a_worker_commits(tmp_path, method, imported):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-W", "ignore", "program.py", method, imported]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert (ended.returncode, ended.stderr) == (0, "")
    paths = list(tmp_path.glob("*.h5"))
    assert len(paths) == 4 + (imported == "early")
    for path in paths:
        with h5py.File(path) as file:
            assert file["x"][()] == 5, path.name
