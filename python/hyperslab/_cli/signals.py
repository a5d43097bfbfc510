"""What Ctrl-C and SIGTERM do while a command runs."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def handling(*numbers: signal.Signals, clean_up: bool) -> Iterator[None]:
    """With `clean_up` they raise `KeyboardInterrupt`, and else they kill. Other handlers are left alone."""
    raising, killing = signal.default_int_handler, signal.SIG_DFL
    with ExitStack() as restore:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if (handler := signal.getsignal(number)) in (raising, killing):
                restore.callback(signal.signal, number, handler)
                signal.signal(number, raising if clean_up else killing)
        yield
