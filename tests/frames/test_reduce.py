import warnings
from concurrent.futures import ThreadPoolExecutor

import hyperslab as hs
import numpy as np
import pytest
from support.frames import counts, write
from support.values import assert_close

OPERATIONS = ["sum", "mean", "min", "max", "var", "std"]


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f2", "f4", "f8"])
def test_like_numpy(operation, dtype):
    frames = (counts(12, dtype="i8") - (0 if "u" in dtype else 15)).astype(dtype).reshape(3, 4, 61, 83)
    wide = frames if operation in ("min", "max") else frames.astype("f8")
    for axis, numbers in [("frames", (0, 1)), ("pixels", (2, 3)), (0, 0), (-1, 3), ((1, 2, 3), (1, 2, 3))]:
        result, expected = hs.frames.reduce(frames, operation, axis), getattr(wide, operation)(numbers)
        check = np.testing.assert_allclose if operation == "sum" else assert_close
        check(result, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "u4", "i4", "u8", "i8"])
def test_sums_do_not_overflow(dtype):
    for value in (np.iinfo(dtype).max, np.iinfo(dtype).min):
        frames = np.full((300, 50, 50), value, dtype)
        kind = float if "8" in dtype else int
        assert hs.frames.reduce(frames, "sum").tolist() == [[kind(300 * value)] * 50] * 50
        assert hs.frames.reduce(frames, "sum", (1, 2)).tolist() == [kind(2500 * value)] * 300
        assert hs.frames.reduce(frames, "mean")[0, 0] == pytest.approx(value, rel=1e-15)


def test_large_integers_cancel_exactly():
    frames = np.array([2**63 - 1, 2**63 - 1, -(2**63), -(2**63), -1]).reshape(5, 1, 1)
    assert hs.frames.reduce(frames, "sum") == -3


def test_variance_beside_a_large_mean():
    frames = counts(50) + 4_000_000_000
    for axis in (0, (1, 2)):
        expected = counts(50).var(axis, ddof=1)
        np.testing.assert_allclose(hs.frames.reduce(frames, "variance", axis, ddof=1), expected, rtol=1e-6)


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("axis", [0, (1, 2)])
def test_nan_stays_unless_it_is_invalid(operation, axis):
    frames = counts(dtype="f8")
    frames[2, 3, 4] = frames[:, 0, 0] = frames[5] = np.nan
    frames = frames[:5] if axis == 0 else frames[:, 1:]
    np.testing.assert_allclose(
        hs.frames.reduce(frames, operation, axis), getattr(np, operation)(frames, axis)
    )
    with warnings.catch_warnings(action="ignore"):
        expected = getattr(np, f"nan{operation}")(frames, axis)
    np.testing.assert_allclose(hs.frames.reduce(frames, operation, axis, invalid=np.nan), expected)


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("dtype", ["u2", "u4", "u8"])
def test_invalid_pixels(operation, dtype):
    frames, top = counts(dtype=dtype), np.iinfo(dtype).max
    frames[3, ::2] = frames[:, 1, 1] = top
    nothing = {"sum": 0, "min": top, "max": top}.get(operation, np.nan)
    for axis in (0, (1, 2)):
        expected = getattr(np.ma.masked_equal(frames, top), operation)(axis).filled(nothing)
        np.testing.assert_allclose(hs.frames.reduce(frames, operation, axis, invalid=top), expected)


@pytest.mark.parametrize("operation", ["sum", "var"])
@pytest.mark.parametrize("axis", ["frames", "pixels"])
def test_results_do_not_depend_on_threads_or_storage(path, configure, operation, axis):
    frames = np.random.default_rng(0).normal(size=(40, 200, 190))
    expected = hs.frames.reduce(frames, operation, axis)
    with hs.File(write(path, frames)) as file:
        for threads in (1, 5):
            configure(threads=threads)
            np.testing.assert_array_equal(hs.frames.reduce(file["x"], operation, axis), expected)


def test_out(path):
    frames = counts()
    with hs.File(write(path, frames), "r+") as file:
        hs.frames.reduce(file["x"], "max", out=file.create_dataset("image", frames.shape[1:], "u4"))
        hs.frames.reduce(file["x"], "sum", "pixels", out=file.create_dataset("sums", (11,), "u8"))
        np.testing.assert_array_equal(file["image"], frames.max(0))
        np.testing.assert_array_equal(file["sums"], frames.sum((1, 2)))


def test_no_frames():
    frames = np.zeros((0, 2, 2), "u2")
    assert hs.frames.reduce(frames, "sum").tolist() == [[0, 0], [0, 0]]
    assert np.isnan(hs.frames.reduce(frames, "mean")).all()
    assert hs.frames.reduce(frames, "max", "pixels").shape == (0,)
    with pytest.raises(ValueError, match="no frames"):
        hs.frames.reduce(frames, "max")


@pytest.mark.parametrize(
    ("operation", "axis"), [("median", 0), ("sum", 1), ("sum", (0, 2)), ("sum", 3), ("sum", "x")]
)
def test_arguments_that_are_refused(operation, axis):
    with pytest.raises(ValueError, match="must be"):
        hs.frames.reduce(counts(), operation, axis)


def test_fractions_are_not_cut_to_fit_out(path):
    with hs.File(path, "w") as file:
        for out in (file.create_dataset("x", (11,), "i8"), np.zeros(11, "i8")):
            with pytest.raises(TypeError, match="int64"):
                hs.frames.reduce(counts(), "mean", "pixels", out=out)
            with pytest.raises(TypeError, match="int64"):
                hs.frames.map(np.mean, counts(), out=out)


def test_a_live_reader_adds_each_frame_once(path):
    frames = counts(20)
    with hs.File(path, "w") as writer:
        dataset = writer.create_dataset("x", data=frames, chunks=frames[:1].shape, compression="gzip")
        writer.flush()
        with hs.File(path, swmr=True) as live, ThreadPoolExecutor(1) as pool:
            totals = pool.submit(lambda: [hs.frames.reduce(live["x"], "sum") for _ in range(20)])
            for number in range(100):
                dataset[number % 20] = frames[number % 20]
                writer.flush()
            np.testing.assert_array_equal(totals.result(), [frames.sum(0)] * 20)
