"""The other files that external links, virtual datasets and external storage name, as a copy sees them."""

import os
from collections.abc import Iterator, Mapping

from .._core.inputs import places
from .survey import Finding


def left_behind(users: Mapping[bytes, bytes], source: str, target: str) -> Iterator[Finding]:
    """Those that the copy cannot find. `users` has the path of an object that uses each name."""
    for stored, path in users.items():
        name = os.fsdecode(stored)
        before, after = (places(name, holder, from_here=False) for holder in (source, target))
        if before and not (after and os.path.samefile(before[0], after[0])):
            yield path, f"the file {name!r}", "its name does not lead to the same file from the copy's folder"
