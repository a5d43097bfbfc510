"""Writing to S3, paged files there, and files that name their neighbours."""

import io
import os
import pickle
import shutil
import subprocess
import sys
from unittest import mock

import fsspec
import h5py
import hyperslab as hs
import numpy as np
import pytest
from click.testing import CliRunner
from hyperslab._cli import main
from support import oracles
from support.data import counts, noise
from support.frames import counts as frame_counts
from support.frames import write_master
from support.servers import AWS_ENVIRONMENT, BUCKET, Rewriter, address


@pytest.fixture(scope="module")
def running():
    oracles.package("moto")
    from support.object_store import object_store

    with mock.patch.dict(os.environ, AWS_ENVIRONMENT), object_store() as store:
        store.options = address(store.port, "s3", "")[1]
        store.fs = fsspec.filesystem("s3", use_listings_cache=False, **store.options)
        store.fs.call_s3("create_bucket", Bucket=BUCKET)
        with mock.patch.dict(fsspec.config.conf, s3=store.options):
            yield store


@pytest.fixture
def store(running):
    yield running
    running.refuses = lambda method, query: False


@pytest.fixture
def folder(store, tmp_path):
    return f"s3://{BUCKET}/{tmp_path.name}"


def stored_values(store, url):
    with h5py.File(io.BytesIO(store.fs.cat_file(url))) as file:
        return file["x"][:].tolist()


def write(url, values, mode="w"):
    with hs.File(url, mode) as file:
        file["x"] = values


def test_a_new_file_appears_when_it_is_closed(store, folder):
    url = f"{folder}/a.h5"
    file = hs.File(url, "w", storage_options=store.options)
    file["x"] = [1, 2]
    file.flush()
    assert (file.filename, file["x"][:].tolist(), store.fs.exists(url)) == (url, [1, 2], False)
    draft, dataset = file._handle.path, file["x"]
    del file
    dataset.file.close()
    assert stored_values(store, url) == [1, 2]
    assert not os.path.exists(os.path.dirname(draft))


def test_a_file_that_is_closed_in_a_transaction_appears_after_its_block(store, folder):
    with hs.File(url := f"{folder}/a.h5", "w") as file, file.transaction():
        file["x"] = [1, 2]
        file.close()
    assert stored_values(store, url) == [1, 2]


def test_a_close_that_can_be_tried_again_keeps_the_upload(store, folder):
    file = hs.File(url := f"{folder}/a.h5", "w")
    file["x"] = [1, 2]
    with (
        mock.patch("hyperslab._core.transactions.close", side_effect=MemoryError),
        pytest.raises(MemoryError),
    ):
        file.close()
    file.close()
    assert stored_values(store, url) == [1, 2]


def test_an_error_leaves_the_old_file(store, folder):
    write(url := f"{folder}/a.h5", [1])
    with pytest.raises(ZeroDivisionError), hs.File(url, "w") as file:
        file["x"] = [2]
        file["y"] = 1 // 0
    with pytest.raises(FileExistsError):
        write(url, [3], "x")
    assert stored_values(store, url) == [1]


def test_a_name_that_is_taken_meanwhile_is_kept(store, folder):
    late = hs.File(url := f"{folder}/a.h5", "x")
    draft = late._handle.path
    write(url, [1])
    with pytest.raises(FileExistsError, match="is kept as"):
        late.close()
    assert stored_values(store, url) == [1]
    shutil.rmtree(os.path.dirname(draft))


def test_a_failed_upload_loses_nothing(store, folder):
    write(url := f"{folder}/a.h5", [1])
    store.refuses = lambda method, query: "partNumber=2" in query
    with pytest.raises(PermissionError, match="not uploaded") as failure, hs.File(url, "w") as file:
        file.create_dataset("x", (101 << 20,), "u1")[-1] = 7
    assert stored_values(store, url) == [1]
    draft = str(failure.value).partition("kept as ")[2].partition(": ")[0]
    with h5py.File(draft) as kept:
        assert kept["x"][-1] == 7
    shutil.rmtree(os.path.dirname(draft))


@pytest.mark.parametrize(("ending", "appears"), [("pass", True), ("1 // 0", False)])
def test_a_file_that_is_never_closed(tmp_path, ending, appears):
    code = f"import sys, hyperslab as hs; hs.File(sys.argv[1], 'w')['x'] = [5]; {ending}"
    subprocess.run(
        [sys.executable, "-c", code, f"file://{tmp_path}/a.h5"], capture_output=True, check=appears
    )
    assert os.listdir(tmp_path) == ["a.h5"] * appears
    if appears:
        with h5py.File(tmp_path / "a.h5") as file:
            assert file["x"][0] == 5


def test_repack_for_the_cloud(store, folder, path):
    values, url = counts((40, 50)), f"{folder}/many.h5"
    with hs.File(path, "w", sync=False) as file:
        for number in range(1000):
            file.create_dataset(f"d{number}", data=values + number, chunks=(20, 50), compression="gzip")
    assert (
        CliRunner().invoke(main, ["repack", "--cloud", str(path), url], catch_exceptions=False).exit_code == 0
    )
    with pytest.raises(FileExistsError, match="force"):
        hs.repack(path, url)
    for number in (0, 500, 999):
        store.requests.clear()
        with hs.File(url) as file:
            np.testing.assert_array_equal(file[f"d{number}"][20:], values[20:] + number)
        assert len(store.requests) <= 3
        store.requests.clear()
        with (
            store.fs.open(url, cache_type="blockcache", block_size=4 << 20) as opened,
            h5py.File(opened, page_buf_size=16 << 20) as file,
        ):
            np.testing.assert_array_equal(file[f"d{number}"][20:], values[20:] + number)
        assert sum(method == "GET" for method, *_ in store.requests) <= 3


def test_an_eiger_master_file(store, folder, tmp_path):
    frames = frame_counts(12)
    master = write_master(tmp_path, frames, per_file=5)
    store.fs.put(f"{tmp_path}/", folder, recursive=True)
    np.testing.assert_array_equal(
        hs.frames.reduce(f"{folder}/{master.name}", "sum"), hs.frames.reduce(master, "sum")
    )


def test_links_and_virtual_sources(store, folder, tmp_path):
    (tmp_path / "parts").mkdir()
    words = np.array(["a", "é"], h5py.string_dtype())
    with h5py.File(tmp_path / "parts" / "a b.h5", "w") as file:
        file["x"], file["words"] = noise(100), words
    with h5py.File(tmp_path / "top.h5", "w") as file:
        file["link"] = h5py.ExternalLink("parts/../parts/a b.h5", "x")
        file["gone"] = h5py.ExternalLink("absent.h5", "x")
        file["up"] = h5py.ExternalLink("../other.h5", "x")
        layout = h5py.VirtualLayout((2,), words.dtype)
        layout[:] = h5py.VirtualSource("parts/a b.h5", "words", (2,))
        file.create_virtual_dataset("words", layout)
    store.fs.put(f"{tmp_path}/", folder, recursive=True)
    with hs.File(f"{folder}/top.h5") as file:
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(file["link"])), noise(100))
        assert file["words"].asstr()[:].tolist() == ["a", "é"]
        assert file.get("gone") is None
        with pytest.raises(PermissionError, match="not below its own folder"):
            file["up"]
    with hs.File(f"{folder}/top.h5", follow_external=False) as file, pytest.raises(PermissionError):
        file["link"]


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("b.h5", "/run/1/b.h5"),
        ("./c/../b c.h5", "/run/1/b%20c.h5"),
        ("../1/b.h5", "/run/1/b.h5"),
        ("/where/it/was/b.h5", "/run/1/b.h5"),
        ("b.h5?x=1#y", "/run/1/b.h5%3Fx=1%23y"),
        ("%2e%2e/b.h5", "/run/1/%252e%252e/b.h5"),
        ("{server}/run/1/c/b.h5?x=1", "/run/1/c/b.h5"),
        ("../b.h5", None),
        ("../10/b.h5", None),
        ("c/../../b.h5", None),
        ("..\\b.h5", None),
        ("{server}/run/b.h5", None),
        ("{server}/run/1/../b.h5", None),
        ("{server}/run/1/%2e%2e/b.h5", None),
        ("file:///run/1/b.h5", None),
    ],
)
def test_which_names_are_followed(name, asked):
    with Rewriter(b"") as server:
        root = server.url.removesuffix("/file.h5")
        with h5py.File(image := io.BytesIO(), "w") as file:
            file["x"], file["link"] = [4], h5py.ExternalLink(name.format(server=root), "x")
        server.content = image.getvalue()
        with hs.File(f"{root}/run/1/a.h5?signature=secret") as file:
            server.requests.clear()
            if asked:
                assert file["link"][0] == 4
            else:
                with pytest.raises(PermissionError, match="not below"):
                    file["link"]
        assert [path for _, path, _ in server.requests] == ([asked] if asked else [])
