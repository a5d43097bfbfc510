"""Ten times the work takes about ten times as long."""

import shutil
from functools import partial
from pathlib import Path

import hyperslab as hs

from benchmarks.data import signal, words
from benchmarks.report import Row
from benchmarks.workloads.cliffs_write import (
    apply,
    attributes,
    delete_groups,
    groups,
    rows_with_flushes,
    whole,
)

# A tree gains a level, and the work leaves the processor's caches.
SAME_TIME = 2 / 3


def read_all(file):
    file["x"][:]


def visit(file):
    names = []
    file.visititems(lambda _, node: names.append(node.attrs.get("name")))


def cases(factor):
    """For each: how many things, what is done to the file beforehand, if anything, and the job."""
    chunks, strings, things = 20_000 * factor, 50_000 * factor, 1000 * factor
    write_chunks, write_strings = whole(signal(4 * chunks), chunks=(4,)), whole(words(strings))
    make_groups = partial(groups, things)
    return {
        "Write {:,} chunks": (chunks, None, write_chunks),
        "Read {:,} chunks": (chunks, write_chunks, read_all),
        "Shrink away {:,} chunks": (chunks, write_chunks, lambda file: file["x"].resize((0,))),
        "Write {:,} strings": (strings, None, write_strings),
        "Read {:,} strings": (strings, write_strings, read_all),
        "Write {:,} attributes": (things, None, partial(attributes, things)),
        "Write {:,} groups": (things, None, make_groups),
        "Visit {:,} groups": (things, make_groups, visit),
        "Copy {:,} groups": (things, make_groups, lambda file: file.copy("/", "copy")),
        "Delete half of {:,} groups": (things, make_groups, delete_groups),
        "Append and flush {:,} rows": (things, None, partial(rows_with_flushes, signal((things, 100)))),
    }


def time_each(bench, count, prepare, job):
    with bench.scratch() as folder:
        start, path = Path(folder, "start"), Path(folder, "file")
        apply(prepare or len, hs, start, "w")
        actions = {"job": partial(apply, job, hs, path, "r+")}
        return bench.best_times(actions, before=lambda _: shutil.copyfile(start, path))["job"] / count


def run(bench):
    small, large = cases(1), cases(bench.size(10, 2))
    for label in small:
        less, more = (time_each(bench, *case[label]) for case in (small, large))
        against = f"itself with {small[label][0]:,}"
        yield Row(f"{label.format(large[label][0])}, each", more, against, less, SAME_TIME)
