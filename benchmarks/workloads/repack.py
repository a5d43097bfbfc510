"""Repacking a file, against h5repack and ptrepack. Each runs as a command, so its start counts."""

import shutil
import subprocess
import sys
from functools import partial

import h5py

from benchmarks.data import holds, signal, write_array

HYPERSLAB = [sys.executable, "-m", "hyperslab", "repack"]
PTREPACK = [sys.executable, "-c", "from tables.scripts.ptrepack import main; main()"]


def command(words, source, target):
    subprocess.run([*words, str(source), str(target)], check=True, stdout=subprocess.DEVNULL)


def run(bench):
    size = bench.size(512, 32)
    array = signal(size << 18)
    source = bench.data("repack", partial(write_array, h5py, array=array, chunks=(1 << 18,)))
    cases = {
        "to gzip and shuffle": (
            4,
            {
                "hyperslab": [*HYPERSLAB, "--compression", "gzip", "--level", "4", "--shuffle"],
                "h5repack": ["h5repack", "-f", "SHUF", "-f", "GZIP=4"],
                "ptrepack": [*PTREPACK, "--complib=zlib", "--complevel=4", "--shuffle=1"],
            },
        ),
        "compacting only": (1, {"hyperslab": HYPERSLAB, "h5repack": ["h5repack"], "ptrepack": PTREPACK}),
    }
    for label, (target, commands) in cases.items():
        writers = {
            name: partial(command, words, source)
            for name, words in commands.items()
            if shutil.which(words[0])
        }
        targets = {name: target for name in writers if name != "hyperslab"}
        yield from bench.writes(f"Repack {size} MiB, {label}", writers, targets, partial(holds, array=array))
