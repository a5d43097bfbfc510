"""Values that do not count."""

import math
from typing import Any, TypeAlias

import numpy as np

from ._part import pixel_dtype

Invalid: TypeAlias = float | tuple[float, float] | None


def invalid_range(invalid: Invalid, dtype: Any) -> bytes | None:
    """The least and the greatest invalid value as pixels. The least is the greater one if there is none."""
    if invalid is None:
        return None
    bounds = list(invalid) if isinstance(invalid, tuple | list) else [invalid, invalid]
    bounds = [bound.item() if isinstance(bound, np.generic) else bound for bound in bounds]
    if (
        len(bounds) != 2
        or not all(isinstance(bound, int | float) for bound in bounds)
        or bounds[0] > bounds[1]
    ):
        raise ValueError(
            f"invalid must be a number, or the least and the greatest of a range, not {invalid!r}"
        )
    (low, high), pixel = bounds, pixel_dtype(dtype)
    nothing = np.array([1, 0], pixel).tobytes()
    if math.isnan(low) or math.isnan(high):
        return nothing
    if pixel.kind == "f":
        with np.errstate(over="ignore"):
            return np.array(bounds, dtype).astype(pixel).tobytes()
    low, high = max(low, np.iinfo(pixel).min), min(high, np.iinfo(pixel).max)
    return np.array([math.ceil(low), math.floor(high)], pixel).tobytes() if low <= high else nothing
