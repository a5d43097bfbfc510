"""Curves against pyFAI's own, with full pixel splitting."""

import pickle
import shutil
from unittest import mock

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support import oracles
from support.corpus import ROOT, needs_corpus
from support.frames import PIXEL, SHAPE, assert_like_pyfai, counts, geometry, write, write_master

pyFAI = oracles.package("pyFAI")

RANDOM = np.random.default_rng(1)
FLAT = RANDOM.uniform(0.5, 2, SHAPE).astype("f4")
FLAT[5, 5:7] = 0, np.nan
DARK = RANDOM.uniform(0, 3, SHAPE).astype("f4")
DARK[7, 7] = np.nan
OPTIONS = {
    "defaults": {},
    "two theta": {"unit": "2th_deg", "radial_range": (3, 14)},
    "radius": {"unit": "r_mm", "correctSolidAngle": False},
    "sector": {"unit": "q_A^-1", "azimuth_range": (-30, 100)},
    "sector over the cut": {"azimuth_range": (150, -160)},
    "mask": {"mask": RANDOM.random(SHAPE) < 0.3},
    "corrections": {"polarization_factor": 0.95, "flat": FLAT, "dark": DARK, "normalization_factor": 3.5},
    "dummy": {"dummy": 19, "delta_dummy": 2},
    "exact dummy": {"dummy": 20, "flat": np.where(FLAT > 1.9, 20, FLAT)},
}


def damaged_counts(dtype="u4"):
    frames = counts(dtype=dtype)
    marker = np.array(-1).astype(dtype)
    frames[np.random.default_rng(2).random(frames.shape) < 0.02] = marker
    frames[4, :30] = frames[6] = marker
    frames[7] = 0
    return frames


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("bins", [(50,), (900,), (40, 36)])
def test_options(path, name, bins):
    frames, options = (
        counts() if "dummy" in name else damaged_counts(),
        OPTIONS[name] | {"error_model": "poisson"},
    )
    tilted = geometry(rot1=0.2, rot2=-0.1, rot3=0.5)
    with hs.File(write(path, frames)) as file:
        result = hs.frames.integrate(file["x"], tilted, *bins, **options)
    assert result.intensity.shape == result.sigma.shape == (11, *bins[::-1])
    assert_like_pyfai(result, tilted, frames, *bins, **options)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4", "i8", "f4", "f8"])
def test_invalid_pixels_of_each_type(dtype):
    frames = damaged_counts(dtype)
    frames[0, 0, :6] = np.arange(-6, 0).astype(dtype)
    if "f" in dtype:
        frames[1, 20:24, 40] = np.nan, np.inf, -np.inf, np.nan
    result = hs.frames.integrate(frames, geometry(), 60)
    assert result.sigma is None
    assert_like_pyfai(result, geometry(), frames, 60)


@pytest.mark.parametrize("options", [{}, {"radial_range": (5, 20), "azimuth_range": (-170, 60)}])
def test_2d_results_do_not_depend_on_what_memory_held(options):
    def dirty(*arguments, **keywords):
        array = np.zeros(*arguments, **keywords)
        array.flat = np.arange(array.size) % 7
        return array

    frames, tilted = counts(1), geometry(rot1=0.1)
    with mock.patch("numpy.empty", dirty):
        integrator = hs.frames.Integrator(tilted, 300, 90, **options)
    assert_like_pyfai(integrator(frames), tilted, frames, 300, 90, **options)


def test_a_flipped_detector_without_a_shape(tmp_path):
    expected, frames = geometry(), counts(1)
    expected.detector = pyFAI.detectors.Detector(PIXEL, PIXEL, orientation=2)
    expected.save(str(tmp_path / "flipped.poni"))
    expected.detector.shape = SHAPE
    assert_like_pyfai(hs.frames.Integrator(tmp_path / "flipped.poni", 50)(frames), expected, frames, 50)


def test_an_integrator_can_be_pickled():
    integrator, frames = pickle.loads(pickle.dumps(hs.frames.Integrator(geometry(), 30))), counts(1)
    assert_like_pyfai(integrator(frames), geometry(), frames, 30)


def test_a_poni_file_with_parallax(tmp_path):
    from pyFAI.detectors.sensors import SensorConfig

    thick, frames = geometry(), counts(1)
    thick.detector.sensor = SensorConfig.from_dict({"material": "Si", "thickness": 450e-6})
    thick.enable_parallax()
    thick.save(str(tmp_path / "thick.poni"))
    result = hs.frames.integrate(frames, tmp_path / "thick.poni", 50)
    assert_like_pyfai(result, pyFAI.load(str(tmp_path / "thick.poni")), frames, 50)
    assert not np.allclose(result.radial, hs.frames.integrate(frames, geometry(), 50).radial)


def test_absorption():
    frames, absorption = counts(2), RANDOM.uniform(0.5, 1, SHAPE)
    result = hs.frames.integrate(frames, geometry(), 50, absorption=absorption)
    assert_like_pyfai(result, geometry(), frames, 50, absorption=absorption)


def test_an_invalid_pixel_leaves_only_its_own_frame():
    frames = np.ones((3, *SHAPE), "u4")
    frames[:, 30, 30] = 1000, 2**32 - 1, 1000
    intensity = hs.frames.integrate(frames, geometry(), 40, correctSolidAngle=False).intensity
    np.testing.assert_allclose(intensity[1], 1, rtol=1e-6)
    assert intensity[0].max() == intensity[2].max() > 2


def test_only_unmasked_pixels_count():
    frames, mask = np.ones((2, *SHAPE), "u2"), np.zeros(SHAPE, "u4")
    frames[:, :, 41:], mask[:, 41:] = 500, 256
    np.testing.assert_allclose(
        hs.frames.integrate(frames, geometry(), 40, mask=mask, correctSolidAngle=False).intensity,
        1,
        rtol=1e-6,
    )


def test_bins_without_valid_pixels_get_the_empty_value():
    marked, frames = geometry(), damaged_counts()
    marked.empty = np.nan
    result = hs.frames.integrate(frames, marked, 300, error_model="poisson")
    assert np.isnan(result.intensity[6]).all()
    assert_like_pyfai(result, marked, frames, 300, error_model="poisson")


def test_one_image_and_a_scan():
    integrator, frames = hs.frames.Integrator(geometry(), 30), counts(6).reshape(2, 3, *SHAPE)
    assert_like_pyfai(integrator(frames), geometry(), frames, 30)
    np.testing.assert_array_equal(
        integrator(frames[1, 2]).intensity, integrator(frames).intensity[1, 2], strict=True
    )


def test_geometry_and_mask_of_a_master_file(tmp_path):
    frames, mask = damaged_counts(), np.zeros(SHAPE, "u4")
    mask[10], mask[:, 5], mask[40] = 1, 1 << 8, 1 << 31
    master = write_master(tmp_path, frames, mask=mask)
    for result in (hs.frames.integrate(master, npt=70), hs.frames.Integrator(master, 70)(frames)):
        assert_like_pyfai(result, geometry(), frames, 70, mask=(mask & 0xFFFF) != 0)


def test_a_turned_detector_without_modules_is_refused(tmp_path):
    master = write_master(tmp_path, counts())
    with h5py.File(master, "r+") as file:
        detector = file["entry/instrument/detector"]
        detector["depends_on"], detector["axes/z"], detector["axes/two_theta"] = "axes/z", 12.0, 10.0
        detector["axes/z"].attrs.update(transformation_type="translation", depends_on="two_theta")
        detector["axes/two_theta"].attrs.update(transformation_type="rotation", depends_on=".")
    with pytest.raises(ValueError, match=r"turned.*poni"):
        hs.frames.integrate(master)


@needs_corpus
def test_geometry_of_real_master_files(tmp_path):
    master = shutil.copyfile(ROOT / "ansto-simplon/example_1_master.h5", tmp_path / "master.h5")
    with h5py.File(master, "r+") as file:
        for axis, extent in zip("yx", SHAPE, strict=True):
            file[f"entry/instrument/detector/detectorSpecific/{axis}_pixels_in_detector"][()] = extent
    found = hs.frames.Integrator(master, 10).geometry
    expected = [0.21000875, 1635.1815809 * 75e-6, 1517.6508192 * 75e-6, 0.95372595e-10]
    np.testing.assert_allclose([found[key] for key in ("dist", "poni1", "poni2", "wavelength")], expected)
    with pytest.raises(ValueError, match="no positive distance"):
        hs.frames.integrate(ROOT / "rosettasciio/arina/test_00_master.h5")


@needs_corpus
@pytest.mark.parametrize("poni", sorted(ROOT.rglob("*.poni")), ids=lambda path: path.name)
def test_public_geometries(poni, monkeypatch):
    """A mask leaves patches of a large detector, which keeps this quick."""
    monkeypatch.chdir(poni.parent)  # Where pyFAI looks for a spline.
    expected = pyFAI.load(str(poni))
    shape = tuple(expected.detector.shape or (400, 500))
    frames = np.random.default_rng(0).integers(0, 1000, (1, *shape), "u4")
    mask = np.ones(shape, bool)
    mask[:: shape[0] // 100] = False
    options = {"unit": "2th_deg", "mask": mask, "polarization_factor": 0.9}
    found = hs.frames.integrate(frames, expected, 4000, **options)
    expected.detector.shape = shape  # Without it, pyFAI's solid angle ignores the orientation.
    assert_like_pyfai(found, expected, frames, 4000, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"geometry": geometry((83, 61))}, r"\(83, 61\).*\(61, 83\)"),
        ({"mask": np.zeros((3, 4))}, r"mask.*\(3, 4\).*\(61, 83\)"),
        ({"geometry": __file__}, "neither"),
        ({"geometry": geometry(wavelength=None)}, "no wavelength"),
        ({"npt": 0}, "number of bins"),
        ({"polarization_factor": 95}, "from -1 to 1"),
        ({"unit": "furlong"}, "2th_deg"),
        ({"radial_range": (5, 1)}, "radial_range"),
        ({"azimuth_range": (0, np.nan)}, "azimuth_range"),
        ({"error_model": "gaussian"}, "poisson"),
        ({"error_model": "hybrid"}, "sigma_clip"),
        ({"method": "quick"}, "method"),
        ({"sigma_out": np.zeros((11, 1000))}, "poisson"),
    ],
)
def test_arguments_that_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        hs.frames.integrate(counts(), **{"geometry": geometry()} | options)


def test_the_callers_geometry_is_left_as_it_was():
    from pyFAI.detectors import Detector

    theirs = geometry()
    theirs.detector, theirs.empty = Detector(PIXEL, PIXEL), -7.0
    for shape in (SHAPE, (40, 50)):
        frames, reference = counts(2, shape), geometry()
        reference.detector, reference.empty = Detector(PIXEL, PIXEL, max_shape=shape), -7.0
        result = hs.frames.integrate(frames, theirs, 50, radial_range=(0, 60))
        assert_like_pyfai(result, reference, frames, 50, radial_range=(0, 60))
        assert result.intensity[0, -1] == -7
        assert theirs.detector.shape is None
