"""Filters. hyperslab has the common ones built in, and loads libhdf5's plugins itself."""

import ctypes
import functools
import os
from collections.abc import Container

from hyperslab._core import filters, hooks
from hyperslab._native import is_builtin_filter

FILTER_DEFLATE, FILTER_SHUFFLE, FILTER_FLETCHER32, FILTER_SZIP, FILTER_NBIT, FILTER_SCALEOFFSET = range(1, 7)
FILTER_LZF, FILTER_MAX = 32000, 65535
FLAG_MANDATORY, FLAG_OPTIONAL = range(2)
FILTER_CONFIG_ENCODE_ENABLED, FILTER_CONFIG_DECODE_ENABLED = 1, 2
SZIP_EC_OPTION_MASK, SZIP_NN_OPTION_MASK = 4, 32
SO_FLOAT_DSCALE, SO_FLOAT_ESCALE, SO_INT = range(3)
SO_INT_MINBITS_DEFAULT = 0


def filter_avail(filter_code: int) -> bool:
    # Libraries ask about every number, and a search for one loads every plugin.
    is_likely = (
        filter_code in _offered(os.environ.get("HDF5_PLUGIN_PATH")) or filter_code in filters._registered
    )
    return 0 < filter_code <= FILTER_MAX and (
        filters.is_available(filter_code) if is_likely else is_builtin_filter(filter_code)
    )


@functools.cache
def _offered(_plugin_path: str | None) -> Container[int]:
    """The plugins' numbers, or all numbers if one does not tell."""
    numbers = set()
    for path in hooks.plugins._libraries():
        try:
            describe = ctypes.CDLL(str(path.absolute())).H5PLget_plugin_info
            describe.restype = ctypes.POINTER(ctypes.c_int)
            numbers.add(describe()[1])
        except (AttributeError, ValueError):
            continue  # It is no plugin.
        except OSError:
            return range(FILTER_MAX + 1)
    return numbers


def get_filter_info(filter_code: int) -> int:
    if not filter_avail(filter_code):
        raise RuntimeError(f"The filter {filter_code} is not available")
    return FILTER_CONFIG_DECODE_ENABLED | (
        FILTER_CONFIG_ENCODE_ENABLED if filters.can_encode(filter_code) else 0
    )
