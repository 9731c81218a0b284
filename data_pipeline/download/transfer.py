"""One attempt to bring a file or a part of it over HTTP, resuming what an earlier one left.

fsspec's HTTP files are not used for the parts. They do not resume a broken reply, and when a file
is revised between two reads they give bytes of both versions, with no error.
"""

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
"""Of the download cache."""
CONNECT_SECONDS = 10.0
STALL_SECONDS = 20.0
MIN_BYTES_PER_SECOND = 500
MAX_DOWNLOAD_BYTES = 2 * 10**9

Report = Callable[[int, int | None], None]
"""Takes the bytes received, and the total if it is known. It may raise, to stop the transfer."""

_TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_RANGE_STATUSES = (200, 206, 400, 403, 405, 416, 501)
"""Answers to a request for a range that honour it, ignore it, or refuse ranges alone."""
_NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)
_THREAD = threading.local()


class Failure(Exception):
    """An attempt failed. `wait` is the pause that the server asked for, in seconds."""

    def __init__(self, reason: str, *, retry: bool = True, wait: float = 0.0) -> None:
        super().__init__(reason)
        self.retry = retry
        self.wait = wait


class Refused(Failure):
    """The server will not give the file to this program."""


class NotPublished(Failure):
    """The server says that it has no such file."""


class NoRanges(Exception):
    """Parts of this file cannot be had, or cannot be trusted: it must be fetched whole."""


def ask_size(url: str) -> int | None:
    """A file's size, if the server says it. Raises `Failure` if the server does not answer."""
    try:
        reply = _session().head(url, allow_redirects=True, timeout=CONNECT_SECONDS / 2)
    except _NETWORK_ERRORS as error:
        raise _network_failure(error) from None
    return _length(reply) if reply.ok else None


class PartialFile:
    """The bytes of a file so far, and a note of which version of which address they belong to.

    The note is JSON: `format_version`, the address's `origin`, the server's `validator` and the
    file's `total` size.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / ".partial"
        self.note_path = folder / ".partial.json"
        self.resumed = False
        """Whether the bytes come from more than one reply."""

    @property
    def size(self) -> int:
        """Bytes held."""
        return self.path.stat().st_size if self.path.exists() else 0

    def complete(self, url: str, origin: str, report: Report) -> None:
        """Bring the rest of the file, or raise `Failure`. `origin` stands for `url` on disk."""
        note = self._read_note()
        headers = {}
        if self.size and note.get("origin") == origin:
            headers["Range"] = f"bytes={self.size}-"
            if note.get("validator"):
                headers["If-Range"] = note["validator"]
        with _get(url, headers) as reply:
            if reply.status_code == 200:
                total = _length(reply)
                self._restart(origin=origin, validator=_validator(reply), total=total)
            elif reply.status_code in (206, 416):
                first, _, total = _content_range(reply)
                same_length = note.get("total") in (None, total)
                same_version = _validator(reply) in ("", note.get("validator"))
                if first != self.size or not same_length or not same_version:
                    self.discard()
                    raise Failure("the server could not resume the transfer")
                self.resumed = True
            else:
                raise _status_failure(reply)
            try:
                with self.path.open("ab") as file:
                    _receive(reply, file, total, report)
            finally:
                if self.size > MAX_DOWNLOAD_BYTES:
                    self.discard()

    def discard(self) -> None:
        """Remove the bytes and the note."""
        self.path.unlink(missing_ok=True)
        self.note_path.unlink(missing_ok=True)
        self.resumed = False

    def _restart(self, **note: Any) -> None:
        self.discard()
        with written_whole(self.note_path) as temporary:
            temporary.write_text(json.dumps({"format_version": FORMAT_VERSION, **note}), "utf-8")

    def _read_note(self) -> dict[str, Any]:
        """The note, or an empty one if it is absent, damaged or of another format."""
        with suppress(OSError, ValueError, AttributeError):
            note = json.loads(self.note_path.read_bytes())
            if note.get("format_version") == FORMAT_VERSION:
                return note
        return {}


class Ranges:
    """Ranges of bytes, all from one version of a served file. They outlast a failed attempt.

    `pause` is called as bytes arrive, and may raise to stop the transfer.
    """

    def __init__(self, url: str, pause: Callable[[], None] = lambda: None) -> None:
        self.url = url
        self.pause = pause
        self.pieces: dict[tuple[int, int], io.BytesIO] = {}
        self.validator = ""
        self.total = 0
        """The file's length, known after the first read."""

    @property
    def size(self) -> int:
        """Bytes held."""
        return sum(piece.tell() for piece in self.pieces.values())

    def read(self, start: int, stop: int) -> bytes:
        """These bytes, or `Failure`, or `NoRanges`."""
        piece = self.pieces.setdefault((start, stop), io.BytesIO())
        resume_at = start + piece.tell()
        if resume_at < stop:
            with _get(self.url, {"Range": f"bytes={resume_at}-{stop - 1}"}) as reply:
                if reply.status_code not in _RANGE_STATUSES:
                    raise _status_failure(reply)
                first, last, total = _content_range(reply)
                if (first, last) != (resume_at, stop - 1):
                    raise NoRanges("the server does not send the parts asked for")
                validator = _validator(reply)
                revised = self.validator and (validator, total) != (self.validator, self.total)
                if revised or not validator:
                    raise NoRanges("the file has no version, or was revised meanwhile")
                self.validator = validator
                self.total = total
                _receive(reply, piece, stop - start, lambda *_: self.pause())
        return piece.getvalue()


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
        session = requests.Session()
        session.mount("https://", _SystemTrust())
        session.headers.update({"Accept-Encoding": "identity", "User-Agent": "ozone-sensitivity"})
        _THREAD.session = session
    return _THREAD.session


@contextmanager
def _get(url: str, headers: dict[str, str]) -> Iterator[requests.Response]:
    """A reply to read as a stream. A network error, then or while it is read, is a `Failure`."""
    timeout = (CONNECT_SECONDS, STALL_SECONDS)
    try:
        with _session().get(url, headers=headers, stream=True, timeout=timeout) as reply:
            yield reply
    except _NETWORK_ERRORS as error:
        raise _network_failure(error) from None


def _receive(reply: requests.Response, file: BinaryIO, total: int | None, report: Report) -> None:
    """Append a reply's body to a file, which should then hold `total` bytes."""
    size = checked_size = file.tell()
    checked_at = time.monotonic()
    while True:
        if max(size, total or 0) > MAX_DOWNLOAD_BYTES:
            raise Failure(f"it is past the limit of {MAX_DOWNLOAD_BYTES / 1e9:g} GB", retry=False)
        piece = reply.raw.read1(2**20, decode_content=True)
        if not piece:
            break
        size += file.write(piece)
        file.flush()
        report(size, total)
        elapsed = time.monotonic() - checked_at
        if elapsed > STALL_SECONDS:
            if size - checked_size < MIN_BYTES_PER_SECOND * elapsed:
                raise Failure("the transfer slowed to a trickle", retry=False)
            checked_size = size
            checked_at = time.monotonic()
    if total and size < total:
        raise Failure("the connection broke before the end of the file")


def _content_range(reply: requests.Response) -> tuple[int, ...]:
    """The first and last byte sent, and the file's length; all −1 if the reply does not say."""
    span = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", reply.headers.get("Content-Range", ""))
    return tuple(map(int, span.groups())) if span else (-1, -1, -1)


def _length(reply: requests.Response) -> int | None:
    """The size of the body once it is decoded, if that is known."""
    length = reply.headers.get("Content-Length", "")
    return int(length) if length.isdecimal() and "Content-Encoding" not in reply.headers else None


def _validator(reply: requests.Response) -> str:
    """What names this version of the file: a strong ETag, else its date, else ""."""
    tag = reply.headers.get("ETag", "")
    return tag if tag.startswith('"') else reply.headers.get("Last-Modified", "")


def _status_failure(reply: requests.Response) -> Failure:
    reason = f"the server answered {reply.status_code} {reply.reason}"
    if reply.status_code == 403:
        return Refused(f"{reason}: it refused the request", retry=False)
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
