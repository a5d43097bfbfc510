"""Checks an installed hyperslab, in an environment without extras. Run it with that environment's Python."""

import importlib.metadata
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import hyperslab as hs


def expect(condition, complaint):
    if not condition:
        sys.exit(f"smoke_test: {complaint}")


def main():
    package = Path(hs.__file__).resolve().parent
    expect(package.is_relative_to(Path(sys.prefix).resolve()), f"{package} is not an installed copy")
    expect((package / "py.typed").exists(), "py.typed is missing")
    expect((package / "_native.pyi").exists(), "the stubs are missing")
    expect("hyperslab" in importlib.metadata.entry_points(group="xarray.backends").names, "no xarray engine")

    command = Path(sysconfig.get_path("scripts"), "hyperslab")
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (["demo", "--output", "demo.h5"], ["verify", "demo.h5"]):
            subprocess.run([command, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        with hs.File(Path(folder, "demo.h5"), "r+") as file:
            file.create_dataset("added", data=range(1000), compression="gzip")
        with hs.File(Path(folder, "demo.h5")) as file:
            expect(
                file["added"][:].tolist() == list(range(1000)), "values changed on their way through a file"
            )
            try:
                file["added"].to_dask()
            except ImportError as error:
                expect("pip install" in str(error), f"a missing extra gives no command: {error}")
            else:
                expect(False, "the extra 'dask' is installed")
    print(f"hyperslab {hs.__version__} works in {sys.prefix}")


if __name__ == "__main__":
    main()
