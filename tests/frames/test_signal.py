"""Which dataset a NeXus file means, against silx."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support import oracles
from support.corpus import ROOT, needs_corpus
from support.frames import nx_group

nxdata = oracles.package("silx.io.nxdata")


def filled(*values):
    return np.array(values, "u2")[:, None, None] * np.ones((3, 4), "u2")


def values(source):
    return hs.frames.reduce(source, "max", "pixels").tolist()


def with_decoys(data):
    data.update(a=filled(70), data=filled(80), data_000001=filled(90), data_2=filled(91))
    return data


@pytest.mark.parametrize("spelling", [str, np.bytes_, lambda name: np.array([name], "S")])
@pytest.mark.parametrize("between", [[], ["NXprocess"], ["NXsubentry", "NXcollection"]])
def test_a_chain_of_defaults(path, between, spelling):
    with h5py.File(path, "w") as file:
        with_decoys(nx_group(nx_group(file, "entry", "NXentry"), "data", "NXdata", signal="data"))
        group = file
        for nx_class in ("NXentry", *between, "NXdata"):
            with_decoys(nx_group(group, "data", "NXdata", signal="data"))
            group.attrs["default"] = spelling("next")
            group = nx_group(group, "next", nx_class)
        with_decoys(group).attrs["signal"] = spelling("wanted")
        group["wanted"] = filled(1, 2)
        if spelling is str:
            assert nxdata.get_default(file).signal == group["wanted"]
    assert values(path) == [1, 2]


@pytest.mark.parametrize("mark", [1, "1", np.bytes_("1"), np.array([1])])
def test_a_signal_marked_on_its_field(path, mark):
    with h5py.File(path, "w") as file:
        data = with_decoys(nx_group(nx_group(file, "run", "NXentry"), "plot", "NXdata"))
        data["wanted"] = filled(1, 2)
        data["wanted"].attrs["signal"], data["a"].attrs["signal"] = mark, 2
        assert nxdata.NXdata(data).signal == data["wanted"]
    assert values(path) == [1, 2]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, [1, 2, 3]),
        ({"signal": "data_000001"}, [1, 2, 3]),
        ({"signal": "data_000002"}, [2]),
        ({"signal": "data_000001", "auxiliary_signals": ["data_000002", "data_000010"]}, [1]),
    ],
)
def test_numbered_data_files(path, attributes, expected):
    with h5py.File(path, "w") as file:
        data = nx_group(file, "entry/data", "NXdata", **attributes)
        data.update(data_000010=filled(3), data_000001=filled(1), data_000002=filled(2))
    assert values(path) == expected


@pytest.mark.parametrize(
    ("holder", "name", "value", "error", "message"),
    [
        ("entry", "default", "gone", ValueError, "no gone"),
        ("entry", "default", "empty", ValueError, "no frames"),
        ("entry", "default", "link", FileNotFoundError, r"absent\.h5"),
        ("entry/data", "signal", "gone", ValueError, "no dataset gone"),
    ],
)
def test_nothing_stands_in_for_what_is_declared(path, holder, name, value, error, message):
    with h5py.File(path, "w") as file:
        with_decoys(nx_group(file, "entry/data", "NXdata"))
        file.create_group("entry/empty")
        file["entry/link"] = h5py.ExternalLink("absent.h5", "/")
        file[holder].attrs[name] = value
    with pytest.raises(error, match=message):
        hs.frames.Stack(path)


def test_defaults_in_a_circle(path):
    with h5py.File(path, "w") as file:
        file.attrs["default"] = "entry"
        nx_group(file, "entry", "NXentry", default="up")["up"] = h5py.SoftLink("/")
        file["entry/data/data"] = filled(4)
    assert values(path) == [4]


@needs_corpus
@pytest.mark.parametrize("folder", ["punx", "nexpy", "rosettasciio/nexus"])
def test_public_files(folder):
    compared = 0
    for path in filter(h5py.is_hdf5, sorted((ROOT / folder).rglob("*.*"))):
        with h5py.File(path) as theirs, hs.File(path) as ours:
            groups = [theirs]
            theirs.visititems(lambda _, member, groups=groups: groups.append(member))
            for group in (group for group in groups if isinstance(group, h5py.Group)):
                found = nxdata.get_default(group)
                signal = None if found is None else found.signal
                if signal is not None and signal.shape and signal.size and signal.dtype.kind in "iuf":
                    stack = hs.frames.Stack(ours[group.name], frame_ndim=signal.ndim)
                    assert stack.shape == signal.shape, f"{path}:{group.name}"
                    if not signal.is_virtual:
                        np.testing.assert_array_equal(stack[0], signal[()])
                    compared += 1
    assert compared
