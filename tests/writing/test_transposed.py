"""Large arrays that do not lie in C order are stored with the values that NumPy shows."""

import itertools

import h5py
import hyperslab as hs
import numpy as np
import pytest

SHAPES = [(1100, 1000), (17, 70_001), (70_001, 17), (300_000, 4), (130, 67, 129), (3, 1, 700, 515)]


def numbers(shape, dtype):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


def stored(path, arrays):
    with hs.File(path, "w") as file:
        for number, array in enumerate(arrays):
            file[str(number)] = array
    with h5py.File(path) as file:
        yield from (file[str(number)][()] for number in range(len(arrays)))


def check(path, arrays):
    for array, found in zip(arrays, stored(path, arrays), strict=True):
        assert found.dtype == array.dtype
        assert np.array_equal(found, array)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_order_of_axes(tmp_path, shape):
    array = numbers(shape, "u1")
    check(tmp_path / "file", [array.transpose(order) for order in itertools.permutations(range(array.ndim))])


@pytest.mark.parametrize("dtype", ["?", ">i2", "f4", "f8", "c16", "g"])
def test_every_size_of_number(tmp_path, dtype):
    check(tmp_path / "file", [numbers((1030, 1025), dtype).T])


def test_gaps_reversals_and_repeats(tmp_path):
    array = numbers((900, 1000), "f4")
    repeated = np.broadcast_to(array[0], array.shape)
    check(tmp_path / "file", [array[::2].T, array.T[::-1], array.T[:, ::-1], array[:, 1:].T, repeated.T])
