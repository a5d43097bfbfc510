"""One bad request, a stale reference or an odd neighbour costs no other data."""

import os

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from support.data import noise, ramp, read_with
from support.values import assert_same


@pytest.mark.parametrize(
    ("link", "message"),
    [
        (hs.SoftLink("x" * 70_000), "at most"),
        (hs.SoftLink(""), "empty"),
        (hs.ExternalLink("a\0b", "y"), "NUL"),
    ],
    ids=["long", "empty", "NUL"],
)
def test_a_refused_link_below_new_groups_spoils_nothing(path, link, message):
    with hs.File(path, "w") as file:
        file["x"] = 5
        with pytest.raises(ValueError, match=message):
            file["new/groups/link"] = link
    with h5py.File(path) as file:
        assert list(file) == ["x"]


def test_a_refused_dataset_takes_no_space(path):
    too_wide = np.dtype([(f"field{number:030}", "f8") for number in range(2000)])
    with hs.File(path, "w") as file, pytest.raises(OSError, match="64 KiB"):
        file["x"] = np.zeros(100, too_wide)
    assert path.stat().st_size < 10_000


def test_a_filter_that_we_cannot_encode_fails_the_write_and_not_the_commit(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("odd", (100,), "i4", chunks=(50,), **hdf5plugin.Bitshuffle(nelems=4096))
    # No encoder takes a block that is not a multiple of 8.
    block, odd = (np.array([size, 2], "<u4").tobytes() for size in (4096, 4095))
    assert path.read_bytes().count(block) == 1
    path.write_bytes(path.read_bytes().replace(block, odd))
    with hs.File(path, "r+") as file:
        file["x"] = 5
        with pytest.raises((ValueError, OSError), match="bitshuffle"):
            file["odd"][0] = 1
    assert read_with(h5py, path) == 5


@pytest.mark.parametrize("committed", [False, True])
def test_a_reference_to_a_deleted_dataset_reaches_no_other(path, libver, committed):
    with h5py.File(path, "w", libver=libver) as file:
        file["doomed"] = ramp(50_000)
        file.create_dataset("x", (50_000,), "i4")
    with hs.File(path, "r+") as file:
        reference = file["doomed"].ref
        del file["doomed"]
        if committed:
            file.flush()
        file["x"][:] = ramp(50_000)
        with pytest.raises(hs.DamagedFileError, match="object header"):
            file[reference][:] = -1
    assert_same(read_with(h5py, path), ramp(50_000))


def test_a_scale_that_names_a_deleted_dataset_does_not_stop_the_reuse_of_space(path):
    with hs.File(path, "w") as file:
        file["scale"], file["doomed"], file["last"] = ramp(3), noise(1 << 20), 0
        file["doomed"].dims[0].attach_scale(file["scale"])
    with hs.File(path, "r+") as file:
        del file["doomed"]
    with hs.File(path, "r+") as file:
        file["x"] = noise(1_000_000)
    assert path.stat().st_size < 1_500_000


def test_a_named_type_whose_users_were_not_counted_outlives_one_of_them(path):
    with h5py.File(path, "w", libver="earliest") as file:
        file["type"] = np.dtype("i4")
        for name in ("doomed", "x"):
            file.create_dataset(name, data=ramp(9), dtype=file["type"])
        header = h5py.h5o.get_info(file["type"].id).addr
    with path.open("r+b") as raw:
        raw.seek(header + 4)
        raw.write((1).to_bytes(4, "little"))
    with hs.File(path, "r+") as file:
        del file["doomed"]
    assert_same(read_with(h5py, path), ramp(9))


def test_closing_frees_the_members_of_a_deleted_group_that_are_still_held(path):
    with hs.File(path, "w") as file:
        group = file.create_group("group")
        member = group.create_dataset("member", data=noise(1 << 20))
        del file["group"]
        assert_same(member[:], noise(1 << 20))
    assert path.stat().st_size < 10_000


def test_a_writer_reads_through_links_to_files_that_it_cannot_edit(path, tmp_path):
    paged, empty = tmp_path / "paged.h5", tmp_path / "empty.h5"
    with h5py.File(paged, "w", fs_strategy="page", fs_persist=True) as file:
        file["x"] = 5
    empty.touch()
    with hs.File(path, "w") as file:
        file["paged"], file["empty"] = hs.ExternalLink(paged.name, "x"), hs.ExternalLink(empty.name, "/")
        assert file["paged"][()] == 5
        with pytest.raises(OSError, match="read-only"):
            file["paged"][()] = 6
        with pytest.raises(OSError, match="empty"):
            file["empty"]
    assert os.path.getsize(empty) == 0


@pytest.mark.parametrize("name", ["gzip", "zstd", "lz4", "bzip2", "bitshuffle:lz4", "blosc2:lz4"])
def test_libhdf5_rewrites_our_incompressible_chunks_at_every_size(path, name):
    """It keeps a chunk's old filter mask if the stored size stays the same."""
    array = noise((300, 300)) | 1
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=array, chunks=(1, 300), compression=name)
    with h5py.File(path, "r+") as file:
        file["x"][:] = np.triu(array)
    assert_same(read_with(h5py, path), np.triu(array))
