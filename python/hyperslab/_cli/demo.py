"""`hyperslab demo`: a tour of one small file. A feature joins it by adding to `_WRITERS` and `_SECTIONS`."""

import os
import tempfile
from collections.abc import Callable

import click
import numpy as np

from .. import File, SoftLink
from .ls import ls
from .output import byte_count, say
from .stats import stats

_FRAMES, _SIDE = 32, 256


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


_WRITERS: list[Callable[[File], None]] = [_write_scan]
_SECTIONS: list[Callable[[str], None]] = [_show_tree, _show_slice, _show_stats]


def _heading(text: str) -> None:
    say()
    say(f"> {text}")


@click.command()
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Keep the file, at this path.")
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
def demo(output: str | None, force: bool) -> None:
    """Make a small file and show what hyperslab does with it.

    \b
    Example:
      hyperslab demo --output demo.h5
    """
    if output is None:
        with tempfile.TemporaryDirectory() as directory:
            _tour(os.path.join(directory, "demo.h5"), replace=False)
    elif os.path.lexists(output) and not force:
        raise FileExistsError(f"{output} exists; pass --force to replace it")
    else:
        _tour(output, replace=force)


def _tour(path: str, *, replace: bool) -> None:
    # Built beside its place and then moved there, so that it appears whole or not at all.
    with tempfile.TemporaryDirectory(dir=os.path.dirname(path) or ".", prefix=".hyperslab-") as directory:
        draft = os.path.join(directory, "demo.h5")
        with File(draft, "x") as file:
            for write in _WRITERS:
                write(file)
        if not replace:
            open(path, "xb").close()
        os.replace(draft, path)
    say(f"Wrote {path} ({byte_count(os.path.getsize(path))})")
    for show in _SECTIONS:
        show(path)
