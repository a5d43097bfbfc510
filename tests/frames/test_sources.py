"""Every way of storing frames gives the same products and sums."""

import shutil

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import ROOT, needs_corpus
from support.frames import SHAPE, counts, write, write_master

FRAME = (1, *SHAPE)
STORAGE = {
    "contiguous": {"chunks": None},
    "plain": {"chunks": FRAME},
    "gzip": {"chunks": FRAME, "compression": "gzip", "shuffle": True},
    "lz4": {"chunks": FRAME, **hdf5plugin.LZ4()},
    "bitshuffle": {"chunks": FRAME, **hdf5plugin.Bitshuffle()},
    "small blocks": {"chunks": FRAME, **hdf5plugin.Bitshuffle(nelems=328, cname="zstd")},
    "odd blocks": {"chunks": FRAME, **hdf5plugin.Bitshuffle(nelems=3000)},
    "checksum": {"chunks": FRAME, "fletcher32": True, **hdf5plugin.Bitshuffle()},
    "blosc": {"chunks": FRAME, **hdf5plugin.Blosc()},
    "blosc2": {"chunks": FRAME, **hdf5plugin.Blosc2()},
    "deep": {"chunks": (4, *SHAPE), **hdf5plugin.Bitshuffle()},
    "tiles": {"chunks": (3, 16, 20), "compression": "lzf"},
}


def check(source, frames):
    """Integer weights keep every sum exact."""
    pixels = frames.shape[-2] * frames.shape[-1]
    matrix = scipy.sparse.random(9, pixels, 0.1, random_state=0, data_rvs=lambda n: np.arange(n) % 7 - 2.0)
    flat = frames.reshape(-1, pixels).astype("f8")
    expected = (matrix @ flat.T).T.reshape(*frames.shape[:-2], 9)
    np.testing.assert_array_equal(hs.frames.project(source, matrix), expected, strict=True)
    np.testing.assert_array_equal(hs.frames.reduce(source, "sum"), flat.sum(0).reshape(frames.shape[-2:]))
    np.testing.assert_array_equal(
        hs.frames.reduce(source, "sum", "pixels"), flat.sum(1).reshape(frames.shape[:-2])
    )
    np.testing.assert_array_equal(
        np.reshape(hs.frames.map(lambda frame: frame, source), frames.shape), frames
    )


@pytest.mark.parametrize("storage", STORAGE)
def test_filters_and_chunks(path, storage):
    frames = counts()
    with hs.File(write(path, frames, **STORAGE[storage])) as file:
        check(file["x"], frames)
        check(hs.frames.Stack(file["x"])[1::3], frames[1::3])


@pytest.mark.parametrize("plugin", [hdf5plugin.Bitshuffle, hdf5plugin.Blosc, hdf5plugin.Blosc2])
def test_large_frames(path, plugin):
    frames = counts(3, (515, 601))
    with hs.File(write(path, frames, chunks=(1, 515, 601), **plugin())) as file:
        check(file["x"], frames)


@pytest.mark.parametrize("dtype", "u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 f8 g >u2 >i4 >f8 ?".split())  # noqa: SIM905
def test_number_types(path, dtype):
    frames = (counts(dtype="i8") - (0 if "u" in dtype else 20)).astype(dtype)
    check(frames, frames)
    with hs.File(write(path, frames)) as file:
        check(file["x"], frames)


def test_integers_with_padding_bits(path):
    frames, narrow = counts(dtype="i2") - 20, h5py.h5t.STD_I16LE.copy()
    narrow.set_precision(10)
    narrow.set_offset(3)
    with h5py.File(path, "w") as file:
        narrow.commit(file.id, b"narrow")
        file.create_dataset("x", data=frames, dtype=file["narrow"], chunks=FRAME)
    with hs.File(path) as file:
        check(file["x"], frames)


def test_unwritten_and_unfiltered_chunks(path):
    frames = counts()
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", frames.shape, "u4", fillvalue=7, **STORAGE["bitshuffle"])
        dataset[:8] = frames[:8]
        dataset.id.write_direct_chunk((8, 0, 0), frames[8].tobytes(), filter_mask=1)
    frames[9:] = 7
    with hs.File(path) as file:
        check(hs.frames.Stack(file["x"], missing="fill"), frames)


def test_changes_that_are_not_committed(path):
    frames = counts()
    with hs.File(write(path, frames), "r+") as file:
        file["x"][3, 5] = frames[3, 5] = 1000
        check(file["x"], frames)


@pytest.mark.parametrize("chunks", [(1, 1, *SHAPE), (2, 3, 30, 30), (1, 2, *SHAPE)])
def test_scans(path, chunks):
    frames = counts(35).reshape(7, 5, *SHAPE)
    with hs.File(write(path, frames, chunks=chunks, **hdf5plugin.Bitshuffle())) as file:
        check(file["x"], frames)
        check(hs.frames.Stack(file["x"])[3:31], frames.reshape(-1, *SHAPE)[3:31])


@given(st.slices(29), st.slices(29))
def test_ranges_of_joined_arrays(first, second):
    frames = np.arange(29 * 6).reshape(29, 2, 3)
    stack = hs.frames.Stack(
        [
            frames[:12].reshape(2, 3, 2, 2, 3),
            frames[12:12].reshape(0, 1, 1, 2, 3),
            frames[12:].reshape(1, 17, 1, 2, 3),
        ]
    )
    first, second = (slice(key.start, key.stop, abs(key.step or 1)) for key in (first, second))
    chosen = hs.frames.Stack([stack[first][:3], stack[first][3:]])[second]
    assert hs.frames.reduce(chosen, "max", "pixels").tolist() == frames[first][second][:, 1, 2].tolist()
    assert [frame.tolist() for frame in chosen] == frames[first][second].tolist()
    assert stack[first][second].shape == chosen.shape


@pytest.mark.parametrize("dtype", ["u4", "i8"])
def test_virtual_datasets(tmp_path, dtype):
    shape = (130, 140)
    frames, layout = counts(10, shape), h5py.VirtualLayout((11, *shape), dtype)
    first, second = (
        h5py.VirtualSource(write(tmp_path / name, part), "x", part.shape)
        for name, part in (("a.h5", frames[0:8:2]), ("b.h5", frames[1:8:2]))
    )
    layout[0:8:2], layout[1:8:2] = first, second
    layout[8, :65], layout[8, 65:] = first[0, 65:], second[1, :65]
    layout[9], layout[9, 3] = first[1], second[0, 0]
    frames[8], frames[9] = np.concatenate([frames[0, 65:], frames[3, :65]]), frames[2]
    frames[9, 3] = frames[1, 0]
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("x", layout, fillvalue=5)
    with hs.File(tmp_path / "all.h5") as file:
        check(hs.frames.Stack(file["x"], missing="skip"), frames)
        filled = hs.frames.Stack(file["x"], missing="fill")
        check(filled, np.concatenate([frames, np.full((1, *shape), 5, "u4")]))
    (tmp_path / "b.h5").unlink()
    with hs.File(tmp_path / "all.h5") as file, pytest.raises(FileNotFoundError, match=r"b\.h5"):
        hs.frames.reduce(file["x"], "sum")


def test_master_file(tmp_path):
    frames = counts()
    master = write_master(tmp_path, frames)
    check(master, frames)
    with hs.File(master) as file:
        check(file, frames)
        check(hs.frames.Stack(file["entry/data"])[2:10:3], frames[2:10:3])


def test_master_file_with_a_missing_data_file(tmp_path):
    frames = counts()
    master = write_master(tmp_path, frames)
    (tmp_path / "scan_data_000002.h5").unlink()
    with pytest.raises(FileNotFoundError, match=r'scan_data_000002\.h5.*missing="skip"'):
        hs.frames.reduce(master, "sum")
    with hs.frames.Stack(master, missing="skip") as stack:
        assert stack.missing == ("scan_data_000002.h5",)
        check(stack, np.delete(frames, np.s_[4:8], 0))


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("scan", [(12,), (4, 3)])
def test_a_virtual_dataset_with_missing_sources(tmp_path, scan, strict):
    frames = counts(12).reshape(*scan, *SHAPE)
    layout, kept = h5py.VirtualLayout(frames.shape, "u4"), np.ones(scan, bool)
    parts = {
        "a.h5": np.s_[::2],
        "b.h5": np.s_[1::4],
        "c.h5": np.s_[3::4, ..., :9],
        "d.h5": np.s_[3::4, ..., 9:],
    }
    for name, key in parts.items():
        layout[key] = h5py.VirtualSource(write(tmp_path / name, frames[key]).name, "x", frames[key].shape)
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("entry/data/data", layout)

    def check_without(*missing):
        with hs.File(tmp_path / "all.h5", strict=strict) as file:
            stack = hs.frames.Stack(file, missing="skip")
            assert stack.missing == missing
            check(stack, frames[kept] if missing else frames)

    check_without()
    (tmp_path / "c.h5").unlink()
    kept[3::4] = False
    check_without("c.h5")
    (tmp_path / "a.h5").unlink()
    kept[::2] = False
    check_without("a.h5", "c.h5")
    (tmp_path / "b.h5").unlink()
    with pytest.raises(FileNotFoundError, match=r"every frame.*a\.h5, b\.h5, c\.h5"):
        check_without()


def test_small_frames(path):
    frames = counts(300, (16, 20), "u2")
    with hs.File(write(path, frames)) as file:
        check(file["x"], frames)
        assert hs.frames.Stack(file["x"])[10::7][-2].tolist() == frames[10::7][-2].tolist()
    assert not np.shares_memory(hs.frames.Stack(frames)[3], frames)


def test_nexus_default_signal(path):
    frames = counts()
    with h5py.File(path, "w") as file:
        file["run7/plot/images"] = frames
        file["run7"].attrs["NX_class"] = "NXentry"
        file["run7/plot"].attrs.update(NX_class="NXdata", signal="images")
    check(path, frames)


@needs_corpus
def test_real_master_files(tmp_path):
    folder = shutil.copytree(ROOT / "rosettasciio/arina", tmp_path / "arina")
    with h5py.File(folder / "test_00_data_000001.h5") as file:
        check(folder / "test_00_master.h5", file["entry/data/data"][:])
    with pytest.raises(FileNotFoundError, match=r"example_1_data_000001\.h5"):
        hs.frames.Stack(ROOT / "ansto-simplon/example_1_master.h5")


def test_a_damaged_block_names_its_chunk(path):
    with h5py.File(write(path, counts()), "r+") as file:
        chunk = file["x"].id.read_direct_chunk((5, 0, 0))[1]
        file["x"].id.write_direct_chunk((5, 0, 0), chunk[:16] + b"\xff" * 200 + chunk[216:])
        file["x"].id.write_direct_chunk((9, 0, 0), chunk[:100])
    with hs.File(path) as file:
        for first, damaged in ((0, 5), (6, 9)):
            with pytest.raises(hs.DamagedFileError, match=rf"file\.h5:/x.*\[{damaged}, 0, 0\]"):
                hs.frames.reduce(hs.frames.Stack(file["x"])[first : first + 6], "max")


def test_a_frames_checksum_is_verified(path):
    with h5py.File(
        write(path, counts(2, (515, 601)), **STORAGE["checksum"] | {"chunks": (1, 515, 601)}), "r+"
    ) as file:
        chunk = file["x"].id.read_direct_chunk((1, 0, 0))[1]
        file["x"].id.write_direct_chunk((1, 0, 0), chunk[:-1] + bytes([chunk[-1] ^ 1]))
    with hs.File(path) as file:
        for call in (
            lambda x: hs.frames.reduce(x, "sum"),
            lambda x: hs.frames.project(x, np.ones((1, 515, 601))),
        ):
            with pytest.raises(hs.DamagedFileError, match=r"(?i)checksum|fletcher"):
                call(file["x"])


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (7, TypeError, "not int"),
        ([], ValueError, "at least one"),
        (np.zeros((2, 3, 4), "c8"), TypeError, "complex64"),
        (np.zeros((2, 0, 4)), ValueError, "no pixels"),
        (np.zeros(()), ValueError, "scalar"),
        ([np.zeros((2, 3, 4)), np.zeros((2, 4, 3))], ValueError, r"\(2, 4, 3\).*\(2, 3, 4\)"),
        ([np.zeros((2, 3, 4)), np.zeros((2, 3, 4), "f4")], ValueError, "float32"),
    ],
)
def test_sources_that_are_refused(source, error, message):
    with pytest.raises(error, match=message):
        hs.frames.Stack(source)
