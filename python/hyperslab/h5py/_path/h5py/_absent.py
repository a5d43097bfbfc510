"""The error for a name that h5py may have, and hyperslab does not."""

import sys
from functools import partial
from typing import TYPE_CHECKING, NoReturn


def _refuse(owner: str, name: str) -> NoReturn:
    raise AttributeError(f"hyperslab stands in for h5py here, and it has no {owner}.{name}")


def explain_absent_names(package: str) -> None:
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == package:
            vars(module)["__getattr__"] = partial(_refuse, name)


class Partial:
    """A class that has only some of the members of h5py's."""

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            _refuse(f"{type(self).__module__}.{type(self).__name__}", name)
