"""Imports optional packages when they are first needed."""

import importlib
from types import ModuleType

# As in pyproject.toml. Naming these works however hyperslab was installed, and does not build it again.
REQUIREMENTS = {
    "dask": ["dask[array,dataframe,distributed]>=2025.1"],
    "pandas": ["pandas>=2.2"],
    "xarray": ["xarray>=2025.10"],
    "tables": ["pandas>=2.2", "pyarrow>=18"],
    "csv": ["duckdb>=1.5", "pyarrow>=18"],
    "remote": ["fsspec>=2024.6", "aiohttp>=3.9"],
    "s3": ["s3fs>=2024.6"],
    "integrate": ["pyFAI>=2026.9"],
    "plot": ["matplotlib>=3.8"],
    "plugins": ["h5py>=3.11", "hdf5plugin>=4.4"],
}


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """The module, or an ImportError that says how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        packages = " ".join(f'"{requirement}"' for requirement in REQUIREMENTS[extra])
        advice = f'run pip install {packages} (or, in the hyperslab source folder, pip install ".[{extra}]")'
        raise ImportError(f"{purpose} needs {module}: {advice}", name=module) from error
