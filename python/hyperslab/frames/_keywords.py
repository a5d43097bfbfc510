"""pyFAI's keywords, in each of its spellings."""

import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Literal, TypeAlias, cast, get_args

import numpy as np

from .._core.extras import require

if TYPE_CHECKING:
    from pyFAI.containers import ErrorModel as TheirErrorModel
    from pyFAI.method_registry import IntegrationMethod
    from pyFAI.units import Unit as TheirUnit

Split: TypeAlias = Literal["no", "bbox", "full"]
ErrorModel: TypeAlias = Literal["no", "variance", "poisson", "azimuthal", "hybrid"]
MethodLike: TypeAlias = "str | Sequence[object] | Mapping[str, object] | IntegrationMethod | None"
ErrorModelLike: TypeAlias = "str | TheirErrorModel | None"
UnitLike: TypeAlias = "str | TheirUnit | tuple[str | TheirUnit, str | TheirUnit]"
RangeLike: TypeAlias = Sequence[float | None] | None

_MOST_BINS = 2**31 - 1
# What the words of a method's name say of splitting. The others name an algorithm or a device.
_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("no", "nosplit", "numpy", "cython", "python"), "no"),
    **dict.fromkeys(("bbox", "splitbbox"), "bbox"),
    **dict.fromkeys(("full", "fullsplit", "splitpixel"), "full"),
}
_ALGORITHMS = ("csr", "csc", "lut")
_DEVICES = ("ocl", "opencl", "cpu", "gpu", "histogram")


def pyfai(module: str) -> ModuleType:
    return require(f"pyFAI.{module}", "integrate", "Azimuthal integration")


@dataclass(frozen=True)
class Unit:
    """A radial unit of pyFAI's."""

    name: str
    # The quantity, and this unit's multiple of pyFAI's own for it.
    space: str
    scale: float
    is_positive: bool = True
    # One that pyFAI does not know by name. The others are not kept, because they cannot be pickled.
    custom: "TheirUnit | None" = None

    @property
    def is_common(self) -> bool:
        return self == _COMMON_UNITS.get(self.name)

    @property
    def theirs(self) -> "TheirUnit":
        return pyfai("units").to_unit(self.custom or self.name)


_COMMON_UNITS = {
    name: Unit(name, name.partition("_")[0], scale)
    for name, scale in (
        ("q_nm^-1", 1.0),
        ("q_A^-1", 0.1),
        ("2th_deg", 180 / math.pi),
        ("2th_rad", 1.0),
        ("r_mm", 1000.0),
        ("r_m", 1.0),
    )
}


def split(method: MethodLike) -> Split | None:
    """Only the splitting changes the numbers, so the algorithm and the device are passed over."""
    if method is None:
        return None
    if not getattr(method, "weighted_average", True):
        raise ValueError(f"The method {method} is unweighted, which is not supported")
    found = getattr(method, "split", None)
    if isinstance(method, str):
        words = re.findall("[a-z]+", method.lower())
        is_sparse = any(word in _ALGORITHMS for word in words)
        if all(word in (*_SPLITS, *_ALGORITHMS, *_DEVICES, "split") for word in words):
            named = [
                _SPLITS[it]
                for it in words
                if it in _SPLITS and not (is_sparse and it in ("cython", "python"))
            ]
            found = named[0] if named else "bbox" if is_sparse else None
    elif isinstance(method, Mapping):
        found = method.get("split") or method.get("pixel_splitting")
    elif found is None and isinstance(method, Sequence):
        found = next((word for word in method if isinstance(word, str)), None)
    if (name := str(found).lower()) not in get_args(Split):
        raise ValueError(f'method must split pixels in the way "no", "bbox" or "full", not {method!r}')
    return cast(Split, name)


def error_model(value: ErrorModelLike) -> ErrorModel | None:
    """pyFAI takes the start of a name, and its own constants."""
    if value is None:
        return None
    word = str(getattr(value, "name", value)).lower()
    for name in get_args(ErrorModel):
        if name.startswith(word) or word == {"no": "none", "poisson": "poissonian"}.get(name):
            return cast(ErrorModel, name)
    raise ValueError(f"error_model must be None or one of {', '.join(get_args(ErrorModel))}, not {value!r}")


def units(unit: UnitLike) -> tuple[Unit, str]:
    """The radial and the azimuthal unit."""
    radial, azimuthal = unit if isinstance(unit, tuple | list) and len(unit) == 2 else (unit, "chi_deg")
    if str(azimuthal) not in ("chi_deg", "chi_rad"):
        raise ValueError(f"The azimuthal unit must be chi_deg or chi_rad, not {azimuthal!r}")
    if isinstance(radial, str) and radial in _COMMON_UNITS:
        return _COMMON_UNITS[radial], str(azimuthal)
    known = pyfai("units")
    named = known.RADIAL_UNITS.get(str(radial))
    theirs = named if isinstance(radial, str) else None if isinstance(radial, known.UnitFiber) else radial
    if not isinstance(theirs, known.Unit):
        raise ValueError(
            f"The unit {radial!r} is not one of pyFAI's radial units: {', '.join(known.RADIAL_UNITS)}"
        )
    custom = None if theirs is named else theirs
    return Unit(str(theirs), theirs.space, theirs.scale, bool(theirs.positive), custom), str(azimuthal)


def whole_number(name: str, value: int) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def bin_counts(npt: int, npt_azim: int | None) -> tuple[int, int | None]:
    counts = [whole_number("npt", npt), 1 if npt_azim is None else whole_number("npt_azim", npt_azim)]
    if min(counts) < 1 or math.prod(counts) > _MOST_BINS:
        raise ValueError(f"The number of bins must be from 1 to {_MOST_BINS}, not {npt} x {counts[1]}")
    return counts[0], None if npt_azim is None else counts[1]


def ends(name: str, given: RangeLike, whole: tuple[float, float] | None = None) -> tuple[float, float] | None:
    """An end of the azimuth may be None, for that of the `whole` circle. A radial range must ascend."""
    if given is None or all(end is None for end in given):
        return None
    if len(given) == 2:
        low, high = (
            own if end is None else end for end, own in zip(given, whole or [math.nan] * 2, strict=True)
        )
        if math.isfinite(low) and math.isfinite(high) and (whole or low < high):
            return float(low), float(high)
    raise ValueError(f"{name} must be a finite start and end, not {given!r}")


def polarization(factor: "float | Sequence[float] | None") -> tuple[float, float] | None:
    """The factor, and the angle of its axis."""
    if factor is None:
        return None
    pair = factor if isinstance(factor, tuple | list) and len(factor) == 2 else (factor, 0.0)
    if factor is True:
        raise ValueError("polarization_factor must be a number, not True")
    if abs(share := number("polarization_factor", pair[0])) > 1:
        raise ValueError(f"polarization_factor must be from -1 to 1, not {pair[0]!r}")
    return share, number("polarization_factor", pair[1])


def number(name: str, value: object, least: float = -math.inf) -> float:
    check_single(**{name: value})
    if not math.isfinite(found := float(cast(float, value))) or found < least:
        bound = f" of at least {least}" if math.isfinite(least) else ""
        raise ValueError(f"{name} must be a finite number{bound}, not {value!r}")
    return found


def check_single(**keywords: object) -> None:
    """NumPy would spread an array of one value for each frame over the columns."""
    for name, value in keywords.items():
        if np.ndim(value) != 0:  # type: ignore[arg-type]
            raise ValueError(f"{name} must be one number, not an array; monitor takes one for each frame")


def quantiles(percentile: float | Sequence[float]) -> tuple[float, float]:
    values = np.ravel(percentile).astype(float)
    if not 1 <= values.size <= 2 or not np.all((values >= 0) & (values <= 100)):
        raise ValueError(f"percentile must be one or two numbers from 0 to 100, not {percentile!r}")
    return float(values.min()) / 100, float(values.max()) / 100
