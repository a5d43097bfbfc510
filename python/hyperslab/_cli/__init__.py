"""The `hyperslab` command.

A subcommand is a function in a module, both of its name, and a line in `_NAMES`. It is imported on use.
"""

import errno
import importlib
import signal
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import click

from .. import __version__
from .output import FILE_ERRORS, explain, hide_secrets_of, printable
from .signals import handling

_NAMES = (
    "demo",
    "diff",
    "inspect",
    "integrate",
    "ls",
    "query",
    "recover",
    "repack",
    "stats",
    "tune",
    "verify",
    "versions",
)


class _LazyCommands(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        if name not in _NAMES:
            raise KeyError(name)
        command: click.Command = getattr(importlib.import_module(f".{name}", __name__), name)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


class _Program(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        hide_secrets_of(args)
        if not args:
            return super().parse_args(ctx, args)  # This shows the help.
        with _errors_in_one_line():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        # A scheduler's time limit must not leave a large hidden draft behind, so SIGTERM acts as Ctrl-C does.
        with _errors_in_one_line(), handling(signal.SIGTERM, clean_up=True), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return super().invoke(ctx)


@contextmanager
def _errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.Exit, click.Abort):
        raise
    except click.UsageError as error:
        hint = "" if error.ctx is None else f" (see `{error.ctx.command_path} --help`)"
        raise click.UsageError(printable(error.format_message()) + hint) from None
    except (*FILE_ERRORS, ImportError) as error:
        if isinstance(error, OSError) and error.errno == errno.EPIPE:
            raise  # click ends quietly when the reader of the output has gone.
        raise click.ClickException(printable(explain(error))) from None


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    click.echo(f"Warning: {printable(str(message))}", err=True)


@click.group(cls=_Program, commands=_LazyCommands(), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="hyperslab")
def main() -> None:
    """Look into HDF5 files and look after them.

    \b
    Example:
      hyperslab ls scan.h5
    """
