"""Repacking a file that names others, or that lies elsewhere."""

import h5py
import hyperslab as hs
import pytest
from support.data import ramp
from support.servers import Server, address


def virtual(file, name):
    layout = h5py.VirtualLayout((3,), "i4")
    layout[:] = h5py.VirtualSource(name, "x", (3,))
    file.create_virtual_dataset("user", layout)


def linked(file, name):
    file["user"] = h5py.ExternalLink(name, "x")


def external(file, name):
    file.create_dataset("user", (3,), "i4", external=[(name, 0, 12)])


@pytest.mark.parametrize("use", [virtual, linked, external])
def test_a_neighbour_is_neither_overwritten_nor_silently_left_behind(path, target, use):
    with h5py.File(neighbour := path.with_name("data.h5"), "w") as file:
        file["x"] = ramp(3)
    with h5py.File(path, "w") as file:
        use(file, neighbour.name)
    image = neighbour.read_bytes()
    with pytest.raises(ValueError, match=r"holds the data of .*/user"):
        hs.repack(path, neighbour, force=True)
    assert neighbour.read_bytes() == image
    assert hs.repack(path, target)["warnings"] == []
    (folder := path.with_name("elsewhere")).mkdir()
    [warning] = hs.repack(path, folder / "copy.h5")["warnings"]
    assert (warning["path"], warning["part"]) == ("/user", "the file 'data.h5'")
    if use is linked:
        with pytest.raises(ValueError, match="in another file"):
            hs.repack(path, target, force=True, only="user", compression="gzip")


def test_a_url_is_fetched_in_requests_that_overlap(path, target):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("chunked", data=ramp(2 << 20, "i4"), chunks=(1 << 14,))
        file["flat"] = ramp(2 << 20, "i4")
    with path.open("r+b") as file:
        file.write(b"mine")
    with Server(path.parent, delay=0.02) as server:
        url, _ = address(server.server_port, "http", path.name)
        assert hs.repack(url, target)["source_bytes"] == path.stat().st_size
        assert server.most_waiting > 4
        assert hs.verify(url)["ok"]
    assert hs.diff(path, target) == []
    assert target.read_bytes().startswith(b"mine")
