"""Integrated curves as columns of text."""

import os
from collections.abc import Iterator

import numpy as np

from .._args.types import Array
from ._output_file import radial_axis
from ._results import Integration

_BLOCK_LINES = 1 << 16


def xye_paths(path: str, frames: Array) -> list[str]:
    """The format holds one curve, so several frames each get a file with their number."""
    stem, suffix = os.path.splitext(path)
    numbers = np.ravel(frames) if np.min(frames) >= 0 else range(frames.size)
    return [path] if frames.size == 1 else [f"{stem}_{number:05}{suffix}" for number in numbers]


def _radial_heading(result: Integration) -> str:
    return "{} ({})".format(*radial_axis(result.unit))


def _lines(columns: list[Array], separator: str) -> str:
    """Nine digits tell any two float32 apart."""
    table = np.stack(np.broadcast_arrays(*columns), axis=-1)
    line = separator.join(["%.9g"] * len(columns)) + "\n"
    return line * (table.size // len(columns)) % tuple(table.ravel().tolist())


def xye(result: Integration, place: int) -> Iterator[str]:
    yield f"# {_radial_heading(result)} intensity error\n"
    yield _lines([result.radial, result.intensity[place], result.sigma[place]], " ")


def csv(result: Integration) -> Iterator[str]:
    """A line for each bin of each frame."""
    axes = {} if result.azimuthal is None else {"chi (deg)": result.azimuthal[:, None]}
    axes[_radial_heading(result)] = result.radial
    values = {"intensity": result.intensity} | ({} if result.sigma is None else {"error": result.sigma})
    yield ",".join(["frame", *axes, *values]) + "\n"
    frames = np.reshape(result.frames, (-1,) + (1,) * len(axes))  # type: ignore[arg-type]
    length = max(1, _BLOCK_LINES * len(frames) // result.intensity.size)
    for rows in (slice(start, start + length) for start in range(0, len(frames), length)):
        yield _lines([frames[rows], *axes.values(), *(array[rows] for array in values.values())], ",")
