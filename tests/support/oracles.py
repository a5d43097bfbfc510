"""The oracles that not every machine has. A test that lacks one skips and names it; in CI it fails."""

import ctypes.util
import importlib
import importlib.metadata
import importlib.util
import os
import shutil
import sys
from pathlib import Path

import pytest

# Where scripts/install-oracles puts them. The system's own come second.
PREFIX = Path(sys.prefix, "oracles")
_REMEDY = "scripts/install-oracles installs it, with micromamba, mamba or conda"


def _missing(reason):
    __tracebackhide__ = True
    if os.environ.get("CI", "").lower() not in ("", "0", "false"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def program(name):
    found = shutil.which(name, path=PREFIX / "bin") or shutil.which(name)
    return found or _missing(f"{name} is missing: {_REMEDY}")


def library(name):
    ours = (PREFIX / "lib" / f"lib{name}{suffix}" for suffix in (".so", ".dylib"))
    found = next(filter(Path.exists, ours), None) or ctypes.util.find_library(name)
    return ctypes.CDLL(found or _missing(f"lib{name} is missing: {_REMEDY}"))


def package(name):
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        _missing(f"{name} is missing: requirements/dev.in says where it can be installed")
    return importlib.import_module(name)


def needs(name, major):
    """Marks a test whose oracle is wrong, or gives another answer, before that version."""
    is_older = int(importlib.metadata.version(name).partition(".")[0]) < major
    return pytest.mark.skipif(is_older, reason=f"needs {name} {major} as its oracle")
