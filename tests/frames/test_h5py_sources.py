"""h5py's datasets get their files' masks, or are refused."""

import io

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.frames import SHAPE, assert_left_out, counts, nxmx, write_master

FRAMES = counts(3)
MASK = np.random.default_rng(1).random(SHAPE) < 0.1
SIGNAL = "scan/plot/images"


@pytest.fixture
def scan(tmp_path):
    with nxmx(tmp_path / "scan.h5", FRAMES, pixel_mask=MASK.astype("u4")):
        return tmp_path / "scan.h5"


@pytest.mark.parametrize("options", [{"mode": "r"}, {"mode": "r+"}, {"mode": "r", "swmr": True}], ids=str)
def test_masks_apply_however_the_file_is_open(scan, options):
    with h5py.File(scan, **options) as file:
        assert_left_out(file[SIGNAL], FRAMES, MASK)
        assert_left_out(file[SIGNAL].astype("f8"), FRAMES, MASK)


@pytest.mark.parametrize(("libver", "swmr"), [(None, False), ("latest", False), ("latest", True)])
def test_what_h5py_has_not_flushed_counts(tmp_path, libver, swmr):
    with h5py.File(tmp_path / "scan.h5", "w", libver=libver) as file:
        data = file.create_dataset("entry/data/data", FRAMES.shape, "u4", chunks=(1, *SHAPE))
        mask = file.create_dataset("entry/instrument/detector/pixel_mask", data=MASK.astype("u4"))
        totals = file.create_dataset("totals", (3,), "u8")
        if swmr:
            file.swmr_mode = True
        data[:2] = FRAMES[:2]
        with hs.frames.Stack(data) as stack:
            with pytest.raises(ValueError, match="frame 2 was never written"):
                hs.frames.reduce(stack, "sum")
            data[2] = FRAMES[2]
            assert_left_out(stack, FRAMES, MASK)
            mask[...] = ~MASK
            hs.frames.reduce(stack, "sum", axis="pixels", out=totals)
        np.testing.assert_array_equal(totals, FRAMES[:, MASK].sum(1))


def test_a_master_files_mask_applies_behind_its_link(tmp_path, scan):
    master = write_master(tmp_path, FRAMES, mask=MASK.astype("u4"))
    with h5py.File(scan), h5py.File(master) as file:
        assert_left_out(file["entry/data/data_000001"], FRAMES, MASK)
    with h5py.File(master), h5py.File(tmp_path / "scan_data_000001.h5") as file:
        assert_left_out(file["x"], FRAMES, False)


@pytest.mark.parametrize("way", ["core", "file object", "replaced"])
def test_a_file_that_cannot_be_opened_again_is_refused(scan, way):
    source = io.BytesIO(scan.read_bytes()) if way == "file object" else scan
    with h5py.File(source, driver="core" if way == "core" else None) as file:
        if way == "replaced":
            scan.unlink()
            scan.touch()
        with pytest.raises(ValueError, match=rf"masks of h5py's dataset .*{SIGNAL}.*raw=True"):
            hs.frames.reduce(file[SIGNAL], "sum")
        assert_left_out(file[SIGNAL], FRAMES, False, raw=True)


@pytest.mark.parametrize("chunks", [None, (1, *SHAPE)])
def test_its_unwritten_frames_are_no_data_either(chunks):
    with h5py.File(io.BytesIO(), "w") as file:
        data = file.create_dataset("x", FRAMES.shape, "u4", chunks=chunks)
        with pytest.raises(ValueError, match="missing frames of h5py's dataset"):
            hs.frames.map(np.sum, data)
        assert hs.frames.map(np.sum, hs.frames.Stack(data, missing="fill")) == [0, 0, 0]
