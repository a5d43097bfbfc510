import h5py
import pytest
from support.data import ramp


@pytest.fixture
def target(tmp_path):
    return tmp_path / "target.h5"


@pytest.fixture
def damaged(path):
    """A file with one bad chunk, one bad header and one bad heap, among intact objects."""
    with h5py.File(path, "w", libver="latest") as file:
        packed = file.create_dataset(
            "g/packed", data=ramp(400), chunks=(100,), compression="gzip", fillvalue=-1
        )
        file["g/gone"], file["g/kept"] = ramp(3), ramp(5)
        file["g/kept"].attrs.update(note="in the heap", number=7)
        places = packed.id.get_chunk_info(2).byte_offset + 20, h5py.h5o.get_info(file["g/gone"].id).addr + 20
    image = bytearray(path.read_bytes().replace(b"GCOL", b"GONE"))
    for place in places:
        image[place] ^= 0xFF
    path.write_bytes(image)
    return path
