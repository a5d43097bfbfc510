"""Files that PyTables wrote, with the types and filters that only it uses."""

import hyperslab as hs
import numpy as np
import pytest
import tables
from support.data import counts, ramp, read_with
from support.snapshot import assert_readers_agree
from support.values import assert_same

LIBRARIES = [name for name in tables.filters.all_complibs if tables.which_lib_version(name.split(":")[0])]
# PyTables 3.12 brings it. Neither we nor hdf5plugin can decode it.
BLIZZ = "blosc2:blizz"
LIBRARIES = [name for name in LIBRARIES if name != BLIZZ]


@pytest.mark.skipif(
    BLIZZ in tables.filters.all_complibs, reason="h5py cannot read the booleans of PyTables 3.12"
)
def test_each_kind_of_leaf(path):
    with tables.open_file(path, "w", title="Leaves") as file:
        file.create_array("/a/b", "array", ramp((3, 4)), createparents=True).attrs.pickled = {"key": [1]}
        file.create_array("/", "flags", np.array([True, False]))
        file.create_earray("/", "growing", obj=ramp((5, 2), "f4"))
        file.create_vlarray("/", "ragged", tables.Int32Atom()).append([1, 2, 3])
        table = file.create_table("/", "table", np.array([(1, True, b"a", 1j)] * 9, "i8,?,S4,c16"))
        table.cols.f0.create_index()
    assert_readers_agree(path)


@pytest.mark.parametrize(
    ("library", "shuffle"),
    [(library, shuffle) for library in LIBRARIES for shuffle in ("none", "shuffle")]
    + [(library, "bitshuffle") for library in LIBRARIES if library.startswith("blosc")],
)
def test_each_compressor(path, library, shuffle):
    filters = tables.Filters(3, library, shuffle=shuffle == "shuffle", bitshuffle=shuffle == "bitshuffle")
    image = counts((120, 130), "f4")
    rows = np.rec.fromarrays([ramp(9000), counts(9000, "f8")]).view(np.ndarray).astype("i4,f8")
    with tables.open_file(path, "w") as file:
        file.create_carray("/", "image", obj=image, chunkshape=(50, 70), filters=filters)
        file.create_table("/", "rows", rows, chunkshape=(2000,), filters=filters)
    assert_same(read_with(hs, path, "image"), image)
    assert_same(read_with(hs, path, "rows"), rows)


@pytest.mark.skipif(BLIZZ not in tables.filters.all_complibs, reason="needs PyTables 3.12")
def test_a_newer_codec_is_refused_by_its_number(path):
    with tables.open_file(path, "w") as file:
        file.create_carray(
            "/", "x", obj=counts((120, 130), "f4"), filters=tables.Filters(3, BLIZZ, shuffle=False)
        )
    with pytest.raises((OSError, NotImplementedError), match=r"file\.h5:/x.*codec"):
        read_with(hs, path, "x")


def test_time_types(path):
    seconds = np.array([0, 1_700_000_000, -5], "i4")
    instants = np.array([0.0, 1_700_000_000.25, 12.5])
    with tables.open_file(path, "w") as file:
        file.create_carray("/", "seconds", tables.Time32Atom(), (3,))[:] = seconds
        file.create_carray("/", "instants", tables.Time64Atom(), (3,))[:] = instants
        table = file.create_table("/", "table", {"a": tables.Time32Col(), "b": tables.Time64Col()})
        table.append(list(zip(seconds, instants, strict=True)))
    table = read_with(hs, path, "table")
    assert read_with(hs, path, "seconds").tolist() == table["a"].tolist() == seconds.tolist()
    assert read_with(hs, path, "instants").tolist() == table["b"].tolist() == instants.tolist()
