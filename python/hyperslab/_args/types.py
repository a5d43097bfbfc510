"""Short names for the types in annotations."""

from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
DType: TypeAlias = "np.dtype[Any]"
Name: TypeAlias = str | bytes
Shape: TypeAlias = tuple[int, ...]
MaxShape: TypeAlias = tuple[int | None, ...]
# ID, whether a writer may skip it, parameters, name.
Filter: TypeAlias = tuple[int, bool, tuple[int, ...], bytes]
# A selection as files store it: kind, rank and numbers.
Stored: TypeAlias = tuple[Literal["all", "none", "regular", "points", "blocks"], int, Any]
