"""Groups, links and attributes."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import ramp, sample_image
from support.snapshot import assert_readers_agree
from support.values import assert_same


def shuffled_names(count):
    return [f"näme {number}" + "x" * (number % 40) for number in np.random.default_rng(0).permutation(count)]


@pytest.mark.parametrize("track_order", [False, True])
@pytest.mark.parametrize("count", [0, 5, 9, 2500])
def test_groups_and_attribute_sets_of_any_size(path, libver, track_order, count):
    names = shuffled_names(count)
    with h5py.File(path, "w", libver=libver, track_order=track_order) as file:
        group = file.create_group("group", track_order=track_order)
        for number, name in enumerate(names):
            group[name] = h5py.SoftLink(f"/{number}")
        for number, name in enumerate(names[:600]):
            group.attrs[name] = number
        for name in names[:600:7]:
            del group[name], group.attrs[name]
    assert_readers_agree(path)
    with hs.File(path) as file:  # Look-ups come first here, before a listing could fill a cache.
        found = [file["group"].get(name, getlink=True) is not None for name in names]
    assert found == [number >= 600 or number % 7 != 0 for number in range(count)]


def test_huge_attributes_and_names(path):
    with h5py.File(path, "w", libver="latest") as file:
        for size in (1, 1000, 20_000, 300_000):
            file.attrs[f"size {size}"] = ramp(size)
        file.attrs["text"] = "long " * 50_000
        for number in range(10):
            file.create_group(str(number) * 6000)
    assert_readers_agree(path)


def test_names_that_are_not_utf8(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file.create_group(b"caf\xe9").attrs[b"\xb0C"] = 1
    with hs.File(path) as file:
        assert list(file) == [b"caf\xe9"]
        assert dict(file[b"caf\xe9"].attrs) == {b"\xb0C": 1}


def visited(method, group):
    seen = []
    getattr(group, method)(lambda name, *item: seen.append((name, *(type(x).__name__ for x in item))))
    return seen


QUESTIONS = {
    "len": lambda f: (len(f), len(f["outer"]), len(f.attrs)),
    "contains": lambda f: [
        name in f for name in ("/", ".", "", "soft/link1", "no/such", "plain/x", "/outer/")
    ],
    "names": lambda f: [
        f[name].name for name in ("/", "soft", "soft/link3", "outer//crowd/", "./outer/./crowd")
    ],
    "absolute": lambda f: f["outer/crowd"]["/plain"].name,
    "parent": lambda f: (f["outer/crowd/link0"].parent.name, f.parent.name),
    "file": lambda f: f["outer/crowd"].file == f,
    "equal": lambda f: (f["plain"] == f["soft/link2"], f["plain"] == f["log"], f["/"] == f, f["log"] != 3),
    "hash": lambda f: len({f["plain"], f["soft/link2"], f["log"]}),
    "get": lambda f: (f.get("absent"), f.get("absent", 3), f.attrs.get("absent", 4)),
    "getclass": lambda f: [f.get(name, getclass=True).__name__ for name in ("plain", "soft", "type")],
    "link class": lambda f: [f.get(name, getclass=True, getlink=True).__name__ for name in ("plain", "soft")],
    "items": lambda f: [(name, item.name) for name, item in f["outer"].items()],
    "reversed": lambda f: list(reversed(f)),
    "attribute items": lambda f: list(f["soft"].attrs.items()),
    "visit": lambda f: visited("visit", f),
    "visit a subgroup": lambda f: visited("visit", f["outer"]),
    "visit links": lambda f: visited("visit_links", f),
    "visit link items": lambda f: visited("visititems_links", f),
    "visit stops": lambda f: f.visititems(lambda name, item: item.name if "crowd" in name else None),
    "require": lambda f: f["outer"].require_group("crowd").name,
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_answers_as_h5py_does(path, libver, question):
    path.write_bytes(sample_image(libver))
    with hs.File(path) as ours, h5py.File(path) as theirs:
        assert_same(QUESTIONS[question](ours), QUESTIONS[question](theirs))


def test_cycles_and_dangling_links(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file.create_group("a/b")
        file["a/b/up"] = file["a"]
        file["a/relative"] = h5py.SoftLink("b/up/b")
        file["dangling"] = h5py.SoftLink("/nowhere")
        file["loop"] = h5py.SoftLink("/loop")
    assert_readers_agree(path)
    with hs.File(path) as file:
        assert visited("visit", file) == [("a",), ("a/b",)]
        assert file["a/relative"] == file["a/b/up/b/up/b"]
        assert file.get("dangling") is None
        with pytest.raises(KeyError):
            file["dangling"]
        with pytest.raises((KeyError, OSError, RuntimeError), match="link"):
            file["loop"]


def test_external_links(path, tmp_path, libver):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "data.h5").write_bytes(sample_image(libver))
    with h5py.File(tmp_path / "sub" / "middle.h5", "w") as file:
        file["next"] = h5py.ExternalLink("data.h5", "/soft")
    with h5py.File(path, "w", libver=libver) as file:
        file["link"] = h5py.ExternalLink("sub/middle.h5", "/next")
        file["gone"] = h5py.ExternalLink("never_written.h5", "/")
    assert_readers_agree(path)
    with hs.File(path) as file:
        assert_same(file["link/link0"][:], ramp((6, 5)))
        assert file["link"].file.filename.endswith("data.h5")
        assert "packed" in file["link"]["/"]
        with pytest.raises(KeyError, match=r"never_written\.h5"):
            file["gone"]
    with hs.File(path, follow_external=False) as file:
        assert file.get("link", getlink=True).filename == "sub/middle.h5"
        with pytest.raises((KeyError, OSError), match="follow_external"):
            file["link"]


def test_natural_naming(path):
    path.write_bytes(sample_image("earliest"))
    with hs.File(path) as file:
        assert isinstance(file.root.outer.crowd.link3, hs.Dataset)
        assert_same(file.root.outer.crowd.link3[:], ramp((6, 5)))
        assert set(file) <= set(dir(file.root))
        assert not hasattr(file.root.outer, "absent")
