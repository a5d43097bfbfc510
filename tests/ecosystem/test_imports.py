import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import hyperslab as hs
import pytest
from hyperslab._core.extras import require


def test_import_loads_only_numpy_and_the_standard_library():
    code = "import sys, numpy; before = set(sys.modules); import hyperslab; print(*set(sys.modules) - before)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    packages = {name.partition(".")[0] for name in modules.split()}
    assert packages - sys.stdlib_module_names <= {"hyperslab", "numpy"}


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("pandas", "pandas", hs.read_hdf),
        ("dask.array", "dask", lambda file: file["t"].to_dask()),
        ("dask.dataframe", "dask", lambda file: file["t"].to_dask_dataframe()),
    ],
)
def test_a_missing_extra_says_how_to_install_it(monkeypatch, module, extra, use):
    monkeypatch.setitem(sys.modules, module, None)
    with hs.File.in_memory() as file:
        file.create_table("t", {"a": [1]})
        with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
            use(file)


def test_the_advice_names_what_each_extra_needs(monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    monkeypatch.setitem(sys.modules, "absent", None)
    for extra, requirements in project["optional-dependencies"].items():
        with pytest.raises(ImportError) as caught:
            require("absent", extra, "This")
        command = str(caught.value).partition(": run ")[2].partition(" (or")[0]
        assert shlex.split(command) == ["pip", "install", *requirements]
