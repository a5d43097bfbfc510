"""Figures and their files, and the plot of `tune`'s trials."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from .._args.types import FileLike, Shape
from .._core.extras import require
from .inputs import Input
from .trial import Trial, TuneReport
from .whole_file import whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float = 11, height: float = 5) -> "Figure":
    figures = require("matplotlib.figure", "plot", "A plot")
    figure: Figure = figures.Figure((width, height), layout="constrained")
    return figure


def check_format(path: str) -> None:
    """Fails now if saving a figure would after a long run."""
    known = new_figure().canvas.get_supported_filetypes()
    if os.path.splitext(path)[1][1:].lower() not in known:
        raise ValueError(f"{path} must end in the name of a picture format: {', '.join(sorted(known))}")


@contextmanager
def plot_file(plot: FileLike | None, inputs: list[Input]) -> Iterator[str | IO[bytes] | None]:
    """What to draw in, if anything. A missing package or folder should not cost a whole search."""
    if isinstance(plot, str | bytes | os.PathLike):
        path = os.fsdecode(plot)
        # As matplotlib would complete it.
        path = path if os.path.splitext(path)[1][1:] else f"{path.rstrip('.')}.png"
        check_format(path)
        with whole_file(path, replace=True, inputs=inputs) as draft:
            yield draft
    else:
        if plot is not None:
            new_figure()
        yield plot


def draw(report: TuneReport, target: str | IO[bytes]) -> None:
    """Size against the time to read and to write, with a colour for each chunk shape."""
    figure = new_figure()
    title = f"{report['path']}  {report['shape']}  {report['dtype']}"
    # No font has the surrogates of a name that is not UTF-8.
    figure.suptitle(title.encode(errors="backslashreplace").decode(), parse_math=False)
    panels = figure.subplots(1, 2, sharex=True)
    reads = " + ".join(report["recommended"]["read_seconds"])
    measures: dict[str, Callable[[Trial], float]] = {
        f"Seconds to read ({reads})": lambda row: sum(row["read_seconds"].values()),
        "Seconds to write": lambda row: row["write_seconds"],
    }
    marked = [("present", "s", report["present"]), ("recommended", "o", report["recommended"])]
    by_chunks: dict[Shape, list[Trial]] = {}
    for row in report["trials"]:
        by_chunks.setdefault(row["keywords"]["chunks"], []).append(row)
    for panel, (title, seconds) in zip(panels, measures.items(), strict=True):
        for chunks, rows in by_chunks.items():
            panel.scatter([row["ratio"] for row in rows], list(map(seconds, rows)), s=18, label=str(chunks))
        for name, marker, ringed in marked:
            if ringed:
                ring = {"s": 160, "marker": marker, "facecolors": "none", "edgecolors": "black"}
                panel.scatter(ringed["ratio"], seconds(ringed), label=f"{name}: {ringed['codec']}", **ring)
        panel.set(xlabel="Compression ratio", ylabel=title, yscale="log")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, labelspacing=1)
    figure.savefig(target)
