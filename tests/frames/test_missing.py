"""Frames that were never written, and the numbers of the others."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.frames import SHAPE, assert_left_out, counts, geometry, write, write_master
from support.oracles import package


def check(source, frames, written):
    """`written` has the scan's shape."""
    numbers, frames = np.flatnonzero(written), frames.reshape(-1, *frames.shape[-2:])
    whole = hs.frames.Stack(source)
    for number in range(len(frames)):
        if number in numbers:
            np.testing.assert_array_equal(whole[number], frames[number])
            continue
        with pytest.raises((ValueError, FileNotFoundError), match=f"frame {number} "):
            whole[number]
    if not written.all():
        with pytest.raises((ValueError, FileNotFoundError), match=r'\.h5:/x: frame \d.*missing="skip"'):
            hs.frames.reduce(source, "mean")
    for key in (slice(None), slice(1, None, 3)):
        wanted = np.intersect1d(numbers, np.arange(len(frames))[key])
        if wanted.size:
            stack = hs.frames.Stack(whole[key], missing="skip")
            assert stack.frame_numbers.tolist() == wanted.tolist()
            assert hs.frames.reduce(stack, "sum", "pixels").tolist() == frames[wanted].sum((1, 2)).tolist()


@pytest.mark.parametrize("writer", [h5py, hs])
@pytest.mark.parametrize("seed", range(8))
def test_random_chunks(path, writer, seed):
    random = np.random.default_rng(seed)
    scan = [(13,), (4, 5)][seed % 2]
    chunks = (*random.integers(1, 3, len(scan)).tolist(), [4, 2][seed // 4], 5)
    frames, stored = counts(np.prod(scan), (4, 5)).reshape(*scan, 4, 5), np.zeros((*scan, 4, 5), bool)
    with writer.File(path, "w") as file:
        dataset = file.create_dataset("x", frames.shape, "u4", chunks=chunks, compression="gzip")
        for key in dataset.iter_chunks():
            if random.random() < 0.8:
                dataset[key], stored[key] = frames[key], True
        if writer is hs:
            check(dataset, frames, stored.all((-2, -1)))
    with hs.File(path) as file:
        check(file["x"], frames, stored.all((-2, -1)))
        filled = hs.frames.reduce(hs.frames.Stack(file["x"], missing="fill"), "sum", "pixels")
        np.testing.assert_array_equal(filled, (frames * stored).sum((-2, -1)))


def test_every_function_refuses_before_it_starts(path):
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", (3, *SHAPE), "u4", chunks=(1, *SHAPE))
        dataset[:2] = 0
        assert hs.frames.reduce(hs.frames.Stack(dataset)[:2], "max", "pixels").tolist() == [0, 0]
        for call in (
            lambda: hs.frames.map(pytest.fail, dataset),
            lambda: hs.frames.project(dataset, np.ones((1, *SHAPE))),
            lambda: hs.frames.integrate(dataset, geometry()),
            lambda: hs.frames.reduce(dataset.astype("f4"), "sum"),
        ):
            with pytest.raises(ValueError, match="frame 2 was never written"):
                call()
        with pytest.raises(ValueError, match="no frame was ever written"):
            hs.frames.Stack(file.create_dataset("contiguous", (3, 4, 5), "u2"), missing="skip")


def test_a_few_frames_of_very_many(path):
    with hs.File(path, "w") as file:
        dataset = file.create_dataset("x", (10**12, 2, 2), "u1", chunks=(1, 2, 2))
        dataset[5], dataset[10**11] = 1, 2
        stack = hs.frames.Stack(dataset, missing="skip")
        assert stack.frame_numbers.tolist() == [5, 10**11]
        assert hs.frames.map(np.max, stack) == [1, 2]


def test_a_version_stores_no_chunks_of_zeros(path):
    frames = counts(3, (4, 5))
    frames[1] = 0
    with hs.File(path, "w") as file:
        history = hs.VersionedHDF5File(file)
        with history.stage_version("a") as version:
            version.create_dataset("x", frames.shape, "u4", chunks=(1, 4, 5))[::2] = frames[::2]
            assert_left_out(version["x"], frames, False)
        assert_left_out(history["a"]["x"], frames, False)


def virtual(path, shape, mappings):
    layout = h5py.VirtualLayout(shape, "u4")
    for key, source in mappings:
        layout[key] = source
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("x", layout, fillvalue=9)
    return h5py.VirtualSource(path.name, "x", shape)


def test_behind_a_virtual_dataset(tmp_path):
    frames, written = counts(12, (4, 5)), np.ones(12, bool)
    with h5py.File(tmp_path / "even.h5", "w") as file:
        file.create_dataset("x", (5, 4, 5), "u4", chunks=(1, 4, 5))[1:] = frames[2:10:2]
    write(tmp_path / "odd.h5", frames[1:8:2])
    even, odd = (h5py.VirtualSource(name, "x", (5, 4, 5)) for name in ("even.h5", "odd.h5"))
    inner = virtual(tmp_path / "inner.h5", frames.shape, [(np.s_[:10:2], even), (np.s_[1:10:2], odd)])
    virtual(tmp_path / "outer.h5", frames.shape, [(np.s_[:], inner)])
    written[[0, 9, 10, 11]] = False  # An unwritten chunk, a short source, and two frames without a mapping.
    for name in ("inner.h5", "outer.h5"):
        with hs.File(tmp_path / name) as file:
            check(file["x"], frames, written)
    (tmp_path / "odd.h5").unlink()
    written[1::2] = False
    with hs.File(tmp_path / "outer.h5") as file:
        check(file["x"], frames, written)
        assert hs.frames.Stack(file["x"], missing="skip").missing == ("odd.h5",)


def test_mappings_that_overlap_hide_no_hole(tmp_path):
    frames = counts(8, (4, 5))
    source = h5py.VirtualSource(write(tmp_path / "raw.h5", frames).name, "x", frames.shape)
    virtual(tmp_path / "all.h5", frames.shape, [(np.s_[:4], source[:4]), (np.s_[2:6], source[2:6])])
    with hs.File(tmp_path / "all.h5") as file:
        check(file["x"], frames, np.arange(8) < 6)


def test_gaps_between_modules_are_masked(tmp_path):
    frames, gap = counts(5), np.zeros(SHAPE, bool)
    gap[30:34] = gap[:, -1] = True
    source = h5py.VirtualSource(write(tmp_path / "raw.h5", frames).name, "x", frames.shape)
    virtual(
        tmp_path / "all.h5",
        frames.shape,
        [(key, source[key]) for key in (np.s_[:, :30, :-1], np.s_[:4, 34:, :-1])],
    )
    with hs.File(tmp_path / "all.h5") as file:
        assert_left_out(hs.frames.Stack(file["x"], missing="skip"), frames[:4], gap)
        assert_left_out(hs.frames.Stack(file["x"])[:4], np.where(gap, 9, frames[:4]), False, raw=True)
        with pytest.raises(ValueError, match="frame 4 was never written"):
            hs.frames.reduce(hs.frames.Stack(file["x"])[4:], "sum")


def test_frames_keep_their_numbers_after_an_absent_file(tmp_path):
    master = write_master(tmp_path, counts(11))
    (tmp_path / "scan_data_000002.h5").unlink()
    with hs.frames.Stack(master, missing="skip") as stack:
        package("pyFAI")
        assert hs.frames.integrate(stack[1:], npt=10).frames.tolist() == [1, 2, 3, 8, 9, 10]
        joined = hs.frames.Stack([stack[5:], stack[:2]])
        assert (joined.frame_numbers.tolist(), joined.missing) == ([9, 10, 11, 12], stack.missing)
        with pytest.raises(ZeroDivisionError, match="in frame 8"):
            hs.frames.map(lambda _: 1 / 0, stack[4:5])
    (tmp_path / "scan_data_000001.h5").unlink()
    with hs.frames.Stack(master, missing="skip") as stack:
        assert stack.frame_numbers.tolist() == [-1] * 3
    with h5py.File(tmp_path / "scan_data_000003.h5", "r+") as file:
        file["x"].attrs["image_nr_low"] = 9
    with hs.frames.Stack(master, missing="skip") as stack:
        assert stack.frame_numbers.tolist() == [8, 9, 10]


def test_the_numbers_of_a_scan_have_its_shape():
    result = hs.frames.integrate(counts(6).reshape(2, 3, *SHAPE), geometry(), 10)
    assert result.frames.tolist() == [[0, 1, 2], [3, 4, 5]]
