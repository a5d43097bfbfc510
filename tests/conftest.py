import hdf5plugin  # noqa: F401 (lets h5py read every filter)
import hyperslab as hs
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

_COMMON = {"database": None, "deadline": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=100, derandomize=True, **_COMMON)
# For a long hunt: pytest --hypothesis-profile=thorough
settings.register_profile("thorough", max_examples=3000, derandomize=False, **_COMMON)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "error::pytest.PytestUnhandledThreadExceptionWarning")


def pytest_collection_modifyitems(items):
    """A hang in native code ignores signals, so a watchdog thread ends the run and shows where it was."""
    if settings().derandomize:
        for item in items:
            item.add_marker(pytest.mark.timeout(600, method="thread"))


@pytest.fixture(autouse=True)
def usual_print_options():
    """Importing nexusformat changes them."""
    with np.printoptions(threshold=1000, precision=8, suppress=False):
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.h5"


@pytest.fixture
def file(path):
    with hs.File(path, "w") as opened:
        yield opened


@pytest.fixture(params=["earliest", "latest"])
def libver(request):
    """The oldest and the newest structures that h5py writes."""
    return request.param


@pytest.fixture
def configure():
    """`hs.configure`, undone after the test."""
    previous = hs.configure()
    yield hs.configure
    hs.configure(**previous)
