"""A damaged file gives an OSError: never a panic, a hang or a huge allocation."""

import contextlib
import io
import resource
import sys
import sysconfig

import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from support.data import FILTERS, counts, read_with, sample_image
from support.processes import run
from support.snapshot import failures, snapshot_of

# Free-threaded Python reserves a gibibyte at its start.
MEMORY_CAP = (3 if sysconfig.get_config_var("Py_GIL_DISABLED") else 2) << 30


@pytest.mark.parametrize(
    "content", [b"", b"\x89HDF", b"\x89HDF\r\n\x1a\n", b"text\n" * 999, bytes(5000)], ids=len
)
def test_not_hdf5(path, content):
    path.write_bytes(content)
    with pytest.raises(hs.DamagedFileError, match=path.name):
        hs.File(path)


def test_cut_anywhere(libver):
    image = sample_image(libver)
    assert read_with(hs, io.BytesIO(image), "scalar") == 2.5
    for length in range(0, len(image), 97):
        with pytest.raises(hs.DamagedFileError):
            hs.File(io.BytesIO(image[:length]))


def test_cut_while_open(path):
    with h5py.File(path, "w") as file:
        file["x"] = counts(1 << 20)
    with hs.File(path) as file, path.open("r+b") as raw:
        dataset = file["x"]
        raw.truncate(1 << 20)
        with pytest.raises(OSError, match="cut short"):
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


def test_the_superblocks_checksum_is_verified():
    image = bytearray(sample_image("latest"))
    image[44] ^= 1
    with pytest.raises(hs.DamagedFileError, match=r"superblock.*checksum"):
        hs.File(io.BytesIO(image))


def test_a_damaged_mapping_does_not_lead_to_another_source(path):
    with h5py.File(path, "w") as file:
        file["left"], file["lift"] = [1], [2]
        with file.build_virtual_dataset("x", (1,), "i8") as layout:
            layout[:] = h5py.VirtualSource(file["left"])
    with pytest.raises(hs.DamagedFileError, match="checksum"):
        read_with(hs, io.BytesIO(path.read_bytes().replace(b"/left", b"/lift")))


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
    with pytest.raises(hs.DamagedFileError, match=r"starts at \[1, 0\]"):
        read_with(hs, io.BytesIO(image))
    with hs.File(io.BytesIO(image)) as file:
        assert np.array_equal(file["x"][0], array[0])


def test_chunks_that_state_another_size_of_element(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=counts((26, 34), "i4"), chunks=(13, 17))
    layouts = (np.array([13, 17, size], "<u4").tobytes() for size in (4, 8))
    with pytest.raises(hs.DamagedFileError, match="8-byte elements do not fit"):
        read_with(hs, io.BytesIO(path.read_bytes().replace(*layouts)))


@pytest.mark.parametrize(
    "claimed", [(124, 45), (1 << 40, 1 << 40)], ids=["into its neighbour", "past the end"]
)
def test_shape_beyond_the_stored_bytes(path, claimed):
    with h5py.File(path, "w") as file:
        file["x"], file["neighbour"] = counts((123, 45)), counts(5000)
    shapes = (np.array(shape, "<u8").tobytes() for shape in ((123, 45), claimed))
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


def corner(dataset):
    if dataset.dtype.itemsize < 1 << 16:
        return dataset[(slice(40),) * min(dataset.ndim, 2) + (slice(1),) * (dataset.ndim - 2)]
    return None


def plain_bytes(value):
    """None for what lies in the global heap, which has no checksum."""
    is_plain = isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject
    return value.tobytes() if is_plain else None


def read_everything(file, names):
    """Whatever can be read, by the object's name and the aspect."""
    names, found = {"/", *names}, {}
    with contextlib.suppress(OSError):
        file.visit(names.add)
    for name in names:
        with tolerating_damage():
            if (node := file.get(name)) is None:
                continue
            with tolerating_damage():
                found[name, "attrs"] = [plain_bytes(value) for value in node.attrs.values()]
            if hasattr(node, "shape"):
                found[name, "values"] = plain_bytes(corner(node))
    return found


def stored_bytes(dataset):
    if not dataset.chunks:
        return [slice(start := dataset.id.get_offset(), start + dataset.id.get_storage_size())]
    chunks = map(dataset.id.get_chunk_info, range(dataset.id.get_num_chunks()))
    return [slice(chunk.byte_offset, chunk.byte_offset + chunk.size) for chunk in chunks]


def damaged_copies(original, count):
    used = np.flatnonzero(np.convolve(original, np.ones(9), "same"))
    for seed in range(count):
        print("seed", seed)
        rng = np.random.default_rng(seed)
        image = original.copy()
        for position in rng.choice(used, rng.integers(1, 5)):
            if seed % 2:
                image[position] ^= 1 << rng.integers(8)
            else:
                image[position : position + rng.integers(1, 9)] = rng.choice([0, 0x7F, 0xFF])
        yield image


def read_damaged_copies(path, count, has_checksums):
    """With checksums on the metadata, only damage to a dataset's own elements can change what it gives."""
    # Importing netCDF4 passes its own plugins on to child processes, and its Blosc has no Snappy.
    hdf5plugin.register("blosc")
    with h5py.File(path) as file:
        expected = read_everything(file, [])
        places = {name: stored_bytes(file[name]) for name, aspect in expected if aspect == "values"}
    with hs.File(path) as file:
        assert read_everything(file, []) == expected

    hs.configure(threads=2)
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    original, right, noticed = np.fromfile(path, "u1"), 0, 0
    for image in damaged_copies(original, count):
        found = {}
        with contextlib.suppress(OSError), hs.File(io.BytesIO(image), follow_external=False) as file:
            found = read_everything(file, [name for name, _ in expected])
        wrong = [key for key in found if key not in expected or found[key] != expected[key]]
        right += len(found) - len(wrong)
        noticed += not found.keys() >= expected.keys()
        for name, aspect in wrong if has_checksums else ():
            assert aspect == "values", name
            assert any((image[place] != original[place]).any() for place in places[name]), name
    assert right > count * len(expected) / 2, "a few bad bytes must leave most of a file readable"
    assert noticed > count / 3


def test_random_damage_to_structures(path, libver):
    path.write_bytes(sample_image(libver))
    run(read_damaged_copies, path, 1500, libver == "latest")


def test_random_damage_to_chunks(path):
    with h5py.File(path, "w", libver="latest") as file:
        for name, options in {**FILTERS, "scale-offset": {"scaleoffset": 0}}.items():
            file.create_dataset(name, data=counts((20, 30)), chunks=(20, 30), **options)
    run(read_damaged_copies, path, 800, True)
