"""Each of h5py's names and keywords works here too, or docs/from-h5py.md lists it."""

import inspect
import io
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import ramp, sample_image
from support.values import assert_same

PAGE = (Path(__file__).parents[2] / "docs" / "from-h5py.md").read_text("utf-8")
_ROWS = PAGE.partition("## Names that are absent")[2].partition("\n## ")[0]
ABSENT = {name for cell in re.findall(r"^\|(.*?)\|", _ROWS, re.MULTILINE) for name in cell.split("`")[1::2]}


def objects(lib):
    file = lib.File(io.BytesIO(), "w")
    records = file.create_dataset("records", (3,), [("a", "i4")])
    file["type"], file["text"] = np.dtype("i4"), ["a"]
    return {
        "h5py": lib,
        "File": file,
        "Group": file["/"],
        "Dataset": records,
        "Datatype": file["type"],
        "attrs": records.attrs,
        "dims": records.dims,
        "dim": records.dims[0],
        "astype": file["text"].astype("S3"),
        "asstr": file["text"].asstr(),
        "fields": records.fields("a"),
        "regionref": records.regionref,
        "Reference": records.ref,
        "VirtualLayout": lib.VirtualLayout((1,), "i4"),
        "VirtualSource": lib.VirtualSource(records),
        "MultiBlockSlice": lib.MultiBlockSlice(),
        "Empty": lib.Empty("f"),
        "HardLink": lib.HardLink(),
        "SoftLink": lib.SoftLink("a"),
        "ExternalLink": lib.ExternalLink("a", "b"),
        "config": lib.get_config(),
    }


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_the_page_lists_exactly_the_names_that_are_absent():
    theirs, ours = objects(h5py), objects(hs)
    absent = {f"{key}.{name}" for key in theirs for name in public(theirs[key]) - public(ours[key])}
    # h5py's own import, and modules that are loaded on demand.
    absent -= {"h5py.atexit", "h5py.ipy_completer", "h5py.tests"}
    assert {name.removeprefix("h5py.") for name in absent} == ABSENT


def test_every_argument_has_its_name_place_and_default():
    theirs, ours = objects(h5py), objects(hs)
    compared = 0
    for key, thing in theirs.items():
        for name in public(thing) & public(ours[key]):
            function = getattr(thing, name)
            if name in ("File", "HLObject") or not (inspect.isroutine(function) or inspect.isclass(function)):
                continue
            try:
                wanted = inspect.signature(function).parameters.values()
            except ValueError:
                continue  # Some of h5py's compiled classes show none.
            given = inspect.signature(getattr(ours[key], name)).parameters.values()
            assert _plain(given)[: len(_plain(wanted))] == _plain(wanted), f"{key}.{name}"
            compared += 1
    assert compared > 80


def _plain(parameters):
    named = (it for it in parameters if it.kind is not it.VAR_KEYWORD and not it.name.startswith("_"))
    return [(it.name, it.kind, "object" if type(it.default) is object else it.default) for it in named]


def defaults(function, skipped):
    parameters = inspect.signature(function).parameters.values()
    return {it.name: it.default for it in parameters if it.default is not it.empty and it.name not in skipped}


def test_every_keyword_of_files_and_datasets_is_accepted(path):
    with hs.File(path, "w", **defaults(h5py.File, {"mode"})) as file:
        keywords = defaults(h5py._hl.dataset.make_new_dset, {"name", "data"})
        assert len(keywords) > 20
        assert_same(file.create_dataset("x", data=ramp(3), **keywords)[:], ramp(3))


QUESTIONS = {
    "get_space": "shape get_simple_extent_dims get_simple_extent_ndims get_simple_extent_npoints "
    "get_simple_extent_type get_select_npoints",
    "get_create_plist": "get_layout get_chunk get_fill_time get_nfilters get_external_count",
}
TYPE_QUESTIONS = {
    h5py.h5t.INTEGER: "get_order get_sign",
    h5py.h5t.FLOAT: "get_order",
    h5py.h5t.STRING: "get_cset get_strpad is_variable_str",
    h5py.h5t.ARRAY: "get_array_dims",
}


def answers(thing, questions):
    found = {}
    for question in questions.split():
        answer = getattr(thing, question)
        with suppress(TypeError, ValueError):  # As for the chunks of a contiguous dataset.
            found[question] = answer() if callable(answer) else answer
    return found


def type_answers(kind):
    found = answers(kind, "dtype get_class get_size")
    found |= answers(kind, TYPE_QUESTIONS.get(found["get_class"], ""))
    if found["get_class"] in (h5py.h5t.ENUM, h5py.h5t.VLEN, h5py.h5t.ARRAY):
        found["base"] = type_answers(kind.get_super())
    if found["get_class"] == h5py.h5t.COMPOUND:
        members = range(kind.get_nmembers())
        found |= {kind.get_member_name(at): type_answers(kind.get_member_type(at)) for at in members}
    return found


def identifier_answers(file):
    found = {"size": file.id.get_filesize(), "name": file.id.name}
    for name, item in file.items():
        for key in getattr(item, "attrs", ()):
            attribute = item.attrs.get_id(key)
            space = answers(attribute.get_space(), QUESTIONS["get_space"])
            found[name, key] = space, type_answers(attribute.get_type())
            if attribute.shape is not None:
                found[name, key, "size"] = attribute.get_storage_size()
        if hasattr(item, "shape"):
            properties = item.id.get_create_plist()
            found[name] = (
                [answers(getattr(item.id, getter)(), questions) for getter, questions in QUESTIONS.items()],
                item.id.get_space().get_simple_extent_dims(maxdims=True),
                type_answers(item.id.get_type()),
                [properties.get_filter(at) for at in range(properties.get_nfilters())],
                properties.get_filter_by_id(h5py.h5z.FILTER_DEFLATE),
            )
    return found


def test_identifiers_describe_storage(path, libver):
    path.write_bytes(sample_image(libver))
    mixed = [("s", h5py.string_dtype()), ("v", h5py.vlen_dtype(">u2")), ("r", h5py.regionref_dtype)]
    mixed += [("b", "?"), ("c", ">c8"), ("o", "V3"), ("t", h5py.string_dtype("utf-8", 4), (2, 3))]
    with h5py.File(path, "r+") as file:
        file.create_dataset("mixed", (2,), mixed).attrs["empty"] = h5py.Empty("f4")
        file.create_dataset("empty", dtype="i2").attrs["words"] = ["a", "b"]
        file.create_dataset("never", (0, 2), "f2", maxshape=(None, 2), fill_time="never", fletcher32=True)
        file.create_dataset("raw", (2,), "i1", external="raw.bin")
    with hs.File(path) as ours, h5py.File(path) as theirs:
        assert identifier_answers(ours) == identifier_answers(theirs)


def test_the_size_of_a_file_that_is_being_written(path):
    with hs.File(path, "w", userblock_size=512) as file:
        file["x"] = ramp(10_000)
        file.flush()
        assert file.id.get_filesize() == path.stat().st_size


def written_complex(f, lib):
    dataset = f.create_dataset("x", (2,), lib.complex_compat_dtype(">c16"))
    dataset[:] = np.array([1 + 2j, 3j])
    return dataset[:], f.create_dataset("y", data=np.array([1 + 2j]), dtype=lib.complex_compat_dtype("c8"))[:]


def complex_dtypes(f, lib):
    dtypes = [
        lib.complex_compat_dtype(code, names) for code in ("c8", ">c16") for names in (("r", "i"), ("a", "b"))
    ]
    dtypes += map(np.dtype, ["c8", "f8", "f4,f8", "<f4,>f4", "i4,i4", "f4,f4,f4"])
    return [
        (str(it), str(lib.check_complex_dtype(it)), str(lib.check_complex_dtype(it, None))) for it in dtypes
    ]


def order_tracked_by_default(f, lib):
    lib.get_config().track_order = True
    try:
        file = lib.File(io.BytesIO(), "w")
        file.create_group("z"), file.create_group("plain", track_order=False)
        for name in "cba":
            file[f"z/{name}"] = file[f"plain/{name}"] = ramp(1)
            file["z/c"].attrs[name] = 1
        return [list(it) for it in (file, *file.values(), file["z/c"].attrs)]
    finally:
        lib.get_config().track_order = False


def order_tracked_by_groups_on_the_way(f, lib):
    ordered = f.create_group("ordered", track_order=True)
    for name in "cba":
        ordered[f"p/q/{name}"] = f[f"p/{name}"] = 1
    return list(ordered["p/q"]), list(f["p"])


def settings(f, lib):
    config = lib.get_config()
    return config.bool_names, config.complex_names, config.track_order, f.meta_block_size


def details_through_a_member(f, lib):
    with lib.File("core.h5", "w", "core", backing_store=False, libver="latest", meta_block_size=512) as file:
        own = file.create_group("g").file
        file.flush()
        image = own.id.get_file_image()
        return own.driver, own.filename, own.meta_block_size, image[:4], f.create_group("g").file.driver


def swmr_mode_through_a_member(f, lib):
    with lib.File(f"{lib.__name__}.h5", "w", libver="latest") as file:
        group = file.create_group("g")
        before, file.swmr_mode = group.file.swmr_mode, True
        return before, group.file.swmr_mode


def closing_lets_go_of_a_file_object(f, lib):
    file = lib.File(temporary := tempfile.NamedTemporaryFile(), "w")  # noqa: SIM115
    name = temporary.name
    del temporary
    file.close()
    return os.path.exists(name)


def keywords_that_change_nothing(f, lib):
    dataset = f.create_dataset("x", data=[1], track_times=0)
    return lib.Dataset(dataset.id, readonly=True)[0], f.get("x", elink_mode="r+", elink_swmr=False).name


@pytest.mark.parametrize(
    "use",
    [
        written_complex,
        complex_dtypes,
        order_tracked_by_default,
        order_tracked_by_groups_on_the_way,
        settings,
        details_through_a_member,
        swmr_mode_through_a_member,
        closing_lets_go_of_a_file_object,
        keywords_that_change_nothing,
    ],
)
def test_same_result(use, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with hs.File(io.BytesIO(), "w") as ours, h5py.File(io.BytesIO(), "w") as theirs:
        assert_same(use(ours, hs), use(theirs, h5py))


def test_an_enum_reads_as_bool_by_its_values(file):
    """libhdf5 goes by names, and gives True or stray bytes where there is no match."""
    dataset = file.create_dataset(
        "x", data=[0, 1, 256], dtype=hs.enum_dtype({"a": 0, "b": 1, "c": 256}, "i2")
    )
    assert_same(dataset.astype(bool)[:], np.array([False, True, True]))
    assert_same(dataset.astype(bool)[0], np.False_)
    dataset.read_direct(out := np.zeros(3, bool))
    assert out.tobytes() == b"\0\1\1"
    dataset.read_direct(out, np.s_[::-2], np.s_[:2])
    assert out.tobytes() == b"\1\0\1"


@pytest.mark.parametrize("lib", [hs, h5py])
@pytest.mark.parametrize(("stored", "wanted"), [("i4", "S3"), ("S3", "i4"), ("f4", "i4,i4")])
def test_reading_nothing_needs_no_conversion(lib, stored, wanted):
    with lib.File(io.BytesIO(), "w") as file:
        dataset = file.create_dataset("x", (3, 2), stored)
        assert_same(dataset.astype(wanted)[1:1], np.zeros((0, 2), wanted))
        assert_same(np.array(file.create_dataset("none", (0,), stored), wanted), np.zeros(0, wanted))
        dataset.read_direct(np.zeros((0, 2), wanted), np.s_[1:1])
        with pytest.raises((TypeError, OSError)):
            dataset.astype(wanted)[:1]


@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("own", [False, True])
def test_groups_along_a_path_keep_order_like_the_one_above(file, above, own):
    top = file.create_group("top", track_order=above)
    top.create_group("first/b", track_order=own)
    top.create_dataset("second/b", data=0, track_order=own)
    for group in top.values():
        group["a"] = group.attrs["b"] = group.attrs["a"] = 0
        assert list(group) == list(group.attrs) == (["b", "a"] if above else ["a", "b"])


def test_complex_numbers_do_not_lose_a_part_in_other_records(file):
    with pytest.raises(TypeError, match="complex"):
        file.create_dataset("x", data=np.array([1j]), dtype="f4,i4")


def test_a_keyword_that_would_pick_other_data_is_not_ignored(file, tmp_path):
    file.create_dataset("x", (1,), "i1", external=tmp_path / "raw.bin")
    with pytest.raises(ValueError, match="efile_prefix"):
        file.require_dataset("x", (1,), "i1", efile_prefix="elsewhere")
    with pytest.raises(ValueError, match="like its parent"):
        file.get("x", elink_mode="r")
