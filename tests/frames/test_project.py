import hyperslab as hs
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support.frames import SHAPE, counts, write
from support.values import assert_close


@given(
    st.integers(0, 19),
    st.integers(1, 70),
    st.integers(0, 40),
    st.floats(0, 1),
    st.sampled_from(["csr", "csc", "coo"]),
)
def test_random_matrices(count, side, bins, density, form):
    frames = np.random.default_rng(side).normal(size=(count, side, 67))
    matrix = scipy.sparse.random(bins, side * 67, density**4, form, random_state=bins)
    expected = (matrix @ frames.reshape(count, side * 67).T).T
    assert_close(hs.frames.project(frames, matrix), expected, atol=1e-11)


def test_regions_as_images_sum_exactly():
    frames, regions = counts() + (2**32 - 100), np.zeros((2, *SHAPE), bool)
    regions[0, 5:50, 10:], regions[1, 60, 82] = True, True
    expected = [[int(frame[region].sum()) for region in regions] for frame in frames]
    assert hs.frames.project(frames, regions).tolist() == expected


def test_single_precision():
    frames, matrix = counts(), np.random.default_rng(0).random((3, SHAPE[0] * SHAPE[1]))
    result = hs.frames.Projector(matrix, dtype="f4")(frames)
    assert result.dtype == "f4"
    np.testing.assert_allclose(result, frames.reshape(11, -1) @ matrix.T, rtol=3e-7)


def test_a_nan_reaches_only_its_own_results():
    frames = np.ones((3, 2, 2))
    frames[1, 0, 0] = np.nan
    matrix = [[1, 1, 0, 0], [0, 1, 1, 1]]
    np.testing.assert_array_equal(hs.frames.project(frames, matrix), [[2, 3], [np.nan, 3], [2, 3]])
    assert hs.frames.project(frames, matrix, invalid=np.nan).tolist() == [[2, 3], [1, 3], [2, 3]]


@pytest.mark.parametrize(("invalid", "expected"), [(255, 254), ((254, 300), 0), (-1, 509), ((0.2, 0.8), 509)])
def test_invalid_values(invalid, expected):
    assert hs.frames.project(np.array([[[0, 254, 255]]], "u1"), [[1, 1, 1]], invalid=invalid) == expected


def test_results_do_not_depend_on_threads_or_storage(path, configure):
    frames = np.random.default_rng(0).normal(size=(21, 400, 400)).astype("f4")
    projector = hs.frames.Projector(scipy.sparse.random(5000, 160_000, 4e-4, rng=0), dtype="f4")
    expected = projector(frames)
    with hs.File(write(path, frames)) as file:
        for threads in (1, 2, 7):
            configure(threads=threads)
            np.testing.assert_array_equal(projector(file["x"]), expected)
            np.testing.assert_array_equal(projector(hs.frames.Stack(file["x"])[5:8]), expected[5:8])


def test_out_in_the_same_file_fills_while_reading(path):
    frames, seen = counts(40, (4, 4)).reshape(8, 5, 4, 4), []
    matrix = scipy.sparse.eye(100_000, 16)
    with hs.File(write(path, frames), "r+") as file:
        out = file.create_dataset("y", (8, 5, 100_000), "f8")

        def watch(done, total):
            seen.append((done, total, np.count_nonzero(out[:, :, 0])))

        assert hs.frames.project(file["x"], matrix, out=out, progress=watch) is out
        np.testing.assert_array_equal(out[:, :, :16], frames.reshape(8, 5, 16))
    assert seen[-1] == (40, 40, 40)
    assert all(done == written for done, _, written in seen)
    assert len(seen) > 1 or hs.configure()["threads"] > 16


def test_progress_bar(capsys):
    hs.frames.reduce(counts(), "sum")
    assert capsys.readouterr().err == ""
    hs.frames.reduce(counts(), "sum", progress=True)
    assert "11/11 frames" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("matrix", "options", "error", "message"),
    [
        (np.ones((2, 7)), {}, ValueError, r"\(2, 7\).*\(2, 3\)"),
        (np.ones((6, 2)), {}, ValueError, "transpose"),
        (np.ones((1, 3, 2)), {}, ValueError, "does not fit"),
        (np.ones(6), {}, ValueError, "results, pixels"),
        (np.ones((1, 6), complex), {}, TypeError, "real"),
        (np.full((1, 6), np.nan), {}, ValueError, "not finite"),
        (np.ones((1, 6)), {"dtype": int}, TypeError, "float32 or float64"),
        (np.ones((1, 6)), {"invalid": (2, 1)}, ValueError, "range"),
        (np.ones((1, 6)), {"out": np.zeros((4, 2))}, ValueError, r"\(4, 2\).*\(4, 1\)"),
        (np.ones((1, 6)), {"out": np.zeros((4, 1), int)}, TypeError, "cannot hold"),
    ],
)
def test_arguments_that_are_refused(matrix, options, error, message):
    with pytest.raises(error, match=message):
        hs.frames.project(np.ones((4, 2, 3)), matrix, **options)
