"""Servers that answer in other ways than the usual one, and what must not show in a message."""

import gzip
import io
import itertools
import pickle
import re
import socket
import threading
import traceback
import zipfile
from types import SimpleNamespace

import fsspec
import h5py
import hyperslab as hs
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner
from hyperslab._args.urls import shown_name
from hyperslab._cli import main
from hyperslab._integrations.remote import fetch, http
from hyperslab._integrations.xarray import HyperslabBackend
from support import processes
from support.servers import AWS_ENVIRONMENT, Rewriter, address

VALUES = np.arange(330_000)
CACHES = ["simplecache", "filecache", "blockcache"]


def image(values):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file["x"] = values
    return buffer.getvalue()


OLD, NEW = image(VALUES), image(-VALUES)


@pytest.fixture
def server(monkeypatch):
    for name, value in AWS_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(fetch, "_FIRST_PAUSE_SECONDS", 0.001)
    with Rewriter(OLD) as running:
        yield running


@pytest.fixture
def clock(monkeypatch):
    """Sleeping only moves it on."""
    fake = SimpleNamespace(now=0.0)
    fake.monotonic, fake.sleep = lambda: fake.now, lambda seconds: setattr(fake, "now", fake.now + seconds)
    monkeypatch.setattr(fetch, "time", fake)
    return fake


def read(url, **options):
    with hs.File(url, storage_options=options) as file:
        return file["x"][:]


def is_first(request):
    return len(request.server.requests) == 1


def with_headers(first, later=None):
    def rewrite(request, reply):
        reply.headers.pop("ETag")
        reply.headers |= first if is_first(request) or later is None else later

    return rewrite


def with_range(change):
    def rewrite(request, reply):
        if reply.status == 206:
            reply.headers["Content-Range"] = change(reply.headers["Content-Range"])

    return rewrite


without_size = with_range(lambda text: re.sub(r"\d+$", "*", text))


def size_only_by_head(request, reply):
    without_size(request, reply)
    if reply.status == 200 and request.command == "GET":
        reply.refuse(400)


def size_only_by_suffix(request, reply):
    without_size(request, reply)
    if request.command == "HEAD":
        reply.refuse(403)
    elif request.headers["Range"] == "bytes=-1":
        reply.status, reply.body = 206, OLD[-1:]
        reply.headers["Content-Range"] = f"bytes {len(OLD) - 1}-{len(OLD) - 1}/*"


def whole_in_chunks(request, reply):
    reply.status, reply.headers, reply.body = 200, {"Transfer-Encoding": "chunked"}, OLD


def whole_by_a_proxy(request, reply):
    reply.status, reply.headers, reply.body = 203, {}, OLD


def more_than_asked(request, reply):
    reply.headers["Content-Range"], reply.body = f"bytes 0-{len(OLD) - 1}/{len(OLD)}", OLD


def stored_compressed(request, reply):
    packed = gzip.compress(OLD, 1)
    reply.headers["Content-Encoding"], reply.body = "gzip", packed
    if reply.status == 206:
        reply.headers["Content-Range"], reply.body = f"bytes 0-99/{len(packed)}", packed[:100]


def mirrors(request, reply, turns=itertools.count()):  # noqa: B008
    if request.path.startswith("/file.h5"):
        reply.refuse(302, {"Location": f"/mirror{next(turns) % 2}"})
    else:
        reply.headers["ETag"] = f'"{request.path}"'


def signatures_that_serve_once(request, reply):
    paths = [path for _, path, _ in request.server.requests]
    if request.path == "/file.h5":
        reply.refuse(307, {"Location": f"/{threading.get_ident()}-{len(paths)}?signature={len(paths)}"})
    elif paths.count(request.path) > 1:
        reply.refuse(403)


DATE = "Sun, 06 Nov 1994 08:49:37 GMT"
LEGAL = {
    "empty coding": with_headers({"Content-Encoding": ""}),
    "no coding": with_headers({"Content-Encoding": "Identity, aws-chunked"}),
    "weakened tag": with_headers({"ETag": '"1"'}, {"ETag": 'W/"1"'}),
    "tag left out": with_headers({"ETag": '"1"', "Last-Modified": DATE}, {"Last-Modified": DATE}),
    "old date format": with_headers({"Last-Modified": DATE}, {"Last-Modified": "Sun Nov  6 08:49:37 1994"}),
    "capital unit": with_range(str.upper),
} | {
    each.__name__: each
    for each in (
        *(size_only_by_head, size_only_by_suffix, whole_in_chunks, whole_by_a_proxy),
        *(more_than_asked, stored_compressed, mirrors, signatures_that_serve_once),
    )
}


@pytest.mark.parametrize("name", LEGAL)
def test_legal_replies(server, name):
    server.rewrite = LEGAL[name]
    with hs.File(server.url) as file:
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(file["x"]))[-9:], VALUES[-9:])
        np.testing.assert_array_equal(file["x"][:], VALUES)


def test_a_large_file_may_come_whole_now_and_then(server, monkeypatch):
    monkeypatch.setattr(http, "LARGEST_SURPLUS", len(OLD) - 1)

    def rewrite(request, reply):
        if len(server.requests) != 2:
            reply.status, reply.body = 200, OLD

    server.rewrite = rewrite
    np.testing.assert_array_equal(read(server.url), VALUES)


def test_a_change_is_noticed_without_a_size(server):
    server.rewrite = without_size
    with hs.File(server.url) as file:
        server.content = NEW
        with pytest.raises(hs.FileChangedError):
            file["x"][-1]


def test_a_change_within_the_second_of_the_opening(server):
    def rewrite(request, reply):
        with_headers({"Date": DATE, "Last-Modified": DATE})(request, reply)
        server.content = NEW

    server.rewrite = rewrite
    np.testing.assert_array_equal(read(server.url), -VALUES)


def test_a_redirect_that_moves_on_mixes_no_versions_and_leaks_no_credentials(server):
    with Rewriter(OLD) as old, Rewriter(NEW) as new:
        old.rewrite = new.rewrite = with_headers({"ETag": '"the same"'})
        server.rewrite = lambda request, reply: reply.refuse(
            302, {"Location": (old if is_first(request) else new).url}
        )
        options = {"client_kwargs": {"headers": {"Authorization": "dummy"}}}
        np.testing.assert_array_equal(read(server.url, **options), VALUES)
    assert all("Authorization" in headers for *_, headers in server.requests)
    assert len(old.requests) > 1 and not any("Authorization" in headers for *_, headers in old.requests)


@pytest.mark.parametrize(
    ("status", "headers"),
    [(429, {"Retry-After": "30"}), (503, {"Date": DATE, "Retry-After": "Sun, 06 Nov 1994 08:50:07 GMT"})],
)
@pytest.mark.parametrize("scheme", ["http", "s3", "filecache::http"])
def test_retry_after(server, clock, scheme, status, headers):
    if scheme == "s3":
        status = 429  # s3fs waits by the real clock after a 503.
    server.rewrite = lambda request, reply: clock.now < 30 and reply.refuse(status, headers)
    url, options = address(server.server_port, scheme.rpartition(":")[2], "file.h5")
    np.testing.assert_array_equal(read(scheme + url[url.index("://") :], **options), VALUES)
    assert 30 <= clock.now < 31


def test_a_long_wait_is_left_to_the_caller(server, clock):
    server.rewrite = lambda request, reply: reply.refuse(503, {"Retry-After": "86400"})
    with pytest.raises(OSError, match="try again in 86400 s"):
        read(server.url)
    assert (clock.now, len(server.requests)) == (0, 1)


@pytest.mark.parametrize("cache", CACHES)
def test_caches_spare_the_second_download(server, tmp_path, cache):
    url, options = f"{cache}::{server.url}", {cache: {"cache_storage": str(tmp_path)}}
    np.testing.assert_array_equal(read(url, **options), VALUES)
    server.requests.clear()
    with hs.File(url, storage_options=options) as file:
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(file["x"]))[:], VALUES)
    assert {headers["Range"] for *_, headers in server.requests} <= {"bytes=0-0"}


def test_cached_blocks_are_of_one_version_and_whole(server, tmp_path):
    url, options = f"blockcache::{server.url}", {"blockcache": {"cache_storage": str(tmp_path)}}
    hs.File(url, storage_options=options).close()
    server.content = NEW
    np.testing.assert_array_equal(read(url, **options), -VALUES)
    for block in tmp_path.iterdir():
        block.write_bytes(bytes(block.stat().st_size))
    np.testing.assert_array_equal(read(url, **options), -VALUES)


@pytest.mark.parametrize("cache", CACHES)
def test_a_download_that_broke_off_is_not_kept(server, tmp_path, cache):
    def rewrite(request, reply):
        if len(server.requests) < 4 and len(reply.body) > 1:
            reply.headers["Content-Length"], reply.body = len(reply.body), reply.body[:99_999]

    server.rewrite = rewrite
    np.testing.assert_array_equal(
        read(f"{cache}::{server.url}", **{cache: {"cache_storage": str(tmp_path)}}), VALUES
    )


@pytest.mark.parametrize("cache", CACHES)
def test_a_pickle_of_a_cached_file_knows_its_version(server, tmp_path, cache):
    with hs.File(f"{cache}::{server.url}", storage_options={cache: {"cache_storage": str(tmp_path)}}) as file:
        pickled = pickle.dumps(file["x"])
    for entry in tmp_path.iterdir():
        entry.unlink()
    server.content = NEW
    with pytest.raises(hs.FileChangedError):
        pickle.loads(pickled)[0]


def read_after_the_main_thread(url, is_opened_early):
    resolve = socket.getaddrinfo
    socket.getaddrinfo = lambda host, *more, **options: resolve("127.0.0.1", *more, **options)
    options = {"client_kwargs": {"headers": {"Connection": "close"}}}
    early = is_opened_early and hs.File(url, storage_options=options)

    def work():
        threading.main_thread().join()
        late = hs.File(url.replace("127.0.0.1", "server.invalid"), storage_options=options)
        print((early or late)["x"][:].sum())

    threading.Thread(target=work).start()


@pytest.mark.parametrize("is_opened_early", [True, False])
def test_a_thread_that_outlives_the_main_one(server, is_opened_early):
    assert int(processes.run(read_after_the_main_thread, server.url, is_opened_early)) == VALUES.sum()


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:p%40ss@host:81/a@b.h5?x=1&y=a@b", "https://host:81/a@b.h5"),
        ("https://token@host/a.h5", "https://host/a.h5"),
        ("http://me:pa/s?s@host/a.h5?x", "http://host/a.h5"),
        ("http://me:p@ss@[::1]:81/a.h5", "http://[::1]:81/a.h5"),
        ("zip://a.h5::simplecache::ftp://me:pass@host/a.zip", "zip://a.h5::simplecache::ftp://host/a.zip"),
        ("abfs://container@account/a.h5?sig=1", "abfs://container@account/a.h5"),
        ("what?.h5", "what?.h5"),
    ],
)
def test_shown_names(url, expected):
    assert shown_name(url) == expected


def secret(server):
    return server.url.replace("://", "://me:HUSH-1@") + "?signature=HUSH/2"


def echo(request, reply):
    reply.refuse(400)
    reply.reason = request.path


FAILURES = {
    "missing": lambda request, reply: reply.refuse(404),
    "busy": lambda request, reply: reply.refuse(503),
    "loop": lambda request, reply: reply.refuse(302, {"Location": request.path}),
    "bad redirect": lambda request, reply: reply.refuse(302, {"Location": "odd://127.0.0.1/?other=HUSH"}),
    "bad header": lambda request, reply: reply.headers.update({"Content-Length": "many"}),
    "echo": echo,
}


@pytest.mark.parametrize("chain", ["", "simplecache::", "blockcache::", "zip://a.h5::"])
@pytest.mark.parametrize("name", FAILURES)
def test_no_error_holds_a_secret(server, chain, name):
    server.rewrite = FAILURES[name]
    options = {"http": {"client_kwargs": {"raise_for_status": True}}}
    with pytest.raises(OSError, match=r"file\.h5") as caught:
        read(chain + secret(server), **options)
    error = caught.value
    assert (error.__cause__, error.__context__) == (None, None)
    assert "HUSH" not in "".join(traceback.format_exception_only(error)) + repr(error)


def test_no_name_holds_a_secret(server):
    class Other(fsspec.spec.AbstractBufferedFile):
        def _fetch_range(self, start, end):
            return OLD[start:end]

    url = secret(server)
    other = Other(fsspec.filesystem("memory"), url, size=len(OLD))
    with fsspec.open(url) as opened:
        for source in (url, f"filecache::{url}", opened, other):
            with hs.File(source) as file, pytest.raises(KeyError) as caught:
                assert "file.h5" in file.filename
                assert "HUSH" not in f"{file.filename} {file!r} {file.id.name} {file._repr_html_()}"
                file["absent"]
            assert "HUSH" not in str(caught.value)
    with xr.open_dataset(url, engine=HyperslabBackend) as dataset:
        assert dataset.encoding["source"] == dataset["x"].encoding["source"] == server.url
    with pytest.raises(ValueError, match="can only be read"):
        hs.File(url, "r+", driver="core", backing_store=False)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.h5", OLD)
    server.content = buffer.getvalue()
    with hs.File(f"zip://a.h5::{url}") as file:
        assert (file.filename, file["x"][5]) == (f"zip://a.h5::{server.url}", 5)


@pytest.mark.parametrize(
    "command",
    [
        *("ls URL", "stats URL x", "inspect URL", "verify URL", "recover URL", "diff URL URL"),
        *("query URL x True", "versions URL", "repack URL OUT", "repack URL URL", "ls URL x URL"),
        "integrate URL --poni URL -o OUT",
    ],
)
def test_no_command_prints_a_secret(server, tmp_path, command):
    server.content = image(VALUES[:99])
    for number, flags in enumerate(([], ["--json"])):
        words = {"URL": secret(server), "OUT": str(tmp_path / f"{number}.h5")}
        result = CliRunner().invoke(main, [words.get(word, word) for word in command.split()] + flags)
        assert result.output and "HUSH" not in result.output
        assert isinstance(result.exception, SystemExit | None)
        assert flags or (result.exit_code == 2) == (command == "ls URL x URL"), "only that one is misused"


def test_no_report_holds_a_secret(server, path):
    server.content, url = image(VALUES[:99]), secret(server)
    assert hs.verify(url)["file"] == hs.inspect(url)["file"] == hs.repack(url, path)["source"] == server.url
    with pytest.raises(ValueError, match="remote file") as caught:
        hs.recover(url)
    assert "HUSH" not in str(caught.value)
