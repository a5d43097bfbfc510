"""The closed table of what a pickle may build: the arrays, times, zones and frequencies in pandas' files."""

import datetime
import decimal
import math
import re
import sys
import zoneinfo
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from ..._args.types import Array, DType, Shape
from ..._args.zones import ZONE_NAME

# Making an integer of a Decimal takes quadratic time. This is Python's own limit for making one of text.
_MOST_DIGITS = 4300
_UNITS: dict[int, Literal["s", "ms", "us", "ns"]] = {7: "s", 8: "ms", 9: "us", 10: "ns"}


def zone(name: Any) -> datetime.tzinfo:
    """A time zone, given one or its name."""
    if isinstance(name, datetime.tzinfo):
        return name
    name = re.sub("^dateutil/.*zoneinfo/", "dateutil/", name)
    if not ZONE_NAME.fullmatch(name):  # dateutil would open a path.
        raise ValueError(f"{name!r} is not the name of a time zone")
    found: datetime.tzinfo = pd.DatetimeTZDtype(tz=name).tz
    return found


def _rules(name: str) -> datetime.tzinfo:
    """pandas 2 would give one of pytz's zones, with which a `datetime` has the offset of the 19th century."""
    zone(name)
    return zoneinfo.ZoneInfo(name)


def array(
    elements: bytes | str | list[object], dtype: DType, shape: Shape, order: Literal["C", "F"]
) -> Array:
    if dtype.hasobject:
        if not isinstance(elements, list) or len(elements) != math.prod(map(float, shape)):
            raise ValueError("an array's shape does not fit its elements")
        return np.fromiter(elements, object, len(elements)).reshape(shape)
    values = np.frombuffer(bytearray(_binary(elements)), dtype)
    if dtype.kind == "U" and (values.view(dtype.str[0] + "u4") > sys.maxunicode).any():
        raise ValueError("text holds a number that is no character")
    return values.reshape(shape, order=order)


def pytz_datetime(fields: bytes | str, name: str, offset_seconds: int | None = None) -> object:
    """In the named zone if that gives the same instant, and else at the bare offset."""
    moment = _packed(datetime.datetime, fields, _rules(name))
    if offset_seconds is None:
        return moment
    offset = datetime.timedelta(seconds=offset_seconds)
    for fold in (0, 1):
        if moment.replace(fold=fold).utcoffset() == offset:
            return moment.replace(fold=fold)
    return moment.replace(tzinfo=datetime.timezone(offset))


def _binary(data: object) -> bytes | bytearray:
    if isinstance(data, bytes | bytearray):
        return data
    return str.encode(cast(str, data), "utf-8", "surrogateescape")


def _dtype(arguments: tuple[Any, ...], state: tuple[Any, ...]) -> DType:
    code, order = arguments[0], state[1]
    if code in ("O4", "O8"):
        return np.dtype(object)
    if not re.fullmatch(r"[<>|=][biufcSUmM]\d+", order + code):
        raise ValueError(f"NumPy values of type {code!r} are not supported")
    if code[0] in "mM":
        unit, count = state[8][1][:2]
        if count < 1:  # NumPy divides by it.
            raise ValueError(f"a unit of time cannot have the multiple {count}")
        code += f"[{count:d}{_time_unit(unit)}]"
    return np.dtype(f"{order}{code}")


def _time_unit(unit: bytes | str) -> str:
    text = _binary(unit).decode()
    if not text.isalpha():
        raise ValueError(f"{text!r} is not a unit of time")
    return text


def _scalar(dtype: DType, data: bytes | str) -> object:
    return array(data, dtype, (), "C")[()] if dtype.itemsize else dtype.type()


def _decimal(text: str) -> decimal.Decimal:
    number = decimal.Decimal(str.strip(text))
    if max(len(text), abs(number.adjusted())) > _MOST_DIGITS:
        raise ValueError(f"a Decimal has more than {_MOST_DIGITS} digits")
    return number


def _timestamp(value: int, _: object = None, tz: object = None, resolution: int = 10) -> pd.Timestamp:
    moment = pd.Timestamp(np.datetime64(value, _UNITS[resolution]))
    return moment if tz is None else moment.tz_localize("UTC").tz_convert(zone(tz))


def _timedelta(value: int, resolution: int = 10) -> pd.Timedelta:
    return pd.Timedelta(np.timedelta64(value, _UNITS[resolution]))


def _packed(kind: Callable[..., Any], fields: Any, *tz: Any) -> Any:
    """Dates and times pickle their fields as one byte string, which they check only when one is replaced."""
    value = kind(_binary(fields), *tz)
    return value.replace(hour=value.hour) if kind is datetime.time else value.replace(day=value.day)


def _offset(kind: Callable[..., object], arguments: tuple[object, ...], state: Any) -> object:
    if state is None:
        return kind(*arguments)
    keywords = state.pop("kwds", {})
    return kind(**(state | keywords))


CONSTANTS: dict[str | None, object] = {"pandas.NA": pd.NA, "pandas.NaT": pd.NaT}
OFFSETS: dict[str | None, Callable[..., object]] = {
    f"pandas.{name}": partial(_offset, kind)
    for name, kind in vars(pd.offsets).items()
    if isinstance(kind, type) and issubclass(kind, pd.offsets.BaseOffset)
}
WITH_STATE: dict[str | None, Callable[..., object]] = {
    "numpy.dtype": _dtype,
    "dateutil.tzoffset": lambda _, state: datetime.timezone(state["_offset"]),
    **OFFSETS,
}
FROM_ARGUMENTS: dict[str | None, Callable[..., object]] = {
    "_codecs.encode": lambda text, _: str.encode(text, "latin-1"),
    "builtins.bytearray": lambda data=b"": bytearray(_binary(data)),
    "builtins.bytes": lambda: b"",
    "builtins.complex": complex,
    "datetime.date": partial(_packed, datetime.date),
    "datetime.datetime": partial(_packed, datetime.datetime),
    "datetime.time": partial(_packed, datetime.time),
    "datetime.timedelta": datetime.timedelta,
    "datetime.timezone": datetime.timezone,
    "dateutil._unpickle": lambda name: zone("dateutil/" + name),
    "dateutil.tzfile": lambda _, name: zone("dateutil/" + name),  # Its state is the zone's whole history.
    "dateutil.tzutc": lambda: zone("dateutil/UTC"),
    "decimal.Decimal": _decimal,
    "numpy.scalar": _scalar,
    "pandas.__nat_unpickle": lambda _: pd.NaT,
    "pandas._nat_unpickle": lambda _: pd.NaT,
    "pandas._timedelta_unpickle": _timedelta,
    "pandas._unpickle_timestamp": _timestamp,
    "pandas.Interval": pd.Interval,
    "pandas.Period": lambda _, freq, ordinal: pd.Period(ordinal=ordinal, freq=freq),
    "pandas.Timedelta": _timedelta,
    "pandas.Timestamp": _timestamp,
    "pytz._p": lambda name, *_: zone(name),
    "pytz._UTC": lambda: datetime.UTC,
    "pytz.FixedOffset": lambda minutes: datetime.timezone(datetime.timedelta(minutes=minutes)),
    "zoneinfo.ZoneInfo": lambda name, *_: _rules(name),
}
