"""The flat detectors whose pixels we place ourselves, against pyFAI's reading of the same file."""

import json
import sys

import hyperslab as hs
import numpy as np
import pytest
from hyperslab.frames import _dectris, _keywords, _poni
from hyperslab.frames._flat_geometry import FlatGeometry
from support import oracles
from support.frames import SHAPE, assert_like_pyfai, counts, write_master
from support.processes import run

pyfai = oracles.package("pyFAI")

POSE = {"Distance": 0.012, "Poni1": 0.002, "Poni2": 0.004, "Rot1": 0.1, "Rot2": -0.2, "Rot3": 0.7}
PIXELS = {"pixel1": 1e-4, "pixel2": 75e-6}


def poni(folder, detector="Detector", config=PIXELS, **changes):
    values = {"poni_version": 2.1, "Detector": detector, "Detector_config": json.dumps(config)}
    values |= POSE | {"Wavelength": 0.9e-10} | changes
    lines = (f"{key}: {value}\n" for key, value in values.items() if value is not None)
    (path := folder / "a.poni").write_text("".join(lines))
    return str(path)


@pytest.mark.parametrize("orientation", [1, 2, 3, 4])
@pytest.mark.parametrize(
    "pose",
    [{}, {"Rot1": 2.5}, {"Poni1": 0.0, "Poni2": 0.003, "Rot1": 0, "Rot2": 0, "Rot3": 0}],
    ids=["tilted", "behind", "on the cut"],
)
def test_positions_and_corrections(tmp_path, orientation, pose):
    path = poni(tmp_path, config=PIXELS | {"orientation": orientation, "max_shape": SHAPE}, **pose)
    ours, theirs = _poni.load(path), pyfai.load(path)
    for name in ("q_A^-1", "2th_deg", "r_mm"):
        points = ours.corners(_keywords.units(name)[0])
        around = np.stack([points[:-1, :-1], points[1:, :-1], points[1:, 1:], points[:-1, 1:]], axis=2)
        np.testing.assert_array_equal(around, theirs.corner_array(SHAPE, name, scale=False))
    np.testing.assert_allclose(ours.solid_angles(True), theirs.solidAngleArray(), rtol=1e-14)
    np.testing.assert_allclose(ours.polarization(0.9, 0.4), theirs.polarization(SHAPE, 0.9, 0.4), rtol=2e-7)
    options, frames = {"polarization_factor": -0.5, "error_model": "poisson"}, counts(1)
    assert_like_pyfai(hs.frames.integrate(frames, path, 40, **options), theirs, frames, 40, **options)


@pytest.mark.parametrize("name", _keywords._COMMON_UNITS)
def test_units(name):
    ours, theirs = _keywords.units(name)[0], oracles.package("pyFAI.units").to_unit(name)
    assert (ours.space, ours.scale, ours.is_positive) == (theirs.space, theirs.scale, theirs.positive)


def test_each_named_detector(tmp_path):
    for model in _dectris.MODELS.values():
        ours, theirs = _poni.load(path := poni(tmp_path, model.name, {})), pyfai.load(path)
        detector = theirs.detector
        assert (ours.config, ours.shape) == (theirs.get_config(), detector.shape)
        assert (ours.dummy.value, ours.dummy.delta) == (detector.dummy, detector.delta_dummy)
        assert np.array_equal(ours.mask(has_other=False), detector.mask), model.name


FIRST = {"poni_version": None, "Detector_config": None, "PixelSize1": 172e-6, "PixelSize2": 172e-6}


@pytest.mark.parametrize(
    ("is_ours", "detector", "config", "changes"),
    [
        (True, None, None, FIRST | {"SplineFile": "None", "Wavelength": None}),
        (True, "pilatus100k", None, FIRST),
        (True, "Detector", PIXELS | {"max_shape": None}, {"poni_version": 2}),
        (True, "Pilatus100k", {"sensor": {"material": "Si", "thickness": 45e-5}}, {"Parallax": False}),
        (False, "Pilatus100k", {"sensor": {"material": "Si", "thickness": 45e-5}}, {"Parallax": True}),
        (False, "Pilatus100k", {"pixel1": 344e-6, "pixel2": 344e-6}, {}),
        (False, "Pilatus100k", {"max_shape": [100, 100]}, {}),
        (False, "Detector", PIXELS | {"max_shape": [100, 100], "binning": [2, 2]}, {}),
        (False, "Detector", PIXELS, {"Rot3": None}),
        (False, "Maxipix", {}, {}),
    ],
)
def test_anything_unusual_is_left_to_pyfai(tmp_path, is_ours, detector, config, changes):
    loaded = _poni.load(path := poni(tmp_path, detector, config, **changes))
    assert isinstance(loaded, FlatGeometry) == is_ours
    assert loaded.config == loaded.integrator.get_config() == pyfai.load(path).get_config()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"Distance": "far"}, "far"), ({"Detector": "Eiger7"}, "eiger7"), ({"Detector": None}, "detector")],
)
def test_a_bad_file_is_named(tmp_path, changes, cause):
    with pytest.raises(ValueError, match=rf"a\.poni is not a geometry .*{cause}"):
        hs.frames.Integrator(poni(tmp_path, **changes))


def integrate_without_pyfai(master, path):
    sys.modules.update(dict.fromkeys(["scipy", "pyFAI"]))
    for geometry in (None, path):
        assert hs.frames.integrate(master, geometry, 20, polarization_factor=0.9).intensity.all()
    with pytest.raises(ImportError, match=r"\[integrate\]"):
        hs.frames.integrate(master, path, 20, 8)


def test_the_usual_run_does_not_wait_for_pyfais_import(tmp_path):
    run(integrate_without_pyfai, write_master(tmp_path, counts(2)), poni(tmp_path))
