"""Turns values into what a variable stores, and refuses those that would read back as others."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.coding import strings, times
from xarray.coding.variables import CFScaleOffsetCoder

from ..._args.types import Array, DType
from ..xarray.types import enum_members

FILLS = ("_FillValue", "missing_value")
SCALING = ("scale_factor", "add_offset")
_DAY = 86400
_SECONDS = {"minute": 60, "hour": 3600, "day": _DAY, "month": 30 * _DAY, "common_year": 365 * _DAY}


def seconds_in(units: str) -> int:
    """Of a unit of time; 1 for those of a second and less."""
    return _SECONDS.get(units.split()[0].lower().removesuffix("s"), 1)


@dataclass
class Packer:
    """`attrs` are the variable's that have yet to be applied to the values. It travels to workers."""

    place: str
    dtype: DType
    attrs: Mapping[str, Any]
    # Whether a fraction may be rounded, because the encoding asked for integers.
    rounds: bool = False
    # The length of the axis of characters that each string becomes.
    width: int | None = None

    def __call__(self, values: Array) -> Array:
        values = np.asarray(values)
        try:
            if self.dtype.kind in "iuf":
                return self._numbers(values)
            return values if self.width is None else self._characters(values, self.width)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{self.place}: {error}") from None

    def _characters(self, values: Array, width: int) -> Array:
        if values.dtype.kind != "S":
            encoding = self.attrs.get("_Encoding", "utf-8")
            texts = [item.encode(encoding) if isinstance(item, str) else item for item in values.flat]
            values = np.array(texts, "S").reshape(values.shape)
        if (longest := np.char.str_len(values).max(initial=0)) > width:
            raise ValueError(f"a string has {longest} bytes, and the file has room for {width}")
        return np.asarray(strings.bytes_to_char(values.astype(f"S{width}")))  # type: ignore[no-untyped-call]

    def _numbers(self, given: Array) -> Array:
        values, missing, is_time = given, None, given.dtype.kind in "MmO"
        is_scaled = any(name in self.attrs for name in SCALING)
        fill = self._fill()
        if is_time:
            missing = np.asarray(pd.isnull(given))
            values = self._times(given, missing, is_whole=self.dtype.kind != "f" and not is_scaled)
        elif given.dtype.kind == "f" and (self.dtype.kind != "f" or fill is not None):
            missing = np.isnan(given)
        if is_scaled:
            values = self._scaled(values, has_fill=fill is not None)
        if (digit := self.attrs.get("least_significant_digit")) is not None and self.dtype.kind == "f":
            step = 2.0 ** math.ceil(math.log2(10.0**digit))
            values = np.around(values * step) / step
        if missing is not None and not missing.any():
            missing = None
        present = values if missing is None else values[~missing]
        stored = self._cast(present, may_round=self.rounds or is_scaled)
        if is_time and not (is_scaled and self.rounds):
            step = seconds_in(self.attrs["units"]) * np.abs(self.attrs.get("scale_factor", 1.0))
            if "_Unsigned" not in self.attrs and np.abs(stored - present).max(initial=0) * step > 1:
                raise ValueError(f"as {self.dtype} in {self.attrs['units']!r}, times lose over a second")
        if fill is not None and (is_scaled or is_time) and (clash := stored == fill).any():
            lost = (given if missing is None else given[~missing])[clash]
            if is_time or (lost != fill).any():
                raise ValueError(f"{lost.flat[0]} would be stored as the fill value, and read as missing")
        if missing is None:
            return stored
        result = np.full(given.shape, self._for_missing(fill, is_time), stored.dtype)
        result[~missing] = stored
        return result

    def _fill(self) -> Any:
        """The first that the variable can hold. NaN needs no filling in."""
        for name in FILLS:
            given = np.ravel(self.attrs.get(name, []))[:1]
            if given.size and given.dtype.kind in "iuf" and not np.isnan(given[0]):
                with np.errstate(all="ignore"):
                    fill = given.astype(self.dtype.str[1:])[0]
                if fill == given[0] or name == "_FillValue":
                    return fill
        return None

    def _for_missing(self, fill: object, is_time: bool) -> object:
        if fill is not None:
            return fill
        if self.dtype.kind == "f":
            return np.nan
        if is_time and self.dtype.str[1:] == "i8":
            return np.iinfo(np.int64).min  # xarray reads this as NaT.
        raise ValueError(f"values are missing, and {self.dtype} cannot hold that without a _FillValue")

    def _times(self, given: Array, missing: Array, *, is_whole: bool) -> Array:
        units, present = self.attrs["units"], given[~missing]

        def encode(dtype: str) -> tuple[Array, str]:
            if given.dtype.kind == "m":
                return times.encode_cf_timedelta(present, units, np.dtype(dtype))
            calendar = self.attrs.get("calendar", "standard")
            return times.encode_cf_datetime(present, units, calendar, np.dtype(dtype))[:2]

        result = np.zeros(given.shape, "i8" if is_whole else "f8")
        if present.size:
            numbers, same_units = encode("f8")
            # For integers xarray would choose other units.
            fractions = is_whole and (numbers % 1).any()
            numbers, new_units = encode("i8") if is_whole and not fractions else (numbers, same_units)
            if fractions or new_units != same_units:
                raise ValueError(
                    f"the times are not whole numbers of {units!r}, and the variable holds integers. Give it "
                    "finer units or the dtype float64 in its encoding when the file is created"
                )
            result[~missing] = numbers
        return result

    def _scaled(self, values: Array, *, has_fill: bool) -> Array:
        encoding = {name: self.attrs[name] for name in SCALING if name in self.attrs}
        if has_fill and values.dtype.kind == "f":
            encoding["_FillValue"] = None  # xarray then keeps the precision of the values.
        elif values.dtype.kind != "f":
            values = values.astype("f8")
        variable = xr.Variable("element", values.ravel(), encoding=encoding)
        return CFScaleOffsetCoder().encode(variable).values.reshape(values.shape)

    def _cast(self, values: Array, *, may_round: bool) -> Array:
        native = np.dtype(self.dtype.str[1:])
        if native.kind == "f":
            with np.errstate(over="ignore"):
                stored = values.astype(native, copy=False)
            if values.itemsize > native.itemsize and (lost := np.isinf(stored) & np.isfinite(values)).any():
                raise ValueError(f"{values[lost].flat[0]} does not fit {native}")
            return stored
        if values.dtype.kind == "f":
            whole = np.around(values)
            if not may_round and (whole != values).any():
                raise ValueError(f"{values[whole != values].flat[0]} is no whole number, as {native} needs")
            values = np.asarray(whole)
        kind = {"true": "u", "false": "i"}.get(str(self.attrs.get("_Unsigned")), native.kind)
        meant = np.iinfo(f"{kind}{native.itemsize}")
        if values.size and not np.can_cast(values.dtype, meant.dtype):
            for end in (values.min().item(), values.max().item()):
                if not meant.min <= end <= meant.max:
                    raise ValueError(f"a value would be stored as {end}, which does not fit {meant.dtype}")
        stored = values.astype(meant.dtype, copy=False).view(native)
        if members := enum_members(self.dtype):
            allowed = [*members.values(), *np.ravel(self.attrs.get("_FillValue", []))]
            if (strangers := np.setdiff1d(stored, allowed)).size:
                raise ValueError(f"{strangers[0]} is not in the enumeration {members}")
        return stored
