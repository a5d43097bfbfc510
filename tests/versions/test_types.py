"""A dataset whose type, rank or columns differ between versions."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
import tables
from numpy.testing import assert_array_equal

KINDS = [
    np.arange(9),
    np.arange(9) / 4,
    np.arange(12, dtype="i2").reshape(4, 3),
    np.array([b"one", b"two", b"three"]),
    np.array([(1, 0.5), (2, 1.5)], "i4,f8"),
    np.array([(1, 0.5, 7), (2, 1.5, 8)], "i4,f8,u1"),
]


@pytest.mark.parametrize("seed", range(8))
def test_random_histories_keep_every_version(path, peer, seed):
    rng, model = np.random.default_rng(seed), {}
    with hs.File(path, "w", sync=False) as file:
        history = hs.VersionedHDF5File(file)
        for step in range(25):
            name, action = f"v{step}", rng.integers(7) if model else 0
            base = str(rng.choice(list(model))) if model else ""
            if action < 2:
                with history.stage_version(name, base) as version:
                    version["g/x"] = model[name] = rng.permutation(KINDS[rng.integers(len(KINDS))])
            elif action < 4:
                model[name] = np.concatenate([model[base][-1:], model[base][1:], model[base][:1]])
                with history.stage_version(name, base) as version:
                    version["g/x"].append(model[base][:1])
                    version["g/x"][:1] = model[base][-1:]
            elif action == 4:
                del history[base], model[base]
            elif action == 5:
                hs.modify_metadata(history, "g/x", compression=[None, "gzip"][rng.integers(2)], chunks=True)
            else:
                history.rebuild_hashtables()
            for name, values in model.items():
                assert_array_equal(history[name]["g/x"][:], values, strict=True)
    hs.repack(path, copy := path.with_name("copy.h5"))
    with h5py.File(copy) as file:
        for name, values in model.items():
            assert_array_equal(peer.VersionedHDF5File(file)[name]["g/x"][:], values, strict=True)


def test_versioned_hdf5_continues_the_other_datasets_and_harms_nothing(history, path, peer):
    with history.stage_version("b") as version:
        version["x"] = np.arange(10) / 2
        version["y"] = [1, 2]
    assert (history["b"]["x"].attrs["unit"], history["b"]["x"].chunks) == ("m", (4,))
    assert len(history.get_diff("x", "a", "b")) == 3
    history.f.close()
    with h5py.File(path, "r+") as file:
        theirs = peer.VersionedHDF5File(file)
        with theirs.stage_version("c") as version:
            version["y"][0] = 5
        for base in "ac":
            for key in (0, slice(None)):
                with pytest.raises((KeyError, ValueError)), theirs.stage_version("d", base) as version:
                    version["x"][key] = 77
        for harm in (
            lambda: peer.delete_versions(file, ["a"]),
            lambda: peer.modify_metadata(file, "x", compression="gzip"),
            theirs.rebuild_hashtables,
        ):
            with pytest.raises((KeyError, ValueError)):
                harm()
    with hs.File(path, "r+") as file:
        ours = hs.VersionedHDF5File(file)
        with ours.stage_version("d", "c") as version:
            version["x"][0] = 0.25
        assert [ours[name]["x"][:2].tolist() for name in ours] == [[0, 1], [0, 0.5], [0, 0.5], [0.25, 0.5]]
        hs.delete_versions(ours, ["b", "c", "d"])
    with h5py.File(path, "r+") as file:
        with peer.VersionedHDF5File(file).stage_version("e") as version:
            version["x"][0] = 77
        assert file["_version_data/versions/e/x"][:2].tolist() == [77, 1]


def test_a_table_gains_a_column(history, tmp_path):
    old = np.array([(1, True), (2, False)], [("n", "i4"), ("flag", "?")])
    new = np.array([(0.5, 1, True), (1.5, 2, False)], [("mass", "f8"), ("n", "i4"), ("flag", "?")])
    with history.stage_version("b") as version:
        version.create_table("t", old, title="Runs", compression="gzip").attrs["by"] = "me"
    with history.stage_version("c") as version:
        version["t"] = new
    with history.stage_version("d") as version:
        version["t"].append([(2.5, 3, True)])
    assert_array_equal(history["b"]["t"].read(), old, strict=True)
    assert history["d"]["t"].read_where("flag and mass > 1")["n"].tolist() == [3]
    with hs.File(tmp_path / "plain.h5", "w") as file:
        file.copy(history["c"]["t"], "t")
    with tables.open_file(tmp_path / "plain.h5") as file:
        table = file.root.t
        assert_array_equal(table[:], new, strict=True)
        assert (table.title, table.attrs.by, table.attrs.FIELD_0_NAME) == ("Runs", "me", "mass")
        assert table.filters.complib == "zlib"
