"""libhdf5 leaves deleted objects in place, and references to them too."""

import h5py
import hyperslab as hs
import numpy as np
from support.values import assert_same

NOISE = np.random.default_rng(0).random((4, 20_000))


def test_a_scale_does_not_keep_its_deleted_users(path, target):
    with h5py.File(path, "w") as file:
        for scale, users in {"time": "abc", "lonely": "b"}.items():
            file[scale] = np.arange(4)
            for name in users:
                file.require_dataset(name, NOISE.shape, "f8", data=NOISE).dims[0].attach_scale(file[scale])
    with h5py.File(path, "r+") as file:
        del file["b"]
    assert [finding["kind"] for finding in hs.inspect(path)["findings"]] == ["dead-space"]
    assert hs.verify(path)["objects"] == 5
    report = hs.repack(path, target)
    assert report["target_bytes"] < 2.1 * NOISE.nbytes
    assert report["warnings"] == hs.diff(path, target) == []
    with h5py.File(target, "r+") as file:
        assert "REFERENCE_LIST" not in file["lonely"].attrs
        assert [file[user].name for user, _ in file["time"].attrs["REFERENCE_LIST"]] == ["/a", "/c"]
        file["c"].dims[0].detach_scale(file["time"])
    assert ("/time", "REFERENCE_LIST") in {(it["path"], it["attribute"]) for it in hs.diff(path, target)}


def test_an_object_whose_space_was_reused_is_no_damage(path, target):
    with h5py.File(path, "w") as file:
        file["kept"] = 0
        file.attrs["pointer"] = file.create_dataset(
            "old", data=NOISE, compression="gzip", chunks=NOISE.shape
        ).ref
        file.create_dataset("new", NOISE.shape, "f4")
        file.flush()
        del file["old"]
        file["new"][...] = NOISE
    with h5py.File(path, "r+") as file:
        assert file[file.attrs["pointer"]].compression == "gzip"
    report = hs.verify(path)
    assert (report["damage"], len(report["warnings"])) == ([], 1)
    assert [(it["path"], it["part"]) for it in hs.repack(path, target)["warnings"]] == [
        ("/", "its references")
    ]
    assert hs.verify(target)["ok"]
    with h5py.File(target) as file:
        assert not file.attrs["pointer"]
        assert_same(file["new"][:], NOISE.astype("f4"))
