"""What both of pandas' formats share: attributes, and the encodings of times, text and categories."""

import codecs
import contextlib
import datetime
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..._args.dtypes import Empty, check_string_dtype
from ..._args.types import Array, DType
from ..._core.object import HLObject
from .constructors import zone
from .objects import loads
from .pickles import MalformedPickleError

# "str" from pandas 3 on, and object before.
TEXT = pd.Series([""]).dtype
ColumnValues: TypeAlias = Array | pd.api.extensions.ExtensionArray


def attribute(item: HLObject, name: str, default: object = None) -> Any:
    """As PyTables has it: a byte string that ends in a full stop is a pickle, if it parses as one."""
    value = item.attrs.get(name)
    if value is None:
        return default
    if isinstance(value, Empty):
        return ""
    if not isinstance(value, bytes):
        return value
    text = check_string_dtype(item.attrs.get_id(name).dtype)
    if value.endswith(b".") and text and text.encoding == "ascii":
        try:
            return loads(bytes(value))
        except MalformedPickleError:
            if b"\n" in value:
                raise
    return value.decode("utf-8", "surrogateescape")


class Encoding:
    """How a stored object's text is encoded."""

    def __init__(self, group: HLObject) -> None:
        self._name = attribute(group, "encoding") or "UTF-8"
        self._errors = attribute(group, "errors") or "strict"

    def keeps_order(self, text: str) -> bool:
        """Whether every stored text compares with this one as its bytes do."""
        is_in_order = codecs.lookup(self._name).name in ("utf-8", "ascii", "iso8859-1")
        return is_in_order or (text.isascii() and self.encode(text) == text.encode())

    def encode(self, text: str) -> bytes:
        return text.encode(self._name, self._errors)

    def decode(self, values: Array, missing: str | None) -> Array:
        name, errors = self._name, self._errors
        texts = np.array([each.decode(name, errors) for each in values.ravel().tolist()], object)
        if missing is not None:
            texts[texts == missing] = np.nan
        return texts.reshape(values.shape)


def is_time(kind: str) -> bool:
    return kind.startswith(("datetime64", "timedelta64"))


def time_dtype(kind: str) -> DType:
    """Before pandas 2 the unit was always nanoseconds, and went unsaid."""
    unit = kind.partition("[")[2].rstrip("]").partition(",")[0] or "ns"
    return np.dtype(f"{'M' if kind.startswith('date') else 'm'}8[{unit}]")


def typed(values: Array, kind: str, tz: object = None) -> ColumnValues:
    """One column, from the numbers that stand for times, periods and dates."""
    if is_time(kind):
        times = values.astype(np.int64, copy=False).view(time_dtype(kind))
        # Not through an Index, whose array is read-only.
        return times if tz is None else pd.array(times, copy=False).tz_localize("UTC").tz_convert(zone(tz))
    if kind.startswith("period"):
        return pd.arrays.PeriodArray(
            values.astype(np.int64), dtype=pd.PeriodDtype.construct_from_string(kind)
        )
    if kind == "date":
        return np.array([datetime.date.fromordinal(day) for day in values.tolist()], object)
    return values.astype(bool if kind == "bool" else values.dtype.newbyteorder("="), copy=False)


def periods(ordinals: Array, freq: object) -> pd.PeriodIndex:
    return pd.PeriodIndex(pd.arrays.PeriodArray(ordinals.astype(np.int64), dtype=pd.PeriodDtype(freq)))


def categorical(codes: Array, categories: pd.Index | pd.Series | None, ordered: object) -> pd.Categorical:
    categories = pd.Index([], dtype=float) if categories is None else pd.Index(categories).rename(None)
    present = ~categories.isna()
    if not present.all():  # A category that was spelled like the mark for missing text.
        codes = np.append(np.where(present, present.cumsum() - 1, -1), -1)[codes]
    return pd.Categorical.from_codes(codes, categories[present], bool(ordered))


class Part(NamedTuple):
    """One column, or a matrix of numbers with a column for each position."""

    positions: list[int]
    values: ColumnValues


def assemble(parts: list[Part], labels: pd.Index, index: pd.Index) -> pd.DataFrame:
    """By position, since labels may repeat. A matrix stays one block: pandas is slow on thousands of them."""
    rows = pd.RangeIndex(len(index))
    positions = [position for part in parts for position in part.positions]
    if sorted(positions) != list(range(len(labels))):
        raise ValueError("The stored blocks do not hold each column once")
    frames = [
        pd.DataFrame(values if values.ndim == 2 else {0: values}, rows, copy=False) for _, values in parts
    ]
    frame = pd.concat(frames, axis=1, ignore_index=True) if frames else pd.DataFrame(index=rows)
    if positions != sorted(positions):
        frame = frame.set_axis(positions, axis=1).reindex(columns=range(len(labels)))
    frame.columns, frame.index = labels, index
    return frame


def time_index(values: Array, kind: str, tz: object, freq: object) -> pd.Index:
    """The frequency is dropped where the times do not keep to it, as in a selection with gaps."""
    index = pd.Index(typed(values, kind, tz))
    if freq is not None:
        with contextlib.suppress(ValueError):
            index = type(index)(index, freq=freq)
    return index
