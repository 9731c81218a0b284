"""A web server on 127.0.0.1 that misbehaves to order."""

import hashlib
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    """Serves `files` by name. Each GET first takes the next of `faults`, if any is left.

    A fault is a status, (status, headers), bytes to send in the file's place, "drop" or "stall"
    (after half the body), "silent", or "ignore-range".
    """

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.gets, self.heads = {}, [], [], []
        self.stalled, self.release = threading.Event(), threading.Event()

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
        tag, start = f'"{hashlib.sha256(body).hexdigest()}"', 0
        headers = {"ETag": tag}
        if self.headers["Range"] and fault != "ignore-range" and self.headers["If-Range"] == tag:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
        self._start(206 if start else 200, len(body) - start, headers)
        stop = (start + len(body)) // 2 if fault in ("drop", "stall") else len(body)
        self.wfile.write(body[start:stop])
        if fault == "stall":
            self.server.stalled.set()
            self.server.release.wait()
            self.wfile.write(body[stop:])
