"""A picture of integrated curves."""

import math

import numpy as np

from .._tools.plot import new_figure
from ..frames import Integration, Stack
from ..frames._output_file import radial_axis

_MOST_CURVES = 8
_MOST_ROWS = 500


def draw(result: Integration, title: str, path: str) -> None:
    """Some of the curves, above an image of all of them, or of the first frame if the result is 2-D."""
    rows = Stack(result.intensity, frame_ndim=1 if result.azimuthal is None else 2)
    numbers = np.ravel(result.frames if result.frames is not None else range(len(rows)))
    numbers = numbers if numbers.min() >= 0 else np.arange(len(rows))
    figure = new_figure(8, 7)
    curves, image = figure.subplots(2, sharex=True)
    for number in np.unique(np.linspace(0, len(rows) - 1, _MOST_CURVES).astype(int)):
        values = np.ma.masked_equal(np.atleast_2d(rows[number]), 0).mean(axis=0)
        curves.plot(result.radial, values, linewidth=1, label=f"frame {numbers[number]}")
    curves.set(ylabel="intensity")
    curves.set_title(title, parse_math=False)
    curves.legend(fontsize="small")
    if result.azimuthal is None:
        shown = np.arange(0, len(rows), math.ceil(len(rows) / _MOST_ROWS))
        heights, values, label = numbers[shown], np.array([rows[number] for number in shown]), "frame"
    else:
        heights, values, label = result.azimuthal, rows[0], f"chi (deg), frame {numbers[0]}"
    mesh = image.pcolormesh(
        result.radial, heights, np.ma.masked_equal(values, 0), shading="nearest", rasterized=True
    )
    image.set(xlabel="{} ({})".format(*radial_axis(result.unit)), ylabel=label)
    figure.colorbar(mesh, label="intensity")
    figure.savefig(path, dpi=120)
