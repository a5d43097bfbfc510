"""The `hyperslab` command. Each subcommand has a module."""

import errno
import warnings
from typing import Any

import click

from .. import __version__
from .demo import demo
from .diff import diff
from .inspect import inspect
from .integrate import integrate
from .ls import ls
from .output import FILE_ERRORS, explain, printable
from .query import query
from .recover import recover
from .repack import repack
from .stats import stats
from .tune import tune
from .verify import verify
from .versions import versions


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except (click.exceptions.Exit, click.Abort):
            raise
        except (*FILE_ERRORS, ImportError) as error:
            if isinstance(error, OSError) and error.errno == errno.EPIPE:
                raise  # click ends quietly when the reader of the output has gone.
            raise click.ClickException(printable(explain(error))) from None


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    click.echo(f"Warning: {printable(str(message))}", err=True)


@click.group(
    cls=_Commands,
    commands=[demo, diff, inspect, integrate, ls, query, recover, repack, stats, tune, verify, versions],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="hyperslab")
def main() -> None:
    """Look into HDF5 files and look after them.

    \b
    Example:
      hyperslab ls scan.h5
    """
