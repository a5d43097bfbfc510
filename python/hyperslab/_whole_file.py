"""Output files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def whole_file(path: str, *, replace: bool) -> Iterator[str]:
    """Gives a path to write beside `path`, and then moves it there: it appears whole or not at all."""
    if not replace and os.path.lexists(path):
        raise FileExistsError(f"{path} exists; pass --force to replace it")
    with tempfile.TemporaryDirectory(dir=os.path.dirname(path) or ".", prefix=".hyperslab-") as directory:
        draft = os.path.join(directory, "draft")
        yield draft
        if not replace:
            open(path, "xb").close()
        os.replace(draft, path)
