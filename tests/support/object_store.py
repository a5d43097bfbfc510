"""moto's S3 on the loopback interface, with a delay and a count of requests."""

import logging
import threading
import time
from contextlib import contextmanager

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server


class ObjectStore:
    """`refuses(method, query)` tells whether a request is denied."""

    def __init__(self, delay):
        self.delay, self.requests, self.port = delay, [], None
        self.refuses = lambda method, query: False
        self._moto = DomainDispatcherApplication(create_backend_app)

    def __call__(self, environment, start_response):
        method = environment["REQUEST_METHOD"]
        self.requests.append((method, environment["PATH_INFO"], environment.get("HTTP_RANGE")))
        time.sleep(self.delay)
        if not self.refuses(method, environment["QUERY_STRING"]):
            return self._moto(environment, start_response)
        environment["wsgi.input"].read(int(environment.get("CONTENT_LENGTH") or 0))
        start_response("403 Forbidden", [])
        return [b"<Error><Code>AccessDenied</Code><Message>denied</Message></Error>"]


@contextmanager
def object_store(delay=0):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    store = ObjectStore(delay)
    server = make_server("127.0.0.1", 0, store, threaded=True)
    store.port = server.server_port
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield store
    finally:
        server.shutdown()
        server.server_close()
