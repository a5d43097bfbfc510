"""No row is missed after a writer that never flushed the file, and a file without a seal is checked once."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import hyperslab as hs
import numpy as np
import pytest
from support.servers import Server, address

ROWS, CHUNK = 60_000, 1000
WRITERS = {
    "h5py": "import h5py; t = h5py.File(path, 'r+', locking=False)['t']; t[1234] = (-7,); t.flush()",
    "a memory map": """
import numpy
image = numpy.memmap(path, 'u1')
at = image.tobytes().index(numpy.arange(1234, 1236).tobytes())
image[at : at + 8].view('i8')[0] = -7
""",
}


@pytest.fixture(autouse=True)
def _indexed(path):
    with hs.File(path, "w") as file:
        file.create_table("t", {"k": np.arange(ROWS)}, chunks=(CHUNK,), compression=None).create_index("k")


@pytest.fixture(params=["path", "r+", "live", "file object", "bytes", "image", "URL"])
def opener(request, tmp_path):
    with ExitStack() as stack:
        server = stack.enter_context(Server(tmp_path)) if request.param == "URL" else None
        yield {
            "path": hs.File,
            "r+": lambda path: hs.File(path, "r+"),
            "live": lambda path: hs.File(path, swmr=True),
            "file object": lambda path: hs.File(stack.enter_context(path.open("rb"))),
            "bytes": lambda path: hs.File(io.BytesIO(path.read_bytes())),
            "image": lambda path: hs.File.in_memory(path.read_bytes()),
            "URL": lambda path: hs.File(address(server.server_port, "http", path.name)[0]),
        }[request.param]


def die(writer, path):
    script = f"import os, sys; path = sys.argv[1]\n{WRITERS[writer]}\nos._exit(0)"
    subprocess.run([sys.executable, "-c", script, path], check=True)


def overwrite(path, row, value):
    """At once, and without a trace in the modification time."""
    before = path.stat()
    with path.open("r+b") as raw:
        raw.seek(raw.read().index(np.arange(row, row + 2).tobytes()))
        raw.write(np.int64(value).tobytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def query(file):
    """The negative rows, and whether the whole column was read for them."""
    with file:
        rows = file["t"].get_where_list("k < 0").tolist()
        return rows, file.io_stats()["bytes_read"] >= 8 * ROWS


def test_every_way_of_opening_finds_the_row(path, opener):
    assert query(opener(path))[0] == []
    die("h5py", path)
    assert query(opener(path))[0] == [1234]


@pytest.mark.parametrize("writer", WRITERS)
def test_counts_sorted_reads_and_later_commits_have_the_row(path, writer):
    die(writer, path)
    with hs.File(path, "r+") as file:
        assert (file["t"].count_where("k < 0"), file["t"].read_sorted("k", stop=1)["k"]) == (1, -7)
        file["t"].append([(-1,)])
    assert query(hs.File(path)) == ([1234, ROWS], False)


@pytest.mark.parametrize("options", [{}, {"swmr": True}], ids=str)
def test_a_reader_that_has_the_file_open_notices(path, options):
    with hs.File(path, **options) as file:
        assert file["t"].count_where("k < 0") == 0
        die("h5py", path)
        assert (file["t"].count_where("k < 0"), file["t"].get_where_list("k < 0").tolist()) == (1, [1234])


@pytest.mark.parametrize("opener", ["path", "r+", "live", "file object", "URL"], indirect=True)
def test_a_copy_is_checked_once(path, opener):
    copy = shutil.copy(path, path.with_name("copy.h5"))
    assert [query(opener(copy)) for _ in range(3)] == [([], True), ([], False), ([], False)]


def test_a_check_counts_only_until_the_next_write_however_soon(path):
    path.touch()
    for count in range(1, 6):
        overwrite(path, 10_000 * count, -1)
        assert query(hs.File(path))[0] == list(range(10_000, 10_000 * count + 1, 10_000))


def test_file_objects_and_repack_leave_a_seal(path):
    with path.open("r+b") as raw, hs.File(raw, "r+") as file:
        file["t"].append([(-1,)])
    assert query(hs.File(path)) == ([ROWS], False)
    with (
        hs.File(blocked := path.with_name("blocked.h5"), "w", userblock_size=512) as file,
        hs.File(path) as old,
    ):
        old["t"].copy(file, "t", propindexes=True)
    with blocked.open("r+b") as raw:
        raw.write(b"mine")
    hs.repack(blocked, path, force=True)
    assert (query(hs.File(path)), path.read_bytes()[:4]) == (([ROWS], False), b"mine")
