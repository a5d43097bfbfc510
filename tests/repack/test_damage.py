"""`hs.verify` and `hs.repack(salvage=True)`."""

import shutil

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import ramp, sample_image
from support.disk import Disk, is_marked, replay
from support.values import assert_same


def places(findings):
    return {(finding["path"], finding["part"]) for finding in findings}


def test_an_intact_file_passes(path, libver):
    path.write_bytes(sample_image(libver))
    chunks, addresses = [], set()
    with h5py.File(path) as file:
        h5py.h5o.visit(file.id, lambda _, info: addresses.add(info.addr), info=True)
        file.visititems(
            lambda _, it: chunks.append(it.id.get_num_chunks()) if getattr(it, "chunks", None) else None
        )
    report = hs.verify(path)
    assert (report["ok"], report["damage"]) == (True, [])
    assert (report["objects"], report["chunks"]) == (len(addresses) + 1, sum(chunks))


def test_verify_names_each_damaged_part(damaged):
    report = hs.verify(damaged)
    assert not report["ok"]
    assert places(report["damage"]) == {
        ("/g/gone", "its header"),
        ("/g/kept", 'the attribute "note"'),
        ("/g/packed", "the chunk at [200]"),
    }


def test_missing_neighbours(path):
    layout = h5py.VirtualLayout((3,), "i4")
    layout[:] = h5py.VirtualSource("absent.h5", "x", (3,))
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file["soft"] = h5py.SoftLink("/nowhere")
    report = hs.verify(path)
    assert places(report["warnings"]) == {("/", 'the link "soft"')}
    [finding] = report["damage"]
    assert "absent.h5" in finding["cause"]


def test_datasets_that_claim_the_same_bytes(path):
    with h5py.File(path, "w") as file:
        file["a"], file["b"] = ramp(100), ramp(100)
        a, b = (file[name].id.get_offset().to_bytes(8, "little") for name in "ab")
    path.write_bytes(path.read_bytes().replace(b, a))
    [finding] = hs.verify(path)["damage"]
    assert "also belong to" in finding["cause"]


@pytest.mark.parametrize("options", [{}, {"chunks": (150,)}], ids=str)
def test_salvage_keeps_all_that_reads(damaged, target, options):
    with pytest.raises(hs.DamagedFileError):
        hs.repack(damaged, target, **options)
    assert not target.exists()
    assert places(hs.repack(damaged, target, salvage=True, **options)["lost"]) == {
        ("/g", 'the member "gone"'),
        ("/g/kept", 'the attribute "note"'),
        ("/g/packed", "the elements [200..300]" if options else "the chunk at [200]"),
    }
    expected = ramp(400)
    expected[200:300] = -1
    with h5py.File(target) as file:
        assert list(file["g"]) == ["kept", "packed"]
        assert dict(file["g/kept"].attrs) == {"number": 7}
        assert_same(file["g/packed"][:], expected)


def test_salvage_goes_past_a_damaged_index_node(path, target):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=ramp(300) + 1, chunks=(1,))
    image = bytearray(path.read_bytes())
    image[image.index(b"TREE\x01\x00")] = 0
    path.write_bytes(image)
    assert not hs.verify(path)["ok"]
    assert places(hs.repack(path, target, salvage=True)["lost"]) == {("/x", "some of its chunks")}
    with h5py.File(target) as file:
        values = file["x"][:]
    assert 200 < np.count_nonzero(values) < 300
    assert np.all((values == ramp(300) + 1) | (values == 0))


@pytest.mark.parametrize("chunks", [(10_000,), None])
def test_a_file_that_is_cut_short(path, target, chunks):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=ramp(400_000, "i8"), chunks=chunks)
    path.write_bytes(path.read_bytes()[:-300_000])
    assert "cut short" in hs.verify(path)["damage"][0]["cause"]
    report = hs.repack(path, target, salvage=True)
    assert "cut short" in report["fault"]
    assert {finding["path"] for finding in report["lost"]} == {"/x"}
    with h5py.File(target) as file:
        assert_same(file["x"][:350_000], ramp(350_000, "i8"))
        assert not file["x"][370_000:].any()


def test_a_file_that_libhdf5_died_with(path, target):
    with h5py.File(path.with_name("open.h5"), "w", libver="latest") as file:
        file["x"] = ramp(9)
        file.flush()
        shutil.copyfile(file.filename, path)
    assert not hs.verify(path)["ok"]
    assert hs.repack(path, target, salvage=True)["lost"] == []
    with h5py.File(target) as file:
        assert_same(file["x"][:], ramp(9))


def test_whatever_byte_is_wrong_a_salvage_is_sound(path, target, libver):
    image, rng, losses = sample_image(libver), np.random.default_rng(0), []
    for place in rng.choice(np.flatnonzero(np.frombuffer(image, "u1"))[100:], 40):
        path.write_bytes(image[:place] + bytes([image[place] ^ 1 << rng.integers(8)]) + image[place + 1 :])
        try:
            lost = hs.repack(path, target, salvage=True, force=True)["lost"]
        except hs.DamagedFileError:
            assert not hs.verify(path)["ok"], place
            continue
        assert hs.verify(target)["damage"] == [], place
        report = hs.verify(path)
        assert not lost or report["damage"] or report["warnings"], place
        losses.append(len(lost))
    assert len(losses) > 30 and 0 == min(losses) < max(losses)


def test_what_could_not_be_checked_is_counted(path):
    path.with_name("junk").write_bytes(b"not HDF5" * 99)
    with h5py.File(path, "w") as file:
        odd = file.create_dataset("x", (10,), "u1", chunks=(10,), compression=999, allow_unknown_filter=True)
        odd.id.write_direct_chunk((0,), b"only its author knows")
        file["elsewhere"] = h5py.ExternalLink("junk", "x")
    report = hs.verify(path)
    assert (report["damage"], report["unchecked"]) == ([], 1)
    assert places(report["warnings"]) == {("/x", "its elements"), ("/", 'the link "elsewhere"')}


def test_chunks_outside_the_shape_are_suspect(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=ramp(1234), chunks=(100,))
    path.write_bytes(path.read_bytes().replace((1234).to_bytes(8, "little"), (234).to_bytes(8, "little"), 1))
    assert places(hs.verify(path)["warnings"]) == {("/x", "its chunks")}


def test_an_interrupted_commit_is_told(path, target):
    disk = Disk(image := sample_image("earliest"))
    with hs.File(disk, "r+") as file:
        file["scalar"][()] = 7
    moments = (replay(image, disk.changes[:count]) for count in range(len(disk.changes)))
    first, *_, last = filter(is_marked, moments)
    for moment, value in ((first, 2.5), (last, 7)):
        path.write_bytes(moment)
        assert "recover" in hs.verify(path)["warnings"][0]["cause"]
        hs.repack(path, target, force=True)
        with h5py.File(target) as file:
            assert file["scalar"][()] == value


def test_inspect_goes_on_past_damage(damaged):
    report = hs.inspect(damaged)
    assert {it["path"]: "error" in it for it in report["datasets"]} == {
        "/g/gone": True,
        "/g/kept": False,
        "/g/packed": False,
    }
    assert report["space"]["unused"] is None


@pytest.mark.parametrize("kind", ["attribute", "link"])
def test_two_of_one_name_are_damage(path, target, kind):
    with h5py.File(path, "w") as file:
        (file.attrs if kind == "attribute" else file).update(twin1=1, twin2=2)
    path.write_bytes(path.read_bytes().replace(b"twin2", b"twin1"))
    assert not hs.verify(path)["ok"]
    with pytest.raises(hs.DamagedFileError):
        hs.repack(path, target)
    assert len(hs.repack(path, target, salvage=True)["lost"]) == 1
