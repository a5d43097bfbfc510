"""Decides how each variable is stored: a new one by xarray's rules, and one that exists as the file says."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray import conventions
from xarray.backends.common import ensure_dtype_not_object
from xarray.coding import strings, times
from xarray.core.common import contains_cftime_datetimes

from ..._args.dtypes import check_string_dtype, string_dtype
from ..._args.types import Array, DType
from ..xarray.types import DEFAULT_FILL
from . import storage
from .packing import FILLS, SCALING, Packer

_PACKING = (*SCALING, "_Unsigned")
# The attributes that say what the stored values mean.
MEANING = (*FILLS, *_PACKING, "units", "calendar", "dtype", "_Encoding", "least_significant_digit")
_KEYS = storage.KEYS | {*MEANING, "endian", "char_dim_name", "coordinates", *conventions.CF_RELATED_DATA}
# xarray leaves these in the encoding: to the netCDF4 package, or because there is no fill value.
_LATE = ("least_significant_digit", "_Unsigned")
_PROLEPTIC, _REFORM = "proleptic_gregorian", 1582
_STANDARD_CALENDARS = ("standard", "gregorian", _PROLEPTIC)
_CALENDAR_SYNONYMS = {"365_day": "noleap", "366_day": "all_leap"} | dict.fromkeys(
    _STANDARD_CALENDARS, "standard"
)


@dataclass
class Encoded:
    """A variable on its way to a dataset. `packer` turns each block of `source` into stored values."""

    source: xr.Variable
    packer: Packer
    # The dataset's dimensions, and the length of the data along each.
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    attrs: dict[str, Any]
    encoding: dict[str, Any] = field(default_factory=dict)


def check_keys(encoding: Mapping[str, object]) -> None:
    if unknown := sorted(set(encoding) - _KEYS):
        raise ValueError(f"hyperslab does not write the encodings {unknown}")
    if encoding.get("endian", "native") != "native":
        raise ValueError("only endian='native' can be written")


def _is_time(variable: xr.Variable) -> bool:
    return variable.dtype.kind in "Mm" or contains_cftime_datetimes(variable)


def _is_number(variable: xr.Variable) -> bool:
    return isinstance(variable.dtype, np.dtype) and variable.dtype.kind in "biuf"


def with_bounds_units(attrs: Mapping[str, Mapping[str, Any]], name: str) -> dict[str, Any]:
    """One of a group's sets of attributes. The bounds of a time need not repeat its units and calendar."""
    for parent in attrs.values():
        if str(parent.get("bounds")) == name and "since" in str(parent.get("units")):
            return {key: parent[key] for key in ("units", "calendar") if key in parent} | dict(attrs[name])
    return dict(attrs[name])


def for_new(variables: Mapping[str, xr.Variable], places: Mapping[str, str]) -> dict[str, Encoded]:
    """xarray gives the types and the attributes. Numbers are packed later, block by block."""
    variables = {name: _without_objects(variable, name) for name, variable in variables.items()}
    samples = {name: _sample(variable) for name, variable in variables.items()}
    encoded = conventions.cf_encoder(samples, {})[0]
    all_attrs = {name: variable.attrs for name, variable in encoded.items()}
    result = {}
    for name, variable in variables.items():
        sample, place = encoded[name], places[name]
        attrs = dict(sample.attrs)
        if _is_number(variable) or _is_time(variable):
            attrs |= {key: sample.encoding[key] for key in _LATE if sample.encoding.get(key) is not None}
            applied = with_bounds_units(all_attrs, name) | attrs
            dtype = _number_type(sample.dtype, place)
            done = variable.attrs.keys() - (() if dtype.kind == "f" else FILLS)
            applied = {key: applied[key] for key in MEANING if key in applied and key not in done}
            packer = Packer(place, dtype, applied, rounds=True)
        else:
            variable = sample = _as_text(sample, name)
            attrs = dict(sample.attrs)
            packer = Packer(place, _text_type(sample, place), {})
        dims = tuple(map(str, variable.dims))
        result[name] = Encoded(variable, packer, dims, variable.shape, attrs, sample.encoding)
    return result


def with_fine_units(variables: Mapping[str, xr.Variable], dim: str | None) -> dict[str, xr.Variable]:
    """xarray's units of time suit only the first values: days, for one step. Later ones must fit too."""
    bounds = {str(it.attrs.get("bounds", it.encoding.get("bounds"))) for it in variables.values()}
    result = dict(variables)
    for name, variable in variables.items():
        is_chosen = (
            name in bounds or variable.chunks or variable.encoding.keys() & {"units", "dtype", *SCALING}
        )
        if dim in variable.dims and not is_chosen and _is_time(variable):
            result[name] = variable.copy(deep=False)
            result[name].encoding["units"] = _fine_units(variable.values)
    return result


def _fine_units(values: Array) -> str:
    infer = times.infer_timedelta_units if values.dtype.kind == "m" else times.infer_datetime_units
    unit, since, reference = infer(values).partition(" since ")
    if unit in ("days", "hours", "minutes", "seconds") and "." not in reference:
        return f"seconds{since}{reference}"
    return f"{'nano' if values.dtype.str.endswith('[ns]') else 'micro'}seconds{since}{reference}"


def _without_objects(variable: xr.Variable, name: str) -> xr.Variable:
    """Numbers that are objects, or of pandas' own types, become NumPy's. Text stays as it is."""
    conventions.ensure_not_multiindex(variable, name)
    if not isinstance(variable.dtype, np.dtype) and variable.dtype.kind != "M":
        variable = xr.Variable(variable.dims, variable.to_numpy(), variable.attrs, variable.encoding)
    if variable.dtype.kind != "O" or _is_time(variable):
        return variable
    return ensure_dtype_not_object(_filled(variable, variable.encoding), name)


def _filled(variable: xr.Variable, attrs: Mapping[str, Any]) -> xr.Variable:
    """Objects, with the fill value for missing text."""
    fill = next((attrs[key] for key in FILLS if isinstance(attrs.get(key), str | bytes)), None)
    if fill is None:
        return variable
    values = variable.values
    return variable.to_base_variable().copy(data=np.where(pd.isnull(values), fill, values))


def _sample(variable: xr.Variable) -> xr.Variable:
    """How numbers are encoded does not depend on them."""
    if not (_is_number(variable) and variable.ndim):
        return variable.copy(deep=False)
    empty = np.empty((0,) * variable.ndim, variable.dtype)
    return xr.Variable(variable.dims, empty, variable.attrs, variable.encoding)


def _number_type(dtype: DType, place: str) -> DType:
    if dtype.str[1:] not in DEFAULT_FILL:
        raise TypeError(f"{place}: netCDF has no type for {dtype}")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def _as_text(variable: xr.Variable, name: str) -> xr.Variable:
    variable = strings.EncodedStringCoder(allows_unicode=True).encode(variable, name)  # type: ignore[no-untyped-call]
    result: xr.Variable = strings.CharacterArrayCoder().encode(variable, name)  # type: ignore[no-untyped-call]
    return result


def _text_type(variable: xr.Variable, place: str) -> DType:
    if variable.dtype.kind in "UOT" or variable.encoding.get("dtype") is str:
        return string_dtype()
    if variable.dtype != "S1":
        raise TypeError(f"{place}: netCDF has no type for {variable.dtype}")
    return np.dtype("S1")


def for_existing(
    variable: xr.Variable, place: str, dtype: DType, sizes: list[tuple[str, int]], attrs: Mapping[str, Any]
) -> Encoded:
    """The other arguments are the file's. The variable's own encoding plays no part."""
    variable = variable.copy(deep=False)
    variable.encoding = {key: attrs[key] for key in FILLS if key in attrs}
    if check_string_dtype(dtype) and variable.dtype == object and pd.isnull(variable.values).all():
        # xarray would take these for numbers.
        variable = variable.to_base_variable().copy(data=np.full(variable.shape, attrs.get("_FillValue", "")))
    variable = _without_objects(variable, place)
    dims, width = tuple(name for name, _ in sizes), None
    if dtype == "S1" and variable.dtype.kind in "SUOT" and variable.ndim == len(dims) - 1:
        width = sizes[-1][1]
    own_dims = dims if width is None else dims[:-1]
    if variable.dims != own_dims:
        if sorted(map(str, variable.dims)) != sorted(own_dims):
            raise ValueError(f"{place}: the data has the dimensions {variable.dims}, and the file {own_dims}")
        variable = variable.transpose(*own_dims)
    _check_type(variable, place, dtype, attrs)
    _check_meaning(variable, place, attrs)
    applied = {key: attrs[key] for key in MEANING if key in attrs}
    if any(key in variable.attrs for key in _PACKING):
        applied = {key: value for key, value in applied.items() if key not in _PACKING}
    shape = variable.shape if width is None else (*variable.shape, width)
    described = {key: value for key, value in variable.attrs.items() if key not in MEANING}
    return Encoded(variable, Packer(place, dtype, applied, width=width), dims, shape, described)


def _stored_kind(dtype: DType, attrs: Mapping[str, Any]) -> str:
    if check_string_dtype(dtype):
        return "text"
    if dtype.kind not in "biuf":
        return f"records of {dtype.names}" if dtype.names else str(dtype)
    tag = str(attrs.get("dtype"))
    if "since" in str(attrs.get("units")):
        return "times"
    return (
        "booleans" if tag == "bool" or dtype.kind == "b" else "durations" if "timedelta" in tag else "numbers"
    )


def _check_type(variable: xr.Variable, place: str, dtype: DType, attrs: Mapping[str, Any]) -> None:
    stored = _stored_kind(dtype, attrs)
    if variable.dtype.kind == "m":
        given = "durations"
        stored = given if str(attrs.get("units")) in times.TIME_UNITS else stored
    elif _is_time(variable):
        given = "times"
        if stored == given and variable.size:
            first = variable[(0,) * variable.ndim].values.reshape(1)
            _check_calendar(place, first, attrs.get("calendar", "standard"))
    else:
        # Values that were not decoded say in their attributes what they are.
        given = "text" if variable.dtype.kind in "SUOT" else _stored_kind(variable.dtype, variable.attrs)
    if given != stored:
        raise TypeError(f"{place}: the data holds {given}, and the file {stored}")


def _check_calendar(place: str, first: Array, stored: str) -> None:
    own = times.infer_calendar_name(first)
    _check_same(place, "calendar", own, stored)
    # The standard calendar is the Julian one until then. xarray checks NumPy's times itself.
    if getattr(first[0], "year", _REFORM + 1) <= _REFORM and (own == _PROLEPTIC) != (stored == _PROLEPTIC):
        raise ValueError(f"{place}: the data has the calendar {own!r}, and the file {stored!r}")


def _check_meaning(variable: xr.Variable, place: str, attrs: Mapping[str, Any]) -> None:
    own = variable.attrs
    keys = [key for key in MEANING if key in own]
    # Values that are still packed must be packed alike in every way, and a calendar belongs to its units.
    keys += _PACKING if any(key in own for key in _PACKING) else ()
    for key in keys:
        if not (key == "_FillValue" and key not in attrs and _is_nan(own[key])):
            _check_same(place, key, own.get(key), attrs.get(key, "standard" if key == "calendar" else None))
    if "since" in str(own.get("units")):
        _check_same(place, "calendar", own.get("calendar", "standard"), attrs.get("calendar", "standard"))


def check_given(encoding: Mapping[str, Any], place: str, dtype: DType, attrs: Mapping[str, Any]) -> None:
    """A call may repeat the encoding with which the variable was made."""
    for key in MEANING:
        if key not in encoding:
            continue
        if key != "dtype":
            _check_same(place, key, encoding[key], attrs.get(key, "standard" if key == "calendar" else None))
        elif dtype.kind in "iuf" and attrs.get(key) != "bool":
            _check_same(place, key, np.dtype(encoding[key]).name, dtype.name)


def _is_nan(value: object) -> bool:
    return isinstance(value, float | np.floating) and bool(np.isnan(value))


def _check_same(place: str, key: str, given: Any, stored: Any) -> None:
    if _plain(key, given, stored) != _plain(key, stored, stored):
        raise ValueError(f"{place}: the data has the {key} {given!r}, and the file {stored!r}")


def _plain(key: str, value: Any, stored: Any) -> object:
    """Equal for two spellings of one thing."""
    if key == "calendar":
        return _CALENDAR_SYNONYMS.get(str(value).lower(), str(value).lower())
    if key == "units" and "since" in str(value):
        return times._cleanup_netcdf_time_units(value)
    if isinstance(stored, np.floating) and isinstance(value, int | float | np.number):
        value = type(stored)(value)
    return "nan" if _is_nan(value) else np.ravel(value).tolist()
