"""Compares the data's coordinates with the file's."""

import numpy as np

from ..._args.types import Array, Shape
from .encoding import Encoded
from .packing import seconds_in
from .schema import Variable


def check(encoded: Encoded, variable: Variable, start: Shape) -> None:
    given, stored = _both(encoded, variable, start, encoded.shape)
    differs = np.asarray(~_matches(given, stored, encoded))
    if differs.any():
        where = tuple(np.argwhere(differs).tolist()[0])[: encoded.source.ndim]
        raise ValueError(
            f"{encoded.packer.place}: the data's coordinate is not the file's; the first to differ is "
            f"{encoded.source[where].values}"
        )


def locate(encoded: Encoded, variable: Variable) -> int:
    """Where the data's coordinate starts in the file's."""
    given, stored = _both(
        encoded, variable, (0,) * len(variable.axes), tuple(it.length for it in variable.axes)
    )
    if not len(given):
        return 0
    matching = _matches(given[:1], stored, encoded).reshape(len(stored), given[:1].size)
    is_first = np.asarray(matching.all(axis=1))
    starts = [
        start
        for start in np.flatnonzero(is_first[: max(0, len(stored) - len(given) + 1)]).tolist()
        if _matches(given, stored[start : start + len(given)], encoded).all()
    ]
    if len(starts) != 1:
        cause = "occur more than once in" if starts else "are not one run of"
        raise ValueError(
            f"{encoded.packer.place}: the data's values {cause} the file's, so they tell no region"
        )
    return int(starts[0])


def _both(encoded: Encoded, variable: Variable, start: Shape, shape: Shape) -> tuple[Array, Array]:
    given = encoded.packer(encoded.source.values)
    variable.extend()
    box = tuple(slice(first, first + size) for first, size in zip(start, shape, strict=True))
    dataset = variable.dataset
    is_text = given.dtype.kind in "UOT"
    return given, np.asarray((dataset.asstr("utf-8") if is_text else dataset)[box])


def _matches(given: Array, stored: Array, encoded: Encoded) -> Array:
    if given.dtype.kind != "f":
        return np.asarray(given == stored)
    if encoded.source.dtype.kind not in "MmO":
        return np.asarray((given == stored) | (np.isnan(given) & np.isnan(stored)))
    # Decoding rounds a time to a microsecond at worst, so one that came from the file may not return exactly.
    seconds = seconds_in(encoded.packer.attrs["units"])
    return np.isclose(given, stored, rtol=2**-51, atol=1e-6 / seconds, equal_nan=True)
