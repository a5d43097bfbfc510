"""Whatever reads a read-only file pickles, and Dask's name for it follows the file's contents."""

import os
import pickle
from types import SimpleNamespace

import hyperslab as hs
import numpy as np
import pytest
from dask.base import tokenize

# How to get each object, and how to get the file's number out of it.
HOLDERS = {
    "file": (lambda f: f, lambda it: it["g/x"][0]),
    "group": (lambda f: f["g"], lambda it: it["x"][0]),
    "natural group": (lambda f: f.root.g, lambda it: it.x[0]),
    "dataset": (lambda f: f["g/x"], lambda it: it[0]),
    "named type": (lambda f: f["type"], lambda it: it.attrs["n"]),
    "astype": (lambda f: f["g/x"].astype("f4"), lambda it: it[0]),
    "asstr": (lambda f: f["text"].asstr("latin-1"), lambda it: int(it[0])),
    "fields": (lambda f: f["records"].fields("b"), lambda it: it[0]),
    "oindex": (lambda f: f["g/x"].oindex, lambda it: it[[0]][0]),
    "attrs": (lambda f: f["g"].attrs, lambda it: it["n"]),
    "dims": (lambda f: f["g/x"].dims, lambda it: int(it[0].label)),
    "axis": (lambda f: f["g/x"].dims[0], lambda it: int(it.label)),
    "identifier": (lambda f: f["g/x"].id, lambda it: hs.Dataset(it)[0]),
    "someone else's object": (lambda f: SimpleNamespace(x=f["g/x"]), lambda it: it.x[0]),
}


def write(path, number):
    with hs.File(path.with_suffix(".new"), "w") as file:
        file["g/x"], file["g/y"], file["text"], file["type"] = [number], [0], [str(number)], np.dtype("i2")
        file["records"] = np.array([(0, number)], [("a", "i4"), ("b", "i4")])
        file["g"].attrs["n"] = file["type"].attrs["n"] = number
        file["g/x"].dims[0].label = str(number)
        file["soft"] = hs.SoftLink("g")
    os.replace(path.with_suffix(".new"), path)


@pytest.mark.parametrize("name", HOLDERS)
def test_pickles_and_tokens_follow_the_file(path, name):
    get, number_in = HOLDERS[name]
    tokens = []
    for number in (1, 2):
        write(path, number)
        with hs.File(path) as file:
            sent = pickle.dumps(get(file))
            tokens.append(tokenize(get(file)))
        received = pickle.loads(sent)
        assert number_in(received) == number
        assert tokenize(received) == tokens[-1]
    assert tokens[0] != tokens[1]


def test_other_objects_have_other_tokens(path):
    write(path, 1)
    with hs.File(path) as file:
        others = [file["g/y"], file["g/x"].astype("f8"), file["text"].asstr(), file["records"].fields(["b"])]
        objects = [*others, *(get(file) for get, _ in HOLDERS.values())]
        assert len(set(map(tokenize, objects))) == len(objects)


@pytest.mark.parametrize("route", ["link", "virtual"])
def test_a_token_follows_the_files_that_a_group_leads_to(path, tmp_path, route):
    other, tokens = tmp_path / "other.h5", []
    layout = hs.VirtualLayout((1,), "i8")
    layout[:] = hs.VirtualSource(other, "g/x", (1,))
    with hs.File(path, "w") as file:
        if route == "link":
            file["g/x"] = hs.ExternalLink(other, "g/x")
        else:
            file.create_virtual_dataset("g/x", layout)
    for number in (1, 2):
        write(other, number)
        with hs.File(path) as file:
            tokens += map(tokenize, (file, file["g"], SimpleNamespace(g=file["g"]), file["g/x"].astype("f4")))
    assert len(set(tokens)) == len(tokens)


def test_a_history_pickles(path):
    with hs.File(path, "w") as file, hs.VersionedHDF5File(file).stage_version("one") as group:
        group["x"] = [1, 2]
    with hs.File(path) as file:
        assert pickle.loads(pickle.dumps(hs.VersionedHDF5File(file)))["one"]["x"][:].tolist() == [1, 2]


def test_a_view_of_a_writable_file_says_why_it_does_not_pickle(file):
    with pytest.raises(TypeError, match="open for writing"):
        pickle.dumps(file.create_dataset("x", data=[1]).astype("f4"))
