"""The only way from a low module to a higher one: `hooks.tables.Table`, `hooks.dask.to_array`.

An object's `file` is a `File`, a group gives tables, and a dataset goes to Dask, yet all of those are built
on what gives them. So the package's root says which module provides each, and it is loaded on first use.
"""

import importlib
from typing import TYPE_CHECKING

providers: dict[str, str] = {}

if TYPE_CHECKING:
    from .. import _tables as tables
    from .._integrations import arrow, dask, engines, notebooks, plugins, remote
    from ..h5py import _ids as ids
    from ..h5py import _spaces as spaces
    from . import file, group

    __all__ = [
        "arrow",
        "dask",
        "engines",
        "file",
        "group",
        "ids",
        "notebooks",
        "plugins",
        "remote",
        "spaces",
        "tables",
    ]
else:

    def __getattr__(name):
        if name not in providers:
            raise AttributeError(f"There is no hook {name!r}")
        module = globals()[name] = importlib.import_module(providers[name], "hyperslab")
        return module
