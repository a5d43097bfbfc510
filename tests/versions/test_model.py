"""Random histories, written in turn by hyperslab and versioned-hdf5, against dictionaries of arrays."""

import datetime
import hashlib
import random

import h5py
import hyperslab as hs
import numpy as np
import pytest

# Chunks, fill value and compression. "long" has enough chunks to be shared between versions by a link.
DATASETS = {
    "line": ((4,), -1, None),
    "long": ((1,), 0, None),
    "deep/plane": ((2, 3), 7, "gzip"),
    "words": ((3,), b"", None),
}
START = datetime.datetime(2100, 1, 1, tzinfo=datetime.UTC)


def values(rng, name, shape):
    # "long" comes to have enough distinct chunks for an index of its hash table.
    kinds = 500 if name == "long" else 3
    numbers = np.array([rng.randrange(kinds) for _ in range(np.prod(shape))], "i8").reshape(shape)
    return np.array([b"", b"a", b"bc"], hs.string_dtype())[numbers] if name == "words" else numbers


def edit(rng, version, arrays):
    name = rng.choice(list(DATASETS))
    chunks, fill, compression = DATASETS[name]
    shape = tuple(rng.randint(1, 9) + 130 * (name == "long") for _ in chunks)
    if name not in arrays:
        arrays[name] = values(rng, name, shape)
        options = {} if name == "words" else {"fillvalue": fill, "compression": compression}
        version.create_dataset(name, data=arrays[name].copy(), chunks=chunks, **options)
    elif (choice := rng.random()) < 0.1:
        del version[name], arrays[name]
    elif choice < 0.5:
        kept = tuple(slice(min(pair)) for pair in zip(shape, arrays[name].shape, strict=True))
        old, arrays[name] = arrays[name], np.full(shape, fill, arrays[name].dtype)
        arrays[name][kept] = old[kept]
        version[name].resize(shape)
    else:
        box = tuple(slice(start := rng.randrange(n), rng.randint(start + 1, n)) for n in arrays[name].shape)
        version[name][box] = arrays[name][box] = values(rng, name, arrays[name][box].shape)
    if name in arrays:
        assert version[name][...].tolist() == arrays[name].tolist()


class Model:
    def __init__(self):
        self.arrays, self.parents, self.times, self.current = {"": {}}, {}, {}, ""

    def commit(self, rng, history, name):
        previous = rng.choice([self.current, self.current, *self.parents])
        arrays = {key: array.copy() for key, array in self.arrays[previous].items()}
        time = START + datetime.timedelta(hours=int(name[1:]) - 5.5 * (rng.random() < 0.1))
        make_current = rng.random() < 0.8 or not self.current
        with history.stage_version(name, previous, make_current, time) as version:
            for _ in range(rng.randrange(6)):
                edit(rng, version, arrays)
        self.arrays[name], self.parents[name], self.times[name] = arrays, previous, time
        self.current = name if make_current else self.current

    def delete(self, rng, library, history):
        name = rng.choice(list(self.parents))
        library.delete_versions(history, [name])
        parent = self.parents.pop(name)
        del self.arrays[name], self.times[name]
        self.parents = {key: parent if old == name else old for key, old in self.parents.items()}
        self.current = parent if self.current == name else self.current

    def check(self, path):
        with hs.File(path) as ours, h5py.File(path) as plain:
            history = hs.VersionedHDF5File(ours)
            assert history.versions == sorted(self.parents)
            for name, time in self.times.items():
                assert history[time] == history[name]
                expected = {key: array.tolist() for key, array in self.arrays[name].items()}
                for version in (history[name], plain["_version_data/versions"][name]):
                    assert {key: version[key][...].tolist() for key in DATASETS if key in version} == expected
            for key in DATASETS.keys() & {key for arrays in self.arrays.values() for key in arrays}:
                table = plain[f"_version_data/{key}/hash_table"]
                hashes = [row.tobytes() for row in table["hash"][: table.attrs["largest_index"]] if row.any()]
                assert len(set(hashes)) == len(hashes)
            name, position = self.current, 0
            while name:
                assert history[position] == history[name]
                name, position = self.parents[name], position - 1


def run(path, seed, libraries):
    rng, model = random.Random(seed), Model()
    for session in range(6):
        library, opener = rng.choice(libraries)
        with opener(path, "a") as file:
            history = library.VersionedHDF5File(file)
            for step in range(3):
                if len(model.parents) > 2 and rng.random() < 0.25:
                    model.delete(rng, library, history)
                else:
                    model.commit(rng, history, f"v{session * 3 + step}")
            if rng.random() < 0.1 and library is hs:
                history.rebuild_hashtables()
        model.check(path)


@pytest.mark.parametrize("seed", range(12))
def test_random_histories(path, seed):
    run(path, seed, [(hs, hs.File)])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("seed", range(4))
def test_random_histories_of_both_libraries(path, seed, peer):
    run(path, seed, [(hs, hs.File), (peer, h5py.File)])


def test_hashes_are_the_other_librarys(path):
    data = np.arange(6.0).reshape(2, 3)
    with hs.File(path, "w") as file, hs.VersionedHDF5File(file).stage_version("a") as version:
        version.create_dataset("x", data=data, chunks=(4, 4))
    with h5py.File(path) as file:
        [(digest, rows)] = file["_version_data/x/hash_table"][:]
    assert (digest.tobytes(), rows.tolist()) == (hashlib.sha256(data.tobytes() + b"(2, 3)").digest(), [0, 2])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_other_library_cannot_rewrite_half_of_a_shared_dataset(path, peer):
    with hs.File(path, "w") as file:
        history = hs.VersionedHDF5File(file)
        with history.stage_version("a") as version:
            version.create_dataset("x", data=np.arange(100), chunks=(1,))
        with history.stage_version("b"):
            pass
        assert history["a"]["x"] == history["b"]["x"]
    with h5py.File(path, "r+") as file, pytest.raises(ValueError, match="exists"):
        peer.modify_metadata(file, "x", chunks=(7,))
    with hs.File(path, "r+") as file:
        hs.modify_metadata(file, "x", chunks=(7,))
        assert [hs.VersionedHDF5File(file)[name]["x"][:].tolist() for name in "ab"] == [list(range(100))] * 2
