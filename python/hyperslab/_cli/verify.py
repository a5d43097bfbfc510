"""`hyperslab verify`."""

import click

from .._core.progress import progress_bar
from .._tools.reports import byte_count
from .._tools.verify import verify as check
from .output import finding_lines, json_option, say_result


@click.command()
@click.argument("file", type=click.Path())
@json_option
def verify(file: str, as_json: bool) -> None:
    """Read every structure, chunk and table index in FILE, and name what is damaged.

    \b
    Example:
      hyperslab verify scan.h5
    """
    with progress_bar("Verifying") as progress:
        report = check(file, progress=progress)
    findings = finding_lines("WARNING", report["warnings"]) + finding_lines("DAMAGED", report["damage"])
    counts = f"{report['objects']:,} objects, {report['chunks']:,} chunks, {byte_count(report['bytes'])}"
    verdict = "; no damage found" if report["ok"] else ""
    rest = f"; parts that could not be checked: {report['unchecked']}" if report["unchecked"] else ""
    say_result(as_json, report, [*findings, f"{file}: checked {counts}{verdict}{rest}"])
    if not report["ok"]:
        raise click.ClickException(f"{file} is damaged; `hyperslab repack --salvage` copies what still reads")
