"""New files behind URLs. Each is written locally, and then appears whole or not at all."""

import atexit
import os
import posixpath
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from fsspec.core import url_to_fs

from ..._args.urls import shown
from ..._core import transactions
from ..._native import Handle
from .base import outlive_main_thread
from .fetch import explained

_T = TypeVar("_T")
# Here an object appears only once its last byte has arrived.
_OBJECT_STORES = ("s3://", "s3a://", "gs://", "gcs://", "abfs://", "az://")


class Upload:
    """`draft` is the local file's path, in a folder of its own."""

    def __init__(self, url: str, replace: bool, options: dict[str, Any]) -> None:
        if url.startswith(("http://", "https://")) or "::" in shown(url):
            raise ValueError(
                f"{shown(url)}: such a remote file can only be read; an object store takes new ones"
            )
        self._url, self._replace, self._process = url, replace, os.getpid()
        self._fs, self._path = self._attempt(lambda: url_to_fs(url, **options))
        if not posixpath.basename(self._path) or url.endswith("/"):
            raise ValueError(f"{shown(url)} is not the name of a file")
        self._fs.invalidate_cache(self._path)
        if not replace and self._attempt(lambda: self._fs.exists(self._path)):
            raise FileExistsError(f"{shown(url)} exists")
        self.draft = os.path.join(tempfile.mkdtemp(prefix="hyperslab-"), posixpath.basename(self._path))
        self._handle: Handle | None = None
        self._earlier_failure = getattr(sys, "last_value", None)

    def _attempt(self, step: Callable[[], _T], lead: str = "") -> _T:
        outlive_main_thread()
        try:
            return step()
        except Exception as error:
            safe = explained(error, self._url, (FileExistsError, ImportError, TypeError, ValueError), lead)
        raise safe

    def finish_at_exit(self, handle: Handle) -> None:
        """As a local file is committed if the program forgets to close it."""
        self._handle = handle
        atexit.register(self._at_exit)

    def _at_exit(self) -> None:
        if self._handle is not None and self._process == os.getpid():
            transactions.close(self._handle)
            has_failed = getattr(sys, "last_value", None) is not self._earlier_failure
            self.discard() if has_failed and not hasattr(sys, "ps1") else self.finish()

    def finish(self) -> None:
        """After a failure the draft stays, and the error says where."""
        atexit.unregister(self._at_exit)
        if self._process == os.getpid():
            self._attempt(self._put, f"it was not uploaded, and is kept as {self.draft}: ")
            self.discard()

    def _put(self) -> None:
        if self._url.startswith(_OBJECT_STORES):
            self._fs.put_file(self.draft, self._path, mode="overwrite" if self._replace else "create")
            return
        hidden = posixpath.join(posixpath.dirname(self._path), f".hyperslab-{os.urandom(6).hex()}")
        try:
            self._fs.put_file(self.draft, hidden)
            if not self._replace and self._fs.exists(self._path):
                raise FileExistsError("it exists now")
            self._fs.mv(hidden, self._path)
        except BaseException:
            with suppress(OSError):
                self._fs.rm_file(hidden)
            raise

    def discard(self) -> None:
        atexit.unregister(self._at_exit)
        if self._process == os.getpid():
            shutil.rmtree(os.path.dirname(self.draft), ignore_errors=True)
