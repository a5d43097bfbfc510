"""Whatever read the input reads what `repack` and `tune` make of it, unless plugins are asked for."""

import shlex

import anndata
import h5py
import hyperslab as hs
import netCDF4
import numpy as np
import pandas as pd
import pytest
import tables
from click.testing import CliRunner
from hyperslab._cli import main
from support.data import counts
from support.libhdf5 import h5dump

GZIP, SHUFFLE = 1, 2
VALUES = counts((40, 500))


def filters_of(path, name="x"):
    with h5py.File(path) as file:
        properties = file[name].id.get_create_plist()
        return {properties.get_filter(n)[0] for n in range(properties.get_nfilters())}


def write(path, **options):
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=VALUES, **options)


def commands(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    lines = done.stdout.splitlines()
    return done.stdout, [shlex.split(line)[1:] for line in lines if line.startswith("  hyperslab ")]


@pytest.mark.parametrize("goal", ["read", "write", "size"])
def test_plugins_are_tried_but_not_recommended(path, goal):
    write(path, compression="gzip")
    report = hs.tune(path, goal=goal, bandwidth=1e7)
    best, plugin = report["recommended"], report["plugin"]
    assert {"gzip", "zstd", "lz4", "blosc2:zstd"} <= {
        it["keywords"]["compression"] for it in report["trials"]
    }
    assert (best["keywords"]["compression"], report["warnings"]) == ("gzip", [])
    assert plugin["keywords"]["compression"] not in ("gzip", None)
    assert plugin["gain"] == best["cost"] / plugin["cost"]


@pytest.mark.parametrize("own", ["zstd", "bitshuffle:lz4", "blosc:zstd", "lzf"])
def test_a_dataset_may_keep_its_own_codec_and_gains_no_other(path, target, own):
    write(path, compression=own)
    with hs.File(path, "r+") as file:
        file["plain"] = VALUES
    report = hs.tune(path, "x", goal="write", bandwidth=1e8)
    assert report["recommended"]["keywords"]["compression"] in (own, "gzip", None)
    assert report["plugin"]["keywords"]["compression"] != own
    assert hs.repack(path, target, auto={"goal": "write", "bandwidth": 1e8})["warnings"] == []
    assert filters_of(target) <= filters_of(path) | {GZIP, SHUFFLE}
    assert filters_of(target, "plain") <= {GZIP, SHUFFLE}


def test_tune_prints_both_commands(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    write(path)
    text, (safe, plugin) = commands("tune", path, "--goal", "size")
    assert "times smaller" in text
    assert "WARNING" not in commands(*safe)[0]
    assert filters_of("repacked.h5") <= {GZIP, SHUFFLE}
    assert "hdf5plugin" in commands(*plugin, "--force")[0]
    assert max(filters_of("repacked.h5")) > 255


def test_auto_prints_the_command_that_allows_plugins(path, target, monkeypatch):
    monkeypatch.chdir(path.parent)
    with hs.File(path, "w") as file:
        # It repeats further apart than gzip looks back.
        file["x"] = np.tile(np.random.default_rng(0).integers(0, 256, 40_000, "u1"), 25)
    text, [command] = commands("repack", path, target, "--auto", "--goal", "size", "--only", "x")
    assert command[3:] == ["--auto", "--plugins", "--only", "x", "--goal", "size"]
    assert ("times smaller" in text, "no gain" in text, "WARNING" in text) == (True, False, False)
    assert "hdf5plugin" in commands(*command)[0]
    assert path.with_name("repacked.h5").stat().st_size < target.stat().st_size / 2
    assert hs.tune(path, goal="size", plugins=True)["warnings"] != []
    with pytest.raises(ValueError, match="portable excludes plugins"):
        hs.tune(path, plugins=True, portable=True)


@pytest.mark.parametrize(
    ("old", "options", "gained"),
    [
        ("gzip", {"compression": "zstd"}, ["zstd"]),
        ("gzip", {"shuffle": "bit"}, ["bitshuffle"]),
        (None, {"compression": "lzf", "shuffle": "bit"}, ["lzf", "bitshuffle"]),
        ("zstd", {"level": 9, "chunks": (4, 4)}, []),
        ("zstd", {"compression": "gzip"}, []),
    ],
    ids=str,
)
def test_each_plugin_that_is_gained_has_a_warning(path, target, old, options, gained):
    write(path, compression=old)
    warnings = hs.repack(path, target, **options)["warnings"]
    assert [(it["path"], it["part"]) for it in warnings] == [
        ("/x", f"the plugin filter {it}") for it in gained
    ]
    assert all(
        reader in it["cause"] for it in warnings for reader in ("h5py", "netCDF4", "MATLAB", "PyTables")
    )


@pytest.mark.parametrize("kind", ["ultralight", "light", "medium", "full"])
@pytest.mark.parametrize("options", [{"chunks": (100,)}, {"chunks": (30_000,)}, {"auto": True}], ids=str)
def test_pytables_misses_no_row(path, target, kind, options):
    rows = np.zeros(40_000, [("key", "i4"), ("inner", [("key", "i4")])])
    rows["key"] = rows["inner"]["key"] = np.arange(len(rows))
    with tables.open_file(path, "w") as file:
        table = file.create_table("/", "t", rows, chunkshape=(1000,))
        table.cols.key.create_index(kind=kind)
        table.cols.inner.key.create_index(kind=kind)
    is_kept = kind == "full" or "auto" in options
    assert [it["part"] for it in hs.repack(path, target, **options)["warnings"]] == ["PyTables' indexes"] * (
        not is_kept
    )
    with tables.open_file(target, "a") as file:
        table = file.root.t
        table.append(rows[:1])
        file.flush()
        for column in (table.cols.key, table.cols.inner.key):
            assert column.is_indexed == is_kept
            found = table.get_where_list("(c >= 35000) & (c < 35010)", {"c": column}, sort=True)
            assert found.tolist() == list(range(35_000, 35_010))


def test_pandas_selects_the_same_rows_and_appends(path, target):
    frame = pd.DataFrame({"a": np.arange(50_000.0)})
    frame.to_hdf(path, key="frame", format="table")
    hs.repack(path, target, chunks=(100,))
    pd.testing.assert_frame_equal(pd.read_hdf(target, where="index >= 49000"), frame[49_000:])
    frame[-1:].to_hdf(target, key="frame", append=True)
    assert len(pd.read_hdf(target, where="index >= 49000")) == 1001


def test_anndata(path, target):
    cells, genes = (pd.DataFrame(index=pd.Index(map(str, range(n)), object)) for n in VALUES.shape)
    anndata.AnnData(VALUES, obs=cells, var=genes).write_h5ad(path, compression="gzip")
    assert hs.repack(path, target, auto=True)["changed"] == ["/X"]
    np.testing.assert_array_equal(anndata.read_h5ad(target).X, VALUES)
    # It has no plugins, whatever this process has loaded.
    assert h5dump(target, "-d", "X").splitlines()[1:] == h5dump(path, "-d", "X").splitlines()[1:]


def test_a_matlab_file_keeps_its_header_and_suits_an_old_libhdf5(path, target):
    header = b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"
    with h5py.File(path, "w", userblock_size=512) as file:
        file["x"] = VALUES
        file.create_dataset("cell", data=[file["x"].ref], dtype=h5py.ref_dtype)
    with path.open("r+b") as file:
        file.write(header)
    hs.repack(path, target, auto={"goal": "size"})
    assert target.read_bytes()[:512] == header.ljust(512, b"\0")
    assert h5dump(target, "-d", "x").splitlines()[1:] == h5dump(path, "-d", "x").splitlines()[1:]


def test_rows_are_not_sorted_away_from_their_coordinates(path, target):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("n", 2)
        kind = file.createCompoundType(np.dtype([("key", "i4")]), "row")
        file.createVariable("t", kind, ("n",))[:] = np.array([(2,), (1,)], kind.dtype)
    with pytest.raises(ValueError, match="/t cannot be sorted"):
        hs.repack(path, target, sortby="key")


def test_frames_that_were_never_written_stay_so_unless_filling_is_asked_for(path, target):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (50, 20, 25), "i4", chunks=(1, 20, 25))[:40] = VALUES.reshape(40, 20, 25)
    assert hs.repack(path, target, auto={"access": "series", "goal": "size"})["changed"] == ["/x"]
    with h5py.File(target) as file:
        assert (file["x"].chunks, file["x"].id.get_num_chunks()) == ((1, 20, 25), 40)
    [warning] = hs.repack(path, target, chunks=(50, 5, 5), fill_missing=True, force=True)["warnings"]
    assert warning["part"] == "what was never written"
    command = ["repack", str(path), str(target), "-f", "--chunks", ":,5,5"]
    assert "--fill-missing" in CliRunner().invoke(main, command).output
    assert CliRunner().invoke(main, [*command, "--fill-missing"]).exit_code == 0


def test_chunks_are_refused_exactly_if_they_would_store_what_was_never_written(path, target):
    rng, shape, refusals = np.random.default_rng(0), (7, 4, 6), 0
    for _ in range(60):
        old, new = (tuple(int(rng.choice([1, 2, 3, n])) for n in shape) for _ in range(2))
        with h5py.File(path, "w") as file:
            stack = file.create_dataset("x", shape, "u1", chunks=old)
            unwritten = rng.integers(7), rng.integers(6) if rng.random() < 0.5 else None
            for box in stack.iter_chunks():
                if not all(
                    n is None or it.start <= n < it.stop for n, it in zip(unwritten, box[::2], strict=True)
                ):
                    stack[box] = 1
            boxes = file.create_dataset(None, shape, "u1", chunks=new).iter_chunks()
            mixes = any(np.ptp(stack[box]) for box in boxes)
        target.unlink(missing_ok=True)
        if mixes:
            refusals += 1
            with pytest.raises(ValueError, match="/x is only partly written"):
                hs.repack(path, target, chunks=new)
            assert not target.exists()
            continue
        assert hs.repack(path, target, chunks=new)["warnings"] == []
        with h5py.File(target) as file:
            for box in file["x"].iter_chunks():
                stored = file["x"].id.get_chunk_info_by_coord(tuple(it.start for it in box)).size > 0
                assert stored == file["x"][box].all()
    assert 10 < refusals < 50


def test_a_declared_fill_value_marks_the_gaps_only_if_it_is_the_one_stored(path, target):
    with h5py.File(path, "w") as file:
        for name, fill in (("marked", -1), ("unmarked", 0)):
            stack = file.create_dataset(name, (4, 2, 2), "i2", chunks=(1, 2, 2), fillvalue=fill)
            stack[0], stack.attrs["_FillValue"] = 5, np.int16(-1)
    with pytest.raises(ValueError, match="/unmarked is only partly written"):
        hs.repack(path, target, chunks=(4, 1, 1))
    assert hs.repack(path, target, chunks=(4, 1, 1), only="marked")["warnings"] == []
