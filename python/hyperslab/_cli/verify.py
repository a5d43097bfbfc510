"""`hyperslab verify`."""

import click

from .output import byte_count, json_option, progress_of_bytes, say, say_findings, say_json


@click.command()
@click.argument("file", type=click.Path())
@json_option
def verify(file: str, as_json: bool) -> None:
    """Read every structure, chunk and table index in FILE, and name what is damaged.

    \b
    Example:
      hyperslab verify scan.h5
    """
    from .._tuning.verify import verify

    with progress_of_bytes("Verifying") as progress:
        report = verify(file, progress=progress)
    if as_json:
        say_json(report)
    else:
        say_findings("WARNING", report["warnings"])
        say_findings("DAMAGED", report["damage"])
        counts = f"{report['objects']:,} objects, {report['chunks']:,} chunks, {byte_count(report['bytes'])}"
        say(f"{file}: checked {counts}" + ("; no damage found" if report["ok"] else ""))
    if not report["ok"]:
        raise click.ClickException(f"{file} is damaged; `hyperslab repack --salvage` copies what still reads")
