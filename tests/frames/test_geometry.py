"""Detectors in any position, against the `nxmx` package's positions; and several as one, against pyFAI."""

import hyperslab as hs
import numpy as np
import pytest
from support import oracles
from support.frames import PIXEL, SHAPE, counts, geometry, move, nx_group, nxmx

pyFAI = oracles.package("pyFAI")
their_nxmx = oracles.package("nxmx")

WHOLE = {"panel": ((0, 0), SHAPE, (3.0, 1.5, 0), (-1, 0, 0), (0, -1, 0))}
POSES = {
    "two theta": {"arm": 25.0},
    "sideways": {"arm": 90.0},
    "backwards": {"arm": -160.0, "axis": (0, 1, 0)},
    "tilted": {"tilt": 0.3},
    "turned": {"modules": {"panel": ((0, 0), SHAPE, (-1, 3, 0), (0, -1, 0), (1, 0, 0))}},
    "mirrored": {"modules": {"panel": ((0, 0), SHAPE, (-3, 1.5, 0), (1, 0, 0), (0, -1, 0))}},
    "mirrored and tilted": {
        "tilt": -0.2,
        "arm": 8.0,
        "modules": {"panel": ((0, 0), SHAPE, (3, -2, 0), (-1, 0, 0), (0, 1, 0))},
    },
    "sheared": {"modules": {"panel": ((0, 0), SHAPE, (3, 1.5, 0), (-1, 0, 0), (0.28, -0.96, 0))}},
    "modules": {
        "arm": 5.0,
        "modules": {
            "upper": ((0, 0), (28, 83), (3, 2.5, 0), (-1, 0, 0), (0, -1, 0)),
            "lower": ((31, 0), (30, 83), (-3, -0.5, -3), (0.96, 0, 0.28), (0, -1, 0)),
        },
    },
}


def describe(detector, arm=0.0, axis=(1, 0, 0), tilt=0.0, modules=WHOLE):
    axes = nx_group(detector, "axes", "NXtransformations")
    move(axes, "arm", arm, axis, kind="rotation", units="deg")
    move(axes, "rail", 12.0, [0, 0, 1], axes["arm"].name, units="mm")
    move(
        axes,
        "tilt",
        tilt,
        [0.6, 0.8, 0],
        axes["rail"].name,
        "rotation",
        "rad",
        offset=[0.1, 0, 0],
        offset_units="mm",
    )
    detector["depends_on"] = axes["tilt"].name
    for name, (origin, size, corner, fast, slow) in modules.items():
        module = nx_group(detector, name, "NXdetector_module")
        module["data_origin"], module["data_size"] = origin, size
        move(
            module,
            "module_offset",
            0.0,
            [1, 0, 0],
            axes["tilt"].name,
            units="mm",
            offset=np.array(corner, float),
        )
        for name, vector in (("fast", fast), ("slow", slow)):
            move(
                module,
                f"{name}_pixel_direction",
                PIXEL,
                np.array(vector, float),
                module["module_offset"].name,
            )


def simulate(detector, moment=0):
    """Each pixel's two-theta and azimuth in degrees, and its solid angle; NaN between modules."""
    found = np.full((3, *SHAPE), np.nan)
    for module in their_nxmx.NXdetector(detector).modules:
        axes = module.slow_pixel_direction, module.fast_pixel_direction
        matrix = their_nxmx.get_cumulative_transformation(
            their_nxmx.get_dependency_chain(axes[0].depends_on)
        )[moment]
        slow, fast = (matrix[:3, :3] @ axis.matrix[0, :3, 3] for axis in axes)
        rows, columns = np.indices(module.data_size)[..., None] + 0.5
        x, y, z = np.moveaxis(points := matrix[:3, 3] + rows * slow + columns * fast, -1, 0)
        solid = np.abs(points @ np.cross(slow, fast)) / np.linalg.norm(points, axis=-1) ** 3
        region = tuple(map(slice, module.data_origin, module.data_origin + module.data_size))
        found[:, *region] = np.degrees(np.arctan2(np.hypot(x, y), z)), np.degrees(np.arctan2(-y, -x)), solid
    return found


def rings(two_theta):
    return 100 + 80 * np.cos(two_theta / 1.5)


@pytest.mark.parametrize("pose", POSES)
def test_rings_and_every_pixels_place(path, pose):
    with nxmx(path, np.zeros((2, *SHAPE), "f4")) as detector:
        describe(detector, **POSES[pose])
        two_theta, chi, solid = simulate(detector)
        frames = detector.file["scan/plot/images"]
        frames[0], frames[1] = np.nan_to_num(rings(two_theta) * solid, nan=1e6), (noise := counts(1)[0])
    has_place, options = ~np.isnan(chi), {"unit": "2th_deg"}
    for found in (
        hs.frames.integrate(path, npt=60, **options),
        hs.frames.Integrator(path, 60, method="bbox", **options)(path),
    ):
        filled = found.intensity[0] != 0
        ratio = (found.intensity[0] / rings(found.radial))[filled][2:-2]
        np.testing.assert_allclose(ratio, np.median(ratio), rtol=0.12)
    # Without splitting, the result is a histogram of the pixels' centres.
    found = hs.frames.integrate(path, None, 17, 13, method="no", correctSolidAngle=False, **options)
    places = chi[has_place], two_theta[has_place]
    total, number = (np.histogram2d(*places, (13, 17), weights=it)[0] for it in (noise[has_place], None))
    assert np.mean(~np.isclose(found.intensity[1], total / np.maximum(number, 1), 1e-5)) < 0.02
    assert found.radial.mean() == pytest.approx((places[1].min() + places[1].max()) / 2, abs=1e-4)
    # Full splitting puts a pixel on the azimuth's cut on one side of it, and not all around the ring.
    cake = hs.frames.integrate(np.nan_to_num(np.cos(np.radians(chi))), path, 6, 36, correctSolidAngle=False)
    errors = np.abs(cake.intensity - np.cos(np.radians(cake.azimuthal))[:, None])
    errors = errors[:, 1:][cake.intensity[:, 1:] != 0]  # The pixel at the beam has every azimuth.
    assert errors.max() < 0.15
    # An even scatterer gives a flat curve.
    even = hs.frames.MultiIntegrator([path], 20, **options)([np.nan_to_num(7 * solid)]).intensity
    np.testing.assert_allclose(even[even != 0], 7, rtol=1e-5)


def test_chains_alone_place_a_detector(path):
    with nxmx(path, counts(1)) as detector:
        describe(detector)
        for name in ("distance", "beam_center_x", "beam_center_y", "x_pixel_size", "y_pixel_size"):
            del detector[name]
    found = hs.frames.Integrator(path).geometry
    expected = [0.012, 0.0015, 0.0031, 0, 0, 0]
    np.testing.assert_allclose(
        [found[it] for it in ("dist", "poni1", "poni2", "rot1", "rot2", "rot3")], expected
    )


def test_a_chain_may_go_up_and_needs_its_units(path):
    with nxmx(path, counts(1)) as detector:
        describe(detector, arm=25.0)
    expected = hs.frames.Integrator(path).geometry
    with hs.File(path, "r+") as file:
        file["scan/beamline/area/panel/module_offset"].attrs["depends_on"] = "../axes/tilt"
    assert hs.frames.Integrator(path).geometry == expected
    with hs.File(path, "r+") as file:
        del file["scan/beamline/area/axes/rail"].attrs["units"]
    with pytest.raises(ValueError, match="rail moves the detector, and has no units"):
        hs.frames.Integrator(path)


def test_an_arm_that_moves_during_the_scan(path):
    with nxmx(path, np.zeros((3, *SHAPE), "f4")) as detector:
        describe(detector, arm=[10.0, 25.0, 40.0])
        for moment in range(3):
            two_theta, _, solid = simulate(detector, moment)
            detector.file["scan/plot/images"][moment] = rings(two_theta) * solid
    with hs.frames.Stack(path) as stack:
        with pytest.raises(ValueError, match=r"axes/arm has 3 different values.*MultiIntegrator"):
            hs.frames.integrate(stack)
        positions = [stack[at : at + 1] for at in range(3)]
        found = hs.frames.MultiIntegrator(positions, 200, unit="2th_deg")(positions)
    assert found.radial[-1] > 50
    np.testing.assert_allclose(found.intensity[0, 3:-3], rings(found.radial[3:-3]), rtol=0.06)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("axes/arm@units", "turns", "arm.*unknown unit"),
        ("axes/arm@vector", [0, 0, 0], "arm@vector"),
        ("lower/data_origin", [20, 0], "in common"),
        ("lower/data_size", [83, 30], "does not fit"),
        ("lower/fast_pixel_direction@vector", [0, 1, 0], "is along"),
        ("axes/rail@depends_on", ".", "arm turns the detector, but"),
    ],
)
def test_what_cannot_be_honoured_is_named(path, name, value, message):
    field, _, attribute = name.partition("@")
    with nxmx(path, counts(1)) as detector:
        describe(detector, **POSES["modules"])
        if attribute:
            detector[field].attrs[attribute] = value
        else:
            detector[field][...] = value
    with pytest.raises(ValueError, match=message):
        hs.frames.integrate(path, npt=10)


@pytest.mark.parametrize(("bins", "model"), [((60,), "poisson"), ((60,), "azimuthal"), ((20, 10), "poisson")])
@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:pyFAI")
def test_several_detectors(bins, model):
    from pyFAI.multi_geometry import MultiGeometry

    shapes, split = [SHAPE, (40, 50), SHAPE], ("bbox", "csr", "cython")
    geometries = [geometry(), geometry(shapes[1], dist=0.02, rot1=0.3), geometry(rot2=0.4, rot3=1)]
    sources = [counts(3, shape, seed=seed) * (seed + 1) for seed, shape in enumerate(shapes)]
    masks, monitors = [np.eye(*shape) for shape in shapes], np.arange(1.0, 10).reshape(3, 3)
    theirs, options = MultiGeometry(geometries, "q_nm^-1", threadpoolsize=0), {"polarization_factor": 0.9}
    options |= {"error_model": model, "method": split if len(bins) > 1 else ("full", "csr", "cython")}
    results = [
        hs.frames.MultiIntegrator(geometries, *bins, mask=masks, **options)(sources, monitor=monitors),
        hs.frames.MultiIntegrator(theirs, *bins, lst_mask=masks, **options)(sources, monitor=list(monitors)),
    ]
    for number in range(3):
        expected = (theirs.integrate2d if len(bins) > 1 else theirs.integrate1d)(
            [it[number] for it in sources],
            *bins,
            lst_mask=masks,
            normalization_factor=list(monitors[:, number]),
            **options,
        )
        for result in results:
            np.testing.assert_allclose(result.radial, expected.radial, rtol=1e-9)
            np.testing.assert_allclose(result.intensity[number], expected.intensity, rtol=1e-5)
            np.testing.assert_allclose(result.sigma[number], np.nan_to_num(expected.sigma), rtol=1e-4, atol=1)
    with pytest.raises(ValueError, match="equally many"):
        hs.frames.MultiIntegrator(geometries, 5)([sources[0][:1], *sources[1:]])
