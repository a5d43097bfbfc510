"""Settings of the whole process."""

import operator
import warnings

from .. import _native

if _native.DEBUG_BUILD:
    warnings.warn("This is a slow debug build of hyperslab", _native.PerformanceWarning, stacklevel=1)


class Config:
    """h5py's settings. `track_order` is the default of that keyword. The others cannot be changed."""

    __slots__ = ("track_order",)
    bool_names = (b"FALSE", b"TRUE")
    complex_names = ("r", "i")
    mpi = False

    def __init__(self) -> None:
        self.track_order = False


config = Config()


def get_config() -> Config:
    """The settings that h5py has under this name. See `configure` for hyperslab's own."""
    return config


def tracks_order(keyword: object) -> bool:
    return bool(config.track_order if keyword is None else keyword)


def configure(*, threads: int | None = None, cache_bytes: int | None = None) -> dict[str, int]:
    """Sets the size of the thread pool and of the chunk cache.

    Returns the previous settings, so `configure(**previous)` restores them.
    """
    if threads is not None and operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    if cache_bytes is not None and operator.index(cache_bytes) < 0:
        raise ValueError(f"cache_bytes must not be negative, not {cache_bytes}")
    previous_threads, previous_bytes = _native.configure(threads, cache_bytes)
    return {"threads": previous_threads, "cache_bytes": previous_bytes}
