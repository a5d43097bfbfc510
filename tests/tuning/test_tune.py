"""`tune`. Times differ from run to run, so these check only choices that win by far."""

import json
import math
import sys

import h5py
import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from hyperslab._tools import tune as tuning
from hyperslab._tools.access_patterns import CHUNK_SIZES, candidate_chunks, parse_access
from hyperslab._tools.sample import Sample
from hypothesis import given
from hypothesis import strategies as st

WALK = np.random.default_rng(0).integers(-3, 4, (128, 64, 64)).cumsum(axis=2).astype("i4") + 10**6


@pytest.fixture
def walk(path):
    with h5py.File(path, "w") as file:
        file["small"] = [1, 2, 3]
        file.create_dataset("run/walk", data=WALK, chunks=(1, 64, 64), compression="gzip")
    return path


def stored_with(data, keywords, path):
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=data, **keywords)
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["x"][...], data)
        return file["x"].id.get_storage_size()


def test_sizes_are_foreseen(walk, tmp_path):
    report = hs.tune(walk, goal="size")
    best = report["recommended"]
    assert report["path"] == "/run/walk"
    assert report["present"]["stored_bytes"] == pytest.approx(report["stored_bytes"], rel=0.1)
    size = stored_with(WALK, best["keywords"], tmp_path / "best.h5")
    assert best["stored_bytes"] == pytest.approx(size, rel=0.1)
    assert size < report["stored_bytes"]
    assert best["stored_bytes"] <= 1.05 * min(row["stored_bytes"] for row in report["trials"])


def test_labels_are_smallest_in_small_cubes(file):
    random = np.random.default_rng(0)
    coarse = random.integers(-60, 40, (4, 16, 16)).clip(0).astype("u1")
    labels = coarse.repeat(16, 0).repeat(16, 1).repeat(16, 2)
    labels[random.random(labels.shape) < 0.02] = 41
    best = hs.tune(file.create_dataset("x", data=labels), goal="size")["recommended"]
    assert (best["codec"], best["keywords"]["chunks"]) == ("gzip(9)", (16, 32, 32))


def test_progress_rises_to_its_total(walk):
    calls = []
    trials = hs.tune(walk, portable=True, progress=lambda *call: calls.append(call))["trials"]
    assert calls == sorted(calls)
    assert calls[-1][0] == calls[0][1] >= len(trials)


def test_portable_keeps_to_gzip_and_shuffle(walk):
    keywords = [row["keywords"] for row in hs.tune(walk, portable=True)["trials"]]
    assert {entry["compression"] for entry in keywords} == {None, "gzip"}
    assert {entry["shuffle"] for entry in keywords} == {False, True}


@pytest.mark.parametrize("goal", ["read", "size"])
@pytest.mark.parametrize("access", ["series", "frames", np.s_[:, 5, :]])
def test_chunks_follow_the_access(walk, access, goal):
    chunks = hs.tune(walk, access=access, goal=goal, portable=True)["recommended"]["keywords"]["chunks"]
    assert parse_access(access, WALK.shape).chunks_touched(WALK.shape, chunks) <= 2


def test_bandwidth_decides_whether_to_compress(walk):
    slow, fast = (hs.tune(walk, goal="write", portable=True, bandwidth=speed) for speed in (1e5, 1e12))
    assert slow["recommended"]["keywords"]["compression"] == "gzip"
    assert fast["recommended"]["keywords"]["compression"] is None


def test_a_huge_dataset_is_only_sampled(path, monkeypatch):
    monkeypatch.setattr(tuning, "_SAMPLE_BYTES", 1 << 20)
    monkeypatch.setattr(tuning, "_TRIAL_BYTES", 1 << 18)
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", (10**9, 64, 64), "i4", chunks=(1, 64, 64), compression="gzip")
        for start in range(10**8, 10**8 + 1024, 128):
            dataset[start : start + 128] = WALK
    with hs.File(path) as file:
        report = hs.tune(file["x"], access="series", portable=True)
        assert file.io_stats()["chunks_decoded"] <= 64
    assert report["present"]["stored_bytes"] == pytest.approx(report["stored_bytes"], rel=0.1)


@pytest.mark.parametrize(
    "data",
    [
        np.arange(70_000, dtype="u1"),
        np.arange(20_000).astype(">f4"),
        np.arange(9000).astype("S11"),
        np.zeros(5000, [("a", "u1"), ("b", "f8", (2,))]),
        np.arange(9000) * 1j,
    ],
    ids=lambda data: f"{data.dtype}{data.shape}",
)
def test_any_dataset_has_a_recommendation_that_works(path, tmp_path, data):
    with hs.File(path, "w") as file:
        keywords = hs.tune(file.create_dataset("x", data=data))["recommended"]["keywords"]
    assert keywords.keys() == {"chunks", "compression", "compression_opts", "shuffle"}
    stored_with(data, keywords, tmp_path / "copy.h5")


@given(st.lists(st.integers(1, 10**7), min_size=1, max_size=5).map(tuple), st.integers(1, 40_000), st.data())
def test_candidates_fit(shape, itemsize, data):
    accesses = data.draw(st.lists(st.sampled_from(["whole", "frames", "series", "::3"]), min_size=1))
    candidates = list(candidate_chunks(shape, itemsize, [parse_access(text, shape) for text in accesses]))
    assert candidates
    for chunks in candidates:
        assert all(0 < chunk <= length for chunk, length in zip(chunks, shape, strict=True))
        assert math.prod(chunks) * itemsize <= CHUNK_SIZES[-1]
        # No shorter chunk would cover an axis in as few steps.
        assert all(-n % chunk < -(-n // chunk) for chunk, n in zip(chunks, shape, strict=True))


@given(st.lists(st.tuples(*[st.integers(1, 20)] * 3), min_size=1, max_size=3), st.integers(1, 9000))
def test_samples_hold_only_real_values(axes, most_bytes):
    shape, stored, wanted = zip(*((n, min(a, n), min(b, n)) for n, a, b in axes), strict=True)
    values = np.arange(1, math.prod(shape) + 1, dtype="u4").reshape(shape) * 7
    with hs.File.in_memory() as file:
        stack = Sample(file.create_dataset("x", data=values, chunks=stored), most_bytes).stack(
            wanted, most_bytes
        )
    assert (stack.shape[0] % wanted[0], stack.shape[1:]) == (0, wanted[1:])
    assert np.isin(stack, values).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"access": "0,0,0,0"}, "too many indices"),
        ({"access": "...,..."}, "too many indices"),
        ({"access": "500"}, "outside the shape"),
        ({"access": "3:3"}, "reads nothing"),
        ({"access": "rows"}, "no access pattern"),
        ({"access": "1:2:3:4"}, "no access pattern"),
        ({"access": "::0"}, "step of zero"),
        ({"plot": "trials.h5"}, "must end in"),
        ({"goal": "beauty"}, "goal"),
        ({"bandwidth": math.nan}, "bandwidth"),
    ],
)
def test_bad_options(walk, options, words):
    with pytest.raises(ValueError, match=words):
        hs.tune(walk, **options)


def test_the_command(walk, tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(main, ["tune", str(walk), "--portable", *map(str, arguments)])

    text = run("--access", "0,0,:", "--access", "series", "--plot", tmp_path / "plot.png").output
    assert all(words in text for words in ("read 0,0,:", "read series", "now:", "Recommended", "--chunks"))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(run("small", "--goal", "size", "--json").output)["shape"] == [3]

    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    result = run("--plot", tmp_path / "plot.png")
    assert result.exit_code == 1
    assert 'pip install ".[plot]"' in result.output
