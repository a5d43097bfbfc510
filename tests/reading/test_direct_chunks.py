"""Where chunks are, and their stored bytes."""

import h5py
import hyperslab as hs
import pytest
from support.data import ramp, written_by_h5py


@pytest.fixture(params=[(10, 9), (None, 9), (None, None)], ids=str)
def datasets(request, path, libver):
    with h5py.File(path, "w", libver=libver, userblock_size=512) as file:
        dataset = file.create_dataset(
            "x", (10, 9), "i4", chunks=(4, 3), maxshape=request.param, compression="gzip"
        )
        dataset[4:, 2:] = ramp((6, 7))
        dataset.id.write_direct_chunk((0, 6), ramp((4, 3)).tobytes(), filter_mask=1)
    with hs.File(path) as ours, h5py.File(path) as theirs:
        yield ours["x"], theirs["x"]


def all_chunks(dataset):
    chunks = []
    dataset.id.chunk_iter(chunks.append)
    return chunks


def test_low_level_calls(datasets):
    ours, theirs = datasets
    assert all_chunks(ours) == all_chunks(theirs)
    assert ours.id.get_num_chunks() == theirs.id.get_num_chunks() == 7
    assert ours.id.get_storage_size() == theirs.id.get_storage_size()
    assert ours.id.get_offset() is None
    # h5py leaves the mask of an unwritten chunk uninitialised.
    unwritten = theirs.id.get_chunk_info_by_coord((0, 0))._replace(filter_mask=0)
    assert ours.id.get_chunk_info_by_coord((0, 0)) == unwritten
    for number, chunk in enumerate(all_chunks(theirs)):
        assert ours.id.get_chunk_info(number) == ours.id.get_chunk_info_by_coord(chunk.chunk_offset) == chunk
        assert ours.id.read_direct_chunk(chunk.chunk_offset) == theirs.id.read_direct_chunk(
            chunk.chunk_offset
        )


def test_chunk_table(datasets, path):
    ours, theirs = datasets
    table = ours.chunk_table()
    assert table.dtype.names == ("start", "filter_mask", "offset", "size")
    assert [(tuple(start), *rest) for start, *rest in table.tolist()] == all_chunks(theirs)
    for start, _, offset, size in table.tolist():
        assert ours.read_chunk(tuple(start)) == path.read_bytes()[offset : offset + size]


def test_chunk_info_takes_any_element(datasets):
    ours, theirs = datasets
    assert ours.chunk_info((9, 4)) == theirs.id.get_chunk_info_by_coord((8, 3))


@pytest.mark.parametrize(
    ("start", "error", "message"),
    [
        ((0, 0), KeyError, "not been written"),
        ((5, 3), ValueError, "no chunk of shape"),
        ((400, 0), IndexError, "outside the shape"),
        ((4,), IndexError, "outside the shape"),
        ((-4, 0), OverflowError, "negative"),
    ],
)
def test_read_chunk_refuses_what_is_no_stored_chunk(datasets, start, error, message):
    with pytest.raises(error, match=message):
        datasets[0].read_chunk(start)


def test_offset_of_contiguous_data(path):
    with written_by_h5py(path, ramp(10)) as dataset:
        offset, size = dataset.id.get_offset(), dataset.id.get_storage_size()
    assert path.read_bytes()[offset : offset + size] == ramp(10).tobytes()


def test_asking_for_every_chunk_reads_the_index_about_once(path, libver):
    with written_by_h5py(path, ramp(8000), libver, chunks=(1,)) as dataset:
        starts = [dataset.id.get_chunk_info(number).chunk_offset for number in range(8000)]
        assert starts == [dataset.chunk_info((number,)).chunk_offset for number in range(8000)]
        assert starts == [(number,) for number in range(8000)]
        assert dataset.file.io_stats()["bytes_read"] < 3 * path.stat().st_size
