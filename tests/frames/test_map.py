import threading
import time

import hyperslab as hs
import numpy as np
import pytest
from support.frames import counts, write

NUMBERED = np.arange(200).repeat(4).reshape(200, 2, 2)


def test_results_keep_their_order_when_calls_do_not(configure):
    configure(threads=2)
    second_done = threading.Event()

    def function(frame):
        if frame[0, 0] == 0:
            assert second_done.wait(60)
        second_done.set()
        return f"frame {frame[0, 0]}"

    assert hs.frames.map(function, NUMBERED) == [f"frame {number}" for number in range(200)]


@pytest.mark.parametrize("raised", [ZeroDivisionError, StopIteration])
def test_an_exception_stops_the_run_and_names_the_frame(configure, raised):
    configure(threads=2)
    called, out = [], np.zeros(95)

    def function(frame):
        called.append(frame[0, 0])
        if frame[0, 0] == 50:
            raise raised
        return 1

    with pytest.raises(RuntimeError if raised is StopIteration else raised, match="in frame 50"):
        hs.frames.map(function, hs.frames.Stack(NUMBERED)[10::2], out=out)
    assert max(called) < 60
    assert out.tolist() == [1] * 20 + [0] * 75


@pytest.mark.parametrize("seconds", [0, 1e-4])
def test_quick_calls_share_tasks_and_keep_the_results_before_a_failure(configure, seconds):
    configure(threads=2)
    frames, out = np.arange(1, 2001).repeat(4).reshape(-1, 2, 2), np.zeros(2000)

    def function(frame):
        if seconds:
            time.sleep(seconds)
        return 1 // int(frame[0, 0] != 1235) * frame[0, 0]

    assert hs.frames.map(function, frames[:1000]) == list(range(1, 1001))
    with pytest.raises(ZeroDivisionError, match="in frame 1234"):
        hs.frames.map(function, frames, out=out)
    assert out.tolist() == [*range(1, 1235), *[0] * 766]


def test_reading_stays_close_to_the_function(path, configure):
    configure(threads=2)
    frames, ahead = np.arange(60, dtype="u4").repeat(1 << 18).reshape(60, 512, 512), []
    with hs.File(write(path, frames)) as file:
        hs.frames.map(
            lambda frame: ahead.append(file.io_stats()["chunks_decoded"] - int(frame[0, 0])), file["x"]
        )
    assert 0 < max(ahead) <= 8


def test_the_function_owns_its_frame():
    frames = counts()
    rows = hs.frames.map(lambda frame: np.add(frame, 1, out=frame)[0], frames)
    np.testing.assert_array_equal(frames, counts())
    np.testing.assert_array_equal(rows, frames[:, 0] + 1)
    assert all(row.base is None for row in rows)


def test_out_may_be_the_source(path):
    frames = counts(12).reshape(3, 4, 61, 83)
    with hs.File(write(path, frames), "r+") as file:
        hs.frames.map(np.flipud, file["x"], out=file["x"])
        np.testing.assert_array_equal(file["x"], frames[:, :, ::-1])


def test_results_that_do_not_fit_out():
    with pytest.raises(ValueError, match=r"starts with \(200,\)"):
        hs.frames.map(np.sum, NUMBERED, out=np.zeros(3))
    with pytest.raises(ValueError, match=r"shape \(\), and out needs \(2,\)"):
        hs.frames.map(np.sum, NUMBERED, out=np.zeros((200, 2)))


def test_results_are_not_wrapped_and_masks_are_not_dropped():
    with pytest.raises(OverflowError, match="uint8"):
        hs.frames.map(np.sum, NUMBERED, out=np.zeros(200, "u1"))
    with pytest.raises(TypeError, match="masked array"):
        hs.frames.map(np.sum, np.ma.masked_equal(NUMBERED, 3))


def test_whole_floats_fit_integers():
    assert hs.frames.map(np.mean, NUMBERED, out=np.zeros(200, "u1")).tolist() == list(range(200))
