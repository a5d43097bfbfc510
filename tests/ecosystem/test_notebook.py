from xml.etree import ElementTree

import h5py
import hyperslab as hs
import numpy as np
import pytest

MARKUP = "<img src=x onerror='a'>&\""


def parsed(item):
    return ElementTree.fromstring(item._repr_html_().encode())


def text(item):
    return "".join(parsed(item).itertext())


@pytest.fixture
def file(path):
    with h5py.File(path, "w") as file:
        group = file.create_group(MARKUP)
        group.attrs[MARKUP] = MARKUP
        group["cycle"] = file
        group["soft"] = h5py.SoftLink(MARKUP)
        group["external"] = h5py.ExternalLink(MARKUP, MARKUP)
        group["type"] = np.dtype([(MARKUP, "i4")])
        group["records"] = np.zeros(2, [(MARKUP, "i4"), ("b", "f4")])
        file.create_dataset("x", data=np.ones((6, 4)), chunks=(3, 4), compression="gzip").attrs["unit"] = "mm"
        file[b"\xff"] = h5py.Empty("f4")
    with hs.File(path) as file:
        yield file


def test_names_and_values_are_text_and_never_markup(file):
    for item in (file, file.root, file[MARKUP], file[MARKUP]["records"], file[MARKUP]["type"]):
        assert {element.tag for element in parsed(item).iter()} <= {
            "div",
            "style",
            "details",
            "summary",
            "span",
        }
    assert f"@{MARKUP} {MARKUP}" in text(file)


def test_the_view_describes_without_reading_values(file):
    shown = text(file)
    for part in (
        "x (6, 4) float64",
        "chunks of (3, 4)",
        "deflate",
        "@unit mm",
        "cycle same as /",
        "empty float32",
    ):
        assert part in shown
    assert [details.get("open") for details in parsed(file).iter("details")][:2] == ["open", None]
    assert file.io_stats()["chunks_decoded"] == 0
    file.close()
    assert "Closed" in text(file)


def test_wide_and_deep_files_give_a_bounded_page():
    with hs.File.in_memory() as file:
        file.create_group("/".join("a" * 100))
        file.attrs["long"] = "x" * 50_000
        for number in range(120 * 40):
            file.create_group(f"g{number % 120}/{number}")
        assert "21 more members" in text(file)
        assert len(list(parsed(file).iter("span"))) < 2500
        assert "x" * 300 not in text(file)


def test_keys_complete(file):
    assert file._ipython_key_completions_() == [MARKUP, "x"]
    assert file["x"].attrs._ipython_key_completions_() == ["unit"]
    assert file[MARKUP]["records"]._ipython_key_completions_() == [MARKUP, "b"]
