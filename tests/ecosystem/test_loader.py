import importlib
import subprocess
import sys
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
IMAGES = np.random.default_rng(0).integers(0, 255, (1003, 4, 4), "u1")


@pytest.fixture
def datasets(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("images", data=IMAGES, chunks=(10, 4, 4), compression="gzip")
        file["labels"] = np.arange(len(IMAGES))
    with hs.File(path) as file:
        yield [file["images"], file["labels"]]


def test_each_epoch_is_a_repeatable_shuffle_of_all_rows(datasets, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    loader_class = importlib.import_module("shuffled_batches").Loader

    def order(loader, epoch):
        images, labels = zip(*loader.epoch(epoch), strict=True)
        assert list(map(len, labels)) == [64] * 15 + [43]
        labels = np.concatenate(labels)
        np.testing.assert_array_equal(np.concatenate(images), IMAGES[labels])
        assert sorted(labels) == list(range(len(IMAGES)))
        assert np.mean(np.diff(labels) == 1) < 0.1
        return labels.tolist()

    with (
        loader_class(datasets, 64, window_chunks=5) as two,
        loader_class(datasets, 64, window_chunks=5, workers=1) as one,
    ):
        assert order(two, 0) == order(one, 0) != order(two, 1)


def test_the_example_runs_as_a_script(datasets, path):
    command = [sys.executable, EXAMPLES / "shuffled_batches.py", path, "images", "labels"]
    assert subprocess.check_output(command, text=True) == "1003 rows in 16 batches\n"
