"""Turns times and durations of every library into NumPy's, without changing any."""

import datetime
import re
from collections import defaultdict
from contextlib import suppress

import numpy as np

from .types import Array, DType
from .zones import utc_offset

Time = np.datetime64 | np.timedelta64
_MISSING_TYPES = ("NoneType", "NaTType", "NAType")
_FINE_UNITS = ("ns", "ps", "fs", "as")
_OWN_ZONE = re.compile(r".*\d[T ]\d.*[Z+-].*")


def as_times(value: object, dtype: DType) -> Array:
    """One value, nested lists or an array, as `dtype`. None, NaN, NaT and NA are missing.

    If `dtype` comes from `in_zone`, a time that names no zone is in that one. NumPy's own are always in UTC.
    """
    zone = dict(dtype.metadata or ()).get("zone")
    if isinstance(value, np.ndarray) and value.dtype.kind in "Mm":
        return in_unit(value, dtype)
    if isinstance(value, list | tuple) and value and np.ndim(value[0]):
        return np.array([as_times(row, dtype) for row in value], dtype).view(dtype)
    items = np.asarray(value, object)
    # Each unit by itself: NumPy would bring all to the finest, where the distant ones wrap.
    groups: dict[DType, dict[int, Time]] = defaultdict(dict)
    for place, item in enumerate(items.flat):
        if (time := _time(item, dtype)) is not None:
            if zone and _is_local(item):
                time = time - np.timedelta64(utc_offset(zone, int(time.astype("M8[s]").astype(int))), "s")
            groups[time.dtype][place] = time
    result = np.full(items.size, "NaT", dtype)
    for unit, times in groups.items():
        result[list(times)] = in_unit(np.array(list(times.values()), unit), dtype)
    return result.reshape(items.shape)


def in_zone(dtype: DType, zone: str) -> DType:
    return np.dtype(dtype.str, metadata=dict(dtype.metadata or (), zone=zone))


def _is_local(item: object) -> bool:
    if isinstance(item, str | bytes):
        return not _OWN_ZONE.fullmatch((item if isinstance(item, str) else item.decode()).strip())
    return isinstance(item, datetime.date) and getattr(item, "tzinfo", None) is None


def in_unit(times: Array, dtype: DType) -> Array:
    """Refuses a unit that would cut any of the times, or cannot reach it."""
    if times.dtype == dtype:
        return times.view(dtype)
    if np.isnat(times).all():
        return np.full(times.shape, "NaT", dtype)
    if times.dtype.kind != dtype.kind or not np.can_cast(times.dtype, dtype, "same_kind"):
        raise TypeError(f"Cannot store {times.dtype} values as {dtype}")
    if "generic" in (np.datetime_data(times.dtype)[0], np.datetime_data(dtype)[0]):
        raise TypeError(f"Cannot store {times.dtype} values as {dtype}: both need a unit")
    with suppress(OverflowError):  # Older versions of NumPy wrap instead.
        converted = times.astype(dtype)
        if np.array_equal(converted.astype(times.dtype), times, equal_nan=True):
            return converted.view(dtype)
    raise ValueError(f"Storing these {times.dtype} values as {dtype} would change them")


def in_common_unit(times: Array) -> Array:
    """In the nearest of the four units that pandas and Arrow have."""
    unit = np.datetime_data(times.dtype)[0]
    unit = unit if unit in ("ms", "us") else "ns" if unit in _FINE_UNITS else "s"
    return in_unit(times, np.dtype(f"{times.dtype.kind}8[{unit}]"))


def is_missing(item: object) -> bool:
    """None, NaN, or pandas' NaT or NA."""
    return type(item).__name__ in _MISSING_TYPES or (isinstance(item, float) and item != item)


def _time(item: object, dtype: DType) -> Time | None:
    if isinstance(item, Time):
        return item
    if is_missing(item):
        return None
    # pandas' times are also Python's, which end at microseconds.
    if isinstance(exact := getattr(item, "asm8", None), Time):
        return exact
    if isinstance(item, datetime.datetime) and (offset := item.utcoffset()) is not None:
        return np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(offset)
    if isinstance(item, datetime.date):
        return np.datetime64(item)
    if isinstance(item, datetime.timedelta):
        # NumPy's own conversion wraps.
        return np.timedelta64(item // datetime.timedelta.resolution, "us")
    if isinstance(item, str | bytes):
        return _parsed(item if isinstance(item, str) else item.decode(), dtype)
    if isinstance(item, int | float):
        raise TypeError(
            f"Cannot store the number {item} as {dtype}; give it a unit, as astype('{dtype}') does"
        )
    raise TypeError(f"Cannot store a value of the type {type(item).__name__} as {dtype}")


def _parsed(text: str, dtype: DType) -> Time | None:
    text = text.strip()
    if text.lower() in ("", "nat"):
        return None
    # NumPy would take any run of digits for a year, or for a count of the unit.
    if dtype.kind == "m" or (text.isdigit() and len(text) != 4):
        raise TypeError(f"Cannot store the text {text!r} as {dtype}")
    time = np.datetime64(text)
    if np.datetime_data(time.dtype)[0] in _FINE_UNITS and abs(
        time.astype("M8[ms]") - np.datetime64(text, "ms")
    ) > np.timedelta64(1, "ms"):
        raise ValueError(f"The time {text} is out of range for so many digits")
    return time
