"""A master file's geometry is honoured, or refused by name."""

import os
import subprocess
import sys

import hyperslab as hs
import numpy as np
import pytest
from support import oracles
from support.corpus import ROOT, needs_corpus
from support.frames import PIXEL, assert_like_pyfai, counts, geometry, move, nx_group, nxmx

oracles.package("pyFAI")

CORNER = [40.5 * PIXEL, 20.25 * PIXEL, 0]


def describe(detector):
    """As NXmx has it, in agreement with the beam centre and the distance."""
    axes = nx_group(detector, "axes", "NXtransformations")
    move(axes, "arm", [0.0, 0.0], [1, 0, 0], kind="rotation", units="deg")
    move(axes, "rail", [12.0, 12.0], [0, 0, 1], "arm", units="mm")
    detector["depends_on"] = "axes/rail"
    module = nx_group(detector, "panel", "NXdetector_module")
    module["data_origin"] = [0, 0]
    move(module, "module_offset", 0.0, [1, 0, 0], axes["rail"].name, offset=CORNER)
    move(module, "fast_pixel_direction", PIXEL, [-1, 0, 0], "module_offset")
    move(module, "slow_pixel_direction", 75, [0, -1, 0], "module_offset", units="um")
    detector["geometry/orientation/value"] = [-1, 0, 0, 0, -1, 0]
    detector["geometry/translation/distances"] = np.add(CORNER, [0, 0, 0.012])


def test_a_description_that_agrees_with_itself(path):
    frames = counts(2)
    with nxmx(path, frames, polar_angle=0.0) as detector:
        describe(detector)
        second = nx_group(detector, "lower", "NXdetector_module")
        second["data_origin"] = [30, 0]
        for name, vector in (("fast", [-1, 0, 0]), ("slow", [0, -1, 0])):
            move(second, f"{name}_pixel_direction", PIXEL, vector, "module_offset")
        move(second, "module_offset", 30 * PIXEL, [0, -1, 0], detector["panel/module_offset"].name)
    assert_like_pyfai(hs.frames.integrate(path, npt=20, npt_azim=6), geometry(), frames, 20, 6)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("axes/arm", [0.0, 1.0]),
        ("axes/arm@offset", [0.001, 0, 0]),
        ("axes/arm@depends_on", "rail"),
        ("axes/arm@depends_on", "/nowhere"),
        ("axes/rail", [12.0, 13.0]),
        ("axes/rail", 20.0),
        ("axes/rail@vector", [0, 0, -1]),
        ("axes/rail@vector", [0.1, 0, 1]),
        ("axes/rail@units", "furlong"),
        ("panel/module_offset", 0.002),
        ("panel/fast_pixel_direction", 2 * PIXEL),
        ("panel/slow_pixel_direction@vector", [-1, 0, 0]),
        ("panel/data_stride", [2, 2]),
        ("geometry/orientation/value", [0, 1, 0, -1, 0, 0]),
        ("geometry/translation/distances", [0.05, 0, 0.012]),
        ("polar_angle", 20.0),
        ("goniometer/two_theta", [15.0, 15.0]),
        ("z_pixel_offset", [0, 0.001]),
        ("beam_center_x", [40.5, 41.5]),
    ],
)
def test_anything_else_is_refused_by_name(path, name, value):
    frames, (field, _, attribute) = counts(2), name.partition("@")
    with nxmx(path, frames) as detector:
        describe(detector)
        if attribute:
            detector[field].attrs[attribute] = value
        else:
            kept = dict(detector.pop(field).attrs) if field in detector else {}
            detector.create_dataset(field, data=value).attrs.update(kept)
    with pytest.raises(ValueError, match=rf"file\.h5.*{field}.*poni"):
        hs.frames.integrate(path, npt=10)


def test_a_rotation_that_nothing_depends_on(path):
    with nxmx(path, counts(1)) as detector:
        move(
            nx_group(detector, "axes", "NXtransformations"),
            "tilt",
            5.0,
            [0, 1, 0],
            kind="rotation",
            units="deg",
        )
    with pytest.raises(ValueError, match="axes/tilt"):
        hs.frames.Integrator(path)


def test_sources_at_different_distances(tmp_path):
    for name, distance in (("near.h5", 0.012), ("far.h5", 0.02)):
        with nxmx(tmp_path / name, counts(1), distance=distance):
            pass
    with pytest.raises(ValueError, match=r"near\.h5.*far\.h5.*differ"):
        hs.frames.integrate([tmp_path / "near.h5", tmp_path / "far.h5"])


@needs_corpus
def test_a_real_chain_of_transformations():
    from hyperslab.frames._nexus import Catalog, read_placement

    with hs.File(ROOT / "punx/DLS_i03_i04_NXmx_Therm_6_2.nxs") as file:
        found = read_placement(Catalog().placed_detector(file))
        with pytest.raises(FileNotFoundError, match=r"Therm_6_2_000001\.h5"):
            hs.frames.reduce(file, "sum")
    np.testing.assert_allclose(found.panels[0].corner, [0.16620416, 0.17253079, 0.21395897], 1e-6)


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_a_poni_file_in_an_ascii_locale(tmp_path, start):
    poni = tmp_path / "a.poni"
    text = "Distance: 0.25\n# CeO₂, λ = 1 Å\nPixelSize1: 1e-4\nPixelSize2: 1e-4\nPoni1: 0\nPoni2: 0\n"
    poni.write_bytes(start + text.encode())
    if start:
        assert hs.frames.Integrator(poni).geometry["dist"] == 0.25
        return
    program = "import sys, hyperslab as hs; print(hs.frames.Integrator(sys.argv[1]).geometry['dist'])"
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert (
        float(subprocess.check_output([sys.executable, "-c", program, poni], env=os.environ | locale)) == 0.25
    )
