"""Stacks, master files and pyFAI's answers, for the tests of `hs.frames`."""

from contextlib import contextmanager
from unittest import mock

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np

from support.oracles import package

SHAPE = (61, 83)
PIXEL = 75e-6


def counts(count=11, shape=SHAPE, dtype="u4", seed=0):
    return np.random.default_rng(seed).poisson(20, (count, *shape)).astype(dtype)


def with_peaks(count):
    """Bragg peaks of two by two pixels, from weak to strong."""
    frames, random = counts(count), np.random.default_rng(9)
    for frame in frames:
        for row, column in random.integers(0, SHAPE, (15, 2)):
            frame[row : row + 2, column : column + 2] += np.uint32(10 ** random.uniform(1, 4))
    return frames


def write(path, frames, **options):
    """By default as an Eiger does: one bitshuffled chunk a frame."""
    options = options or {"chunks": (1,) * (frames.ndim - 2) + frames.shape[-2:], **hdf5plugin.Bitshuffle()}
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=frames, **options)
    return path


def write_master(folder, frames, per_file=4, mask=None):
    path = folder / "scan_master.h5"
    with h5py.File(path, "w") as file:
        for number, start in enumerate(range(0, len(frames), per_file), 1):
            name = f"scan_data_{number:06}.h5"
            write(folder / name, frames[start : start + per_file])
            file[f"entry/data/data_{number:06}"] = h5py.ExternalLink(name, "/x")
        fields = {
            "detector/beam_center_x": (40.5, "pixel"),
            "detector/beam_center_y": (20.25, "pixels"),
            "detector/detector_distance": (12.0, "mm"),
            "detector/x_pixel_size": (PIXEL, "m"),
            "detector/y_pixel_size": (PIXEL, "m"),
            "beam/incident_wavelength": (0.9, "angstrom"),
        }
        for name, (value, units) in fields.items():
            file.create_dataset(f"entry/instrument/{name}", data=value).attrs["units"] = np.bytes_(units)
        specific = file.create_group("entry/instrument/detector/detectorSpecific")
        specific["y_pixels_in_detector"], specific["x_pixels_in_detector"] = frames.shape[1:]
        if mask is not None:
            specific["pixel_mask"] = mask
    return path


def geometry(shape=SHAPE, **changes):
    """The geometry of `write_master`, for pyFAI."""
    detector = package("pyFAI.detectors").Eiger(max_shape=shape)
    settings = {"dist": 0.012, "poni1": 20.25 * PIXEL, "poni2": 40.5 * PIXEL, "wavelength": 0.9e-10} | changes
    return package("pyFAI.integrator.azimuthal").AzimuthalIntegrator(detector=detector, **settings)


def assert_like_pyfai(result, integrator, frames, npt, npt_azim=None, **options):
    method = options.pop("method", ("full", "csr", "cython"))
    for place in np.ndindex(frames.shape[:-2]):
        if npt_azim is None:
            expected = integrator.integrate1d(frames[place], npt, method=method, **options)
        else:
            # pyFAI splits its first pixel in memory that it does not clear.
            with mock.patch("numpy.empty", np.zeros):
                expected = integrator.integrate2d(frames[place], npt, npt_azim, method=method, **options)
            np.testing.assert_allclose(result.azimuthal, expected.azimuthal, rtol=1e-9)
        np.testing.assert_allclose(result.radial, expected.radial, rtol=1e-9)
        np.testing.assert_allclose(result.intensity[place], expected.intensity, rtol=1e-5)
        if "error_model" in options:
            # Its error is negative in the odd bin whose weights are.
            np.testing.assert_allclose(result.sigma[place], abs(expected.sigma), rtol=1e-5, atol=1e-7)


def nx_group(parent, name, nx_class, **attributes):
    group = parent.require_group(name)
    group.attrs.update(NX_class=nx_class, **attributes)
    return group


def move(group, name, value, vector, depends_on=".", kind="translation", units="m", **more):
    group[name] = value
    group[name].attrs.update(
        vector=vector, depends_on=depends_on, transformation_type=kind, units=units, **more
    )


@contextmanager
def nxmx(path, frames, **fields):
    """A file that names things by class only, with the geometry of `write_master`. It gives the detector."""
    with h5py.File(path, "w") as file:
        entry = nx_group(file, "scan", "NXentry")
        nx_group(entry, "plot", "NXdata", signal="images")["images"] = frames
        instrument = nx_group(entry, "beamline", "NXinstrument")
        nx_group(instrument, "incident", "NXbeam")["incident_wavelength"] = 0.9
        detector = nx_group(instrument, "area", "NXdetector")
        placement = {"distance": 0.012, "beam_center_x": 40.5, "beam_center_y": 20.25}
        detector.update(placement | {"x_pixel_size": PIXEL, "y_pixel_size": PIXEL} | fields)
        yield detector


def assert_left_out(source, frames, rejected, **keywords):
    """Reductions and products equal NumPy's without the `rejected` pixels."""
    kept = np.ma.masked_array(frames.astype("f8"), np.broadcast_to(rejected, frames.shape))
    scan = tuple(range(frames.ndim - 2))
    for operation, nothing in (("sum", 0), ("mean", np.nan), ("var", np.nan)):
        for axis, numbers in (("frames", scan), ("pixels", (-2, -1))):
            expected = getattr(kept, operation)(numbers).filled(nothing)
            found = hs.frames.reduce(source, operation, axis, **keywords)
            np.testing.assert_allclose(
                found, expected, rtol=1e-9, atol=1e-9, err_msg=f"{operation} of {axis}"
            )
    weights = np.arange(2 * frames.shape[-2] * frames.shape[-1]).reshape(2, *frames.shape[-2:]) % 5
    expected = np.einsum("...yx,byx->...b", kept.filled(0), weights)
    np.testing.assert_allclose(hs.frames.project(source, weights, **keywords), expected, rtol=1e-12)


def assert_curves_without(result, frames, rejected, npt):
    """pyFAI's bins follow the pixels that are masked in every frame, and it leaves out NaN."""
    rejected = np.broadcast_to(rejected, frames.shape)
    always = rejected.all(tuple(range(frames.ndim - 2)))
    assert_like_pyfai(result, geometry(), np.where(rejected, np.nan, frames), npt, mask=always)
