"""Scans that are being written. A writer takes a step whenever the follower has looked in vain."""

import json
import subprocess
import sys
import time
from itertools import count
from types import SimpleNamespace

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from hyperslab.frames import _follow
from support import oracles
from support.frames import SHAPE, counts, geometry, nx_group, with_peaks, write, write_master

oracles.package("pyFAI")

FRAMES = with_peaks(10)
OWN_CHUNKS = {"chunks": (1, *SHAPE), **hdf5plugin.Bitshuffle()}


@pytest.fixture(scope="module")
def integrator():
    return hs.frames.Integrator(geometry(), 30, error_model="poisson")


@pytest.fixture
def stepping(monkeypatch):
    """Each step of the writer takes three looks, and a second."""

    def start(steps):
        looks, clock = count(1), SimpleNamespace(now=0.0)

        def sleep(_):
            clock.now += 1 / 3
            if next(looks) % 3 == 0:
                next(steps, None)

        monkeypatch.setattr(_follow, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: clock.now))
        return clock

    return start


def assert_whole(parts, expected, frames=range(10)):
    assert np.concatenate([part.frames for part in parts]).tolist() == list(frames)
    for name in ("intensity", "sigma"):
        np.testing.assert_array_equal(
            np.concatenate([getattr(it, name) for it in parts]), getattr(expected, name)[frames]
        )


@pytest.mark.parametrize("library", [h5py, hs])
@pytest.mark.parametrize("grows", [True, False])
@pytest.mark.parametrize(
    "layout",
    [OWN_CHUNKS, {"chunks": (1, 32, 83), "compression": "gzip"}, {"chunks": (4, *SHAPE)}],
    ids=["own", "halves", "deep"],
)
def test_one_dataset(path, integrator, stepping, library, grows, layout):
    def writer():
        with library.File(path, "w", libver="latest") as file:
            yield
            size = {"shape": (0, *SHAPE), "maxshape": (None, *SHAPE)} if grows else {"shape": FRAMES.shape}
            dataset = file.create_dataset("entry/data/data", dtype="u4", **size, **layout)
            if library is h5py:
                file.swmr_mode = True
            for number, frame in enumerate(FRAMES):
                if grows:
                    dataset.resize(number + 1, 0)
                for rows in [slice(None)] if layout is OWN_CHUNKS else [slice(32), slice(32, None)]:
                    file.flush()
                    yield
                    dataset[number, rows] = frame[rows]
            file.flush()
            yield

    clock = stepping(steps := writer())
    parts = list(integrator.follow(path, timeout=50))
    steps.close()
    assert_whole(parts, integrator(FRAMES))
    assert len(parts) == 10
    assert (clock.now > 50) == grows


@pytest.mark.parametrize("is_complete", [True, False])
def test_an_eigers_files_are_copied_one_by_one(tmp_path, integrator, stepping, is_complete):
    mask = np.eye(*SHAPE, dtype="u4")
    master = write_master(tmp_path, FRAMES, mask=mask)
    with h5py.File(master, "r+") as file:
        file["entry/instrument/detector/detectorSpecific"].update(nimages=5, ntrigger=2)
    expected = integrator(master)
    contents = {path: path.read_bytes() for path in [master, *sorted(tmp_path.glob("*_data_*"))]}
    for path in contents:
        path.unlink()

    def copier():
        for path, content in contents.items():
            ends = [0, 50, 900, len(content) // 2, len(content) - 1, len(content)]
            with open(path, "wb", 0) as file:
                for end in ends if is_complete or "000003" not in path.name else ends[:-1]:
                    file.write(content[file.tell() : end])
                    yield

    clock = stepping(copier())
    assert_whole(list(integrator.follow(master, timeout=50)), expected, range(10 if is_complete else 9))
    assert (clock.now < 50) == is_complete
    assert_whole(
        list(integrator.follow(master, timeout=0, start=5)), expected, range(5, 10 if is_complete else 9)
    )


def test_links_that_are_added_leave_no_files_open(tmp_path, integrator, stepping):
    frames, open_files = counts(60), []

    def writer():
        with hs.File(tmp_path / "master.h5", "w") as file:
            for number, frame in enumerate(frames, 1):
                write(tmp_path / f"{number}.h5", frame[None])
                file[f"entry/data/data_{number:06}"] = hs.ExternalLink(f"{number}.h5", "/x")
                file.flush()
                open_files.append(len(oracles.package("psutil").Process().open_files()))
                yield

    stepping(writer())
    assert_whole(list(integrator.follow(tmp_path / "master.h5", timeout=5)), integrator(frames), range(60))
    assert open_files[-1] < open_files[40] + 5


def test_a_virtual_dataset_of_full_size(tmp_path, integrator, stepping):
    layout = h5py.VirtualLayout(FRAMES.shape, "u4")
    for number in range(2):
        layout[number::2] = h5py.VirtualSource(f"{number}.h5", "x", (5, *SHAPE))
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("x", layout)

    def writers():
        files = [h5py.File(tmp_path / f"{number}.h5", "w", libver="latest") for number in range(2)]
        yield
        for file in files:
            file.create_dataset("x", (0, *SHAPE), "u4", maxshape=(None, *SHAPE), **OWN_CHUNKS)
            file.swmr_mode = True
        for number in (1, 0, 2, 4, 3, 5, 7, 9, 6, 8):
            dataset = files[number % 2]["x"]
            dataset.resize(number // 2 + 1, 0)
            dataset[-1] = FRAMES[number]
            dataset.flush()
            yield

    clock = stepping(writers())
    with hs.File(tmp_path / "all.h5", swmr=True) as file:
        assert_whole(list(integrator.follow(file["x"], timeout=50)), integrator(FRAMES))
    assert clock.now < 50


@pytest.mark.parametrize(
    "layout", [OWN_CHUNKS, {"chunks": (1, *SHAPE)}, {"chunks": (2, 61, 42)}], ids=["own", "plain", "deep"]
)
@pytest.mark.parametrize("first", [np.s_[:30], np.s_[30:], np.s_[:, 42:]], ids=["top", "bottom", "right"])
def test_a_frame_that_is_written_module_by_module(path, integrator, stepping, layout, first):
    def writer():
        with h5py.File(path, "w", libver="latest") as file:
            dataset = file.create_dataset("data", FRAMES[:4].shape, "u4", **layout)
            file.swmr_mode = True
            for number, frame in enumerate(FRAMES[:4]):
                for piece in (first, np.s_[:]):
                    dataset[(number, *np.index_exp[piece])] = frame[piece]
                    yield dataset.flush()

    clock = stepping(writer())
    assert_whole(list(integrator.follow(path, timeout=50)), integrator(FRAMES), range(4))
    assert clock.now < 50


def test_compressed_frames_that_are_mostly_blank_end_the_scan(path, integrator, stepping):
    frames = FRAMES * (np.arange(SHAPE[0]) < 20)[:, None]
    frames[-1] = 0
    clock = stepping(iter(()))
    with hs.File(write(path, frames), swmr=True) as file:
        assert_whole(list(integrator.follow(file["x"], timeout=50)), integrator(frames))
    assert clock.now < 5


@pytest.mark.parametrize("is_virtual", [True, False])
@pytest.mark.parametrize("is_sparse", [True, False])
def test_files_of_full_size_are_filled_side_by_side(tmp_path, integrator, stepping, is_virtual, is_sparse):
    """As a copy does that first reserves its space. The second file is always ahead."""
    frames = FRAMES * (np.arange(SHAPE[1]) < (40 if is_sparse else 99))
    frames[-1] = FRAMES[-1]
    paths = [write(tmp_path / f"{number}.h5", 0 * frames[:5], chunks=None) for number in (1, 2)]
    with h5py.File(tmp_path / "all.h5", "w") as file:
        layout = h5py.VirtualLayout(frames.shape, "u4")
        for number, path in enumerate(paths):
            layout[5 * number : 5 * number + 5] = h5py.VirtualSource(path, "x", (5, *SHAPE))
            file[f"entry/data/data_{number + 1:06}"] = h5py.ExternalLink(path, "x")
        file.create_virtual_dataset("x", layout)
        offset = file["entry/data/data_000001"].id.get_offset()

    def copier():
        for row in range(0, 5 * SHAPE[0], 35):
            for path, own in zip(paths[::-1], (frames[5:], frames[:5]), strict=True):
                with open(path, "r+b") as file:
                    file.seek(offset)
                    file.write(own.reshape(-1, SHAPE[1])[: row + 35].tobytes())
            yield

    stepping(copier())
    with hs.File(tmp_path / "all.h5", swmr=True) as file:
        parts = list(integrator.follow(file["x"] if is_virtual else file, timeout=20))
    assert_whole(parts, integrator(frames))


def test_a_data_file_is_not_left_before_its_last_frame(tmp_path, integrator, stepping):
    master = write_master(tmp_path, FRAMES[:8])

    def writer():
        with h5py.File(tmp_path / "scan_data_000002.h5", "r+") as file:
            file["x"].attrs["image_nr_low"] = 5
        with h5py.File(tmp_path / "scan_data_000001.h5", "w", libver="latest") as file:
            dataset = file.create_dataset("x", data=FRAMES[:2], maxshape=(None, *SHAPE), **OWN_CHUNKS)
            dataset.attrs["image_nr_low"], file.swmr_mode = 1, True
            yield
            dataset.resize(4, 0)
            dataset[2:] = FRAMES[2:4]

    next(steps := writer())
    stepping(steps)
    assert_whole(list(integrator.follow(master, timeout=5)), integrator(FRAMES), range(8))


def test_frames_after_one_that_never_came_are_told_of(tmp_path, integrator):
    master = write_master(tmp_path, FRAMES)
    (tmp_path / "scan_data_000002.h5").unlink()
    with h5py.File(tmp_path / "gap.h5", "w") as file:
        file.create_dataset("data", FRAMES.shape, "u4", **OWN_CHUNKS)[[0, 1, 2, 3, 7]] = FRAMES[:5]
    for path in (master, tmp_path / "gap.h5"):
        with pytest.warns(RuntimeWarning, match="Frame 4 never came"):
            assert_whole(list(integrator.follow(path, timeout=0)), integrator(FRAMES), range(4))


def test_the_last_frame_of_a_plain_dataset_needs_no_wait(path, integrator):
    with hs.File(write(path, FRAMES, chunks=None), swmr=True) as file:
        assert_whole(list(integrator.follow(file["x"], timeout=0, start=9)), integrator(FRAMES), [9])


def test_a_monitor_that_lags_and_clipping(path, integrator, stepping):
    def writer():
        with hs.File(path, "w") as file:
            file.create_dataset("data", data=FRAMES, **OWN_CHUNKS)
            file.flush()
            yield
            monitor = file.create_dataset("i0", (10,), "f8")
            for start in range(0, 10, 2):
                monitor[start : start + 2] = start, start + 1
                file.flush()
                yield

    stepping(writer())
    parts = list(integrator.follow(path, operation="sigma_clip", cutoff_pick=5, monitor="i0"))
    expected = integrator.sigma_clip(FRAMES, cutoff_pick=5, monitor=np.arange(10))
    assert_whole(parts, expected)
    np.testing.assert_array_equal(np.concatenate([part.peaks.index for part in parts]), expected.peaks.index)


def test_the_monitor_of_a_scan_with_channels(path, integrator):
    monitor = np.arange(1, 11).reshape(5, 2)
    with hs.File(write(path, FRAMES.reshape(5, 2, *SHAPE)), swmr=True) as file:
        parts = list(integrator.follow(file["x"], monitor=monitor))
        assert_whole(parts, integrator(FRAMES, monitor=monitor.ravel()))
        with pytest.raises(ValueError, match=r"monitor has the shape \(5,\)"):
            next(integrator.follow(file["x"], monitor=monitor[:, 0]))


def test_out_is_committed_and_resumed(tmp_path, integrator):
    master, expected = write_master(tmp_path, FRAMES), integrator(FRAMES)
    with hs.File(tmp_path / "out.h5", "w") as file:
        out, errors = (file.create_dataset(name, (0, 30), "f4", maxshape=(None, 30)) for name in "xy")
        next(integrator.follow(master, out=out, sigma_out=errors))
        with hs.File(tmp_path / "out.h5", swmr=True) as viewer:
            np.testing.assert_array_equal(viewer["x"], expected.intensity[:4])
        assert_whole(
            list(integrator.follow(master, timeout=0, out=out, sigma_out=errors)), expected, range(4, 10)
        )
        np.testing.assert_array_equal([out, errors], [expected.intensity, expected.sigma])
        with pytest.raises(ValueError, match="another scan"):
            next(integrator.follow(write_master(tmp_path, counts(12)), out=out))
        with pytest.raises(ValueError, match="does not have as many frames"):
            next(integrator.follow(write_master(tmp_path, FRAMES[:3]), timeout=0, out=out))


@pytest.mark.parametrize("library", ["h5py", "hyperslab"])
def test_a_writer_in_another_process_that_never_waits(tmp_path, integrator, library):
    frames = counts(150)
    np.save(tmp_path / "frames.npy", frames)
    program = f"""if True:
        import numpy as np, {library} as library
        frames = np.load("frames.npy")
        with library.File("scan.h5", "w", libver="latest") as file:
            options = dict(maxshape=frames.shape, chunks=frames[:1].shape, compression="gzip")
            dataset = file.create_dataset("data", frames[:0].shape, "u4", **options)
            if library.__name__ == "h5py":
                file.swmr_mode = True
            for number, frame in enumerate(frames):
                dataset.resize(number + 1, 0)
                dataset[number] = frame
                dataset.flush()
    """
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path):
        assert_whole(list(integrator.follow(tmp_path / "scan.h5")), integrator(frames), range(150))


def test_what_is_an_error_after_the_timeout(tmp_path, integrator):
    with pytest.raises(FileNotFoundError):
        next(integrator.follow(tmp_path / "absent.h5", timeout=0.01))
    path = write(tmp_path / "damaged.h5", FRAMES)
    with h5py.File(path, "r+") as file:
        file["x"].id.write_direct_chunk((6, 0, 0), b"\xff" * 99)
    with hs.File(path, swmr=True) as file:
        parts = []
        with pytest.raises(hs.DamagedFileError, match=r"damaged\.h5"):
            parts.extend(integrator.follow(file["x"], timeout=0.01))
    assert_whole(parts, integrator(FRAMES), range(6))


def test_the_command_is_killed_and_resumes(tmp_path, integrator, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_master(tmp_path, FRAMES)
    (tmp_path / "scan_data_000002.h5").rename("late")
    line = "integrate scan_master.h5 -o out.nxs -n 30 --error-model poisson --follow --json"
    arguments = line.split()
    with subprocess.Popen([sys.executable, "-m", "hyperslab", *arguments, "--timeout", "100"]) as process:
        try:
            while process.poll() is None:
                try:
                    with h5py.File("out.nxs", swmr=True, locking=False) as viewer:
                        if len(viewer["entry/data/I"]) == 4:
                            break
                except OSError:
                    pass
                time.sleep(0.05)
        finally:
            process.kill()
    (tmp_path / "late").rename("scan_data_000002.h5")
    assert "another unit; --force" in CliRunner().invoke(main, [*arguments, "--unit", "2th_deg"]).stderr
    for resumed in (4, 10):
        ran = CliRunner().invoke(main, [*arguments, "--timeout", "0"], catch_exceptions=False)
        assert json.loads(ran.stdout or "{}").get("resumed") == resumed, ran.output
    with h5py.File("out.nxs") as file:
        data = file["entry/data"]
        assert_whole(
            [SimpleNamespace(frames=data["frame"], intensity=data["I"], sigma=data["I_errors"])],
            integrator(FRAMES),
        )


def test_the_command_starts_before_any_data_file(tmp_path, integrator, stepping):
    master, first = write_master(tmp_path, FRAMES), tmp_path / "scan_data_000001.h5"
    held = {path: path.rename(path.with_suffix(".late")) for path in (master, first)}

    def mover():
        for path, late in held.items():
            yield late.rename(path)

    stepping(mover())
    arguments = ["integrate", str(master), "-n", "30", "--follow", "-o", str(tmp_path / "out.nxs")]
    assert "Integrated 10 frames" in CliRunner().invoke(main, arguments).output
    with h5py.File(tmp_path / "out.nxs") as file:
        np.testing.assert_allclose(file["entry/data/I"], integrator(FRAMES).intensity, rtol=1e-6)


def test_a_master_file_whose_last_group_is_cut_short(tmp_path, integrator, stepping):
    with h5py.File(master := tmp_path / "master.h5", "w") as file:
        data = nx_group(nx_group(file, "entry", "NXentry"), "data", "NXdata")
        file["entry/instrument/detector/detectorSpecific/nimages"] = 10
        data["data_000001"] = h5py.ExternalLink(write(tmp_path / "data.h5", FRAMES), "x")
    content = master.read_bytes()

    def copier():
        for end in range(0, len(content) + 1000, 1000):
            with open(master, "r+b" if end else "wb") as file:
                file.write(content[:end])
            yield

    next(steps := copier())
    stepping(steps)
    assert_whole(list(integrator.follow(master)), integrator(FRAMES))


def test_the_command_waits_for_the_rest_of_a_master_file(tmp_path, integrator, stepping):
    master = write_master(tmp_path, FRAMES)
    content = master.read_bytes()

    def copier():
        for end in range(0, len(content) + 1000, 1000):
            with open(master, "r+b" if end else "wb") as file:
                file.write(content[:end])
            yield

    next(steps := copier())
    stepping(steps)
    arguments = ["integrate", str(master), "-n", "30", "--follow", "-o", str(tmp_path / "out.nxs")]
    assert "Integrated 10 frames" in CliRunner().invoke(main, arguments).output


def test_what_cannot_be_followed_is_named(tmp_path, integrator):
    master = write_master(tmp_path, FRAMES)
    with h5py.File(master, "r+") as file:
        file["i0"], detector = np.arange(1, 11), file["entry/instrument/detector"]
        detector.create_dataset("pixel_mask", (1, *SHAPE), "u4", maxshape=(None, *SHAPE))
        del detector["beam_center_x"]
        detector.create_dataset("beam_center_x", data=[40.5], maxshape=(None,))
    with hs.File(master, swmr=True) as file:
        with pytest.raises(ValueError, match="pixel_mask grows"):
            next(integrator.follow(file))
        with pytest.raises(ValueError, match="beam_center_x grows"):
            hs.frames.Integrator(file)
        with pytest.raises(ValueError, match="i0 is for the whole scan"):
            next(integrator.follow(file["entry/data/data_000002"], monitor="i0"))
    with h5py.File(master) as file, pytest.raises(TypeError, match=r"swmr=True.*not h5py"):
        next(integrator.follow(file["entry"]))
