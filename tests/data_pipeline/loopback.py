"""A web server on 127.0.0.1 that misbehaves to order."""

import functools
import hashlib
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    """Serves `files` by name. Each GET first takes the next of `faults`, if any is left.

    A fault is a status, (status, headers), bytes to send in the file's place, "drop" or "stall"
    (after half the body), "silent", "ignore-range" or "no-version". `sent` counts bytes of files.
    `gets` has each GET's path and range, and `times` has when it came.
    """

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.files = {}
        self.faults = []
        self.gets = []
        self.heads = []
        self.times = []
        self.sent = 0
        self.stalled = threading.Event()
        self.release = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release.set()
        self.shutdown()
        self.server_close()

    @property
    def ranges(self):
        return [span for _, span in self.gets]


@functools.lru_cache(4)
def _tag(body):
    return f'"{hashlib.sha256(body).hexdigest()}"'


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _file(self):
        return self.server.files.get(self.path.partition("?")[0].rpartition("/")[2])

    def _start(self, status, length, headers=None):
        self.send_response(status)
        for key, value in {"Content-Length": length, **(headers or {})}.items():
            self.send_header(key, str(value))
        self.end_headers()

    def do_HEAD(self):
        self.server.heads.append(self.path)
        self._start(404 if self._file() is None else 200, len(self._file() or b""))

    def do_GET(self):
        self.server.gets.append((self.path, self.headers["Range"]))
        self.server.times.append(time.monotonic())
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = fault if isinstance(fault, bytes) else self._file()
        with suppress(OSError):
            if fault == "silent":
                self.server.release.wait()
            elif isinstance(fault, tuple):
                self._start(fault[0], 0, fault[1])
            elif isinstance(fault, int) or body is None:
                self._start(fault or 404, 0)
            else:
                self._send(body, fault)

    def _send(self, body, fault):
        headers = {} if fault == "no-version" else {"ETag": _tag(body)}
        same = self.headers["If-Range"] in (None, _tag(body))
        if self.headers["Range"] and fault != "ignore-range" and same:
            start, last = self.headers["Range"].removeprefix("bytes=").split("-")
            whole = len(body)
            body = body[int(start) : int(last or len(body)) + 1]
            headers["Content-Range"] = f"bytes {start}-{int(start) + len(body) - 1}/{whole}"
        self._start(206 if "Content-Range" in headers else 200, len(body), headers)
        stop = len(body) // 2 if fault in ("drop", "stall") else len(body)
        self.server.sent += stop
        self.wfile.write(body[:stop])
        if fault == "stall":
            self.server.stalled.set()
            self.server.release.wait()
            self.wfile.write(body[stop:])
