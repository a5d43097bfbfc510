"""`hyperslab demo`: a tour of one small file. A feature joins it by adding to `_WRITERS` and `_SECTIONS`."""

import os
import tempfile
from collections.abc import Callable

import click
import numpy as np

from .. import File, SoftLink, VersionedHDF5File
from .._tools.units import byte_count
from .._tools.whole_file import whole_file
from .ls import ls
from .output import force_option, say
from .query import query
from .stats import stats
from .versions import versions

_FRAMES, _SIDE = 32, 256
_EVENTS = 100_000
_RING = 9


def _write_scan(file: File) -> None:
    random = np.random.default_rng(0)
    radius = np.hypot(*(np.indices((_SIDE, _SIDE)) - _SIDE / 2))
    rings = 100 / (1 + (radius / 20) ** 2) + 30 * np.exp(-(((radius - 80) / 3) ** 2))
    counts = random.poisson(rings, (_FRAMES, _SIDE, _SIDE)).astype("u2")
    file.attrs["title"] = "A simulated scan"
    frames = file.create_dataset(
        "scan/frames", data=counts, chunks=(1, _SIDE, _SIDE), compression="bitshuffle:lz4"
    )
    frames.attrs["units"] = "counts"
    log = file.create_dataset("scan/temperature", (0,), "f4", maxshape=(None,), compression="gzip")
    log.append(293 + random.normal(0, 0.1, _FRAMES).cumsum())
    log.attrs["units"] = "K"
    file["scan/samples"] = ["silicon", "quartz"]
    file["latest"] = SoftLink("/scan")


def _write_events(file: File) -> None:
    random = np.random.default_rng(1)
    events = {
        "time": random.exponential(1e-3, _EVENTS).cumsum().round(6),
        "pixel": random.integers(0, _SIDE**2, _EVENTS, "u2"),
        "energy": random.gamma(4, 3, _EVENTS).round(2),
        "flagged": random.random(_EVENTS) < 0.1,
    }
    file.create_table("events", data=events, compression="blosc2:lz4")


def _show_query(path: str) -> None:
    condition = "energy > 52 and not flagged"
    _heading(f'hyperslab query {os.path.basename(path)} events "{condition}"')
    click.get_current_context().invoke(query, file=path, table="events", condition=condition)


def _show_tree(path: str) -> None:
    _heading(f"hyperslab ls --attrs {os.path.basename(path)}")
    click.get_current_context().invoke(ls, file=path, attrs=True)


def _show_slice(path: str) -> None:
    _heading('file["scan/frames"][[9, 2], 128, 124:132]')
    with File(path) as file:
        click.echo(file["scan/frames"][[9, 2], 128, 124:132])


def _show_stats(path: str) -> None:
    _heading(f"hyperslab stats {os.path.basename(path)}")
    click.get_current_context().invoke(stats, file=path)


def _show_stack(path: str) -> None:
    from .. import frames

    _heading('hs.frames.project(file["scan/frames"], rings).mean(axis=0)')
    radius = np.hypot(*(np.indices((_SIDE, _SIDE)) - _SIDE / 2))
    rings = np.array([radius // _RING == number for number in range(_SIDE // 2 // _RING)])
    with File(path) as file:
        curve = frames.project(file["scan/frames"], rings / rings.sum((1, 2), keepdims=True)).mean(axis=0)
        totals = frames.reduce(file["scan/frames"], "sum", axis="pixels")
    for number, mean in enumerate(curve):
        say(f"radius {number * _RING:3} {mean:5.1f} {'#' * round(mean / 2)}")
    _heading('hs.frames.reduce(file["scan/frames"], "sum", axis="pixels")[:6]')
    click.echo(totals[:6])


def _write_history(file: File) -> None:
    history = VersionedHDF5File(file)
    with history.stage_version("factory") as version:
        version.create_dataset("gain", data=np.linspace(0.9, 1.1, _SIDE), chunks=(64,))
    with history.stage_version("recalibrated") as version:
        version["gain"][3] = 0


def _show_history(path: str) -> None:
    context, name = click.get_current_context(), os.path.basename(path)
    _heading(f"hyperslab versions {name}")
    context.invoke(versions, file=path)
    _heading(f"hyperslab versions {name} --diff factory recalibrated")
    context.invoke(versions, file=path, diff=("factory", "recalibrated"))


_WRITERS: list[Callable[[File], None]] = [_write_scan, _write_events, _write_history]
_SECTIONS: list[Callable[[str], None]] = [
    _show_tree,
    _show_slice,
    _show_query,
    _show_stack,
    _show_history,
    _show_stats,
]


def _heading(text: str) -> None:
    say()
    say(f"> {text}")


@click.command()
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Keep the file, at this path.")
@force_option
def demo(output: str | None, force: bool) -> None:
    """Make a small file and show what hyperslab does with it.

    \b
    Example:
      hyperslab demo --output demo.h5
    """
    if output is None:
        with tempfile.TemporaryDirectory() as directory:
            _tour(os.path.join(directory, "demo.h5"), replace=False)
    else:
        _tour(output, replace=force)


def _tour(path: str, *, replace: bool) -> None:
    with whole_file(path, replace=replace) as draft, File(draft, "x", sync=False) as file:
        for write in _WRITERS:
            write(file)
    say(f"Wrote {path} ({byte_count(os.path.getsize(path))})")
    for show in _SECTIONS:
        show(path)
