"""Masks and invalid values, against NumPy's masked arrays and pyFAI."""

import pickle

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support import oracles
from support.corpus import ROOT, needs_corpus
from support.frames import (
    SHAPE,
    assert_curves_without,
    assert_left_out,
    assert_like_pyfai,
    counts,
    geometry,
    nx_group,
    nxmx,
    write,
    write_master,
)

oracles.package("pyFAI")

TOP = 2**32 - 1


def scattered(seed, *lead):
    return np.random.default_rng(seed).random((*lead, *SHAPE)) < 0.1


def nameless():
    """A geometry that knows nothing of invalid pixels."""
    from pyFAI.detectors import Detector

    plain = geometry()
    plain.detector = Detector(plain.pixel1, plain.pixel2)
    return plain


def link_to_the_entry(master, file):
    with h5py.File(master.with_name("index.h5"), "w") as index:
        index["runs/first"] = h5py.ExternalLink(master.name, "/entry")
    return hs.File(master.with_name("index.h5"))["runs/first/data/data_000001"]


WAYS = {
    "path": lambda master, file: master,
    "file": lambda master, file: file,
    "entry": lambda master, file: file["entry"],
    "data group": lambda master, file: file["entry/data"],
    "dataset": lambda master, file: file["entry/data/data_000001"],
    "dataset of a dropped file": lambda master, file: hs.File(master)["entry/data/data_000001"],
    "dataset behind two links": link_to_the_entry,
    "pickled dataset": lambda master, file: pickle.loads(pickle.dumps(file["entry/data/data_000001"])),
    "pickled stack": lambda master, file: pickle.loads(pickle.dumps(hs.frames.Stack(master))),
    "floats": lambda master, file: file["entry/data/data_000001"].astype("f4"),
    "wider integers": lambda master, file: file["entry/data/data_000001"].astype("i8"),
    "stack": lambda master, file: hs.frames.Stack(hs.frames.Stack(file)),
    "stacks": lambda master, file: [hs.frames.Stack(file)[:1], hs.frames.Stack(file)[1:]],
    "list of paths": lambda master, file: [master],
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_name_a_source(tmp_path, way):
    frames, mask, own = counts(3), scattered(1), scattered(2)
    mask[-3:, -3:] = True  # Which moves pyFAI's bins.
    frames[:, mask], frames[1, 7, 7:10] = 10**6, TOP - np.arange(3)
    master = write_master(tmp_path, frames, mask=(mask * 8 + (1 << 31)).astype("u4"))
    rejected = mask | (frames > TOP - 3)
    with hs.File(master) as file:
        source = WAYS[way](master, file)
        np.testing.assert_array_equal(hs.frames.Stack(source).mask, mask)
        assert_left_out(source, frames, rejected | own, mask=own)
        assert_curves_without(hs.frames.integrate(source, npt=30), frames, rejected, 30)
        result = hs.frames.Integrator(nameless(), 30, mask=own)(source)
        assert_curves_without(result, frames, rejected | own, 30)


def test_raw_values(tmp_path):
    frames, own = counts(3), scattered(2)
    frames[1, 7, 7] = TOP
    master = write_master(tmp_path, frames, mask=scattered(1))
    assert_left_out(master, frames, own, mask=own, raw=True)
    for found in (
        hs.frames.integrate(master, npt=30, raw=True),
        hs.frames.Integrator(master, 30)(master, raw=True),
    ):
        assert_like_pyfai(found, nameless(), frames, 30)


def test_one_integrator_for_files_with_different_masks(tmp_path):
    frames, masks = counts(4), scattered(1, 2)
    masks[0, -3:] = True
    paths = [tmp_path / name for name in "ab"]
    for path, mask in zip(paths, masks, strict=True):
        with nxmx(path, frames, pixel_mask=mask):
            pass
    integrator = pickle.loads(pickle.dumps(hs.frames.Integrator(geometry(), 30)))
    for source, mask in (*zip(paths, masks, strict=True), (frames, False)):
        assert_curves_without(integrator(source), frames, mask, 30)
    both, rejected = np.concatenate([frames, frames]), masks.repeat(4, 0)
    assert_left_out(paths, both, rejected)
    for result in (integrator(paths), hs.frames.integrate(paths, npt=30)):
        assert_curves_without(result, both, rejected, 30)


def test_every_mask_applies(path):
    frames, masks = counts(3), scattered(1, 6)
    with nxmx(path, frames, pixel_mask=masks[:1].astype("u1"), pixel_mask_2=masks[1] * 256) as detector:
        detector["detectorSpecific/pixel_mask"] = masks[2].astype(">i4")
        nx_group(detector, "low_channel", "NXdetector_channel")["pixel_mask"] = masks[3]
        detector.file["scan/plot"].update(images_mask=masks[4] * 0.5, shadow=masks[5])
        detector.file["scan/plot"].attrs["mask"] = "shadow"
    assert_left_out(path, frames, masks.any(0))
    with h5py.File(path) as file:
        assert_left_out(file["scan/plot/images"], frames, masks.any(0))
    kept = np.where(masks.any(0), 0, frames)
    with hs.File(path) as file:
        for axis in (-1, (0, 1)):
            np.testing.assert_array_equal(
                hs.frames.reduce(file["scan/plot/images"], "sum", axis), kept.sum(axis)
            )


def test_a_mask_for_each_frame(tmp_path):
    frames, masks = counts(21), scattered(1, 21)
    master = write_master(tmp_path, frames, per_file=18, mask=masks.astype("u4"))
    assert_left_out(master, frames, masks)
    result = hs.frames.integrate(master, npt=30)
    assert_like_pyfai(result, geometry(), np.where(masks, np.nan, frames), 30)
    with hs.File(master) as file:
        assert_left_out(file["entry/data/data_000002"], frames[18:], masks[18:])
        assert_left_out(hs.frames.Stack(file)[2::3], frames[2::3], masks[2::3])
    with pytest.raises(ValueError, match="mask for each frame of its own file"):
        hs.frames.Integrator(master, 30)(frames)


@pytest.mark.parametrize("axis", [0, 1])
def test_each_threshold_has_its_own_mask_and_limit(path, axis):
    frames, masks = counts(6).reshape(3, 2, *SHAPE), scattered(1, 2)
    rejected = masks | (frames > np.array([25, 28])[:, None, None])
    frames, rejected = (np.moveaxis(array, 1, axis) for array in (frames, rejected))
    with nxmx(path, frames) as detector:
        detector.file["scan/plot/channel"] = ["low", "high"]
        detector.file["scan/plot"].attrs["channel_indices"] = axis
        for name, mask, limit in zip(("low", "high"), masks, (25, 28), strict=True):
            nx_group(detector, f"{name}_channel", "NXdetector_channel").update(
                pixel_mask=mask, saturation_value=limit
            )
    assert_left_out(path, frames, rejected)
    with hs.frames.Stack(path) as stack:
        assert_left_out(stack[1::3], *(array.reshape(6, *SHAPE)[1::3] for array in (frames, rejected)))
    for result in (hs.frames.integrate(path, npt=30), hs.frames.Integrator(path, 30)(path)):
        assert_like_pyfai(result, geometry(), np.where(rejected, np.nan, frames), 30, mask=masks.all(0))


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i4", "i8", "f4", "f8"])
@pytest.mark.parametrize("seed", range(3))
def test_random_masks_and_ranges(path, dtype, seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(50, 90, 2))
    frames = random.integers(0 if "u" in dtype else -8, 40, (random.integers(2, 12), *shape)).astype(dtype)
    mask = np.zeros(shape, bool)
    mask[random.integers(shape[0], size=3)] = True
    least, greatest, hole = random.integers(-6, 2), random.uniform(30, 38), random.integers(5, 20)
    with nxmx(path, frames, pixel_mask=mask, underload_value=least, saturation_value=greatest) as detector:
        detector["description"] = "PILATUS3"
    declared = mask | (frames < least) | (frames > greatest) | np.isin(frames, (-3, -2, -1))
    assert_left_out(
        path, frames, declared | (frames == hole) | (frames == hole + 1), invalid=(hole, hole + 1)
    )
    for operation in ("min", "max"):
        expected = getattr(np.ma.masked_array(frames, declared), operation)((1, 2))
        np.testing.assert_array_equal(hs.frames.reduce(path, operation, "pixels"), expected)


def test_a_mask_alone_lets_nan_spread():
    frames, mask = counts(2, dtype="f4"), scattered(1)
    frames[0][mask], frames[1][~mask] = np.nan, np.nan
    expected = [frames[0][~mask].sum(), np.nan]
    np.testing.assert_array_equal(hs.frames.reduce(frames, "sum", "pixels", mask=mask), expected)
    np.testing.assert_array_equal(hs.frames.project(frames, np.ones((1, *SHAPE)), mask=mask)[:, 0], expected)
    assert (hs.frames.reduce(counts(2), "min", mask=mask)[mask] == TOP).all()


@pytest.mark.parametrize(
    ("stored", "presented"), [("u2", "u4"), ("u4", "i8"), ("u4", "f4"), ("u4", "i4"), ("i2", "i4")]
)
def test_markers_are_those_of_the_stored_type(tmp_path, stored, presented):
    shape = (130, 140)
    frames = counts(2, shape, stored)
    frames[0, 5, 5], frames[1, 6, 6] = np.array([-1, -2]).astype(stored)
    layout = h5py.VirtualLayout(frames.shape, presented)
    layout[:] = h5py.VirtualSource(write(tmp_path / "raw.h5", frames).name, "x", frames.shape)
    with nxmx(tmp_path / "master.h5", 0, description="Eiger") as detector:
        del detector.file["scan/plot/images"]
        detector.file["scan/plot"].create_virtual_dataset("images", layout)
    rejected = (frames < 0) | (frames > 1000)
    assert_left_out(tmp_path / "master.h5", frames, rejected)
    with hs.File(tmp_path / "raw.h5") as file:
        result = hs.frames.integrate(file["x"].astype(presented), geometry(shape), 30)
    assert_like_pyfai(result, geometry(shape), frames, 30)


def test_a_narrower_view_clips_only_markers_that_are_left_out(path):
    with h5py.File(path, "w") as file:
        file["x"] = np.array([[[1, 2**32 - 1]], [[2**32 - 3, 4]], [[5, 70_000]]], ">u4")
        file["x"].attrs.update(image_nr_low=1, image_nr_high=3)
    with hs.File(path) as file:
        stack = hs.frames.Stack(file["x"].astype("u2"))
        assert hs.frames.reduce(stack[:2], "sum", "pixels").tolist() == [1, 4]
        for frames, raw in ((stack, False), (stack[:2], True)):
            with pytest.raises(ValueError, match="out of range for uint16"):
                hs.frames.reduce(frames, "sum", raw=raw)


@pytest.mark.parametrize(
    ("fields", "attributes", "invalid"),
    [
        ({"description": "EIGER", "bit_depth_image": 16}, {}, [65535, 65534]),
        ({"description": "EIGER", "bit_depth_image": 16, "saturation_value": 65534}, {}, [65535, 70000]),
        ({"detectorSpecific/countrate_correction_count_cutoff": 65535}, {}, [70000]),
        ({}, {"_FillValue": 65534, "missing_value": [70000]}, [65534, 70000]),
        ({}, {"valid_range": [0, 65534]}, [65535, 70000]),
    ],
)
def test_declared_values(path, fields, attributes, invalid):
    frames = counts(2)
    frames[1, 9, :3] = 65534, 65535, 70000
    with nxmx(path, frames, **fields) as detector:
        detector.file["scan/plot/images"].attrs.update(attributes)
    assert_left_out(path, frames, np.isin(frames, invalid))


def test_a_data_file_without_its_master(path):
    frames = counts(2)
    frames[1, 9] = TOP
    with h5py.File(write(path, frames), "r+") as file:
        file["x"].attrs.update(image_nr_low=1, image_nr_high=2)
    with hs.File(path) as file:
        assert_left_out(file["x"], frames, frames == TOP)


def test_each_dataset_gets_its_own_detectors_mask(path):
    frames, masks = counts(2), scattered(1, 2)
    with nxmx(path, frames, pixel_mask=masks[0], saturation_value=25) as detector:
        entry = detector.file["scan"]
        nx_group(detector.parent, "a_diode", "NXdetector")["data"] = [1, 2]
        nx_group(detector.parent, "second", "NXdetector").update(data=frames, pixel_mask=masks[1])
        entry["alias"], entry["curves"] = detector.parent["second/data"], frames[0, :5]
        detector["data"] = entry["plot/images"]
        nx_group(nx_group(entry, "step", "NXprocess"), "out", "NXdata")["sums"] = frames
    with hs.File(path) as file:
        assert_left_out(file, frames, masks[0] | (frames > 25))
        assert_left_out(file["scan/alias"], frames, masks[1])
        assert_left_out(file["scan/beamline/second"], frames, masks[1])
        assert hs.frames.reduce(file["scan/curves"], "sum").tolist() == frames[0, :5].sum(0).tolist()
        assert hs.frames.reduce(file["scan/beamline/area/pixel_mask"], "sum").sum() == masks[0].sum()
    with h5py.File(path, "r+") as file:
        del file["scan/beamline/area/data"], file["scan/beamline/second/data"]
    with pytest.raises(ValueError, match="any of the detectors area, second"):
        hs.frames.reduce(path, "sum")
    with hs.File(path, "r+") as file:
        del file["scan/beamline/second"]
        # A sum may pass the value at which one frame saturates.
        assert_left_out(file["scan/step/out/sums"], frames, masks[0])


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"pixel_mask": scattered(1).T}, ValueError, r"pixel_mask has the shape \(83, 61\)"),
        ({"pixel_mask": scattered(1, 2)}, ValueError, "neither one image nor one for each frame"),
        ({"pixel_mask": np.zeros(SHAPE[1])}, ValueError, "pixel_mask has the shape"),
        ({"pixel_mask_3": "see the log"}, ValueError, "pixel_mask_3 is not an array"),
        ({"pixel_mask": h5py.ExternalLink("absent.h5", "/m")}, FileNotFoundError, r"pixel_mask.*absent\.h5"),
        ({"detectorSpecific": h5py.SoftLink("/gone")}, FileNotFoundError, "detectorSpecific"),
        ({"saturation_value": 0}, ValueError, "saturation_value"),
        ({"saturation_value": [5, 6, 7]}, ValueError, "saturation_value"),
        ({"/scan/plot/images_scaling_factor": 2.5}, ValueError, "images_scaling_factor"),
    ],
)
def test_what_cannot_be_honoured_is_refused(path, fields, error, message):
    frames = counts(3)
    with nxmx(path, frames, **fields):
        pass
    for call in (lambda: hs.frames.reduce(path, "sum"), lambda: hs.frames.integrate(path, geometry(), 10)):
        with pytest.raises(error, match=rf"file\.h5.*{message}.*raw=True"):
            call()
    np.testing.assert_array_equal(hs.frames.reduce(path, "sum", raw=True), frames.sum(0))


@pytest.mark.parametrize(
    "keyword", ["normalization_factor", "polarization_factor", "dummy", "mask", "dark", "flat"]
)
def test_a_value_for_each_frame_is_not_spread_over_columns(keyword):
    frames, values = counts(SHAPE[1]), np.linspace(0.5, 1, SHAPE[1])
    with pytest.raises(ValueError, match=keyword):
        hs.frames.integrate(frames, geometry(), 10, **{keyword: values})
    with pytest.raises(ValueError, match="mask"):
        hs.frames.reduce(frames, "sum", mask=values)


def test_a_callers_mask_adds_to_that_of_the_geometry():
    frames, masks, masked = counts(2), scattered(1, 2), geometry()
    masked.mask = masks[0]
    assert_curves_without(hs.frames.integrate(frames, masked, 30, mask=masks[1]), frames, masks.any(0), 30)


@needs_corpus
def test_a_real_lambda_detector():
    path = ROOT / "dioptas/lambda/testasapo1_1009_00002_m2_part00000.nxs"
    with h5py.File(path) as file:
        frames, mask = (file["entry/instrument/detector"][name][()] for name in ("data", "pixel_mask"))
    rejected = (mask & 0xFFFF != 0) | (frames > 4095)
    assert rejected.any()
    np.testing.assert_array_equal(
        hs.frames.reduce(path, "sum", "pixels"), np.where(rejected, 0, frames).sum((1, 2))
    )
    np.testing.assert_array_equal(hs.frames.Stack(path).mask, mask[0] & 0xFFFF != 0)


@pytest.mark.parametrize(("name", "neutral"), [("scale_factor", 1), ("add_offset", 0)])
def test_packed_values_are_refused(name, neutral):
    frames = counts(2)
    with hs.File.in_memory() as file:
        data = file.create_dataset("x", data=frames)
        data.attrs[name] = neutral
        assert_left_out(data, frames, False)
        data.attrs[name] = 0.5
        with pytest.raises(ValueError, match=f"rescaled by its attribute {name}.*raw=True"):
            hs.frames.reduce(data, "mean")
        assert_left_out(data, frames, False, raw=True)
