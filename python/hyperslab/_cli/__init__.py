"""The `hyperslab` command.

A subcommand is a function in a module, both of its name, and a line in `_NAMES`. It is imported on use.
"""

import errno
import importlib
import keyword
import os
import signal
import sys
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
    "dump",
    "import",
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
        word = name + "_" * keyword.iskeyword(name)
        command: click.Command = getattr(importlib.import_module(f".{word}", __name__), word)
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

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        is_file = args[0] not in _NAMES and (
            os.path.exists(args[0]) or not args[0].replace("-", "").isalpha()
        )
        return super().resolve_command(ctx, ["ls", *args] if is_file else args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """click would cut each summary to one line."""
        with formatter.section("Commands"):
            formatter.write_dl(
                [(name, it.get_short_help_str(sys.maxsize)) for name, it in self.commands.items()]
            )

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

    A file in place of the command is listed, as by `ls`.

    \b
    Examples:
      hyperslab scan.h5
      hyperslab dump scan.h5 /entry/data/data 0
    """
