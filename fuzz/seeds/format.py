"""Seeds for the `format` target: small files that hold one kind of structure each."""

import sys
import tempfile
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np
from h5py import h5d, h5t

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.libhdf5 import create_file, creation_list

# The last byte of an input: read, verify, add, copy, remove.
ACTIONS = [0, 1, 2, 3, 6]
GRID = np.arange(24, dtype="u1").reshape(4, 6)


def links(file):
    file.create_group("a/b").attrs["x"] = 1
    file["hard"] = file["a"]
    kinds = h5py if isinstance(file, h5py.File) else hs
    file["soft"] = kinds.SoftLink("/a/b")
    file["external"] = kinds.ExternalLink("absent.h5", "/x")


def many_links(file, count=14, **options):
    group = file.create_group("g", **options)
    for number in range(count):
        group[f"name{number}"] = group
    del group["name3"]


def ordered_links(file):
    many_links(file, track_order=True)


def very_many_links(file):
    many_links(file, 70)


def many_attributes(file, **options):
    group = file.create_group("g", **options)
    for number in range(12):
        group.attrs[f"a{number}"] = np.arange(number, dtype="u1")
    del group.attrs["a3"]
    return group


def huge_attribute(file):
    many_attributes(file, track_order=True).attrs["huge"] = np.zeros(4200, "u1")


def numbers(file):
    for dtype in [">i2", "<f2", ">f8", "<c8", "?", "S3", "V2"]:
        file.create_dataset(dtype, (2,), dtype)[0] = np.ones((), dtype)
    file["scalar"] = 1.5
    file.create_dataset("null", dtype="i4")


def records(file):
    colour = h5py.enum_dtype({"red": 0, "green": 1}, "u1")
    file["type"] = np.dtype([("a", "i2", (2, 2)), ("b", [("c", "f4")]), ("d", colour)])
    file.create_dataset("x", (2,), file["type"], chunks=(1,))[0] = np.ones((), file["type"].dtype)
    file.attrs.create("y", file["x"][0], dtype=file["type"])


def variable_lengths(file):
    file.create_dataset("text", data=["a", "bc"], dtype=h5py.string_dtype(), fillvalue="f", chunks=(1,))
    file.create_dataset("lists", (2,), h5py.vlen_dtype("i2"))[0] = [1, 2]
    file.attrs["text"] = "value"


def references(file):
    x = file.create_dataset("x", data=GRID)
    file.create_dataset("objects", (2,), h5py.ref_dtype)[0] = x.ref
    regions = file.create_dataset("regions", (4,), h5py.regionref_dtype)
    for at, key in enumerate([np.s_[1:3, ::2], GRID % 7 == 0, np.s_[[0, 1, 3], 1:], np.s_[...]]):
        regions[at] = x.regionref[key]


def chunked(**options):
    return lambda file: file.create_dataset("x", data=GRID, **options)


def sparse(length, maxshape):
    def make(file):
        dataset = file.create_dataset("x", (length,), "u1", chunks=(1,), maxshape=maxshape)
        dataset[length - 1] = 1

    return make


def virtual(file):
    kinds = h5py if isinstance(file, h5py.File) else hs
    source = kinds.VirtualSource(".", file.create_dataset("x", data=GRID).name, GRID.shape, GRID.dtype)
    layout = kinds.VirtualLayout((8, 6), "u1")
    layout[::2], layout[1, :3] = source, source[2, ::2]
    file.create_virtual_dataset("v", layout, fillvalue=9)


def growing_virtual(file):
    endless = h5py.h5s.UNLIMITED
    for name in ("x", "part0", "part1"):
        file.create_dataset(name, data=GRID[0], chunks=(3,), maxshape=(None,))
    for name, source in [(b"grows", b"x"), (b"pattern", b"part%b")]:
        properties = creation_list()
        space = h5py.h5s.create_simple((6,), (endless,))
        space.select_hyperslab((0,), (endless,), (8,), (6,))
        origin = space if source == b"x" else h5py.h5s.create_simple((6,))
        properties.set_virtual(space, b".", source, origin)
        h5d.create(file.id, name, h5t.STD_U8LE, space, properties)


def rare_layouts(file):
    file.create_dataset("compact", data=GRID, dcpl=creation_list(layout=h5d.COMPACT))
    early = creation_list(alloc_time=h5d.ALLOC_TIME_EARLY)
    file.create_dataset("implicit", data=GRID, chunks=(2, 3), dcpl=early)
    file.create_dataset("external", (4,), "u1", external=[("absent.raw", 0, 4)])


def history(file):
    versions = hs.VersionedHDF5File(file)
    with versions.stage_version("one") as version:
        version.create_dataset("x", data=GRID, chunks=(2, 6))
    with versions.stage_version("two") as version:
        version["x"][0] = 7


def table(file):
    file.create_table("t", {"a": np.arange(5)}, chunks=(4,)).create_index("a")


COMMON = {
    **{make.__name__: make for make in (links, many_links, ordered_links, many_attributes, huge_attribute)},
    **{make.__name__: make for make in (numbers, records, variable_lengths, references, virtual)},
    "fixed": chunked(chunks=(2, 2), fillvalue=3),
    "filtered": chunked(chunks=(3, 4), shuffle=True, compression="gzip", fletcher32=True),
}
ONLY_LIBHDF5 = {
    **{make.__name__: make for make in (very_many_links, growing_virtual, rare_layouts)},
    "single": chunked(chunks=GRID.shape, compression="lzf"),
    "extensible": chunked(chunks=(1, 1), maxshape=(4, None)),
    "extensible-filtered": chunked(chunks=(2, 3), maxshape=(None, 6), scaleoffset=0),
    "extensible-far": sparse(300, (None,)),
    "extensible-paged": sparse(140_000, (None,)),
    "fixed-paged": sparse(1030, None),
    "tree": chunked(chunks=(2, 3), maxshape=(None, None), compression="lzf"),
    "tree-deep": lambda file: file.create_dataset(
        "x", data=np.ones((9, 10), "u1"), chunks=(1, 1), maxshape=(None, None)
    ),
}
WRITERS = {
    "old": (lambda path: create_file(path, narrow_trees=True), COMMON | ONLY_LIBHDF5),
    "new": (lambda path: h5py.File(path, "w", libver="latest", meta_block_size=1), COMMON | ONLY_LIBHDF5),
    "narrow": (lambda path: create_file(path, "v110", sizes=(4, 4)), {"links": many_links, "v": virtual}),
    "shared": (lambda path: create_file(path, "v18", shared_messages=True), {"records": records}),
    "ours": (lambda path: hs.File(path, "w"), COMMON | {"history": history, "table": table}),
}


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "seed.h5"
        for writer, (create, contents) in WRITERS.items():
            for name, make in contents.items():
                with create(path) as file:
                    make(file)
                for action in ACTIONS:
                    (folder / f"{writer}-{name}-{action}").write_bytes(path.read_bytes() + bytes([action]))


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "format")
