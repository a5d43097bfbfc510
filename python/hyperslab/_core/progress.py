"""Progress bars. rich is imported only when one is about to show."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

# Called with the work done, and its total.
Progress: TypeAlias = Callable[[int, int], object]

_DELAY_SECONDS = 1.0


@contextmanager
def progress_bar(label: str, *, always: bool = False) -> Iterator[Progress | None]:
    """A bar on the standard error, if that is a terminal and the work takes over a second; or `always`.

    `label` may hold `{task.completed}` and `{task.total}`.
    """
    due = time.monotonic() + (0 if always else _DELAY_SECONDS)
    update: Progress | None = None

    def report(done: int, total: int) -> None:
        nonlocal update
        if update is None and time.monotonic() >= due:
            update = stack.enter_context(_shown_bar(label))
        if update is not None:
            update(done, total)

    with ExitStack() as stack:
        yield report if always or (sys.stderr is not None and sys.stderr.isatty()) else None


@contextmanager
def _shown_bar(label: str) -> Iterator[Progress]:
    from rich import console, progress

    with progress.Progress(
        label,
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        # A notebook redraws a line as a terminal does, and needs no widgets for that.
        console=console.Console(stderr=True, force_terminal=True, force_jupyter=False),
        # Results that are printed meanwhile must still reach the standard output.
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("")
        yield lambda done, total: bar.update(task, completed=done, total=total)


def counter(progress: Progress | None, total: int) -> Callable[[int], None]:
    """What to call with each further amount of work."""
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        done = min(total, done + amount)
        if progress is not None:
            progress(done, total)

    return advance
