"""A new dataset's header says what libhdf5's would, and what libhdf5 refuses to make is refused."""

import io
import shutil
import struct
from pathlib import Path

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from h5py import h5d

UNLIMITED = h5py.UNLIMITED
TEXT, SEQUENCE = h5py.string_dtype(), h5py.vlen_dtype("i4")
NAMES = {1: "dataspace", 3: "datatype", 5: "fill value", 7: "external files", 8: "layout", 11: "filters"}
PADDING, CONTINUATION = 0, 16


def messages(image, address):
    """The kind, flags and body of each message in a version 2 object header."""
    assert image[address : address + 5] == b"OHDR\x02"
    flags = image[address + 5]
    start = address + 6 + 16 * bool(flags & 0x20) + 4 * bool(flags & 0x10)
    width, head = 1 << (flags & 3), 6 if flags & 4 else 4
    blocks = [image[start + width :][: int.from_bytes(image[start : start + width], "little")]]
    for block in blocks:
        while len(block) >= head:
            kind, size, bits = struct.unpack_from("<BHB", block)
            body, block = block[head : head + size], block[head + size :]
            if kind == CONTINUATION:
                offset, length = struct.unpack("<QQ", body)
                blocks.append(image[offset + 4 : offset + length - 4])
            elif kind != PADDING:
                yield kind, bits, body


def filter_fields(body):
    stream = io.BytesIO(body[2:])

    def number():
        return int.from_bytes(stream.read(2), "little")

    for place in range(body[1]):
        identifier = number()
        name_size, flags, count = number() if identifier > 255 else 0, number(), number()
        yield f"{place} identifier and flags", (identifier, flags)
        yield f"{place} name", stream.read(name_size)
        yield f"{place} parameters", stream.read(4 * count)


def fields(kind, body):
    """Addresses differ from file to file, so only whether there is one counts."""

    def address(at):
        return body[at : at + 8] != b"\xff" * 8

    match NAMES.get(kind), body[1]:
        case "fill value", flags:
            times = {"allocation time": flags & 3, "time": flags >> 2 & 3}
            return {"version": body[0], **times, "defined": flags >> 4, "value": body[2:]}
        case "layout", 2:
            return {"head": body[:3], "address": address(3), "chunk": body[11:]}
        case "layout", _:
            return {"head": body[:2], "address": address(2), "size": body[10:]}
        case "filters", _:
            return {"version": body[0], **dict(filter_fields(body))}
        case "external files", _:
            return {"head": body[:8], "heap": address(8), "files": body[16:]}
    return {"body": body}


def header(library, create):
    buffer = io.BytesIO()
    # The oldest format that has the version 2 header, which hyperslab writes.
    with library.File(buffer, "w", libver=("v108", "latest")) as file:
        create(library, file)
    with h5py.File(buffer) as file:
        address = h5py.h5o.get_info(file["x"].id).addr
    found = {}
    for kind, flags, body in messages(buffer.getvalue(), address):
        for field, value in {"flags": flags, **fields(kind, body)}.items():
            found[f"{NAMES.get(kind, kind)}: {field}"] = value
    return found


def plain(shape=(6, 4), dtype="i4", **options):
    return lambda _, file: file.create_dataset("x", shape, dtype, **options)


def virtual(key=..., name="a.h5", shape=(6, 4), part=None, maxshape=None, dtype="i4"):
    def create(library, file):
        layout = library.VirtualLayout((6, 4), dtype, maxshape)
        source = library.VirtualSource(name, "x", shape, maxshape=(None,) * len(shape))
        layout[key] = source if part is None else source[part]
        file.create_virtual_dataset("x", layout)

    return create


TYPES = {
    **{code: code for code in ("u1", ">i8", "f2", "f4", ">f8", "g", "c8", "?", "S5", "V3", "(2,3)i2")},
    "utf-8": h5py.string_dtype("utf-8", 5),
    "text": TEXT,
    "bytes": h5py.string_dtype("ascii"),
    "sequence": SEQUENCE,
    "reference": h5py.ref_dtype,
    "region": h5py.regionref_dtype,
    "enum": h5py.enum_dtype({"b": 1, "a": 7}, "i2"),
    "time": h5py.opaque_dtype(np.dtype("M8[s]")),
    "record": np.dtype([("a", "u1"), ("b", "f8", 2), ("c", [("d", "S2")])], align=True),
    "record with text": np.dtype([("a", "u1"), ("b", TEXT)]),
    "array of text": np.dtype((TEXT, 2)),
}
CHUNKED = {"chunks": (6, 4)}
KINDS = {
    **{name: plain(dtype=dtype) for name, dtype in TYPES.items()},
    **{f"{name}, chunked": plain(dtype=dtype, **CHUNKED) for name, dtype in TYPES.items()},
    **{f"fill time {time}": plain(fill_time=time, **CHUNKED) for time in ("alloc", "never", "ifset")},
    "scalar": plain(()),
    "empty": plain(None),
    "no elements": plain((0, 4)),
    "written": plain(data=np.ones((6, 4))),
    "written chunks": plain(data=np.ones((6, 4)), **CHUNKED),
    "growing": plain(maxshape=(None, 9), **CHUNKED),
    "fill value": plain(fillvalue=3),
    "fill value, chunked": plain(fillvalue=3, **CHUNKED),
    "gzip": plain(compression="gzip", shuffle=True, fletcher32=True, **CHUNKED),
    "gzip of text": plain(dtype=TEXT, compression="gzip", shuffle=True, **CHUNKED),
    "lzf": plain(compression="lzf", **CHUNKED),
    "szip": plain(compression="szip", **CHUNKED),
    "scale-offset": plain(scaleoffset=5, fillvalue=3, **CHUNKED),
    "scale-offset of floats": plain(dtype="f8", scaleoffset=2, **CHUNKED),
    **{
        name: plain(**getattr(hdf5plugin, name)(), **CHUNKED)
        for name in ("Bitshuffle", "Blosc", "Blosc2", "BZip2", "LZ4", "Zstd")
    },
    "external": plain(external=[("a", 3, 40), ("b", 0, UNLIMITED)], maxshape=(None, 4)),
    "virtual": virtual(),
    "virtual text": virtual(dtype=TEXT),
    "virtual, growing": virtual(np.s_[:UNLIMITED], part=np.s_[:UNLIMITED], maxshape=(None, 4)),
}


DIFFERENCES = {
    # A filter's name is only a label for error messages. These plugins add a web address to theirs.
    **{name: {"filters: 0 name"} for name in ("Bitshuffle", "LZ4", "Zstd")},
    # libhdf5 gives the shuffle no element size for variable-length strings, and then skips it in every chunk.
    # With the size it shuffles them, as it does every other type.
    "gzip of text": {"filters: 0 parameters"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_headers_agree_field_by_field(kind):
    ours, theirs = header(hs, KINDS[kind]), header(h5py, KINDS[kind])
    assert ours.keys() == theirs.keys()
    assert {field for field in ours if ours[field] != theirs[field]} == DIFFERENCES.get(kind, set())


GROWING = {"key": np.s_[:UNLIMITED], "maxshape": (None, 4)}
REFUSED = {
    "33 axes": plain((1,) * 33),
    "an attribute of 33 axes": lambda _, file: file.attrs.create("x", np.zeros((1,) * 33)),
    "an enum without members": plain(dtype=h5py.enum_dtype({})),
    "an unlimited file before another": plain(external=[("a", 0, UNLIMITED), ("b", 0, 2)]),
    "files of 2^64 bytes": plain(external=[("a", 0, 2**63), ("b", 0, 2**63)]),
    "a file's offset of 2^63": plain(external=[("a", 2**63, 96)]),
    "files too small to grow into": plain(external=[("a", 0, 96)], maxshape=(7, 4)),
    "files too small to grow for ever": plain(external=[("a", 0, 2**40)], maxshape=(None, 4)),
    "files that grow sideways": plain(external="a", maxshape=(6, 5)),
    "a source of 33 axes": virtual(shape=(1,) * 31 + (6, 4)),
    "a lone percent sign": virtual(name="50%.h5"),
    "a percent sign at the end": virtual(name="50%"),
    "a number for one source": virtual(name="5%bsa.h5"),
    "a number for an unlimited source": virtual(name="%b.h5", part=np.s_[:UNLIMITED], **GROWING),
    "no number for many sources": virtual(shape=(4,), **GROWING),
    "numbered sources of the wrong size": virtual(name="%b.h5", shape=(5,), **GROWING),
    "unlimited rows of the wrong size": virtual(part=np.s_[:UNLIMITED, :3], **GROWING),
    "two unlimited axes": virtual(np.s_[:UNLIMITED, :UNLIMITED], part=np.s_[:UNLIMITED, :UNLIMITED]),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_libhdf5_refuses_is_refused(file, case):
    with (
        h5py.File(io.BytesIO(), "w") as other,
        pytest.raises((ValueError, OSError, RuntimeError, OverflowError)),
    ):
        REFUSED[case](h5py, other)
    with pytest.raises(ValueError):
        REFUSED[case](hs, file)
    assert not list(file)
    assert not list(file.attrs)


def test_variable_length_values_are_always_filled(file):
    # libhdf5 refuses it too, but then frees memory twice.
    with pytest.raises(ValueError, match="fill_time"):
        file.create_dataset("x", (2,), TYPES["record with text"], fill_time="never")


def test_percent_signs_in_the_names_of_sources(tmp_path, path):
    with hs.File(tmp_path / "5%bsa 50%.h5", "w") as source, hs.File(path, "w") as file:
        source["1%"] = [1, 2]
        layout = hs.VirtualLayout((2, 2), "i8")
        layout[0] = hs.VirtualSource(source["1%"])
        layout[1] = hs.VirtualSource("5%%bsa 50%%.h5", "1%%", (2,))
        file.create_virtual_dataset("x", layout)
    for library in (hs, h5py):
        with library.File(path) as file:
            assert file["x"][:].tolist() == [[1, 2], [1, 2]]


def test_repack_mends_what_earlier_releases_wrote(tmp_path):
    old = shutil.copy(Path(__file__).with_name("unfit_for_libhdf5.h5"), tmp_path)
    with hs.File(tmp_path / "5%bsa.h5", "w") as file:
        file["50%"] = [1, 2]
    with hs.File(old) as file:
        assert file["virtual"][:].tolist() == [1, 2]
    report = hs.verify(old)
    assert report["ok"]
    assert sorted(it["path"] for it in report["warnings"]) == ["/never", "/text"]
    hs.repack(old, tmp_path / "new.h5")
    assert not hs.verify(tmp_path / "new.h5")["warnings"]
    with h5py.File(tmp_path / "new.h5") as file:
        assert file["virtual"][:].tolist() == [1, 2]
        for name in ("text", "never"):
            assert file[name].id.get_create_plist().get_fill_time() == h5d.FILL_TIME_ALLOC
            assert file[name][:].tolist() == [b""] * 3
