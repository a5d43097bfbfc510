"""How a column table is stored, from the keywords that create it."""

import operator
from typing import Any

import numpy as np

from .._args.compression import BLOSC2, as_options, build_pipeline, new_filter
from .._args.types import Filter

# The rows of a chunk if they are set, and the pipelines from which each dataset gets the one that suits it.
Storage = tuple[int | None, list[list[Filter]]]
# Keywords of `create_dataset` that change nothing in a column table.
_IDLE = {
    "maxshape",
    "track_order",
    "track_times",
    "allow_unknown_filter",
    "rdcc_nslots",
    "rdcc_nbytes",
    "rdcc_w0",
}
_FILTER_KEYWORDS = {"compression", "compression_opts", "shuffle", "fletcher32"}
_GZIP_LEVEL = 1
_ZSTD_LEVEL = 3
# Blosc2's numbers.
_BYTE_DELTA, _BLOSC_ZSTD = 35, 5


def storage_of(options: dict[str, Any], inherited: Storage | None = None) -> Storage:
    """From the keywords of `create_dataset`."""
    given = {key: value for key, value in options.items() if value is not None or key == "compression"}
    if others := sorted(given.keys() - _IDLE - _FILTER_KEYWORDS - {"chunks"}):
        raise TypeError(f"A column table takes no {others[0]}; for a dataset of records, give layout='rows'")
    chunk, pipelines = inherited or (None, [])
    if "chunks" in given:
        chunks = () if given["chunks"] is True else tuple(np.atleast_1d(given["chunks"]))
        if len(chunks) > 1 or any(operator.index(rows) < 1 for rows in chunks):
            raise ValueError(f"The chunks of a table are one positive number of rows, not {given['chunks']}")
        chunk = int(chunks[0]) if chunks else None
    return chunk, pipelines if pipelines and not given.keys() & _FILTER_KEYWORDS else _pipelines(given)


def _pipelines(given: dict[str, Any]) -> list[list[Filter]]:
    """The quickest comes first."""
    name, level = given.get("compression", "gzip"), given.get("compression_opts")
    if "compression" not in given and level is None:
        level = _GZIP_LEVEL
    if is_auto := isinstance(name, str) and name == "auto":
        name, level = "zstd", _ZSTD_LEVEL if level is None else level
    # Filters given by number or as hdf5plugin's objects keep their own choice.
    shuffles = (
        [given["shuffle"]] if "shuffle" in given else [True, False] if isinstance(name, str) else [None]
    )
    pipelines = [
        build_pipeline(np.dtype("u1"), name, level, it, given.get("fletcher32"), None) for it in shuffles
    ]
    if is_auto and "shuffle" not in given:
        delta = new_filter(BLOSC2, (0, 0, 0, 0, 1, _BYTE_DELTA, _BLOSC_ZSTD))
        pipelines.append([delta, *pipelines[1][1:]])
    return [list(map(as_options, pipeline)) for pipeline in pipelines]
