"""`hyperslab diff`."""

import click

from .._core.progress import progress_bar
from .._tools.compare import Difference
from .._tools.diff import diff as compare
from .output import json_option, say_result


@click.command()
@click.argument("first", type=click.Path())
@click.argument("second", type=click.Path())
@click.argument("path", required=False)
@click.option("--rtol", type=float, default=0, help="The tolerance, as a share of the value in SECOND.")
@click.option("--atol", type=float, default=0, help="The absolute tolerance, which adds to that.")
@json_option
def diff(first: str, second: str, path: str | None, rtol: float, atol: float, as_json: bool) -> None:
    """Compare the contents of two files, or of PATH in both. How they are stored does not count.

    The status is 0 only if they are equal.

    \b
    Example:
      hyperslab diff scan.h5 small.h5 --atol 1e-6
    """
    with progress_bar("Comparing") as progress:
        differences = compare(first, second, path, rtol=rtol, atol=atol, progress=progress)
    report = {"first": first, "second": second, "differences": differences}
    say_result(as_json, report, map(_describe, differences) if differences else ["No differences"])
    if differences:
        raise SystemExit(1)


def _describe(found: Difference) -> str:
    place = found["path"] + ("" if found["attribute"] is None else f", attribute {found['attribute']!r}")
    both = f"{found['first']} vs {found['second']}"
    match found["kind"]:
        case "unreadable":
            return f"{place}: cannot be compared: {found['cause']}"
        case "values" if found["index"]:
            return f"{place}: values differ: {found['count']:,}, the first at {list(found['index'])}: {both}"
        case "type" | "shape":
            return f"{place}: {found['kind']} {both}"
    return f"{place}: {both}"
