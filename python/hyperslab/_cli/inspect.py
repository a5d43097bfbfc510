"""`hyperslab inspect`."""

import textwrap

import click

from .._core.progress import progress_bar
from .._tools.advice import Advice
from .._tools.inspect import DatasetRecord, Space
from .._tools.inspect import inspect as look_into
from .._tools.reports import byte_count
from .output import json_option, repack_command, say, say_json, say_table


@click.command()
@click.argument("file", type=click.Path())
@click.argument("path", required=False)
@json_option
def inspect(file: str, path: str | None, as_json: bool) -> None:
    """Show how FILE, or the part at PATH, is stored, what makes it slow or large, and the remedies.

    \b
    Example:
      hyperslab inspect scan.h5
    """
    with progress_bar("Inspecting") as progress:
        report = look_into(file, path, progress=progress)
    failures = [record for record in report["datasets"] if "error" in record]
    if as_json:
        say_json(report)
    else:
        rows = [_row(record) for record in report["datasets"] if "layout" in record]
        say_table([["dataset", "shape", "layout", "chunks", "filters", "size", "stored", "ratio"], *rows])
        for record in failures:
            say(f"{record['path']}  ERROR: {record['error']}")
        if report["space"]:
            say("", _space(report["space"]))
        _say_findings(report["file"], report["findings"])
    if failures:
        raise click.ClickException(f"{len(failures)} of {len(report['datasets'])} could not be read")


def _row(record: DatasetRecord) -> list[str]:
    return [
        record["path"],
        str(record["shape"]),
        record["layout"],
        str(record["chunks"] or "-"),
        " + ".join(record["filters"]) or "-",
        byte_count(record["bytes"]),
        byte_count(record["stored_bytes"]),
        "-" if record["ratio"] is None else f"{record['ratio']:.2f}",
    ]


def _space(space: Space) -> str:
    parts = {"data": space["data"]}
    if space["unused"] is None:
        parts["metadata or unused"] = space["metadata"]
    else:
        parts |= {"metadata": space["metadata"], "unused": space["unused"]}
    if space["user_block"]:
        parts["user block"] = space["user_block"]
    return f"File: {byte_count(space['total'])} = " + " + ".join(
        f"{byte_count(size)} {name}" for name, size in parts.items()
    )


def _say_findings(file: str, findings: list[Advice]) -> None:
    for finding in findings:
        say("", f"{finding['path']}: {finding['kind']}")
        for text in (finding["message"], f"Remedy: {finding['remedy']}"):
            say(*(f"  {line}" for line in textwrap.wrap(text, 98, break_on_hyphens=False)))
        if finding["repack_options"] is not None:
            say(repack_command(file, finding["repack_options"]))
    if not findings:
        say("No findings.")
