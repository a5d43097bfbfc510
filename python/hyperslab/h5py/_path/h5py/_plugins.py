"""A plugin completes its parameters by calling libhdf5, so the real h5py does that in another process."""

import functools
import json
import os
import pickle
import subprocess
import sys

from hyperslab._args.types import DType, Filter, Shape
from hyperslab.h5py import _FOLDER

_PROGRAM = """
import json, pickle, sys
sys.path[:] = json.loads(sys.argv[1])
from hyperslab._core import filters
entry = filters.completed_by_plugin(*pickle.load(sys.stdin.buffer))
print("\\n" + json.dumps(entry and [*entry[:3], entry[3].hex()]))
"""


def completed_elsewhere(number: int, options: tuple[int, ...], dtype: DType, chunks: Shape) -> Filter | None:
    return _ask(pickle.dumps((number, options, dtype, chunks)), os.environ.get("HDF5_PLUGIN_PATH"))


@functools.lru_cache
def _ask(question: bytes, _plugin_path: str | None) -> Filter | None:
    path = json.dumps([str(folder) for folder in sys.path if folder != _FOLDER])
    done = subprocess.run(
        [sys.executable, "-c", _PROGRAM, path], input=question, capture_output=True, check=False
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(f"The filter's plugin refuses this dataset: {cause}")
    answer = json.loads(done.stdout.splitlines()[-1])
    return None if answer is None else (answer[0], answer[1], tuple(answer[2]), bytes.fromhex(answer[3]))
