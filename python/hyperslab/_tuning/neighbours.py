"""The other files that external links, virtual datasets and external storage name, as a copy sees them."""

import os
from collections.abc import Iterator, Mapping

from .. import _names
from .survey import Finding


def check(users: Mapping[bytes, bytes], source: str, target: str) -> Iterator[Finding]:
    """Refuses a target that is one of them, and yields those that it cannot find.

    `users` has the path of an object that uses each name.
    """
    for stored, path in users.items():
        name = os.fsdecode(stored)
        before, after = _found(name, source), _found(name, target)
        # Names are also tried from the working directory.
        if os.path.exists(target) and any(os.path.samefile(it, target) for it in before + _found(name, "")):
            raise ValueError(f"{target} holds the data of {source}:{_names.as_text(path)}, so it must stay")
        if before and not (after and os.path.samefile(before[0], after[0])):
            yield path, f"the file {name!r}", "its name does not lead to the same file from the copy's folder"


def _found(name: str, holder: str) -> list[str]:
    """What the name leads to from the file that holds it, the likeliest first."""
    folder = os.path.dirname(holder)
    places = [os.path.join(folder, name), os.path.join(folder, os.path.basename(name))]
    return [place for place in places if os.path.isfile(place)]
