"""`hyperslab tune`."""

from typing import Any

import click

from .._core.progress import progress_bar
from .._tools.reports import byte_count
from .._tools.search import GOALS
from .._tools.trial import Trial
from .._tools.tune import BANDWIDTH
from .._tools.tune import tune as run_trials
from .output import finding_lines, gain_in_words, json_option, repack_command, say, say_json, say_table


@click.command()
@click.argument("file", type=click.Path())
@click.argument("path", required=False)
@click.option(
    "--access",
    multiple=True,
    metavar="PATTERN",
    help='How it is read: whole (the default), frames, series or an index such as "0,0,:". May be repeated.',
)
@click.option(
    "--goal",
    type=click.Choice(GOALS),
    default="read",
    show_default=True,
    help="What to make least: the time to read or to write, or the size.",
)
@click.option("--plugins", is_flag=True, help="Also recommend codecs that other readers need a plugin for.")
@click.option("--portable", is_flag=True, help="Try only the filters that every libhdf5 has.")
@click.option(
    "--bandwidth",
    type=click.FloatRange(0, min_open=True),
    default=BANDWIDTH / 1e6,
    show_default=True,
    metavar="MB/S",
    help="The speed of the storage.",
)
@click.option("--plot", type=click.Path(dir_okay=False), help="Draw the trade-offs in this image.")
@json_option
def tune(
    file: str, path: str | None, access: tuple[str, ...], bandwidth: float, as_json: bool, **options: Any
) -> None:
    """Try chunk shapes and codecs on samples of the dataset at PATH, or of FILE's largest, and recommend one.

    \b
    Example:
      hyperslab tune scan.h5 /entry/data --access frames --access ":,0,0"
    """
    with progress_bar("Tuning") as progress:
        report = run_trials(
            file, path, access=list(access), bandwidth=bandwidth * 1e6, progress=progress, **options
        )
    if as_json:
        say_json(report)
        return
    best, trials = report["recommended"], report["trials"]
    sizes = f"{byte_count(report['bytes'])}, stored in {byte_count(report['stored_bytes'])}"
    say(f"{report['path']}  {report['shape']}  {report['dtype']}  {sizes}")
    say(f"The best trade-offs of {len(trials)} trials, estimated for storage of {bandwidth:g} MB/s:", "")
    plugin = report["plugin"]

    def mark(row: Trial) -> str:
        return "*" if row == best else "+" if plugin and row["keywords"] == plugin["keywords"] else ""

    shown = [row for row in trials if mark(row) or not any(_beats(other, row) for other in trials)]
    rows = [_cells(row, mark(row) or " ") for row in sorted(shown, key=lambda row: -row["ratio"])]
    if report["present"]:
        rows.append(_cells(report["present"], "  now:"))
    reads = [f"read {label}" for label in best["read_seconds"]]
    say_table([["  codec", "chunks", "size", "ratio", "write", *reads], *rows])
    say("", f"* Recommended for the goal {report['goal']}: {_keywords(best)}")
    if report["repack_options"] is None:
        say("  A repack cannot apply this, as the dataset lies in other files or must keep its chunks.")
    else:
        say(repack_command(report["file"], report["repack_options"]))
    say(*finding_lines("WARNING", report["warnings"]))
    if plugin:
        gain = gain_in_words(plugin["gain"], report["goal"])
        say(f"+ With a plugin, which not every reader has, {gain}: {_keywords(plugin)}")
        if plugin["repack_options"] is not None:
            say(repack_command(report["file"], plugin["repack_options"]))


def _keywords(row: Trial) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in row["keywords"].items() if value is not None)


def _costs(row: Trial) -> tuple[float, ...]:
    return row["stored_bytes"], row["write_seconds"], sum(row["read_seconds"].values())


def _beats(one: Trial, other: Trial) -> bool:
    return one != other and all(a <= b for a, b in zip(_costs(one), _costs(other), strict=True))


def _cells(row: Trial, mark: str) -> list[str]:
    times = [row["write_seconds"], *row["read_seconds"].values()]
    return [
        f"{mark} {row['codec']}",
        str(row["keywords"]["chunks"]),
        byte_count(row["stored_bytes"]),
        f"{row['ratio']:.2f}",
        *(f"{time * 1e3:.3g} ms" if time < 0.9995 else f"{time:.1f} s" for time in times),
    ]
