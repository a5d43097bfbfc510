"""Output files that appear whole or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from .._args.urls import is_remote, shown_name
from .._core import hooks
from .._native import publish
from .inputs import Input, refuse_inputs
from .reports import byte_count

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def whole_file(path: str, *, replace: bool, inputs: Iterable[Input] = ()) -> Iterator[str]:
    """Gives a path with the same last part, in a new folder beside `path`, and then moves the file there.

    Nothing that the `inputs` are read from is ever replaced.
    """
    refuse_inputs(path, inputs)
    _check(path, replace)
    with _folder_beside(path) as folder:
        draft = os.path.join(folder, os.path.basename(path))
        with _blaming(path, _NO_ROOM):
            yield draft
        _check(path, replace)
        with _blaming(path):
            # The old contents go, or the user deletes the input, only once these would survive a power loss.
            with open(draft, "r+b") as file:
                os.fsync(file.fileno())
            # Some file systems have no permissions.
            with suppress(FileNotFoundError, PermissionError):
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            publish(draft, path, replace)


@contextmanager
def whole_upload(url: str, *, replace: bool, inputs: Iterable[Input] = ()) -> Iterator[str]:
    """Like `whole_file`, for a URL."""
    if any(isinstance(source, str) and shown_name(source) == shown_name(url) for source in inputs):
        raise ValueError(f"{shown_name(url)} is the input too")
    try:
        upload = hooks.remote.start_upload(url, replace)
    except FileExistsError as error:
        raise FileExistsError(f"{error}; --force, or force=True, would overwrite it") from None
    try:
        yield upload.draft
    except BaseException:
        upload.discard()
        raise
    upload.finish()


def check_output(path: str, *, replace: bool, inputs: Iterable[Input] = ()) -> None:
    """Fails now if `whole_file` would refuse to start."""
    refuse_inputs(path, inputs)
    _check(path, replace)
    with _folder_beside(path):
        pass


@contextmanager
def _folder_beside(path: str) -> Iterator[str]:
    """Unlike a `TemporaryDirectory`, it also goes if Ctrl-C comes while it is being made or removed."""
    folder = os.path.join(os.path.dirname(path) or os.curdir, f".hyperslab-{os.urandom(6).hex()}")
    try:
        with _blaming(path):
            os.mkdir(folder, 0o700)
        yield folder
    finally:
        try:
            _remove(folder)
        except KeyboardInterrupt:
            _remove(folder)
            raise


def _remove(folder: str) -> None:
    if os.path.isdir(folder):
        for name in os.listdir(folder):
            os.unlink(os.path.join(folder, name))
        os.rmdir(folder)


def _check(path: str, replace: bool) -> None:
    if os.path.isdir(path):
        raise IsADirectoryError(f"{path} is a directory")
    if is_remote(path):
        raise ValueError(f"{shown_name(path)} is not a local path; write a local file and upload it")
    if not os.path.basename(path):
        raise ValueError(f"{path!r} is not the name of a file")
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(f"{path} is not a regular file")
    if not replace and os.path.lexists(path):
        size = f" ({byte_count(os.path.getsize(path))})" if os.path.exists(path) else ""
        raise FileExistsError(f"{path} exists{size}; --force, or force=True, would overwrite it")
    if os.path.exists(path) and _is_being_written(path):
        raise BlockingIOError(f"{path} is open for writing, and those changes would be lost")


def _is_being_written(path: str) -> bool:
    """By the lock that hyperslab and libhdf5 take. Windows replaces no open file anyway."""
    if sys.platform != "win32":
        import fcntl

        try:
            with open(path, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False


@contextmanager
def _blaming(path: str, numbers: tuple[int, ...] | None = None) -> Iterator[None]:
    """Makes the system's errors name the output, rather than the draft or the input."""
    try:
        yield
    except OSError as error:
        if error.errno is None or (numbers is not None and error.errno not in numbers):
            raise
        raise OSError(error.errno, os.strerror(error.errno), path) from error
