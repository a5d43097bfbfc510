"""Old versions as datasets: short cuts in reading them, queries, frames and repacking."""

import pickle

import h5py
import hyperslab as hs
import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def write(path, values, library=hs, **keywords):
    opener = hs.File if library is hs else h5py.File
    with opener(path, "w") as file, library.VersionedHDF5File(file).stage_version("a") as version:
        version.create_dataset("x", data=values, **keywords)


def read(path, key):
    with hs.File(path) as file:
        return hs.VersionedHDF5File(file)["a"]["x"][key], file.io_stats()["bytes_read"]


@pytest.mark.parametrize("is_ours", [True, False])
def test_one_row_of_many_chunks_reads_few_mappings(path, is_ours, request):
    values = np.arange(1, 4600 * 6 + 1).reshape(-1, 3)
    write(path, values, hs if is_ours else request.getfixturevalue("peer"), chunks=(2, 3))
    for row in (0, 4321, -1):
        found, size = read(path, row)
        assert_array_equal(found, values[row])
        assert size < 80_000


@pytest.mark.parametrize("seed", range(3))
def test_any_part_of_many_chunks_with_gaps(path, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(1, 99, (601, 5))
    values[rng.integers(100) :][:150] = values[rng.integers(0, 601, 90), :3] = 0
    write(path, values, chunks=(2, 3))
    with hs.File(path) as file:
        held = hs.VersionedHDF5File(file)["a"]["x"]
        for start in [*rng.integers(0, 601, 60), 0, 600]:
            key = (slice(start, start + rng.integers(9), rng.integers(1, 4)), slice(rng.integers(5), None))
            for asked in (key, (slice(start, max(start - 4, 0), -1), 4), [start, start // 2]):
                assert_array_equal(read(path, asked)[0], values[asked])
                assert_array_equal(held[asked], values[asked])


def test_a_damaged_mapping_never_gives_other_values(path):
    write(path, np.arange(1, 401), chunks=(2,))
    image = path.read_bytes()
    name = b".\0/_version_data/x/raw_data\0"
    first = image.index(name)
    size, refusals = image.index(name, first + 1) - first, 0
    assert read(path, slice(200, 202))[0].tolist() == [201, 202]
    for offset in range(first + 100 * size, first + 101 * size):
        path.write_bytes(image[:offset] + bytes([image[offset] ^ 2]) + image[offset + 1 :])
        try:
            assert read(path, slice(200, 202))[0].tolist() == [201, 202]
        except OSError as error:
            assert "mapping" in str(error)
            refusals += 1
    assert refusals > size / 2


def test_a_users_own_mappings_of_the_chunks_may_overlap(path):
    write(path, np.arange(1, 401), chunks=(2,))
    with h5py.File(path, "r+") as file:
        source, layout = (
            h5py.VirtualSource(file["_version_data/x/raw_data"]),
            h5py.VirtualLayout((400,), "i8"),
        )
        for start in range(0, 400, 2):
            layout[start : start + 2] = source[start : start + 2]
        layout[100:102] = source[0:2]
        expected = file.create_virtual_dataset("mine", layout)[100:102]
    with hs.File(path) as file:
        assert_array_equal(file["mine"][100:102], expected)


def test_the_corners_of_wide_chunks_are_cached(path):
    values = np.random.default_rng(0).random((50, 3, 2))
    write(path, values, chunks=(16, 4, 64))
    with hs.File(path) as file:
        dataset = hs.VersionedHDF5File(file)["a"]["x"]
        for _ in range(2):
            assert_array_equal(dataset[:], values)
        before = file.io_stats()["bytes_read"]
        for key in (..., 17, (slice(None, None, -3), 1), ([3, 40, 3], slice(1, 3), 0), values > 0.5):
            assert_array_equal(dataset[key], values[key])
        assert_array_equal(dataset.astype("f4")[:], values.astype("f4"))
        assert file.io_stats()["bytes_read"] == before


def test_old_versions_report_their_storage(path):
    write(path, np.zeros(5, [("n", "i4")]), chunks=(2,), compression="gzip", compression_opts=7, shuffle=True)
    with hs.File(path) as file:
        version = hs.VersionedHDF5File(file)[0]
        visited = version.visititems(lambda _, member: (member,))[0]
        for table in (version["x"], version.get("x"), visited, pickle.loads(pickle.dumps(version["x"]))):
            assert isinstance(table, hs.Table)
            assert (table.chunks, table.compression, table.compression_opts) == ((2,), "gzip", 7)
            assert (table.shuffle, table.fletcher32, table.scaleoffset) == (True, False, None)
        assert [part.stop for (part,) in table.iter_chunks()] == [2, 4, 5]
        assert version.get(".", getclass=True) is hs.Group


@pytest.mark.parametrize("compression", [None, "bitshuffle"])
def test_queries_and_frames_on_every_version(history, path, compression):
    rng = np.random.default_rng(0)
    stack = rng.integers(0, 9, (70, 16, 16), "u2")
    rows = np.rec.fromarrays([rng.integers(1, 99, 700), rng.random(700)], names="n,v").view(np.ndarray)
    expected = {}
    for name in "bcd":
        with history.stage_version(name) as version:
            if name == "b":
                version.create_dataset("stack", data=stack, chunks=(1, 16, 16), compression=compression)
                version.create_table("t", data=rows, chunks=(10,), compression=compression)
            at = rng.integers(70)
            version["stack"][at] = stack[at] = 0
            version["t"][10 * at : 10 * at + 10] = rows[10 * at : 10 * at + 10] = np.zeros(10, rows.dtype)
            assert version["t"].count_where("n < 9") == (rows["n"] < 9).sum()
        expected[name] = stack.copy(), rows.copy()
    history.f.close()
    with hs.File(path) as file:
        for name, (stack, rows) in expected.items():
            version, wanted = hs.VersionedHDF5File(file)[name], (rows["n"] < 9) & (rows["v"] < 0.5)
            assert_array_equal(version["t"].get_where_list("(n < 9) & (v < 0.5)"), np.flatnonzero(wanted))
            assert_array_equal(version["t"].read_where("(n < 9) & (v < 0.5)"), rows[wanted])
            assert_array_equal(version["t"].read_sorted("v")["v"], np.sort(rows["v"]))
            assert_array_equal(hs.frames.reduce(version["stack"], "sum", axis=0), stack.sum(axis=0))
            assert_array_equal(hs.frames.map(np.max, version["stack"]), stack.max(axis=(1, 2)))


@pytest.mark.parametrize("wishes", [{}, {"compression": "gzip"}, {"auto": True}])
def test_a_repacked_history_is_carried_on(history, path, tmp_path, wishes, peer):
    text = np.array([b"one", b"one", b"three"], hs.string_dtype())
    with history.stage_version("b") as version:
        version.create_dataset("long", data=np.arange(1, 301), chunks=(2,))
        version.create_dataset("s", data=text, chunks=(1,))
    with history.stage_version("c") as version:
        version["x"][0] = 5
    del history["a"]
    history.f.close()
    hs.repack(path, packed := tmp_path / "packed.h5", **wishes)
    for library, opener, name in [(hs, hs.File, "d"), (peer, h5py.File, "e")]:
        with opener(packed, "r+") as file:
            with library.VersionedHDF5File(file).stage_version(name) as version:
                version["long"][:2] = version["long"][2:4] if name == "d" else [8, 9]
            assert len(file["_version_data/long/raw_data"]) == (300 if name == "d" else 302)
    with hs.File(packed, "r+") as file:
        again = hs.VersionedHDF5File(file)
        del again["b"]
        assert again[-2] == again["c"]
        assert again["e"]["long"][:].tolist() == [8, 9, *range(3, 301)]
        assert (again["e"]["x"][:2].tolist(), again["e"]["s"][:].tolist()) == ([5, 1], text.tolist())
