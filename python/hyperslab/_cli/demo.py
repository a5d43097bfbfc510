"""`hyperslab demo`: a tour of one small file."""

import os
import shlex
import tempfile
from contextlib import nullcontext

import click
import numpy as np

from .. import File, SoftLink, VersionedHDF5File
from .._tools.reports import byte_count
from .._tools.whole_file import whole_file
from .ls import ls
from .output import force_option, say
from .query import query
from .stats import stats
from .versions import versions

_FRAMES, _SIDE = 32, 256
_EVENTS = 100_000
_RING = 9
_RADIUS = np.hypot(*(np.indices((_SIDE, _SIDE)) - _SIDE / 2))


def _write_scan(file: File) -> None:
    random = np.random.default_rng(0)
    rings = 100 / (1 + (_RADIUS / 20) ** 2) + 30 * np.exp(-(((_RADIUS - 80) / 3) ** 2))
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


def _write_history(file: File) -> None:
    history = VersionedHDF5File(file)
    with history.stage_version("factory") as version:
        version.create_dataset("gain", data=np.linspace(0.9, 1.1, _SIDE), chunks=(64,))
    with history.stage_version("recalibrated") as version:
        version["gain"][3] = 0


def _heading(text: str) -> None:
    say("", f"> {text}")


def _show_command(command: click.Command, words: str, path: str) -> None:
    """FILE among the words stands for the path."""
    _heading(f"hyperslab {command.name} {words.replace('FILE', os.path.basename(path))}")
    arguments = [os.path.join(os.curdir, path) if word == "FILE" else word for word in shlex.split(words)]
    with command.make_context(command.name, arguments) as context:
        command.invoke(context)


def _show_slice(path: str) -> None:
    _heading('file["scan/frames"][[9, 2], 128, 124:132]')
    with File(path) as file:
        click.echo(file["scan/frames"][[9, 2], 128, 124:132])


def _show_stack(path: str) -> None:
    from .. import frames

    _heading('hs.frames.project(file["scan/frames"], rings).mean(axis=0)')
    rings = np.equal.outer(np.arange(_SIDE // 2 // _RING), _RADIUS // _RING)
    with File(path) as file:
        curve = frames.project(file["scan/frames"], rings / rings.sum((1, 2), keepdims=True)).mean(axis=0)
        totals = frames.reduce(file["scan/frames"], "sum", axis="pixels")
    for number, mean in enumerate(curve):
        say(f"radius {number * _RING:3} {mean:5.1f} {'#' * round(mean / 2)}")
    _heading('hs.frames.reduce(file["scan/frames"], "sum", axis="pixels")[:6]')
    click.echo(totals[:6])


@click.command()
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Keep the file, at this path.")
@force_option
def demo(output: str | None, force: bool) -> None:
    """Make a small file and show what hyperslab does with it.

    \b
    Example:
      hyperslab demo --output demo.h5
    """
    with tempfile.TemporaryDirectory() if output is None else nullcontext("") as folder:
        path = os.path.join(folder, "demo.h5") if output is None else output
        with whole_file(path, replace=force) as draft, File(draft, "x", sync=False) as file:
            for write in (_write_scan, _write_events, _write_history):
                write(file)
        say(f"Wrote {path} ({byte_count(os.path.getsize(path))})")
        _show_command(ls, "--attrs FILE", path)
        _show_slice(path)
        _show_command(query, 'FILE events "energy > 52 and not flagged"', path)
        _show_stack(path)
        _show_command(versions, "FILE", path)
        _show_command(versions, "FILE --diff factory recalibrated", path)
        _show_command(stats, "FILE", path)
