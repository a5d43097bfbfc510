"""Imports optional packages when they are first needed."""

import importlib
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    """The module, or an ImportError that says how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = f'in the hyperslab source folder, run pip install ".[{extra}]"'
        raise ImportError(f"{purpose} needs {module}: {advice}", name=module) from error
