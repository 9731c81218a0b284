"""One attempt to bring a file or a part of it over HTTP, resuming what an earlier one left."""

import io
import json
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter

from data_pipeline.files import written_whole

FORMAT_VERSION = 1
CONNECT_SECONDS = 10.0
STALL_SECONDS = 20.0
MIN_BYTES_PER_SECOND = 500
MAX_DOWNLOAD_BYTES = 2 * 10**9
_TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)
_SPAN = re.compile(r"bytes (\d+)-(\d+)/(\d+)")
_THREAD = threading.local()


class Failure(Exception):
    """An attempt failed. `wait` is the pause that the server asked for, in seconds."""

    def __init__(self, reason: str, *, retry: bool = True, wait: float = 0.0) -> None:
        super().__init__(reason)
        self.retry, self.wait = retry, wait


class NotPublished(Failure):
    """The server says that it has no such file."""


class NoRanges(Exception):
    """Parts of this file cannot be had, or cannot be trusted: it must be fetched whole."""


class _SystemTrust(HTTPAdapter):
    """Checks servers against the system's certificates, which hold an employer's own."""

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        super().init_poolmanager(*args, **kwargs, ssl_context=context)

    def proxy_manager_for(self, proxy: str, **kwargs: Any) -> Any:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return super().proxy_manager_for(proxy, **kwargs, ssl_context=context)


def _session() -> requests.Session:
    """This thread's session, which keeps its connection open from one file to the next."""
    if not hasattr(_THREAD, "session"):
        _THREAD.session = session = requests.Session()
        session.mount("https://", _SystemTrust())
        session.headers.update({"Accept-Encoding": "identity", "User-Agent": "ozone-sensitivity"})
    return _THREAD.session


@contextmanager
def _get(url: str, headers: dict[str, str]) -> Iterator[requests.Response]:
    timeout = (CONNECT_SECONDS, STALL_SECONDS)
    try:
        with _session().get(url, headers=headers, stream=True, timeout=timeout) as reply:
            yield reply
    except _NETWORK_ERRORS as error:
        raise _network_failure(error) from None


def ask_size(url: str) -> int | None:
    """A file's size, if the server says it. Raises `Failure` with no such file or no answer."""
    try:
        reply = _session().head(url, allow_redirects=True, timeout=CONNECT_SECONDS / 2)
    except _NETWORK_ERRORS as error:
        raise _network_failure(error) from None
    if isinstance(failure := _status_failure(reply), NotPublished):
        raise failure
    return _length(reply) if reply.ok else None


class Partial:
    """The bytes so far, and a note of which version of which address they belong to."""

    def __init__(self, folder: Path) -> None:
        self.path, self.note_path = folder / ".partial", folder / ".partial.json"
        self.pieced = False

    @property
    def size(self) -> int:
        """Bytes held."""
        return self.path.stat().st_size if self.path.exists() else 0

    def note(self) -> dict[str, Any]:
        """The note, or an empty one if it is absent, damaged or of another format."""
        with suppress(OSError, ValueError, AttributeError):
            note = json.loads(self.note_path.read_bytes())
            if note.get("format_version") == FORMAT_VERSION:
                return note
        return {}

    def restart(self, **note: Any) -> None:
        """Begin again from nothing."""
        self.discard()
        with written_whole(self.note_path) as temporary:
            temporary.write_text(json.dumps({"format_version": FORMAT_VERSION, **note}), "utf-8")

    def discard(self) -> None:
        """Remove the bytes and the note."""
        self.path.unlink(missing_ok=True)
        self.note_path.unlink(missing_ok=True)
        self.pieced = False


class Ranges:
    """Ranges of bytes, all from one version of a served file. They outlast a failed attempt."""

    def __init__(self, url: str, pause: Callable[[], None] = lambda: None) -> None:
        self.url, self.pause = url, pause
        self.pieces: dict[tuple[int, int], io.BytesIO] = {}
        self.version = ("", 0)
        """The server's validator, and the file's length."""

    @property
    def size(self) -> int:
        """Bytes held."""
        return sum(piece.tell() for piece in self.pieces.values())

    def total(self, block: int) -> int:
        """The file's length, learnt by reading its first `block` bytes."""
        self.read(0, block)
        return self.version[1]

    def read(self, start: int, stop: int) -> bytes:
        """These bytes, or `Failure`, or `NoRanges`."""
        piece = self.pieces.setdefault((start, stop), io.BytesIO())
        if (first := start + piece.tell()) < stop:
            with _get(self.url, {"Range": f"bytes={first}-{stop - 1}"}) as reply:
                if reply.status_code not in (200, 206, 400, 403, 405, 416, 501):
                    raise _status_failure(reply)
                span = _SPAN.fullmatch(reply.headers.get("Content-Range", ""))
                if not span or (int(span[1]), int(span[2])) != (first, stop - 1):
                    raise NoRanges("the server does not send the parts asked for")
                version = (_validator(reply), int(span[3]))
                if not version[0] or self.version not in (("", 0), version):
                    raise NoRanges("the file has no version, or was revised meanwhile")
                self.version = version
                _receive(reply, piece, stop - start, lambda *_: self.pause())
        return piece.getvalue()


def transfer(
    url: str, origin: str, partial: Partial, report: Callable[[int, int | None], None]
) -> None:
    """Complete `partial` from `url`, or raise `Failure`. `origin` stands for `url` on disk."""
    note, headers = partial.note(), {}
    if partial.size and note.get("origin") == origin:
        headers["Range"] = f"bytes={partial.size}-"
        headers.update({"If-Range": note["validator"]} if note.get("validator") else {})
    with _get(url, headers) as reply:
        total = _begin(reply, origin, partial)
        try:
            with partial.path.open("ab") as file:
                _receive(reply, file, total, report)
        finally:
            if partial.size > MAX_DOWNLOAD_BYTES:
                partial.discard()


def _begin(reply: requests.Response, origin: str, partial: Partial) -> int | None:
    """Decide between appending and starting again; return the whole file's size."""
    if reply.status_code == 200:
        partial.restart(origin=origin, validator=_validator(reply), total=_length(reply))
        return _length(reply)
    if reply.status_code not in (206, 416):
        raise _status_failure(reply)
    note = partial.note()
    span = _SPAN.fullmatch(reply.headers.get("Content-Range", ""))
    same = span and note.get("total") in (None, int(span[3]))
    same = same and _validator(reply) in ("", note.get("validator"))
    if not span or not same or int(span[1]) != partial.size:
        partial.discard()
        raise Failure("the server could not resume the transfer")
    partial.pieced = True
    return int(span[3])


def _receive(
    reply: requests.Response,
    file: BinaryIO,
    total: int | None,
    report: Callable[[int, int | None], None],
) -> None:
    size = mark = file.tell()
    marked_at = time.monotonic()
    while max(size, total or 0) <= MAX_DOWNLOAD_BYTES and (
        piece := reply.raw.read1(2**20, decode_content=True)
    ):
        size += file.write(piece)
        file.flush()
        report(size, total)
        if (elapsed := time.monotonic() - marked_at) > STALL_SECONDS:
            if size - mark < MIN_BYTES_PER_SECOND * elapsed:
                raise Failure("the transfer slowed to a trickle", retry=False)
            mark, marked_at = size, time.monotonic()
    if max(size, total or 0) > MAX_DOWNLOAD_BYTES:
        raise Failure(f"it is past the limit of {MAX_DOWNLOAD_BYTES / 1e9:g} GB", retry=False)
    if total is not None and size < total:
        raise Failure("the connection broke before the end of the file")


def _length(reply: requests.Response) -> int | None:
    length = reply.headers.get("Content-Length", "")
    return int(length) if length.isdecimal() and "Content-Encoding" not in reply.headers else None


def _validator(reply: requests.Response) -> str:
    tag = reply.headers.get("ETag", "")
    return tag if tag.startswith('"') else reply.headers.get("Last-Modified", "")


def _status_failure(reply: requests.Response) -> Failure:
    reason = f"the server answered {reply.status_code} {reply.reason}"
    if reply.status_code in (404, 410):
        reason += ", so the year is not published or the address is wrong"
        return NotPublished(reason, retry=False)
    wait = 0.0
    with suppress(urllib3.exceptions.InvalidHeader):
        wait = urllib3.Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))
    return Failure(reason, retry=reply.status_code in _TRANSIENT_STATUSES, wait=wait)


def _network_failure(error: Exception) -> Failure:
    """Say it in our own words: the libraries' messages are long and can echo credentials."""
    kinds = requests.exceptions
    if isinstance(error, kinds.SSLError):
        return Failure("a secure connection failed; is its certificate trusted here?", retry=False)
    if isinstance(error, kinds.ProxyError):
        return Failure("the proxy could not be reached; check HTTPS_PROXY and HTTP_PROXY")
    if isinstance(error, ValueError | kinds.TooManyRedirects):
        return Failure("the address is malformed or redirects in a loop", retry=False)
    if isinstance(error, kinds.Timeout | urllib3.exceptions.TimeoutError):
        return Failure("the server stopped answering (timed out)")
    if isinstance(error, kinds.ConnectionError):
        return Failure("the server could not be reached")
    return Failure("the connection broke before the end of the file")
