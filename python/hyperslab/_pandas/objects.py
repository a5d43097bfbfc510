"""Gives a parsed pickle its values.

The calls that pandas' files hold (arrays, times, zones, frequencies) are looked up by name in a closed
table of our own functions. Any other name is an error: nothing is imported or run on a file's say-so.
"""

import datetime
import decimal
import math
import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._aliases import Array, DType
from .pickles import Call, Pairs, Symbol, parse

_DEEPEST = 32
# Shared containers are copied, so a short pickle could otherwise stand for a vast value.
_MOST_VALUES_PER_BYTE = 16
_PLAIN = frozenset({str, bytes, int, float, bool, type(None)})
_UNITS = {7: "s", 8: "ms", 9: "us", 10: "ns"}
_OFFSETS: dict[str | None, Any] = {
    f"pandas.{name}": kind
    for name, kind in vars(pd.offsets).items()
    if isinstance(kind, type) and issubclass(kind, pd.offsets.BaseOffset)
}


def loads(data: bytes) -> Any:
    try:
        return _Builder(len(data) * _MOST_VALUES_PER_BYTE).build(parse(data), 0)
    except (TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"A pickled value is not what its type needs: {error}") from error


def zone(name: Any) -> Any:
    """A time zone, given one or its name."""
    if not isinstance(name, str):
        return name
    name = re.sub("^dateutil/.*zoneinfo/", "dateutil/", name)
    if not re.fullmatch(r"[\w+:-]+(/[\w+-]+)*", name):  # dateutil would open a path.
        raise ValueError(f"{name!r} is not the name of a time zone")
    return pd.DatetimeTZDtype(tz=name).tz


class _Builder:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._built: dict[Call, Any] = {}

    def build(self, item: Any, depth: int) -> Any:
        if depth > _DEEPEST:
            raise ValueError(f"A pickled value contains itself, or is nested more than {_DEEPEST} deep")
        if isinstance(item, list | tuple):
            self._budget -= len(item)
            if self._budget < 0:
                raise ValueError("A pickled value repeats its parts too often")
            return type(item)(
                [each if type(each) in _PLAIN else self.build(each, depth + 1) for each in item]
            )
        if isinstance(item, Pairs):
            items = self.build(item.items, depth)
            return dict(zip(items[::2], items[1::2], strict=True))
        if isinstance(item, Call):
            if item not in self._built:
                self._built[item] = self._call(item, depth + 1)
            return self._built[item]
        if isinstance(item, Symbol):
            if _key(item) in ("pandas.NA", "pandas.NaT"):
                return pd.NA if item.name == "NA" else pd.NaT
            raise _refusal(item)
        return item

    def _call(self, call: Call, depth: int) -> Any:
        target, arguments = call.target, call.arguments
        if isinstance(target, Call) and _key(target.target) == "builtins.getattr":
            owner, method = target.arguments
            if _key(owner) == "zoneinfo.ZoneInfo" and method == "_unpickle":
                target = owner
        elif _key(target) == "copyreg._reconstructor":
            target, arguments = arguments[0], ()
        key = _key(target)
        if key in ("numpy._reconstruct", "dateutil._unpickle"):  # The first argument is a class.
            arguments = arguments[1:2]
        elif key == "dateutil.tzfile":  # The state is the zone's whole history.
            return zone(f"dateutil/{self.build(arguments, depth)[1]}")
        if key in _FROM_ARGUMENTS:
            return _FROM_ARGUMENTS[key](*self.build(arguments, depth))
        if key in _WITH_STATE:
            return _WITH_STATE[key](self.build(arguments, depth), self.build(call.state, depth))
        if key in _OFFSETS:
            return _offset(
                _OFFSETS[key], self.build(arguments, depth), self.build(_public(call.state), depth)
            )
        raise _refusal(target)


def _key(symbol: Any) -> str | None:
    """The package and the name. Modules within a package move between its versions."""
    if not isinstance(symbol, Symbol):
        return None
    package = symbol.module.partition(".")[0]
    return f"{ {'__builtin__': 'builtins', 'copy_reg': 'copyreg'}.get(package, package) }.{symbol.name}"


def _refusal(target: Any) -> ValueError:
    name = f"{target.module}.{target.name}" if isinstance(target, Symbol) else "a computed function"
    return ValueError(f"Reading this value would run pickled code ({name}), which hyperslab never does")


def _binary(data: bytes | str) -> bytes:
    return data if isinstance(data, bytes) else data.encode("utf-8", "surrogateescape")


def _dtype(arguments: tuple[Any, ...], state: tuple[Any, ...]) -> DType:
    code, order = arguments[0], state[1]
    if code in ("O4", "O8"):
        return np.dtype(object)
    if not re.fullmatch(r"[<>|=][biufcSUmM]\d+", order + code):
        raise ValueError(f"Pickled NumPy values of type {code!r} are not supported")
    if code[0] in "mM":
        unit, count = state[8][1][:2]
        code += f"[{count:d}{_binary(unit).decode()}]"
    return np.dtype(f"{order}{code}")


def _array(_: Any, state: tuple[Any, ...]) -> Array:
    shape, dtype, is_fortran, data = state[-4:]
    if not dtype.hasobject:
        return _from_buffer(data, dtype, shape, "F" if is_fortran else "C")
    if not isinstance(data, list) or len(data) != math.prod(map(float, shape)):
        raise ValueError("A pickled array's shape does not fit its elements")
    return np.fromiter(data, object, len(data)).reshape(shape)


def _from_buffer(data: bytes | str, dtype: DType, shape: Any, order: Any) -> Array:
    values = np.frombuffer(_binary(data), dtype)
    if dtype.kind == "U" and (values.view(dtype.str[0] + "u4") > sys.maxunicode).any():
        raise ValueError("Pickled text holds a number that is no character")
    return values.reshape(shape, order=order)


def _scalar(dtype: DType, data: bytes | str) -> Any:
    return _from_buffer(data, dtype, (), "C")[()] if dtype.itemsize else dtype.type()


def _timestamp(value: int, _: Any = None, tz: Any = None, resolution: int = 10) -> Any:
    moment = pd.Timestamp(np.datetime64(value, _UNITS[resolution]))  # type: ignore[call-overload]
    return moment if tz is None else moment.tz_localize("UTC").tz_convert(zone(tz))


def _packed(kind: Callable[..., Any]) -> Callable[..., Any]:
    """Dates and times pickle their fields as one byte string."""
    return lambda fields, *tz: kind(_binary(fields), *tz)


def _offset(kind: Any, arguments: tuple[Any, ...], state: Any) -> Any:
    if state is None:
        return kind(*arguments)
    keywords = state.pop("kwds", {})
    return kind(**(state | keywords))


def _public(state: Any) -> Any:
    """An offset's private entries are caches, of other types, that its constructor fills again."""
    if not isinstance(state, Pairs):
        return state
    pairs = zip(state.items[::2], state.items[1::2], strict=True)
    return Pairs([part for pair in pairs if not pair[0].startswith("_") for part in pair])


_WITH_STATE: dict[str | None, Callable[[Any, Any], Any]] = {
    "numpy.dtype": _dtype,
    "numpy._reconstruct": _array,
    "dateutil.tzoffset": lambda _, state: datetime.timezone(state["_offset"]),
}
_FROM_ARGUMENTS: dict[str | None, Callable[..., Any]] = {
    "_codecs.encode": lambda text, _: text.encode("latin-1"),
    "builtins.bytes": lambda: b"",
    "builtins.complex": complex,
    "datetime.date": _packed(datetime.date),
    "datetime.datetime": _packed(datetime.datetime),
    "datetime.time": _packed(datetime.time),
    "datetime.timedelta": datetime.timedelta,
    "datetime.timezone": datetime.timezone,
    "dateutil._unpickle": lambda name: zone(f"dateutil/{name}"),
    "dateutil.tzutc": lambda: zone("dateutil/UTC"),
    "decimal.Decimal": decimal.Decimal,
    "numpy._frombuffer": _from_buffer,
    "numpy.scalar": _scalar,
    "pandas.__nat_unpickle": lambda _: pd.NaT,
    "pandas._nat_unpickle": lambda _: pd.NaT,
    "pandas._timedelta_unpickle": lambda value, resolution: pd.Timedelta(value, _UNITS[resolution]).as_unit(
        _UNITS[resolution]
    ),
    "pandas._unpickle_timestamp": _timestamp,
    "pandas.Interval": pd.Interval,
    "pandas.Period": lambda _, freq, ordinal: pd.Period(ordinal=ordinal, freq=freq),
    "pandas.Timestamp": _timestamp,
    "pytz._p": lambda name, *_: zone(name),
    "pytz._UTC": lambda: datetime.UTC,
    "pytz.FixedOffset": lambda minutes: datetime.timezone(datetime.timedelta(minutes=minutes)),
    "zoneinfo.ZoneInfo": lambda name, *_: zone(name),
}
