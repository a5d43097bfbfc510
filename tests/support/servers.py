"""A server of files on the loopback interface, for plain HTTP and for S3, that can be slow and faulty."""

import os
import re
import socket
import threading
import time
import zlib
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

BUCKET = "bucket"
KEY_ID = "dummy-key"
# With these, the AWS libraries look nowhere for credentials or settings.
AWS_ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "no_proxy": "127.0.0.1",
}
_S3_CODES = {
    403: "AccessDenied",
    404: "NoSuchKey",
    416: "InvalidRange",
    500: "InternalError",
    503: "SlowDown",
}


def address(port, scheme, name):
    """The URL of a served file, and its storage options."""
    endpoint = f"http://127.0.0.1:{port}"
    if scheme == "http":
        return f"{endpoint}/{name}", {}
    return f"s3://{BUCKET}/{name}", {
        "key": KEY_ID,
        "secret": "dummy-secret",
        "endpoint_url": endpoint,
        "client_kwargs": {"region_name": "us-east-1"},
        "config_kwargs": {"proxies": {}, "retries": {"total_max_attempts": 1}},
    }


class Server(ThreadingHTTPServer):
    """`fault(number)` tells what becomes of each GET: None, a status, or a word that `_Handler` knows."""

    request_queue_size = 256

    def __init__(self, folder, delay=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.delay, self.validator = Path(folder), delay, "ETag"
        self.fault = lambda number: None
        self.lock, self.ranges = threading.Lock(), {}
        self.sent, self.last_headers, self.waiting, self.most_waiting = [], None, 0, 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on replies that they cannot use."""


class Rewriter(Server):
    """Serves `content` at any path. `rewrite(request, reply)` may change each `Reply` before it is sent."""

    def __init__(self, content):
        super().__init__(os.devnull)
        self.RequestHandlerClass, self.content, self.requests = _Rewriting, content, []
        self.rewrite = lambda request, reply: None
        self.url = f"http://127.0.0.1:{self.server_port}/file.h5"


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes
    reason: str | None = None

    def refuse(self, status, headers=()):
        self.status, self.headers, self.body = status, dict(headers), b""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        server = self.server
        with server.lock:
            number = len(server.sent)
            server.sent.append(0)
            server.last_headers = self.headers
            server.ranges[number] = self.headers.get("Range")
            server.waiting += 1
            server.most_waiting = max(server.most_waiting, server.waiting)
        time.sleep(server.delay)
        with server.lock:
            server.waiting -= 1
        fault = server.fault(number)
        name = urlsplit(self.path).path.lstrip("/")
        path = server.folder / Path(name).name
        if fault == "hang up":
            self.close_connection = True
        elif isinstance(fault, int):
            self._refuse(fault)
        elif name.startswith(BUCKET) and KEY_ID not in self.headers.get("Authorization", ""):
            self._refuse(403)
        elif not path.is_file():
            self._refuse(404)
        else:
            with path.open("rb") as file:
                self._serve(file, fault, number)

    do_HEAD = do_GET

    def _refuse(self, status):
        body = (
            f"<Error><Code>{_S3_CODES[status]}</Code><Message>{_S3_CODES[status]}</Message></Error>".encode()
        )
        self._begin(status, {"Content-Length": len(body)})
        if self.command == "GET":
            self.wfile.write(body)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _serve(self, file, fault, number):
        stat = os.fstat(file.fileno())
        size, validator = stat.st_size, self.server.validator
        stamps = {"ETag": f'"{stat.st_mtime_ns}"', "Last-Modified": formatdate(stat.st_mtime, usegmt=True)}
        headers = {validator: stamps[validator], "Accept-Ranges": "bytes"}
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        status, start, stop = 200, 0, size
        if wanted and fault != "no ranges":
            status, start, stop = 206, int(wanted[1]), min(int(wanted[2]) + 1, size)
            if start >= size:
                return self._refuse(416)
            if fault == "short":
                stop = min(stop, start + 100_003)
            if fault == "other range":
                start, stop = 0, stop - start
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        self._begin(status, headers | {"Content-Length": stop - start})
        if self.command == "GET":
            count = self.server.sent[number] = (stop - start) // (2 if fault == "cut" else 1)
            if count:
                self.connection.sendfile(file, start, count)
            if fault == "cut":
                self.connection.shutdown(socket.SHUT_RDWR)
        return None


class _Rewriting(_Handler):
    def do_GET(self):
        content = self.server.content
        self.server.requests.append((self.command, self.path, self.headers))
        reply = Reply(200, {"ETag": f'"{zlib.crc32(content)}"'}, content)
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            start, stop = int(wanted[1]), min(int(wanted[2]) + 1, len(content))
            reply.status, reply.body = 206, content[start:stop]
            reply.headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(content)}"
        self.server.rewrite(self, reply)
        if "Transfer-Encoding" in reply.headers:
            reply.body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(reply.body), reply.body)
        else:
            reply.headers.setdefault("Content-Length", len(reply.body))
            self.close_connection = reply.headers["Content-Length"] != len(reply.body)
        self.send_response_only(reply.status, reply.reason)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body)

    do_HEAD = do_GET
