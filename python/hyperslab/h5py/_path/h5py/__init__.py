"""hyperslab, under h5py's name. `hyperslab.h5py.install` puts this package first on the path.

It really has that name, because libraries look at `__module__`, and at the packages in a traceback.
"""

import importlib.util as _util
import os as _os
import sys as _sys

if _util.find_spec("hyperslab") is None:
    # A child process inherited the path, but runs another environment's Python. It gets its own h5py.
    _sys.path.remove(_os.path.dirname(_os.path.dirname(__file__)))
    del _sys.modules[__name__]
    __import__(__name__)
else:
    from ._absent import explain_absent_names as _explain
    from ._exports import *  # noqa: F403
    from .version import hyperslab_version as __hyperslab__  # noqa: F401
    from .version import version as __version__  # noqa: F401

    _explain(__name__)
