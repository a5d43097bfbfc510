"""The xarray engine gives what the netcdf4 engine gives, and goes on where that fails."""

import random

import h5py
import hyperslab as hs
import netCDF4
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner
from hyperslab._cli import main
from hyperslab._integrations.xarray import HyperslabBackend as Engine
from hypothesis import settings
from support import corpus
from support.libhdf5 import store_bytes
from support.netcdf import assert_equals_netcdf4, write_random_file
from support.scales import attachments

IS_QUICK = settings().derandomize
RAW = dict.fromkeys(["mask_and_scale", "concat_characters", "decode_times"], False)
NETCDF_FILES = [path for path in corpus.FILES if path.suffix in (".nc", ".nc4")]


def edit_at_random(file, chance):
    """In ways that leave every axis a dimension, as netCDF needs."""
    for step in range(4):
        members = [file]
        file.visititems(lambda _, item: members.append(item))  # noqa: B023
        item = chance.choice(members)
        name, new = item.name, f"{item.parent.name}/n{step}"
        is_scale = isinstance(item, hs.Dataset) and item.is_scale
        action = chance.choice(["copy", "delete", "move", "grow"])
        if isinstance(item, hs.Datatype):
            continue
        if action == "copy" and not (is_scale and item.ndim > 1):
            file.copy(name, new)
        elif name == "/" or is_scale:
            continue
        elif action == "delete":
            del file[name]
        elif action == "move":
            file.move(name, new)
        elif isinstance(item, hs.Dataset) and item.maxshape[:1] == (None,) and item.dtype.kind == "f":
            item.resize(len(item) + 2, 0)
            item[-2:] = 0.5


@pytest.mark.parametrize("seed", range(16 if IS_QUICK else 1000))
def test_random_files_and_our_edits_of_them(path, tmp_path, seed):
    chance, options = random.Random(seed), {"reread": True, **RAW}
    write_random_file(path, chance)
    assert_equals_netcdf4(path, **options)
    with hs.File(path, "r+") as file:
        edit_at_random(file, chance)
    attachments(path)
    assert_equals_netcdf4(path, **options)
    if seed % 4 == 0:
        hs.repack(path, tmp_path / "repacked.nc")
        assert_equals_netcdf4(tmp_path / "repacked.nc", **options)


@corpus.needs_corpus
@pytest.mark.parametrize("original", NETCDF_FILES, ids=lambda path: path.name)
def test_public_files(original):
    with h5py.File(original) as file:
        if len(file) > 1000 and IS_QUICK:
            pytest.skip("so many variables are slow: use --hypothesis-profile=thorough")
        with netCDF4.Dataset(original) as theirs:
            more = set(file) - set(theirs.variables)
    more -= {*theirs.dimensions}
    xr.load_dataset(original, engine=Engine, decode_times=False)
    for options in ({}, {"decode_times": False}, RAW):
        try:
            xr.open_datatree(original, engine="netcdf4", **options).close()
        except (KeyError, TypeError, ValueError):
            continue
        return assert_equals_netcdf4(original, more=more, **options)
    pytest.skip("the netcdf4 engine cannot open it")


@pytest.mark.parametrize("seed", range(8 if IS_QUICK else 300))
def test_plain_hdf5(path, seed):
    chance = random.Random(seed)
    kinds = ["i2", ">f8", "?", "c8", "S1", "S4", h5py.string_dtype(), [("a", ">i2"), ("b", "f8")]]
    with h5py.File(path, "w", track_order=seed % 2) as file:
        for name in chance.sample(["b", "a", "g/c", "g/h/d", "g/h/e", "f/x", "z"], 5):
            shape = tuple(chance.choices([0, 2, 2, 3], k=chance.randrange(4)))
            most = tuple(chance.choice([size, size, None]) for size in shape)
            values = np.arange(np.prod(shape, dtype=int)).reshape(shape)
            kind = np.dtype(chance.choice(kinds[: 2 if "?" in file.attrs else None]))
            values = values.astype("S2").astype(kind) if kind.hasobject else values.astype(kind)
            dataset = file.create_dataset(
                name, data=values, dtype=kind, maxshape=most if None in most and 0 not in most else None
            )
            dataset.attrs.update({"fixed": np.bytes_("é".encode()), "many": np.array([[b"a", b"bc"]])})
            dataset.attrs.update({"big": np.array([1, 2], ">i4"), "none": h5py.Empty("S1"), "text": "é"})
            if kind.kind in "bc" or kind.names:
                file.attrs["?"] = 1  # netCDF counts all kinds of types without a name together.
        file.create_dataset("g/scale", data=[5, 6]).make_scale()
        file["g/user"] = np.eye(2)
        file["g/user"].dims[1].attach_scale(file["g/scale"])
        file["f/references"] = np.array([file.ref] * 7, h5py.ref_dtype)
    assert_equals_netcdf4(path, more=["references"], **RAW)


def test_decoding_and_complex_numbers(path):
    with netCDF4.Dataset(path, "w", auto_complex=True) as file:
        file.createDimension("x", 2)
        file.createVariable("z", "c16", "x")[:] = [1j, 2]
        text = file.createVariable("text", str, "x")
        text._Encoding, text[0] = "latin-1", "é"
        for codec in ("zstd", "bzip2", "blosc_lz4"):
            file.createDimension(codec, 999)
            file.createVariable(f"by {codec}", "f4", codec, compression=codec, complevel=3)[:] = 1
    assert_equals_netcdf4(path, **RAW)
    dataset = xr.load_dataset(path, engine=Engine, auto_complex=True)
    assert (dataset["z"].values.tolist(), dataset["text"].values.tolist()) == ([1j, 2], ["é", ""])


def test_types_that_h5py_does_not_write(path):
    three_bytes, fortran = h5py.h5t.STD_I32LE.copy(), h5py.h5t.FORTRAN_S1.copy()
    three_bytes.set_size(3)
    fortran.set_size(3)
    with h5py.File(path, "w") as file:
        store_bytes(file, "narrow", three_bytes, b"\1\0\0\xff\xff\xff")
        store_bytes(file, "spaces", fortran, b"a  bcd")
    assert_equals_netcdf4(path)


def test_odd_datasets_do_not_spoil_their_group(path):
    wide = h5py.h5t.STD_I64LE.copy()
    wide.set_size(16)
    wide.set_precision(128)
    vectors = np.arange(24.0).reshape(2, 3, 4)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=[1, 2]).make_scale()
        file.create_dataset("vectors", (2,), "(3,4)f8")[...] = vectors
        store_bytes(file, "wide", wide, bytes(16))
        h5py.h5a.create(file.id, b"wide", wide, h5py.h5s.create_simple((1,)))
        file["longer"], file["orphan"], file["bad list"], file["gone"] = [1, 2, 3], [4, 5], [6, 7], [0, 0]
        file["longer"].dims[0].attach_scale(file["x"])
        file["orphan"].dims[0].attach_scale(file["gone"])
        file["bad list"].attrs.update({"DIMENSION_LIST": "x", "_Netcdf4Coordinates": [9]})
        file["records"] = np.array([(1, b"ab")], [("n", ">i2"), ("word", "S2")])
        file["latin"] = np.bytes_(b"caf\xe9")
        del file["gone"]
    with pytest.warns(UserWarning, match="left out") as caught:
        dataset = xr.load_dataset(path, engine=Engine)
    assert sorted(str(each.message).partition(" is left")[0] for each in caught) == [
        "An attribute",
        "The variable 'wide'",
    ]
    assert [dataset[name].values.tolist() for name in ("longer", "orphan", "bad list")] == [
        [1, 2, 3],
        [4, 5],
        [6, 7],
    ]
    assert dataset["records"].values.tolist() == [(1, b"ab")]
    assert dataset["latin"].item().encode(errors="surrogateescape") == b"caf\xe9"
    with pytest.warns(UserWarning, match="An attribute") as caught:
        lazy = xr.open_dataset(path, engine=Engine, drop_variables="wide", cache=False)
    with lazy:
        assert len(caught) == 1
        for key in (np.s_[:], np.s_[1, 2], np.s_[:, [2, 0], 1], np.s_[0, 1:, [3, 1]], np.s_[1, 2, 3]):
            np.testing.assert_array_equal(lazy["vectors"][key], xr.DataArray(vectors)[key])


def test_damage_spoils_only_what_needs_it(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("t", None)
        file.createVariable("good", "i4", "t")[:2] = 1
        file.createGroup("g").createVariable("bad", "i4", "t")
    with hs.File(path) as file:
        start = file["g/bad"]._node.address
    with open(path, "r+b") as raw:
        raw.seek(start)
        raw.write(b"damage")
    assert xr.load_dataset(path, engine=Engine)["good"].values.tolist() == [1, 1]
    assert not xr.load_dataset(path, engine=Engine, group="g", drop_variables=["bad"])
    with pytest.raises(hs.DamagedFileError, match="bad"):
        xr.open_dataset(path, engine=Engine, group="g")


def test_a_stale_list_of_users_sets_no_length(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("t", None)
        file.createVariable("long", "i4", "t")[:9] = 1
        file.createVariable("short", "i4", "t")[:2] = 2
    with h5py.File(path, "r+") as file:
        del file["long"]
    assert_equals_netcdf4(path)


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "HDF4"])
def test_older_formats_are_named(path, tmp_path, kind):
    if kind == "HDF4":
        path.write_bytes(b"\x0e\x03\x13\x01" + bytes(200))
    else:
        netCDF4.Dataset(path, "w", format=kind).close()
    before, name = path.read_bytes(), "it is HDF4" if kind == "HDF4" else "it is netCDF-3"
    openers = [hs.File, hs.verify, hs.recover, lambda path: hs.File(path, "a")]
    for opener in (*openers, lambda path: xr.open_dataset(path, engine=Engine)):
        with pytest.raises(OSError, match=name) as caught:
            opener(path)
        assert not isinstance(caught.value, hs.DamagedFileError)
    for command in (["ls"], ["verify"], ["repack", "--salvage"]):
        target = [str(tmp_path / "out.h5")] if "repack" in command else []
        result = CliRunner().invoke(main, [*command, str(path), *target])
        assert result.exit_code == 1 and name in result.output and "damaged" not in result.output
    assert path.read_bytes() == before
