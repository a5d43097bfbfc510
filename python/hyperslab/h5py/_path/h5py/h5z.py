"""Filters. hyperslab has the common ones built in, and loads libhdf5's plugins itself."""

from hyperslab._core import filters

FILTER_DEFLATE, FILTER_SHUFFLE, FILTER_FLETCHER32, FILTER_SZIP, FILTER_NBIT, FILTER_SCALEOFFSET = range(1, 7)
FILTER_LZF, FILTER_MAX = 32000, 65535
FLAG_MANDATORY, FLAG_OPTIONAL = range(2)
FILTER_CONFIG_ENCODE_ENABLED, FILTER_CONFIG_DECODE_ENABLED = 1, 2
SZIP_EC_OPTION_MASK, SZIP_NN_OPTION_MASK = 4, 32
SO_FLOAT_DSCALE, SO_FLOAT_ESCALE, SO_INT = range(3)
SO_INT_MINBITS_DEFAULT = 0


def filter_avail(filter_code: int) -> bool:
    return filters.is_available(filter_code)


def get_filter_info(filter_code: int) -> int:
    if not filter_avail(filter_code):
        raise RuntimeError(f"The filter {filter_code} is not available")
    return FILTER_CONFIG_DECODE_ENABLED | (
        FILTER_CONFIG_ENCODE_ENABLED if filters.can_encode(filter_code) else 0
    )
