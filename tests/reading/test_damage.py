"""A damaged file gives an OSError: never a panic, a hang or a huge allocation."""

import contextlib
import io
import resource
import sys
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np
import pytest
from support.data import FILTERS, counts, read_with, sample_image
from support.processes import run
from support.snapshot import failures, snapshot_of

MEMORY_CAP = 2 << 30


@pytest.mark.parametrize(
    "content", [b"", b"\x89HDF", b"\x89HDF\r\n\x1a\n", b"text\n" * 999, bytes(5000)], ids=len
)
def test_not_hdf5(path, content):
    path.write_bytes(content)
    with pytest.raises(OSError, match=path.name):
        hs.File(path)


def test_cut_anywhere(libver):
    image = sample_image(libver)
    for length in range(0, len(image), 97):
        with pytest.raises(OSError):
            hs.File(io.BytesIO(image[:length]))


def test_cut_while_open(path):
    with h5py.File(path, "w") as file:
        file["x"] = counts(1 << 20)
    with hs.File(path) as file, path.open("r+b") as raw:
        dataset = file["x"]
        raw.truncate(1 << 20)
        with pytest.raises(OSError):
            dataset[:]


@pytest.mark.parametrize(
    "signature", [b"OHDR", b"FRHP", b"FHDB", b"BTHD", b"BTLF", b"FAHD", b"FADB", b"EAHD", b"EAIB"]
)
def test_checksums_are_verified(signature):
    image = bytearray(sample_image("latest"))
    image[image.rindex(signature) + 15] ^= 0x10
    errors = failures(snapshot_of(hs, io.BytesIO(image))).values()
    assert errors
    assert all(error.startswith(hs.DamagedFileError.__name__) for error in errors)


def test_damaged_object_is_not_taken_for_a_missing_one(path):
    with h5py.File(path, "w", libver="latest") as file:
        file["victim"] = 1
    image = bytearray(path.read_bytes())
    image[image.rindex(b"OHDR") + 12] ^= 1
    with hs.File(io.BytesIO(image)) as file:
        for look_up in (file.__getitem__, file.get):
            with pytest.raises(hs.DamagedFileError, match="victim"):
                look_up("victim")


@pytest.mark.parametrize("name", ["fletcher32", "gzip-1", "bzip2"])
def test_damaged_chunk_spares_the_others(path, name):
    array = counts((2, 5000))
    with h5py.File(path, "w") as file:
        chunk = file.create_dataset("x", data=array, chunks=(1, 5000), **FILTERS[name]).id.get_chunk_info(1)
    image = bytearray(path.read_bytes())
    image[chunk.byte_offset + chunk.size // 2] ^= 4
    with pytest.raises(hs.DamagedFileError):
        read_with(hs, io.BytesIO(image))
    with hs.File(io.BytesIO(image)) as file:
        assert np.array_equal(file["x"][0], array[0])


def test_shape_beyond_the_stored_bytes(path):
    with h5py.File(path, "w") as file:
        file["x"] = counts((123, 45))
    shapes = (np.array(shape, "<u8").tobytes() for shape in ((123, 45), (1 << 40, 1 << 40)))
    with hs.File(io.BytesIO(path.read_bytes().replace(*shapes))) as file:
        for read in (lambda: file["x"][()], file["x"]._node.statistics):
            with pytest.raises(hs.DamagedFileError):
                read()


@contextlib.contextmanager
def tolerating_damage():
    """Damage can also turn a type into one that NumPy lacks. For a float, h5py's error is a ValueError."""
    try:
        yield
    except (OSError, TypeError):
        pass
    except ValueError as error:
        if "Insufficient precision" not in str(error):
            raise


def read_everything(image):
    """Damage may go unseen where the format has no checksum."""
    with contextlib.suppress(OSError), hs.File(io.BytesIO(image), follow_external=False) as file:
        nodes = [file]
        with contextlib.suppress(OSError):
            file.visititems(lambda name, node: nodes.append(node))
        for node in nodes:
            with tolerating_damage():
                list(node.attrs.values())
            with tolerating_damage():
                if isinstance(node, hs.Dataset) and node.dtype.itemsize < 1 << 16:
                    node[(slice(40),) * min(node.ndim, 2) + (slice(1),) * (node.ndim - 2)]


def read_damaged_copies(path, rounds):
    hs.configure(threads=2)
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    original = np.frombuffer(Path(path).read_bytes(), "u1")
    used = np.flatnonzero(np.convolve(original, np.ones(9), "same"))
    for seed in range(rounds):
        print("seed", seed)
        rng = np.random.default_rng(seed)
        image = original.copy()
        for position in rng.choice(used, rng.integers(1, 5)):
            if seed % 2:
                image[position] ^= 1 << rng.integers(8)
            else:
                image[position : position + rng.integers(1, 9)] = rng.choice([0, 0x7F, 0xFF])
        read_everything(image.tobytes())


def test_random_damage_to_structures(path, libver):
    path.write_bytes(sample_image(libver))
    assert run(read_damaged_copies, path, 1500).endswith("seed 1499\n")


def test_random_damage_to_chunks(path):
    with h5py.File(path, "w", libver="latest") as file:
        for name, options in {**FILTERS, "scale-offset": {"scaleoffset": 0}}.items():
            file.create_dataset(name, data=counts((20, 30)), chunks=(20, 30), **options)
    assert run(read_damaged_copies, path, 800).endswith("seed 799\n")
