"""Error models, monitors, clipping, medians and peaks, against pyFAI."""

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support import oracles
from support.frames import SHAPE, assert_like_pyfai, counts, geometry, with_peaks, write, write_master

pyFAI = oracles.package("pyFAI")

RANDOM = np.random.default_rng(3)
CORRECTIONS = {
    "flat": RANDOM.uniform(0.8, 1.2, SHAPE).astype("f4"),
    "dark": RANDOM.uniform(0, 3, SHAPE).astype("f4"),
    "mask": RANDOM.random(SHAPE) < 0.1,
    "polarization_factor": 0.9,
    "normalization_factor": 2.5,
}


def tilted():
    """Without symmetry, which would give ties that pyFAI sorts in no fixed order."""
    return geometry(rot1=0.2, rot2=-0.1, rot3=0.5, poni2=40.37 * 75e-6)


def assert_like(result, theirs, frames):
    for place, frame in enumerate(frames):
        expected = theirs(frame)
        np.testing.assert_allclose(result.radial, expected.radial, rtol=1e-9)
        np.testing.assert_allclose(result.intensity[place], expected.intensity, rtol=1e-5)
        assert (result.sigma is None) == (expected.sigma is None)
        if expected.sigma is not None:
            np.testing.assert_allclose(result.sigma[place], expected.sigma, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("split", ["no", "bbox", "full"])
@pytest.mark.parametrize("model", ["poisson", "azimuthal"])
@pytest.mark.parametrize("bins", [(70,), (20, 12)])
def test_splitting_and_error_models(split, model, bins):
    frames = with_peaks(2)
    options = CORRECTIONS | {
        "method": (split, "csr", "cython"),
        "error_model": model,
        "azimuth_range": (-150, 170),
    }
    if len(bins) > 1 and split != "full":
        del options["dark"]  # Only here does pyFAI add it to the Poisson variance.
    assert_like_pyfai(
        hs.frames.integrate(frames, tilted(), *bins, **options), tilted(), frames, *bins, **options
    )


@pytest.mark.parametrize("seed", range(12))
def test_our_splitting_gives_pyfais_weights(seed):
    random, theirs = np.random.default_rng(seed), geometry(rot1=seed / 7, rot3=seed)
    theirs.detector = pyFAI.detectors.Detector(75e-6, 90e-6, max_shape=SHAPE, orientation=1 + seed % 4)
    if seed % 5 == 4:
        theirs.setChiDiscAtZero()
    unit, npt = ["q_nm^-1", "2th_deg", "log(q.nm)_None"][seed % 3], int(random.integers(1, 900))
    radii = theirs.center_array(SHAPE, unit)
    options = (
        {"radial_range": tuple(np.quantile(radii, [0.2, 0.7])), "azimuth_range": (100, 250)}
        if seed > 6
        else {}
    )
    ours = hs.frames.Integrator(theirs, npt, unit=unit, **options)._plan._built["full"][1]
    theirs.integrate1d(np.ones(SHAPE), npt, unit=unit, method=("full", "csc", "cython"), **options)
    (engine,) = (it.engine for it in theirs.engines.values())
    sparse, shape = oracles.package("scipy.sparse").csc_array, (npt, radii.size)
    expected = sparse((np.nan_to_num(engine.data), engine.indices, engine.indptr), shape)
    assert abs(sparse(ours.columns[::-1], shape) - expected).max() == 0


def test_variances(path):
    frames, variances = counts(19), counts(19, seed=5) / 3
    integrator, method = hs.frames.Integrator(tilted(), 40, **CORRECTIONS), ("full", "csr", "cython")
    with hs.File(write(path, variances)) as file:
        each = integrator(frames, variance=file["x"])
    for result, of in ((each, range(19)), (integrator(frames, variance=variances[4]), [4] * 19)):
        own = iter(variances[list(of)])
        assert_like(
            result,
            lambda it, own=own: tilted().integrate1d(
                it, 40, variance=next(own), method=method, **CORRECTIONS
            ),
            frames,
        )
    with pytest.raises(ValueError, match="variance has 3 images, for 19"):
        integrator(frames, variance=variances[:3])


def test_other_spellings():
    from pyFAI.containers import ErrorModel, PolarizationDescription
    from pyFAI.method_registry import IntegrationMethod

    frames = counts(1)
    for options in (
        {"method": "csr", "error_model": ErrorModel.POISSON, "unit": pyFAI.units.TTH_DEG, "safe": False},
        {"method": "nosplit_csr", "error_model": "Azim", "azimuth_range": [-90, 40]},
        {"method": "full_csr", "polarization_factor": PolarizationDescription(0.8, 0.3)},
        {"method": IntegrationMethod.select_one_available(("bbox", "csc", "cython"), dim=1)},
    ):
        result = hs.frames.integrate(frames, tilted(), npt_rad=30, **options)
        assert_like_pyfai(result, tilted(), frames, 30, **options)
    options = {"unit": ("r_mm", "chi_rad"), "method": ["no", "csr", "cython"]}
    assert_like_pyfai(
        hs.frames.integrate(frames, tilted(), 9, 8, **options), tilted(), frames, 9, 8, **options
    )


def test_monitors(tmp_path):
    frames, values = counts(), np.linspace(1, 9, 11)
    masters = []
    for name, scale in (("a", 1), ("b", 2)):
        (tmp_path / name).mkdir()
        masters.append(write_master(tmp_path / name, frames))
        with h5py.File(masters[-1], "r+") as file:
            file["entry/i0/data"], file["entry/short"] = values * scale, values[1:]
    marked, options = geometry(), {"error_model": "poisson", "radial_range": (1, 40)}
    marked.empty = -1.0
    integrator = hs.frames.Integrator(marked, 30, **options)
    result, each = integrator(frames, monitor=values), iter(values)
    method = ("full", "csr", "cython")
    assert_like(
        result,
        lambda it: marked.integrate1d(it, 30, normalization_factor=next(each), method=method, **options),
        frames,
    )
    assert result.intensity[5, -1] == -1
    with hs.frames.Stack(masters) as stack:
        both = integrator(stack[3::2], monitor="entry/i0")
    np.testing.assert_array_equal(both.monitor, np.append(values, 2 * values)[3::2])
    np.testing.assert_array_equal(both.intensity[:4], result.intensity[3::2])
    (tmp_path / "a/scan_data_000002.h5").unlink()
    with hs.frames.Stack(masters[0], missing="skip") as stack:
        np.testing.assert_array_equal(
            integrator(stack, monitor="/entry/i0/data").monitor, np.delete(values, range(4, 8))
        )
    dumped = integrator(frames[:2], monitor=[0, 1]).intensity
    assert np.isnan(dumped[0]).all() and np.isfinite(dumped[1]).all()
    for monitor, error in (
        ("entry/short", "10 values, for 11"),
        ("none", "no dataset none"),
        (values[1:], "shape"),
    ):
        with pytest.raises((ValueError, KeyError), match=error):
            integrator(masters[1], monitor=monitor)


@pytest.mark.parametrize("model", ["azimuthal", "poisson", "hybrid"])
@pytest.mark.parametrize(
    "keywords", [{}, {"thres": 0, "max_iter": 9}, {"thres": 3, "max_iter": 1}, {"max_iter": 0}]
)
@pytest.mark.parametrize(("npt", "options"), [(12, CORRECTIONS), (300, {"unit": "2th_deg"})])
def test_sigma_clip(path, model, keywords, npt, options):
    frames, theirs = with_peaks(3), tilted()
    with hs.File(write(path, frames)) as file:
        result = hs.frames.Integrator(theirs, npt, **options).sigma_clip(
            file["x"], error_model=model, **keywords
        )
    assert_like(
        result, lambda it: theirs.sigma_clip(it, npt, error_model=model, **keywords, **options), frames
    )


@pytest.mark.parametrize("percentile", [50, 10, (20, 90), (100, 0)])
@pytest.mark.parametrize("split", ["no", "full"])
@pytest.mark.parametrize(("npt", "options"), [(12, CORRECTIONS | {"error_model": "poisson"}), (300, {})])
def test_medfilt(percentile, split, npt, options):
    frames, theirs = with_peaks(3), tilted()
    keywords = {"percentile": percentile, "method": (split, "csr", "cython")}
    result = hs.frames.Integrator(theirs, npt, **options).medfilt(frames, **keywords)
    assert_like(result, lambda it: theirs.medfilt1d_ng(it, npt, **keywords, **options), frames)


def test_invalid_pixels_count_as_masked_ones():
    frames, theirs, options = with_peaks(2), tilted(), {"radial_range": (1, 30), "error_model": "azimuthal"}
    frames[RANDOM.random(frames.shape) < 0.2] = 2**32 - 1
    integrator = hs.frames.Integrator(theirs, 20, method="nosplit_csr", **options)
    options["method"] = ("no", "csr", "cython")
    for result, function, more in (
        (integrator(frames), theirs.integrate1d, {}),
        (integrator.sigma_clip(frames), theirs.sigma_clip, {}),
        (integrator.medfilt(frames, error_model="no"), theirs.medfilt1d_ng, {"error_model": "no"}),
    ):
        assert_like(
            result, lambda it, f=function, more=more: f(it, 20, mask=it > 2**31, **options | more), frames
        )


def test_peaks(path):
    frames, theirs = with_peaks(20), tilted()
    frames[7] = counts(1)[0]
    integrator = hs.frames.Integrator(theirs, 25, **CORRECTIONS)
    with hs.File(path, "w") as file:
        kept, written = (
            integrator.sigma_clip(frames, cutoff_pick=6, noise=12.5, peaks_out=out).peaks
            for out in (None, file)
        )
        factors = 2.5 * CORRECTIONS["flat"] * theirs.solidAngleArray() * theirs.polarization(SHAPE, 0.9)
        for number, frame in enumerate(frames):
            curve, signal = (
                theirs.sigma_clip(frame, 25, error_model="azimuthal", **CORRECTIONS),
                frame - CORRECTIONS["dark"],
            )
            bins = np.abs(theirs.center_array(unit="q_nm^-1")[..., None] - curve.radial).argmin(-1)
            is_peak = signal / factors > (curve.intensity + np.maximum(6 * curve.std, 12.5))[bins]
            expected = np.nonzero(is_peak & ~CORRECTIONS["mask"])
            for peaks in (kept, written):
                assert peaks.count[number] == len(expected[0])
                np.testing.assert_allclose(peaks[number], [*expected, signal[expected]], rtol=1e-6)
    assert np.flatnonzero(kept.count < 10).tolist() == [7]


def test_results_do_not_depend_on_the_threads():
    frames, found = with_peaks(19), []
    for threads in (1, 3):
        previous = hs.configure(threads=threads)
        try:
            integrator = hs.frames.Integrator(tilted(), 40)
            found.append([integrator.sigma_clip(frames).sigma, integrator.medfilt(frames).intensity])
        finally:
            hs.configure(**previous)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("sigma_clip", {"method": ("full", "csr", "cython")}, "method"),
        ("sigma_clip", {"error_model": "no"}, "error_model"),
        ("sigma_clip", {"error_model": "variance"}, "needs the keyword variance"),
        ("sigma_clip", {"thres": np.nan}, "thres"),
        ("sigma_clip", {"max_iter": -1}, "max_iter"),
        ("sigma_clip", {"noise": 1}, "cutoff_pick"),
        ("medfilt", {"percentile": 101}, "percentile"),
        ("medfilt", {"error_model": "azimuthal"}, "error_model"),
        ("medfilt", {"method": ("pseudo", "histogram", "cython")}, "method"),
        ("__call__", {"monitor": "i0"}, "not from a file"),
        ("__call__", {"variance": np.ones((3, 4))}, "variance"),
    ],
)
def test_keywords_that_are_refused(name, keywords, message):
    with pytest.raises(ValueError, match=message):
        getattr(hs.frames.Integrator(geometry(), 5), name)(counts(1), **keywords)
