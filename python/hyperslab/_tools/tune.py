"""`tune`: which chunks and which codec suit a dataset."""

import math
from typing import TypedDict

from .._args.types import FileLike
from .._core.dataset import Dataset
from .._core.progress import Progress
from .._core.walk import UNREADABLE, datasets
from .._native import Node, describe_filter
from .access_patterns import Pattern, as_patterns, candidate_chunks, parse_access, smallest_cube
from .codecs import Codec, codec_of
from .inputs import Input, opened
from .plot import draw, plot_file
from .plugin_needs import plugin_warnings, suits_readers
from .recipes import repack_options
from .reports import records, written_bytes
from .sample import Sample, can_sample
from .search import GOALS, Search, codecs
from .trial import Costs, Setting, Trial, TuneReport, Workload, clock

BANDWIDTH = 500e6

_SAMPLE_BYTES = 96 << 20
_TRIAL_BYTES = 4 << 20
# A trial takes about this share of a small dataset, so that tuning costs no more than a few copies.
_TRIAL_SHARE = 16
# No trial starts after this much CPU time, but for the first of each chunk shape.
_SECONDS = 8
_LARGEST_TRIED_CHUNK = 32 << 20


class TuneOptions(TypedDict, total=False):
    """The keywords of `tune` that steer its choice."""

    access: Pattern | list[Pattern] | None
    goal: str
    portable: bool
    plugins: bool
    bandwidth: float


def tune(
    source: Input,
    path: str | None = None,
    *,
    access: Pattern | list[Pattern] | None = None,
    goal: str = "read",
    portable: bool = False,
    plugins: bool = False,
    bandwidth: float = BANDWIDTH,
    plot: FileLike | None = None,
    progress: Progress | None = None,
) -> TuneReport:
    """Tries chunk shapes and codecs on samples of a dataset, and recommends one of each.

    `source` is a dataset, a group or a file, open or by name, and `path` leads on from it. Of a group, the
    largest dataset is tuned. `access` is "whole", "frames", "series", an index such as "0,:,10:20", or a list
    of these. `goal` is "read", "write" or "size". `bandwidth` is the storage's, in bytes a second.
    `plot` names an image to draw the trade-offs in. `progress` gets the trials done and their total.

    Only gzip, shuffle and the dataset's own codec are recommended, so that its readers can still read it.
    `plugins` allows every codec. `portable` tries only the filters that every libhdf5 has.

    The report's `["recommended"]["keywords"]` are for `create_dataset`. Its `repack_options` are the words
    that apply them on the command line, or None if a repack cannot. `plugin` is the best of the codecs that
    were not allowed, with its `gain`. `warnings` say which readers the recommendation needs a plugin in.

    Up to 96 MiB is sampled, and chunks of 16 KiB to 1 MiB are tried. A time is hyperslab's CPU time on this
    machine, shared among its threads, plus the bytes moved over the bandwidth. The goals "write" and "size"
    keep to shapes on which the named reads take at most three times as long as on the best. Scalars and
    variable-length values cannot be tuned.
    """
    options = TuneOptions(access=access, goal=goal, portable=portable, plugins=plugins, bandwidth=bandwidth)
    check_options(options)
    with opened(source, None) as top, plot_file(plot, [source, top]) as picture, opened(top, path) as item:
        report = _tune(*_largest(item._node), options, progress)
        if picture is not None:
            draw(report, picture)
    return report


def check_options(options: TuneOptions) -> None:
    goal, bandwidth = options.get("goal", "read"), options.get("bandwidth", BANDWIDTH)
    if options.get("portable") and options.get("plugins"):
        raise ValueError("portable excludes plugins")
    if goal not in GOALS:
        raise ValueError(f"The goal must be read, write or size, not {goal!r}")
    if not 0 < bandwidth < math.inf:
        raise ValueError(f"The bandwidth must be a positive number, not {bandwidth!r}")


def _largest(start: Node) -> tuple[str, Node]:
    """Of the datasets that can be tuned, by what has been written."""
    sizes, failures = {}, []
    for path, node in datasets(start):
        try:
            if can_sample(dataset := Dataset._of(node)):
                sizes[path, node] = written_bytes(node), dataset.nbytes
        except UNREADABLE as error:
            failures.append(error)
    if sizes:
        return max(sizes, key=sizes.__getitem__)
    if failures:
        raise failures[0]
    raise ValueError(f"{start.path!r} holds no array of fixed-size values, so there is nothing to tune")


def _allowed(node: Node, portable: bool, plugins: bool) -> tuple[list[Codec], list[Codec]]:
    """The codecs that may be recommended, and those that are only tried."""
    tried, filters = codecs(node.dtype.itemsize, portable), node.filters()
    present = codec_of(filters)
    if present is not None and present.compression is not None and present not in tried and not portable:
        tried.append(present)
    choices = [codec for codec in tried if plugins or suits_readers(codec, present, filters)]
    return choices, [codec for codec in tried if codec not in choices]


def _tune(path: str, node: Node, options: TuneOptions, progress: Progress | None) -> TuneReport:
    dataset, deadline = Dataset._of(node), clock() + _SECONDS
    patterns, goal, bandwidth = as_patterns(options["access"]), options["goal"], options["bandwidth"]
    shape, itemsize = dataset.shape, dataset.dtype.itemsize
    accesses = list(dict.fromkeys(parse_access(pattern, shape) for pattern in patterns or ["whole"]))
    size = written_bytes(node) or dataset.nbytes
    workload = Workload(shape, size / dataset.nbytes, accesses, bandwidth)
    trial_bytes = min(_TRIAL_BYTES, size // _TRIAL_SHARE)
    search = Search(Sample(dataset, _SAMPLE_BYTES), trial_bytes, workload, goal, deadline, progress)

    def row(setting: Setting, costs: Costs) -> Trial:
        return {
            "codec": str(setting.codec),
            "keywords": setting.keywords(),
            "stored_bytes": round(costs.size),
            "ratio": size / costs.size,
            "cost": costs.of(goal),
            "write_seconds": costs.write_seconds,
            "read_seconds": dict(zip((access.label for access in accesses), costs.read_seconds, strict=True)),
        }

    present = None
    if setting := _present_setting(dataset):
        label = " + ".join(map(describe_filter, node.filters())) or "none"
        present = row(setting, search.measure(setting)) | {"codec": label}
    best, rival = search.run(
        candidate_chunks(shape, itemsize, accesses),
        *_allowed(node, options["portable"], options["plugins"]),
        keep_reads_quick=bool(patterns) and goal != "read",
        cube=smallest_cube(shape, itemsize) if goal == "size" else None,
    )

    def words(setting: Setting) -> list[str] | None:
        return repack_options(path, node, chunks=setting.chunks, others=setting.codec.repack_options())

    plugin = None
    if rival is not None:
        gain = search.results[best].of(goal) / search.results[rival].of(goal)
        plugin = row(rival, search.results[rival]) | {"gain": gain, "repack_options": words(rival)}
    return {
        "file": dataset.file.filename,
        "path": path,
        "shape": shape,
        "dtype": str(dataset.dtype),
        "bytes": size,
        "stored_bytes": node.storage_size(),
        "goal": goal,
        "bandwidth": bandwidth,
        "present": present,
        "recommended": row(best, search.results[best]),
        "repack_options": words(best),
        "plugin": plugin,
        "warnings": records(plugin_warnings({path: (node.filters(), best.codec.pipeline())})),
        "trials": [row(*result) for result in search.results.items()],
    }


def _present_setting(dataset: Dataset) -> Setting | None:
    """How the dataset is stored, if a trial can do the same."""
    if dataset.chunks is None or math.prod(dataset.chunks) * dataset.dtype.itemsize > _LARGEST_TRIED_CHUNK:
        return None
    codec = codec_of(dataset._node.filters())
    return None if codec is None else Setting(tuple(map(min, dataset.chunks, dataset.shape)), codec)
