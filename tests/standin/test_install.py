"""`import h5py` gives hyperslab: here, in workers, and whether or not h5py is installed."""

import subprocess
import sys

import h5py
import numpy as np
import pytest


def test_a_script_gets_its_arguments_and_its_folder(tmp_path):
    (tmp_path / "neighbour.py").write_text("import h5py")
    code = "import neighbour, sys; print(__name__, sys.argv[1:], neighbour.h5py.File.__mro__[3].__module__)"
    (tmp_path / "script.py").write_text(code + "; sys.exit(3)")
    command = [sys.executable, "-m", "hyperslab.h5py", tmp_path / "script.py", "-m", "--help"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "__main__ ['-m', '--help'] hyperslab._core.file\n")


def test_a_module_runs(tmp_path):
    (tmp_path / "job.py").write_text("import h5py, sys; print(__name__, sys.argv[1:], h5py.version.info)")
    command = [sys.executable, "-m", "hyperslab.h5py", "-m", "job", "x"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).startswith("__main__ ['x'] hyperslab")


@pytest.mark.parametrize(("arguments", "message"), [(["-m"], "Usage"), (["absent.py"], "no script")])
def test_bad_arguments(arguments, message):
    done = subprocess.run(
        [sys.executable, "-m", "hyperslab.h5py", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 1 and message in done.stderr


def test_it_is_too_late_once_h5py_is_imported(run):
    done = run("import h5py, hyperslab.h5py; hyperslab.h5py.install()", check=False)
    assert "RuntimeError: h5py is already imported" in done.stderr


def test_workers_and_child_processes(run, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = np.arange(10)
    printed = run("""
        import multiprocessing, subprocess, sys

        def is_ours():
            import h5py
            return hasattr(h5py, "__hyperslab__")

        if __name__ == "__main__":
            import hyperslab.h5py
            hyperslab.h5py.install()
            hyperslab.h5py.install()
            import distributed, h5py
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(is_ours))
            print(subprocess.call([sys.executable, "-c", "import h5py; h5py.__hyperslab__"]) == 0)
            with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
                print(client.submit(is_ours).result())
                print(client.submit(lambda x: int(x[:].sum()), h5py.File("a.h5")["x"]).result())
    """)
    assert printed.split() == ["True", "True", "True", "45"]


def test_nothing_comes_from_the_real_h5py(stand_in):
    printed = stand_in("""
        import sys, h5py, hdf5plugin, h5netcdf
        with h5netcdf.File("a.nc", "w") as file:
            file.dimensions["x"] = 1
        files = [module.__file__ for name, module in sys.modules.items() if name.split(".")[0] == "h5py"]
        print(all("_path" in file for file in files))
    """)
    assert printed == "True\n"


def test_a_python_without_hyperslab_keeps_its_own_h5py(stand_in, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "h5py.py").write_text("owner = 'other'")
    printed = stand_in("""
        import os, subprocess, sys
        path = os.pathsep.join([os.environ["PYTHONPATH"].split(os.pathsep)[0], "other"])
        command = [sys.executable, "-S", "-c", "import h5py; print(h5py.owner)"]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True)
    """)
    assert printed == "other\n"


def test_what_is_absent_or_cannot_be_honoured_says_so(stand_in):
    printed = stand_in("""
        import h5py
        file = h5py.File("a.h5", "w")
        for use in (
            lambda: h5py.register_driver,
            lambda: h5py.h5f.mount,
            lambda: file.id.id,
            lambda: setattr(h5py.get_config(), "complex_names", ("a", "b")),
            lambda: h5py.h5p.create(h5py.h5p.DATASET_CREATE).set_obj_track_times(True),
        ):
            try:
                use()
            except (AttributeError, TypeError, ValueError) as error:
                print(error)
    """).splitlines()
    endings = ["h5py.register_driver", "h5py.h5f.mount", "FileID.id", "complex_names", "track_times=True"]
    for line, ending in zip(printed, endings, strict=True):
        assert line.startswith("hyperslab") and line.endswith(ending)
