"""The download cache. A file enters it whole and verified, or not at all.

In format 1, each address has a folder `downloads-v1/DIGEST`, which holds the file under its own
name and, hidden, whichever of these apply:

    .lock                     held while a run downloads the file
    .partial, .partial.json   an unfinished transfer (see `transfer.PartialFile`)
    .absent                   the server said, at this file's time, that it has no such file
    .crops-v1/                parts of the file (see `crops`)
"""

import hashlib
import logging
import math
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from filelock import FileLock, Timeout
from rich import filesize, progress

from data_pipeline.download.crops import Crop, Window, cached_crop
from data_pipeline.download.transfer import (
    FORMAT_VERSION,
    Failure,
    NoRanges,
    NotPublished,
    PartialFile,
    Ranges,
    Refused,
    Report,
    ask_size,
)
from data_pipeline.errors import DamagedFileError, DownloadError, FileError
from data_pipeline.files import written_whole
from data_pipeline.sources import Sources, without_secrets
from data_pipeline.tasks import LOG_LINES, progress_bars

FILES_AT_ONCE = 3
MANY_FILES = 200
"""Past this, sizes are not asked for and progress is counted in files."""
MAX_FRUITLESS_ATTEMPTS = 3
"""In a row that bring the file no further."""
MAX_ATTEMPTS = 50
BACKOFF_SECONDS = 1.0
MAX_RETRY_AFTER_SECONDS = 120
ABSENT_SECONDS = 86_400
"""How long a server's "no such file" is believed, where it can be asked again."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Remote:
    """One file on a server."""

    url: str
    flag: str
    """The command's flag for passing the file by hand."""
    verify: Callable[[Path], object]
    """Raises `FileError` for a bad copy: `DamagedFileError` if it is worth fetching again."""
    typical_bytes: int
    mirrors: tuple[str, ...] = ()
    window: Window | None = None
    """The only part that is needed, of a file in gridMET's layout."""

    @property
    def name(self) -> str:
        """A file name that is safe on every system."""
        last_part = urlsplit(self.url).path.rpartition("/")[2]
        return re.sub(r"[^\w.-]", "_", unquote(last_part))[-100:]


def under(base: str, name: str) -> str:
    """The address of a file under a base address, whose query is kept."""
    parts = urlsplit(base)
    return parts._replace(path=f"{parts.path.rstrip('/')}/{name}").geturl()


def download_all(remotes: Sequence[Remote], sources: Sources) -> list[Path]:
    """The local copy of each remote file, downloading those that the cache lacks."""
    return list(filter(None, download_published(remotes, sources, required=True)))


def download_published(
    remotes: Sequence[Remote], sources: Sources, purpose: str = "", *, required: bool = False
) -> list[Path | None]:
    """As `download_all`, with None for each file that the server says it does not have.

    That answer is cached too: for a day, or with `sources.offline` for good. If the files are
    `required`, it is an error. `purpose` is shown with the size of the download.
    """
    cache = sources.cache_dir
    stop = threading.Event()
    downloads = [_Download(remote, sources, required, stop) for remote in remotes]
    try:
        by_path = {download.path: download for download in downloads if download.is_wanted()}
        wanted = list(by_path.values())
        if wanted and sources.offline:
            first = wanted[0].remote
            raise DownloadError(
                f"--offline is set, and {len(wanted)} file(s) are not in the cache {cache}, "
                f"first {without_secrets(first.url)}. Where there is a network, run "
                "`python -m ozone.fetch` with the same flags or this command without "
                f"--offline, or else pass the files with {first.flag}."
            )
        if wanted:
            cache.mkdir(parents=True, exist_ok=True)
            with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
                try:
                    _run_together(wanted, pool, f"{cache} ({purpose})" if purpose else cache)
                finally:
                    stop.set()
        return [download.cached() for download in downloads]
    except OSError as error:
        raise DownloadError(
            f"Cannot write to the cache {cache}: {error.strerror or error}. "
            "Free some space, or choose another folder with --cache."
        ) from None


def _run_together(
    downloads: list["_Download"], pool: ThreadPoolExecutor, destination: object
) -> None:
    """Announce the total size, then download the files. The first failure stops them all."""
    count = len(downloads)
    many = count > MANY_FILES
    if not many:
        list(pool.map(partial(_Download.learn_size, silent_hosts=set()), downloads))
    # A file of unknown size is the likeliest to be missing, so it goes first.
    downloads.sort(key=lambda download: bool(download.size))
    total = filesize.decimal(_expected_bytes(downloads))
    log.info("Downloading %d file(s), about %s, to %s", count, total, destination)
    with progress_bars(progress.DownloadColumn(), progress.TransferSpeedColumn()) as bars:
        jobs = [pool.submit(download.run, bars) for download in downloads]
        for done, job in enumerate(as_completed(jobs), 1):
            with suppress(_Stopped):
                path = job.result()
                if path:
                    size = filesize.decimal(path.stat().st_size)
                    log.debug("Downloaded %s (%s)", path.name, size)
                if bars.disable and done % math.ceil(count / LOG_LINES) == 0:
                    log.info("Downloading: %d of %d files", done, count)


def _expected_bytes(downloads: list["_Download"]) -> int:
    """The total size. Each file that will be cropped is taken to shrink as the last one does."""
    share = 1.0
    for download in reversed(downloads):
        if download.size and download.window:
            with suppress(Failure, NoRanges):
                share = Crop(Ranges(download.remote.url), download.window).share
            break
    total = 0.0
    for download in downloads:
        size = download.size or download.remote.typical_bytes
        total += size * share if download.window else size
    return int(total)


def _digest(url: str) -> str:
    """What stands for an address on disk. The whole address is the key."""
    return hashlib.sha256(url.encode()).hexdigest()[:20]


class _Stopped(Exception):
    """Another file failed, or the user interrupted."""


class _Download:
    """One file: its place in the cache, and how it gets there.

    Files that are fetched together share `stop`, and are given up together.
    """

    def __init__(
        self, remote: Remote, sources: Sources, required: bool, stop: threading.Event
    ) -> None:
        self.remote = remote
        self.sources = sources
        self.required = required
        self.stop = stop
        self.folder = sources.cache_dir / f"downloads-v{FORMAT_VERSION}" / _digest(remote.url)
        self.path = self.folder / remote.name
        self.absent = self.folder / ".absent"
        self.partial = PartialFile(self.folder)
        self.size: int | None = None

    @property
    def window(self) -> Window | None:
        """The part that will do, if any. A whole file in the cache is refreshed whole."""
        return None if self.path.is_file() else self.remote.window

    def cached(self) -> Path | None:
        """The whole file or a crop that serves, if the cache has either."""
        if self.path.is_file():
            return self.path
        return cached_crop(self.path, self.remote.window) if self.remote.window else None

    def is_wanted(self) -> bool:
        """Whether the server must be asked for it."""
        if self.sources.refresh:
            return True
        if not self.required and self.absent.is_file():
            age = time.time() - self.absent.stat().st_mtime
            if self.sources.offline or age < ABSENT_SECONDS:
                return False
        return not self.cached()

    def learn_size(self, silent_hosts: set[str]) -> None:
        """Ask the server for `size`. A host that gave no answer is not asked again."""
        host = urlsplit(self.remote.url).netloc
        if host not in silent_hosts:
            try:
                self.size = ask_size(self.remote.url)
            except Failure:
                silent_hosts.add(host)

    def run(self, bars: progress.Progress) -> Path | None:
        """Take the file's lock, and download it unless another run has done so meanwhile."""
        self._pause()
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = self._take_lock()
        bar = bars.add_task(self.remote.name, total=None)

        def report(size: int, total: int | None) -> None:
            bars.update(bar, completed=size, total=total)
            self._pause()

        try:
            if self.is_wanted():
                self._try_addresses(report)
            return self.cached()
        except Exception:
            self.stop.set()
            raise
        finally:
            bars.remove_task(bar)
            lock.release()

    def _pause(self, seconds: float = 0) -> None:
        """Wait, unless the downloads are given up."""
        if self.stop.wait(seconds):
            raise _Stopped

    def _take_lock(self) -> FileLock:
        lock = FileLock(self.folder / ".lock")
        announced = False
        while True:
            with suppress(Timeout):
                lock.acquire(timeout=0.5)
                return lock
            if not announced:
                log.info("Waiting for another run that is downloading %s", self.remote.name)
            announced = True
            self._pause()

    def _try_addresses(self, report: Report) -> None:
        failures = {}
        for url in (self.remote.url, *self.remote.mirrors):
            try:
                if not self._fetch_crop(url, report):
                    self._keep_trying(partial(self._fetch_whole, url, report), self.partial)
                return self.partial.discard()
            except Failure as failure:
                failures[url] = failure
        unpublished = all(isinstance(failure, NotPublished) for failure in failures.values())
        if self.required or not unpublished:
            reasons = "; nor its mirror ".join(
                f"{without_secrets(url)}: {str(failure).rstrip('.')}"
                for url, failure in failures.items()
            )
            advice = "Check the years and try again, or fetch that address by hand"
            if any(isinstance(failure, Refused) for failure in failures.values()):
                advice = "Some servers refuse programs at times. Open that address in a browser"
            raise DownloadError(
                f"Could not download {reasons}. {advice} and pass the file with {self.remote.flag}."
            )
        self.absent.touch()

    def _fetch_crop(self, url: str, report: Report) -> bool:
        """Fetch only the part that is needed, and say whether that could be done."""
        window = self.window
        if window is None:
            return False
        ranges = Ranges(url, self._pause)

        def attempt() -> None:
            crop = Crop(ranges, window)
            content = crop.fetch(report)
            with written_whole(crop.write_note(self.path)) as temporary:
                temporary.write_bytes(content)
                self.remote.verify(temporary)

        try:
            self._keep_trying(attempt, ranges)
        except (NoRanges, FileError) as reason:
            log.debug("%s is fetched whole: %s", self.remote.name, reason)
            return False
        return True

    def _fetch_whole(self, url: str, report: Report) -> None:
        """One attempt: finish the transfer, verify the file and move it into place."""
        path = self.partial.path
        self.partial.complete(url, _digest(url), report)
        try:
            with path.open("rb") as file:
                start = file.read(512)
            if start.lstrip().startswith(b"<"):
                raise FileError("the server sent a web page in its place (a login or a notice?)")
            self.remote.verify(path)
        except FileError as error:
            retry = self.partial.resumed or isinstance(error, DamagedFileError)
            self.partial.discard()
            # The reader's advice is for files of the user's own.
            cause = error.cause.replace(str(path), "the file sent").rstrip(".")
            raise Failure(cause, retry=retry) from None
        path.replace(self.path)

    def _keep_trying(self, attempt: Callable[[], None], received: PartialFile | Ranges) -> None:
        """Repeat an attempt for as long as it brings more bytes, and a few times when it does not.

        urllib3's `Retry` cannot do this: it gives up on a connection that breaks within the body.
        """
        furthest = received.size
        fruitless = 0
        for count in range(1, MAX_ATTEMPTS + 1):
            try:
                return attempt()
            except Failure as failure:
                fruitless += 1
                if received.size > furthest:
                    furthest = received.size
                    fruitless = 0
                if failure.wait > MAX_RETRY_AFTER_SECONDS:
                    raise Failure(f"{failure} and asks to wait {failure.wait:.0f} s") from None
                exhausted = fruitless >= MAX_FRUITLESS_ATTEMPTS or count == MAX_ATTEMPTS
                if exhausted or not failure.retry:
                    raise
                log.info("%s: %s; trying again", self.remote.name, failure)
                self._pause(max(failure.wait, BACKOFF_SECONDS * fruitless**2))
