import hyperslab as hs
import numpy as np
import pytest
from support import oracles


@pytest.fixture
def history(path):
    with hs.File(path, "w") as file:
        history = hs.VersionedHDF5File(file)
        with history.stage_version("a") as version:
            version.create_dataset("x", data=np.arange(10), chunks=(4,), fillvalue=-1).attrs["unit"] = "m"
        yield history


@pytest.fixture
def peer():
    return oracles.package("versioned_hdf5")
