"""`hyperslab recover`."""

import click

from .._core.file import recover as recover_file
from .output import json_option, say_result

_OUTCOMES = {
    "clean": "nothing to recover",
    "finished": "finished an interrupted commit",
    "trimmed": "cut off data that was never committed",
}


@click.command()
@click.argument("file", type=click.Path())
@json_option
def recover(file: str, as_json: bool) -> None:
    """Make FILE fit for other libraries again after its writer was killed.

    The file ends up exactly at its last commit.

    \b
    Example:
      hyperslab recover scan.h5
    """
    outcome = recover_file(file)
    say_result(as_json, {"file": file, "outcome": outcome}, [f"{file}: {_OUTCOMES[outcome]}"])
