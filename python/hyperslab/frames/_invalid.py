"""Values that do not count, as ranges in the frames' type."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._args.types import DType

Invalid: TypeAlias = float | tuple[float, float] | None
# The least and the greatest value.
Range: TypeAlias = tuple[float, float]


def pixel_dtype(dtype: DType) -> DType:
    """The type in which the kernels see numbers of this type."""
    kind, size = np.dtype(dtype).kind, np.dtype(dtype).itemsize
    return np.dtype(f"f{4 if size <= 4 else 8}" if kind == "f" else f"{kind.replace('b', 'u')}{size}")


def as_ranges(invalid: Invalid) -> list[Range]:
    """From the keyword."""
    if invalid is None:
        return []
    bounds = list(invalid) if isinstance(invalid, tuple | list) else [invalid, invalid]
    bounds = [bound.item() if isinstance(bound, np.generic) else bound for bound in bounds]
    is_pair = len(bounds) == 2 and all(isinstance(bound, int | float) for bound in bounds)
    if not is_pair or bounds[0] > bounds[1]:
        raise ValueError(
            f"invalid must be a number, or the least and the greatest of a range, not {invalid!r}"
        )
    return [(bounds[0], bounds[1])]


def outside(least: float, greatest: float, dtype: DType) -> list[Range]:
    """What lies beyond two valid values."""

    def beyond(bound: float, way: int) -> float:
        if dtype.kind != "f":
            return (math.floor(bound) if way > 0 else math.ceil(bound)) + way
        narrow = dtype if dtype.itemsize <= 8 else pixel_dtype(dtype)
        with np.errstate(over="ignore"):
            return float(np.nextafter(narrow.type(bound), narrow.type(way * math.inf)))

    below = [(-math.inf, beyond(least, -1))] if math.isfinite(least) else []
    return below + ([(beyond(greatest, 1), math.inf)] if math.isfinite(greatest) else [])


@dataclass(frozen=True)
class Dummy:
    """The value that marks an invalid pixel, and how far from it a value may be."""

    value: float
    delta: float | None
    # A detector's own marker is cast to the type in which frames are stored, as in C.
    wraps: bool

    def range(self, stored: DType) -> Range:
        value = self.value.item() if isinstance(self.value, np.generic) else self.value
        if self.wraps and stored.kind in "iu":
            value = np.int64(value).astype(stored).item()
        delta = abs(self.delta or 0)
        if isinstance(value, int) and stored.kind in "iu":
            delta = int(delta)  # Floats cannot tell the greatest 64-bit integers apart.
        return value - delta, value + delta


# As pyFAI has it: the top three values of an unsigned type, or -3 to -1.
DECTRIS = Dummy(-2, 1.5, wraps=True)


def converted(marked: Range, stored: DType, dtype: DType) -> Range:
    """What markers become when they are read as another type, which clips them."""
    if dtype.kind not in "iu" or stored.kind not in "iu" or stored == dtype:
        return marked
    limits = np.iinfo(dtype)
    if marked[0] < limits.min:
        raise ValueError(f"Read as {dtype}, the markers of invalid pixels in {stored} look like counts")
    return min(marked[0], limits.max), min(marked[1], limits.max)


def encoded(ranges: Iterable[Range], dtype: DType) -> tuple[bytes, ...]:
    """As few ascending pairs of pixels as cover the ranges. The kernels are fastest with one."""
    pixel, ranges = pixel_dtype(dtype), list(ranges)
    is_float, merged = pixel.kind == "f", list[list[float]]()
    for low, high in sorted(pair for pair in ranges if not any(map(math.isnan, pair))):
        if not is_float:
            low, high = max(low, np.iinfo(pixel).min), min(high, np.iinfo(pixel).max)
            if low > high or (low := math.ceil(low)) > (high := math.floor(high)):
                continue
        if merged and low <= merged[-1][1] + (not is_float):
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    if is_float and ranges and not merged:
        merged.append([1, 0])  # Even an empty range leaves out what is not finite.
    with np.errstate(over="ignore"):
        return tuple(np.array(pair, dtype if is_float else pixel).astype(pixel).tobytes() for pair in merged)
