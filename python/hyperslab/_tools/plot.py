"""Draws the trials of `tune`."""

import os
from collections.abc import Callable
from typing import IO

from .._args.types import Shape
from .._core.extras import require
from .trial import Trial, TuneReport

_figures = require("matplotlib.figure", "plot", "The plot")


def image_path(path: str) -> str:
    """As matplotlib would complete it."""
    suffix, known = os.path.splitext(path)[1][1:].lower(), _figures.Figure().canvas.get_supported_filetypes()
    if suffix and suffix not in known:
        raise ValueError(f"{path}: the plot's name must end in one of {', '.join(sorted(known))}")
    return path if suffix else f"{path.rstrip('.')}.png"


def draw(report: TuneReport, target: str | IO[bytes]) -> None:
    """Size against the time to read and to write, with a colour for each chunk shape."""
    figure = _figures.Figure(figsize=(11, 5), layout="constrained")
    title = f"{report['path']}  {report['shape']}  {report['dtype']}"
    # No font has the surrogates of a name that is not UTF-8.
    figure.suptitle(title.encode(errors="backslashreplace").decode(), parse_math=False)
    panels = figure.subplots(1, 2, sharex=True)
    measures: dict[str, Callable[[Trial], float]] = {
        f"Seconds to read ({' + '.join(report['recommended']['read_seconds'])})": lambda row: sum(
            row["read_seconds"].values()
        ),
        "Seconds to write": lambda row: row["write_seconds"],
    }
    by_chunks: dict[Shape, list[Trial]] = {}
    for row in report["trials"]:
        by_chunks.setdefault(row["keywords"]["chunks"], []).append(row)
    for panel, (title, seconds) in zip(panels, measures.items(), strict=True):
        for chunks, rows in by_chunks.items():
            panel.scatter([row["ratio"] for row in rows], list(map(seconds, rows)), s=18, label=str(chunks))
        for name, marker, ringed in (
            ("present", "s", report["present"]),
            ("recommended", "o", report["recommended"]),
        ):
            if ringed:
                ring = {"s": 160, "marker": marker, "facecolors": "none", "edgecolors": "black"}
                panel.scatter(ringed["ratio"], seconds(ringed), label=f"{name}: {ringed['codec']}", **ring)
        panel.set(xlabel="Compression ratio", ylabel=title, yscale="log")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, labelspacing=1)
    figure.savefig(target)
