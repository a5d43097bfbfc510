"""Files on HTTP and S3 servers."""

import io
import os
import pickle
import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import fsspec
import h5py
import hdf5plugin
import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from hyperslab._integrations.remote import fetch, protocols
from hyperslab._integrations.remote import file as remote_file
from support import processes
from support.servers import AWS_ENVIRONMENT, Server, address

VALUES = np.random.default_rng(0).integers(0, 1 << 20, (48, 128, 256), "i4")
LAYOUTS = {
    "gzip": {"chunks": (1, 32, 256), "compression": "gzip", "compression_opts": 1},
    "raw": {"chunks": (5, 50, 100)},
    "contiguous": {},
    "one_blosc_chunk": {"chunks": VALUES.shape, **hdf5plugin.Blosc(shuffle=0)},
}
MIB = 1 << 20

both = pytest.mark.parametrize("scheme", ["http", "s3"])


@pytest.fixture(autouse=True)
def _isolated(monkeypatch):
    for name, value in AWS_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(fetch, "_FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("remote") / "file.h5"
    with h5py.File(path, "w", userblock_size=1024) as file:
        for name, options in LAYOUTS.items():
            file.create_dataset(name, data=VALUES, **options)
        for number in range(1000):
            file.create_dataset(f"many/{number}", data=[number]).attrs["name"] = f"number {number}"
    return path


@pytest.fixture
def server(original, path):
    shutil.copy(original, path)
    with Server(path.parent) as running:
        yield running


def open_served(server, scheme="http", name="file.h5", **keywords):
    url, options = address(server.server_port, scheme, name)
    return hs.File(url, storage_options=options, **keywords)


def replace(path, content):
    later = path.stat().st_mtime + 5
    path.write_bytes(content)
    os.utime(path, (later, later))


@both
@pytest.mark.parametrize("name", LAYOUTS)
def test_selections(server, scheme, name):
    for key in (
        np.s_[:],
        np.s_[7],
        np.s_[:, 100, 3],
        np.s_[::-5, 3:90:7],
        np.s_[[40, 2, 2]],
        np.s_[47, -1, -1],
    ):
        with open_served(server, scheme) as file:
            np.testing.assert_array_equal(file[name][key], VALUES[key])


def test_metadata_comes_in_few_requests(server):
    with open_served(server) as file:
        found = {int(item[0]): item.attrs["name"] for item in file["many"].values()}
    assert found == {number: f"number {number}" for number in range(1000)}
    assert len(server.sent) <= 6
    assert sum(server.sent) < 4 * MIB


@both
@pytest.mark.parametrize("name", LAYOUTS)
def test_ranges_are_merged_and_fetched_together(server, scheme, name, configure):
    configure(threads=1)
    with open_served(server, scheme) as file:
        dataset = file[name]
        stored = dataset.id.get_storage_size()
        server.sent.clear()
        server.delay = 0.15
        dataset[:]
    assert len(server.sent) <= 20
    assert sum(server.sent) < 1.2 * stored
    assert server.most_waiting >= 4


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_small_read_fetches_little(server, name):
    with open_served(server) as file:
        np.testing.assert_array_equal(file[name][30, 5], VALUES[30, 5])
    assert sum(server.sent) < 4 * MIB


def test_a_loop_reads_ahead(server):
    with open_served(server) as file:
        dataset = file["contiguous"]
        for number, frame in enumerate(VALUES):
            np.testing.assert_array_equal(dataset[number], frame)
    assert len(server.sent) <= 10


def test_a_failure_to_read_ahead_is_not_kept(server, path):
    os.truncate(path, 40 * MIB)
    source = remote_file.RemoteFile(protocols.for_url(*address(server.server_port, "http", path.name)))
    list(source.pieces(8 * MIB, 2 * MIB))
    server.fault = lambda number: 503 if server.ranges[number].startswith(f"bytes={14 * MIB}-") else None
    list(source.pieces(10 * MIB, 1))
    assert isinstance(source._held.find(14 * MIB).data.exception(), OSError)
    server.fault = lambda number: None
    ((data, start, stop),) = source.pieces(14 * MIB, 99)
    assert data[start:stop] == path.read_bytes()[14 * MIB :][:99]


def test_memory_is_bounded(server, path, monkeypatch):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (160, MIB), "u1")[-1] = 7
    held, prefetch = [], remote_file.RemoteFile.prefetch

    def watched(self, ranges):
        release = prefetch(self, ranges)
        held.append(sum(span.stop - span.start for batch in self._held.batches for span in batch))
        return release

    monkeypatch.setattr(remote_file.RemoteFile, "prefetch", watched)
    with open_served(server) as file:
        assert file["x"][:, ::64].sum() == 7 * MIB // 64
        assert 32 * MIB < max(held) <= 65 * MIB
        assert sum(int(file["x"][row, :100_000].max()) for row in range(160)) == 7
        state = file._source._held
        assert not state.batches
        assert sum(span.stop - span.start for span in set(state.blocks.values())) <= 32 * MIB


def test_any_range_equals_the_file(server, path, monkeypatch):
    monkeypatch.setattr(remote_file, "_CACHE_BYTES", 5 * MIB)
    content, chance = path.read_bytes(), random.Random(1)
    server.fault = lambda number: "short" if number % 3 == 0 else None
    source = remote_file.RemoteFile(protocols.for_url(*address(server.server_port, "http", path.name)))
    releases = []
    for _ in range(120):
        start, length = chance.randrange(len(content) + MIB), int(2 ** chance.uniform(0, 22))
        if chance.random() < 0.3:
            releases.append(source.prefetch([(at, at + length) for at in (start, start // 2)]))
        if releases and chance.random() < 0.3:
            releases.pop(0)()
        read = b"".join(data[a:b] for data, a, b in source.pieces(start, length))
        assert read == content[start : start + length]


@pytest.mark.parametrize(
    ("scheme", "fault"),
    [
        (scheme, fault)
        for scheme in ("http", "s3")
        for fault in ("short", "cut", "hang up", 500, 503, "no ranges")
    ]
    + [("http", "other range")],
)
def test_passing_faults(server, scheme, fault):
    server.fault = lambda number: fault if number in (0, 2, 3, 7, 8) else None
    with open_served(server, scheme) as file:
        np.testing.assert_array_equal(file["gzip"][:], VALUES)
    assert fault == "no ranges" or len(server.sent) > 9


@pytest.mark.parametrize("fault", [503, "cut", "other range"])
def test_a_lasting_fault_is_an_error_that_passes_with_it(server, fault):
    with open_served(server) as file:
        dataset = file["contiguous"]
        server.fault = lambda number: fault
        for key in (np.s_[:], np.s_[20, 0]):
            with pytest.raises(OSError, match=r"file\.h5: gave up after 6 attempts"):
                dataset[key]
        server.fault = lambda number: None
        np.testing.assert_array_equal(dataset[20, 0], VALUES[20, 0])
        np.testing.assert_array_equal(dataset[:], VALUES)


@both
def test_refusals_are_not_repeated(server, scheme):
    with pytest.raises(FileNotFoundError, match=r"absent\.h5"):
        open_served(server, scheme, "absent.h5")
    server.fault = lambda number: 403
    with pytest.raises(PermissionError):
        open_served(server, scheme)
    assert len(server.sent) == 2


@both
@pytest.mark.parametrize("content", [b"", b"not HDF5" * 99])
def test_other_content(server, path, scheme, content):
    path.write_bytes(content)
    with pytest.raises(hs.DamagedFileError, match=r"file\.h5: not an HDF5 file"):
        open_served(server, scheme)


def test_a_large_file_needs_ranges(server, path):
    os.truncate(path, 40 * MIB)
    server.fault = lambda number: "no ranges"
    with pytest.raises(OSError, match="does not serve ranges"):
        open_served(server)


@pytest.mark.parametrize("size", [None, 2 * MIB])
@pytest.mark.parametrize(
    ("scheme", "validator"), [("http", "ETag"), ("http", "Last-Modified"), ("s3", "ETag")]
)
def test_a_change_on_the_server_is_noticed(server, path, scheme, validator, size):
    server.validator = validator
    with open_served(server, scheme) as file:
        dataset = file["contiguous"]
        pickled = pickle.dumps(dataset)
        replace(path, path.read_bytes()[::-1][:size])
        for use in (lambda: dataset[:], lambda: dataset[20, 0], lambda: pickle.loads(pickled)):
            with pytest.raises(hs.FileChangedError):
                use()


def test_other_file_systems(server, path):
    with hs.File(path.as_uri()) as file:
        np.testing.assert_array_equal(file["gzip"][:], VALUES)
        dataset = file["contiguous"]
        replace(path, path.read_bytes()[::-1])
        with pytest.raises(hs.FileChangedError):
            dataset[:]


@both
def test_file_objects(server, scheme):
    url, options = address(server.server_port, scheme, "file.h5")
    with fsspec.open(url, **options) as opened, hs.File(opened) as file:
        server.delay = 0.1
        np.testing.assert_array_equal(file["raw"][:], VALUES)
        assert server.most_waiting >= 4
        server.delay = 0
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(file["gzip"]))[3], VALUES[3])


def test_headers_are_sent_and_secrets_not_shown(server):
    url, _ = address(server.server_port, "http", "file.h5")
    with hs.File(url + "?signature=dummy", storage_options={"headers": {"X-Token": "dummy"}}) as file:
        assert server.last_headers["X-Token"] == "dummy"
        assert file.filename == file["raw"].file.filename == url


def print_sum(pickled):
    print(pickle.loads(bytes.fromhex(pickled))[:].sum())


@both
def test_other_processes_and_threads(server, scheme):
    with open_served(server, scheme) as file:
        dataset = file["raw"]
        assert int(processes.run(print_sum, pickle.dumps(dataset).hex())) == VALUES.sum()
        processes.run_forked(lambda: np.testing.assert_array_equal(dataset[:], VALUES))
        with ThreadPoolExecutor(4) as pool:
            for start, part in enumerate(pool.map(lambda start: dataset[start::8], range(8))):
                np.testing.assert_array_equal(part, VALUES[start::8])


def test_no_local_file_is_opened(server, path, original):
    with h5py.File(path, "w") as file:
        file["link"] = h5py.ExternalLink(original, "raw")
        file.create_dataset("bytes", (8,), "u1", external=[(original, 0, 8)])
        layout = h5py.VirtualLayout(VALUES.shape, "i4")
        layout[:] = h5py.VirtualSource(original, "raw", VALUES.shape)
        file.create_virtual_dataset("virtual", layout)

    class Buffered(fsspec.spec.AbstractBufferedFile):
        def _fetch_range(self, start, end):
            return path.read_bytes()[start:end]

    served = open_served(server, follow_external=True)
    buffered = hs.File(Buffered(fsspec.filesystem("file"), str(path)))
    for name in ("link", "bytes", "virtual"):
        first = 0 if name == "bytes" else VALUES[0]  # The user block is blank.
        np.testing.assert_array_equal(hs.File(path, follow_external="anywhere")[name][0], first)
        for file in (served, pickle.loads(pickle.dumps(served)), buffered):
            # A served file looks for the last part of the path beside itself.
            with pytest.raises(
                (PermissionError, KeyError, FileNotFoundError),
                match=r"names the file|missing|dangles|raw data",
            ):
                file[name][0]


def test_what_a_url_cannot_do(server, path, monkeypatch):
    for keywords in ({"mode": "w"}, {"mode": "r+"}, {"swmr": True}):
        with pytest.raises(ValueError, match="remote file"):
            open_served(server, **keywords)
    for source in (path, io.BytesIO()):
        with pytest.raises(ValueError, match="only for URLs"):
            hs.File(source, storage_options={"anon": True})
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(ImportError, match=r'pip install ".\[s3\]"'):
        open_served(server, "s3")
    assert not server.sent


@pytest.mark.parametrize("command", ["ls", "stats", "inspect"])
def test_commands_take_a_url(server, command):
    url, _ = address(server.server_port, "http", "file.h5")
    result = CliRunner().invoke(main, [command, url, "gzip"])
    assert result.exit_code == 0, result.output
    assert "gzip" in result.output


@pytest.mark.parametrize("name", ["gzip", "raw", "contiguous"])
def test_frames_are_fetched_together(server, name, configure):
    configure(threads=1)
    with open_served(server) as file:
        dataset = file[name]
        server.delay = 0.15
        np.testing.assert_array_equal(hs.frames.reduce(dataset, "max", axis=(1, 2)), VALUES.max((1, 2)))
    assert server.most_waiting >= 4
