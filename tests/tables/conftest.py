import hyperslab as hs
import pytest


@pytest.fixture
def file(path):
    with hs.File(path, "w") as opened:
        yield opened
