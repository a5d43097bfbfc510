"""`hyperslab repack`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import click

from .._core.progress import progress_bar
from .._tools.access_patterns import as_patterns
from .._tools.recipes import Chunks
from .._tools.repack import repack as copy
from .._tools.reports import byte_count
from .._tools.tune import TuneOptions
from .output import finding_lines, gain_in_words, json_option, repack_command, say, say_json


def _chunks(context: click.Context, option: click.Parameter, text: str | None) -> Chunks | None:
    if text is None:
        return None
    parts = [part.rpartition("=") for part in text.split(",")]
    names = [name.strip() for name, _, _ in parts]
    with suppress(ValueError):
        extents = [None if extent.strip() == ":" else int(extent) for _, _, extent in parts]
        if all(names) or "=" not in text:
            return dict(zip(names, extents, strict=True)) if all(names) else extents
    raise click.BadParameter(f"{text!r} is not a shape such as 100,8,: or time=100,lat=:")


def _given_words(tuning: TuneOptions, only: Sequence[str], sortby: str | None, salvage: bool) -> list[str]:
    """The words that were given beside --auto."""
    pairs: list[tuple[str, object]] = [("--access", pattern) for pattern in as_patterns(tuning.get("access"))]
    pairs += [*(("--only", path) for path in only), ("--goal", tuning.get("goal")), ("--sortby", sortby)]
    return [str(word) for pair in pairs if pair[1] is not None for word in pair] + ["--salvage"] * salvage


@click.command()
@click.argument("source", type=click.Path())
@click.argument("target", type=click.Path())
@click.option("--compression", metavar="NAME", help="gzip, zstd, blosc2:zstd, bitshuffle:lz4, ... or none.")
@click.option("--level", type=int, help="The level of compression.")
@click.option("--shuffle/--no-shuffle", default=None, help="Shuffle bytes before compressing, or do not.")
@click.option("--bitshuffle", is_flag=True, help="Shuffle bits before compressing.")
@click.option(
    "--chunks",
    metavar="SHAPE",
    callback=_chunks,
    help="100,8,: for datasets of that rank, or time=100,lat=: by name; : is a whole axis.",
)
@click.option(
    "--unlimited", multiple=True, metavar="DIM", help="Let a dimension grow: its name, or its axis from 0."
)
@click.option(
    "--fill-missing", is_flag=True, help="Allow chunks that store unwritten frames as the fill value."
)
@click.option("--sortby", metavar="COLUMN", help="Order each table that has this column.")
@click.option("--layout", type=click.Choice(["rows", "columns"]), help="Store each table in this layout.")
@click.option("--auto", is_flag=True, help="Apply the choice of `hyperslab tune` to each dataset.")
@click.option("--access", multiple=True, metavar="PATTERN", help="With --auto: as for `hyperslab tune`.")
@click.option("--goal", metavar="GOAL", help="With --auto: read, write or size.")
@click.option(
    "--plugins", is_flag=True, help="With --auto: allow codecs that other readers need a plugin for."
)
@click.option("--portable", is_flag=True, help="With --auto: keep to the filters that every libhdf5 has.")
@click.option("--only", multiple=True, metavar="PATH", help="Change only what is here. May be repeated.")
@click.option("--salvage", is_flag=True, help="Copy what still reads, and list what was lost.")
@click.option("--cloud", is_flag=True, help="Keep the metadata together, for reading from an object store.")
@click.option("-f", "--force", is_flag=True, help="Overwrite TARGET.")
@json_option
def repack(source: str, target: str, bitshuffle: bool, auto: bool, as_json: bool, **options: Any) -> None:
    """Copy SOURCE to TARGET without its dead space, and store its datasets in another way if asked.

    SOURCE is never changed. Either may be a URL. A salvage that loses something keeps TARGET, and ends with
    status 1.

    \b
    Example:
      hyperslab repack scan.h5 small.h5 --compression gzip --shuffle
    """
    options["access"] = list(options["access"])
    given = {key: options.pop(key) for key in ("access", "goal", "portable", "plugins")}
    tuning = cast(TuneOptions, {key: value for key, value in given.items() if value})
    if tuning and not auto:
        raise click.ClickException(f"--{next(iter(tuning))} needs --auto")
    if bitshuffle and options["shuffle"] is not None:
        raise click.ClickException("--bitshuffle excludes --shuffle and --no-shuffle")
    options |= {"shuffle": "bit" if bitshuffle else options["shuffle"], "only": options["only"] or None}
    options["unlimited"] = [int(it) if it.isdecimal() else it for it in options["unlimited"]]
    with progress_bar("Repacking") as progress:
        report = copy(source, target, auto=tuning if auto else False, progress=progress, **options)
    if as_json:
        say_json(report)
    else:
        if report["fault"]:
            say(f"{source}: {report['fault']}")
        say(*finding_lines("WARNING", report["warnings"]), *finding_lines("LOST", report["lost"]))
        sizes = f"{byte_count(report['source_bytes'])} to {byte_count(report['target_bytes'])}"
        say(f"Wrote {report['target']}: {sizes}; datasets stored anew: {len(report['changed'])}")
        if report["plugin_gain"] is not None:
            gain = gain_in_words(report["plugin_gain"], tuning.get("goal", "read"))
            say(f"With plugins, which not every reader has, {gain}:")
            words = _given_words(tuning, options["only"] or (), options["sortby"], options["salvage"])
            words += [word for name in options["unlimited"] for word in ("--unlimited", str(name))]
            say(repack_command(source, ["--auto", "--plugins", *words]))
    if report["lost"]:
        raise click.ClickException(
            f"{report['target']} lacks the parts that could not be read: {len(report['lost'])}"
        )
