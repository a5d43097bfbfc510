"""Runs a program in which `import h5py` gives hyperslab."""

import os
import runpy
import sys

from . import install

USAGE = """\
Runs a program in which `import h5py` gives hyperslab.

Usage: python -m hyperslab.h5py SCRIPT [ARGUMENTS]
       python -m hyperslab.h5py -m MODULE [ARGUMENTS]

Example: python -m hyperslab.h5py -m pytest tests"""


def main(arguments: list[str]) -> None:
    if arguments[:1] in (["-h"], ["--help"]):
        print(USAGE)
    elif arguments[:1] == ["-m"] and arguments[1:]:
        install()
        sys.argv[:] = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif not arguments or arguments[0].startswith("-"):
        sys.exit(USAGE)
    elif not os.path.exists(arguments[0]):
        sys.exit(f"There is no script {arguments[0]!r}")
    else:
        # As Python does for a script. For `-m`, it put the working folder there.
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(arguments[0]))
        install()
        sys.argv[:] = arguments
        runpy.run_path(os.path.abspath(arguments[0]), run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1:])
