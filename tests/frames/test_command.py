"""`hyperslab integrate`."""

import json
from types import SimpleNamespace

import h5py
import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from support import oracles
from support.frames import SHAPE, assert_like_pyfai, counts, geometry, with_peaks, write, write_master
from support.servers import Server, address

nxdata = oracles.package("silx.io.nxdata")
validate = oracles.package("nexusformat.nexus.validate")


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def integrate(arguments):
    return CliRunner().invoke(main, ["integrate", *arguments.split()], catch_exceptions=False)


def read_nexus(path):
    """Follows the attributes, as a viewer does."""
    with h5py.File(path) as file:
        entry = file[file.attrs["default"]]
        data = entry[entry.attrs["default"]]
        assert (entry.attrs["NX_class"], data.attrs["NX_class"]) == ("NXentry", "NXdata")
        signal, axes = data.attrs["signal"], list(data.attrs["axes"])
        assert data.attrs[f"{axes[-1]}_indices"] == data[signal].ndim - 1 == len(axes) - 1
        return SimpleNamespace(
            intensity=data[signal][:],
            sigma=np.array(data.get(f"{signal}_errors")),
            radial=data[axes[-1]][:],
            azimuthal=None if axes[-2] in (".", "frame") else data[axes[-2]][:],
            frames=data["frame"][()].tolist(),
            layout=entry["process"].attrs["layout_version"],
            units=data[axes[-1]].attrs["units"],
            distance=entry["process/geometry/dist"][()],
        )


def test_master_file_to_curves_and_a_picture(tmp_path):
    frames = counts()
    write_master(tmp_path, frames)
    ran = integrate("scan_master.h5 -o out.nxs -n 50 --error-model poisson --plot out.png --json")
    assert json.loads(ran.stdout)["shape"] == [11, 50]
    result = read_nexus("out.nxs")
    assert_like_pyfai(result, geometry(), frames, 50, error_model="poisson")
    assert (result.units, result.distance) == ("1/nm", 0.012)
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_options(tmp_path):
    frames, tilted, mask = counts(), geometry(rot1=0.1), np.eye(*SHAPE)
    tilted.save("a.poni")
    np.save("mask.npy", mask)
    write("in.h5", frames)
    write("flat.h5", frames[0] + 1, chunks=None)
    ran = integrate(
        "in.h5 x -o out.nxs --poni a.poni -n 20 --npt-azim 8 --unit 2th_deg --radial-range 1 12 "
        "--frames 2::4 --mask mask.npy --flat flat.h5::/x --no-solid-angle --plot out.svg"
    )
    assert "Integrated 3 frames" in ran.output
    options = {"unit": "2th_deg", "radial_range": (1, 12), "correctSolidAngle": False}
    assert_like_pyfai(
        read_nexus("out.nxs"), tilted, frames[2::4], 20, 8, mask=mask, flat=frames[0] + 1, **options
    )


def test_a_geometry_and_images_by_url(tmp_path):
    frames = counts()
    write_master(tmp_path, frames)
    write("flat.h5", frames[0] + 1, chunks=None)
    with Server(tmp_path) as server:
        master, flat, poni, mask = (
            address(server.server_port, "http", name)[0] + "?key=HUSH"
            for name in ("scan_master.h5", "flat.h5", "a.poni", "mask.npy")
        )
        ran = integrate(f"scan_master.h5 -o out.nxs -n 50 --poni {master} --flat {flat}::/x")
        assert ran.exit_code == 0, ran.output
        for option in (f"--poni {poni}", f"--mask {mask}"):
            refused = integrate(f"scan_master.h5 -o other.nxs {option}")
            assert "must be local" in refused.stderr and "HUSH" not in refused.output
    assert_like_pyfai(read_nexus("out.nxs"), geometry(), frames, 50, flat=frames[0] + 1)
    assert b"HUSH" not in (tmp_path / "out.nxs").read_bytes()


def test_missing_data_file(tmp_path):
    write_master(tmp_path, counts(15))
    (tmp_path / "scan_data_000003.h5").unlink()
    ran = integrate("scan_master.h5 -o out.nxs")
    assert ran.exit_code == 1
    assert "scan_data_000003.h5" in ran.stderr
    assert "Skipped scan_data_000003.h5" in integrate("scan_master.h5 -o out.nxs --skip-missing").output
    result = read_nexus("out.nxs")
    assert (len(result.intensity), result.frames, result.layout) == (11, [*range(8), 12, 13, 14], 3)
    with h5py.File("out.nxs") as file:
        assert nxdata.get_default(file).signal.shape == (11, 1000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o old.nxs", "--force"),
        ("-o scan_data_000001.h5 --force", "holds the data"),
        ("-o old.nxs --force --unit furlong", "furlong"),
        ("-o new.nxs --plot curves.doc", "picture format"),
        ("-o new.nxs --frames 20:", "no frames"),
        ("-o new.nxs --poni absent.poni", "absent.poni"),
        ("-o new.nxs --monitor absent", "absent"),
        ("-o new.nxs --thres 3", "--thres needs --sigma-clip"),
        ("-o new.nxs --sigma-clip --method full", "method"),
        ("-o new.xye --npt-azim 4", ".xye"),
        ("-o new.csv --follow", "--follow"),
        ("-o old.nxs --follow", "--force"),
        ("absent.h5 -o new.nxs", "absent.h5"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(tmp_path, arguments, message):
    write_master(tmp_path, counts())
    (tmp_path / "old.nxs").write_text("old")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    ran = integrate(f"scan_master.h5 {arguments}")
    assert (ran.exit_code, ran.stderr.count("\n")) == (1, 1)
    assert message in ran.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_master_files_invalid_pixels_hold_with_any_geometry(tmp_path):
    from pyFAI.detectors import Detector

    frames, mask = counts(), np.eye(*SHAPE, dtype="u4")
    frames[:, mask != 0] = 10**6
    frames[3, 5, 20] = 2**32 - 1
    write_master(tmp_path, frames, mask=mask)
    nameless = geometry()
    nameless.detector = Detector(nameless.pixel1, nameless.pixel2)
    nameless.save("a.poni")
    assert integrate("scan_master.h5 -o out.nxs -n 50 --poni a.poni").exit_code == 0
    assert_like_pyfai(read_nexus("out.nxs"), geometry(), frames, 50, mask=mask)
    assert_like_pyfai(hs.frames.integrate("scan_master.h5", "a.poni", 50), geometry(), frames, 50, mask=mask)
    assert integrate("scan_master.h5 -o raw.nxs -n 50 --raw").exit_code == 0
    assert_like_pyfai(read_nexus("raw.nxs"), nameless, frames, 50)


def test_a_virtual_source_is_never_the_output(tmp_path):
    frames = counts()
    geometry().save("a.poni")
    write("raw.h5", frames)
    before = (tmp_path / "raw.h5").read_bytes()
    layout = h5py.VirtualLayout(frames.shape, frames.dtype)
    layout[:] = h5py.VirtualSource("raw.h5", "x", frames.shape)
    with h5py.File("virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    assert "holds the data" in integrate("virtual.h5 x --poni a.poni -o raw.h5 --force").output
    assert (tmp_path / "raw.h5").read_bytes() == before
    assert "START:STOP" in integrate("virtual.h5 x --poni a.poni -o out.nxs --frames 5").output


@pytest.mark.parametrize(
    "more", ["", "--npt-azim 6 --unit 2th_deg", "--follow --timeout 0", "--sigma-clip --cutoff-pick 4"]
)
def test_the_output_conforms_to_nxazint(tmp_path, more):
    with h5py.File(write_master(tmp_path, counts()), "r+") as file:
        file["i0"], file["entry/instrument/name"] = np.arange(1, 12), "ID99"
        file["entry/instrument/source/type"] = "Synchrotron X-ray Source"
    ran = integrate(f"scan_master.h5 -o out.nxs -n 20 --error-model poisson --monitor i0 {more}")
    assert ran.exit_code == 0, ran.output
    assert validate.validate_application("out.nxs") == (0, 0)  # Warnings and errors.
    assert validate.validate_file("out.nxs")[1] == 0
    with h5py.File("out.nxs") as file:
        entry, is_2d = file["entry"], "azim" in more
        assert entry["definition"][()] == (b"NXazint2d" if is_2d else b"NXazint1d")
        assert (entry["instrument/name"][()], entry["monitor/data"][3]) == (b"ID99", 4)
        plot = nxdata.get_default(file)
        assert plot.is_valid and plot.errors == entry["data/intensity_errors"]
        assert (plot.signal, plot.axes[-1]) == (
            entry["data/intensity"],
            entry["data/two_theta" if is_2d else "data/q"],
        )
        assert not is_2d or plot.axes[1] == entry["data/chi"]


@pytest.mark.parametrize("scan", [(2, 3), ()])
def test_the_axes_of_a_scan_are_kept_beside_the_flat_curves(scan):
    frames = counts(np.prod(scan, dtype=int)).reshape(*scan, *SHAPE)
    geometry().save("a.poni")
    write("in.h5", frames)
    assert integrate("in.h5 /x --poni a.poni -o out.nxs -n 20").exit_code == 0
    with h5py.File("out.nxs") as file:
        data = file["entry/data"]
        assert (data["I"].ndim, data["frame"].shape) == (2, scan)
        assert_like_pyfai(
            SimpleNamespace(radial=data["q"], intensity=data["intensity"]), geometry(), frames, 20
        )


def test_text_files(tmp_path):
    master = write_master(tmp_path, with_peaks(11))
    integrator = hs.frames.Integrator(master, 20, error_model="poisson")
    for arguments in ("one.xye --frames 2:3 --medfilt", "all.XYE --frames 1::5", "cake.csv --npt-azim 3"):
        assert integrate(f"scan_master.h5 -n 20 -o {arguments}").exit_code == 0
    names = ["all_00001.XYE", "all_00006.XYE", "cake.csv", "one.xye"]
    assert sorted(path.name for path in tmp_path.iterdir() if path.suffix != ".h5") == names
    for name, result, number in (
        ("one.xye", integrator.medfilt(master), 2),
        (names[1], integrator(master), 6),
    ):
        np.testing.assert_allclose(
            np.loadtxt(name).T, [result.radial, result.intensity[number], result.sigma[number]], 1e-8
        )
    cake, table = hs.frames.integrate(master, None, 20, 3), oracles.package("pandas").read_csv("cake.csv")
    assert list(table) == ["frame", "chi (deg)", "q (1/nm)", "intensity"]
    expected = [*np.meshgrid(cake.frames, cake.azimuthal, cake.radial, indexing="ij"), cake.intensity]
    np.testing.assert_allclose(table.T, np.reshape(expected, (4, -1)), 1e-8)


def test_several_files(tmp_path):
    frames = with_peaks(8)
    for name, own in (("a", frames[:4]), ("b", frames[4:])):
        (tmp_path / name).mkdir()
        write_master(tmp_path / name, own)
    both, geometries = "a/scan_master.h5 b/scan_master.h5 -n 20", [geometry(), geometry(rot1=0.3)]
    assert integrate(f"{both} -o joined.nxs --sigma-clip --thres 4 --cutoff-pick 5").exit_code == 0
    expected = hs.frames.Integrator(geometry(), 20).sigma_clip(frames, thres=4, cutoff_pick=5)
    np.testing.assert_allclose(read_nexus("joined.nxs").intensity, expected.intensity, 1e-6)
    with h5py.File("joined.nxs") as file:
        np.testing.assert_array_equal(file["entry/peaks/index"], expected.peaks.index)
    for name, own in zip("ab", geometries, strict=True):
        own.save(f"{name}.poni")
    assert integrate(f"{both} -o one.nxs --combine --poni a.poni --poni b.poni").exit_code == 0
    expected = hs.frames.MultiIntegrator(geometries, 20)([frames[:4], frames[4:]])
    np.testing.assert_allclose(read_nexus("one.nxs").intensity, expected.intensity, 1e-6)
