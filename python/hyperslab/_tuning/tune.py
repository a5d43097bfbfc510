"""`tune`: which chunks and which codec suit a dataset."""

import math
from typing import Any

from .. import _compression, _native
from .._dataset import Dataset
from .access import candidate_chunks, parse_access
from .sample import Sample, can_sample, written_bytes
from .search import GOALS, Search, codecs
from .sources import datasets_in, opened
from .trial import Codec, Costs, Setting, Workload, clock

BANDWIDTH = 500e6

_SAMPLE_BYTES = 96 << 20
_TRIAL_BYTES = 4 << 20
# A trial takes about this share of a small dataset, so that tuning costs no more than a few copies.
_TRIAL_SHARE = 16
# No trial starts after this much CPU time, but for the first of each chunk shape.
_SECONDS = 8
_SMALLEST_TUNED_BYTES = 64 << 10
_LARGEST_TRIED_CHUNK = 32 << 20


def tune(
    source: Any,
    path: str | None = None,
    *,
    access: Any = None,
    goal: str = "read",
    portable: bool = False,
    bandwidth: float = BANDWIDTH,
    plot: Any = None,
) -> dict[str, Any]:
    """Tries chunk shapes and codecs on samples of a dataset, and recommends one of each.

    `source` is a dataset, a group or a file, open or by name, and `path` leads on from it. Of a group, the
    largest dataset is tuned. `access` is "whole", "frames", "series", an index such as "0,:,10:20", or a list
    of these. `goal` is "read", "write" or "size". `portable` keeps to the filters that every libhdf5 has.
    `bandwidth` is the storage's, in bytes a second. `plot` names an image to draw the trade-offs in.

    The report's `["recommended"]["keywords"]` are for `create_dataset`.
    """
    if goal not in GOALS:
        raise ValueError(f"The goal must be read, write or size, not {goal!r}")
    if not 0 < bandwidth < math.inf:
        raise ValueError(f"The bandwidth must be a positive number, not {bandwidth!r}")
    if plot is not None:
        from .plot import draw  # A missing package should not cost a whole search.
    with opened(source, path) as item:
        dataset = max(filter(can_sample, datasets_in(item)), key=lambda found: found.nbytes, default=None)
        if dataset is None:
            raise ValueError(
                f"{item.name!r} holds no array of fixed-size values, so there is nothing to tune"
            )
        patterns = access if isinstance(access, list) else [] if access is None else [access]
        report = _tune(dataset, patterns, goal, portable, bandwidth)
    if plot is not None:
        draw(report, plot)
    return report


def recommend(dataset: Dataset, **options: Any) -> dict[str, Any]:
    """Keywords for `create_dataset`: `tune`'s choice, or the present ones if there is nothing to gain."""
    if can_sample(dataset) and written_bytes(dataset) >= _SMALLEST_TUNED_BYTES:
        return dict(tune(dataset, **options)["recommended"]["keywords"])
    return {"chunks": dataset.chunks, **_compression.compression_keywords(dataset._node.filters())}


def _tune(
    dataset: Dataset, patterns: list[Any], goal: str, portable: bool, bandwidth: float
) -> dict[str, Any]:
    deadline = clock() + _SECONDS
    shape, itemsize = dataset.shape, dataset.dtype.itemsize
    accesses = list(dict.fromkeys(parse_access(pattern, shape) for pattern in patterns or ["whole"]))
    size = written_bytes(dataset) or dataset.nbytes
    workload = Workload(shape, size / dataset.nbytes, accesses, bandwidth)
    trial_bytes = min(_TRIAL_BYTES, size // _TRIAL_SHARE)
    search = Search(Sample(dataset, _SAMPLE_BYTES), trial_bytes, workload, goal, deadline)

    def row(setting: Setting, costs: Costs) -> dict[str, Any]:
        return {
            "codec": str(setting.codec),
            "keywords": setting.keywords(),
            "stored_bytes": round(costs.size),
            "ratio": size / costs.size,
            "write_seconds": costs.write_seconds,
            "read_seconds": dict(zip((access.label for access in accesses), costs.read_seconds, strict=True)),
        }

    present = None
    if setting := _present_setting(dataset):
        label = " + ".join(map(_compression.describe, dataset._node.filters())) or "none"
        present = row(setting, search.measure(setting)) | {"codec": label}
    shapes = candidate_chunks(shape, itemsize, accesses)
    best = search.run(shapes, codecs(itemsize, portable), keep_reads_quick=bool(patterns) and goal != "read")
    return {
        "file": dataset.file.filename,
        "path": dataset.name,
        "shape": shape,
        "dtype": str(dataset.dtype),
        "bytes": size,
        "stored_bytes": dataset._node.storage_size(),
        "goal": goal,
        "bandwidth": bandwidth,
        "present": present,
        "recommended": row(best, search.results[best]),
        "trials": [row(*result) for result in search.results.items()],
    }


def _present_setting(dataset: Dataset) -> Setting | None:
    """How the dataset is stored, if a trial can do the same."""
    if dataset.chunks is None or math.prod(dataset.chunks) * dataset.dtype.itemsize > _LARGEST_TRIED_CHUNK:
        return None
    codec = present_codec(dataset)
    return None if codec is None else Setting(tuple(map(min, dataset.chunks, dataset.shape)), codec)


def present_codec(dataset: Dataset) -> Codec | None:
    """None if the filters are not built in, or need to know what the bytes mean."""
    pipeline = dataset._node.filters()
    typed = (_compression.SZIP, _compression.NBIT, _compression.SCALE_OFFSET)
    if any(number in typed or not _native.is_builtin_filter(number) for number, *_ in pipeline):
        return None
    codec = Codec(**_compression.compression_keywords(pipeline))
    return None if codec.compression == "unknown" else codec
