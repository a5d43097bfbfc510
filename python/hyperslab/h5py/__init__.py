"""Stands in for h5py inside other libraries.

`_path/h5py` is a package of that name, which `install` puts first on the path. The modules beside this one
are the low-level objects that hyperslab's own classes give too.
"""

import importlib as _importlib
import os as _os
import sys as _sys

__all__ = ["install"]

_FOLDER = _os.path.join(_os.path.dirname(_os.path.abspath(__file__)), "_path")


def install() -> None:
    """Makes `import h5py` give hyperslab, in this process and in those that it starts from now on.

    Call it before anything imports h5py, or it raises `RuntimeError`. A second call does nothing.
    """
    present = _sys.modules.get("h5py")
    if present is not None and not hasattr(present, "__hyperslab__"):
        raise RuntimeError(
            "h5py is already imported, so hyperslab cannot stand in for it. Call hyperslab.h5py.install() "
            "before any other import, or run: python -m hyperslab.h5py script.py"
        )
    _sys.path[:] = [_FOLDER, *(folder for folder in _sys.path if folder != _FOLDER)]
    inherited = _os.environ["PYTHONPATH"].split(_os.pathsep) if _os.environ.get("PYTHONPATH") else []
    _os.environ["PYTHONPATH"] = _os.pathsep.join([_FOLDER, *(it for it in inherited if it != _FOLDER)])
    _importlib.import_module("h5py")
